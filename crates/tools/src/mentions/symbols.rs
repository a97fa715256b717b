//! Completing the name of a declaration to `path#Class.method`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_core::{Agent, Suggestion};
use cxagent_index::{Outline, Snapshot};
use tokio::sync::Mutex;

use super::complete::as_typed;
use crate::code::Indexes;
use crate::files::LARGEST_FILE;
use crate::support::blocking;

/// A snapshot serves for the keys of one word.
const REUSE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub(super) struct Symbols {
    indexes: Arc<Indexes>,
    latest: Arc<Mutex<Option<Latest>>>,
}

struct Latest {
    finished: Instant,
    snapshot: Arc<Snapshot>,
}

impl Symbols {
    pub(super) fn new(indexes: Arc<Indexes>) -> Self {
        Self { indexes, latest: Arc::default() }
    }

    /// The project's declarations whose names contain `part`.
    pub(super) async fn of_project(&self, agent: &Agent, part: &str, most: usize) -> Vec<Suggestion> {
        let (symbols, reader) = (self.clone(), agent.clone());
        // A task of its own, so that the index is finished even if the next key ends this wait.
        let snapshot = tokio::spawn(async move {
            let closing = reader.session().closing();
            closing.run_until_cancelled(symbols.snapshot(&reader)).await.flatten()
        });
        let Ok(Some(snapshot)) = snapshot.await else { return Vec::new() };
        let (agent, part) = (agent.clone(), part.to_owned());
        let suggestions = blocking(move |_| {
            let root = snapshot.root();
            let visible =
                snapshot.symbols(&part, most).into_iter().filter(|it| agent.may_reveal(root, &root.join(it.path)));
            Ok(visible.map(|symbol| suggestion(symbol.path, &symbol.full_name, symbol.declaration.line)).collect())
        });
        suggestions.await.unwrap_or_default()
    }

    async fn snapshot(&self, agent: &Agent) -> Option<Arc<Snapshot>> {
        let folder = agent.folder();
        let mut latest = self.latest.lock().await;
        if latest.as_ref().is_none_or(|it| it.finished.elapsed() > REUSE || it.snapshot.root() != folder) {
            let snapshot = self.indexes.refresh(agent, &folder).await.ok()?.snapshot;
            *latest = Some(Latest { finished: Instant::now(), snapshot: Arc::new(snapshot) });
        }
        latest.as_ref().map(|it| it.snapshot.clone())
    }
}

/// The declarations of `file`, which was typed as `name`, whose full names contain `part`.
pub(super) async fn of_file(file: PathBuf, name: &str, part: &str, most: usize) -> Vec<Suggestion> {
    let (name, part) = (name.to_owned(), part.to_lowercase());
    let suggestions = blocking(move |_| {
        let outline = Outline::of(&name, &cxagent_os::read_text_capped(&file, LARGEST_FILE).unwrap_or_default());
        let fits =
            |full_name: &str| full_name.to_lowercase().contains(&part) && !full_name.contains(['"', '\t', '\u{1b}']);
        let mut found: Vec<_> = outline.with_full_names().filter(|(full_name, _)| fits(full_name)).collect();
        found.sort_by_key(|(_, it)| !it.name.to_lowercase().starts_with(&part));
        Ok(found.iter().take(most).map(|(full_name, it)| suggestion(&name, full_name, it.line)).collect())
    });
    suggestions.await.unwrap_or_default()
}

fn suggestion(path: &str, symbol: &str, line: u32) -> Suggestion {
    Suggestion::new(as_typed(&format!("{path}#{symbol}")), format!("line {line}"))
}
