//! Keeping a session's slash commands in step with files, without ever replacing one from elsewhere.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use agent_core::{Session, SlashCommand, SlashError, SlashSpec, async_trait, lock};

use super::PromptFile;
use crate::found::Warned;
use crate::user_files::Owner;

/// The app answers these itself, so they never reach a session. An end-to-end test holds the list to the app's.
const APP_COMMANDS: [&str; 14] = [
    "copy", "detach", "exit", "help", "mouse", "notes", "open", "panel", "quit", "search", "settings", "shell", "tab",
    "theme",
];

#[derive(Default)]
pub(crate) struct Registry {
    /// Only while it is open, since it holds this in turn.
    session: Mutex<Option<Session>>,
    offered: Mutex<Vec<Arc<Named>>>,
    warned: Warned,
}

/// A file's command under one of its names.
struct Named {
    spec: SlashSpec,
    file: Arc<PromptFile>,
    command: Arc<dyn SlashCommand>,
}

impl Registry {
    pub(crate) fn open(&self, session: &Session) {
        *lock(&self.session) = Some(session.clone());
    }

    pub(crate) fn close(&self) {
        *lock(&self.session) = None;
    }

    pub(crate) fn session(&self) -> Option<Session> {
        lock(&self.session).clone()
    }

    /// The user is told of each once.
    pub(crate) fn warn(&self, session: &Session, warnings: &[String]) {
        self.warned.tell(session, warnings);
    }

    /// Makes these the registry's commands. One whose name is taken gets its scope before it, as in `project:init`.
    pub(crate) fn offer(
        &self,
        session: &Session,
        commands: impl Iterator<Item = (Arc<PromptFile>, Arc<dyn SlashCommand>)>,
    ) {
        let (commands, mut offered): (Vec<_>, _) = (commands.collect(), lock(&self.offered));
        if commands.is_empty() && offered.is_empty() {
            return;
        }
        let mut present: HashMap<_, _> = session.commands().into_iter().map(|spec| (spec.name.clone(), spec)).collect();
        // A plugin that loaded since may have taken a name.
        let mut ours: HashMap<_, _> = offered.drain(..).map(|named| (named.spec.name.clone(), named)).collect();
        ours.retain(|name, named| present.get(name) == Some(&named.spec));
        present.retain(|name, _| !ours.contains_key(name));
        let mut taken: HashSet<_> =
            present.keys().filter(|name| !session.command_gives_way(name)).map(|name| name.to_lowercase()).collect();
        taken.extend(APP_COMMANDS.map(String::from));

        let mut claim = |name: &str, (file, command): &(Arc<PromptFile>, Arc<dyn SlashCommand>)| {
            let mut spec = command.spec();
            spec.name = name.into();
            let named = Named { spec, file: file.clone(), command: command.clone() };
            taken.insert(name.to_lowercase()).then(|| offered.push(Arc::new(named))).is_some()
        };
        let mut warnings = Vec::new();
        for entry @ (file, _) in &commands {
            let (name, scoped) = (&file.name, format!("{}:{}", file.owner.scope(), file.name));
            if !claim(name, entry) {
                let way = if claim(&scoped, entry) { format!("This one is /{scoped}.") } else { "Rename it.".into() };
                warnings.push(format!("{}: There is a command /{name} already. {way}", file.path.display()));
            }
        }
        self.warn(session, &warnings);
        for entry @ (file, _) in &commands {
            // A plugin must not take over a command that the user knows, such as /review.
            let is_free = |name: &&str| !matches!(file.owner, Owner::Plugin(_)) || !present.contains_key(*name);
            let short = file.name.rsplit_once(':').map(|(_, short)| short);
            for name in short.into_iter().chain(file.alias.as_deref()).filter(is_free) {
                claim(name, entry);
            }
        }
        for new in offered.iter() {
            if ours.remove(&new.spec.name).is_none_or(|old| (&old.spec, &old.file.path) != (&new.spec, &new.file.path))
            {
                session.add_command(new.clone());
            }
        }
        ours.keys().for_each(|name| session.remove_command(name));
    }
}

#[async_trait]
impl SlashCommand for Named {
    fn spec(&self) -> SlashSpec {
        self.spec.clone()
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        self.command.run(session, arguments).await
    }
}
