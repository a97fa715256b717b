//! The built-in tools of cxagent, with the extensions and slash commands that belong to them.
//!
//! [`equip`] adds files, search, the shell with background jobs, the checklist, questions and `@` mentions to a
//! session. The rest come one by one: [`equip_web`], [`equip_workers`], [`equip_skills`], [`equip_commands`],
//! [`equip_planning`], [`equip_secrets`], [`equip_memory`], [`Verifier`] and [`Limiter`].

mod ask_user;
mod code;
mod commands;
mod copies;
mod files;
mod found;
mod front_matter;
mod instructions;
mod limits;
mod listing;
mod look_alikes;
mod memory;
mod mentions;
mod other_agents;
mod overview;
mod paths;
mod plan;
mod search;
mod secrets;
mod shell;
mod skills;
mod support;
mod todo;
mod user_commands;
mod user_files;
mod verify;
mod web;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::SessionBuilder;
use cxagent_os::{Confinement, Spawner};

pub use copies::{Changes, Copies, Landing, PrivateCopy, current_copy, enter_copy, leave_copy};
pub use files::image::scale_image;
pub use found::{Found, FoundKind};
pub use instructions::InstructionFiles;
pub use limits::{Limiter, Limits};
pub use memory::equip_memory;
pub use other_agents::ChatCommands;
pub use plan::equip_planning;
pub use secrets::{equip_secrets, mask_values};
pub use shell::jobs::{Job, JobEnd, Jobs};
pub use shell::variables::set_command_variables;
pub use skills::equip_skills;
pub use user_commands::equip_commands;
pub use user_files::{FileHooks, PluginFiles, UserFiles, UserFolders};
pub use verify::{ChangeFinder, CheckSource, FileState, Originals, ProofSetting, ScratchView, Verifier};
pub use web::{SearchEngine, equip_web, read_pdf_if_asked};
pub use workers::{ConfiguredAgent, WorkerConfig, WorkerOptions, equip_workers};

/// What the tools need from the program that hosts them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Starts every command.
    pub spawner: Spawner,
    /// This session's own folder for long command output, which the gate should let the model read. It is created
    /// when it is first needed, and removed with all that it holds when the session closes.
    pub scratch_folder: PathBuf,
    /// The sandbox for the model's commands, if there is one.
    pub confinement: Option<Arc<dyn Confinement>>,
    /// Where the index of the code is kept between sessions. With `None`, each session builds its own.
    pub index_folder: Option<PathBuf>,
}

impl Options {
    /// Options with no sandbox.
    pub fn new(spawner: Spawner, scratch_folder: PathBuf) -> Self {
        Self { spawner, scratch_folder, confinement: None, index_folder: None }
    }

    fn sandbox(&self) -> Option<Arc<dyn Confinement>> {
        self.confinement.clone().filter(|confinement| confinement.is_on())
    }
}

/// Adds the built-in tools, with their extensions and slash commands.
pub fn equip(builder: SessionBuilder, options: Options) -> SessionBuilder {
    let indexes = Arc::new(code::Indexes::new(options.spawner.clone(), options.index_folder.clone()));
    let find_code = Arc::new(code::find::FindCode(indexes.clone()));
    builder
        .tool(Arc::new(files::read::ReadFile(options.spawner.clone())))
        .tool(Arc::new(files::write::WriteFile))
        .tool(Arc::new(files::replace::ReplaceInFile))
        .tool(Arc::new(search::glob::Glob))
        .tool(Arc::new(search::grep::Grep))
        .tool(find_code.clone())
        .tool(Arc::new(shell::RunShell(options.clone())))
        .tool(Arc::new(shell::job_tools::TaskList))
        .tool(Arc::new(shell::job_tools::TaskOutput))
        .tool(Arc::new(shell::job_tools::TaskStop))
        .tool(Arc::new(shell::task_input::TaskInput))
        .tool(Arc::new(todo::TodoWrite))
        .tool(Arc::new(files::patch::ApplyPatch))
        .tool(Arc::new(files::notebook::EditNotebook))
        .tool(Arc::new(files::read_many::ReadManyFiles(options.spawner.clone())))
        .tool(Arc::new(files::show::ShowFile))
        .tool(Arc::new(code::map::RepoMap(indexes.clone())))
        .extension(Arc::new(shell::RunShell(options.clone())))
        .extension(Arc::new(todo::TodoWrite))
        .extension(Arc::new(overview::Overview::new(options.spawner.clone())))
        .extension(Arc::new(shell::JobKeeper(options.scratch_folder)))
        .extension(Arc::new(ask_user::AskUser))
        .extension(Arc::new(mentions::Mentions::new(options.spawner.clone(), indexes)))
        .command(Arc::new(commands::Run))
        .command(Arc::new(commands::Btw))
        .command(find_code)
        .command(Arc::new(commands::Review(options.spawner.clone())))
        .command(Arc::new(commands::Diff(options.spawner)))
        .command(Arc::new(commands::Tasks))
        .command(Arc::new(commands::Init))
}
