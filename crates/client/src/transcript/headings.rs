//! The words in the heading of a call or a worker.

use agent_core::text::{count, duration, headline, thousands};
use agent_core::{CallEnd, CallState, Outcome, ToolKind};

use super::{Call, Item, Worker};
use crate::words::{self, NOT_VERIFIED, Phrase, Tone, dotted};

impl Call {
    /// The sign for how it ended, such as `✓`; `None` until it has. `jobs` are the ids of the running jobs.
    pub fn mark(&self, jobs: &[String]) -> Option<Phrase> {
        let end = self.end.as_ref()?;
        let (sign, tone) = match end.state {
            CallState::Done => self.caveat(end, jobs).unwrap_or(("✓", Tone::Good)),
            CallState::Denied => ("⊘", Tone::Warning),
            CallState::Stopped => ("■", Tone::Plain),
            CallState::Unknown => ("?", Tone::Warning),
            _ => ("✗", Tone::Bad),
        };
        Some(Phrase::new(tone, sign))
    }

    /// Its progress or its result, and its time. `elapsed` is how long it has been running.
    pub fn facts(&self, elapsed: String) -> String {
        let Some(end) = &self.end else {
            let percent = self.percent.map(|percent| format!("{percent:.0}%")).unwrap_or_default();
            return if self.since.is_some() { dotted([&self.progress, &percent, &elapsed]) } else { "waiting".into() };
        };
        let state = if end.summary.is_empty() && !self.is_done() { words::call_state(end.state) } else { "" };
        let took = match end.millis {
            _ if self.since.is_none() => String::new(),
            0 => "<1ms".into(),
            millis @ 1..100 => format!("{millis}ms"),
            millis => duration(millis),
        };
        dotted([state, &self.summary(), &took])
    }

    /// It ran a pipeline, whose exit code is that of its last command. Only a check in it is followed on its own.
    pub fn has_unknown_result(&self) -> bool {
        let has_no_verdict = self.end.as_ref().is_some_and(|end| end.summary.is_empty());
        self.info.kind == ToolKind::Run && self.is_done() && has_no_verdict && has_pipe(&self.info.subject)
    }

    /// It worked, but a green mark would claim too much.
    fn caveat(&self, end: &CallEnd, jobs: &[String]) -> Option<(&'static str, Tone)> {
        let facts = &end.result.facts;
        Some(match &facts.running_job {
            _ if facts.syntax_error.is_some() || facts.exit_code.is_some_and(|code| code != 0) => ("!", Tone::Warning),
            Some(job) if jobs.contains(job) => ("▶", Tone::Plain),
            Some(_) => ("•", Tone::Plain),
            None if self.has_unknown_result() => ("•", Tone::Plain),
            None if self.info.kind == ToolKind::Plan => ("≡", Tone::Plain),
            None => return None,
        })
    }
}

fn has_pipe(command: &str) -> bool {
    let mut quote = None;
    let mut characters = command.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => drop(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            ('|', None) if characters.next_if_eq(&'|').is_none() => return !command.contains("pipefail"),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    false
}

impl Worker {
    /// Its type or the program that it runs in, and its title.
    pub fn name(&self) -> String {
        let info = &self.info;
        dotted([if self.is_ours() { &info.kind } else { &info.harness }, &headline(&info.title, 200)])
    }

    /// `Worker`, or the sign of the program that it runs in and `Agent`.
    pub fn label(&self) -> &'static str {
        match self.info.harness.as_str() {
            _ if self.is_ours() => "Worker",
            "claude" => "✻ Agent",
            "codex" => "◎ Agent",
            "gemini" => "✦ Agent",
            "opencode" => "▣ Agent",
            "pi" => "π Agent",
            _ => "◆ Agent",
        }
    }

    /// The sign for how it ended; `None` until it has.
    pub fn mark(&self) -> Option<Phrase> {
        let (sign, tone) = match self.end.as_ref()?.outcome {
            Outcome::Answered => ("✓", Tone::Good),
            Outcome::Stopped => ("■", Tone::Plain),
            Outcome::StepLimit | Outcome::Limit | Outcome::Interrupted => ("!", Tone::Warning),
            _ => ("✗", Tone::Bad),
        };
        Some(Phrase::new(tone, sign))
    }

    /// How far it is or how it ended, and its time. `elapsed` is how long it has been running.
    pub fn facts(&self, is_unverified: bool, elapsed: String) -> String {
        let work = match &self.end {
            _ if !self.is_ours() => {
                dotted([self.model(), self.info.host.as_ref().map(|host| format!("on {host}")).unwrap_or_default()])
            }
            None => dotted([count(self.steps, "step"), self.context_use()]),
            Some(_) => count(self.calls, "call"),
        };
        let caveat = if is_unverified { NOT_VERIFIED } else { "" };
        match &self.end {
            None => dotted([work, elapsed]),
            Some(end) => dotted([words::outcome(end.outcome), caveat, &work, &duration(end.millis)]),
        }
    }

    /// Its model, and what it has used.
    pub fn figures(&self) -> String {
        if !self.is_ours() {
            return self.model();
        }
        let usage = self.spend.usage;
        let tokens = format!("{} tokens in, {} out", thousands(usage.input), thousands(usage.output));
        let cost = if self.spend.cost > 0.0 { format!("${:.4}", self.spend.cost) } else { String::new() };
        dotted([self.model(), count(self.steps, "step"), tokens, cost, self.context_use()])
    }

    /// Its model with the effort. May be empty.
    pub fn model(&self) -> String {
        format!("{} {}", self.info.model, self.info.effort.as_deref().unwrap_or_default()).trim().into()
    }

    /// The calls that it has made, oldest first.
    pub fn own_calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        let items = self.conversation.items().iter();
        items.filter_map(|item| if let Item::Call(call) = item { Some(&**call) } else { None })
    }

    fn context_use(&self) -> String {
        match (self.context, self.window) {
            (0, _) => String::new(),
            (used, Some(window @ 1..)) => format!("context {}%", used.saturating_mul(100) / window),
            (used, _) => format!("context {}", thousands(used)),
        }
    }
}
