//! A session as a list shows it.

use std::fmt;
use std::path::PathBuf;

use agent_core::text::{count, printable};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// One session in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub id: String,
    /// The folder that it works in.
    pub folder: PathBuf,
    /// When it was last at work, in milliseconds since the Unix epoch.
    pub time: u64,
    /// Input and output tokens, its workers' included.
    pub tokens: u64,
    /// What the user named it, or else the first line of their first message. Safe to print.
    pub title: String,
    /// Whether it is open, and how it ended.
    pub state: State,
    /// The size of its log.
    pub bytes: u64,
    /// A process has it open, and it is in the middle of a turn.
    pub is_working: bool,
    /// What it is doing or has come to.
    pub progress: crate::Progress,
}

/// Whether a session is open, and how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// A process has it open.
    Running,
    /// A process has it open, and it waits for the user's answer.
    Waiting,
    /// Its process died during its last turn.
    Interrupted,
    /// Its last turn came to an end.
    Done,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Interrupted => "interrupted",
            Self::Done => "done",
        })
    }
}

impl Summary {
    /// When it was last at work, such as `5 minutes ago`, seen from the time `now`.
    pub fn age(&self, now: u64) -> String {
        ago(self.time, now)
    }

    /// Id, local date, tokens, title and state, with tabs between them and no line end.
    pub fn row(&self) -> String {
        format!("{}\t{}\t{}\t{}\t{}", self.id, minute(self.time), self.tokens, self.title, self.state)
    }
}

pub(crate) fn local(millis: u64) -> ZonedDateTime {
    let time = i64::try_from(millis).ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
    time.unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// `2026-12-25 09:41`.
pub(crate) fn minute(millis: u64) -> String {
    local(millis).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `just now`, `5 minutes ago`, `3 days ago`; after a month, the date.
pub(crate) fn ago(millis: u64, now: u64) -> String {
    const HOUR: u64 = 60;
    const DAY: u64 = 24 * HOUR;
    match now.saturating_sub(millis) / 60_000 {
        0 => "just now".into(),
        minutes @ ..HOUR => format!("{} ago", count(minutes, "minute")),
        minutes @ ..DAY => format!("{} ago", count(minutes / HOUR, "hour")),
        minutes if minutes < 31 * DAY => format!("{} ago", count(minutes / DAY, "day")),
        _ => local(millis).strftime("%Y-%m-%d").to_string(),
    }
}

/// `text` as one harmless line, which cannot break a row or a column.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\t', '\n', '\u{2028}', '\u{2029}'], " ")
}

/// `812 B`, `3.4 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KiB", bytes / 1024),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_recent_time_is_relative() {
        let now = 1_800_000_000_000;
        let minutes_ago = [0, 1, 59, 60, 1500].map(|minutes| super::ago(now - minutes * 60_000, now));
        assert_eq!(minutes_ago, ["just now", "1 minute ago", "59 minutes ago", "1 hour ago", "1 day ago"]);
        assert!(super::ago(now - 100 * 86_400_000, now).starts_with("2026-10-"));
    }
}
