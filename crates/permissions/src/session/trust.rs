//! The question whether the user trusts a new folder.

use agent_core::{Block, Field, FieldKind, Form, Level, Session};

use crate::Policy;

const TRUST_IN_SANDBOX: &str = "Trust this folder, and run commands in the sandbox";
const TRUST: &str = "Trust this folder";

impl Policy {
    pub(super) async fn ask_for_trust(&self, session: &Session) {
        if !session.is_attended() {
            return;
        }
        let Some(answers) = session.form(self.trust_question()).await else { return };
        let answer = answers[0].concat();
        self.change_trust(session, [TRUST, TRUST_IN_SANDBOX].contains(&answer.as_str()));
        if answer == TRUST_IN_SANDBOX
            && let Err(why) = self.switch_sandbox(session, true)
        {
            session.passing_notice(Level::Warning, why);
        }
    }

    pub(super) fn change_trust(&self, session: &Session, trusted: bool) {
        if let Err(error) = self.set_trust(trusted) {
            session.passing_notice(Level::Warning, format!("Your answer holds for this session only. {error}"));
        }
        session.set_badge("untrusted", !trusted);
    }

    fn trust_question(&self) -> Form {
        const CONFINED: &str =
            "cxagent edits files and runs commands here without asking. Commands can change only this folder";
        let places = self.state().places.clone();
        let holds_home = places.home.is_some_and(|home| home.starts_with(&places.project));
        let mut field = Field::new(FieldKind::Single, "Trust", format!("Do you trust {}?", places.project.display()));
        // Confining commands to the whole home folder protects next to nothing.
        if !holds_home && self.sandbox_on_offer().is_some() {
            field = field.option(TRUST_IN_SANDBOX, CONFINED);
        }
        let unconfined = "cxagent can read and edit files here. It asks before a command that changes anything";
        let field = field
            .option(TRUST, if self.is_sandbox_on() { CONFINED } else { unconfined })
            .option("Do not trust it", "cxagent asks before every read, edit and command");
        let mut text = String::from(include_str!("trust.txt"));
        if holds_home {
            text += "\nThis folder holds your whole home folder, and so every project in it.";
        }
        Form::new("A new folder", vec![field]).intro(Block::Text(text))
    }
}
