//! What standard error shows while the work goes on: notices and evidence always, and each step if someone is
//! watching.

use agent_core::text::{clip, duration, headline};
use agent_core::{Activity, Event, Evidence, Level, TurnReport};
use cxagent_client::words::{self, Retry, dotted};
use cxagent_client::{Call, Change, ChangeKind, Item, Transcript, verdict};

use crate::output::Output;

const MOST_TESTS_NAMED: usize = 20;

pub(crate) struct Progress<'a> {
    shows_steps: bool,
    output: &'a Output,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(shows_steps: bool, output: &'a Output) -> Self {
        Self { shows_steps, output }
    }

    /// Shows what is no item of the transcript.
    pub(crate) fn show_event(&self, event: &Event) {
        let (worker, event) = match event {
            Event::Worker { id, event } => (Some(id.as_str()), &**event),
            event => (None, event),
        };
        let line = match event {
            Event::Returned(text) => format!("cxagent: This was typed and never sent:\n{}", clip(text, 4000)),
            Event::Activity(activity) if let Some(retry) = Retry::of(activity, agent_core::now()) => {
                format!("cxagent: {}", retry.sentence())
            }
            _ if !self.shows_steps => return,
            // The last reply is the answer, which goes to standard output.
            Event::Reply(reply) if !reply.calls.is_empty() && !reply.text.trim().is_empty() => reply.text.trim().into(),
            Event::Activity(Activity::Compacting) => "… summarising the conversation".into(),
            _ => return,
        };
        self.remark(worker, &line);
    }

    pub(crate) fn show(&self, change: &Change, transcript: &Transcript) {
        let worker = transcript.owner(change.at).map(|worker| worker.info.id.as_str());
        let line = match (&change.kind, transcript.item(change.at)) {
            (ChangeKind::Added, Item::Notice(notice)) => match notice.level {
                Level::Info => format!("cxagent: {}", notice.text),
                Level::Error => format!("cxagent: error: {}", notice.text),
                _ => format!("cxagent: warning: {}", notice.text),
            },
            (ChangeKind::Added, Item::TurnEnd(report)) if worker.is_none() => return self.show_verdict(report),
            (ChangeKind::CallEnded, Item::Call(call)) if let Some((path, bytes)) = call.file() => {
                if self.shows_steps {
                    self.remark(worker, &ending(call));
                }
                format!("cxagent: A file for you: {} ({})", path.display(), words::size(bytes))
            }
            _ if !self.shows_steps => return,
            (ChangeKind::Added, Item::Compacted(done)) => format!("✓ {}", words::compaction(done)),
            (ChangeKind::Added, Item::Call(call)) => format!("▸ {}", title(call)),
            (ChangeKind::CallEnded, Item::Call(call)) => ending(call),
            _ => return,
        };
        self.remark(worker, &line);
    }

    fn show_verdict(&self, report: &TurnReport) {
        let summary = dotted(verdict::summary(report));
        if !summary.is_empty() && (self.shows_steps || report.evidence != Evidence::default()) {
            self.output.remark(&format!("cxagent: {summary}"));
            for line in verdict::details(report, MOST_TESTS_NAMED) {
                self.output.remark(&format!("  {}", line.text));
            }
        }
    }

    fn remark(&self, worker: Option<&str>, line: &str) {
        match worker {
            Some(worker) => self.output.remark(&format!("  [{worker}] {line}")),
            None => self.output.remark(line),
        }
    }
}

fn title(call: &Call) -> String {
    format!("{} {}", call.info.label, headline(&call.info.subject, 100))
}

fn ending(call: &Call) -> String {
    let Some(end) = &call.end else { return title(call) };
    let mut summary = call.summary();
    if summary.is_empty() && !call.is_done() {
        summary = headline(&end.result.text, 160);
    }
    format!("{} {}", if call.is_done() { "✓" } else { "✗" }, dotted([title(call), summary, duration(end.millis)]))
}
