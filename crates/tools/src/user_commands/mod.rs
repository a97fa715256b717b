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

use crate::found::Remarks;
use crate::support::blocking;
use crate::user_files::{SourceFolder, markdown_files};
use crate::{Found, FoundKind, UserFiles, UserFolders};

/// Makes a slash command of each file in `.cxagent/commands` and `.claude/commands`, in `home` and in the project.
/// A command that the session has from elsewhere is never replaced.
pub fn equip_commands(builder: SessionBuilder, home: Option<PathBuf>) -> SessionBuilder {
    equip(builder, &UserFiles::new(UserFolders::new(home), None, None))
}

pub(crate) fn equip(builder: SessionBuilder, files: &UserFiles) -> SessionBuilder {
    files.with_loader(builder, Arc::new(Commands { files: files.clone(), registry: Registry::default() }))
}

pub(crate) fn survey(sources: &[SourceFolder]) -> Vec<Found> {
    load(sources).1.found
}

struct Commands {
    files: UserFiles,
    registry: Registry,
}

struct FileCommand {
    file: Arc<PromptFile>,
    source: SourceFolder,
    files: UserFiles,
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
        let sources = self.files.sources(FoundKind::Commands, session.folder());
        let loaded = if sources.is_empty() { None } else { blocking(move |_| Ok(load(&sources))).await.ok() };
        let (commands, remarks) = loaded.unwrap_or_default();
        self.registry.warn(session, &remarks.warnings);
        let entry = |(file, source): (PromptFile, SourceFolder)| {
            let file = Arc::new(file);
            (file.clone(), Arc::new(FileCommand { file, source, files: self.files.clone() }) as Arc<dyn SlashCommand>)
        };
        self.registry.offer(session, commands.into_iter().map(entry));
    }
}

/// A broken file is a warning, and the others load.
fn load(sources: &[SourceFolder]) -> (Vec<(PromptFile, SourceFolder)>, Remarks) {
    let (mut commands, mut remarks, mut seen) = (Vec::new(), Remarks::default(), HashSet::new());
    for source in sources {
        for path in markdown_files(&source.folder, &mut remarks.warnings) {
            let found = source.found(FoundKind::Commands, &path);
            match read(source, &path) {
                Ok(file) => {
                    remarks.accept(found, &file.unused_keys);
                    if seen.insert((file.name.clone(), file.body.clone())) {
                        commands.push((file, source.clone()));
                    }
                }
                Err(problem) => remarks.reject(found, format!("{problem} This command is not loaded.")),
            }
        }
    }
    (commands, remarks)
}

/// `git/commit.md` is named `git:commit`.
fn read(source: &SourceFolder, path: &Path) -> Result<PromptFile, String> {
    let base = if source.folder == path { path.with_file_name("") } else { source.folder.clone() };
    let within = path.strip_prefix(base).unwrap_or(path).with_extension("");
    let parts: Vec<_> = within.iter().map(|part| command_name(&part.to_string_lossy())).collect();
    PromptFile::from_page(&source.owner.page(path)?, &parts.join(":"), &source.owner, &["disable-model-invocation"])
}

#[async_trait]
impl SlashCommand for FileCommand {
    fn spec(&self) -> SlashSpec {
        self.file.spec()
    }

    /// The file is read again, so that an edit counts at once.
    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let file = read(&self.source, &self.file.path)?;
        file.send(session, arguments, file.expand(&self.files, &session.agent(), Some(arguments)).await?).await;
        Ok(())
    }
}
