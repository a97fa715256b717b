//! The arguments and results of old calls, moved to a nameless file. Few are ever opened again, and in a long
//! session they would be most of the window's memory.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use agent_core::Detail;
use cxagent_client::{Call, Item, ItemId, Transcript};
use serde_json::Value;

/// This much of the newest calls stays in memory, so that a short session writes nothing.
const KEPT_BYTES: usize = 1 << 20;

/// A call's arguments, its result's text and its detail.
type Content = (Value, String, Option<Detail>);

#[derive(Default)]
pub(super) struct Archive {
    folder: PathBuf,
    file: Option<File>,
    length: u64,
    stored: HashMap<ItemId, Range<u64>>,
    /// The ended calls that are still in memory, oldest first, with their sizes.
    kept: VecDeque<(ItemId, usize)>,
    kept_bytes: usize,
}

impl Archive {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Takes note of a call that has ended, and moves older ones out of memory.
    pub(super) fn add(&mut self, at: ItemId, items: &mut Transcript) {
        let size = items.call(at).and_then(|call| encode(call).ok()).map_or(0, |json| json.len());
        self.kept.push_back((at, size));
        self.kept_bytes += size;
        while self.kept_bytes > KEPT_BYTES
            && self.kept.len() > 1
            && let Some((oldest, size)) = self.kept.pop_front()
        {
            self.kept_bytes -= size;
            if let Some(Item::Call(call)) = items.item_mut(oldest) {
                // On a full disk it simply stays in memory.
                let _ = self.store(oldest, call);
            }
        }
    }

    /// The call with all its content.
    pub(super) fn whole<'a>(&self, at: ItemId, call: &'a Call) -> Cow<'a, Call> {
        let (Some(file), Some(range)) = (&self.file, self.stored.get(&at)) else { return Cow::Borrowed(call) };
        let content = read(file, range).unwrap_or_else(|error| {
            (Value::Null, format!("This could not be read back: {error}. /export has it."), None)
        });
        let mut call = call.clone();
        put(content, &mut call);
        Cow::Owned(call)
    }

    fn store(&mut self, at: ItemId, call: &mut Call) -> io::Result<()> {
        let json = encode(call)?;
        // The session's log needs the room more.
        if cxagent_os::free_space(&self.folder)? < cxagent_os::DISK_RESERVE + json.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(&json, self.length)?;
        let end = self.length + json.len() as u64;
        self.stored.insert(at, self.length..end);
        self.length = end;
        put(Content::default(), call);
        Ok(())
    }
}

fn encode(call: &Call) -> serde_json::Result<Vec<u8>> {
    let (text, detail) = call.end.as_ref().map_or(("", None), |end| (&end.result.text, end.detail.as_ref()));
    serde_json::to_vec(&(&call.info.arguments, text, detail))
}

fn read(file: &File, range: &Range<u64>) -> io::Result<Content> {
    let mut json = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut json, range.start)?;
    Ok(serde_json::from_slice(&json)?)
}

fn put((arguments, text, detail): Content, call: &mut Call) {
    call.info.arguments = arguments;
    if let Some(end) = &mut call.end {
        end.result.text = text;
        end.detail = detail;
    }
}
