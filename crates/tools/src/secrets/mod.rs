//! Values that the model may use and never see. They live in memory only, and each use asks.

mod ask;
#[cfg(test)]
mod fuzz;
mod mask;
mod request;
mod vault;

use std::sync::{Arc, OnceLock};

use agent_core::{
    Advice, CallContext, Extension, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec, Suggestion, View,
    async_trait,
};
use serde_json::Value;

pub(crate) use mask::StreamMask;
pub use mask::mask_values;
pub(crate) use request::fill_request;
pub(crate) use vault::Vault;

use crate::support::text;

/// The tools that can use a secret, each with the arguments that may name one.
const USERS: [(&str, &[&str]); 3] =
    [("run_shell", &["command"]), ("http_request", &request::PARTS), ("web_fetch", &request::PARTS)];

/// Adds `ask_secret` and `/secrets`. Add it after any extension that changes a call's arguments.
pub fn equip_secrets(builder: SessionBuilder) -> SessionBuilder {
    builder.tool(Arc::new(ask::AskSecret)).extension(Arc::new(Guard::default())).command(Arc::new(SecretsCommand))
}

#[derive(Default)]
struct Guard(OnceLock<Arc<Vault>>);

#[async_trait]
impl Extension for Guard {
    async fn opened(&self, session: &Session) {
        let _ = self.0.set(Vault::of(session));
    }

    fn redact(&self, text: &mut String) {
        self.0.get().into_iter().for_each(|vault| vault.redact(text));
    }

    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let (tool, vault) = (call.spec().name.as_str(), Vault::of(call.session()));
        let given = || Vault::names_ever_given(call.session()).into_iter();
        let writes = |call: &CallContext, arguments: &Value, mask: &str| {
            call.spec().name == "write_file" && text(arguments, "content").contains(mask)
        };
        let is_written = |mask: &String| {
            writes(call, arguments, mask)
                || call.equivalents(arguments).iter().any(|(part, arguments)| writes(part, arguments, mask))
        };
        if let Some(mask) = given().map(|name| vault::mask_for(&name)).find(is_written) {
            // Writing a masked file back would destroy the secret in it.
            return Advice::Refuse(format!(
                "{mask} stands for a value that you cannot see. Use replace_in_file on other lines."
            ));
        }
        let Some((_, parts)) = USERS.iter().find(|(user, _)| *user == tool) else { return Advice::Neutral };
        let used: Vec<_> =
            given().filter(|name| parts.iter().any(|part| is_named_in(&arguments[part], name))).collect();
        if let Some(gone) = used.iter().find(|name| !vault.has(name)) {
            return Advice::Refuse(format!("{gone} is no longer held. Call ask_secret for it again."));
        }
        if used.is_empty() { Advice::Neutral } else { Advice::Ask(format!("it uses {}", listed(&used))) }
    }
}

fn is_named_in(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => vault::mentions(text, name),
        Value::Array(items) => items.iter().any(|item| is_named_in(item, name)),
        Value::Object(members) => members.values().any(|member| is_named_in(member, name)),
        _ => false,
    }
}

/// Such as `the secret SECRET_TOKEN`.
pub(crate) fn listed(names: &[String]) -> String {
    format!("the secret{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", "))
}

struct SecretsCommand;

#[async_trait]
impl SlashCommand for SecretsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("secrets", "[forget [NAME]]", "List or withdraw the secrets that you gave")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let vault = Vault::of(session);
        match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["forget"] => vault.names().iter().for_each(|name| vault.withdraw(name)),
            ["forget", name] => match vault::variable_name(name).filter(|name| vault.has(name)) {
                Some(name) => vault.withdraw(&name),
                None => return Err("No secret has that name. /secrets lists them.".into()),
            },
            _ => return Err("Use /secrets, /secrets forget or /secrets forget NAME.".into()),
        }
        session.show(View::text(match vault.names() {
            names if names.is_empty() => "This session holds no secret.".into(),
            names => format!("This session holds {}. /secrets forget withdraws all, or one by name.", listed(&names)),
        }));
        Ok(())
    }

    async fn complete(&self, session: &Session, typed: &str) -> Vec<Suggestion> {
        let lines = Vault::of(session).names().into_iter().map(|name| format!("forget {name}"));
        lines
            .filter(|line| !typed.is_empty() && line.starts_with(typed))
            .map(|line| Suggestion::new(line, ""))
            .collect()
    }
}
