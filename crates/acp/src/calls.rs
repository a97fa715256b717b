//! Calls as the editor's tool calls. A worker's calls stand among the others, marked with the worker's type.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    ContentBlock, ResourceLink, SessionUpdate, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields as Fields, ToolKind as Kind,
};
use agent_core::text::{headline, printable, thousands};
use agent_core::{CallInfo, Detail, Outcome, ToolKind};
use cxagent_client::diff::patch_of_call;
use cxagent_client::{Call, Change, ChangeKind, ItemId, Transcript};

use super::diff;
use super::input::image_block;
use super::markdown::{fenced, paragraphs, plain};

/// Each update replaces a call's whole content, so only the end of its live output is sent.
const LIVE_OUTPUT_BYTES: usize = 4096;
const LONGEST_SUBJECT: usize = 200;

#[derive(Default)]
pub(super) struct Calls {
    /// Items are numbered anew after a rewind, while the editor keeps the calls that it has.
    rewinds: u64,
    /// The end of what the worker of each open call has said.
    worker_texts: HashMap<ItemId, String>,
    /// Those whose live output the editor does not have yet.
    news: BTreeSet<ItemId>,
}

impl Calls {
    pub(super) fn start_anew(&mut self) {
        *self = Self { rewinds: self.rewinds + 1, ..Self::default() };
    }

    pub(super) fn follow(&mut self, change: &Change, items: &Transcript, folder: &Path) -> Option<SessionUpdate> {
        let at = change.at;
        let call = items.call(at)?;
        let fields = match change.kind {
            ChangeKind::Added => {
                let mut shown = ToolCall::new(self.id(at), title(at, call, items)).name(call.info.tool.clone());
                shown.update(description(&call.info, folder));
                return Some(SessionUpdate::ToolCall(shown));
            }
            // What a question put there is no longer of use.
            ChangeKind::CallRunning => Fields::new().status(ToolCallStatus::InProgress).content(Vec::new()),
            ChangeKind::CallProgressed => {
                self.news.insert(at);
                return None;
            }
            ChangeKind::CallEnded => {
                self.news.remove(&at);
                self.worker_texts.remove(&at);
                ending(call, &title(at, call, items), folder)?
            }
            // A worker in the background ends after its call has.
            ChangeKind::WorkerEnded if call.end.is_some() => {
                let end = items.worker_at(at)?.end.as_ref()?;
                Fields::new().status(status(end.outcome == Outcome::Answered)).content(vec![end.reply.clone().into()])
            }
            _ => return None,
        };
        Some(update(&self.id(at), fields))
    }

    /// What a worker says is the live output of the call at `row`.
    pub(super) fn add_worker_text(&mut self, row: ItemId, text: &str, items: &Transcript) {
        if items.call(row).is_some_and(|call| call.end.is_none()) {
            let said = self.worker_texts.entry(row).or_default();
            *said = tail(&format!("{said}{text}")).into();
            self.news.insert(row);
        }
    }

    pub(super) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// The live output that has changed since the last time.
    pub(super) fn take_news(&mut self, items: &Transcript) -> Vec<SessionUpdate> {
        let news = std::mem::take(&mut self.news);
        let tell = |at: ItemId| {
            let call = items.call(at)?;
            let output = tail(self.worker_texts.get(&at).unwrap_or(&call.output));
            let output = if output.is_empty() { String::new() } else { fenced("", output) };
            let progress = call.percent.map(|percent| format!("{percent:.0}% ")).unwrap_or_default() + &call.progress;
            Some(update(&self.id(at), Fields::new().content(vec![paragraphs([plain(&progress), output]).into()])))
        };
        news.into_iter().filter_map(tell).collect()
    }

    /// The tool call that a permission question is about, for the request that puts it.
    pub(super) fn describe(&self, at: ItemId, items: &Transcript, folder: &Path) -> Option<ToolCallUpdate> {
        let call = items.call(at)?;
        Some(ToolCallUpdate::new(self.id(at), description(&call.info, folder).title(title(at, call, items))))
    }

    /// A model's own ids may come again, in another worker or after a compaction.
    fn id(&self, at: ItemId) -> String {
        format!("call-{}-{}-{}", self.rewinds, at.worker.map_or(0, |number| number + 1), at.index)
    }
}

fn title(at: ItemId, call: &Call, items: &Transcript) -> String {
    let owner = items.owner(at).map(|worker| format!("{}: ", worker.info.kind)).unwrap_or_default();
    let title = format!("{owner}{} {}", call.info.label, headline(&call.info.subject, LONGEST_SUBJECT));
    printable(title.trim_end()).into_owned()
}

fn description(info: &CallInfo, folder: &Path) -> Fields {
    let location = info.place.iter().map(|place| {
        ToolCallLocation::new(folder.join(&place.path)).line(place.line.and_then(|line| u32::try_from(line).ok()))
    });
    Fields::new().kind(kind(info.kind)).locations(location.collect::<Vec<_>>()).raw_input(info.arguments.clone())
}

fn tail(output: &str) -> &str {
    &output[output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES))..]
}

fn status(is_done: bool) -> ToolCallStatus {
    if is_done { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

pub(super) fn update(id: &str, fields: Fields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.to_owned(), fields))
}

fn ending(call: &Call, title: &str, folder: &Path) -> Option<Fields> {
    let end = call.end.as_ref()?;
    let is_done = call.is_done();
    let summary = call.summary();
    let mut fields = Fields::new().status(status(is_done));
    fields.title = (!summary.is_empty()).then(|| format!("{title} · {}", printable(&summary)));
    let (mut content, mut places) = match patch_of_call(call) {
        Some(patch) => diff::read_patch(patch, folder),
        None => end.detail.as_ref().map(|it| detail(it, folder)).unwrap_or_default(),
    };
    if (content.is_empty() || !is_done) && !end.result.text.trim().is_empty() {
        let is_prose = is_done && call.info.kind == ToolKind::Delegate;
        content.push(if is_prose { end.result.text.clone() } else { fenced("", &end.result.text) }.into());
    }
    content.extend(end.result.images.iter().map(image_block).map(ToolCallContent::from));
    let changed = end.changed.iter().map(|path| folder.join(path));
    let named: HashSet<_> = places.iter().map(|place| &place.path).collect();
    let others: Vec<PathBuf> = changed.filter(|path| !named.contains(path)).collect();
    places.extend(others.into_iter().map(ToolCallLocation::new));
    fields.locations = Some(places).filter(|places| !places.is_empty());
    Some(fields.content(content))
}

pub(super) fn detail(detail: &Detail, folder: &Path) -> (Vec<ToolCallContent>, Vec<ToolCallLocation>) {
    match detail {
        Detail::Diff { path, hunks } => {
            let path = folder.join(path);
            let (diffs, line) = diff::read(&path, hunks);
            (diffs.into_iter().map(ToolCallContent::Diff).collect(), vec![ToolCallLocation::new(path).line(line)])
        }
        Detail::File { path, bytes } => {
            let path = folder.join(path);
            let mut content = vec![plain(&format!("{} ({} bytes)", path.display(), thousands(*bytes))).into()];
            if let (Ok(uri), Some(name)) = (url::Url::from_file_path(&path), path.file_name()) {
                let link =
                    ResourceLink::new(name.to_string_lossy(), String::from(uri)).size(i64::try_from(*bytes).ok());
                content.push(ContentBlock::ResourceLink(link).into());
            }
            (content, vec![ToolCallLocation::new(path)])
        }
        Detail::Text(text) => (vec![fenced("", text).into()], Vec::new()),
        _ => Default::default(),
    }
}

fn kind(kind: ToolKind) -> Kind {
    match kind {
        ToolKind::Read => Kind::Read,
        ToolKind::Edit => Kind::Edit,
        ToolKind::Search => Kind::Search,
        ToolKind::Run => Kind::Execute,
        ToolKind::Fetch => Kind::Fetch,
        ToolKind::Plan | ToolKind::Delegate => Kind::Think,
        ToolKind::SwitchMode => Kind::SwitchMode,
        _ => Kind::Other,
    }
}
