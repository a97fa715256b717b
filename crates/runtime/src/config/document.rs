//! A settings file, parsed with the line of every value, so that each complaint can point at its place.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::lock;
use agent_core::text::thousands;
use cxagent_os::jsonc::{self, Content, DEEPEST, ErrorKind, Node, Syntax};

use super::Entry;
use super::keys::Top;

/// In one list or object. Far above real use, and it bounds what a project's rules can cost each verdict.
const MOST_ENTRIES: usize = 10_000;
const MOST_WARNINGS: usize = 100;

/// A fault in a settings file. Its text names the file, and the line and key where there are any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

pub(crate) struct Document {
    pub(crate) path: PathBuf,
    root: Node,
    warnings: Mutex<Vec<String>>,
    /// Placeholders that it has beside the environment's.
    pub(crate) variables: Mutex<Vec<(String, String)>>,
}

impl Document {
    /// A file that does not exist is an empty table.
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &read(path)?.unwrap_or_default())
    }

    /// The value of a flag: JSON, or the path of a file that must exist.
    pub(crate) fn from_flag(flag: &str, given: &str) -> Result<Self, ConfigError> {
        if given.trim_start().starts_with('{') {
            return Self::parse(flag.as_ref(), given);
        }
        if !Path::new(given).exists() {
            return Err(ConfigError(format!("{flag}: there is no file {given}. Give a file's path, or JSON.")));
        }
        Self::load(given.as_ref())
    }
    /// `path` is only for messages and for `{file:…}`.
    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let fault = |line: usize, what: &str| ConfigError(format!("{}:{line}: {what}", path.display()));
        let parsed = jsonc::parse(text, Syntax::Lenient).map_err(|error| {
            let problem = match &error.kind {
                ErrorKind::Syntax(what) => format!("{what}, in column {}. {}", error.column, error.hint()),
                ErrorKind::TooDeep => format!("This is nested more than {DEEPEST} deep."),
                _ => error.to_string(),
            };
            fault(error.line, &problem)
        });
        let root = parsed?.unwrap_or_default();
        if !matches!(root.content, Content::Table(_)) {
            return Err(fault(root.line, "The file must hold one object, in { and }."));
        }
        if let Some(line) = too_long(&root) {
            return Err(fault(line, &format!("This has more than {} entries.", thousands(MOST_ENTRIES as u64))));
        }
        Ok(Self { path: path.into(), root, warnings: Mutex::default(), variables: Mutex::default() })
    }

    pub(crate) fn root(&self) -> Entry<'_> {
        Entry { document: self, node: &self.root, key: String::new() }
    }

    /// A copy with the top-level keys, and the members of each, that `is_kept` picks. Every value keeps its line.
    pub(crate) fn only(&self, is_kept: impl Fn(&str, Option<&str>) -> bool) -> Self {
        let mut root = self.root.clone();
        if let Content::Table(sections) = &mut root.content {
            sections.retain_mut(|(key, section)| {
                if let Content::Table(members) = &mut section.content {
                    members.retain(|(name, _)| is_kept(key, Some(name)));
                }
                is_kept(key, None)
            });
        }
        Self { path: self.path.clone(), root, warnings: Mutex::default(), variables: Mutex::default() }
    }

    /// Its keys, with no check for unknown ones.
    pub(crate) fn top(&self) -> Top<'_> {
        Top(self.root())
    }

    /// A top-level key's value.
    pub(crate) fn section(&self, key: &str) -> Option<Entry<'_>> {
        self.root().get(key)
    }

    /// The warnings that reading it has raised since the last call.
    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }

    pub(crate) fn warn(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() == MOST_WARNINGS {
            warnings.push(format!(
                "{}: There are more than {MOST_WARNINGS} warnings. Fix these first.",
                self.path.display()
            ));
        } else if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

/// A settings file's text, or `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<String>, ConfigError> {
    match cxagent_os::read_settings_text(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(ConfigError(error.to_string())),
    }
}

/// The line of the first list or object with too many entries.
fn too_long(node: &Node) -> Option<usize> {
    let inside: Vec<_> = match &node.content {
        Content::Scalar(_) => return None,
        Content::List(items) => items.iter().collect(),
        Content::Table(members) => members.iter().map(|(_, member)| member).collect(),
    };
    if inside.len() > MOST_ENTRIES { Some(node.line) } else { inside.into_iter().find_map(too_long) }
}
