//! What is special about a path: inside the folder or not, secret, protected. Only names are looked at.
//! What restricts holds in any case, since some disks ignore it. What permits holds only as it is spelt.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::case::{below, fold, same_name};
use crate::disk::Disk;
use crate::wildcard::text_fits;

const SECRET_NAMES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    "*.env",
    ".envrc",
    ".dev.vars",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.key",
    "*.p8",
    "*.p12",
    "*.pfx",
    "*.ppk",
    "*.jks",
    "*.keystore",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
];
/// A name with one of these words in it is a template, or the public half of a key.
const PUBLIC_WORDS: &[&str] = &["example", "sample", "template", "dist", "defaults", "pub"];
/// A `.pem` file with one of these words in its name holds certificates.
const CERTIFICATE_WORDS: &[&str] =
    &["ca", "cacert", "cert", "certs", "chain", "fullchain", "bundle", "roots", "public"];

/// Credentials in the home folder.
pub(crate) const HOME_SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".docker/config.json",
    ".config/gcloud",
    ".config/gh",
    ".config/doctl",
    ".config/rclone",
    ".config/git/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".terraform.d/credentials.tfrc.json",
    ".local/share/keyrings",
    ".password-store",
    ".vault-token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
];

pub(crate) const GIT: &str = "git's own data, config or hooks";
const SETTINGS: &str = "an agent's settings";
const START_UP: &str = "a shell start-up file";

/// Protected wherever they are, with all that is in them.
const PROTECTED_NAMES: &[(&str, &[&str])] = &[
    (GIT, &[".git", ".gitconfig", ".githooks", ".husky"]),
    (SETTINGS, &[".cxagent", ".mcp.json"]),
    (START_UP, &[".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".envrc"]),
    (START_UP, &[".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".kshrc", ".cshrc", ".tcshrc"]),
];
/// Protected in the folder with the first name.
const PROTECTED_PAIRS: &[(&str, &str, &str)] = &[
    (".claude", "settings*.json", SETTINGS),
    (".claude", "hooks", SETTINGS),
    (".config", "git", GIT),
    (".config", "fish", START_UP),
    (".config", "autostart", START_UP),
    (".config", "systemd", START_UP),
];

/// The folders that decide what a path is. All are real paths.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    /// Where the agent works.
    pub(crate) folder: PathBuf,
    /// Where the session began. It differs from `folder` for an agent in a worktree.
    pub(crate) project: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// cxagent's config and data.
    pub(crate) own: [PathBuf; 2],
    /// Read as if they were inside.
    pub(crate) readable: Vec<PathBuf>,
    /// Read and written as if they were inside, since `/add-dir`.
    pub(crate) added: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn with_links_followed(&self, disk: &Disk) -> Self {
        Self {
            folder: disk.real(&self.folder),
            project: disk.real(&self.project),
            home: self.home.as_deref().map(|home| disk.real(home)),
            own: self.own.each_ref().map(|own| disk.real(own)),
            readable: self.readable.clone(),
            added: self.added.clone(),
        }
    }

    pub(crate) fn is_inside(&self, real: &Path) -> bool {
        real.starts_with(&self.folder)
    }

    pub(crate) fn is_writable(&self, real: &Path) -> bool {
        self.is_inside(real) || self.added.iter().any(|folder| real.starts_with(folder))
    }

    pub(crate) fn is_readable(&self, real: &Path) -> bool {
        self.is_writable(real) || real.starts_with(&self.project) || self.is_lent(real)
    }

    fn is_lent(&self, real: &Path) -> bool {
        self.readable.iter().any(|folder| real.starts_with(folder))
    }

    /// A working folder that lies in one of cxagent's own, as a worktree may, is not part of it.
    fn is_own(&self, path: &Path) -> bool {
        let holds_folder = |own: &Path| self.folder != own && self.folder.starts_with(own);
        self.own.iter().any(|own| below(path, own).is_some() && !(self.is_inside(path) && holds_folder(own)))
    }

    /// Whether all that is at or below `path` is secret.
    pub(crate) fn is_secret_place(&self, path: &Path) -> bool {
        let in_home = self.home.as_ref().and_then(|home| below(path, home));
        in_home.is_some_and(|rest| HOME_SECRETS.iter().any(|secret| below(rest, secret).is_some()))
            || (self.is_own(path) && !self.is_lent(path))
            || (path.starts_with("/proc") && path.ends_with("environ"))
    }

    /// Why a write to `path` always asks, if it does.
    pub(crate) fn protection(&self, path: &Path) -> Option<&'static str> {
        if self.is_own(path) {
            return Some("cxagent's own config or data");
        }
        if self.home.as_ref().is_some_and(|home| below(path, home.join(".ssh")).is_some()) {
            return Some("ssh's keys or config");
        }
        // A worktree may be kept below a protected name; anything else that lies there is protected.
        let in_worktree = self.folder != self.project || self.folder.iter().any(|name| name == "worktrees");
        let judged = path.strip_prefix(&self.folder).ok().filter(|_| in_worktree).unwrap_or(path);
        let mut parent = OsStr::new("");
        judged.iter().find_map(|name| protected_name(std::mem::replace(&mut parent, name), name))
    }

    /// `path` as the user would write it.
    pub(crate) fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.folder) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            Ok(rest) => rest.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }
}

/// The protected paths that a folder may hold, relative to it.
pub(crate) fn usual_protected_paths() -> impl Iterator<Item = (PathBuf, &'static str)> {
    let names = PROTECTED_NAMES.iter().flat_map(|(why, names)| names.iter().map(|name| (PathBuf::from(name), *why)));
    let pairs = PROTECTED_PAIRS.iter().map(|(folder, name, why)| (Path::new(folder).join(name.replace('*', "")), *why));
    names.chain(pairs).chain([(".claude/settings.local.json".into(), SETTINGS)])
}

pub(crate) fn protected_name(parent: &OsStr, name: &OsStr) -> Option<&'static str> {
    let by_name = PROTECTED_NAMES.iter().find(|(_, names)| names.iter().any(|known| same_name(name, known.as_ref())));
    by_name.map(|(why, _)| *why).or_else(|| {
        let mut pairs = PROTECTED_PAIRS.iter().filter(|(folder, ..)| same_name(parent, folder.as_ref()));
        pairs.find(|(_, known, _)| text_fits(known, &fold(&name.to_string_lossy()))).map(|(.., why)| *why)
    })
}

/// Whether a file with the name that `path` ends in usually holds secrets.
pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = fold(&name);
    let has_word = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    if name.ends_with(".pem") {
        let is_key = name.contains("priv") || (name.contains("key") && !has_word(&["public", "pub"]));
        return is_key || !(has_word(CERTIFICATE_WORDS) || has_word(PUBLIC_WORDS));
    }
    SECRET_NAMES.iter().any(|pattern| text_fits(pattern, &name)) && !has_word(PUBLIC_WORDS)
}
