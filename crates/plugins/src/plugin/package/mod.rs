//! A plugin as files: its sidecar, its library, and the folder that is its identity. Nothing here runs its code.

pub(crate) mod identity;
pub(crate) mod manifest;
mod names;

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};

use cxagent_os::read_settings_text;
use manifest::{Kind, Manifest};
pub(crate) use names::Name;

use super::{ClaudePlugin, Problems, claude};

pub(crate) const SIDECAR_SUFFIX: &str = ".plugin.json";
const LIBRARY_EXTENSIONS: [&str; 3] = ["so", "dylib", "dll"];

#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub(crate) folder: PathBuf,
    /// The name that the sidecar and the library share.
    pub(crate) stem: String,
    /// The library's name; for a plugin of instructions alone, the sidecar's.
    pub(crate) file: String,
    pub(crate) manifest: Manifest,
    /// What it brings, if it was written for Claude Code.
    pub(crate) claude: Option<std::sync::Arc<ClaudePlugin>>,
}

impl Package {
    /// The plugin that a config entry's `file` leads to.
    pub(crate) fn open(file: &Path) -> Result<Self, Problems> {
        let (package, problems) = Self::inspect(file)?;
        problems.or(package)
    }

    /// As much of the plugin as can be read, with what is wrong. `file` is its library or its sidecar.
    pub(crate) fn inspect(file: &Path) -> Result<(Self, Problems), Problems> {
        let folder = file.parent().unwrap_or(Path::new(".")).to_owned();
        let given = name_of(file);
        let stem = stem_of(&given).to_owned();
        let sidecar = folder.join(format!("{stem}{SIDECAR_SUFFIX}"));
        let text = read_settings_text(&sidecar).map_err(|error| Problems::one("sidecar", error.to_string()))?;
        if let Some(manifest) = claude::manifest_in_sidecar(&text) {
            let package = manifest.and_then(|manifest| Self::for_claude_code(&folder, manifest));
            return package.map(|package| (package, Problems::default())).map_err(|why| Problems::one("plugin", why));
        }
        let unusable = |why| Problems::one("sidecar", format!("{} is not valid JSON: {why}", sidecar.display()));
        let (manifest, mut problems) = Manifest::parse(&text).map_err(unusable)?;
        let file = match given.ends_with(SIDECAR_SUFFIX) {
            true => library_beside(&folder, &stem, manifest.kind).unwrap_or(given),
            false => given,
        };
        let package = Self { folder, stem, file, manifest, claude: None };
        problems.append(package.library_problems());
        Ok((package, problems))
    }

    /// The same plugin in a copy of its folder.
    pub(crate) fn in_copy(&self, copy: &Path) -> Result<Self, String> {
        match &self.claude {
            Some(plugin) if !self.library().exists() => Self::for_claude_code(copy, plugin.manifest().clone()),
            _ => Self::open(&copy.join(&self.file)).map_err(|problems| problems.to_string()),
        }
    }
    /// How its library is loaded; `None` if it has none.
    pub(crate) fn kind(&self) -> Option<Kind> {
        let by_name = if matches!(self.extension().as_str(), "so" | "dylib") { Kind::Native } else { Kind::Managed };
        (!self.file.ends_with(SIDECAR_SUFFIX)).then(|| self.manifest.kind.unwrap_or(by_name))
    }

    pub(crate) fn library(&self) -> PathBuf {
        self.folder.join(&self.file)
    }

    pub(crate) fn readme(&self) -> Option<String> {
        let path = files_in(&self.folder).into_iter().find(|path| name_of(path).eq_ignore_ascii_case("README.md"))?;
        read_settings_text(&path).ok()
    }

    /// Where it would take a name that is not free. `holder` says who has a tool's or a command's name.
    pub(crate) fn clashes(&self, holder: impl Fn(Name<'_>) -> Option<String>) -> Problems {
        let tools = self.manifest.tools.iter().map(|tool| (&tool.field, Name::Tool(&tool.name)));
        let commands = self.manifest.commands.iter().map(|command| (&command.field, Name::Command(&command.name)));
        let mut problems = Problems::default();
        for (field, name) in tools.chain(commands) {
            if let Some(holder) = holder(name).or_else(|| name.is_built_in().then(|| "cxagent".into())) {
                problems.add(format!("{field}.name"), format!("{name} is taken by {holder}. It needs another name"));
            }
        }
        problems
    }

    fn extension(&self) -> String {
        self.file.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
    }

    fn library_problems(&self) -> Problems {
        let Self { manifest, stem, file, folder, .. } = self;
        let mut problems = Problems::default();
        let needs_code = !manifest.tools.is_empty() || !manifest.commands.is_empty() || manifest.client;
        match (self.kind(), self.extension().as_str()) {
            (None, _) if needs_code || manifest.prompt_text().is_none() => {
                let extension = if manifest.kind == Some(Kind::Managed) { "dll" } else { DLL_EXTENSION };
                let way_out = match needs_code {
                    true => "Build it, and give the folder that holds both the library and the sidecar",
                    false => "A plugin with no library needs 'instructions'",
                };
                problems.add("file", format!("there is no {stem}.{extension} in {}. {way_out}", folder.display()));
            }
            (Some(Kind::Managed), "so" | "dylib") => {
                problems.add("kind", format!("a managed plugin is a .dll, and {file} is not"));
            }
            // A native `.dll` is for Windows. Its sidecar is sound wherever it is read, and loading it says the rest.
            (Some(Kind::Native | Kind::Rust), extension) if !LIBRARY_EXTENSIONS.contains(&extension) => {
                problems.add("kind", format!("a native plugin is a .so, .dylib or .dll, and {file} is not"));
            }
            _ => {}
        }
        problems
    }
}

/// The one sidecar of a plugin's folder.
pub(crate) fn only_sidecar(folder: &Path) -> Result<PathBuf, Problems> {
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let found = sidecars_in(&folder);
    let message = match found.as_slice() {
        [only] => return Ok(only.clone()),
        [] => format!("{} holds no <name>{SIDECAR_SUFFIX}. Give the folder with the built plugin", folder.display()),
        several => {
            let names: Vec<_> = several.iter().map(|path| name_of(path)).collect();
            format!("{} holds {}. Give each plugin a folder of its own", folder.display(), names.join(" and "))
        }
    };
    Err(Problems::one("sidecar", message))
}

pub(crate) fn sidecars_in(folder: &Path) -> Vec<PathBuf> {
    files_in(folder).into_iter().filter(|path| name_of(path).ends_with(SIDECAR_SUFFIX)).collect()
}

/// What a folder holds, in order, without what is hidden.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(|path| !name_of(path).starts_with('.')).collect();
    paths.sort();
    paths
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn stem_of(file: &str) -> &str {
    file.strip_suffix(SIDECAR_SUFFIX).or_else(|| file.rsplit_once('.').map(|(stem, _)| stem)).unwrap_or(file)
}

fn library_beside(folder: &Path, stem: &str, kind: Option<Kind>) -> Option<String> {
    let likeliest = if kind == Some(Kind::Managed) { "dll" } else { DLL_EXTENSION };
    let mut names = [likeliest].into_iter().chain(LIBRARY_EXTENSIONS).map(|extension| format!("{stem}.{extension}"));
    names.find(|name| folder.join(name).is_file())
}
