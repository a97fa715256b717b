//! Short facts that outlast a session, per project and per user, in Markdown files that the user can edit.

mod notes;
mod tool;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use agent_core::text::thousands;
use agent_core::{
    Advice, Agent, Block, CallContext, Extension, Item, Level, Picker, Session, SessionBuilder, SlashCommand,
    SlashError, SlashSpec, Suggestion, View, async_trait,
};
use serde_json::Value;

use notes::{LARGEST, within_cap};

/// Adds the `memory` tool and `/memory`, and puts what the two files hold at the session's start in the system prompt.
pub fn equip_memory(builder: SessionBuilder, project_file: PathBuf, user_file: PathBuf) -> SessionBuilder {
    let memory = Arc::new(Memory { project_file, user_file, loaded: OnceLock::new() });
    builder.tool(memory.clone()).extension(memory.clone()).command(memory)
}

struct Memory {
    project_file: PathBuf,
    user_file: PathBuf,
    /// Read once, so that the prompt never changes under way.
    loaded: OnceLock<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    User,
    Project,
}

impl Scope {
    const ALL: [Self; 2] = [Self::Project, Self::User];

    fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Project => "project",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::User => "For all projects",
            Self::Project => "For this project",
        }
    }

    fn named(word: &str) -> Option<Self> {
        match word.trim().to_lowercase().as_str() {
            "" | "project" | "local" | "repo" | "workspace" => Some(Self::Project),
            "user" | "global" | "personal" => Some(Self::User),
            _ => None,
        }
    }
}

impl Memory {
    fn file(&self, scope: Scope) -> &Path {
        match scope {
            Scope::User => &self.user_file,
            Scope::Project => &self.project_file,
        }
    }

    fn read(&self, scope: Scope) -> Result<String, String> {
        match cxagent_os::read_settings_text(self.file(scope)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => read.map(|text| text.replace("\r\n", "\n").trim().into()).map_err(|error| error.to_string()),
        }
    }
}

#[async_trait]
impl Extension for Memory {
    async fn opened(&self, session: &Session) {
        let warn = |text| session.passing_notice(Level::Warning, text);
        let mut loaded = String::new();
        for scope in Scope::ALL {
            let text = self.read(scope).map_err(warn).unwrap_or_default();
            let kept = within_cap(&text);
            if !kept.is_empty() {
                loaded += &format!("\n{}:\n{kept}", scope.title());
            }
            if kept.len() < text.len() {
                loaded += "\n(More is left out. The memory tool lists it all.)";
                let (path, cap) = (self.file(scope).display(), thousands(LARGEST as u64));
                warn(format!(
                    "Only the first {cap} bytes of {path} are loaded. Shorten it with /memory {}.",
                    scope.name()
                ));
            }
        }
        if !loaded.is_empty() {
            let _ = self.loaded.set(format!("{}{loaded}", include_str!("preamble.txt").trim()));
        }
    }

    fn instructions(&self, _: &Agent) -> Option<String> {
        self.loaded.get().cloned()
    }

    /// What is written there steers every later session in every project, so no mode or rule spares the question.
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        match (call.spec().name == tool::NAME).then(|| tool::Request::read(arguments)) {
            Some(Ok(tool::Request { scope: Scope::User, edit: Some(_) })) => {
                Advice::Ask("it steers every later session".into())
            }
            _ => Advice::Neutral,
        }
    }
}

#[async_trait]
impl SlashCommand for Memory {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("memory", "[project | user]", "See and edit what is remembered")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let mut scope = Scope::named(arguments).ok_or("Use /memory, /memory project or /memory user.")?;
        let content = |scope| match self.read(scope) {
            Ok(text) if text.is_empty() => Block::Text("Nothing yet.".into()),
            Ok(text) => Block::Markdown(text),
            Err(error) => Block::Text(error),
        };
        if !session.is_attended() {
            let scopes = Scope::ALL.into_iter().filter(|it| arguments.is_empty() || *it == scope);
            let heading = |scope: Scope| Block::Heading(format!("{} ({})", scope.title(), self.file(scope).display()));
            session.show(View::new("Memory", scopes.flat_map(|scope| [heading(scope), content(scope)]).collect()));
            return Ok(());
        }
        if arguments.is_empty() {
            let item = |scope: Scope| {
                let mut item = Item::new(scope.name(), scope.title(), "");
                item.details = vec![content(scope), Block::Text(self.file(scope).display().to_string())];
                item
            };
            let mut picker = Picker::new("Memory", Scope::ALL.map(item).into());
            picker.hint = "Enter opens the file. Changes hold from the next session.".into();
            let Some(picked) = session.pick(picker).await.and_then(|(id, _)| Scope::named(&id)) else { return Ok(()) };
            scope = picked;
        }
        let file = self.file(scope);
        notes::create_if_missing(file).map_err(|error| format!("Cannot create {}: {error}", file.display()))?;
        session.open_file(file, None);
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let fitting = Scope::ALL.into_iter().filter(|scope| scope.name().starts_with(typed));
        fitting.map(|scope| Suggestion::new(scope.name(), scope.title())).collect()
    }
}
