//! All that a verdict depends on, fixed for one call.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use agent_core::Mode;

use crate::case::below;
use crate::disk::Disk;
use crate::paths::ResolvedPath;
use crate::places::{GIT, Places, has_secret_name, usual_protected_paths};
use crate::repository::Repository;
use crate::rule::PathPattern;
use crate::{Rule, Rules};

pub(crate) struct Situation {
    pub(crate) places: Places,
    pub(crate) rules: Arc<Rules>,
    pub(crate) mode: Mode,
    pub(crate) trusted: bool,
    /// Commands run confined, unless they ask not to.
    pub(crate) sandboxed: bool,
    /// The jobs that may be typed into.
    pub(crate) typing_grants: Vec<String>,
    /// For the paths that the call names. Check its failures before anything passes.
    pub(crate) disk: Disk,
    /// The same, for the paths of rules and of protected files.
    pub(crate) surroundings: Disk,
    aliases: OnceLock<Vec<(PathBuf, &'static str)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Situation {
    pub(crate) fn new(
        places: Places,
        rules: Arc<Rules>,
        mode: Mode,
        trusted: bool,
        sandboxed: bool,
        disk: Disk,
    ) -> Self {
        let surroundings = disk.for_surroundings();
        Self {
            places,
            rules,
            mode,
            trusted,
            sandboxed,
            typing_grants: Vec::new(),
            disk,
            surroundings,
            aliases: OnceLock::new(),
        }
    }

    /// Why a write to it always asks, if it does.
    pub(crate) fn protection(&self, resolved: &ResolvedPath) -> Option<&'static str> {
        let by_alias =
            || self.aliases().iter().find(|(path, _)| below(&resolved.real, path).is_some()).map(|(_, why)| *why);
        resolved.names().find_map(|path| self.places.protection(path)).or_else(by_alias)
    }

    /// Protected files under names that do not say so: where git is told to find its hooks, and where protected links
    /// in the folder and the home folder lead.
    pub(crate) fn aliases(&self) -> &[(PathBuf, &'static str)] {
        self.aliases.get_or_init(|| {
            let places = &self.places;
            let disk = &self.surroundings;
            let mut aliases = Vec::new();
            if let Some(repository) = Repository::around(disk, &places.folder) {
                let hooks = repository.hook_folders();
                let linked = hooks.iter().flat_map(|hooks| disk.entries(hooks));
                let linked = linked
                    .filter(|hook| disk.checked(&hook.path(), hook.file_type()).is_some_and(|it| it.is_symlink()));
                aliases.extend(linked.map(|hook| (disk.real(&hook.path()), GIT)));
                aliases.extend(hooks.into_iter().chain([repository.common]).map(|path| (path, GIT)));
            }
            for folder in places.home.iter().chain([&places.folder]) {
                let named = usual_protected_paths().map(|(name, why)| (folder.join(name), why));
                aliases.extend(named.filter(|(path, _)| disk.is_link(path)).map(|(path, why)| (disk.real(&path), why)));
            }
            aliases.retain(|(path, _)| !places.folder.starts_with(path));
            aliases
        })
    }

    /// Whether an ask or deny rule singles it out from other files to read.
    pub(crate) fn is_restricted(&self, resolved: &ResolvedPath) -> bool {
        self.restriction(&self.rules.deny, Access::Read, resolved).is_some() || self.is_singled_out(resolved)
    }

    pub(crate) fn resolve(&self, path: &Path) -> ResolvedPath {
        self.disk.resolve(path)
    }

    /// The first of these ask or deny rules that covers the access.
    pub(crate) fn restriction<'a>(
        &self,
        rules: &'a [Rule],
        access: Access,
        resolved: &ResolvedPath,
    ) -> Option<&'a Rule> {
        let restricts = |pattern: &PathPattern| pattern.restricts(resolved, &self.places, &self.surroundings);
        rules.iter().find(|rule| rule.files(access).is_some_and(|pattern| pattern.is_none_or(restricts)))
    }

    /// The allow rule that covers the access. For a secret it must name the file, and not only a folder above it.
    pub(crate) fn grant(&self, access: Access, resolved: &ResolvedPath, secret: bool) -> Option<&Rule> {
        let covers = |pattern: &PathPattern| {
            let grants = |resolved: &ResolvedPath| pattern.grants(resolved, &self.places, &self.surroundings);
            let grants_folder =
                || resolved.real.parent().is_some_and(|folder| grants(&ResolvedPath::plain(folder.to_owned())));
            grants(resolved) && (!secret || (pattern.names_files && !grants_folder()))
        };
        self.rules.allow.iter().find(|rule| rule.files(access).is_some_and(|pattern| pattern.map_or(!secret, covers)))
    }

    /// A folder named `.env` is a Python environment, and no secret. One that cannot be looked at is a secret.
    pub(crate) fn is_secret(&self, resolved: &ResolvedPath) -> bool {
        resolved.names().any(|path| self.places.is_secret_place(path))
            || (resolved.names().any(has_secret_name) && !resolved.real.is_dir())
    }

    /// Whether reading it takes more than the folder's trust: a rule restricts it, or it is a secret.
    pub(crate) fn is_guarded(&self, resolved: &ResolvedPath) -> bool {
        self.restriction(&self.rules.deny, Access::Read, resolved).is_some()
            || (self.mode != Mode::Bypass
                && (self.is_singled_out(resolved)
                    || (self.is_secret(resolved) && self.grant(Access::Read, resolved, true).is_none())))
    }

    /// Whether an ask or deny rule singles it out, for reading or for writing.
    pub(crate) fn is_named_by_rule(&self, resolved: &ResolvedPath) -> bool {
        let names =
            |rules: &[Rule]| [Access::Read, Access::Write].into_iter().any(|it| self.names_path(rules, it, resolved));
        names(&self.rules.deny) || names(&self.rules.ask)
    }

    /// An ask rule for all reads is answered by the question about the search itself.
    fn is_singled_out(&self, resolved: &ResolvedPath) -> bool {
        self.names_path(&self.rules.ask, Access::Read, resolved)
    }

    /// Whether one of these ask or deny rules covers the access by its pattern.
    pub(crate) fn names_path(&self, rules: &[Rule], access: Access, resolved: &ResolvedPath) -> bool {
        rules
            .iter()
            .filter_map(|rule| rule.files(access)?)
            .any(|pattern| pattern.restricts(resolved, &self.places, &self.surroundings))
    }

    /// Whether a search of `root` that was allowed may show `path`.
    pub(crate) fn may_reveal(&self, root: &Path, path: &Path) -> bool {
        let failures = self.disk.failure_count();
        let is_shown = self.is_open_to_search(&self.disk.real_folder(root), &self.resolve(path));
        is_shown && self.disk.failure_count() == failures
    }

    fn is_open_to_search(&self, root: &Path, resolved: &ResolvedPath) -> bool {
        if resolved.real == root {
            return self.restriction(&self.rules.deny, Access::Read, resolved).is_none();
        }
        let within = resolved.real.starts_with(root)
            || self.mode == Mode::Bypass
            || (self.trusted && self.places.is_readable(&resolved.real))
            || self.grant(Access::Read, resolved, false).is_some();
        within && !self.is_guarded(resolved)
    }
}
