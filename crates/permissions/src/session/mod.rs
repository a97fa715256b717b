//! The policy's part in a session: the question of trust, warnings, badges, `/permissions` and `/sandbox`.

mod commands_in_sandbox;
mod sandbox_command;
mod slash;
mod trust;

use std::sync::Arc;

use agent_core::{Agent, Extension, Level, Mode, Session, SessionBuilder, TurnReport, async_trait};

use crate::{Policy, WarningTopic};
use commands_in_sandbox::CommandsInSandbox;

impl Policy {
    /// Makes this the session's gate, and adds `/permissions`, `/sandbox` and the question of trust. With a classifier,
    /// auto joins the modes that a key press cycles through.
    pub fn equip(self: &Arc<Self>, builder: SessionBuilder) -> SessionBuilder {
        let builder = if self.classifier.is_some() { builder.offer_mode(Mode::Auto) } else { builder };
        self.equip_worker(builder.extension(Arc::new(PolicyExtension(self.clone()))))
            .command(Arc::new(slash::PermissionsCommand(self.clone())))
            .command(Arc::new(sandbox_command::SandboxCommand(self.clone())))
    }

    /// Makes this the gate of a further session too, which works for the one that it has [equipped](Self::equip).
    pub fn equip_worker(self: &Arc<Self>, builder: SessionBuilder) -> SessionBuilder {
        builder.gate(self.clone()).extension(Arc::new(CommandsInSandbox(self.clone())))
    }

    pub(crate) fn show_warnings(&self, session: &Session) {
        let warnings = self.take_warnings();
        warnings.into_iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
    }
}

struct PolicyExtension(Arc<Policy>);

#[async_trait]
impl Extension for PolicyExtension {
    async fn opened(&self, session: &Session) {
        let policy = &self.0;
        policy.sandbox.iter().for_each(|sandbox| sandbox.network.open(session));
        let (trust, sandboxed) = {
            let mut state = policy.state();
            if session.mode() == Mode::Auto && policy.classifier.is_none() && !state.is_sandboxed() {
                let text = "Auto mode works like accept-edits until `classifier` in config.json names a provider.";
                state.warnings.add(WarningTopic::Mode, text);
            }
            (state.trust, state.is_sandboxed())
        };
        policy.show_warnings(session);
        if sandboxed {
            session.set_badge("sandbox", true);
        }
        if trust == Some(true) || session.mode() == Mode::Bypass {
            return;
        }
        session.set_badge("untrusted", true);
        if trust.is_none() {
            policy.ask_for_trust(session).await;
        }
    }

    async fn after_turn(&self, agent: &Agent, _: &mut TurnReport) {
        if agent.worker().is_none() {
            self.0.sandbox.iter().for_each(|sandbox| sandbox.network.end_turn());
            self.0.drop_rules_for_turn();
        }
    }

    async fn closing(&self, session: &Session) {
        if let Some(sandbox) = &self.0.sandbox {
            sandbox.watch.after(None).into_iter().for_each(|line| session.notice(Level::Warning, line));
            sandbox.network.close();
            sandbox.clean_up();
        }
    }
}
