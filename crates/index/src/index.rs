//! Keeping the entries in step with the files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Text;

use crate::entry::{Entry, Stamp};
use crate::outline::Declaration;
use crate::role::Role;
use crate::terms::{Field, Term, TermSet};
use crate::{HashMap, HashSet};
use crate::{cache, parallel};

/// A larger file is data or generated, and is not indexed.
pub const LARGEST_FILE: u64 = 2 << 20;
/// The cache is written again when this share of the files has changed. Until then, reading those is quicker.
const SHARE_WORTH_SAVING: usize = 50;

/// What is known of the files below one folder. Making one touches no file.
#[derive(Debug)]
pub struct Index {
    root: PathBuf,
    cache: Option<PathBuf>,
    /// `None` until the cache was looked for.
    entries: Option<HashMap<Box<str>, Arc<Entry>>>,
    unsaved: usize,
}

/// The files that were given to one [`Index::refresh`], as they were then.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    pub(crate) root: PathBuf,
    pub(crate) entries: Vec<Arc<Entry>>,
    /// How many files had to be read, because they were new or had changed.
    pub read: usize,
    /// The text files that are left out, because they have over [`LARGEST_FILE`] bytes.
    pub too_large: Vec<PathBuf>,
    /// The files that are left out because they could not be read, or have a name that is not plain text.
    pub unreadable: Vec<PathBuf>,
    /// Why the cache could not be written. The index works without it, but the next process must build it again.
    pub cache_error: Option<io::Error>,
}

/// A declaration in a [`Snapshot`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// Its file, from the index's root.
    pub path: &'a str,
    /// Such as `Cart.total`.
    pub full_name: String,
    /// The rest.
    pub declaration: &'a Declaration,
}

enum Looked {
    Known(Arc<Entry>),
    Read(Arc<Entry>),
    TooLarge,
    Unreadable,
    Nothing,
}

impl Index {
    /// An index of the absolute path `root`. It lasts beyond this process if there is a `cache_folder`.
    pub fn new(root: &Path, cache_folder: Option<&Path>) -> Self {
        let cache = cache_folder.map(|folder| cache::file_for(root, folder));
        Self { root: root.to_owned(), cache, entries: None, unsaved: 0 }
    }

    /// Reads those of `files` that are new or have changed, on all cores. They are all the files that may be shown of
    /// `part`, which is the root or lies in it; what else was known of that part is forgotten.
    ///
    /// Once `is_stopped` returns true no more files are read. The work so far is kept for the next call.
    pub fn refresh(&mut self, part: &Path, files: &[PathBuf], is_stopped: &(dyn Fn() -> bool + Sync)) -> Snapshot {
        let mut entries = self.entries.take().unwrap_or_else(|| {
            let stored = self.cache.as_deref().and_then(cache::load).unwrap_or_default();
            stored.into_iter().map(|entry| (entry.path.clone(), entry)).collect()
        });
        let looked =
            parallel::map(files, |file| if is_stopped() { Looked::Nothing } else { self.look_at(file, &entries) });
        let mut snapshot = Snapshot { root: self.root.clone(), ..Snapshot::default() };
        for (file, looked) in files.iter().zip(looked) {
            match looked {
                Looked::Known(entry) => snapshot.entries.push(entry),
                Looked::Read(entry) => {
                    entries.insert(entry.path.clone(), entry.clone());
                    snapshot.entries.push(entry);
                    snapshot.read += 1;
                }
                Looked::TooLarge => snapshot.too_large.push(file.clone()),
                Looked::Unreadable => snapshot.unreadable.push(file.clone()),
                Looked::Nothing => {}
            }
        }
        self.unsaved += snapshot.read;
        let known = entries.len();
        if known > snapshot.entries.len() && !is_stopped() {
            let present: HashSet<&str> = snapshot.entries.iter().map(|entry| &*entry.path).collect();
            let part = part.strip_prefix(&self.root).unwrap_or(part);
            entries.retain(|path, _| present.contains(&**path) || !Path::new(&**path).starts_with(part));
        }
        // The names in a file that is gone, or may no longer be shown, do not stay on the disk.
        let is_worth_saving = entries.len() < known || self.unsaved * SHARE_WORTH_SAVING > entries.len();
        if let Some(file) = self.cache.as_ref().filter(|_| is_worth_saving) {
            snapshot.cache_error = cache::save(file, &entries.values().collect::<Vec<_>>()).err();
            self.unsaved = 0;
        }
        self.entries = Some(entries);
        snapshot
    }

    fn look_at(&self, file: &Path, known: &HashMap<Box<str>, Arc<Entry>>) -> Looked {
        let name = file.strip_prefix(&self.root).ok().and_then(Path::to_str);
        let Some(name) = name.filter(|name| !name.contains(char::is_control)) else { return Looked::Unreadable };
        let looked = file.metadata().and_then(|metadata| {
            let stamp = Stamp::of(&metadata);
            if let Some(entry) = known.get(name).filter(|entry| entry.stamp == Some(stamp)) {
                return Ok(Looked::Known(entry.clone()));
            }
            let settled = stamp.is_settled().then_some(stamp);
            let text = if stamp.size <= LARGEST_FILE {
                read_text(file)?
            } else if Text::decode(&cxagent_os::read_start(file, 4096)?).is_some() {
                return Ok(Looked::TooLarge);
            } else {
                None
            };
            let entry = text.map_or_else(|| Entry::binary(name, settled), |text| Entry::new(name, settled, &text));
            Ok(Looked::Read(Arc::new(entry)))
        });
        looked.unwrap_or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound { Looked::Nothing } else { Looked::Unreadable }
        })
    }
}

/// `None` for a binary file.
fn read_text(file: &Path) -> io::Result<Option<String>> {
    let text = Text::decode(&cxagent_os::read_capped(file, LARGEST_FILE)?);
    Ok(text.map(|text| {
        if text.encoding.has_stray_bytes() { Text::readable(&text.content).into_owned() } else { text.content }
    }))
}

/// How many files declare a name, and how many mention it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) declared_in: u32,
    pub(crate) mentioned_in: u32,
}

impl Snapshot {
    /// The folder that its paths start at.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The declarations in code whose own name contains `part` in any case. First come those with just that name, then
    /// those that begin with it, and the project's source comes before its tests. `Cart.to` finds the members of `Cart`.
    pub fn symbols(&self, part: &str, most: usize) -> Vec<Symbol<'_>> {
        let part = part.replace("::", ".").to_lowercase();
        let (owner, own) = part.rsplit_once('.').unwrap_or(("", &part));
        let place_in = |name: &str| match own.len() {
            0 => Some(0),
            _ if !own.is_ascii() => name.to_lowercase().find(own),
            length => name.as_bytes().windows(length).position(|it| it.eq_ignore_ascii_case(own.as_bytes())),
        };
        let mut found = Vec::new();
        for entry in self.entries.iter().filter(|entry| matches!(entry.role, Role::Source | Role::Test | Role::Example))
        {
            if !entry.outline.declarations.iter().any(|it| place_in(&it.name).is_some()) {
                continue;
            }
            for (full_name, declaration) in entry.outline.with_full_names().filter(|(_, it)| it.is_definition()) {
                let outer = full_name[..full_name.len() - declaration.name.len()].trim_end_matches('.');
                if let Some(place) = place_in(&declaration.name).filter(|_| outer.to_lowercase().ends_with(owner)) {
                    let length = declaration.name.len();
                    let rank = (length != own.len(), place > 0, entry.role != Role::Source, length, declaration.depth);
                    found.push((rank, Symbol { path: &entry.path, full_name, declaration }));
                }
            }
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().take(most).map(|(_, symbol)| symbol).collect()
    }

    /// The text of an entry's file now; empty if it has gone.
    pub(crate) fn text(&self, entry: &Entry) -> String {
        let file = self.root.join(&*entry.path);
        // A file that has become a link may lead anywhere.
        let is_file = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        is_file.then(|| read_text(&file).ok()).flatten().flatten().unwrap_or_default()
    }

    /// The usage of each of these names, which are given by their exact terms.
    pub(crate) fn usage(&self, names: impl Iterator<Item = Term>) -> HashMap<Term, Usage> {
        let mut wanted = TermSet::default();
        let numbers: Vec<_> = names
            .map(|name| (name, wanted.add(Field::Name.term(name)), wanted.add(Field::Mention.term(name))))
            .collect();
        let mut files = vec![0; wanted.len()];
        for entry in &self.entries {
            entry.terms.among(&wanted).for_each(|(number, _)| files[number] += 1);
        }
        let usage = |(name, declared, mentioned): (Term, usize, usize)| {
            (name, Usage { declared_in: files[declared], mentioned_in: files[mentioned] })
        };
        numbers.into_iter().map(usage).collect()
    }
}
