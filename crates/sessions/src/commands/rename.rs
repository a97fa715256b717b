//! `/rename`.

use agent_core::{Field, FieldKind, Form, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};

use crate::title;

pub(super) struct RenameCommand;

#[async_trait]
impl SlashCommand for RenameCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("rename", "[title]", "Give this session a title")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        let mut new = title::tidy(typed);
        if new.is_empty() && session.is_attended() {
            let field = Field::new(FieldKind::Text, "Title", "What should this session be called?").required();
            let field = field.initial(session.overview().title.unwrap_or_default());
            let Some(answers) = session.form(Form::new("Rename", vec![field])).await else { return Ok(()) };
            new = title::tidy(&answers[0].concat());
        }
        if new.is_empty() {
            return Err("Give a title, such as /rename Fix the export.".into());
        }
        session.show(View::text(format!("This session is now called “{new}”.")));
        title::set(session, new);
        Ok(())
    }
}
