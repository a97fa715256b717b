//! Markdown files as slash commands. Skills are commands too, and share what is here.

#[cfg(test)]
mod fuzz;
mod prompt;
mod registry;
mod template;
mod words;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Agent, Extension, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec, async_trait};

pub(crate) use prompt::{PromptFile, command_name};
pub(crate) use registry::Registry;

use crate::support::blocking;
use crate::user_files::{SourceFolder, markdown_files, source_folders};

const FOLDERS: [&str; 2] = [".cxagent/commands", ".claude/commands"];

/// Makes a slash command of each file in `.cxagent/commands` and `.claude/commands`, in `home` and in the project.
/// A command that the session has from elsewhere is never replaced.
pub fn equip_commands(builder: SessionBuilder, home: Option<PathBuf>) -> SessionBuilder {
    builder.extension(Arc::new(Commands { home, registry: Registry::default() }))
}

struct Commands {
    home: Option<PathBuf>,
    registry: Registry,
}

struct FileCommand {
    file: Arc<PromptFile>,
    source: SourceFolder,
}

#[async_trait]
impl Extension for Commands {
    async fn opened(&self, session: &Session) {
        self.registry.open(session);
        self.reload(session).await;
    }

    async fn closing(&self, _: &Session) {
        self.registry.close();
    }

    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_none() {
            self.reload(agent.session()).await;
        }
    }

    /// The unknown name may be that of a file that was saved a moment ago.
    async fn await_tools(&self, name: Option<&str>) {
        if let Some(session) = name.and(self.registry.session()) {
            self.reload(&session).await;
        }
    }
}

impl Commands {
    async fn reload(&self, session: &Session) {
        let sources = source_folders(self.home.as_deref(), session.folder(), &FOLDERS);
        let loaded = if sources.is_empty() { None } else { blocking(move |_| Ok(load(&sources))).await.ok() };
        let (commands, warnings) = loaded.unwrap_or_default();
        self.registry.warn(session, &warnings);
        let entry = |command: FileCommand| (command.file.clone(), Arc::new(command) as Arc<dyn SlashCommand>);
        self.registry.offer(session, commands.into_iter().map(entry));
    }
}

/// A broken file is a warning, and the others load.
fn load(sources: &[SourceFolder]) -> (Vec<FileCommand>, Vec<String>) {
    let (mut commands, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for source in sources {
        for path in markdown_files(&source.folder, &mut warnings) {
            match read(source, &path) {
                Ok(file) if !seen.insert((file.name.clone(), file.body.clone())) => {}
                Ok(file) => commands.push(FileCommand { file: Arc::new(file), source: source.clone() }),
                Err(problem) => warnings.push(format!("{problem} This command is not loaded.")),
            }
        }
    }
    (commands, warnings)
}

/// `git/commit.md` is named `git:commit`.
fn read(source: &SourceFolder, path: &Path) -> Result<PromptFile, String> {
    let within = path.strip_prefix(&source.folder).unwrap_or(path).with_extension("");
    let parts: Vec<_> = within.iter().map(|part| command_name(&part.to_string_lossy())).collect();
    PromptFile::from_page(&source.page(path)?, parts.join(":"), source.scope())
}

#[async_trait]
impl SlashCommand for FileCommand {
    fn spec(&self) -> SlashSpec {
        self.file.spec()
    }

    /// The file is read again, so that an edit counts at once.
    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let file = read(&self.source, &self.file.path)?;
        file.send(session, arguments, file.expand(&session.agent(), Some(arguments)).await?).await;
        Ok(())
    }
}
