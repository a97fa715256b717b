//! Other agents' sessions, read as far as they go and written as logs of ours. Their files are never changed.

mod claude;
mod codex;
mod conversation;
mod dotnet;

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agent_core::Store;
use agent_core::text::count;
use serde_json::Value;

use self::conversation::{Conversation, Item};
use crate::{Sessions, title};

const LONGEST_LINE: u64 = 32 << 20;
/// A listing reads no further than this for a session's folder and first message.
const HEAD: u64 = 1 << 20;

/// Where other agents keep their sessions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OtherAgents {
    /// Claude Code's folder, such as `~/.claude`.
    pub claude: Option<PathBuf>,
    /// Codex's, such as `~/.codex`.
    pub codex: Option<PathBuf>,
    /// The .NET cxagent's config folder.
    pub dotnet: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(crate) enum Agent {
    Claude,
    Codex,
    Dotnet,
}

impl Agent {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Dotnet => ".NET cxagent",
        }
    }
}

/// One session of another agent.
#[derive(Clone)]
pub(crate) struct Foreign {
    pub(crate) agent: Agent,
    pub(crate) id: String,
    pub(crate) title: String,
    path: PathBuf,
    modified: SystemTime,
}

impl OtherAgents {
    /// Newest first.
    pub(crate) fn sessions_in(&self, folder: &Path) -> Vec<Foreign> {
        let mut all = Vec::new();
        all.extend(self.claude.iter().flat_map(|home| claude::list(home, folder)));
        all.extend(self.codex.iter().flat_map(|home| codex::list(home, folder)));
        all.extend(self.dotnet.iter().flat_map(|home| dotnet::list(home, folder)));
        all.sort_by_key(|session| std::cmp::Reverse(session.modified));
        all
    }
}

impl Foreign {
    fn new(agent: Agent, id: &str, title: &str, path: PathBuf) -> Self {
        let modified = path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        Self { agent, id: title::tidy(id), title: title::tidy(title), path, modified }
    }

    pub(crate) fn date(&self) -> String {
        let time = jiff::Timestamp::try_from(self.modified).unwrap_or_default();
        let time = time.to_zoned_datetime(jiff::tz::TimeZone::system());
        format!("{} {:02}:{:02}", time.date(), time.hour(), time.minute())
    }

    /// Gives the new session's id, and what the user is told.
    pub(crate) fn import(&self, sessions: &Sessions, folder: &Path) -> Result<(String, String), String> {
        let read = match self.agent {
            Agent::Claude => claude::read(&self.path),
            Agent::Codex => codex::read(&self.path),
            Agent::Dotnet => dotnet::read(&self.path),
        };
        let conversation = read.map_err(|error| format!("{} cannot be read: {error}", self.path.display()))?;
        let messages = conversation.items.iter().filter(|item| matches!(item, Item::User(_))).count();
        if messages == 0 {
            return Err(format!("{} has no message of yours that can be read.", self.path.display()));
        }
        let mut notice = format!(
            "Imported {} of yours from {}, with the replies.",
            count(messages as u64, "message"),
            self.agent.name()
        );
        if conversation.damaged > 0 {
            notice += &format!(" Skipped {}.", count(conversation.damaged, "unreadable part"));
        }
        notice += " Thinking and images were left out, and long results shortened. /undo does not reach these turns.";
        let log = sessions.create(folder);
        let mut records = conversation.into_records(&self.title, &notice).into_iter();
        let written =
            records.try_for_each(|record| log.append(&record)).and_then(|()| log.keep()).and_then(|()| log.sync());
        log.close();
        written
            .inspect_err(|_| drop(sessions.delete(&log.id())))
            .map_err(|error| format!("The session cannot be saved: {error}"))?;
        Ok((log.id(), notice))
    }
}

/// Gives `visit` each line among the first `limit` bytes until it returns false, and counts those that are not JSON.
fn each_line(path: &Path, limit: u64, mut visit: impl FnMut(Value) -> bool) -> io::Result<u64> {
    let mut file = BufReader::new(cxagent_os::open_regular(path)?.take(limit));
    let (mut line, mut damaged) = (Vec::new(), 0);
    while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_matches(['\u{feff}', '\0', ' ', '\r', '\n']);
        match serde_json::from_str::<Value>(text).ok().filter(Value::is_object).map(&mut visit) {
            Some(false) => break,
            None if !text.is_empty() => damaged += 1,
            _ => {}
        }
        line.clear();
    }
    Ok(damaged)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_folder(written: &str, folder: &Path) -> bool {
    Path::new(written).is_absolute() && crate::sessions::real(written.as_ref()) == folder
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string, or the texts of a list of blocks.
fn text_of(content: &Value) -> String {
    let text = |block: &Value| match block["text"].as_str() {
        Some(text) => Some(text.to_owned()),
        None => string(&block["type"]).contains("image").then(|| "[an image that was not imported]".into()),
    };
    let blocks = || content.as_array().into_iter().flatten().filter_map(text).collect::<Vec<_>>().join("\n\n");
    content.as_str().map_or_else(blocks, String::from)
}
