//! What a set-up has, and what of it is in use: for `/context`, `doctor` and one line at the start.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_core::text::count;
use agent_core::{Agent, Block, Extension, Level, Session, SessionBuilder, lock};
use async_trait::async_trait;
use cxagent_tools::{Found, FoundKind};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;

use crate::SettingSource;
use crate::folders::project_folders;
use crate::start::Parts;

const SERVERS: &str = "Not read. Copy its MCP servers with `cxagent mcp add`.";
const SAME_FORMAT: &str = "Not read. Link it into .agents to use it.";
const NO_FORMAT: &str = "cxagent does not read this format.";
const IGNORE_FILE: &str = "Not read. To keep the model from a file, add a deny rule such as Read(PATH).";
/// What other agents read, in a project or the home folder, and cxagent does not.
const NOT_READ: [(&str, &[&str]); 5] = [
    (SERVERS, &[".codex/config.toml", ".cursor/mcp.json", ".gemini/settings.json", ".vscode/mcp.json"]),
    (SAME_FORMAT, &[".codex/skills", ".cursor/skills", ".gemini/skills", ".github/skills"]),
    (IGNORE_FILE, &[".cursorignore", ".geminiignore", ".aiexclude"]),
    (
        NO_FORMAT,
        &[
            ".claude/output-styles",
            ".claude/workflows",
            ".codex/agents",
            ".codex/hooks.json",
            ".codex/prompts",
            ".codex/rules",
            ".cursor/agents",
            ".cursor/commands",
        ],
    ),
    (
        NO_FORMAT,
        &[
            ".cursor/hooks.json",
            ".gemini/agents",
            ".gemini/commands",
            ".github/agents",
            ".github/chatmodes",
            ".github/hooks",
            ".github/prompts",
        ],
    ),
];

/// Things of one kind in one place, that are all in use or all unused for one reason.
pub(crate) struct Row {
    pub(crate) kind: &'static str,
    /// The place, and the names there.
    pub(crate) what: String,
    pub(crate) unused: Option<String>,
}

/// It reads every file, so it blocks. `limit` is how many bytes the model gets of one instruction file.
pub(crate) fn find(parts: &Parts, limit: usize, has_tool: &dyn Fn(&str) -> bool) -> Vec<Found> {
    let mut found = parts.settings.survey();
    found.extend(parts.instruction_files().survey(&parts.folder, limit));
    found.extend(parts.files.survey(&parts.folder, has_tool));
    let reads = |source| parts.options.reads(source) && !parts.options.bare;
    let home = parts
        .folders
        .home
        .as_deref()
        .filter(|home| reads(SettingSource::User) && !project_folders(&parts.folder).any(|it| it == *home));
    for folder in home.into_iter().chain(project_folders(&parts.folder).filter(|_| reads(SettingSource::Project))) {
        for (why, names) in NOT_READ {
            let present = names.iter().filter(|name| folder.join(name).exists());
            found.extend(present.map(|name| Found::used(FoundKind::Settings, folder.join(name), "").but(why)));
        }
    }
    found
}

pub(crate) fn rows(parts: &Parts, mut found: Vec<Found>) -> Vec<Row> {
    found.sort_by_key(|found| (found.unused.is_some(), found.kind));
    let (mut groups, mut places) = (Vec::<(&Found, Vec<&str>)>::new(), HashMap::new());
    for found in &found {
        let index = *places.entry((found.kind, &found.place, &found.unused)).or_insert(groups.len());
        if index == groups.len() {
            groups.push((found, Vec::new()));
        }
        groups[index].1.extend(Some(found.name.as_str()).filter(|name| !name.is_empty()));
    }
    let row = |(first, mut names): (&Found, Vec<&str>)| {
        names.dedup();
        let kind = match first.kind {
            FoundKind::Instructions => "Instructions",
            FoundKind::Skills => "Skills",
            FoundKind::Commands => "Commands",
            FoundKind::Agents => "Agents",
            FoundKind::Plugins => "Plugins",
            _ => "Settings",
        };
        let place = shown(&first.place, parts);
        let what = if names.is_empty() || place.is_empty() {
            place + &names.join(", ")
        } else {
            format!("{place}: {}", names.join(", "))
        };
        Row { kind, what, unused: first.unused.clone() }
    };
    groups.into_iter().map(row).collect()
}

fn shown(path: &Path, parts: &Parts) -> String {
    let in_home = || Some(Path::new("~").join(path.strip_prefix(parts.folders.home.as_ref()?).ok()?));
    path.strip_prefix(&parts.folder)
        .ok()
        .map(PathBuf::from)
        .or_else(in_home)
        .unwrap_or_else(|| path.into())
        .display()
        .to_string()
}

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> SessionBuilder {
    builder.extension(Arc::new(Survey { parts: parts.clone(), telling: Mutex::default() }))
}

struct Survey {
    parts: Parts,
    /// The first screen does not wait for it.
    telling: Mutex<Option<JoinHandle<()>>>,
}

impl Survey {
    fn in_background<T: Send + 'static>(
        &self,
        session: &Session,
        then: impl FnOnce(&Parts, Vec<Found>) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let (parts, limit, tools) = (self.parts.clone(), session.agent().instruction_file_limit(), session.tools());
        tokio::task::spawn_blocking(move || {
            then(&parts, find(&parts, limit, &|name| tools.iter().any(|tool| tool.is_called(name))))
        })
    }

    async fn told(&self) {
        let telling = lock(&self.telling).take();
        if let Some(telling) = telling {
            let _ = telling.await;
        }
    }
}

#[async_trait]
impl Extension for Survey {
    async fn opened(&self, session: &Session) {
        let own = session.clone();
        let tell = move |parts: &Parts, found| {
            news(parts, found).into_iter().for_each(|line| own.passing_notice(Level::Warning, line))
        };
        *lock(&self.telling) = Some(self.in_background(session, tell));
    }

    async fn before_answer(&self, _: &Agent, _: &str) -> agent_core::Flow {
        self.told().await;
        agent_core::Flow::Proceed
    }

    async fn closing(&self, _: &Session) {
        self.told().await;
    }

    async fn describe_context(&self, session: &Session) -> Vec<Block> {
        let rows = self.in_background(session, rows).await.unwrap_or_default();
        let line = |row: &Row| {
            format!(
                "{}: {}{}",
                row.kind,
                row.what,
                row.unused.as_ref().map(|why| format!("\n  {why}")).unwrap_or_default()
            )
        };
        let section = |rows: &[Row]| {
            let heading = if rows[0].unused.is_some() { "Not used" } else { "In use" };
            [Block::Heading(heading.into()), Block::Text(rows.iter().map(line).collect::<Vec<_>>().join("\n"))]
        };
        rows.chunk_by(|a, b| a.unused.is_some() == b.unused.is_some()).flat_map(section).collect()
    }
}

/// The line about what is unused and has no warning of its own, unless the user has been told of just these.
fn news(parts: &Parts, mut found: Vec<Found>) -> Option<String> {
    found.retain(|found| found.unused.is_some() && !found.has_warning);
    let first = found.first()?;
    let all: String = found
        .iter()
        .map(|it| format!("{}\n{}\n{}\n", it.place.display(), it.name, it.unused.as_deref().unwrap_or_default()))
        .collect();
    let hash: String = Sha256::digest(all).iter().map(|byte| format!("{byte:02x}")).collect();
    let (file, told) =
        (crate::safeguards::project_data(parts).join("unused.json"), json!({"version": 1, "told": hash}));
    if cxagent_os::jsonc::read_file(&file).is_ok_and(|earlier| earlier == told) {
        return None;
    }
    // If it cannot be saved, the user is told again.
    let _ = cxagent_os::write_private(&file, format!("{told}\n").as_bytes());
    let example = rows(parts, vec![first.clone()]).pop()?.what;
    let more =
        if found.len() > 1 { format!(", and {}", count(found.len() as u64 - 1, "other")) } else { String::new() };
    Some(format!("Part of your set-up is not used ({example}{more}). /context says what, and why."))
}
