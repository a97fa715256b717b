//! Tool schemas that servers accept. One schema that a server cannot compile would fail every request.
//!
//! Only what the model is shown changes. Calls are still checked against the tool's own schema.

use std::borrow::Cow;

use agent_core::ToolSpec;
use agent_core::schema::{Keep, is_sendable, simplify};
use serde_json::{Value, json};

use crate::quirks::Quirks;

/// How much of a schema is given up, in the order tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strictness {
    /// References are inlined and huge bounds dropped.
    #[default]
    Portable,
    /// Only the keywords that every server knows.
    Plain,
    /// Any object; the parameters are told in the description.
    Open,
    Withheld,
}

impl Strictness {
    pub(crate) fn next(self) -> Option<Self> {
        [Self::Plain, Self::Open, Self::Withheld].into_iter().find(|next| *next > self)
    }
}

pub(crate) struct WireTool<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) description: Cow<'a, str>,
    pub(crate) parameters: Cow<'a, Value>,
}

impl<'a> WireTool<'a> {
    pub(super) fn new(tool: &'a ToolSpec, quirks: &Quirks) -> Option<Self> {
        let (schema, mut description) = (&tool.parameters, Cow::from(&tool.description));
        let parameters = match quirks.schemas.get(&tool.name).copied().unwrap_or_default() {
            Strictness::Portable if is_sendable(schema) => Cow::Borrowed(schema),
            Strictness::Portable => Cow::Owned(simplify(schema, Keep::Most)),
            Strictness::Plain => Cow::Owned(simplify(schema, Keep::Basic)),
            Strictness::Open => {
                description = format!("{description}\nParameters: {}", simplify(schema, Keep::Basic)).into();
                Cow::Owned(json!({ "type": "object", "properties": {}, "additionalProperties": true }))
            }
            Strictness::Withheld => return None,
        };
        Some(Self { name: super::wire_name(&tool.name), description, parameters })
    }
}

/// Whether [`Strictness::Plain`] would change nothing.
pub(crate) fn is_plain(schema: &Value) -> bool {
    simplify(schema, Keep::Basic) == simplify(schema, Keep::Most)
}
