//! What a plugin says of itself, in its sidecar and again from `describe`.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::plugin::Problems;
use crate::plugin::json::{self, Node};

/// The contracts that this host speaks.
pub(crate) const CONTRACTS: RangeInclusive<i64> = 2..=4;
/// Parts of the contract that were announced and never defined. A plugin that counts on one cannot work.
const RESERVED_KEYS: [&str; 3] = ["completions", "providers", "observers"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Manifest {
    pub(crate) contract: i64,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) kind: Option<Kind>,
    pub(crate) instructions: Option<String>,
    pub(crate) spawns: bool,
    pub(crate) client: bool,
    pub(crate) checks_edits: bool,
    pub(crate) tools: Vec<ToolDeclaration>,
    pub(crate) commands: Vec<CommandDeclaration>,
}

/// How a library is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Native,
    Rust,
    Managed,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolDeclaration {
    /// Its place in the sidecar, such as `tools[0]`.
    pub(crate) field: String,
    pub(crate) name: String,
    pub(crate) description: String,
    /// As the model is told it.
    pub(crate) schema: Value,
    schema_as_spelt: Value,
    pub(crate) gated: Gated,
    pub(crate) always_askable: bool,
    pub(crate) read_only: bool,
    /// The `patch` of its result is to be applied.
    pub(crate) applies_patch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gated {
    Never,
    Always,
    Dynamic,
}

#[derive(Clone, Debug)]
pub(crate) struct CommandDeclaration {
    pub(crate) field: String,
    pub(crate) name: String,
    pub(crate) summary: String,
    /// Each argument's name and summary.
    pub(crate) arguments: Vec<(String, String)>,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Rust => "rust",
            Self::Managed => "managed",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Native, Self::Rust, Self::Managed].into_iter().find(|kind| kind.name() == name)
    }
}

impl Gated {
    pub(crate) fn read(node: &Node<'_>) -> Self {
        match node.value {
            Value::Null | Value::Bool(false) => Self::Never,
            Value::Bool(true) => Self::Always,
            Value::String(word) if word == "dynamic" => Self::Dynamic,
            other => {
                node.fault(format!("must be true, false or \"dynamic\", not {other}"));
                Self::Always
            }
        }
    }

    pub(crate) fn to_json(self) -> Value {
        match self {
            Self::Never => false.into(),
            Self::Always => true.into(),
            Self::Dynamic => "dynamic".into(),
        }
    }

    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Never => "never asks",
            Self::Always => "asks",
            Self::Dynamic => "asks when the plugin says so",
        }
    }
}

impl Manifest {
    /// Reads as much as can be read. The error is for text that is no JSON object at all.
    pub(crate) fn parse(text: &str) -> Result<(Self, Problems), String> {
        let (value, spelt) = (json::parse(text)?, json::parse_for_comparing(text)?);
        if !value.is_object() {
            return Err("it must be a JSON object".into());
        }
        Ok(json::read(&value, |root| Self::read(&root, &spelt)))
    }

    fn read(root: &Node<'_>, spelt: &Value) -> Self {
        let contract = read_contract(root);
        let needs = |node: Node<'_>, least: i64| {
            if CONTRACTS.contains(&contract) && contract < least {
                node.fault(format!("needs pluginContract {least}, and this plugin declares {contract}"));
            }
        };
        // A name goes into a folder's name and into rules, where a stray space around it would never match.
        let (name, version) = (root.get("name").required_text().trim().to_owned(), root.get("version").required_text());
        if name.contains(char::is_control) {
            root.get("name").fault("must not hold control characters");
        }
        let kind = root.get("kind").text().and_then(|word| {
            needs(root.get("kind"), 4);
            let kind = Kind::named(&word);
            if kind.is_none() {
                root.get("kind").fault(format!("must be \"native\", \"rust\" or \"managed\", not {word:?}"));
            }
            kind
        });
        let client = root.get("client").flag(false);
        if client {
            needs(root.get("client"), 3);
        }
        for key in RESERVED_KEYS.iter().filter(|key| root.value.get(key).is_some()) {
            root.get(key).fault("is not something that this host offers. Remove the key");
        }
        let (mut tool_names, mut command_names) = (HashSet::new(), HashSet::new());
        let tool = |(index, node)| read_tool(&node, &spelt["tools"][index], &mut tool_names);
        let command = |node| read_command(&node, &mut command_names);
        Self {
            contract,
            name,
            version,
            kind,
            instructions: root.get("instructions").text(),
            spawns: root.get("spawns").flag(false),
            client,
            checks_edits: root.get("checksEdits").flag(false),
            tools: declarations(&root.get("tools")).into_iter().enumerate().map(tool).collect(),
            commands: declarations(&root.get("commands")).into_iter().map(command).collect(),
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&ToolDeclaration> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// Its instructions, unless they are blank.
    pub(crate) fn prompt_text(&self) -> Option<&str> {
        self.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty())
    }

    /// Where the library's own account differs from this sidecar, which is what the user approved.
    pub(crate) fn differences(&self, described: &Self) -> Problems {
        let mut problems = Problems::default();
        let mut compare = |field: &str, sidecar: Value, library: Value| {
            if sidecar != library {
                let brief = |value: &Value| agent_core::text::headline(&value.to_string(), 80);
                let (sidecar, library) = (brief(&sidecar), brief(&library));
                problems.add(field, format!("the sidecar says {sidecar}, and the library says {library}. {REBUILD}"));
            }
        };
        compare("name", self.name.as_str().into(), described.name.as_str().into());
        compare("version", self.version.as_str().into(), described.version.as_str().into());
        compare("instructions", self.instructions.clone().into(), described.instructions.clone().into());
        compare("spawns", self.spawns.into(), described.spawns.into());
        compare("client", self.client.into(), described.client.into());
        compare("checksEdits", self.checks_edits.into(), described.checks_edits.into());
        for (tool, other) in self.tools.iter().filter_map(|tool| Some((tool, described.tool(&tool.name)?))) {
            let field = |key: &str| format!("{}.{key}", tool.field);
            compare(&field("description"), tool.description.as_str().into(), other.description.as_str().into());
            compare(&field("gated"), tool.gated.to_json(), other.gated.to_json());
        }
        for tool in self.tools.iter().filter(|tool| !tool.name.is_empty()) {
            match described.tool(&tool.name) {
                None => {
                    problems.add(format!("{}.name", tool.field), format!("the library has no tool '{}'", tool.name))
                }
                Some(other) if other.schema_as_spelt != tool.schema_as_spelt => {
                    problems.add(format!("{}.inputSchema", tool.field), format!("the library's differs. {REBUILD}"));
                }
                Some(_) => {}
            }
        }
        for tool in described.tools.iter().filter(|tool| self.tool(&tool.name).is_none()) {
            problems.add("tools", format!("the library has a tool '{}' that the sidecar does not declare", tool.name));
        }
        problems
    }
}

const MOST_DECLARATIONS: usize = 1000;
const REBUILD: &str = "Rebuild the library, or correct the sidecar";

/// Why a plugin of this contract cannot be used, if it cannot.
pub(crate) fn unsupported_contract(contract: i64) -> Option<String> {
    let (oldest, newest) = (CONTRACTS.start(), CONTRACTS.end());
    let way_out = if contract > *newest { "Update cxagent" } else { "Get a newer build of the plugin" };
    (!CONTRACTS.contains(&contract))
        .then(|| format!("contract {contract} is not supported; this cxagent speaks {oldest} to {newest}. {way_out}"))
}

fn declarations<'a>(list: &Node<'a>) -> Vec<Node<'a>> {
    if list.value.as_array().is_some_and(|entries| entries.len() > MOST_DECLARATIONS) {
        list.fault("has more than the limit of 1,000 entries. Split the plugin");
        return Vec::new();
    }
    list.objects()
}

fn read_contract(root: &Node<'_>) -> i64 {
    let keys = [root.get("pluginContract"), root.get("abiVersion")];
    let Some(node) = keys.iter().find(|node| !node.is_absent()) else {
        keys[0].fault(format!("is required. The newest contract is {}", CONTRACTS.end()));
        return 0;
    };
    let contract = node.whole_number();
    if let Some(why) = contract.and_then(unsupported_contract) {
        node.fault(why);
    }
    contract.unwrap_or(0)
}

fn read_tool(node: &Node<'_>, spelt: &Value, seen: &mut HashSet<String>) -> ToolDeclaration {
    let name = node.get("name").required_text();
    if name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        node.get("name")
            .fault(format!("{name:?} is not a name that models take. Use up to 64 letters, digits, _ and -"));
    } else if !name.is_empty() && !seen.insert(name.clone()) {
        node.get("name").fault(format!("'{name}' is declared twice"));
    }
    let schema = node.get("inputSchema").object();
    ToolDeclaration {
        field: node.path.clone(),
        name,
        description: node.get("description").text().unwrap_or_default(),
        schema_as_spelt: spelt.get("inputSchema").filter(|schema| schema.is_object()).unwrap_or(&schema).clone(),
        schema: agent_core::schema::portable(&schema),
        gated: Gated::read(&node.get("gated")),
        always_askable: node.get("alwaysAskable").flag(true),
        read_only: node.get("readOnly").flag(false),
        applies_patch: node.get("appliesPatch").flag(false),
    }
}

fn read_command(node: &Node<'_>, seen: &mut HashSet<String>) -> CommandDeclaration {
    let name = node.get("name").required_text();
    if name.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control()) {
        node.get("name").fault(format!("{name:?} must be one word, with no '/'"));
    } else if !name.is_empty() && !seen.insert(name.to_lowercase()) {
        node.get("name").fault(format!("'{name}' is declared twice"));
    }
    let summary = |node: &Node<'_>| node.get("summary").text().unwrap_or_default();
    let argument = |node: &Node<'_>| (node.get("name").required_text(), summary(node));
    let arguments = node.get("arguments").objects().iter().map(argument).collect();
    CommandDeclaration { field: node.path.clone(), name, summary: summary(node), arguments }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sidecar_without_problems_is_fit_to_offer_and_agrees_with_itself() {
        let sample = serde_json::json!({
            "pluginContract": 4, "name": "a", "version": "1", "kind": "rust", "client": true, "instructions": "Be brief.",
            "tools": [{"name": "b", "gated": "dynamic", "inputSchema": {"properties": {"n": {"minimum": 1.0}}}}, {"name": "c"}],
            "commands": [{"name": "d", "arguments": [{"name": "e", "summary": "f"}]}],
        });
        let mut sound = 0;
        cxagent_testkit::fuzz_json::documents(&[sample], |sidecar| {
            let Ok((manifest, problems)) = Manifest::parse(&sidecar.to_string()) else {
                return assert!(!sidecar.is_object());
            };
            let differences = manifest.differences(&Manifest::parse(&format!("{sidecar:#}")).unwrap().0);
            if problems.is_empty() {
                sound += 1;
                assert_eq!(differences, Problems::default());
                assert!(CONTRACTS.contains(&manifest.contract) && !manifest.name.is_empty());
                let names: HashSet<_> = manifest.tools.iter().map(|tool| &tool.name).collect();
                assert_eq!(names.len(), sidecar["tools"].as_array().map_or(0, Vec::len));
                assert!(names.iter().all(|name| name.is_ascii() && (1..=64).contains(&name.len())));
            }
        });
        assert!(sound >= 100, "only {sound} sidecars were sound");
    }

    #[test]
    fn a_sidecar_with_thousands_of_tools_is_refused_as_a_whole() {
        let tools: Vec<_> =
            (0..=MOST_DECLARATIONS).map(|number| serde_json::json!({"name": format!("t{number}")})).collect();
        let sidecar = serde_json::json!({"pluginContract": 4, "name": "a", "version": "1", "tools": tools});
        let (_, problems) = Manifest::parse(&sidecar.to_string()).unwrap();
        assert_eq!(problems.to_string(), "tools: has more than the limit of 1,000 entries. Split the plugin");
    }
}
