//! A command's output in bounded memory: its head and its tail, and all of it in a file once it is long.

use std::sync::{Arc, Weak};

use agent_core::text::thousands;

use super::awaited::Awaited;
use super::plain_text::{Page, plain_text, whole_characters};
use super::spill::Spill;

/// At least what one result can hold.
const KEPT: usize = 32 << 10;
const LARGEST_LIVE_PIECE: usize = 8 << 10;

pub(super) struct Transcript {
    total: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
    /// Up to here the model has had it.
    read: u64,
    /// What is unread as a terminal would show it, while that is short. Redrawn progress stays short for ever.
    page: Option<Page>,
    /// Up to here it is on the page.
    drawn: u64,
    spill: Spill,
    spill_after: usize,
    is_spilling: bool,
    awaited: Vec<Weak<Awaited>>,
}

/// Some of a command's output.
pub(super) struct Excerpt {
    pub(super) text: String,
    pub(super) is_partial: bool,
}

impl Transcript {
    pub(super) fn new(spill: Spill, spill_after: usize) -> Self {
        Self {
            total: 0,
            head: Vec::new(),
            tail: Vec::new(),
            read: 0,
            page: Some(Page::default()),
            drawn: 0,
            spill,
            spill_after: spill_after.min(KEPT),
            is_spilling: false,
            awaited: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.tail.len() + bytes.len() > self.spill_after {
            self.start_spilling();
        }
        if self.is_spilling {
            self.spill.write(bytes);
        }
        self.awaited.retain(|awaited| awaited.upgrade().inspect(|awaited| awaited.search(bytes)).is_some());
        self.total += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(KEPT - self.head.len())]);
        self.tail.extend_from_slice(bytes);
        if let Some(page) = self.page.as_mut().filter(|_| self.is_spilling) {
            let new = whole_characters(&self.tail[self.tail.len() - (self.total - self.drawn) as usize..]);
            page.write(&String::from_utf8_lossy(new));
            self.drawn += new.len() as u64;
        }
        self.page.take_if(|page| page.size() > KEPT);
        if self.tail.len() > 2 * KEPT {
            self.tail.drain(..self.tail.len() - KEPT);
        }
    }

    /// Searches all that comes while `awaited` lives, and on request what is unread.
    pub(super) fn search_for(&mut self, awaited: &Arc<Awaited>, includes_unread: bool) {
        if includes_unread {
            let unread = usize::try_from(self.total - self.read).unwrap_or(usize::MAX);
            if unread > self.tail.len() {
                awaited.search(self.head.get(self.read as usize..).unwrap_or_default());
            }
            awaited.search(self.last(unread));
        }
        self.awaited.push(Arc::downgrade(awaited));
    }

    fn start_spilling(&mut self) {
        if !std::mem::replace(&mut self.is_spilling, true) {
            self.spill.write(&self.tail);
        }
    }

    /// No more will come.
    pub(super) fn close(&self) {
        self.spill.close();
    }

    pub(super) fn length(&self) -> u64 {
        self.total
    }

    pub(super) fn has_unread(&self) -> bool {
        self.read < self.total
    }

    pub(super) fn take_unread(&mut self, limit: usize, is_complete: bool) -> Excerpt {
        let is_long = self.total - self.read > limit.min(KEPT) as u64;
        let drawn = self.page.as_ref().filter(|_| is_long && self.is_spilling).map(Page::text);
        let drawn = drawn.filter(|text| text.len() <= limit);
        let is_partial = is_long && drawn.is_none();
        let mut text = drawn.unwrap_or_else(|| self.since(self.read, limit));
        let unfinished = if is_complete { 0 } else { self.tail.len() - whole_characters(&self.tail).len() };
        if unfinished > 0 {
            text.truncate(text.trim_end_matches('\u{fffd}').len());
        }
        self.read = self.total - unfinished as u64;
        self.drawn = self.read;
        self.page = Some(Page::default());
        Excerpt { text, is_partial }
    }

    /// `digest` in place of the output, and then its last `ending` bytes.
    pub(super) fn take_as_digest(&mut self, digest: &str, ending: usize) -> Excerpt {
        self.start_spilling();
        self.take_unread(0, false);
        let ending = plain_text(from_line_start(self.last(ending)));
        Excerpt {
            text: format!("{digest}[… Only the end follows. {} …]\n{ending}", self.spill.place()),
            is_partial: true,
        }
    }

    /// The output from byte `start` on. Beyond `limit`, its two ends and where the rest is.
    pub(super) fn since(&self, start: u64, limit: usize) -> String {
        let (length, limit) = (self.total - start, limit.min(KEPT));
        if length <= limit as u64 {
            return plain_text(self.last(length as usize));
        }
        // Bytes that are not text grow threefold, and a later cut would take the file's name with it.
        let ends = [&self.head, &self.tail].map(|end| String::from_utf8_lossy(end).len() - end.len());
        let limit = limit.saturating_sub(ends.iter().sum()).max(limit / 3);
        let head = self.head.get(start as usize..).unwrap_or_default();
        let head = to_line_end(&head[..head.len().min(limit / 3)]);
        let tail = from_line_start(self.last(limit - head.len()));
        let left_out = thousands(length - (head.len() + tail.len()) as u64);
        let place = if self.is_spilling { format!(" {}", self.spill.place()) } else { String::new() };
        let gap = if head.is_empty() || head.ends_with(b"\n") { "" } else { "\n" };
        format!("{}{gap}[… {left_out} bytes left out.{place} …]\n{}", plain_text(head), plain_text(tail))
    }

    /// The newest of what has come since `shown`, which is moved on.
    pub(super) fn live(&self, shown: &mut u64) -> Option<String> {
        let new = usize::try_from(self.total - *shown).unwrap_or(usize::MAX);
        let is_flood = new > LARGEST_LIVE_PIECE;
        let piece = if is_flood { from_line_start(self.last(LARGEST_LIVE_PIECE)) } else { self.last(new) };
        let whole = whole_characters(piece);
        *shown = self.total - (piece.len() - whole.len()) as u64;
        (!whole.is_empty()).then(|| format!("{}{}", if is_flood { "\n…\n" } else { "" }, plain_text(whole)))
    }

    fn last(&self, length: usize) -> &[u8] {
        &self.tail[self.tail.len().saturating_sub(length)..]
    }
}

/// Drops a last line that was cut, unless that is most of it.
fn to_line_end(bytes: &[u8]) -> &[u8] {
    let end = memchr::memrchr(b'\n', bytes).filter(|at| *at > bytes.len() / 2);
    end.map_or_else(|| whole_characters(bytes), |at| &bytes[..=at])
}

/// Drops a first line that was cut, unless that is most of it.
fn from_line_start(bytes: &[u8]) -> &[u8] {
    let start = memchr::memchr(b'\n', bytes).filter(|at| *at < bytes.len() / 2).map(|at| at + 1);
    &bytes[start.unwrap_or_else(|| bytes.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count())..]
}
