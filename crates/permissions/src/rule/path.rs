//! The pattern of a rule about files. A pattern that matches a folder covers all that is in it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::case::{below, fold, fold_path};
use crate::disk::Disk;
use crate::paths::{ResolvedPath, tidy};
use crate::places::Places;

const SPECIAL: &[char] = &['*', '?', '[', ']', '{', '}', '\\'];
/// Within these a glob is sure to compile. The crate that matches it panics at one that does not.
const LONGEST: usize = 4_096;
const MOST_BRACES: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    anchor: Anchor,
    /// The leading names that have no wildcard.
    stem: PathBuf,
    /// The rest, as it is written and with its case folded.
    tails: Option<[Tail; 2]>,
    /// Its last name is more than stars.
    pub(crate) names_files: bool,
}

#[derive(Clone, Debug)]
struct Tail {
    glob: Glob,
    /// It is compiled on first use, which start-up should not pay for.
    matcher: Arc<OnceLock<GlobMatcher>>,
    /// Text that every match of the glob holds. Most paths lack it, and are ruled out without the glob.
    clue: String,
}

impl Tail {
    fn new(text: &str) -> Result<Self, String> {
        let glob = GlobBuilder::new(text).literal_separator(true).backslash_escape(true).build();
        let glob = glob.map_err(|error| format!("its pattern is not a glob ({})", error.kind()))?;
        let only_stars = !text.contains(['[', '{', '\\']);
        let runs = text.split(['/', '*', '?']).filter(|_| only_stars);
        Ok(Self {
            glob,
            matcher: Arc::default(),
            clue: runs.max_by_key(|run| run.len()).unwrap_or_default().to_owned(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Exact,
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    Folder,
    /// A bare name, or `**/`: at any depth.
    Anywhere,
    Home,
    /// `/x`, by which Claude Code means the project's `x`.
    RootOrFolder,
    /// `//x`.
    Root,
}

impl PathPattern {
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST || text.matches('{').count() > MOST_BRACES {
            return Err(format!("its pattern has more than {LONGEST} bytes or {MOST_BRACES} braces"));
        }
        let prefixes =
            [("~/", Anchor::Home), ("//", Anchor::Root), ("/", Anchor::RootOrFolder), ("**/", Anchor::Anywhere)];
        let text = if text == "~" { "~/" } else { text };
        let bare = !text.trim_end_matches('/').contains('/') && !matches!(text.trim_end_matches('/'), "." | "..");
        let (anchor, rest) = prefixes
            .into_iter()
            .find_map(|(prefix, anchor)| Some((anchor, text.strip_prefix(prefix)?)))
            .unwrap_or((if bare && !text.starts_with("./") { Anchor::Anywhere } else { Anchor::Folder }, text));
        let mut names: Vec<_> = rest.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let names_files = names.last().is_some_and(|name| name.chars().any(|c| c != '*'));
        if anchor == Anchor::Anywhere {
            names.insert(0, "**");
        }
        if names.last() == Some(&"**") {
            names.pop();
        }
        let plain = names.iter().take_while(|name| !name.contains(SPECIAL)).count();
        let mut tails = None;
        if plain < names.len() {
            let text = names[plain..].join("/");
            let exact = Tail::new(&text)?;
            // A range such as `[Z-a]` has no folded form.
            let folded = Tail::new(&fold(&text)).unwrap_or_else(|_| exact.clone());
            tails = Some([exact, folded]);
        }
        Ok(Self { anchor, stem: names[..plain].iter().collect(), tails, names_files })
    }

    /// For allow rules: only the real path counts, and a link in the project cannot widen the rule.
    pub(crate) fn grants(&self, resolved: &ResolvedPath, places: &Places, disk: &Disk) -> bool {
        let base = match self.anchor {
            Anchor::Folder | Anchor::Anywhere => Some(tidy(&places.folder.join(&self.stem))),
            Anchor::Home => places.home.as_ref().map(|home| disk.real_folder(&home.join(&self.stem))),
            Anchor::Root | Anchor::RootOrFolder => Some(disk.real_folder(&Path::new("/").join(&self.stem))),
        };
        base.is_some_and(|base| self.matches_below(&base, &resolved.real, Case::Exact))
    }

    /// For ask and deny rules: every reading of the pattern counts, and both names of the file.
    pub(crate) fn restricts(&self, resolved: &ResolvedPath, places: &Places, disk: &Disk) -> bool {
        self.restricts_in(Case::Exact, resolved, places, disk)
            || (self.restricts_in(Case::Folded, resolved, places, disk)
                && resolved.names().any(|path| disk.folds_case(path)))
    }

    fn restricts_in(&self, case: Case, resolved: &ResolvedPath, places: &Places, disk: &Disk) -> bool {
        let clue = self.tail(case).map_or("", |tail| &tail.clue);
        let has_clue = |path: &Path| match case {
            Case::Exact => path.to_string_lossy().contains(clue),
            Case::Folded => fold(&path.to_string_lossy()).contains(clue),
        };
        if !resolved.names().any(has_clue) {
            return false;
        }
        if self.anchor == Anchor::Anywhere {
            // The names of the folders above the project are no part of its files' names.
            let base = |path: &Path| if places.is_inside(path) { places.folder.as_path() } else { Path::new("/") };
            return resolved.names().any(|path| self.matches_below(base(path), path, case));
        }
        self.bases(places).any(|base| {
            resolved.names().any(|path| self.matches_below(&base, path, case))
                || self.matches_below(&disk.real_folder(&base), &resolved.real, case)
        })
    }

    /// Whether it is one path, with no wildcard.
    pub(crate) fn is_plain(&self) -> bool {
        self.tails.is_none()
    }

    /// The paths at or below which it restricts.
    pub(crate) fn bases(&self, places: &Places) -> impl Iterator<Item = PathBuf> {
        let (root, project) = (Path::new("/"), (places.project != places.folder).then_some(places.project.as_path()));
        let starts = match self.anchor {
            Anchor::Folder | Anchor::Anywhere => [Some(places.folder.as_path()), project, None],
            Anchor::Home => [places.home.as_deref(), None, None],
            Anchor::RootOrFolder => [Some(root), Some(places.folder.as_path()), project],
            Anchor::Root => [Some(root), None, None],
        };
        starts.into_iter().flatten().map(|start| tidy(&start.join(&self.stem)))
    }

    fn tail(&self, case: Case) -> Option<&Tail> {
        self.tails.as_ref().map(|tails| &tails[case as usize])
    }

    fn matches_below(&self, base: &Path, path: &Path, case: Case) -> bool {
        let rest = if case == Case::Exact { path.strip_prefix(base).ok() } else { below(path, base) };
        let Some(rest) = rest else { return false };
        let Some(tail) = self.tail(case) else { return true };
        let matcher = tail.matcher.get_or_init(|| tail.glob.compile_matcher());
        let matches = |rest: &Path| rest.ancestors().any(|part| !part.as_os_str().is_empty() && matcher.is_match(part));
        if case == Case::Exact { matches(rest) } else { matches(&fold_path(rest)) }
    }
}

/// `text` as a pattern that matches only itself.
pub(crate) fn escape(text: &str) -> String {
    text.chars().flat_map(|c| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_disk_ignores_case_a_restriction_does_and_a_grant_does_not() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap();
        let own = ["config", "data"].map(|name| folder.join(name));
        let places = Places {
            folder: folder.clone(),
            project: folder.clone(),
            home: None,
            own,
            readable: Vec::new(),
            added: Vec::new(),
        };
        let disk = Disk::folding_case_in(&folder);
        for (pattern, path, is_restricted) in [
            ("private/**", "PRIVATE/a", true),
            ("*.Secret", "src/a.sECRET", true),
            ("./Straße/[a-c]*.txt", "STRASSE/B1.TXT", true),
            ("private/**", "PRIVATE2/a", false),
        ] {
            let pattern = PathPattern::new(pattern).unwrap();
            let resolved = ResolvedPath::plain(folder.join(path));
            assert_eq!(pattern.restricts(&resolved, &places, &disk), is_restricted, "{path}");
            assert!(!pattern.grants(&resolved, &places, &disk), "{path}");
        }
    }
}
