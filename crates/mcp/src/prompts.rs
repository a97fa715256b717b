//! A server's prompts as slash commands.

use std::sync::Arc;
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{
    Attachment, Field, FieldKind, Form, Input, Session, SlashCommand, SlashError, SlashSpec, Suggestion, async_trait,
};
use serde_json::{Map, Value, json};

use crate::catalog::text;
use crate::content::Content;
use crate::server::{Server, State};

const COMPLETION_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct PromptCommand {
    server: Arc<Server>,
    spec: SlashSpec,
    own_name: String,
    parameters: Vec<Value>,
}

impl PromptCommand {
    pub(crate) fn new(server: Arc<Server>, name: &str, prompt: &Value) -> Self {
        let parameters = prompt["arguments"].as_array().cloned().unwrap_or_default();
        let hint = |parameter: &Value| match (text(&parameter["name"]), is_required(parameter)) {
            (name, true) => format!("<{name}>"),
            (name, false) => format!("[{name}]"),
        };
        let hints: Vec<_> = parameters.iter().map(hint).collect();
        let summary = headline(text(prompt.get("description").unwrap_or(&prompt["title"])), 100);
        let spec = SlashSpec::new(name, headline(&hints.join(" "), 80), summary);
        Self { server, spec, own_name: text(&prompt["name"]).into(), parameters }
    }

    fn names(&self) -> Vec<&str> {
        self.parameters.iter().map(|parameter| text(&parameter["name"])).collect()
    }

    /// Asks for the required arguments that were not typed; false if the user declines.
    async fn fill_in(&self, session: &Session, arguments: &mut Map<String, Value>) -> Result<bool, SlashError> {
        let missing = |parameter: &&Value| is_required(parameter) && !arguments.contains_key(text(&parameter["name"]));
        let field = |parameter: &Value| {
            let name = text(&parameter["name"]);
            Field::new(FieldKind::Text, name, parameter["description"].as_str().unwrap_or(name)).required()
        };
        let fields: Vec<_> = self.parameters.iter().filter(missing).map(field).collect();
        let SlashSpec { name, arguments: usage, .. } = &self.spec;
        match fields.first() {
            None => return Ok(true),
            Some(field) if !session.is_attended() => {
                return Err(format!("'{}' is missing. Write /{name} {usage}", field.header).into());
            }
            Some(_) => {}
        }
        let Some(values) = session.form(Form::new(format!("/{name}"), fields.clone())).await else { return Ok(false) };
        arguments.extend(fields.into_iter().zip(values).map(|(field, value)| (field.header, value.concat().into())));
        Ok(true)
    }
}

#[async_trait]
impl SlashCommand for PromptCommand {
    fn spec(&self) -> SlashSpec {
        self.spec.clone()
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        let (mut arguments, more) = assign(&self.names(), typed);
        if !self.fill_in(session, &mut arguments).await? {
            return Ok(());
        }
        let params = json!({"name": self.own_name, "arguments": arguments});
        let result = self.server.link().await?.request("prompts/get", params, None).await;
        let result = result.map_err(|failure| self.server.blame(&failure))?;

        let (mut paragraphs, mut input) = (Vec::new(), Input::default());
        for message in result["messages"].as_array().into_iter().flatten() {
            let mut content = Content::default();
            content.add_block(&message["content"]);
            match (text(&message["content"]["type"]), text(&message["role"])) {
                ("text", "assistant") => paragraphs.push(format!("(Assistant:) {}", content.text())),
                ("text", _) => paragraphs.push(content.text()),
                (kind, _) => {
                    let name = message["content"]["resource"]["uri"].as_str().unwrap_or(kind);
                    let mut attachment = Attachment::new(name, content.text());
                    attachment.images = content.images;
                    input.attachments.push(attachment);
                }
            }
        }
        input.text = paragraphs.into_iter().chain(more).collect::<Vec<_>>().join("\n\n");
        if input.text.trim().is_empty() && input.attachments.is_empty() {
            return Err(format!("The MCP server '{}' gave an empty prompt.", self.server.config.name).into());
        }
        session.send(input);
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let (before, word) = typed.split_at(typed.rfind(' ').map_or(0, |space| space + 1));
        let (given, _) = assign(&self.names(), before);
        let (State::Ready(link, _), Some(name)) =
            (self.server.state(), self.names().into_iter().find(|name| !given.contains_key(*name)))
        else {
            return Vec::new();
        };
        if !link.offers("completions") {
            return Vec::new();
        }
        let params = json!({
            "ref": {"type": "ref/prompt", "name": self.own_name},
            "argument": {"name": name, "value": word},
            "context": {"arguments": given},
        });
        let result = tokio::time::timeout(COMPLETION_PATIENCE, link.request("completion/complete", params, None)).await;
        let result = result.ok().and_then(Result::ok).unwrap_or_default();
        let suggestion = |value: &Value| match text(value) {
            value if value.contains(' ') => Suggestion::new(format!("{before}\"{value}\""), name),
            value => Suggestion::new(format!("{before}{value}"), name),
        };
        result["completion"]["values"].as_array().into_iter().flatten().map(suggestion).collect()
    }
}

fn is_required(parameter: &Value) -> bool {
    parameter["required"] == true
}

/// Values go by `name=value` or by position, with quotes around spaces; the last parameter takes all the rest.
/// What no parameter takes comes back too.
fn assign(names: &[&str], typed: &str) -> (Map<String, Value>, Option<String>) {
    let (mut arguments, mut rest) = (Map::new(), typed.trim());
    while !rest.is_empty() {
        let free: Vec<_> = names.iter().copied().filter(|name| !arguments.contains_key(*name)).collect();
        let Some(next) = free.first() else { return (arguments, Some(rest.into())) };
        let (name, from) = rest.split_once('=').filter(|(name, _)| free.contains(name)).unwrap_or((next, rest));
        let quoted = ['"', '\''].into_iter().find_map(|quote| from.strip_prefix(quote)?.split_once(quote));
        let word = from.split_once(char::is_whitespace).filter(|_| free.len() > 1);
        let (value, after) = quoted.or(word).unwrap_or((from, ""));
        arguments.insert(name.into(), value.into());
        rest = after.trim_start();
    }
    (arguments, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_arguments_find_their_parameters() {
        for (typed, wanted) in [
            ("", json!({})),
            ("Oslo it's cold, isn't it", json!({"city": "Oslo", "note": "it's cold, isn't it"})),
            ("\"New York\" a=b", json!({"city": "New York", "note": "a=b"})),
            ("note='x y' Oslo", json!({"city": "Oslo", "note": "x y"})),
        ] {
            assert_eq!(json!(assign(&["city", "note"], typed)), json!([wanted, null]), "{typed}");
        }
        assert_eq!(assign(&[], "and be brief").1.as_deref(), Some("and be brief"));
    }

    #[test]
    fn nothing_that_is_typed_is_lost() {
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric() && !"xy".contains(*c)).count();
        let samples = ["y='a b' \"New York\" and more", "Oslo it's cold"];
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&["'", "\"", "=", "x=", "y=", " "]).text(|typed| {
            let (arguments, more) = assign(&["x", "y"], typed);
            let kept: usize = arguments.values().map(text).chain(more.as_deref()).map(letters).sum();
            assert_eq!(kept, letters(typed));
        });
    }
}
