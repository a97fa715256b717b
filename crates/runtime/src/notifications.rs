//! Calling the user back when a turn ends or asks while they are away. A window shows a notification itself; with
//! none attached it goes to the desktop from here. It goes to `notify.url` in any case.

use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, Extension, Level, Notification, Occasion, Outcome, Prompt, Question, Session, SessionBuilder, TurnReport,
    lock,
};
use async_trait::async_trait;
use cxagent_os::Spawner;
use tokio::task::JoinSet;

use crate::Error;
use crate::push::Push;
use crate::start::Parts;

/// It comes after every extension that may change a turn's report.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> Result<SessionBuilder, Error> {
    let (spawner, calls_back) = (parts.spawner.clone(), parts.config.notifications);
    let push = Push::read(&parts.config.document, &parts.folders.data)?;
    Ok(builder.extension(Arc::new(Notifier { spawner, calls_back, push, on_their_way: Mutex::default() })))
}

struct Notifier {
    spawner: Spawner,
    calls_back: bool,
    push: Option<Push>,
    on_their_way: Mutex<JoinSet<()>>,
}

impl Notifier {
    fn call_back(&self, session: &Session, occasion: Occasion, text: String) {
        if self.calls_back && session.is_attended() && session.is_user_away() {
            session.notify(Notification::new(occasion, text));
        }
    }
}

#[async_trait]
impl Extension for Notifier {
    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        let text = match report.outcome {
            _ if agent.worker().is_some() => return,
            Outcome::Stopped => return,
            Outcome::Answered => format!("Done: {}", report.answer.trim_start()),
            _ => format!("Not finished: {}", report.reason),
        };
        self.call_back(agent.session(), Occasion::TurnEnded, text);
    }

    fn asking(&self, session: &Session, question: &Question) {
        let text = match &question.prompt {
            _ if !session.is_working() => return,
            Prompt::Permission(asked) => format!("Allow {}? {}", asked.label, asked.subject),
            Prompt::Plan { .. } => "A plan waits for your approval.".into(),
            Prompt::Form(form) => format!("Question: {}", form.fields.first().map_or(&form.title, |it| &it.question)),
            _ => "A question waits for you.".into(),
        };
        self.call_back(session, Occasion::Question, text);
    }

    fn notified(&self, session: &Session, notification: &Notification) {
        let folder = session.folder().file_name().unwrap_or_default().to_string_lossy();
        let (title, text) = (format!("cxagent · {folder} · {}", session.id()), notification.text.clone());
        let (spawner, mut tasks) = (self.spawner.clone(), lock(&self.on_their_way));
        while tasks.try_join_next().is_some() {}
        if let Some(push) = self.push.clone() {
            let (session, title, text) = (session.clone(), title.clone(), text.clone());
            tasks.spawn(async move {
                if let Err(problem) = push.send(&title, &text, Some(&session.id())).await {
                    session.notice(Level::Warning, problem);
                }
            });
        }
        if !session.has_window() {
            tasks.spawn(async move {
                spawner.notify_desktop(&title, &text).await;
            });
        }
    }

    async fn closing(&self, _: &Session) {
        let tasks = std::mem::take(&mut *lock(&self.on_their_way));
        tasks.join_all().await;
    }
}
