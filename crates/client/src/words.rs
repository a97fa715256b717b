//! The words for what happens during a turn, so that every front end says it alike.

use agent_core::text::{count, duration, thousands};
use agent_core::{Activity, CallInfo, CallState, Compaction, Mode, Outcome};
use serde::{Deserialize, Serialize};

/// What is said of changes that no check has covered.
pub const NOT_VERIFIED: &str = "not verified";

/// Plain text, with how it should look. The text alone says it all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phrase {
    /// The words. They may hold any character, so a front end escapes them.
    pub text: String,
    /// What kind of news they are.
    pub tone: Tone,
}

impl Phrase {
    /// These words in this tone.
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self { text: text.into(), tone }
    }
}

impl AsRef<str> for Phrase {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// What kind of news a [`Phrase`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tone {
    /// Neither good nor bad.
    Plain,
    /// Something worked.
    Good,
    /// It needs a look.
    Warning,
    /// Something failed.
    Bad,
}

/// The parts that are not empty, with dots between them.
pub fn dotted<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let parts: Vec<S> = parts.into_iter().collect();
    parts.iter().map(S::as_ref).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// A size such as `2.0 KiB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// How a call ended, in a word or two.
pub fn call_state(state: CallState) -> &'static str {
    match state {
        CallState::Done => "done",
        CallState::Denied => "denied",
        CallState::Stopped => "stopped",
        CallState::Unknown => "effects unknown",
        _ => "failed",
    }
}

/// A call's label and subject. One that failed before its tool could describe it is titled like one that worked.
pub fn call_title(info: &CallInfo) -> (&str, &str) {
    const TITLES: &[(&str, &str, &[&str])] = &[
        ("read_file", "Read", &["path", "file_path"]),
        ("write_file", "Write", &["path", "file_path"]),
        ("replace_in_file", "Edit", &["path", "file_path"]),
        ("apply_patch", "Patch", &[]),
        ("glob", "Glob", &["pattern"]),
        ("grep", "Grep", &["pattern"]),
        ("find_code", "Find", &["query"]),
        ("repo_map", "Map", &["path"]),
        ("run_shell", "Shell", &["command", "cmd"]),
        ("web_fetch", "Fetch", &["url"]),
        ("web_search", "Web search", &["query"]),
        ("todowrite", "Todo", &[]),
        ("agent", "Worker", &["description", "type"]),
        ("agent_output", "Worker", &["agent_id"]),
        ("ask_user", "Ask", &[]),
        ("skill", "Skill", &["name"]),
        ("submit_plan", "Plan", &[]),
        ("task_output", "Job output", &["task_id"]),
        ("task_input", "Type", &["task_id"]),
        ("task_stop", "Stop job", &["task_id"]),
    ];
    if !info.label.is_empty() && info.label != info.tool {
        return (&info.label, &info.subject);
    }
    let tool = agent_core::canonical_tool_name(&info.tool).unwrap_or(&info.tool);
    match TITLES.iter().find(|(name, ..)| *name == tool) {
        Some((_, label, fields)) => {
            (label, fields.iter().find_map(|field| info.arguments[field].as_str()).unwrap_or(""))
        }
        None => (&info.tool, &info.subject),
    }
}

/// What a permission mode does, such as `ask before each edit`.
pub fn mode(mode: Mode) -> &'static str {
    match mode {
        Mode::AcceptEdits => "edit files without asking",
        Mode::Plan => "only read, and change nothing",
        Mode::Auto => "edit files, and let a model approve commands",
        Mode::DontAsk => "refuse whatever needs approval",
        Mode::Bypass => "do everything without asking",
        _ => "ask before each edit",
    }
}

/// How a turn or a worker ended, in a word or two; empty for an answer.
pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Answered => "",
        Outcome::Stopped => "stopped",
        Outcome::StepLimit => "step limit",
        Outcome::Limit => "limit",
        Outcome::CheckFailed => "check failed",
        Outcome::Interrupted => "interrupted",
        _ => "failed",
    }
}

/// A sentence on a compaction.
pub fn compaction(done: &Compaction) -> String {
    format!("The history was compacted from {} to {}.", thousands(done.before), count(done.after, "token"))
}

/// Another attempt at a failed request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retry<'a> {
    /// What went wrong.
    pub reason: &'a str,
    attempt: u32,
    of: u32,
    wait_millis: u64,
}

impl<'a> Retry<'a> {
    /// The retry that the activity is, at the time `now`.
    pub fn of(activity: &'a Activity, now: u64) -> Option<Self> {
        let Activity::Retrying { attempt, of, at, reason } = activity else { return None };
        Some(Self { reason, attempt: *attempt, of: *of, wait_millis: at.saturating_sub(now) })
    }

    /// For a line that is written once, with the reason.
    pub fn sentence(&self) -> String {
        format!("{} Attempt {} of {} in {}.", self.reason, self.attempt, self.of, duration(self.wait_millis))
    }

    /// For a line that is drawn again each second.
    pub fn countdown(&self) -> String {
        let when =
            if self.wait_millis > 0 { format!(" in {}s", self.wait_millis.div_ceil(1000)) } else { String::new() };
        format!("Retrying{when} ({} of {})", self.attempt, self.of)
    }
}

/// What the agent is waiting for, at the time `now`, and a remark on it that may be empty.
pub fn activity(activity: &Activity, now: u64) -> (Phrase, String) {
    /// After this long without a first token, the user is told why it may take a while.
    const LONG_WAIT_MILLIS: u64 = 3000;
    let plain = |text: &str| Phrase::new(Tone::Plain, text);
    match activity {
        Activity::Waiting { since, tokens } if now >= since.saturating_add(LONG_WAIT_MILLIS) => (
            plain(&format!("Waiting {} for the first token", elapsed(*since, now))),
            format!("the model is reading about {} tokens", thousands(*tokens)),
        ),
        Activity::Waiting { .. } => (plain("Waiting for the model"), String::new()),
        Activity::WritingCall { name, bytes } => (plain(&format!("Writing a call to {name}")), size(*bytes as u64)),
        _ if let Some(retry) = Retry::of(activity, now) => {
            (Phrase::new(Tone::Warning, retry.countdown()), retry.reason.into())
        }
        Activity::Compacting => (plain("Summarising the conversation to make room"), String::new()),
        Activity::Working { label, .. } => (plain(label), String::new()),
        _ => (plain("Working"), String::new()),
    }
}

/// A cost in US dollars, such as `$0.42`; `None` for less than half a cent. `is_partial` says that some tokens have no
/// known price.
pub fn cost(dollars: f64, is_partial: bool) -> Option<String> {
    match (dollars >= 0.005, is_partial) {
        (true, false) => Some(format!("${dollars:.2}")),
        (true, true) => Some(format!("over ${dollars:.2}")),
        (false, _) => is_partial.then(|| "cost unknown".into()),
    }
}

/// How long something that began at `start` has been running, in whole seconds or more.
pub fn elapsed(start: u64, now: u64) -> String {
    match now.saturating_sub(start) {
        millis @ ..10_000 => format!("{}s", millis / 1000),
        millis => duration(millis),
    }
}
