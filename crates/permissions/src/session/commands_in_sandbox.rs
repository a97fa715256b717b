//! What a session does around its sandboxed commands.

use std::path::Path;
use std::sync::Arc;

use agent_core::{Advice, Authority, CallContext, Effect, Extension, Intent, Level, ToolKind, ToolOutput, async_trait};
use serde_json::Value;

use crate::Policy;
use crate::sandbox::Sandbox;

/// A test suite may start any number of servers.
const MOST_PORTS_NAMED: usize = 3;

pub(super) struct CommandsInSandbox(pub(super) Arc<Policy>);

impl CommandsInSandbox {
    fn sandbox(&self) -> Option<&Sandbox> {
        self.0.sandbox.as_deref().filter(|sandbox| sandbox.was_on())
    }
}

fn is_command(intent: &Intent) -> bool {
    intent.effects.iter().any(|effect| matches!(effect, Effect::Run(_)))
}

#[async_trait]
impl Extension for CommandsInSandbox {
    /// The model reads back what its commands wrote to `/tmp`.
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let own = || self.sandbox()?.written_at(Path::new(arguments["path"].as_str()?));
        if matches!(call.spec().kind, ToolKind::Read | ToolKind::Search | ToolKind::Edit)
            && let Some(own) = own()
        {
            arguments["path"] = own.to_string_lossy().into();
        }
        Advice::Neutral
    }

    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let Some(sandbox) = self.sandbox().filter(|_| is_command(intent) && self.0.is_sandbox_on()) else { return };
        sandbox.network.begin_command();
        if call.authority() != Authority::User {
            sandbox.watch.before(call);
        }
    }

    async fn after_call(&self, call: &CallContext, intent: &Intent, output: &mut ToolOutput) {
        let is_connection = intent.effects.iter().any(|effect| matches!(effect, Effect::Connect(_)));
        if let Some(sandbox) = self.sandbox().filter(|_| !is_connection) {
            for line in sandbox.watch.after(Some(call)) {
                output.text += &format!("\n{line}");
                call.agent().notice(Level::Warning, line);
            }
            if is_command(intent) {
                output.text.extend(sandbox.network.end_command(call).await.iter().map(|line| format!("\n[{line}]")));
            }
            if call.session().is_attended() {
                for port in
                    sandbox.servers.newly_listening(sandbox.listening_ports()).into_iter().take(MOST_PORTS_NAMED)
                {
                    let text =
                        format!("Port {port} is inside the sandbox. To reach it from a browser: /sandbox open {port}");
                    output.text += &format!("\n[The user was told: {text}]");
                    call.session().passing_notice(Level::Info, text);
                }
            }
        }
        self.0.show_warnings(call.session().parent().unwrap_or(call.session()));
    }
}
