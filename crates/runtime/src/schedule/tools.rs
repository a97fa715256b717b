//! `cron_create`, `cron_list` and `cron_delete`. The model sees only the jobs of its session's folder.

use std::sync::{Arc, Mutex};

use agent_core::text::{headline, thousands};
use agent_core::{
    Advice, CallContext, Detail, Effect, Extension, Intent, Level, Mode, SessionBuilder, Tool, ToolError, ToolOutput,
    ToolSpec, ToolUse, lock,
};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::job::{Goal, Job};
use super::terms::TermsSource;
use super::timetable::find;
use super::when::{When, Zone};
use super::{Error, Timetable, environment, report};

const CREATE: &str = "cron_create";
const LONGEST_TEXT: usize = 4000;

pub(super) fn equip(
    builder: SessionBuilder,
    timetable: &Timetable,
    source: TermsSource,
    changed: Arc<Notify>,
) -> SessionBuilder {
    let create = Arc::new(Create { timetable: timetable.clone(), source, changed, shown: Mutex::default() });
    let builder = builder.tool(create.clone()).extension(create);
    builder.tool(Arc::new(List(timetable.clone()))).tool(Arc::new(Delete(timetable.clone())))
}

fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    let mut spec = ToolSpec::new(name, description, parameters).on_demand();
    spec.main_agent_only = true;
    spec
}

fn use_of(description: &str, once_only: bool) -> Effect {
    let mut usage = ToolUse::default();
    (usage.description, usage.once_only) = (description.into(), once_only);
    Effect::Use(usage)
}

/// The first of these arguments that is not blank.
fn text<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().filter_map(|name| arguments[name].as_str()).map(str::trim).find(|text| !text.is_empty())
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}

struct Create {
    timetable: Timetable,
    source: TermsSource,
    changed: Arc<Notify>,
    /// The job in the open question, by its call. The mode may change meanwhile, and what was shown must count.
    shown: Mutex<Option<(String, Job)>>,
}

impl Create {
    fn draft(&self, arguments: &Value, call: &CallContext) -> Result<Job, ToolError> {
        let (now, zone, session) = ((self.timetable.clock)(), Zone::local(), call.session());
        let (words, is_goal) = match (text(arguments, &["reminder", "message"]), text(arguments, &["goal", "prompt"])) {
            (Some(reminder), None) => (reminder, false),
            (None, Some(goal)) => (goal, true),
            _ => return Err("Give either `reminder`, a text to show the user, or `goal`, a task to carry out.".into()),
        };
        if words.chars().count() > LONGEST_TEXT {
            let most = thousands(LONGEST_TEXT as u64);
            return Err(format!("The text has more than {most} characters. Put the details in a file.").into());
        }
        let times = [&["cron", "schedule"][..], &["at", "time"], &["delay", "in"]].map(|names| text(arguments, names));
        let when = match times {
            [Some(pattern), None, None] if arguments["recurring"] == false => {
                When::Once(When::cron(pattern, now, &zone)?.next(now, &zone)?)
            }
            [Some(pattern), None, None] => When::cron(pattern, now, &zone)?,
            [None, Some(time), None] => When::at(time, now, &zone)?,
            [None, None, Some(delay)] => When::after(delay, now, &zone)?,
            _ => return Err("Give one of `cron` (to repeat), `at` (such as \"15:30\") and `delay` (\"20m\").".into()),
        };
        let goal = is_goal.then(|| Goal {
            terms: self.source.terms(session),
            environment: environment::to_store(std::env::vars_os()),
        });
        Ok(Job { id: String::new(), text: words.into(), folder: session.folder().into(), when, zone, since: now, goal })
    }
}

fn terms_in_words(job: &Job) -> String {
    report::facts(job).iter().map(|(name, fact)| format!("{name}: {fact}")).collect::<Vec<_>>().join("\n")
}

#[async_trait]
impl Tool for Create {
    fn spec(&self) -> ToolSpec {
        let text = |description: &str| json!({"type": "string", "description": description});
        let parameters = json!({"type": "object", "properties": {
            "cron": text("To repeat: minute hour day month weekday, in local time, such as \"30 9 * * 1-5\""),
            "at": text("Once, at a local time: \"15:30\" or \"2030-01-31 09:00\""),
            "delay": text("Once, after this long: \"20m\", \"2h\", \"3d\""),
            "reminder": text("A text to show the user"),
            "goal": text("A task to carry out in a new session, which knows nothing of this one"),
        }});
        let string = json!({"type": "string"});
        let other_names = json!({
            "schedule": string, "time": string, "in": string, "message": string, "prompt": string,
            "recurring": {"type": "boolean"},
        });
        spec(CREATE, include_str!("prompts/cron_create.txt"), parameters)
            .also_takes(other_names)
            .hook_names(&["CronCreate"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let job = self.draft(arguments, call)?;
        let what = match (&job.goal, &job.when) {
            (Some(_), When::Cron(_)) => "run this goal again and again with nobody watching, until you remove the job",
            (Some(_), When::Once(_)) => "run this goal later, with nobody watching",
            (None, _) => "remind you of this",
        };
        let mut intent = Intent::new("Schedule", &job.text).effect(use_of(what, true));
        intent.preview = Some(Detail::Text(terms_in_words(&job)));
        *lock(&self.shown) = Some((call.id().into(), job));
        Ok(intent)
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let shown = lock(&self.shown).take().filter(|(id, _)| id == call.id());
        let (_, job) = shown.ok_or("The job was not put to the user. Call cron_create again.")?;
        let job = self.timetable.off_thread(move |timetable| timetable.add(job)).await?;
        self.changed.notify_one();
        let made = format!("Scheduled the {} {}.\n{}", job.kind(), job.id, terms_in_words(&job));
        if !call.session().is_attended() {
            call.agent().notice(Level::Warning, format!("{made}\nTo cancel it: cxagent schedule remove {}", job.id));
        }
        let fires = "It fires while the cxagent app is open, or when `cxagent schedule run-due` runs.";
        Ok(ToolOutput::new(format!("{made}\n{fires}")).summary(job.id))
    }
}

#[async_trait]
impl Extension for Create {
    /// Bypass was chosen for this session, and a job outlasts it.
    async fn before_call(&self, call: &CallContext, _: &mut Value) -> Advice {
        let session = call.session();
        if call.spec().name == CREATE && session.mode() == Mode::Bypass && session.is_attended() {
            return Advice::Ask("a job outlasts this session".into());
        }
        Advice::Neutral
    }
}

struct List(Timetable);

#[async_trait]
impl Tool for List {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "properties": {}});
        spec("cron_list", include_str!("prompts/cron_list.txt"), parameters).read_only().hook_names(&["CronList"])
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("List schedules", ""))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let overview = report::overview(&self.0.off_thread(Timetable::contents).await?, Some(call.session().folder()));
        Ok(ToolOutput::new(format!("It is {} now.\n\n{overview}", Zone::local().words((self.0.clock)()))))
    }
}

struct Delete(Timetable);

impl Delete {
    async fn job(&self, arguments: &Value, call: &CallContext) -> Result<Job, ToolError> {
        let mut jobs = self.0.off_thread(Timetable::contents).await?.jobs;
        jobs.retain(|job| job.folder == call.session().folder());
        Ok(find(&jobs, text(arguments, &["id"]).unwrap_or_default())?.clone())
    }
}

#[async_trait]
impl Tool for Delete {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}});
        spec("cron_delete", include_str!("prompts/cron_delete.txt"), parameters).hook_names(&["CronDelete"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let job = self.job(arguments, call).await?;
        let subject = format!("{} {}", job.id, headline(&job.text, 100));
        let mut intent = Intent::new("Unschedule", subject).effect(use_of("remove this job", false));
        intent.preview = Some(Detail::Text(job.when.words(&job.zone)));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let id = self.job(&arguments, call).await?.id;
        Ok(ToolOutput::new(self.0.off_thread(move |timetable| timetable.remove(&id)).await?))
    }
}
