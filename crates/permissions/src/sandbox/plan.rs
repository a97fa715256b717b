//! What one confined command sees of the file system. All is readable and nothing writable, but for these layers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::SandboxConfig;
use super::overlay::Cover;
use super::scan::{Found, Scan};
use super::scratch::Scratch;
use crate::disk::{Disk, nearest_visible};
use crate::paths::ResolvedPath;
use crate::places::{HOME_SECRETS, usual_protected_paths};
use crate::repository::Repository;
use crate::rule::{Subject, escape};
use crate::situation::{Access, Situation};

/// What in a git folder says which programs git runs, or where to find that.
const GIT_CONTROLS: &[&str] = &["config", "config.worktree", "hooks", "commondir", "gitdir"];
const MOST_GIT_FOLDERS: usize = 500;

/// Of two layers for one path, the later kind wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    /// The real one is visible again, inside a hidden or a private folder.
    Readable,
    /// This other folder is seen in its place, and can be written to.
    Private(PathBuf),
    Writable,
    ReadOnly,
    /// This other file is seen in its place.
    Replaced(PathBuf),
    Hidden,
}

#[derive(Default)]
pub(super) struct Plan {
    /// By real path, so a folder comes before what is in it.
    pub(super) layers: BTreeMap<PathBuf, Layer>,
    /// Folders and links that cannot be renamed or removed, since that would move a layer's file out from under it.
    pub(super) pins: BTreeSet<PathBuf>,
    /// The overlays that make the sources of private folders.
    pub(super) staged: Vec<Cover>,
    pub(super) git_folders: Vec<PathBuf>,
    /// A folder that was too large to search whole.
    pub(super) cut_short: Option<PathBuf>,
    /// A folder that is hidden because it could not be searched.
    pub(super) unsearched: Option<PathBuf>,
    /// For the paths that get a layer. What it fails to look at is hidden.
    disk: Disk,
}

impl Plan {
    /// It fails rather than leave open what it could not check.
    pub(super) fn new(
        situation: &Situation,
        config: &SandboxConfig,
        scratch: &mut Scratch,
        caches: &[(PathBuf, Layer)],
        scans: &mut HashMap<PathBuf, Scan>,
        covers: &[Cover],
    ) -> io::Result<Self> {
        let (places, mut plan) = (&situation.places, Self::default());
        let is_real = |path: &&PathBuf| situation.surroundings.real(path) == **path;
        let writable: Vec<_> =
            config.writable.iter().chain([&places.folder]).chain(&places.added).filter(is_real).collect();
        writable.iter().for_each(|path| plan.add(path, Layer::Writable));
        plan.add(&scratch.temporary(), Layer::Writable);
        plan.add(&scratch.staging(), Layer::Hidden);
        caches.iter().for_each(|(path, layer)| plan.add(path, layer.clone()));
        if let Some(tmp) = scratch.private_tmp()? {
            // A write beside the project or in the home folder must fail, and not seem to work.
            let own =
                [&places.folder, &places.project, &scratch.folder].into_iter().chain(&places.home).chain(&places.own);
            let tops = own.filter_map(|path| Some(tmp.at.join(path.strip_prefix(&tmp.at).ok()?.iter().next()?)));
            tops.collect::<BTreeSet<_>>().iter().for_each(|top| plan.add(top, Layer::Readable));
            plan.add(&tmp.at, Layer::Private(tmp.source));
            plan.staged.extend(tmp.overlay);
        }
        let is_denied = |path: &&PathBuf| {
            situation.names_path(&situation.rules.deny, Access::Read, &ResolvedPath::plain((*path).clone()))
        };
        places
            .readable
            .iter()
            .filter(|path| is_real(path) && !is_denied(path))
            .for_each(|path| plan.add(path, Layer::Readable));

        // A commit in a worktree or a subfolder writes to a git folder that lies outside it.
        let repository =
            Repository::around(&situation.surroundings, &places.folder).filter(Repository::owns_git_folder);
        let repository =
            repository.filter(|found| found.top == places.folder || Some(&found.top) != places.home.as_ref());
        if let Some(repository) = &repository {
            if !places.is_inside(&repository.common) {
                plan.add(&repository.common, Layer::Writable);
            }
            plan.protect_git(&repository.common);
        }
        let mut roots = BTreeSet::from([places.folder.clone(), places.project.clone()]);
        roots.extend(plan.apply_rules(situation));
        roots.extend(places.added.iter().cloned());
        for root in roots {
            plan.search(situation, &root, scans.entry(root.clone()).or_default())?;
        }
        let home = places.home.iter().flat_map(|home| HOME_SECRETS.iter().map(|name| home.join(name)));
        home.chain(places.own.clone()).chain(config.hidden.clone()).for_each(|path| plan.add(&path, Layer::Hidden));
        for folder in writable.into_iter().chain(&places.home) {
            let named =
                usual_protected_paths().map(|(name, _)| folder.join(name)).filter(|path| !path.ends_with(".git"));
            named.for_each(|path| plan.add(&path, Layer::ReadOnly));
        }
        let aliases = situation.aliases().iter().map(|(path, _)| path);
        for path in aliases.filter(|path| repository.as_ref().is_none_or(|repository| **path != repository.common)) {
            plan.add(path, Layer::ReadOnly);
        }
        covers.iter().for_each(|cover| plan.hide_secrets_in(situation, cover));
        plan.hide_unchecked(&places.folder)?;
        if let Some(failure) = situation.disk.first_failure() {
            return Err(failure.into());
        }
        if let Some(repository) = &repository {
            plan.keep_secrets_out_of_commits(repository, &scratch.folder);
        }
        plan.finish();
        Ok(plan)
    }

    pub(super) fn hidden(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().filter(|(_, layer)| **layer == Layer::Hidden).map(|(path, _)| path.as_path())
    }

    fn add(&mut self, path: &Path, layer: Layer) {
        let disk = &self.disk;
        if !disk.has_entry(path) {
            return;
        }
        let target = disk.real(path);
        if target != path {
            let links = path.ancestors().filter(|link| disk.is_link(link));
            self.pins.extend(links.filter_map(|link| Some(disk.real(link.parent()?).join(link.file_name()?))));
        }
        if disk.exists(&target) && !is_device(&target) && self.layers.get(&target).is_none_or(|known| *known < layer) {
            self.layers.insert(target, layer);
        }
    }

    /// Covers what ask and deny rules name outright, and gives the other folders in which they have to be searched for.
    fn apply_rules(&mut self, situation: &Situation) -> Vec<PathBuf> {
        let (places, mut roots) = (&situation.places, Vec::new());
        if situation.rules.deny.iter().any(|rule| matches!(rule.subject, Subject::Write(None))) {
            self.add(&places.folder, Layer::ReadOnly);
        }
        for rule in situation.rules.deny.iter().chain(&situation.rules.ask) {
            let (pattern, layer) = match &rule.subject {
                Subject::Read(Some(pattern)) => (pattern, Layer::Hidden),
                Subject::Write(Some(pattern)) => (pattern, Layer::ReadOnly),
                _ => continue,
            };
            for base in pattern.bases(places) {
                if pattern.is_plain() {
                    self.add(&base, layer.clone());
                } else if self.disk.is_folder(&base) {
                    roots.push(self.disk.real(&base));
                }
            }
        }
        roots
    }

    fn search(&mut self, situation: &Situation, root: &Path, scan: &mut Scan) -> io::Result<()> {
        if !scan.update(situation, root)? {
            self.cut_short = Some(root.to_owned());
        }
        for (path, found) in &scan.found {
            match found {
                // A link with a secret's name hides the file that it leads to, and never a whole folder.
                Found::Hidden
                    if path.is_symlink()
                        && path.is_dir()
                        && !situation.is_restricted(&ResolvedPath::plain(path.clone())) => {}
                Found::Hidden => self.add(path, Layer::Hidden),
                Found::Unsearched => self.hide_folder(path, &situation.places.folder)?,
                Found::Git if self.disk.is_folder(path) => self.protect_git(path),
                Found::ReadOnly | Found::Git => self.add(path, Layer::ReadOnly),
            }
        }
        Ok(())
    }

    /// An overlay can show files that the real folder no longer has.
    fn hide_secrets_in(&mut self, situation: &Situation, cover: &Cover) {
        let disk = &situation.disk;
        let mut waiting = vec![(cover.upper.clone(), cover.folder.clone())];
        while let Some((upper, seen_as)) = waiting.pop() {
            for entry in disk.entries(&upper) {
                let resolved = ResolvedPath::plain(seen_as.join(entry.file_name()));
                match disk.checked(&entry.path(), entry.file_type()) {
                    Some(kind) if kind.is_dir() => waiting.push((entry.path(), resolved.real)),
                    Some(kind)
                        if kind.is_file() && situation.is_guarded(&resolved) && !disk.has_entry(&resolved.real) =>
                    {
                        self.layers.insert(resolved.real, Layer::Hidden);
                    }
                    _ => {}
                }
            }
        }
    }

    /// A command could open a closed folder again, or go deeper than a path can name. Any other error may pass, so
    /// it fails the command.
    fn hide_unchecked(&mut self, working_folder: &Path) -> io::Result<()> {
        for failure in self.disk.failures() {
            let is_lasting = matches!(failure.kind, ErrorKind::PermissionDenied | ErrorKind::InvalidFilename);
            match nearest_visible(&failure.path).filter(|(_, about)| is_lasting && about.is_dir()) {
                Some((folder, _)) => self.hide_folder(&folder.canonicalize()?, working_folder)?,
                None => return Err(failure.into()),
            }
        }
        Ok(())
    }

    fn hide_folder(&mut self, folder: &Path, working_folder: &Path) -> io::Result<()> {
        if working_folder.starts_with(folder) {
            return Err(io::Error::other(format!("{} could not be searched for secret files", folder.display())));
        }
        if folder.starts_with(working_folder) {
            self.unsearched.get_or_insert_with(|| folder.to_owned());
        }
        self.layers.insert(folder.to_owned(), Layer::Hidden);
        Ok(())
    }

    /// Makes the controls of a git folder read-only, with those of its submodules and worktrees.
    fn protect_git(&mut self, git: &Path) {
        if self.git_folders.iter().any(|known| known == git) {
            return;
        }
        let disk = self.disk.clone();
        let below = |folder: PathBuf| disk.entries(&folder).map(|entry| entry.path()).collect::<Vec<_>>();
        let mut waiting = vec![git.to_owned()];
        for _ in 0..MOST_GIT_FOLDERS {
            let Some(folder) = waiting.pop() else { return };
            if folder != git && !disk.exists(&folder.join("HEAD")) {
                // A submodule's name may have slashes in it.
                waiting.extend(below(folder));
                continue;
            }
            if disk.is_folder(&folder.join("objects")) {
                // Only what exists can be made read-only. git makes this folder itself, unless a template leaves it out.
                if fs::create_dir(folder.join("hooks")).is_err_and(|error| error.kind() != ErrorKind::AlreadyExists) {
                    self.add(&folder, Layer::ReadOnly);
                }
                self.git_folders.push(folder.clone());
            }
            GIT_CONTROLS.iter().for_each(|name| self.add(&folder.join(name), Layer::ReadOnly));
            waiting.extend(below(folder.join("modules")).into_iter().chain(below(folder.join("worktrees"))));
        }
        // There are too many to protect one by one.
        ["modules", "worktrees"].iter().for_each(|name| self.add(&git.join(name), Layer::ReadOnly));
    }

    /// `git add -A` stops at a file that it cannot read, so git is told to ignore the hidden ones.
    fn keep_secrets_out_of_commits(&mut self, repository: &Repository, scratch: &Path) -> Option<()> {
        let names = self.hidden().filter_map(|path| path.strip_prefix(&repository.top).ok()?.to_str());
        let lines: String = names.map(|name| format!("\n/{}", escape(name))).collect();
        let exclude = repository.common.join("info/exclude");
        if lines.is_empty() {
            return None;
        }
        let file = cxagent_os::open_regular(&exclude).ok()?;
        // If a command had made it a link to a secret, the copy would give the secret away.
        let opened = fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file))).ok()?;
        (opened == exclude).then_some(())?;
        let mut text = Vec::new();
        file.take(1 << 20).read_to_end(&mut text).ok()?;
        text.extend(lines.bytes().chain([b'\n']));
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let copy = scratch.join(format!("exclude-{:x}", hasher.finish()));
        if !copy.exists() {
            cxagent_os::write_private(&copy, &text).ok()?;
        }
        self.add(&exclude, Layer::Replaced(copy));
        Some(())
    }

    /// Drops the layers that change nothing, and pins the way to the others.
    fn finish(&mut self) {
        let mut kept = BTreeMap::new();
        for (path, layer) in std::mem::take(&mut self.layers) {
            let above = path.ancestors().find_map(|folder| kept.get(folder));
            let matters = match layer {
                Layer::Readable => matches!(above, Some(Layer::Hidden | Layer::Private(_))),
                Layer::Private(_) => matches!(above, None | Some(Layer::Readable | Layer::Private(_))),
                Layer::Writable => above != Some(&Layer::Writable),
                Layer::ReadOnly => matches!(above, Some(Layer::Writable | Layer::Private(_))),
                Layer::Replaced(_) | Layer::Hidden => above != Some(&Layer::Hidden),
            };
            kept.extend(matters.then_some((path, layer)));
        }
        let mut pins = std::mem::take(&mut self.pins);
        let ways: Vec<_> =
            pins.iter().chain(kept.keys()).flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        pins.extend(ways);
        let can_move = |path: &Path| path.ancestors().find_map(|folder| kept.get(folder)) == Some(&Layer::Writable);
        self.pins = pins.into_iter().filter(|path| !kept.contains_key(path) && can_move(path)).collect();
        self.layers = kept;
    }
}

/// A secret's name may be a link to /dev/null.
fn is_device(path: &Path) -> bool {
    path.parent() == Some(Path::new("/dev")) && !path.is_dir()
}
