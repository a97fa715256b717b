//! Which agent works in which copy, and keeping its calls there.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{
    Advice, Agent, Authority, CallContext, Extension, Intent, Level, Note, Session, ToolOutput, TurnReport,
    async_trait, lock,
};
use serde_json::{Value, json};

use super::ignored::relocated;
use super::record::Stage;
use super::{Copies, PrivateCopy};
use crate::support::text;

const FACT_OWNER: &str = "worktree";
const FACT_VERSION: u32 = 1;
/// Beside a copy: the files that tools wrote in it, each followed by a NUL. Git may not follow them.
pub(super) const WRITTEN: &str = "written";

#[derive(Default)]
struct Current(Mutex<Option<Placed>>);

#[derive(Clone)]
struct Placed {
    copy: PrivateCopy,
    /// The user put it there, and the model cannot leave.
    by_user: bool,
}

fn placed(agent: &Agent) -> Option<Placed> {
    lock(&agent.local::<Current>().0).clone()
}

/// The copy that `agent` itself was put in.
pub fn current_copy(agent: &Agent) -> Option<PrivateCopy> {
    placed(agent).map(|placed| placed.copy)
}

pub(super) fn was_put_there_by_user(agent: &Agent) -> bool {
    placed(agent).is_some_and(|placed| placed.by_user)
}

/// A worker starts in the folder of the main agent, which may be a copy.
pub(super) fn copy_around(agent: &Agent) -> Option<PrivateCopy> {
    current_copy(agent)
        .or_else(|| current_copy(&agent.session().agent()).filter(|copy| agent.folder().starts_with(&copy.root)))
}

/// Has `agent` work in `copy` from now on, at the user's wish. The main agent's place survives a resume.
pub fn enter_copy(agent: &Agent, copy: PrivateCopy) {
    settle(agent, Placed { copy, by_user: true });
    record(agent);
}

pub(super) fn enter_at_the_models_wish(agent: &Agent, copy: PrivateCopy) {
    settle(agent, Placed { copy, by_user: false });
    record(agent);
}

/// Takes `agent` back to the user's folder.
pub fn leave_copy(agent: &Agent) {
    let Some(Placed { copy, by_user }) = lock(&agent.local::<Current>().0).take() else { return };
    move_to(agent, copy.outside, by_user);
    show_badge(agent, false);
    record(agent);
}

fn settle(agent: &Agent, placed: Placed) {
    move_to(agent, placed.copy.inside.clone(), placed.by_user);
    *lock(&agent.local::<Current>().0) = Some(placed);
    show_badge(agent, true);
}

/// Only what the user does may change the system prompt.
fn move_to(agent: &Agent, folder: PathBuf, by_user: bool) {
    if by_user { agent.relocate(folder) } else { agent.set_folder(folder) }
}

fn show_badge(agent: &Agent, is_shown: bool) {
    if agent.worker().is_none() {
        agent.session().set_badge("worktree", is_shown);
    }
}

fn record(agent: &Agent) {
    if agent.worker().is_none() {
        let fact =
            json!({"version": FACT_VERSION, "current": current_copy(agent), "byUser": was_put_there_by_user(agent)});
        agent.session().keep_fact(FACT_OWNER, fact);
    }
}

/// From the top of the copy.
pub(super) fn written_by_tools(copy: &PrivateCopy) -> BTreeSet<PathBuf> {
    let listing = std::fs::read(copy.beside(WRITTEN)).unwrap_or_default();
    listing
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| std::ffi::OsStr::from_bytes(path).into())
        .collect()
}

impl Copies {
    /// Takes the agent back, and says what became of the copy. One with changes is kept, unless they are to be discarded.
    pub(super) async fn leave(&self, agent: &Agent, copy: &PrivateCopy, discard: bool) -> String {
        leave_copy(agent);
        let it = format!("The worktree {} on the branch {}", copy.root.display(), copy.branch);
        if !discard && self.has_changes(agent, copy).await {
            self.put_aside(copy);
            let kept = format!("{it} has changes, and is kept.");
            agent.session().notice(Level::Info, format!("{kept} To see and land them: /land {}", copy.name()));
            return kept;
        }
        match self.remove(copy).await {
            Err(why) => why,
            Ok(()) if discard => format!("{it} was deleted with its changes."),
            Ok(()) => "The worktree had no changes, and was removed.".into(),
        }
    }
}

pub(super) struct Placement(pub(super) Copies);

#[async_trait]
impl Extension for Placement {
    async fn opened(&self, session: &Session) {
        let Some(mut fact) = session.facts(FACT_OWNER).pop() else { return };
        let Ok(copy) = serde_json::from_value::<PrivateCopy>(fact["current"].take()) else { return };
        let agent = session.agent();
        let gone = || format!("The worktree {} is gone.", copy.root.display());
        match copy.inside.is_dir().then_some(()).ok_or_else(gone).and_then(|()| self.0.hold(&copy)) {
            Ok(()) => {
                let _ = self.0.save(&copy, Stage::InUse);
                settle(&agent, Placed { copy, by_user: fact["byUser"] == true });
            }
            Err(why) => {
                let text = format!("{why} Work goes on in {}.", session.folder().display());
                agent.note(Note::new(&text));
                session.notice(Level::Warning, text);
                record(&agent);
            }
        }
    }

    /// The conversation may name files by their paths in the user's folder, which bypass mode would let the model change.
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let is_held_there = |_: &PrivateCopy| {
            (was_put_there_by_user(call.agent()) || was_put_there_by_user(&call.session().agent()))
                && call.authority() == Authority::Model
        };
        let Some(copy) = copy_around(call.agent()).filter(is_held_there) else { return Advice::Neutral };
        let moved =
            |text: &str| String::from_utf8_lossy(&relocated(text.as_bytes(), copy.origin(), &copy.root)).into_owned();
        for name in ["path", "workdir"] {
            let path = call.path(text(arguments, name));
            if let Some(path) = path.to_str().filter(|path| moved(path) != *path) {
                arguments[name] = moved(path).into();
            }
        }
        let others = call.equivalents(arguments);
        let mut texts = others.iter().map(|(_, arguments)| text(arguments, "path")).chain([text(arguments, "command")]);
        if texts.any(|text| moved(text) != text) {
            let (user, own) = (copy.origin().display(), copy.root.display());
            return Advice::Refuse(format!(
                "{user} is the user's folder, and you work in a copy of it, {own}. Use that path, or a relative one."
            ));
        }
        Advice::Neutral
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        let Some(copy) = copy_around(call.agent()).filter(|_| !output.changed.is_empty()) else { return };
        let written = output.changed.iter().filter_map(|path| path.strip_prefix(&copy.root).ok());
        let listing: Vec<_> = written.flat_map(|path: &Path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let file = std::fs::File::options().append(true).create(true).open(copy.beside(WRITTEN));
        if let Err(error) = file.and_then(|mut file| file.write_all(&listing)) {
            call.agent()
                .notice(Level::Warning, format!("If git ignores this file, landing will leave it behind: {error}"));
        }
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        let Some(copy) = current_copy(agent) else { return };
        if agent.worker().is_some() {
            report.answer = format!("{}\n\n[{}]", report.answer, self.0.leave(agent, &copy, false).await);
            return;
        }
        report.private_copy = Some(copy.place());
        let session = agent.session();
        // There is no status bar to show it.
        if !session.is_attended() && session.parent().is_none() {
            let branch = if copy.has_branch() { format!(", on the branch {}", copy.branch) } else { String::new() };
            let place = format!("The work is in the worktree {}{branch}.", copy.root.display());
            session
                .passing_notice(Level::Info, format!("{place} To land it: cxagent -p '/land {}' --trust", copy.name()));
        }
    }

    async fn closing(&self, session: &Session) {
        current_copy(&session.agent())
            .iter()
            .filter(|_| session.parent().is_none())
            .for_each(|copy| self.0.put_aside(copy));
    }
}
