//! Finding the Markdown files that users, projects and plugins keep for agents, skills and commands.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use agent_core::{Block, Extension, Session, SessionBuilder, lock};
use cxagent_permissions::{ConsentRequest, Policy};
use serde_json::Value;

use crate::front_matter::Page;
use crate::listing::Budget;
use crate::{Found, FoundKind};

const DEEPEST: usize = 4;
const MOST_FILES: usize = 1000;

/// Which of the user's and the project's files are looked for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UserFolders {
    /// The user's home. Without it, no personal files are read from there.
    pub home: Option<PathBuf>,
    /// cxagent's config folder, which may hold `skills`, `commands`, `agents` and `CXAGENT.md`.
    pub config: Option<PathBuf>,
    /// Where Claude Code keeps the user's files, if that is not `.claude` in the home folder.
    pub claude: Option<PathBuf>,
    /// Leaves out the project's files.
    pub skips_project: bool,
    /// Leaves out the project's `CLAUDE.local.md`.
    pub skips_local: bool,
}

impl UserFolders {
    /// The files in `home` and in the project.
    pub fn new(home: Option<PathBuf>) -> Self {
        Self { home, ..Self::default() }
    }

    /// A path such as `.claude/skills` among the user's own.
    pub(crate) fn personal(&self, name: &str) -> Option<PathBuf> {
        match (&self.claude, Path::new(name).strip_prefix(".claude")) {
            (Some(claude), Ok(rest)) => Some(claude.join(rest)),
            _ => Some(self.home.as_ref()?.canonicalize().ok()?.join(name)),
        }
    }
}

/// What a loaded plugin for Claude Code brings. Each path is a file, or a folder to search.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PluginFiles {
    /// Goes before the name of each, as in `kit:ponder`.
    pub name: String,
    /// Its folder.
    pub root: PathBuf,
    /// Where it may keep files across updates.
    pub data: PathBuf,
    /// Its commands.
    pub commands: Vec<PathBuf>,
    /// Its agents.
    pub agents: Vec<PathBuf>,
    /// Its skills.
    pub skills: Vec<PathBuf>,
}

impl PluginFiles {
    /// The variables by which its files, hooks and servers find its folders.
    pub fn variables(&self) -> Vec<(String, String)> {
        let all = [("CLAUDE_PLUGIN_ROOT", &self.root), ("CLAUDE_PLUGIN_DATA", &self.data)];
        all.map(|(name, path)| (name.into(), path.display().to_string())).into()
    }
}
/// Puts the `hooks` of an agent's or a skill's front matter in force.
pub trait FileHooks: Send + Sync {
    /// Replaces those that `file` had. With a `worker` type, they run only in such workers. The hooks get `variables`.
    ///
    /// # Errors
    /// If one cannot be read. None of them is added then.
    fn set(
        &self,
        file: &Path,
        hooks: &Value,
        worker: Option<&str>,
        variables: &[(String, String)],
    ) -> Result<(), String>;
}

/// A session's agents, skills and commands. Clones share them.
#[derive(Clone)]
pub struct UserFiles(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) folders: UserFolders,
    pub(crate) policy: Option<Arc<Policy>>,
    pub(crate) budget: Budget,
    pub(crate) given_agents: Mutex<Vec<(String, Value)>>,
    hooks: Option<Arc<dyn FileHooks>>,
    plugins: Mutex<Vec<Arc<PluginFiles>>>,
    /// They read the files again when asked for a name.
    loaders: Mutex<Vec<Weak<dyn Extension>>>,
}

impl UserFiles {
    /// The files in `folders`. Without `hooks`, a file that has hooks cannot be used.
    pub fn new(folders: UserFolders, policy: Option<Arc<Policy>>, hooks: Option<Arc<dyn FileHooks>>) -> Self {
        let (budget, given_agents, plugins, loaders) = Default::default();
        Self(Arc::new(Shared { folders, policy, budget, given_agents, hooks, plugins, loaders }))
    }

    /// Adds the `skill` tool if there are skills, a slash command for each skill and command file, and `/skills`.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        crate::user_commands::equip(crate::skills::equip(builder, self), self)
    }

    /// Adds an agent that is given as JSON: the keys of an agent file, and `prompt`.
    pub fn add_agent(&self, name: &str, definition: Value) {
        lock(&self.0.given_agents).push((name.into(), definition));
    }

    /// Adds a plugin's files, in place of any plugin's with its name.
    pub fn add_plugin(&self, plugin: PluginFiles) {
        self.remove_plugin(&plugin.name);
        lock(&self.0.plugins).push(Arc::new(plugin));
    }

    /// Takes a plugin's files away.
    pub fn remove_plugin(&self, name: &str) {
        lock(&self.0.plugins).retain(|plugin| plugin.name != name);
    }

    /// Brings the slash commands up to date now, and not only at the next turn.
    pub async fn refresh(&self) {
        let loaders: Vec<_> = lock(&self.0.loaders).iter().filter_map(Weak::upgrade).collect();
        for loader in loaders {
            loader.await_tools(Some("")).await;
        }
    }

    /// Every skill, command and agent file that a session in `folder` finds. It reads them all, so it blocks.
    pub fn survey(&self, folder: &Path, has_tool: &dyn Fn(&str) -> bool) -> Vec<Found> {
        let mut found = crate::skills::survey(&self.sources(FoundKind::Skills, folder));
        found.extend(crate::user_commands::survey(&self.sources(FoundKind::Commands, folder)));
        found.extend(crate::workers::survey(self, folder, has_tool));
        found
    }

    pub(crate) fn with_loader(&self, builder: SessionBuilder, loader: Arc<dyn Extension>) -> SessionBuilder {
        lock(&self.0.loaders).push(Arc::downgrade(&loader));
        builder.extension(loader)
    }

    /// The places that exist: the personal ones, then the project's from the working folder upwards, then the plugins'.
    pub(crate) fn sources(&self, kind: FoundKind, folder: &Path) -> Vec<SourceFolder> {
        let (name, others): (_, &[_]) = match kind {
            FoundKind::Skills => ("skills", &[".cxagent", ".agents", ".claude"]),
            FoundKind::Agents => ("agents", &[".cxagent", ".commandcode", ".claude"]),
            _ => ("commands", &[".cxagent", ".claude"]),
        };
        let folders = &self.0.folders;
        let source = |folder, owner| SourceFolder { folder, owner };
        let personal = others.iter().filter_map(|other| folders.personal(&format!("{other}/{name}")));
        let personal = folders.config.iter().map(|config| config.join(name)).chain(personal);
        let mut all: Vec<_> = personal.map(|folder| source(folder, Owner::User)).collect();
        let project = if folders.skips_project { Vec::new() } else { project_folders(folder) };
        for (above, other) in project.iter().flat_map(|above| others.iter().map(move |other| (above, other))) {
            let folder = above.join(other).join(name);
            if all.iter().all(|known| known.folder != folder) {
                all.push(source(folder, Owner::Project(project[project.len() - 1].into())));
            }
        }
        all.retain(|source| source.folder.is_dir());
        for plugin in lock(&self.0.plugins).iter() {
            let paths = match kind {
                FoundKind::Skills => &plugin.skills,
                FoundKind::Agents => &plugin.agents,
                _ => &plugin.commands,
            };
            all.extend(paths.iter().map(|path| source(path.clone(), Owner::Plugin(plugin.clone()))));
        }
        all
    }

    /// Whether the user agrees to what a file would run or allow. Approving a plugin covered its files.
    pub(crate) async fn consent(&self, session: &Session, file: &Path, owner: &Owner, asked: &Value) -> bool {
        let (path, content) = (file.display().to_string(), format!("{asked:#}"));
        let shown =
            vec![Block::Text(format!("{path} would make cxagent run or allow this:")), Block::Text(content.clone())];
        let key =
            format!("{path} ({})", asked.as_object().and_then(|keys| keys.keys().next()).map_or("", String::as_str));
        let request = ConsentRequest::new(key, "Use this file's settings?", content, shown);
        match (owner, &self.0.policy) {
            (Owner::Plugin(_) | Owner::Flag, _) => true,
            (Owner::User, Some(policy)) => policy.consent(session, request.personal()).await,
            (Owner::Project(_), Some(policy)) => policy.consent(session, request).await,
            (_, None) => false,
        }
    }

    /// A file whose hooks cannot run is not used at all, since they may be what keeps it safe.
    pub(crate) async fn set_hooks(
        &self,
        session: &Session,
        (file, owner): (&Path, &Owner),
        hooks: &Value,
        worker: Option<&str>,
    ) -> Result<(), String> {
        let needs = |what: &str| format!("{} was not used, because its hooks {what}", file.display());
        let runner = self.0.hooks.as_ref().ok_or_else(|| needs("cannot run in this program."))?;
        if !self.consent(session, file, owner, &serde_json::json!({"hooks": hooks})).await {
            return Err(needs("need the user's consent."));
        }
        runner.set(file, hooks, worker, &owner.variables()).map_err(|why| needs(&format!("cannot be read. {why}")))
    }
}

/// The working folder, then those above it up to its repository's root.
pub(crate) fn project_folders(folder: &Path) -> Vec<&Path> {
    let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    folder.ancestors().take_while(|above| above.starts_with(root)).collect()
}

/// The Markdown files in `folder` and below it, in the order of their paths. A README is none of them.
pub(crate) fn markdown_files(folder: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return Vec::from_iter(folder.is_file().then(|| folder.to_owned()));
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(DEEPEST)).sort_by_file_name(Ord::cmp);
    let mut entries = walk.build();
    // A link that leads nowhere is an error here. It is kept, so that reading it says what is wrong.
    let path_of =
        |entry: Result<ignore::DirEntry, ignore::Error>| entry.map_or_else(failed_path, |it| Some(it.into_path()));
    let paths = entries.by_ref().take(10 * MOST_FILES).filter_map(path_of);
    let is_readme = |path: &Path| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
    let files = paths.filter(|path| is_markdown(path) && !is_readme(path) && !path.is_dir()).take(MOST_FILES).collect();
    if entries.next().is_some() {
        warnings.push(format!(
            "{}: Only the first 1,000 Markdown files, among 10,000 names, are loaded.",
            folder.display()
        ));
    }
    files
}

fn failed_path(error: ignore::Error) -> Option<PathBuf> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(*err),
        _ => None,
    }
}

/// A project must not put a file from elsewhere, or its own `.env`, into a prompt through a link.
pub(crate) fn is_projects_own(path: &Path, root: &Path) -> bool {
    let is_text = |real: &Path| is_markdown(real) || real.ends_with(".cursorrules");
    path.canonicalize().is_ok_and(|real| root.canonicalize().is_ok_and(|root| real.starts_with(root)) && is_text(&real))
}

pub(crate) fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md") || ending == "mdc")
}

/// Whose a file is.
#[derive(Clone, Debug)]
pub(crate) enum Owner {
    User,
    /// With the project's root.
    Project(PathBuf),
    Plugin(Arc<PluginFiles>),
    /// It was given on the command line.
    Flag,
}

impl Owner {
    pub(crate) fn scope(&self) -> &'static str {
        match self {
            Self::User | Self::Flag => "personal",
            Self::Project(_) => "project",
            Self::Plugin(_) => "plugin",
        }
    }

    /// `name`, after the plugin's if it is one's.
    pub(crate) fn qualified(&self, name: &str) -> String {
        match self {
            Self::Plugin(plugin) if !name.is_empty() => {
                format!("{}:{name}", crate::user_commands::command_name(&plugin.name))
            }
            _ => name.into(),
        }
    }

    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        if let Self::Plugin(plugin) = self { plugin.variables() } else { Vec::new() }
    }

    pub(crate) fn page(&self, path: &Path) -> Result<Page, String> {
        match self {
            Self::Project(root) if path.exists() && !is_projects_own(path, root) => {
                Err(format!("{} links to something other than the project's own Markdown.", path.display()))
            }
            _ => Page::load(path),
        }
    }
}

/// Where some of a session's agents, skills or commands are kept.
#[derive(Clone)]
pub(crate) struct SourceFolder {
    pub(crate) folder: PathBuf,
    pub(crate) owner: Owner,
}

impl SourceFolder {
    /// The entry for one of its files. A plugin runs from a copy, whose path would tell the user nothing.
    pub(crate) fn found(&self, kind: FoundKind, path: &Path) -> Found {
        let (place, base) = match &self.owner {
            Owner::Plugin(plugin) => (format!("plugin {}", plugin.name).into(), &plugin.root),
            _ => (self.folder.clone(), &self.folder),
        };
        Found::used(kind, place, path.strip_prefix(base).unwrap_or(path).to_string_lossy())
    }
}
