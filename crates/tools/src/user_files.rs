//! Finding the Markdown files that users and projects keep for agents, skills and commands.

use std::path::{Path, PathBuf};

use crate::front_matter::Page;

const DEEPEST: usize = 4;
const MOST_FILES: usize = 1000;

/// The working folder, then those above it up to its repository's root.
fn project_folders(folder: &Path) -> Vec<&Path> {
    let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    folder.ancestors().take_while(|above| above.starts_with(root)).collect()
}

/// The Markdown files in `folder` and below it, in the order of their paths. A README is none of them.
pub(crate) fn markdown_files(folder: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(DEEPEST)).sort_by_file_name(Ord::cmp);
    let mut entries = walk.build();
    let paths = entries.by_ref().take(10 * MOST_FILES).flatten().map(ignore::DirEntry::into_path);
    let is_readme = |path: &Path| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
    let files = paths.filter(|path| is_markdown(path) && !is_readme(path) && !path.is_dir()).take(MOST_FILES).collect();
    if entries.next().is_some() {
        warnings.push(format!(
            "{}: Only the first 1,000 Markdown files, among 10,000 names, are loaded.",
            folder.display()
        ));
    }
    files
}

/// A project must not put a file from elsewhere, or its own `.env`, into a prompt through a link.
fn is_projects_own(path: &Path, root: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.starts_with(root) && is_markdown(&real))
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

/// Where a session's agents, skills or commands are kept.
#[derive(Clone)]
pub(crate) struct SourceFolder {
    pub(crate) folder: PathBuf,
    /// The root of the project that it belongs to; `None` if it is the user's own.
    pub(crate) project: Option<PathBuf>,
}

/// Those of the folders `names` that exist: the personal ones, then the project's from the working folder upwards.
pub(crate) fn source_folders(home: Option<&Path>, folder: &Path, names: &[&str]) -> Vec<SourceFolder> {
    let (home, folders) = (home.and_then(|home| home.canonicalize().ok()), project_folders(folder));
    let root = folders.last().copied();
    let of_project = folders.iter().filter(|above| Some(**above) != home.as_deref()).map(|above| (*above, root));
    let bases = home.as_deref().map(|home| (home, None)).into_iter().chain(of_project);
    let all = bases.flat_map(|(base, root)| {
        names.iter().map(move |name| SourceFolder { folder: base.join(name), project: root.map(Path::to_owned) })
    });
    all.filter(|source| source.folder.is_dir()).collect()
}

impl SourceFolder {
    pub(crate) fn scope(&self) -> &'static str {
        if self.project.is_some() { "project" } else { "personal" }
    }

    /// Reads one of its files.
    pub(crate) fn page(&self, path: &Path) -> Result<Page, String> {
        if self.project.as_ref().is_some_and(|root| path.exists() && !is_projects_own(path, root)) {
            return Err(format!("{} links to something other than the project's own Markdown.", path.display()));
        }
        Page::load(path)
    }
}
