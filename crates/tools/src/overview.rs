//! The note that goes with a conversation's first message: where the agent is, so that it need not spend steps on that.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{Agent, CancellationToken, Extension, Flow, Message, Note, Role, Topic, async_trait, lock};
use cxagent_os::Spawner;
use tokio::task::JoinSet;

use crate::commands::git_output;
use crate::search::walk::{Reach, walk};
use crate::support::{blocking, is_freely_readable, relative};
use crate::verify::detect::test_command;

/// The first request waits for this, so a slow repository goes without its lines.
const GIT_PATIENCE: Duration = Duration::from_secs(1);
const HEADING: &str = "The folder at the start:";
/// A few loose files, with no repository and no tests, are worth no note.
const FEWEST_NAMES_OF_A_PROJECT: usize = 8;
const ROOM_FOR_CHANGES: usize = 160;
const ROOM_FOR_LAYOUT: usize = 260;

pub(crate) struct Overview {
    spawner: Spawner,
    /// Git's lines about this folder. It starts early, and runs while the model's server is asked for its window.
    started: Mutex<Option<(PathBuf, JoinSet<Vec<String>>)>>,
}

#[async_trait]
impl Extension for Overview {
    async fn before_turn(&self, agent: &Agent) {
        if is_due(agent).await {
            *lock(&self.started) = Some((agent.folder(), self.start_git(agent)));
        }
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        if !is_due(agent).await {
            return Flow::Proceed;
        }
        let started = lock(&self.started).take().filter(|(folder, _)| *folder == agent.folder());
        let mut git = started.map_or_else(|| self.start_git(agent), |(_, git)| git);
        let reader = agent.clone();
        let look = blocking(move |abandoned| Ok((top_level(&reader, abandoned), test_command(&reader.folder()))));
        let (lines, look) = tokio::join!(git.join_next(), look);
        let mut lines = lines.and_then(Result::ok).unwrap_or_default();
        let (names, tests) = look.unwrap_or_default();
        if lines.is_empty() && tests.is_none() && names.len() < FEWEST_NAMES_OF_A_PROJECT {
            return Flow::Proceed;
        }
        lines.extend((!names.is_empty()).then(|| format!("Top level: {}", listed(&names, ROOM_FOR_LAYOUT))));
        lines.extend(tests.map(|command| format!("Tests: {}", headline(&command, 100))));
        Flow::TellNote(Note::new(format!("{HEADING}\n{}", lines.join("\n"))).about(Topic::Guidance))
    }
}

impl Overview {
    pub(crate) fn new(spawner: Spawner) -> Self {
        Self { spawner, started: Mutex::default() }
    }

    /// A set ends its task when it is dropped.
    fn start_git(&self, agent: &Agent) -> JoinSet<Vec<String>> {
        JoinSet::from_iter([repository(self.spawner.clone(), agent.clone())])
    }
}

async fn is_due(agent: &Agent) -> bool {
    let messages = agent.messages();
    let is_told = || messages.iter().flat_map(Message::sourced_texts).any(|(_, text)| text.starts_with(HEADING));
    let is_first = agent.worker().is_none() && messages.iter().all(|message| message.role == Role::User) && !is_told();
    is_first && is_freely_readable(agent, &agent.folder()).await
}

async fn repository(spawner: Spawner, agent: Agent) -> Vec<String> {
    let folder = agent.folder();
    let Some(root) = folder.ancestors().find(|above| above.join(".git").exists()) else { return Vec::new() };
    // One process for both, because the first request waits for it.
    let status = [
        &["status", "--porcelain", "-z", "--branch", "--no-ahead-behind"][..],
        &["--no-renames", "--ignore-submodules=dirty", "--", "."],
    ];
    let Some(status) = git_output(&spawner, &folder, &status.concat(), GIT_PATIENCE).await else {
        return Vec::new();
    };
    let mut entries = status.split('\0').filter_map(|entry| entry.get(3..));
    let branch = match branch_in(entries.next().unwrap_or_default()) {
        Some(name) => headline(name, 80),
        None => "none, HEAD is detached".into(),
    };
    let paths = entries.map(|name| root.join(name)).filter(|path| agent.may_reveal(&folder, path));
    let names: Vec<_> = paths.map(|path| name_of(&folder, &path, path.is_dir())).collect();
    let changes = if names.is_empty() { "nothing".into() } else { listed(&names, ROOM_FOR_CHANGES) };
    vec![format!("Git branch: {branch}"), format!("Uncommitted: {changes}")]
}

/// From the first line of `git status --branch`. A branch's name has neither spaces nor two dots.
fn branch_in(line: &str) -> Option<&str> {
    let line = line.strip_prefix("No commits yet on ").unwrap_or(line);
    line.split("...").next().filter(|name| !name.contains(' '))
}

fn top_level(agent: &Agent, abandoned: &CancellationToken) -> Vec<String> {
    let folder = agent.folder();
    let top = walk(&folder, Reach { depth: Some(1), includes_ignored: false }, abandoned, |_, _| true).entries;
    let mut top: Vec<_> = top.into_iter().filter(|(path, _)| agent.may_reveal(&folder, path)).collect();
    // If not all fit, folders say most and hidden files least.
    top.sort_by_cached_key(|(path, kind)| (relative(&folder, path).starts_with('.'), !kind.is_dir()));
    top.iter().map(|(path, kind)| name_of(&folder, path, kind.is_dir())).collect()
}

fn name_of(folder: &Path, path: &Path, is_folder: bool) -> String {
    headline(&relative(folder, path), 80) + if is_folder { "/" } else { "" }
}

fn listed(names: &[String], room: usize) -> String {
    let mut length = 0;
    let fits = |name: &&String| {
        length += name.len() + 2;
        length <= room
    };
    let shown = names.iter().take_while(fits).count().max(1);
    match names.len() - shown {
        0 => names.join(", "),
        more => format!("{} and {}", names[..shown].join(", "), count(more as u64, "other")),
    }
}

#[cfg(test)]
mod tests {
    use super::branch_in;

    #[test]
    fn the_branch_is_read_from_each_form_of_the_status_line() {
        let lines = ["v1.2", "main...origin/main [different]", "No commits yet on main", "HEAD (no branch)"];
        assert_eq!(lines.map(branch_in), [Some("v1.2"), Some("main"), Some("main"), None]);
    }
}
