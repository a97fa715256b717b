//! Which changes a review is about, and the brief that shows them to the reviewer.

use std::collections::BTreeSet;
use std::path::PathBuf;

use agent_core::text::{clip, headline};
use agent_core::{Entry, Session, SlashError};
use cxagent_os::Spawner;

use crate::commands::diff::{DIFF, Git};
use crate::support::{body_limit, shown};

const MOST_NAMES: usize = 200;

pub(super) struct Subject {
    /// Completes "Review of".
    pub(super) title: String,
    pub(super) brief: String,
}

pub(super) async fn find(spawner: &Spawner, session: &Session, target: &str) -> Result<Subject, SlashError> {
    let agent = session.agent();
    let mut git = Git::new(spawner, agent.folder());
    if !git.attempt(&["rev-parse", "--git-dir"]).await?.success() {
        return if target.is_empty() {
            of_session(session)
        } else {
            Err("This folder is not in a git repository. Use /review alone.".into())
        };
    }
    git.disable_filters().await?;
    let (title, revisions) = revisions(&git, target).await?;
    let revisions: Vec<_> = revisions.iter().map(String::as_str).collect();
    let diff_with =
        |flags: &[&'static str]| [&DIFF[..], &["--relative", "--no-renames"], flags, &revisions, &["--"]].concat();

    let may_show = |name: &String| agent.may_reveal(&agent.folder(), &agent.folder().join(name));
    let changed = names(&text(&git, &diff_with(&["--name-only", "-z"])).await?);
    let (changed, hidden): (Vec<_>, Vec<_>) = changed.into_iter().partition(may_show);
    let mut untracked = Vec::new();
    if revisions.len() == 1 {
        untracked = names(&text(&git, &["ls-files", "--others", "--exclude-standard", "-z"]).await?);
        untracked.retain(may_show);
    }
    if changed.is_empty() && untracked.is_empty() {
        return Err(
            format!("There is nothing to review in {title}. Name a branch or a commit, as in /review main.").into()
        );
    }
    // What the model may not read stays out of the diff too.
    let excluded: Vec<_> = hidden.iter().map(|name| format!(":(exclude,literal){name}")).collect();
    let arguments = [diff_with(&[]), excluded.iter().map(String::as_str).collect()].concat();
    let diff = text(&git, &arguments).await?;

    let mut brief = format!("Review {title}.\n\nChanged files:{}", listed(&changed));
    if !untracked.is_empty() {
        brief += &format!("\n\nNew files, which the diff does not show. Read them:{}", listed(&untracked));
    }
    brief += &format!("\n\nThe output of git diff {}:\n{}", revisions.join(" "), clip(&diff, 2 * body_limit(&agent)));
    Ok(Subject { title, brief })
}

/// What `git diff` compares: one revision with the files as they are, or two with each other.
async fn revisions(git: &Git<'_>, target: &str) -> Result<(String, Vec<String>), SlashError> {
    let unknown = || format!("'{}' is no branch or commit of this repository.", headline(target, 80));
    if target.is_empty() {
        return Ok(("the uncommitted changes".into(), vec![commit_or_nothing(git, "HEAD").await?]));
    }
    if let Some((from, to)) = target.split_once("...").or_else(|| target.split_once("..")) {
        let from = commit(git, from).await?.ok_or_else(unknown)?;
        let to = commit(git, if to.is_empty() { "HEAD" } else { to }).await?.ok_or_else(unknown)?;
        return Ok((target.into(), vec![text(git, &["merge-base", &from, &to]).await?.trim().into(), to]));
    }
    let id = commit(git, target).await?.ok_or_else(unknown)?;
    let is_branch =
        target != "HEAD" && text(git, &["rev-parse", "--symbolic-full-name", target]).await?.starts_with("refs/");
    if is_branch {
        let base = text(git, &["merge-base", &id, "HEAD"]).await?;
        return Ok((format!("the changes since {target}"), vec![base.trim().into()]));
    }
    Ok((format!("commit {target}"), vec![commit_or_nothing(git, &format!("{id}^")).await?, id]))
}

async fn commit(git: &Git<'_>, name: &str) -> Result<Option<String>, SlashError> {
    if name.starts_with('-') {
        return Ok(None);
    }
    let found = git.attempt(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).await?;
    Ok(found.success().then(|| String::from_utf8_lossy(&found.stdout).trim().into()))
}

/// Before the first commit there is the empty tree.
async fn commit_or_nothing(git: &Git<'_>, name: &str) -> Result<String, SlashError> {
    match commit(git, name).await? {
        Some(id) => Ok(id),
        None => Ok(text(git, &["hash-object", "-t", "tree", "/dev/null"]).await?.trim().into()),
    }
}

/// Without git, the files that this session changed are all that is known.
fn of_session(session: &Session) -> Result<Subject, SlashError> {
    let reports = session.records()?.into_iter().filter_map(|record| match record.entry {
        Entry::TurnEnded(report) => Some(report.changed),
        _ => None,
    });
    let changed: BTreeSet<PathBuf> = reports.flatten().filter(|path| path.is_file()).collect();
    if changed.is_empty() {
        return Err(
            "There is nothing to review: this is no git repository, and this session has changed no file.".into()
        );
    }
    let names: Vec<_> = changed.iter().map(|path| shown(&session.agent(), path)).collect();
    let brief = format!("Read and review these files, which were just changed. There is no diff.{}", listed(&names));
    Ok(Subject { title: "this session's changes".into(), brief })
}

async fn text(git: &Git<'_>, arguments: &[&str]) -> Result<String, SlashError> {
    Ok(String::from_utf8_lossy(&git.run(arguments).await?.stdout).into_owned())
}

fn names(listing: &str) -> Vec<String> {
    listing.split_terminator('\0').map(String::from).collect()
}

fn listed(names: &[String]) -> String {
    let more = (names.len() > MOST_NAMES).then(|| format!("and {} more", names.len() - MOST_NAMES));
    names.iter().take(MOST_NAMES).chain(&more).map(|name| format!("\n{name}")).collect()
}
