//! Bringing what git does not hold into a copy, so that the project's tests run there with no new install.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;

/// For installed packages, and for anything else.
const MOST_PACKAGE_BYTES: u64 = 2 << 30;
const MOST_BYTES: u64 = 256 << 20;
const LARGEST_REWRITTEN: u64 = 4 << 20;
const PACKAGE_FOLDERS: &[&str] = &["node_modules", "vendor", "bower_components", "Pods", "deps", ".yarn"];
/// A folder with one of these is a configured build, whose files hold the project's path.
const BUILD_MARKS: &[&str] = &["CMakeCache.txt", "build.ninja", "config.status", "project.assets.json"];

/// Copies `paths` from the folder `from` to `to`. Gives what the user must know of those that were not simply copied.
pub(super) fn carry_over(from: &Path, to: &Path, paths: &[PathBuf]) -> io::Result<Vec<String>> {
    let mut remarks = Vec::new();
    for path in paths {
        let source = from.join(path);
        let has = |name: &str| source.join(name).exists();
        let is_environment = has("pyvenv.cfg");
        // A build would take the user's outputs for current, and makes its own by itself.
        if source.ends_with("__pycache__") || (has("CACHEDIR.TAG") && !is_environment) {
            continue;
        }
        let holds_packages = is_environment || PACKAGE_FOLDERS.iter().any(|name| source.ends_with(name));
        let mut walk = ignore::WalkBuilder::new(&source);
        walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
        let entries = if source.is_symlink() {
            vec![source.clone()]
        } else {
            walk.build().flatten().map(|it| it.into_path()).collect()
        };
        let bytes: u64 = entries.iter().filter_map(|path| path.symlink_metadata().ok()).map(|it| it.len()).sum();
        let most = if holds_packages { MOST_PACKAGE_BYTES } else { MOST_BYTES };
        let is_too_large = bytes > most.min(cxagent_os::free_space(to)?.saturating_sub(cxagent_os::DISK_RESERVE));
        let (name, size) = (path.display(), bytes >> 20);
        if is_too_large && !holds_packages {
            remarks.push(format!("The private copy lacks {name}, which git ignores and which has {size} MiB."));
            continue;
        }
        let carrier =
            Carrier { from, to, links_files: is_too_large, is_build: BUILD_MARKS.iter().any(|name| has(name)) };
        let failures = entries.iter().filter_map(|entry| carrier.carry(entry).err().map(|error| (entry, error)));
        // What a running program has removed meanwhile is not missed.
        let failures: Vec<_> = failures.filter(|(_, error)| error.kind() != io::ErrorKind::NotFound).collect();
        if let Some((entry, error)) = failures.first() {
            remarks.push(format!(
                "The private copy lacks {} of the files in {name}, such as {}: {error}.",
                failures.len(),
                entry.display()
            ));
        } else if is_too_large {
            remarks.push(format!(
                "{name} has {size} MiB, so the private copy shares its files. Installing there is safe, but editing one changes yours too."
            ));
        }
    }
    Ok(remarks)
}

/// The files in `path` that were written after `time`. Installed packages are not looked at.
pub(super) fn written_since(path: &Path, time: SystemTime) -> impl Iterator<Item = PathBuf> + use<> {
    let is_generated = |path: &Path| {
        path.join("pyvenv.cfg").exists() || path.ends_with("node_modules") || path.ends_with("__pycache__")
    };
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false)
        .filter_entry(move |it| !(it.file_type().is_some_and(|it| it.is_dir()) && is_generated(it.path())));
    let entries = (!is_generated(path) && !path.is_symlink()).then(|| walk.build().flatten()).into_iter().flatten();
    let is_new = move |about: fs::Metadata| about.is_file() && about.modified().is_ok_and(|modified| modified > time);
    entries.filter(move |it| it.metadata().is_ok_and(is_new)).map(ignore::DirEntry::into_path)
}

struct Carrier<'a> {
    from: &'a Path,
    to: &'a Path,
    links_files: bool,
    is_build: bool,
}

impl Carrier<'_> {
    fn carry(&self, source: &Path) -> io::Result<()> {
        let moved = |path: &Path| path.strip_prefix(self.from).map_or(path.into(), |below| self.to.join(below));
        let (target, about) = (moved(source), source.symlink_metadata()?);
        if about.is_dir() {
            return fs::create_dir_all(target);
        }
        target.parent().filter(|folder| !folder.exists()).map_or(Ok(()), fs::create_dir_all)?;
        if about.is_symlink() {
            return symlink(moved(&source.read_link()?), target);
        }
        if !about.is_file() {
            return Ok(());
        }
        let may_hold_the_path = about.len() <= LARGEST_REWRITTEN && (self.is_build || points_at_the_project(source));
        let text = may_hold_the_path.then(|| fs::read(source)).transpose()?.filter(|bytes| !bytes.contains(&0));
        match text {
            Some(text) => {
                fs::write(&target, relocated(&text, self.from, self.to))?;
                fs::set_permissions(&target, about.permissions())?;
            }
            None if self.links_files => return fs::hard_link(source, target),
            None => drop(fs::copy(source, &target)?),
        }
        // Python's compiled files, and make, go by the time.
        File::open(target)?.set_modified(about.modified()?)
    }
}

/// The files by which an environment finds its interpreter, and a project that is installed as editable.
fn points_at_the_project(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"))
        || [".pth", ".egg-link", "pyvenv.cfg", "direct_url.json"].iter().any(|ending| name.ends_with(ending))
        || (name.contains("editable") && name.ends_with(".py"))
}

/// `text` with `to` for each mention of the folder `from`.
pub(super) fn relocated(text: &[u8], from: &Path, to: &Path) -> Vec<u8> {
    let [from, to] = [from, to].map(|path| path.as_os_str().as_encoded_bytes());
    let is_in_a_name =
        |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || b"-_.".contains(it) || *it >= 0x80);
    let (mut moved, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in memmem::find_iter(text, from) {
        // A compiler's flag, as in `-I/path`, is no part of a longer path.
        let word = text[..at].rsplit(|byte| !is_in_a_name(Some(byte)) && *byte != b'/').next().unwrap_or_default();
        let is_whole = !is_in_a_name(text.get(at + from.len()))
            && (word.is_empty() || word == b"//" || (word.starts_with(b"-") && !word.contains(&b'/')));
        if is_whole && !text[at..].starts_with(to) {
            moved.extend([&text[copied..at], to].concat());
            copied = at + from.len();
        }
    }
    moved.extend(&text[copied..]);
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_itself_is_replaced() {
        let moved =
            |text: &str| String::from_utf8(relocated(text.as_bytes(), Path::new("/app"), Path::new("/copy"))).unwrap();
        assert_eq!(
            moved("#!/app/.venv/bin/python -I/app file:///app '/app'"),
            "#!/copy/.venv/bin/python -I/copy file:///copy '/copy'"
        );
        for other in ["/apple /app-2 /app.old", "src/app/main.py /srv/app ./app"] {
            assert_eq!(moved(other), other);
        }
    }
}
