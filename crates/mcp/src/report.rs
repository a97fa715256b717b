//! A server's state, for `/mcp` and `cxagent mcp`.

use agent_core::Block;
use agent_core::text::{count, headline};

use crate::failure::{Failure, Kind};
use crate::server::{Server, State};

const MOST_LOG_LINES: usize = 10;

/// Whether a server can be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerStatus {
    /// It is turned off.
    #[default]
    Off,
    /// It has not answered yet.
    Starting,
    /// It is connected.
    Ready,
    /// It wants the user to sign in.
    NeedsSignIn,
    /// It did not start, or its connection broke.
    Failed,
}

impl ServerStatus {
    fn word(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::NeedsSignIn => "needs sign-in",
            Self::Failed => "failed",
        }
    }
}

/// What is known of a server at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Its name in the config.
    pub name: String,
    /// Whether it can be used.
    pub status: ServerStatus,
    /// The same in words: `ready`, `starting`, `needs sign-in`, `failed` or `off`.
    pub state: &'static str,
    /// What it offers, or what went wrong.
    pub summary: String,
    /// Its command or address.
    pub target: String,
    /// Where it comes from, its last output, its tools and its prompts.
    pub details: Vec<Block>,
}

impl Report {
    /// Whether it is connected, or merely turned off.
    pub fn is_usable(&self) -> bool {
        matches!(self.status, ServerStatus::Ready | ServerStatus::Off)
    }
}

impl Server {
    pub(crate) fn report(&self) -> Report {
        let (config, catalog) = (&self.config, self.catalog());
        let mut offers = vec![count(catalog.own_tools().count() as u64, "tool")];
        offers.extend((!catalog.prompts.is_empty()).then(|| count(catalog.prompts.len() as u64, "prompt")));
        offers.extend(catalog.tools.iter().any(|tool| tool.reads_resources).then(|| "resources".into()));
        let (status, summary) = match self.state() {
            State::Off => (ServerStatus::Off, String::new()),
            State::Starting => (ServerStatus::Starting, String::new()),
            State::Ready(..) => (ServerStatus::Ready, offers.join(", ")),
            State::Failed(Failure { kind: Kind::Unauthorized(_), text }) if self.signs_in() => {
                (ServerStatus::NeedsSignIn, text)
            }
            State::Failed(failure) => (ServerStatus::Failed, failure.text),
        };
        let state = status.word();

        let table = |rows| Block::Table { header: Vec::new(), rows };
        let facts = [("Server", &catalog.identity), ("At", &config.target), ("From", &config.source)];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let mut details = vec![Block::Text(format!("{state}: {summary}").trim_end_matches([':', ' ']).into())];
        details.push(table(facts.map(|(name, value)| vec![name.into(), value.clone()]).collect()));
        let output = self.log.last_lines(MOST_LOG_LINES);
        if !output.is_empty() {
            details.extend([Block::Heading("Last output".into()), Block::Text(output.join("\n"))]);
        }
        let tools = catalog.own_tools().map(|tool| vec![tool.name.clone(), headline(&tool.description, 70)]);
        let prompts = catalog.prompts.iter().map(|(name, prompt)| {
            vec![format!("/{name}"), headline(prompt["description"].as_str().unwrap_or_default(), 70)]
        });
        for (heading, rows) in [("Tools", tools.collect::<Vec<_>>()), ("Prompts", prompts.collect())] {
            if !rows.is_empty() {
                details.extend([Block::Heading(heading.into()), table(rows)]);
            }
        }
        Report { name: config.name.clone(), status, state, summary, target: config.target.clone(), details }
    }

    pub(crate) fn signs_in(&self) -> bool {
        self.config.remote().is_some_and(|remote| remote.signs_in())
    }
}
