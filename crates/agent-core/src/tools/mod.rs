//! Tools: the trait, and how a model's call finds its way to one.

mod aliases;
pub(crate) mod arguments;
mod context;
mod editor;
mod filter;
pub(crate) mod on_demand;
mod output;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use aliases::{built_in_tool_names, canonical_tool_name};
pub(crate) use aliases::{same_word, stands_for};
pub use context::CallContext;
pub use editor::EditorBuffers;
pub use filter::ToolFilter;
pub use output::{ToolError, ToolOutput};

use crate::{Detail, Effect, Place, ToolUse};

/// Something that the model can call.
///
/// Both methods get the arguments after aliases are applied and values are coerced and checked against the schema's
/// types and required names.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, description and schema. Read once, when the tool is added.
    fn spec(&self) -> ToolSpec;

    /// Takes over a call that was written for another agent's tool, or for another built-in one. `name` and
    /// `arguments` are as the model wrote them. The answer is the arguments for this tool, and from then on the call
    /// is this tool's in every respect.
    fn translate(&self, _name: &str, _arguments: &Value) -> Option<Value> {
        None
    }

    /// Puts arguments that can be written in several ways into the one form that extensions and the gate then see.
    /// An error fails the call without a question.
    fn normalize(&self, _arguments: &mut Value, _call: &CallContext) -> Result<(), ToolError> {
        Ok(())
    }

    /// The calls of other tools that would do the same, as names and arguments. Guards that know only those tools
    /// read them through [`CallContext::equivalents`].
    fn equivalent_calls(&self, _arguments: &Value, _call: &CallContext) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// Says what a call would do, and does none of it. An error fails the call without a question. This runs before
    /// the gate, so an error must not reveal what a file holds.
    ///
    /// By default a read-only tool has no effects, and any other is judged as a whole.
    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::opaque(call.spec(), arguments))
    }

    /// Runs a call that was allowed. When the turn is stopped the future is dropped, unless the spec says
    /// [`stops_itself`](ToolSpec::stops_itself).
    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError>;
}

/// What the model and the loop know about a [`Tool`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// Sent with every request while the tool is offered, so keep it short.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// Whether it is offered or must be found.
    pub exposure: Exposure,
    /// Whose tool it is.
    pub origin: Origin,
    /// It changes nothing.
    pub read_only: bool,
    /// Its calls may run side by side with others that say so.
    pub concurrent: bool,
    /// It watches [`CallContext::cancelled`] and returns what it has. It gets a few seconds for that.
    pub stops_itself: bool,
    /// Workers never get it.
    pub main_agent_only: bool,
    /// What sort of thing its calls do, for front ends.
    pub kind: ToolKind,
    /// Other names by which a model may call it, and by which rules and tool lists may name it.
    pub aliases: Vec<String>,
    /// The names that hooks know it by, beside its own. A hook is told the first.
    pub hook_names: Vec<String>,
    /// Its parameters that hooks know by another name: the parameter, and that name.
    pub hook_fields: Vec<(String, String)>,
    /// The schemas of parameters that join `parameters` in the prompt only if the model's window has room.
    pub extra_parameters: Map<String, Value>,
    /// The schemas of parameters that models bring from other agents. They are never in the prompt.
    pub unlisted_parameters: Map<String, Value>,
    /// Other names for its parameters: the parameter, and that name.
    pub parameter_aliases: Vec<(String, String)>,
    /// The tools whose work it also does. A tool list that grants or removes one of them does so with this one.
    pub counts_as: Vec<String>,
}

impl ToolSpec {
    /// A tool that is always offered, may change things, and runs alone.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        let description = description.into().trim().to_owned();
        Self { name: name.into(), description, parameters, ..Self::default() }
    }

    /// Marks it as changing nothing, which also lets its calls run side by side.
    pub fn read_only(self) -> Self {
        Self { read_only: true, concurrent: true, ..self }
    }

    /// Keeps its schema out of the prompt; the model reaches it through `find_tools` or by name.
    pub fn on_demand(self) -> Self {
        Self { exposure: Exposure::OnDemand, ..self }
    }

    /// Says what sort of thing its calls do.
    pub fn kind(self, kind: ToolKind) -> Self {
        Self { kind, ..self }
    }

    /// Gives it other names. Case, `_` and `-` never matter in them.
    pub fn aliases(self, names: &[&str]) -> Self {
        Self { aliases: names.iter().map(|name| (*name).into()).collect(), ..self }
    }

    /// Gives it the names that Claude Code's hooks use, such as `Bash`.
    pub fn hook_names(self, names: &[&str]) -> Self {
        Self { hook_names: names.iter().map(|name| (*name).into()).collect(), ..self }
    }

    /// Gives a parameter the name that Claude Code's hooks use, such as `file_path` for `path`.
    pub fn hook_field(mut self, parameter: &str, name: &str) -> Self {
        self.hook_fields.push((parameter.into(), name.into()));
        self
    }

    /// Adds parameters, written as a schema's `properties`, that a model with a small window is not told of.
    pub fn extra_parameters(mut self, properties: Value) -> Self {
        self.extra_parameters.extend(properties.as_object().cloned().unwrap_or_default());
        self
    }

    /// Adds parameters, written as a schema's `properties`, that no model is told of. If the tool has a
    /// [`kind`](Self::kind), an argument that it declares nowhere is named in the result as not used.
    pub fn also_takes(mut self, properties: Value) -> Self {
        self.unlisted_parameters.extend(properties.as_object().cloned().unwrap_or_default());
        self
    }

    /// Gives a parameter other names. Case, `_` and `-` never matter in them.
    pub fn parameter_aliases(mut self, parameter: &str, names: &[&str]) -> Self {
        self.parameter_aliases.extend(names.iter().map(|name| (parameter.to_owned(), (*name).to_owned())));
        self
    }

    /// Names the tools whose work it also does.
    pub fn counts_as(self, tools: &[&str]) -> Self {
        Self { counts_as: tools.iter().map(|name| (*name).into()).collect(), ..self }
    }

    /// Whether it declares a parameter of this name, in its schema or beside it.
    pub(crate) fn takes(&self, name: &str) -> bool {
        self.parameters["properties"].get(name).is_some()
            || self.extra_parameters.contains_key(name)
            || self.unlisted_parameters.contains_key(name)
    }

    /// With its extra parameters in its schema.
    pub(crate) fn in_full(mut self) -> Self {
        if let Some(properties) = self.parameters.get_mut("properties").and_then(Value::as_object_mut) {
            properties.append(&mut self.extra_parameters);
        }
        self
    }

    /// Whether `name` is its own or one of its other names.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.trim().trim_start_matches("functions.");
        self.aliases.iter().chain([&self.name]).any(|known| same_word(known, name))
            || canonical_tool_name(name) == Some(&self.name)
    }

    /// A tool that takes another's place stays under the hooks and rules that name the old one.
    pub(crate) fn inherit_names(&mut self, old: &Self) {
        if self.kind == ToolKind::Other {
            self.kind = old.kind;
        }
        if self.aliases.is_empty() {
            self.aliases.clone_from(&old.aliases);
        }
        if self.hook_names.is_empty() {
            self.hook_names.clone_from(&old.hook_names);
            self.hook_fields.extend_from_slice(&old.hook_fields);
        }
    }

    /// About how many bytes it adds to a request while it is offered.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 64;
        self.name.len() + self.description.len() + self.parameters.to_string().len() + FRAMING
    }
}

/// What sort of thing a tool's calls do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolKind {
    /// Reads a file or some output.
    Read,
    /// Changes files.
    Edit,
    /// Looks for files, text, pages or tools.
    Search,
    /// Runs a command.
    Run,
    /// Makes a request over the network.
    Fetch,
    /// Keeps the checklist.
    Plan,
    /// Starts a worker, or waits for one.
    Delegate,
    /// Asks the user.
    Ask,
    /// Changes the permission mode.
    SwitchMode,
    /// Anything else.
    #[default]
    #[serde(other)]
    Other,
}

/// How the model learns of a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exposure {
    /// Its schema is in every request.
    #[default]
    Offered,
    /// It is offered while the schemas of all such tools fit in 5% of the window, and on demand beyond that.
    IfRoom,
    /// It is reached through `find_tools` and `use_tool`, or by name.
    OnDemand,
}

/// Whose code a tool is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The program's own.
    #[default]
    BuiltIn,
    /// The plugin with this name.
    Plugin(String),
    /// The MCP server with this name.
    Mcp(String),
}

/// What a call would do.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Intent {
    /// The word for it on screen, such as `Edit`.
    pub label: String,
    /// What it works on, such as a path or the whole command.
    pub subject: String,
    /// What the gate judges. With none, only a rule that names the tool can stop it.
    pub effects: Vec<Effect>,
    /// Shown if the user is asked.
    pub preview: Option<Detail>,
    /// The file that it works on, for an editor to follow.
    pub place: Option<Place>,
}

impl Intent {
    /// An intent with no effects yet.
    pub fn new(label: impl Into<String>, subject: impl Into<String>) -> Self {
        Self { label: label.into(), subject: subject.into(), ..Self::default() }
    }

    /// Adds an effect.
    pub fn effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    /// Names the file that it works on.
    pub fn place(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// The intent of a tool that cannot describe its effects: its name and its arguments.
    pub fn opaque(spec: &ToolSpec, arguments: &Value) -> Self {
        let mut intent = Self::new(&spec.name, arguments::summary(arguments));
        if !spec.read_only {
            let description = format!("run '{}'", spec.name);
            intent.effects.push(Effect::Use(ToolUse {
                origin: spec.origin.clone(),
                description,
                ..ToolUse::default()
            }));
            intent.preview = Some(Detail::Text(format!("{arguments:#}")));
        }
        intent
    }
}

/// A tool with the spec that it had when it was added.
#[derive(Clone)]
pub(crate) struct Registered {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) spec: Arc<ToolSpec>,
}

impl Registered {
    pub(crate) fn new(tool: Arc<dyn Tool>) -> Self {
        Self { spec: Arc::new(tool.spec()), tool }
    }
}
