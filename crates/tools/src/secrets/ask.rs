//! `ask_secret`.

use std::ops::RangeInclusive;

use agent_core::text::headline;
use agent_core::{
    Answer, Block, CallContext, Field, FieldKind, Form, Intent, Prompt, Tool, ToolError, ToolKind, ToolOutput,
    ToolSpec, async_trait,
};
use serde_json::{Value, json};

use super::vault::{Vault, variable_name};
use crate::support::text;

/// Masking a shorter value would garble ordinary text, and so give it away.
const LENGTHS: RangeInclusive<usize> = 4..=16 << 10;
const PROMISE: &str = "The model gets only the name. Each use asks you first, and cxagent does not save the value.";

pub(super) struct AskSecret;

#[async_trait]
impl Tool for AskSecret {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string"}, "reason": {"type": "string"},
        }});
        let mut spec = ToolSpec::new("ask_secret", include_str!("ask_secret.txt"), schema)
            .read_only()
            .on_demand()
            .kind(ToolKind::Ask)
            .parameter_aliases("reason", &["prompt", "question", "description"]);
        spec.concurrent = false;
        spec
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Secret", name(arguments)?))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let name = name(&arguments)?;
        if !call.session().is_attended() {
            return Err("Nobody is there to type a secret. Go on without it, or say what you need.".into());
        }
        let reason = arguments["reason"].as_str();
        let question = reason.map_or(format!("The model asks for {name}."), |reason| headline(reason, 300));
        let mut intro = PROMISE;
        let value = loop {
            let form = Form::new(format!("Secret {name}"), vec![Field::new(FieldKind::Secret, "Value", &question)]);
            let value = match call.agent().ask(Prompt::Form(form.intro(Block::Text(intro.into())))).await {
                Answer::Form(fields) => fields.concat().concat().trim_matches(['\r', '\n']).to_owned(),
                _ => String::new(),
            };
            if value.is_empty() {
                return Err("The user did not give it. Go on without it, or say what you need.".into());
            }
            if LENGTHS.contains(&value.trim().len()) && !value.contains('\0') {
                break value;
            }
            intro =
                "That cannot be kept hidden: a secret is text of 4 characters to 16 KiB. Type it again, or press Esc.";
        };
        Vault::of(call.session()).keep(call.session(), &name, &value);
        let text = format!(
            "The user gave it. Write \"${name}\" in a command, which then gets it as an environment variable, \
             or ${name} in a request's url, headers or body. The user approves each use. You never see the value."
        );
        Ok(ToolOutput::new(text).summary("given"))
    }
}

fn name(arguments: &Value) -> Result<String, ToolError> {
    variable_name(text(arguments, "name")).ok_or_else(|| "`name` must be a short name, such as db_password.".into())
}
