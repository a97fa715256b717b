//! The policy's part in a session: the question of trust, warnings, badges and `/permissions`.

mod slash;

use std::sync::Arc;

use agent_core::{
    Authority, Block, CallContext, Effect, Extension, Field, FieldKind, Form, Intent, Level, Mode, Session,
    SessionBuilder, ToolOutput, async_trait,
};

use crate::{Policy, WarningTopic};

const TRUST: &str = "Trust this folder";

impl Policy {
    /// Makes this the session's gate, and adds `/permissions` and the question of trust. With a classifier, auto joins
    /// the modes that a key press cycles through.
    pub fn equip(self: &Arc<Self>, builder: SessionBuilder) -> SessionBuilder {
        let builder = if self.classifier.is_some() { builder.offer_mode(Mode::Auto) } else { builder };
        builder
            .gate(self.clone())
            .extension(Arc::new(PolicyExtension(self.clone())))
            .command(Arc::new(slash::PermissionsCommand(self.clone())))
    }

    pub(crate) fn show_warnings(&self, session: &Session) {
        let warnings = self.take_warnings();
        warnings.into_iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
    }

    fn change_trust(&self, session: &Session, trusted: bool) {
        if let Err(error) = self.set_trust(trusted) {
            session.passing_notice(Level::Warning, format!("Your answer holds for this session only. {error}"));
        }
        session.set_badge("untrusted", !trusted);
    }
}

struct PolicyExtension(Arc<Policy>);

#[async_trait]
impl Extension for PolicyExtension {
    async fn opened(&self, session: &Session) {
        let policy = &self.0;
        let (trust, sandboxed) = {
            let mut state = policy.state();
            if session.mode() == Mode::Auto && policy.classifier.is_none() && !state.sandboxed {
                let text = "Auto mode works like accept-edits until `classifier` in config.json names a provider.";
                state.warnings.add(WarningTopic::Mode, text);
            }
            (state.trust, state.sandboxed)
        };
        policy.show_warnings(session);
        if sandboxed {
            session.set_badge("sandbox", true);
        }
        if trust == Some(true) || session.mode() == Mode::Bypass {
            return;
        }
        session.set_badge("untrusted", true);
        if trust.is_none()
            && let Some(answers) = session.form(trust_question(policy)).await
        {
            policy.change_trust(session, answers[0] == [TRUST]);
        }
    }

    async fn closing(&self, session: &Session) {
        if let Some(sandbox) = &self.0.sandbox {
            sandbox.watch.after(None).into_iter().for_each(|line| session.notice(Level::Warning, line));
            sandbox.clean_up();
        }
    }

    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        if let Some(sandbox) = &self.0.sandbox
            && call.authority() != Authority::User
            && intent.effects.iter().any(|effect| matches!(effect, Effect::Run(_)))
        {
            sandbox.watch.before(call);
        }
    }

    async fn after_call(&self, call: &CallContext, _intent: &Intent, output: &mut ToolOutput) {
        for line in self.0.sandbox.iter().flat_map(|sandbox| sandbox.watch.after(Some(call))) {
            output.text += &format!("\n{line}");
            call.agent().notice(Level::Warning, line);
        }
        self.0.show_warnings(call.session());
    }
}

fn trust_question(policy: &Policy) -> Form {
    let places = policy.state().places.clone();
    let field = Field::new(FieldKind::Single, "Trust", format!("Do you trust {}?", places.project.display()))
        .option(TRUST, "Reading and look-only commands pass here; edits follow the mode")
        .option("Do not trust it", "Every read, edit and command asks first");
    let mut text = String::from(include_str!("trust.txt"));
    if places.home.is_some_and(|home| home.starts_with(&places.project)) {
        text += "\nThis folder holds your whole home folder, and so every project in it.";
    }
    Form::new("A new folder", vec![field]).intro(Block::Text(text))
}
