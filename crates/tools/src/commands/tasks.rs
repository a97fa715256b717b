//! `/tasks`.

use agent_core::text::headline;
use agent_core::{
    Block, Field, FieldKind, Form, Item, Note, Picker, Session, SlashCommand, SlashError, SlashSpec, View, async_trait,
};

use crate::{Job, Jobs};

const VIEW: &str = "View output";
const TYPE: &str = "Type a line";
const STOP: &str = "Stop";
const PREVIEWED_OUTPUT: usize = 2000;

pub(crate) struct Tasks;

#[async_trait]
impl SlashCommand for Tasks {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("tasks", "", "List the background jobs; view a job's output or stop it")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        let jobs = Jobs::of(session);
        let mut newest_first = jobs.all();
        newest_first.reverse();
        newest_first.sort_by_key(|job| job.end().is_some());
        if newest_first.is_empty() {
            session.show(View::text("There are no background jobs."));
            return Ok(());
        }
        let picked = session.pick(Picker::new("Background jobs", newest_first.iter().map(item).collect())).await;
        let Some((job, action)) = picked.and_then(|(id, action)| Some((jobs.get(&id)?, action))) else { return Ok(()) };
        if action.as_deref() == Some(STOP) {
            let end = job.stop().await;
            session.show(View::text(format!("{} {end}.", job.id())));
        } else {
            if action.as_deref() == Some(TYPE) {
                type_line(session, &job).await?;
            }
            session.show(View::new(format!("{} · {}", job.id(), job.state()), details(&job, usize::MAX)));
        }
        Ok(())
    }
}

async fn type_line(session: &Session, job: &Job) -> Result<(), SlashError> {
    let field =
        Field::new(FieldKind::Text, "Line", format!("What should be typed into {}?", headline(job.command(), 80)));
    let Some(answers) = session.form(Form::new(job.id(), vec![field])).await else { return Ok(()) };
    job.type_line(&answers.concat().concat()).await.map_err(|error| error.to_string())?;
    // Without the line, which may be a password.
    let text = format!("The user typed a line into {}. task_output shows what followed.", job.id());
    session.agent().note(Note::pending(format!("Typed into {}", job.id()), text));
    Ok(())
}

fn item(job: &Job) -> Item {
    let mut item = Item::new(job.id(), headline(job.command(), 80), format!("{} · {}", job.id(), job.state()));
    item.details = details(job, PREVIEWED_OUTPUT);
    if job.end().is_none() {
        (item.badge, item.actions) = ("running".into(), vec![VIEW.into(), STOP.into()]);
        item.actions.extend(job.has_terminal().then(|| TYPE.into()));
    }
    item
}

fn details(job: &Job, limit: usize) -> Vec<Block> {
    let output = Some(job.output(limit)).filter(|output| !output.trim().is_empty());
    vec![Block::Text(format!("$ {}\n{}", job.command(), output.as_deref().unwrap_or("(no output)")))]
}
