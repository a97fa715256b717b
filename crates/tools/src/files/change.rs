//! What the editing tools share: plan the changes, show them, and save them if nothing has moved since.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use agent_core::{Agent, CallContext, Detail, Effect, Intent, Place, ToolError, ToolOutput, lock};
use cxagent_os::EditLock;
use similar::{ChangeTag, TextDiff};

use super::lines::{DIFF_PATIENCE, View};
use super::seen::{self, Hash, Seen};
use super::target::{Target, stale, unwritable};
use super::{LARGEST_FILE, mangled, save};
use crate::support::{blocking, is_freely_readable, shown};

/// What one call of an editing tool asks for.
pub(super) trait Operation: Send + 'static {
    const LABEL: &'static str;
    /// Its outcome tells the model about text that it has not read.
    const READS: bool;

    /// Every file that it may change.
    fn paths(&self) -> Vec<PathBuf>;

    /// Works out the changes, and writes nothing.
    fn plan(&self, agent: &Agent) -> Result<Plan, ToolError>;
}

pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    /// For the model.
    pub(super) report: String,
}

/// One file, as it is and as it will be.
pub(super) struct Change {
    pub(super) target: Target,
    /// `None` removes it.
    pub(super) after: Option<NewFile>,
}

#[derive(Clone)]
pub(super) struct NewFile {
    /// Empty for a binary file.
    pub(super) content: String,
    pub(super) bytes: Vec<u8>,
    /// Its permission bits, if they are to be set.
    pub(super) mode: Option<u32>,
    pub(super) knowledge: Knowledge,
    /// The name of the file that it is moved from.
    pub(super) moved_from: Option<String>,
}

/// What the agent knows of a file once it is saved.
#[derive(Clone, Copy)]
pub(super) enum Knowledge {
    /// Its lines before this one; `None` is all of them.
    UpTo(Option<u64>),
    /// Somebody else changed it since the agent's last read, so a whole-file write still needs a fresh one.
    Outdated,
}

/// The real paths and the contents that a preview was made from.
type Basis = Vec<(PathBuf, Option<Hash>)>;

/// By call id.
#[derive(Default)]
struct Previews(Mutex<HashMap<String, Basis>>);

pub(super) async fn intent<O: Operation>(operation: O, call: &CallContext) -> Result<Intent, ToolError> {
    let agent = call.agent().clone();
    let paths = operation.paths();
    let names: Vec<_> = paths.iter().map(|path| shown(&agent, path)).collect();
    let mut intent = Intent::new(O::LABEL, names.join(", "));
    intent.place = paths.first().map(|path| Place::new(path, None));
    let mut may_know_all = true;
    for path in paths {
        let was_read = cxagent_os::real_path(&path).is_ok_and(|real| seen::recall(&agent, &real).is_some());
        let may_know = was_read || is_freely_readable(&agent, &path).await;
        may_know_all &= may_know;
        intent.effects.push(Effect::Write(path.clone()));
        if O::READS && !may_know {
            intent.effects.push(Effect::Read(path));
        }
    }
    match blocking(move |_| operation.plan(&agent).map(|plan| (plan.basis(), plan.diff().0))).await {
        Ok((basis, diff)) => {
            lock(&call.agent().local::<Previews>().0).insert(call.id().to_owned(), basis);
            intent.preview = Some(diff);
        }
        Err(error) if may_know_all => return Err(error),
        // Even that it fails says something of the file, so the gate speaks first.
        Err(_) => intent.preview = Some(Detail::Text("This change does not fit the file, and will fail.".into())),
    }
    Ok(intent)
}

pub(super) async fn run(operation: impl Operation, call: &CallContext) -> Result<ToolOutput, ToolError> {
    let agent = call.agent().clone();
    let previewed = lock(&agent.local::<Previews>().0).remove(call.id());
    blocking(move |_| {
        let paths = operation.paths();
        let names = paths.iter().map(|path| shown(&agent, path)).collect::<Vec<_>>().join(", ");
        // Held from the last look at the files until they are saved, against every other session and process.
        let saving = EditLock::acquire(&paths).map_err(|error| unwritable(&names, error))?;
        let plan = operation.plan(&agent)?;
        let previewed = previewed.unwrap_or_default();
        let was_previewed = |(index, change): &(usize, &Change)| previewed.get(*index) == Some(&change.basis());
        if let Some((_, change)) = plan.changes.iter().enumerate().find(|change| !was_previewed(change)) {
            return Err(stale(&change.target.name));
        }
        let real_changes: Vec<_> = plan.changes.iter().filter(|change| change.is_real()).collect();
        if real_changes.is_empty() {
            return Ok(ToolOutput::new(format!("{names} has this content already.")).summary("no change"));
        }
        save::all_or_nothing(&real_changes)?;
        drop(saving);
        real_changes.iter().for_each(|change| change.remember(&agent));

        let (diff, summary) = plan.diff();
        let mut output = ToolOutput::new(&plan.report).summary(summary);
        output.detail = Some(diff);
        output.changed = real_changes.iter().map(|change| change.target.real.clone()).collect();
        output.facts.created = real_changes.iter().all(|change| change.target.existing.is_none());
        Ok(output)
    })
    .await
}

impl NewFile {
    /// `content` in the encoding of `source`, the file that it is made from. Unless it is to be taken `verbatim`, text
    /// that looks like a model's slip is refused.
    pub(super) fn new(
        source: &Target,
        content: String,
        knowledge: Knowledge,
        verbatim: bool,
    ) -> Result<Self, ToolError> {
        if !verbatim {
            mangled::check(source.content(), &content)
                .map_err(|why| format!("{} was not changed: {why}", source.name))?;
        }
        let encoding = source.text().map(|text| text.encoding).unwrap_or_default();
        let replacement_characters = |text: &str| text.matches('\u{fffd}').count();
        if encoding.has_stray_bytes() && replacement_characters(&content) > replacement_characters(source.content()) {
            let cause = "each \u{fffd} stands for a byte that is not text, and would be lost. \
                 Use replace_in_file, with no \u{fffd} in old_string or new_string";
            return Err(unwritable(&source.name, cause));
        }
        let bytes = encoding.encode(&content).map_err(|error| unwritable(&source.name, error))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(unwritable(&source.name, "it would grow past the limit of 32 MiB"));
        }
        Ok(Self { content, bytes, mode: None, knowledge, moved_from: None })
    }
}

impl Change {
    fn basis(&self) -> (PathBuf, Option<Hash>) {
        (self.target.real.clone(), self.target.existing.as_ref().map(|existing| existing.hash.clone()))
    }

    fn is_real(&self) -> bool {
        match (&self.target.existing, &self.after) {
            (Some(old), Some(new)) => old.bytes != new.bytes || new.mode.is_some_and(|mode| mode != old.mode),
            (None, None) => false,
            _ => true,
        }
    }

    fn remember(&self, agent: &Agent) {
        if let Some(NewFile { bytes, knowledge: Knowledge::UpTo(unread_from), .. }) = &self.after {
            seen::remember(agent, &self.target.real, Seen { hash: Hash::of(bytes), unread_from: *unread_from });
        }
    }

    fn moved_from(&self) -> Option<&str> {
        self.after.as_ref()?.moved_from.as_deref()
    }
}

impl Plan {
    fn basis(&self) -> Basis {
        self.changes.iter().map(Change::basis).collect()
    }

    /// The whole diff, and its size in words. That of several files is one unified diff with their names.
    fn diff(&self) -> (Detail, String) {
        let deadline = std::time::Instant::now() + DIFF_PATIENCE;
        let mut added = 0;
        let mut removed = 0;
        let mut hunks_between = |before: &str, after: &str| {
            let [before, after] = [before, after].map(|content| View::of(content).text);
            let diff = TextDiff::configure().deadline(deadline).diff_lines(&before, &after);
            let tagged = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
            added += tagged(ChangeTag::Insert);
            removed += tagged(ChangeTag::Delete);
            diff.unified_diff().to_string()
        };
        let content_after = |change: &Change| change.after.as_ref().map(|after| after.content.clone());
        let detail = if let [change] = &self.changes[..] {
            let hunks = hunks_between(change.target.content(), &content_after(change).unwrap_or_default());
            Detail::Diff { path: change.target.real.clone(), hunks }
        } else {
            let mut text = String::new();
            for change in &self.changes {
                let name = change.target.name.as_str();
                if change.after.is_none() && self.changes.iter().any(|other| other.moved_from() == Some(name)) {
                    continue;
                }
                let origin = self.changes.iter().find(|other| change.moved_from() == Some(&other.target.name));
                let before = &origin.unwrap_or(change).target;
                let old_name = before.existing.as_ref().map_or("/dev/null".into(), |_| format!("a/{}", before.name));
                let new_name = change.after.as_ref().map_or("/dev/null".into(), |_| format!("b/{name}"));
                let hunks = hunks_between(before.content(), &content_after(change).unwrap_or_default());
                text += &format!("--- {old_name}\n+++ {new_name}\n{hunks}");
            }
            Detail::Text(text)
        };
        (detail, format!("+{added} −{removed}"))
    }
}

/// An operation on the one file at `path`.
pub(super) struct OnOneFile<R> {
    pub(super) path: PathBuf,
    pub(super) revision: R,
}

/// A way to get one file's new content.
pub(super) trait Revision: Send + 'static {
    const LABEL: &'static str;
    /// As [`Operation::READS`].
    const READS: bool;

    /// The new file, and the report for the model.
    fn revise(&self, target: &Target) -> Result<(NewFile, String), ToolError>;
}

impl<R: Revision> Operation for OnOneFile<R> {
    const LABEL: &'static str = R::LABEL;
    const READS: bool = R::READS;

    fn paths(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn plan(&self, agent: &Agent) -> Result<Plan, ToolError> {
        let target = Target::load(agent, &self.path)?;
        let (after, report) = self.revision.revise(&target)?;
        Ok(Plan { changes: vec![Change { target, after: Some(after) }], report })
    }
}
