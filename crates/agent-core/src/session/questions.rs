//! Asking the user. A question is an event, and its answer is a command.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::links::Link;
use super::{Journal, Session};
use crate::{Answer, Event, Form, Picker, Prompt, Question, WorkerInfo};

pub(super) struct OpenQuestion {
    pub(super) question: Question,
    /// A slash command's list or form shows only where the command was typed.
    pub(super) only_for: Option<Arc<Link>>,
    answer: oneshot::Sender<Answer>,
}

impl OpenQuestion {
    pub(super) fn is_for(&self, link: &Arc<Link>) -> bool {
        self.only_for.as_ref().is_none_or(|own| Arc::ptr_eq(own, link))
    }
}

impl Journal {
    fn tell_of(&self, open: &OpenQuestion, event: &Event) {
        self.links.iter().filter(|link| open.is_for(link)).for_each(|link| link.outbox.push(event.clone()));
        if open.only_for.is_none() {
            self.store.set_waiting(self.questions.iter().any(|open| open.only_for.is_none()));
        }
    }
}

/// Withdraws a question when whoever asked it stops waiting.
struct Withdrawal<'a>(&'a Session, u64);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.answer(self.1, Answer::Declined);
    }
}

impl Session {
    /// Asks, and waits for as long as it takes. With nobody there, the answer is [`Answer::Declined`] at once.
    /// Dropping the future withdraws the question.
    pub async fn ask(&self, prompt: Prompt) -> Answer {
        self.ask_for(None, prompt).await
    }

    /// Asks a form, and gives one list of values for each of its fields; `None` if the user declined.
    pub async fn form(&self, form: Form) -> Option<Vec<Vec<String>>> {
        let fields = form.fields.len();
        let Answer::Form(mut values) = self.ask(Prompt::Form(form)).await else { return None };
        values.resize(fields, Vec::new());
        Some(values)
    }

    /// Shows a picker, and gives the chosen item's id and action; `None` if the user declined.
    pub async fn pick(&self, picker: Picker) -> Option<(String, Option<String>)> {
        let Answer::Picked { item, action } = self.ask(Prompt::Picker(picker)).await else { return None };
        Some((item, action))
    }

    pub(crate) async fn ask_for(&self, worker: Option<&WorkerInfo>, prompt: Prompt) -> Answer {
        if !self.0.attended {
            return Answer::Declined;
        }
        if let Some(parent) = &self.0.parent {
            return Box::pin(parent.session.ask_for(Some(&parent.worker), prompt)).await;
        }
        let (answer, answered) = oneshot::channel();
        let question = Question {
            id: self.journal().next_serial(),
            worker: worker.map(|info| format!("{} · {}", info.kind, info.title)),
            worker_id: worker.map(|info| info.id.clone()),
            prompt,
        };
        let _withdrawal = Withdrawal(self, question.id);
        let is_menu = matches!(question.prompt, Prompt::Form(_) | Prompt::Picker(_));
        let caller = self.journal().caller().filter(|_| is_menu);
        {
            let (mut journal, only_for) = (self.journal(), caller.as_ref().map(|caller| caller.link.clone()));
            journal.questions.push(OpenQuestion { question: question.clone(), only_for, answer });
            journal.questions.last().inspect(|open| journal.tell_of(open, &Event::Question(question.clone())));
        }
        let Some(caller) = caller else {
            self.0.extensions.iter().for_each(|extension| extension.asking(self, &question));
            return answered.await.unwrap_or(Answer::Declined);
        };
        if let Some(answer) = caller.link.gone.run_until_cancelled(answered).await {
            return answer.unwrap_or(Answer::Declined);
        }
        // Its window has gone. The command ends here, so that it never acts on an answer that nobody gave.
        caller.give_up.cancel();
        std::future::pending().await
    }

    pub(super) fn answer(&self, id: u64, answer: Answer) {
        let mut journal = self.journal();
        if let Some(index) = journal.questions.iter().position(|open| open.question.id == id) {
            let open = journal.questions.remove(index);
            journal.tell_of(&open, &Event::QuestionClosed(id));
            let _ = open.answer.send(answer);
        }
    }
}
