//! The files and keys of a set-up, each in use or not.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use agent_core::text::count;
use agent_core::{Level, Session, lock};

/// A large collection would fill the screen with more.
const MOST_WARNINGS_SHOWN: usize = 5;

/// What sort of thing was [`Found`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FoundKind {
    /// A key of a settings file, or a whole one.
    Settings,
    /// An instruction file or a rule.
    Instructions,
    /// A skill.
    Skills,
    /// A command file.
    Commands,
    /// An agent file.
    Agents,
    /// A part of a plugin.
    Plugins,
}

/// A file, or one key in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// What it is.
    pub kind: FoundKind,
    /// The file or folder that it is in.
    pub place: PathBuf,
    /// Its name there; empty if it is all of `place`.
    pub name: String,
    /// Why it is not in use, if it is not.
    pub unused: Option<String>,
    /// The user gets a warning about it in any case.
    pub has_warning: bool,
}

impl Found {
    /// Something that is in use.
    pub fn used(kind: FoundKind, place: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { kind, place: place.into(), name: name.into(), unused: None, has_warning: false }
    }

    /// The same, not in use for this reason.
    #[must_use]
    pub fn but(self, why: impl Into<String>) -> Self {
        Self { unused: Some(why.into()), ..self }
    }

    /// As [`but`](Self::but), for what has a warning of its own.
    #[must_use]
    pub fn but_as_warned(self, why: impl Into<String>) -> Self {
        Self { has_warning: true, ..self.but(why) }
    }
}

/// What a loader has to say beside what it loaded.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) warnings: Vec<String>,
    pub(crate) found: Vec<Found>,
}

impl Remarks {
    /// A file that could not be loaded. `problem` names it.
    pub(crate) fn reject(&mut self, file: Found, problem: String) {
        self.found.push(file.but_as_warned(&problem));
        self.warnings.push(problem);
    }

    /// A file that was loaded, with the keys that do nothing here.
    pub(crate) fn accept(&mut self, file: Found, unused_keys: &[String]) {
        for key in unused_keys {
            self.found.push(file.clone().but(format!("Loaded, but the key \"{key}\" has no effect here.")));
        }
        self.found.push(file);
    }
}

/// Tells the user of each warning once, and of many in one line.
#[derive(Default)]
pub(crate) struct Warned(Mutex<HashSet<String>>);

impl Warned {
    pub(crate) fn tell(&self, session: &Session, warnings: &[String]) {
        let new: Vec<_> = warnings.iter().filter(|warning| lock(&self.0).insert((*warning).clone())).collect();
        if new.len() <= MOST_WARNINGS_SHOWN {
            return new.into_iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
        }
        let more = count(new.len() as u64 - 1, "more warning");
        session.passing_notice(Level::Warning, format!("{} There are {more} about such files: see /context.", new[0]));
    }
}
