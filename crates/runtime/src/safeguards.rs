//! What lets a user hand over a long job: plans, checks, limits, secrets and memory.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_core::{Extension, Level, Mode, Session, SessionBuilder};
use async_trait::async_trait;
use cxagent_sessions::{Original, Undo};
use cxagent_tools::{ChangeFinder, CheckSource, FileState, Limiter, Limits, Originals, ProofSetting, Verifier};
use sha2::{Digest, Sha256};

use crate::config::{ConfigError, Document, keys};
use crate::folders::project_folders;
use crate::project::Project;
use crate::start::Parts;

/// The parts that `/settings` can change under way.
#[derive(Clone)]
pub(crate) struct Safeguards {
    pub(crate) limiter: Limiter,
    pub(crate) verifier: Verifier,
    /// The setting of `--require-proof` or else of the project, which goes before that of the user's config.
    proof: Arc<OnceLock<ProofSetting>>,
}

impl Safeguards {
    pub(crate) fn new(parts: &Parts, undo: Undo) -> Result<Self, ConfigError> {
        let verifier = new_verifier(parts, undo);
        verifier.name_check(CheckSource::ThisRun, parts.options.verify.as_deref());
        let proof = if parts.options.require_proof { ProofSetting::Always.into() } else { OnceLock::new() };
        let safeguards = Self { limiter: Limiter::new(Limits::default()), verifier, proof: Arc::new(proof) };
        safeguards.follow(&parts.config.document)?;
        Ok(safeguards)
    }

    /// It must come after undo, which completes a turn's changed files, and after hooks, which may change a call.
    pub(crate) fn equip(&self, builder: SessionBuilder, parts: &Parts) -> SessionBuilder {
        let auto = parts.config.classifier.as_ref().map(|_| Mode::Auto);
        let modes = [Mode::AcceptEdits, Mode::AlwaysAsk].into_iter().chain(auto).collect();
        let builder = self.limiter.equip(cxagent_tools::equip_planning(builder, modes));
        let builder = builder.extension(Arc::new(ProjectCheck(parts.project.clone(), self.clone())));
        let builder = cxagent_tools::equip_secrets(self.verifier.equip(builder));
        if parts.options.bare {
            return builder;
        }
        cxagent_tools::equip_memory(
            builder,
            project_data(parts).join("memory.md"),
            parts.folders.config.join("memory.md"),
        )
    }

    /// The same limits and the same check, with a verdict of its own.
    pub(crate) fn equip_attempt(&self, builder: SessionBuilder, parts: &Parts, undo: Undo) -> SessionBuilder {
        let verifier = new_verifier(parts, undo);
        verifier.name_check(CheckSource::ThisRun, Some(&self.verifier.active_check().unwrap_or_default()));
        verifier.take_goal_from(&self.verifier);
        // The proof is what chooses among them, however long it takes.
        let is_off = self.verifier.proof_setting() == ProofSetting::Never;
        verifier.set_proof(if is_off { ProofSetting::Never } else { ProofSetting::Always });
        cxagent_tools::equip_secrets(verifier.equip(self.limiter.equip_worker(builder)))
    }

    /// Takes the limits and the check from the user's config.
    pub(crate) fn follow(&self, config: &Document) -> Result<(), ConfigError> {
        self.limiter.set(read_limits(config)?);
        let proof = read_proof(config)?;
        self.verifier.set_proof(self.proof.get().copied().or(proof).unwrap_or_default());
        self.verifier.name_check(CheckSource::UserConfig, read_check(config)?);
        Ok(())
    }

    /// Whether a check that was named elsewhere goes before that of the user's config.
    pub(crate) fn is_check_overruled(&self) -> bool {
        self.verifier.check().is_some_and(|(source, _)| source > CheckSource::UserConfig)
    }
}

fn new_verifier(parts: &Parts, undo: Undo) -> Verifier {
    let verifier = Verifier::new(Arc::new(Snapshots(undo)), project_data(parts).join("check.json"));
    let policy = parts.policy.clone();
    verifier.allow_views(parts.folders.data.join("views"), move |overlay| policy.confinement_with(overlay));
    verifier
}

fn read_limits(config: &Document) -> Result<Limits, ConfigError> {
    let mut limits = Limits::default();
    let Some(table) = config.top().limits()? else { return Ok(limits) };
    limits.tool_calls = table.tool_calls()?.unwrap_or(limits.tool_calls);
    limits.tool_time = table.tool_minutes()?.map_or(limits.tool_time, |minutes| Duration::from_secs(minutes * 60));
    limits.soft_tokens = table.soft_tokens()?.filter(|tokens| *tokens > 0);
    limits.hard_tokens = table.hard_tokens()?.filter(|tokens| *tokens > 0);
    if limits.soft_tokens.zip(limits.hard_tokens).is_some_and(|(soft, hard)| soft >= hard) {
        table.0.warn("softTokens is not below hardTokens, so a turn will stop with no chance to wrap up.");
    }
    Ok(limits)
}

/// The command is taken as written: its variables are the shell's to fill in.
fn read_check(config: &Document) -> Result<Option<&str>, ConfigError> {
    let Some(entry) = config.top().verify() else { return Ok(None) };
    if let Ok(command) = entry.literal() {
        return Ok(Some(command));
    }
    keys::Verify::of(&entry)?.command()
}

fn read_proof(config: &Document) -> Result<Option<ProofSetting>, ConfigError> {
    let setting = config.top().verify().map_or(Ok(None), |entry| keys::Verify(entry).proof())?;
    Ok(setting.map(|setting| match setting {
        keys::ProofSetting::Auto => ProofSetting::Auto,
        keys::ProofSetting::Always => ProofSetting::Always,
        keys::ProofSetting::Never => ProofSetting::Never,
    }))
}

/// Our own folder for this project. It is outside the project, so that a repository cannot bring its own.
pub(crate) fn project_data(parts: &Parts) -> PathBuf {
    let root = project_folders(&parts.folder).last().unwrap_or(&parts.folder);
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).take(40).collect();
    let hash = Sha256::digest(root.as_os_str().as_encoded_bytes());
    let hash: String = hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    parts.folders.data.join("projects").join(format!("{name}-{hash}"))
}

struct Snapshots(Undo);

#[async_trait]
impl ChangeFinder for Snapshots {
    async fn changed_so_far(&self, session: &Session) -> Vec<PathBuf> {
        self.0.changed_so_far(session).await
    }

    async fn originals(&self, session: &Session, paths: &[PathBuf]) -> Originals {
        let wanted: HashSet<_> = paths.iter().cloned().collect();
        let saved = self.0.originals_of(session, move |path| wanted.contains(path)).await;
        let state = |original| match original {
            Original::Absent => FileState::Absent,
            Original::File { bytes, mode } => FileState::File { bytes, mode },
            Original::Link(target) => FileState::Link(target),
            _ => FileState::Unknown,
        };
        let mut originals = Originals::default();
        originals.files = saved.files.into_iter().map(|(path, original)| (path, state(original))).collect();
        originals.is_complete = saved.complete;
        originals
    }
}

/// Takes the project's check once the user has agreed to its settings.
struct ProjectCheck(Arc<Project>, Safeguards);

#[async_trait]
impl Extension for ProjectCheck {
    async fn opened(&self, session: &Session) {
        let Some(config) = self.0.agreed() else { return };
        let Safeguards { verifier, proof: chosen, .. } = &self.1;
        match read_check(config).and_then(|command| Ok((command, read_proof(config)?))) {
            Ok((command, proof)) => {
                verifier.name_check(CheckSource::ProjectConfig, command);
                proof.into_iter().for_each(|proof| verifier.set_proof(*chosen.get_or_init(|| proof)));
            }
            Err(error) => session.passing_notice(Level::Error, format!("{error} The project's check is not used.")),
        }
        config.take_warnings().into_iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
    }
}
