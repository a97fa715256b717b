//! What the index knows of one file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::HashMap;
use crate::code::{STRING, bare_code};
use crate::language::Language;
use crate::outline::Outline;
use crate::role::{Role, stem};
use crate::terms::{Counts, Field, Phrases, Term, exact, join, split, whole, words};

/// A longer string is documentation or data, and no message.
const LONGEST_MESSAGE: usize = 240;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// From the index's root.
    pub(crate) path: Box<str>,
    /// `None` if it may have changed unseen, and so must be read again.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) role: Role,
    /// How many words it has. A binary file has none, and no terms.
    pub(crate) length: u32,
    pub(crate) outline: Outline,
    pub(crate) terms: Counts,
}

/// What changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// A file system's clock moves in ticks, and a second change within the same tick leaves the same stamp.
    pub(crate) fn is_settled(self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds.clamp(0, 999_999_999) as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > tick)
    }
}

/// The term for a file's name after its folder's. A file that stands for its folder goes by the folder's name.
fn module(path: &str) -> Option<Term> {
    let mut names = std::iter::once(stem(path)).chain(path.split('/').rev().skip(1));
    let own = names.find(|name| !matches!(*name, "__init__" | "mod" | "index"))?;
    Some(join(whole(names.next()?), whole(own)))
}

impl Entry {
    pub(crate) fn binary(path: &str, stamp: Option<Stamp>) -> Self {
        Self {
            path: path.into(),
            stamp,
            role: Role::Data,
            length: 0,
            outline: Outline::default(),
            terms: Counts::default(),
        }
    }

    pub(crate) fn new(path: &str, stamp: Option<Stamp>, text: &str) -> Self {
        let language = Language::of(path, text);
        let code = bare_code(text, language);
        let outline = Outline::of_code(language, text, &code);
        let mut terms = Vec::new();

        // How often each word occurs, and how often in the code.
        let mut counts: HashMap<&str, (u32, u32)> = HashMap::default();
        let mut length = 0;
        for (at, word) in words(text).filter(|(_, word)| word.len() > 1) {
            let count = counts.entry(word).or_default();
            count.0 += 1;
            count.1 += u32::from(code[at] != b' ' && code[at] != STRING);
            length += 1;
        }
        for (word, (count, in_code)) in counts {
            split(word, |term| terms.push((Field::Text.term(term), count)));
            if in_code > 0 && language.is_code() {
                terms.push((Field::Mention.term(exact(word)), in_code));
            }
        }
        for message in messages(text, &code) {
            let mut phrases = Phrases::default();
            terms.extend(
                words(message).filter_map(|(_, word)| phrases.push(word)).map(|it| (Field::Message.term(it), 1)),
            );
        }
        for declaration in &outline.declarations {
            split(&declaration.name, |term| terms.push((Field::Declared.term(term), 1)));
            if declaration.is_definition() {
                terms.push((Field::Name.term(exact(&declaration.name)), 1));
            }
        }
        split(stem(path), |term| terms.push((Field::FileName.term(term), 1)));
        for folder in path.split('/').rev().skip(1) {
            split(folder, |term| terms.push((Field::Folder.term(term), 1)));
        }
        terms.extend(module(path).map(|term| (Field::Module.term(term), 1)));
        Self {
            path: path.into(),
            stamp,
            role: Role::of(path, language, text),
            length,
            outline,
            terms: Counts::new(terms),
        }
    }
}

/// The short strings of `text`.
fn messages<'a>(text: &'a str, code: &'a [u8]) -> impl Iterator<Item = &'a str> {
    let mut end = 0;
    let strings = std::iter::from_fn(move || {
        let start = end + memchr::memchr(STRING, &code[end..])?;
        end = start + code[start..].iter().take_while(|byte| **byte == STRING).count();
        Some(start..end)
    });
    strings.filter(|bytes| (10..=LONGEST_MESSAGE).contains(&bytes.len())).filter_map(|bytes| text.get(bytes))
}
