//! Keeps a session's title, its git branch and the user's other busy sessions in view.

use std::path::Path;
use std::time::Duration;

use agent_core::{Agent, Extension, OtherSession, Session, TurnReport, async_trait};

use crate::unfinished::Mark;
use crate::{Sessions, blocking, title};

/// How often the branch and the other sessions are looked at, while there is reason to.
const INTERVAL: Duration = Duration::from_secs(2);
const SHORT_ID: usize = 7;

pub(crate) struct OverviewKeeper(pub(crate) Sessions);

#[async_trait]
impl Extension for OverviewKeeper {
    async fn opened(&self, session: &Session) {
        let title = title::stored(session);
        session.update_overview(|overview| overview.title = title);
        show_branch(session);
        if session.is_attended() {
            tokio::spawn(session.closing().run_until_cancelled_owned(watch(self.0.clone(), session.clone())));
        }
    }

    async fn after_turn(&self, agent: &Agent, _: &mut TurnReport) {
        let session = agent.session();
        if agent.worker().is_none() {
            show_branch(session);
            // A rewind may have gone back to before it was given.
            if let Some(shown) = session.overview().title.filter(|shown| title::stored(session).as_ref() != Some(shown))
            {
                title::set(session, shown);
            }
        }
    }
}

/// With the user away and no other session at work, it does not wake.
async fn watch(sessions: Sessions, session: Session) {
    loop {
        let known = session.overview().other_sessions;
        if known.is_empty() {
            session.user_is_present().await;
        }
        show_branch(&session);
        let own = session.id();
        let others = if sessions.unfinished().any(|id| id != own) {
            let sessions = sessions.clone();
            blocking(move || busy_sessions(&sessions, &own, &known)).await
        } else {
            Vec::new()
        };
        session.update_overview(|overview| overview.other_sessions = others);
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Titles come from the index, which is asked only about a session that is not `known`.
fn busy_sessions(sessions: &Sessions, own: &str, known: &[OtherSession]) -> Vec<OtherSession> {
    let listed = std::cell::LazyCell::new(|| sessions.list(None).unwrap_or_default());
    let describe = |id: String| {
        let title = match known.iter().find(|other| other.id == id) {
            Some(other) => other.title.clone(),
            None => listed.iter().find(|summary| summary.id == id)?.title.clone(),
        };
        Some(OtherSession::new(&id, title, sessions.is_marked(Mark::Waiting, &id)))
    };
    let mut busy: Vec<_> =
        sessions.unfinished().filter(|id| id != own && sessions.is_open(id)).filter_map(describe).collect();
    busy.sort_by(|a, b| a.id.cmp(&b.id));
    busy
}

fn show_branch(session: &Session) {
    let branch = branch(&session.agent().folder());
    session.update_overview(|overview| overview.branch = branch);
}

/// Read from `HEAD`, so that git need not run.
fn branch(folder: &Path) -> Option<String> {
    let first_line = |path: &Path| Some(cxagent_os::read_text_capped(path, 4096).ok()?.lines().next()?.to_owned());
    let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
    let git = top.join(".git");
    // In a worktree or a submodule, `.git` is a file that names the folder.
    let git = if git.is_dir() { git } else { top.join(first_line(&git)?.strip_prefix("gitdir: ")?) };
    let head = first_line(&git.join("HEAD"))?;
    let name = head.strip_prefix("ref: refs/heads/").or(head.get(..SHORT_ID).filter(|_| !head.starts_with("ref:")))?;
    // A repository that keeps its refs in a table has this stand-in.
    (name != ".invalid").then(|| title::tidy(name))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn the_branch_is_found_from_a_subfolder_a_worktree_and_a_detached_head() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        };
        write("main/.git/HEAD", "ref: refs/heads/fix/export\n");
        write("main/.git/worktrees/other/HEAD", "0123456789abcdef\n");
        write("other/.git", "gitdir: ../main/.git/worktrees/other\n");
        assert_eq!(super::branch(&root.path().join("main/src")).unwrap(), "fix/export");
        assert_eq!(super::branch(&root.path().join("other")).unwrap(), "0123456");
    }
}
