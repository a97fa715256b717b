//! When a rule of Claude Code, Cursor or Copilot applies.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::front_matter::Page;
use crate::user_files::Owner;

pub(super) enum Applies {
    Always,
    To(Vec<Glob>),
    /// The model decides by this description.
    WhenRelevant(String),
    WhenMentioned,
}

impl Applies {
    /// For a rule in `folder`.
    pub(super) fn of(page: &Page, folder: &Path) -> Result<Self, String> {
        let mut globs = Vec::new();
        for key in ["paths", "globs", "applyTo"] {
            for written in page.globs(key)? {
                if ["*", "**", "**/*"].contains(&written.as_str()) {
                    return Ok(Self::Always);
                }
                let pattern = written.trim_start_matches("./").trim_matches('/');
                let anywhere = if pattern.contains('/') || written.starts_with('/') { "" } else { "**/" };
                let glob = GlobBuilder::new(&format!("{anywhere}{pattern}")).literal_separator(true).build();
                globs.push(glob.map_err(|error| page.at(key, &format!("This is not a glob: {}.", error.kind())))?);
            }
        }
        // Cursor and Copilot use a rule with no paths only on request.
        let is_on_request =
            page.path.extension().is_some_and(|ending| ending == "mdc") || folder.ends_with(".github/instructions");
        Ok(match page.text("description")? {
            _ if page.flag("alwaysApply")? == Some(true) => Self::Always,
            _ if !globs.is_empty() => Self::To(globs),
            _ if !is_on_request => Self::Always,
            Some(description) => Self::WhenRelevant(description),
            None => Self::WhenMentioned,
        })
    }
}

pub(super) struct ScopedRule {
    pub(super) path: PathBuf,
    pub(super) text: String,
    pub(super) owner: Owner,
    base: PathBuf,
    globs: Vec<Glob>,
    /// Compiled on first use, which start-up should not pay for.
    set: OnceLock<Option<GlobSet>>,
}

impl ScopedRule {
    pub(super) fn new(page: Page, owner: Owner, base: &Path, globs: Vec<Glob>) -> Self {
        Self { path: page.path, text: page.body, owner, base: base.into(), globs, set: OnceLock::new() }
    }

    /// A glob that matches a folder covers all that is in it.
    pub(super) fn covers(&self, file: &Path) -> bool {
        let Ok(relative) = file.strip_prefix(&self.base) else { return false };
        let build = || {
            let mut builder = GlobSetBuilder::new();
            self.globs.iter().for_each(|glob| _ = builder.add(glob.clone()));
            builder.build().ok()
        };
        self.set.get_or_init(build).as_ref().is_none_or(|set| relative.ancestors().any(|path| set.is_match(path)))
    }
}
