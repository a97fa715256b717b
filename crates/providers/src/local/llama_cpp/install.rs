//! Finds `llama-server`, or installs it.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner, find_program};

use super::download::lock;
use super::machine::Machine;
use super::release::{self, Build, TAG};
use super::server_folder::last_words;
use super::{LocalOptions, Offer, StartError, StartHandler, announce, cannot, size};

const PROGRAM: &str = "llama-server";
const INSTALL_PATIENCE: Duration = Duration::from_secs(3600);
const VERSION_PATIENCE: Duration = Duration::from_secs(120);
const BY_HAND: &str = "Install llama.cpp yourself, so that llama-server is on the PATH.";

pub(super) enum Program {
    Here(PathBuf),
    /// An installation into this folder that was agreed to, and the ways that are left if it fails.
    Agreed(PathBuf, InstallMethod, Vec<InstallMethod>),
}

/// Each has the path of its package manager.
pub(super) enum InstallMethod {
    Release(Build),
    Homebrew(PathBuf),
    Conda(PathBuf),
}

impl Program {
    /// Asks if it is missing. Nothing is installed yet.
    pub(super) async fn locate(
        options: &LocalOptions,
        machine: &Machine,
        handler: &dyn StartHandler,
    ) -> Result<Self, StartError> {
        let installed = || link_in(options.folder.as_ref()?).canonicalize().ok();
        if let Some(missing) = options.server.as_ref().filter(|program| !program.is_file()) {
            return Err(format!("There is no program {}. Fix the provider's `server`.", missing.display()).into());
        }
        if let Some(program) = options.server.clone().or_else(|| find_program(PROGRAM)).or_else(installed) {
            return Ok(Self::Here(program));
        }
        let mut ways: Vec<_> = release::builds(OS, ARCH, machine).into_iter().map(InstallMethod::Release).collect();
        ways.extend(find_program("brew").map(InstallMethod::Homebrew));
        ways.extend(["micromamba", "mamba", "conda"].into_iter().find_map(find_program).map(InstallMethod::Conda));
        match &options.folder {
            Some(folder) if !ways.is_empty() => {
                Self::ask(folder.clone(), ways, "It runs the model, and this machine lacks it.", handler).await
            }
            _ => Err(format!("{PROGRAM} was not found. {BY_HAND}").into()),
        }
    }

    async fn ask(
        folder: PathBuf,
        mut ways: Vec<InstallMethod>,
        why: &str,
        handler: &dyn StartHandler,
    ) -> Result<Self, StartError> {
        let offer = Offer {
            question: "Install llama.cpp?".into(),
            explanation: format!("{why}\nllama.cpp is kept in {}.", folder.display()),
            choices: ways.iter().map(InstallMethod::describe).collect(),
        };
        let chosen = ways.remove(offer.put_to(handler).await?);
        Ok(Self::Agreed(folder, chosen, ways))
    }

    pub(super) async fn install(
        mut self,
        spawner: &Spawner,
        handler: &dyn StartHandler,
    ) -> Result<PathBuf, StartError> {
        let mut failures = Vec::new();
        loop {
            let (folder, way, others) = match self {
                Self::Here(program) => return Ok(program),
                Self::Agreed(folder, way, others) => (folder, way, others),
            };
            let failure = match way.install(&folder, spawner, handler).await {
                Ok(program) => return Ok(program),
                Err(failure) => failure,
            };
            let next = if others.is_empty() { None } else { Self::ask(folder, others, &failure, handler).await.ok() };
            failures.push(failure);
            self = next.ok_or_else(|| format!("{}\n{BY_HAND}", failures.join("\n")))?;
        }
    }
}

/// Made last, so it stands for an installation that is whole and has run.
fn link_in(folder: &Path) -> PathBuf {
    folder.join(format!("{PROGRAM}-{TAG}"))
}

impl InstallMethod {
    fn describe(&self) -> (String, String) {
        match self {
            Self::Release(build) => (
                format!("llama.cpp's {} build", build.backend),
                format!("{} to download, official release {TAG}", size(build.bytes())),
            ),
            Self::Homebrew(_) => ("Homebrew's llama.cpp".into(), "runs brew install, in Homebrew's own folder".into()),
            Self::Conda(_) => ("conda-forge's llama.cpp".into(), "a larger download; slower without a GPU".into()),
        }
    }

    async fn install(&self, folder: &Path, spawner: &Spawner, handler: &dyn StartHandler) -> Result<PathBuf, String> {
        cxagent_os::create_private_dir(folder).map_err(cannot("create", folder))?;
        let (_lock, link) = (lock(&folder.join(".lock"), "llama.cpp", handler).await?, link_in(folder));
        if let Ok(program) = link.canonicalize() {
            return Ok(program);
        }
        announce(handler, format!("Installing {}", self.describe().0));
        let program = match self {
            Self::Release(build) => {
                let place = folder.join(format!("{TAG}-{}", build.backend.to_lowercase()));
                build.install(&release::address(), &place, handler).await?;
                place.join(PROGRAM)
            }
            Self::Homebrew(brew) => {
                run(spawner, brew, &["install".as_ref(), "llama.cpp".as_ref()], INSTALL_PATIENCE).await?;
                brew.with_file_name(PROGRAM)
            }
            Self::Conda(conda) => {
                let place = folder.join("conda");
                // What a stopped attempt left is refused as a prefix.
                let _ = tokio::fs::remove_dir_all(&place).await;
                let words =
                    ["create", "--yes", "--override-channels", "--channel", "conda-forge", "llama.cpp", "--prefix"];
                let arguments: Vec<_> = words.map(Path::new).into_iter().chain([&*place]).collect();
                run(spawner, conda, &arguments, INSTALL_PATIENCE).await?;
                place.join("bin").join(PROGRAM)
            }
        };
        // A build may need a newer system, or a library that this one lacks.
        run(spawner, &program, &["--version".as_ref()], VERSION_PATIENCE).await?;
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(&program, &link).map_err(cannot("write", &link))?;
        Ok(program)
    }
}

async fn run(spawner: &Spawner, program: &Path, arguments: &[&Path], patience: Duration) -> Result<(), String> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir("/");
    let finished = spawner.run(command, RunOptions::new(patience)).await.map_err(cannot("run", program))?;
    let name = program.file_name().unwrap_or_default().display();
    match finished.status {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            let output = [finished.stdout, finished.stderr].concat();
            Err(format!("{name} failed ({status}):\n{}", last_words(&String::from_utf8_lossy(&output))))
        }
        None => Err(format!("{name} did not finish.")),
    }
}
