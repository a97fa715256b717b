//! Everything that a session is equipped with, in order. `doctor` goes through the same list.

use std::sync::Arc;

use agent_core::{Extension, Session, SessionBuilder, Store};
use async_trait::async_trait;
use cxagent_os::Spawner;
use cxagent_sessions::{Log, Sessions, Switch, Undo, UndoLimits};

use crate::Error;
use crate::safeguards::Safeguards;
use crate::start::Parts;

/// Extensions open in the order of this list and close in reverse. Each feature reads its part of the config here,
/// and nothing runs until the session starts.
pub(crate) fn equip(
    builder: SessionBuilder,
    parts: &Parts,
    log: &Arc<Log>,
    switch: Arc<dyn Switch>,
    needs_setup: bool,
) -> Result<SessionBuilder, Error> {
    let sessions = Sessions::new(&parts.folders.data);
    let scratch = sessions.scratch_folder(&log.id());
    let undo = Undo::new(log, UndoLimits::default());
    let safeguards = Safeguards::new(parts, undo.clone())?;
    crate::left_out::check(parts)?;

    let builder = builder.extension(Arc::new(ChildReaper(parts.spawner.clone())));
    // Trust comes before a model, and consent before all that a project may add.
    let builder = parts.policy.equip(builder);
    let builder = parts.models.equip(builder, needs_setup);
    let builder = builder.extension(parts.project.clone()).extension(parts.settings.clone());
    let builder = cxagent_tools::equip(builder, parts.tool_options(&scratch));
    let builder = crate::web::equip(builder, parts)?;
    #[cfg(feature = "plugins")]
    let (builder, edit_checker) = crate::plugins::equip(builder, parts)?;
    #[cfg(feature = "mcp")]
    let builder = crate::mcp::equip(builder, parts, scratch)?;
    let builder = crate::hooks::equip(builder, parts, log)?;
    // After hooks, which may reformat what a tool wrote, and before whatever reads a turn's changed files.
    let builder = undo.equip(builder);
    #[cfg(feature = "plugins")]
    let builder = builder.extension(edit_checker);
    let builder = safeguards.equip(builder, parts);
    let builder = crate::workers::equip(builder, parts)?;
    let builder = crate::walk_away::equip(builder, parts, undo.clone(), safeguards.clone())?;
    let builder = crate::skills::equip(builder, parts);
    let builder = crate::schedule::equip(builder, parts, safeguards.limiter.clone());
    let mut others = cxagent_sessions::OtherAgents::default();
    others.claude = parts.folders.claude();
    others.codex = parts.folders.of_other_agent("CODEX_HOME", ".codex");
    others.dotnet = Some(parts.folders.config.clone());
    let builder = sessions.equip(builder, switch.clone()).command(sessions.import_command(others, switch));
    let policy = parts.policy.clone();
    let builder = builder
        .command(undo.commit_command(parts.spawner.clone(), move || policy.is_trusted()))
        .command(parts.policy.add_dir_command())
        .command(Arc::new(crate::status::StatusCommand::new(parts, log)))
        .command(Arc::new(crate::web_server::WebCommand::new(parts)))
        .command(Arc::new(crate::doctor::DoctorCommand(parts.options.clone())));
    let builder = crate::settings::equip(builder, parts, safeguards);
    let builder = crate::control::equip(builder.extension(parts.keys.clone()), parts);
    let builder = crate::survey::equip(builder, parts);
    crate::notifications::equip(builder, parts)
}

/// The part of that list which one of several attempts gets. It asks for no consent, starts no server and has no workers.
pub(crate) fn equip_attempt(
    builder: SessionBuilder,
    parts: &Parts,
    log: &Arc<Log>,
    undo: Undo,
    safeguards: &Safeguards,
) -> Result<SessionBuilder, Error> {
    let scratch = Sessions::new(&parts.folders.data).scratch_folder(&log.id());
    let builder = cxagent_tools::equip(builder, parts.tool_options(&scratch));
    let builder = crate::web::equip(builder, parts)?;
    let builder = parts.hooks.for_log(log.path(), log.transcript_path()).equip(builder);
    let builder = safeguards.equip_attempt(undo.equip(builder), parts, undo.clone());
    let builder = parts.models.equip_with_budget(parts.copies.equip_without_tools(builder));
    Ok(crate::control::equip(crate::skills::equip(builder, parts).extension(parts.keys.clone()), parts))
}

/// Ends every child that is left. It is the first extension, so it closes last.
struct ChildReaper(Spawner);

#[async_trait]
impl Extension for ChildReaper {
    async fn closing(&self, _: &Session) {
        self.0.shutdown().await;
    }
}
