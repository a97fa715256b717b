//! MCP servers from the config, a project's files and `--mcp-config`; and managing them without a session.

pub(crate) mod read;

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::{Extension, Session, SessionBuilder};
use async_trait::async_trait;
pub use cxagent_mcp::{Local, Mcp, Remote, Report, ServerConfig, ServerStatus, SignIn, Transport, overview};
use cxagent_os::EditLock;
use cxagent_permissions::Policy;
use serde_json::Value;

use crate::claude_settings::ClaudeSettings;
use crate::config::{ConfigError, Document, Entry, changed, save};
use crate::folders::{find_project_file, project_folders};
use crate::project::Project;
use crate::project_file::{ProjectFile, root_of, show_warnings};
use crate::start::{Parts, real_folder};
use crate::{Error, Folders, Options};

const PROJECT_FILE: &str = ".mcp.json";

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts, scratch: PathBuf) -> Result<SessionBuilder, Error> {
    let sources = Sources::gather(parts, Some(scratch))?;
    let servers = sources.servers.clone();
    let _ = parts.servers.set(servers.clone());
    Ok(servers.equip(builder.extension(Arc::new(sources))))
}

/// Where servers come from. Of several with one name, the later source's counts.
struct Sources {
    servers: Mcp,
    /// `None` if only the flags' servers are wanted.
    project: Option<Arc<Project>>,
    settings: Arc<ClaudeSettings>,
    folder: PathBuf,
    file: Option<ProjectFile>,
    from_flags: Vec<ServerConfig>,
    policy: Arc<Policy>,
}

impl Sources {
    fn gather(parts: &Parts, scratch: Option<PathBuf>) -> Result<Self, Error> {
        let (config, keys) = (&parts.config.document, parts.keys.clone());
        let mut options = cxagent_mcp::Options::new(parts.spawner.clone(), &parts.folder, &parts.folders.data);
        (options.scratch, options.on_secret) = (scratch, Arc::new(move |secret: &str| keys.add(secret)));
        let policy = parts.policy.clone();
        options.added_folders = Arc::new(move || policy.added_folders());
        let servers = Mcp::new(options);
        let only_flags = parts.options.strict_mcp_config || parts.options.bare;
        read::config_servers(config, &parts.folder)?.into_iter().filter(|_| !only_flags).for_each(|it| servers.add(it));

        let (mut from_flags, mut named_files) = (Vec::new(), Vec::new());
        for given in &parts.options.mcp_configs {
            let document = Document::from_flag("--mcp-config", given)?;
            let mut named = read::file_servers(&document, &parts.folder)?;
            for server in &mut named {
                let kind = read::in_server_file(&document).and_then(|all| all.get(&server.name)?.get("type"));
                if let Some(control) =
                    parts.options.control.as_ref().filter(|_| kind.is_some_and(|kind| kind.json() == "sdk"))
                {
                    server.transport = Ok(control.server(&server.name));
                }
            }
            if named.is_empty() && !given.trim_start().starts_with('{') {
                config.warn(format!("--mcp-config: {given} names no server."));
            }
            from_flags.extend(named);
            document.take_warnings().into_iter().for_each(|warning| config.warn(warning));
            named_files.extend(document.path.canonicalize());
        }
        from_flags.extend(parts.options.mcp_servers.iter().cloned());
        let file = ProjectFile::find(&parts.folder, PROJECT_FILE, read::in_server_file, "MCP servers");
        let file = file.inspect_err(|fault| config.warn(format!("{fault} Its servers are not used."))).ok().flatten();
        let is_wanted = !only_flags && parts.options.reads(crate::SettingSource::Project);
        let file = file.filter(|file| is_wanted && !named_files.contains(&file.document.path));
        let project = (!only_flags).then(|| parts.project.clone());
        let (settings, folder) = (parts.settings.clone(), parts.folder.clone());
        Ok(Self { servers, project, settings, folder, file, from_flags, policy: parts.policy.clone() })
    }

    /// Adds the rest, now that it is known whether `.mcp.json` has consent. Gives the files that were read.
    fn complete(&self, file_has_consent: bool) -> Vec<&Document> {
        let project = self.project.as_ref().and_then(|project| project.agreed());
        let project = project.map(|it| (it, read::config_servers(it, root_of(it))));
        let file = self.file.as_ref().filter(|_| file_has_consent).map(|file| &file.document);
        let file = file.map(|it| (it, read::file_servers(it, root_of(it))));
        let mut documents = Vec::new();
        // The user's own config goes before what they have set up for Claude Code.
        let own = self.servers.names();
        let in_settings = self.settings.agreed().filter(|file| file.servers().is_some()).map(|file| {
            let servers = read::file_servers(&file.document, file.root().unwrap_or(&self.folder));
            (&file.document, servers.map(|all| all.into_iter().filter(|server| !own.contains(&server.name)).collect()))
        });
        for (document, servers) in in_settings.chain(project).chain(file) {
            let turned_off = self.settings.servers_turned_off_in(document);
            match servers {
                Ok(servers) => {
                    for mut server in servers {
                        server.enabled &= !turned_off.contains(&server.name);
                        self.servers.add(server);
                    }
                }
                Err(fault) => document.warn(fault.0),
            }
            documents.push(document);
        }
        self.from_flags.iter().for_each(|server| self.servers.add(server.clone()));
        documents
    }
}

#[async_trait]
impl Extension for Sources {
    async fn opened(&self, session: &Session) {
        let agreed = match &self.file {
            Some(file) => file.consent(&self.policy, session).await,
            None => false,
        };
        self.complete(agreed).into_iter().for_each(|document| show_warnings(document, session));
        let _ = session.agent().local::<std::sync::OnceLock<Mcp>>().set(self.servers.clone());
        if let Some(file) = &self.file {
            let found = cxagent_tools::Found::used(cxagent_tools::FoundKind::Settings, &file.document.path, "");
            let found = if agreed { found } else { found.but_as_warned(crate::claude_settings::NEEDS_CONSENT) };
            agent_core::lock(&self.settings.reported).push(found);
        }
    }
}

fn parts(options: &Options) -> Result<Parts, Error> {
    Parts::gather(options.clone(), Folders::locate(options.config_dir.as_deref())?, real_folder(&options.folder)?)
}

/// The servers that a session would have, none of them started, and warnings about their files. A project's servers
/// are left out unless it has consent. End them with [`Mcp::close`].
///
/// # Errors
/// If the config is wrong.
pub fn servers(options: &Options) -> Result<(Mcp, Vec<String>), Error> {
    servers_of(&parts(options)?)
}

pub(crate) fn servers_of(parts: &Parts) -> Result<(Mcp, Vec<String>), Error> {
    parts.project.apply_if_agreed();
    parts.settings.apply_if_agreed();
    let sources = Sources::gather(parts, None)?;
    let agreed = sources.file.as_ref().is_some_and(|file| file.has_consent(&parts.policy));
    let documents = sources.complete(agreed).into_iter().chain([&parts.config.document]);
    let mut warnings: Vec<_> = documents.flat_map(Document::take_warnings).collect();
    let own = project_folders(&parts.folder).map(|folder| folder.join(".cxagent/config.json")).find(|it| it.exists());
    let own = own.filter(|path| {
        parts.project.agreed().is_none()
            && Document::load(path).is_ok_and(|it| read::CONFIG_SECTIONS.iter().any(|key| it.section(key).is_some()))
    });
    let file = sources.file.as_ref().filter(|_| !agreed).map(|file| file.document.path.clone());
    warnings.extend(own.into_iter().chain(file).map(|path| {
        format!("The servers in {} wait for your consent. Start cxagent here to review them.", path.display())
    }));
    Ok((sources.servers, warnings))
}

/// Which file a server is saved in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The user's config, for every folder.
    User,
    /// The project's `.mcp.json`, which other agents read too.
    Project,
}

/// A file of servers, and the keys that lead to them.
struct ServerFile {
    scope: Scope,
    document: Document,
    keys: Vec<&'static str>,
}

impl Scope {
    fn file(self, options: &Options) -> Result<PathBuf, Error> {
        if self == Self::User {
            return Ok(Folders::locate(options.config_dir.as_deref())?.config_file());
        }
        let folder = real_folder(&options.folder)?;
        let found = find_project_file(&folder, PROJECT_FILE)?;
        Ok(found.unwrap_or_else(|| project_folders(&folder).last().unwrap_or(&folder).join(PROJECT_FILE)))
    }
}

/// Hold it from reading the files until the change is saved, so that two processes never lose each other's servers.
fn lock(options: &Options, scopes: &[Scope]) -> Result<EditLock, Error> {
    let files: Vec<_> = scopes.iter().map(|scope| scope.file(options)).collect::<Result<_, _>>()?;
    Ok(EditLock::acquire(files)?)
}

impl ServerFile {
    /// Of several sections it takes the one that has `name`.
    fn of(options: &Options, scope: Scope, name: &str) -> Result<Self, Error> {
        let path = scope.file(options)?;
        let keys = if scope == Scope::User { &read::CONFIG_SECTIONS[..] } else { &read::SECTIONS[..] };
        let document = Document::load(&path)?;
        let sections = keys.iter().filter_map(|key| Some((*key, document.section(key)?)));
        let keys = match sections.min_by_key(|(_, section)| section.get(name).is_none()) {
            Some((key, section)) if section.get("mcpServers").is_some() => vec![key, "mcpServers"],
            Some((key, _)) => vec![key],
            None if scope == Scope::Project && !document.root().members()?.is_empty() => Vec::new(),
            None => vec![keys[0]],
        };
        Ok(Self { scope, document, keys })
    }

    fn has(&self, name: &str) -> bool {
        self.keys.iter().chain([&name]).try_fold(self.document.root(), |table: Entry<'_>, key| table.get(key)).is_some()
    }

    fn set(self, name: &str, server: Option<Value>) -> Result<PathBuf, ConfigError> {
        let keys: Vec<_> = self.keys.iter().copied().chain([name]).collect();
        let (path, changes) = (self.document.path, [(&keys[..], server)]);
        match self.scope {
            Scope::User => save(&path, &changes)?,
            // It is shared with a team, so it gets an ordinary file's mode and no lock file beside it.
            Scope::Project => cxagent_os::write_user_file(&path, changed(&path, &changes)?.as_bytes())
                .map(drop)
                .map_err(|error| ConfigError(format!("{} could not be saved: {error}", path.display())))?,
        }
        Ok(path)
    }
}

/// Saves a server, given as it is written in `.mcp.json`, and tells in which file.
///
/// # Errors
/// If the name is taken or not one word, or the file cannot be saved.
pub fn add(options: &Options, scope: Scope, name: &str, mut server: Value) -> Result<PathBuf, Error> {
    if name.is_empty() || name.contains("__") || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(Error::Usage(format!("'{name}' cannot name a server. Use letters, digits, - and single _.")));
    }
    let _lock = lock(options, &[scope])?;
    let file = ServerFile::of(options, scope, name)?;
    if file.has(name) {
        let path = file.document.path.display();
        return Err(Error::Usage(format!(
            "{path} has a server '{name}' already. Run `cxagent mcp remove {name}` first."
        )));
    }
    // The .NET cxagent shares the user's config, and takes the command as one list.
    if scope == Scope::User
        && let Some(Value::Array(arguments)) = server.as_object_mut().and_then(|fields| fields.shift_remove("args"))
    {
        server["command"] = [server["command"].take()].into_iter().chain(arguments).collect();
    }
    Ok(file.set(name, Some(server))?)
}

/// Removes a server from the file that has it, and tells which that was.
///
/// # Errors
/// If no file has it, both do and `scope` does not say which, or the file cannot be saved.
pub fn remove(options: &Options, scope: Option<Scope>, name: &str) -> Result<PathBuf, Error> {
    let scopes = scope.map_or(vec![Scope::User, Scope::Project], |scope| vec![scope]);
    let _lock = lock(options, &scopes)?;
    let files = scopes.into_iter().map(|scope| ServerFile::of(options, scope, name)).collect::<Result<Vec<_>, _>>()?;
    let paths: Vec<_> = files.iter().map(|file| file.document.path.display().to_string()).collect();
    let mut holders = files.into_iter().filter(|file| file.has(name));
    match (holders.next(), holders.next()) {
        (Some(file), None) => Ok(file.set(name, None)?),
        (None, _) => Err(Error::Usage(format!("There is no server '{name}' in {}.", paths.join(" or ")))),
        _ => Err(Error::Usage(format!("'{name}' is in both {}. Choose one with --scope.", paths.join(" and ")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_that_are_added_at_once_are_all_kept_and_a_name_goes_to_one() {
        for scope in [Scope::Project, Scope::User] {
            let folder = tempfile::tempdir().unwrap();
            let options = &Options { config_dir: Some(folder.path().join("config")), ..Options::new(folder.path()) };
            let server = || serde_json::json!({"command": "true"});
            let added = std::thread::scope(|threads| {
                let start = |index| threads.spawn(move || add(options, scope, &format!("s{}", index % 10), server()));
                let threads: Vec<_> = (0..20).map(start).collect();
                threads.into_iter().filter_map(|thread| thread.join().unwrap().ok()).count()
            });
            assert_eq!(added, 10);
            (0..10).for_each(|index| drop(remove(options, None, &format!("s{index}")).unwrap()));
        }
    }
}
