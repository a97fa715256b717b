//! Where cxagent keeps its files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{ConfigError, Error};

/// cxagent's own folders. Neither need exist yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Folders {
    /// Holds `config.json` and `plugins`. It is shared with the .NET cxagent.
    pub config: PathBuf,
    /// Holds sessions, trust, rules and logs.
    pub data: PathBuf,
    /// The user's home, if they have one.
    pub home: Option<PathBuf>,
}

impl Folders {
    /// The XDG folders, or `config_dir` for both.
    ///
    /// # Errors
    /// If there is no home folder to put them in.
    pub fn locate(config_dir: Option<&Path>) -> Result<Self, Error> {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        if let Some(both) = config_dir {
            let both = std::path::absolute(both)?;
            if both.exists() && !both.is_dir() {
                let problem = format!("--config-dir takes a folder, and {} is a file.", both.display());
                return Err(Error::Usage(problem));
            }
            return Ok(Self { config: both.clone(), data: both, home });
        }
        let under = |variable: &str, default: &str| {
            let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            let base = chosen.or_else(|| Some(home.as_ref()?.join(default)));
            let homeless = || Error::Usage("There is no home folder. Set HOME, or pass --config-dir.".into());
            base.map(|base| base.join("cxagent")).ok_or_else(homeless)
        };
        Ok(Self { config: under("XDG_CONFIG_HOME", ".config")?, data: under("XDG_DATA_HOME", ".local/share")?, home })
    }

    /// Where another agent keeps the user's files: in the folder that `variable` names, or else in `name` in the home.
    pub(crate) fn of_other_agent(&self, variable: &str, name: &str) -> Option<PathBuf> {
        let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.or_else(|| self.home.as_ref().map(|home| cxagent_os::real_path(home).unwrap_or(home.clone()).join(name)))
    }

    pub(crate) fn claude(&self) -> Option<PathBuf> {
        self.of_other_agent("CLAUDE_CONFIG_DIR", ".claude")
    }
    /// The user's config file.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.json")
    }
}

/// `path` with a leading `~` expanded, made absolute from `base`.
pub(crate) fn expand_path(path: &str, base: &Path) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}

/// The folders in which a project's own files are looked for: `folder`, then those above it up to its repository's root.
pub(crate) fn project_folders(folder: &Path) -> impl Iterator<Item = &Path> {
    let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    folder.ancestors().take_while(move |above| above.starts_with(root))
}

pub(crate) fn project_root(folder: &Path) -> &Path {
    project_folders(folder).last().unwrap_or(folder)
}
/// The nearest file with this name in the [`project_folders`]. It may hold deny rules or hooks, so a folder that cannot
/// be looked into is an error, and never "no such file".
pub(crate) fn find_project_file(folder: &Path, name: &str) -> Result<Option<PathBuf>, ConfigError> {
    let exists = |path: &Path| match path.metadata() {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(false),
        Err(error) => Err(ConfigError(format!("Cannot read {}: {error}", path.display()))),
    };
    let mut depth = 0;
    for (steps, above) in folder.ancestors().enumerate() {
        if exists(&above.join(".git"))? {
            depth = steps;
            break;
        }
    }
    for path in folder.ancestors().take(depth + 1).map(|above| above.join(name)) {
        if exists(&path)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use cxagent_testkit::faults;

    #[test]
    fn a_projects_file_is_found_or_the_search_fails() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("a/b");
        fs::create_dir_all(&folder).unwrap();
        for name in [".git", ".mcp.json"] {
            fs::write(root.path().join(name), "").unwrap();
        }
        faults::each(|trial| match trial.run(root.path(), || super::find_project_file(&folder, ".mcp.json")) {
            Ok(found) => assert_eq!(found, Some(root.path().join(".mcp.json")), "{trial}"),
            Err(error) => assert!(!trial.is_healthy() && error.0.starts_with("Cannot read"), "{trial}"),
        });
    }
}
