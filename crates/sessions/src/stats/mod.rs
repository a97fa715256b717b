//! What sessions have used: tokens, money, tools and the user's attention.

mod view;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use agent_core::now;
use agent_core::text::{count, headline};
use rusqlite::{Connection, Row, params};
use serde::Serialize;

use crate::index::{self, signed, unsigned};
use crate::platform::path_bytes;
use crate::sessions::real;
use crate::summary::{local, one_line};
use crate::{Error, Result, Sessions};

/// Which sessions, or which time, statistics cover.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The session with this whole id; see [`Sessions::resolve`].
    Session(String),
    /// Every session in this folder.
    Project(PathBuf),
    /// This many calendar days, of which today is the last.
    Days(u32),
    /// Everything.
    All,
}

impl Scope {
    /// Reads `session`, `project`, `today`, `week`, `month`, a number of days such as `14d`, or `all`.
    /// `session` is the id of the session at hand, if there is one.
    ///
    /// # Errors
    /// With the words that can be used.
    pub fn parse(word: &str, session: Option<&str>, folder: &Path) -> Result<Self, String> {
        Ok(match word.trim().to_lowercase().as_str() {
            "session" => Self::Session(session.ok_or("There is no session in this folder yet.")?.into()),
            "project" => Self::Project(folder.to_owned()),
            "today" | "day" => Self::Days(1),
            "week" => Self::Days(7),
            "month" => Self::Days(30),
            "all" => Self::All,
            other => match other.trim_end_matches("days").trim_end_matches('d').trim_end().parse() {
                Ok(days @ 1..) => Self::Days(days),
                _ => {
                    return Err(format!(
                        "'{}' is not a scope. Use session, project, today, week, month, all, or days such as 14d.",
                        one_line(&headline(word, 40))
                    ));
                }
            },
        })
    }

    fn label(&self) -> String {
        match self {
            Self::Session(id) => format!("session {id}"),
            Self::Project(folder) => format!("project {}", one_line(&real(folder).to_string_lossy())),
            Self::Days(1) => "today".into(),
            Self::Days(days) => format!("the last {}", count((*days).into(), "day")),
            Self::All => "all sessions".into(),
        }
    }

    fn since(&self) -> u64 {
        let Self::Days(days) = self else { return 0 };
        let back = jiff::Span::new().try_days(days.saturating_sub(1));
        let start = back.and_then(|back| local(now()).checked_sub(back)?.start_of_day());
        start.map_or(0, |start| u64::try_from(start.timestamp().as_millisecond()).unwrap_or(0))
    }
}

/// What was used within a [`Scope`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stats {
    /// The scope, in words.
    pub scope: String,
    /// When the statistics were last cleared, in milliseconds since the Unix epoch. Nothing earlier counts.
    pub cleared_at: Option<u64>,
    /// The sessions that were at work.
    pub sessions: u64,
    /// The main agents' turns.
    pub turns: u64,
    /// All requests.
    pub total: Used,
    /// The part of `total` that workers used.
    pub workers: Used,
    /// By model id.
    pub models: BTreeMap<String, Used>,
    /// By local date, such as `2026-12-25`.
    pub days: BTreeMap<String, Used>,
    /// The most characters first.
    pub tools: Vec<ToolStats>,
    /// What the gate decided.
    pub gate: GateCounts,
}

/// Requests with their tokens and cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Used {
    /// How many.
    pub requests: u64,
    /// Prompt tokens, cached ones included.
    pub input: u64,
    /// Reply tokens.
    pub output: u64,
    /// The part of `input` that was read from a prompt cache.
    pub cached: u64,
    /// The part of `input` that was written to one.
    pub cache_written: u64,
    /// US dollars; zero for models with no price.
    pub cost: f64,
}

impl Used {
    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    fn add(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_written = self.cache_written.saturating_add(other.cache_written);
        self.cost += other.cost;
    }
}

/// The use of one tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolStats {
    /// Its name.
    pub tool: String,
    /// The text that it returned, which is sent again on every later step.
    pub characters: u64,
    /// Its calls.
    pub calls: u64,
    /// Those that failed. A refused or stopped call has not failed.
    pub failures: u64,
}

/// How the gate's decisions were reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GateCounts {
    /// All of them.
    pub decisions: u64,
    /// The user was asked, whatever the answer.
    pub asked: u64,
    /// An allow rule passed the call.
    pub by_rule: u64,
    /// The call was refused, on any ground.
    pub denied: u64,
}

impl Sessions {
    /// What was used within `scope`, since the statistics were last cleared.
    ///
    /// # Errors
    /// If the folder of logs cannot be read.
    pub fn stats(&self, scope: Scope) -> Result<Stats> {
        let stats = index::query(self, |index| gather(index, &scope))?;
        Ok(Stats { scope: scope.label(), cleared_at: self.stats_cleared_at()?, ..stats })
    }

    /// Starts the statistics afresh. The sessions themselves stay as they are.
    ///
    /// # Errors
    /// If the data folder cannot be written.
    pub fn clear_stats(&self) -> Result<()> {
        // Beside the index and not in it, so that a rebuilt index counts from the same moment.
        let path = self.cleared_path();
        cxagent_os::write_private(&path, format!("{}\n", now()).as_bytes()).map_err(Error::at(&path))
    }

    pub(crate) fn stats_cleared_at(&self) -> Result<Option<u64>> {
        let path = self.cleared_path();
        match fs::read(&path) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim().parse().ok()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::at(&path)(error)),
        }
    }

    fn cleared_path(&self) -> PathBuf {
        self.data_folder().join("stats-cleared")
    }
}

fn gather(index: &Connection, scope: &Scope) -> rusqlite::Result<Stats> {
    let session = if let Scope::Session(id) = scope { Some(crate::sessions::canonical_id(id)) } else { None };
    let folder = if let Scope::Project(folder) = scope { Some(real(folder)) } else { None };
    let since = signed(scope.since());
    let mut active = HashSet::new();
    let mut each = |columns: &str, table: &str, take: &mut dyn FnMut(&Row<'_>) -> rusqlite::Result<()>| {
        let mut statement = index.prepare(&format!(
            "SELECT session, {columns} FROM {table} JOIN sessions ON id = session
             WHERE (?1 IS NULL OR id = ?1) AND (?2 IS NULL OR folder = ?2) AND slot >= ?3"
        ))?;
        let mut rows = statement.query(params![session, folder.as_deref().map(path_bytes), since])?;
        while let Some(row) = rows.next()? {
            active.insert(row.get::<_, String>(0)?);
            take(row)?;
        }
        Ok::<_, rusqlite::Error>(())
    };

    let mut stats = Stats::default();
    each("slot, model, by_worker, requests, input, output, cached, cache_written, cost", "spend", &mut |row| {
        let used = Used {
            requests: unsigned(row, 4)?,
            input: unsigned(row, 5)?,
            output: unsigned(row, 6)?,
            cached: unsigned(row, 7)?,
            cache_written: unsigned(row, 8)?,
            cost: row.get(9)?,
        };
        stats.total.add(used);
        stats.days.entry(local(unsigned(row, 1)?).date().to_string()).or_default().add(used);
        stats.models.entry(row.get(2)?).or_default().add(used);
        if row.get(3)? {
            stats.workers.add(used);
        }
        Ok(())
    })?;
    let mut tools = BTreeMap::<String, ToolStats>::new();
    each("tool, calls, failures, characters", "tools", &mut |row| {
        let tool = tools.entry(row.get(1)?).or_default();
        tool.calls += unsigned(row, 2)?;
        tool.failures += unsigned(row, 3)?;
        tool.characters += unsigned(row, 4)?;
        Ok(())
    })?;
    each("turns, decisions, asked, by_rule, denied", "activity", &mut |row| {
        stats.turns += unsigned(row, 1)?;
        stats.gate.decisions += unsigned(row, 2)?;
        stats.gate.asked += unsigned(row, 3)?;
        stats.gate.by_rule += unsigned(row, 4)?;
        stats.gate.denied += unsigned(row, 5)?;
        Ok(())
    })?;
    stats.sessions = active.len() as u64;
    stats.tools = tools.into_iter().map(|(tool, counts)| ToolStats { tool, ..counts }).collect();
    stats.tools.sort_by_key(|tool| std::cmp::Reverse(tool.characters));
    Ok(stats)
}
