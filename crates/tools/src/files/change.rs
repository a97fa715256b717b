//! What `write_file` and `replace_in_file` share: plan a change, show it, and save it if nothing has moved since.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{Agent, CallContext, Detail, Effect, Intent, Place, ToolError, ToolOutput, lock};
use cxagent_os::Text;
use similar::{ChangeTag, TextDiff};

use super::LARGEST_FILE;
use super::lines::{DIFF_PATIENCE, View};
use super::seen::{self, Hash, Seen};
use crate::support::{blocking, is_freely_readable, shown};

/// Held from the last look at a file until it is saved, by the agents of every session in this process.
static SAVING: Mutex<()> = Mutex::new(());

/// A way to get a file's new content.
pub(super) trait Revision: Send + 'static {
    const LABEL: &'static str;
    /// Its outcome tells the model about text that it has not read.
    const READS: bool;

    fn revise(&self, target: &Target) -> Result<Revised, ToolError>;
}

pub(super) struct Revised {
    pub(super) content: String,
    /// The first line that the agent will still not have been shown.
    pub(super) unread_from: Option<u64>,
    /// For the model.
    pub(super) report: String,
}

/// A file as it is now.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) real: PathBuf,
    /// `None` if it does not exist.
    pub(super) existing: Option<Existing>,
}

pub(super) struct Existing {
    hash: Hash,
    /// `None` if it is binary.
    pub(super) text: Option<Text>,
    /// The first line that the agent has not been shown; `None` if it knows them all.
    pub(super) unread_from: Option<u64>,
}

struct Change {
    target: Target,
    revised: Revised,
    bytes: Vec<u8>,
}

/// The real path and the content that a preview was made from.
type Basis = (PathBuf, Option<Hash>);

/// By call id.
#[derive(Default)]
struct Previews(Mutex<HashMap<String, Basis>>);

pub(super) async fn intent<R: Revision>(revision: R, path: PathBuf, call: &CallContext) -> Result<Intent, ToolError> {
    let agent = call.agent().clone();
    let mut intent =
        Intent::new(R::LABEL, shown(&agent, &path)).place(Place::new(&path, None)).effect(Effect::Write(path.clone()));
    let was_read = cxagent_os::real_path(&path).is_ok_and(|real| seen::recall(&agent, &real).is_some());
    let may_know = was_read || is_freely_readable(&agent, &path).await;
    if R::READS && !may_know {
        intent.effects.push(Effect::Read(path.clone()));
    }
    let plan = move |_: &_| Change::plan(&revision, &agent, &path).map(|change| (change.basis(), change.diff().0));
    match blocking(plan).await {
        Ok((basis, diff)) => {
            lock(&call.agent().local::<Previews>().0).insert(call.id().to_owned(), basis);
            intent.preview = Some(diff);
        }
        Err(error) if may_know => return Err(error),
        // Even that it fails says something of the file, so the gate speaks first.
        Err(_) => intent.preview = Some(Detail::Text("This change does not fit the file, and will fail.".into())),
    }
    Ok(intent)
}

pub(super) async fn run(revision: impl Revision, path: PathBuf, call: &CallContext) -> Result<ToolOutput, ToolError> {
    let agent = call.agent().clone();
    let previewed = lock(&agent.local::<Previews>().0).remove(call.id());
    blocking(move |_| {
        let saving = lock(&SAVING);
        let change = Change::plan(&revision, &agent, &path)?;
        if previewed != Some(change.basis()) {
            return Err(stale(&change.target.name));
        }
        let was_written = change.save(&agent)?;
        drop(saving);
        if !was_written {
            return Ok(
                ToolOutput::new(format!("{} has this content already.", change.target.name)).summary("no change")
            );
        }
        let (diff, summary) = change.diff();
        let mut output = ToolOutput::new(change.revised.report).summary(summary);
        output.facts.created = change.target.existing.is_none();
        (output.detail, output.changed) = (Some(diff), vec![change.target.real]);
        Ok(output)
    })
    .await
}

fn stale(name: &str) -> ToolError {
    format!("{name} has changed since you last saw it, so nothing was written. Read it again, then redo your change.")
        .into()
}

fn unwritable(name: &str, cause: impl std::fmt::Display) -> ToolError {
    format!("Cannot write {name}: {cause}. Nothing was changed.").into()
}

impl Target {
    fn load(agent: &Agent, path: &Path) -> Result<Self, ToolError> {
        let name = shown(agent, path);
        let real = cxagent_os::real_path(path).map_err(|error| unwritable(&name, error))?;
        let bytes = match cxagent_os::read_capped(&real, LARGEST_FILE) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self { name, real, existing: None }),
            Err(error) => return Err(unwritable(&name, error)),
        };
        if real.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err(unwritable(&name, "it is read-only"));
        }
        let hash = Hash::of(&bytes);
        let unread_from = match seen::recall(agent, &real) {
            Some(seen) if seen.hash != hash => return Err(stale(&name)),
            Some(seen) => seen.unread_from,
            None => (!bytes.is_empty()).then_some(1),
        };
        Ok(Self { name, real, existing: Some(Existing { hash, text: Text::decode(&bytes), unread_from }) })
    }

    pub(super) fn text(&self) -> Option<&Text> {
        self.existing.as_ref()?.text.as_ref()
    }

    pub(super) fn content(&self) -> &str {
        self.text().map_or("", |text| &text.content)
    }
}

impl Change {
    fn plan(revision: &impl Revision, agent: &Agent, path: &Path) -> Result<Self, ToolError> {
        let target = Target::load(agent, path)?;
        let revised = revision.revise(&target)?;
        let encoding = target.text().map(|text| text.encoding).unwrap_or_default();
        let replacement_characters = |text: &str| text.matches('\u{fffd}').count();
        if encoding.has_stray_bytes()
            && replacement_characters(&revised.content) > replacement_characters(target.content())
        {
            let cause = "each \u{fffd} stands for a byte that is not text, and would be lost. \
                 Use replace_in_file, with no \u{fffd} in old_string or new_string";
            return Err(unwritable(&target.name, cause));
        }
        let bytes = encoding.encode(&revised.content).map_err(|error| unwritable(&target.name, error))?;
        Ok(Self { target, revised, bytes })
    }

    fn basis(&self) -> Basis {
        (self.target.real.clone(), self.target.existing.as_ref().map(|existing| existing.hash.clone()))
    }

    /// False if there was nothing to write.
    fn save(&self, agent: &Agent) -> Result<bool, ToolError> {
        let Target { name, real, existing } = &self.target;
        let hash = Hash::of(&self.bytes);
        if existing.as_ref().is_some_and(|existing| existing.hash == hash) {
            return Ok(false);
        }
        cxagent_os::write_user_file(real, &self.bytes).map_err(|error| unwritable(name, error))?;
        seen::remember(agent, real, Seen { hash, unread_from: self.revised.unread_from });
        Ok(true)
    }

    /// The whole diff, and its size in words.
    fn diff(&self) -> (Detail, String) {
        let (before, after) = (View::of(self.target.content()).text, View::of(&self.revised.content).text);
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&before, &after);
        let [added, removed] = [ChangeTag::Insert, ChangeTag::Delete]
            .map(|tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count());
        let detail = Detail::Diff { path: self.target.real.clone(), hunks: diff.unified_diff().to_string() };
        (detail, format!("+{added} −{removed}"))
    }
}
