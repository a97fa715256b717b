//! Plugins for Claude Code: a folder of commands, agents, skills, hooks and MCP servers, with no library.

pub(crate) mod git;
pub(crate) mod install;
pub(crate) mod marketplace;

use std::path::{Component, Path, PathBuf};

use agent_core::text::{count, headline};
use agent_core::{Session, async_trait};
use serde_json::{Value, json};

use super::catalog::listing::is_plain_name;
use super::json::read_json_file;
use super::package::manifest::Manifest;
use super::package::{Package, SIDECAR_SUFFIX, name_of};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const HOOKS: &str = "hooks/hooks.json";
const SERVERS: &str = ".mcp.json";
/// The key of the sidecar that installing writes, with the version of its format.
const SIDECAR_KEY: &str = "claudeCodePlugin";
const SIDECAR_VERSION: u64 = 1;
const READ_KEYS: &str = "$schema name displayName version description author homepage repository license keywords \
    category tags source strict commands agents skills hooks mcpServers";
const USE_OUR_LSP: &str = "Language servers come with cxagent's own lsp plugin.";
const NO_SUCH_FEATURE: &str = "cxagent has no such feature.";
const OTHER_PARTS: [&str; 7] =
    [".lsp.json", "output-styles", "workflows", "themes", "monitors", "bin", "settings.json"];

/// What a plugin for Claude Code brings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClaudePlugin {
    /// Its name.
    pub name: String,
    /// Its folder.
    pub root: PathBuf,
    /// Files and folders of commands.
    pub commands: Vec<PathBuf>,
    /// Files and folders of agents.
    pub agents: Vec<PathBuf>,
    /// Skills, and folders of them.
    pub skills: Vec<PathBuf>,
    /// Tables of hooks, by event.
    pub hooks: Vec<Value>,
    /// Tables of MCP servers, by name.
    pub servers: Vec<Value>,
    /// Its other parts and keys, each with why it does nothing here.
    pub unused: Vec<(String, String)>,
    manifest: Value,
}

/// Puts what a [`ClaudePlugin`] brings into a session. Only whoever equips sessions can do that.
#[async_trait]
pub trait ClaudeHost: Send + Sync {
    /// The user has approved it.
    ///
    /// # Errors
    /// Why it cannot be used. Nothing of it is then.
    async fn add(&self, session: &Session, plugin: &ClaudePlugin) -> Result<(), String>;

    /// Takes all of it away again.
    async fn remove(&self, session: &Session, name: &str);
}

pub(crate) fn is_plugin(folder: &Path) -> bool {
    [MANIFEST, HOOKS, SERVERS, "commands", "agents", "skills", "SKILL.md"].iter().any(|part| folder.join(part).exists())
}

/// Its own manifest, with what a marketplace's `entry` says of it. The entry names it.
pub(crate) fn manifest_of(folder: &Path, entry: &Value) -> Result<Value, String> {
    let own = folder.join(MANIFEST);
    let mut manifest = if own.exists() { read_json_file(&own)? } else { json!({}) };
    let fields = manifest.as_object_mut().ok_or_else(|| format!("{} must hold one object", own.display()))?;
    for (key, value) in entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "source") {
        match (key.as_str(), fields.get(key)) {
            ("commands" | "agents" | "skills" | "hooks" | "mcpServers", Some(own)) => {
                let both = items(own).iter().chain(items(value)).cloned().collect();
                fields.insert(key.clone(), both);
            }
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
    fields.entry("name").or_insert_with(|| name_of(folder).into());
    Ok(manifest)
}

/// The manifest in a sidecar that installing wrote; `None` for any other sidecar.
pub(crate) fn manifest_in_sidecar(text: &str) -> Option<Result<Value, String>> {
    let sidecar: Value = serde_json::from_str(Some(text).filter(|text| text.contains(SIDECAR_KEY))?).ok()?;
    let is_known = sidecar.get(SIDECAR_KEY)? == SIDECAR_VERSION;
    Some(
        is_known
            .then(|| sidecar["manifest"].clone())
            .ok_or_else(|| "a newer cxagent installed it. Update this one".into()),
    )
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// A path that a manifest or a marketplace gives, which must stay below `root`.
fn inside(root: &Path, written: &str) -> Result<PathBuf, String> {
    let relative = Path::new(written.trim_start_matches("${CLAUDE_PLUGIN_ROOT}/"));
    let path: PathBuf = root.join(relative).components().collect();
    let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let leaves = path.canonicalize().is_ok_and(|real| root.canonicalize().is_ok_and(|root| !real.starts_with(root)));
    if is_plain && !leaves { Ok(path) } else { Err(format!("the path {} leaves its folder", headline(written, 100))) }
}

impl Package {
    /// The plugin for Claude Code in `folder`.
    pub(crate) fn for_claude_code(folder: &Path, manifest: Value) -> Result<Self, String> {
        let plugin = ClaudePlugin::read(folder, manifest)?;
        let (stem, version) =
            (plugin.name.clone(), plugin.manifest["version"].as_str().unwrap_or("unversioned").into());
        let manifest = Manifest { name: stem.clone(), version, ..Manifest::default() };
        Ok(Self {
            folder: folder.into(),
            file: format!("{stem}{SIDECAR_SUFFIX}"),
            stem,
            manifest,
            claude: Some(plugin.into()),
        })
    }
}

impl ClaudePlugin {
    fn read(root: &Path, manifest: Value) -> Result<Self, String> {
        let name = manifest["name"].as_str().unwrap_or_default().trim().to_owned();
        if !is_plain_name(&name) {
            return Err(format!("its name {:?} cannot be the name of a folder", headline(&name, 60)));
        }
        let mut plugin = Self { name, root: root.into(), manifest, ..Self::default() };
        plugin.commands = plugin.paths("commands", false)?;
        plugin.agents = plugin.paths("agents", false)?;
        plugin.skills = plugin.paths("skills", true)?;
        if plugin.skills.is_empty() && root.join("SKILL.md").is_file() {
            plugin.skills.push(root.into());
        }
        plugin.hooks = plugin.tables("hooks", HOOKS)?;
        plugin.servers = plugin.tables("mcpServers", SERVERS)?;
        let keys = plugin.manifest.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        let keys = keys.filter(|key| !READ_KEYS.split(' ').any(|read| read == *key));
        let parts = OTHER_PARTS.into_iter().filter(|part| root.join(part).exists());
        let why = |name: &str| if name.contains("lsp") { USE_OUR_LSP } else { NO_SUCH_FEATURE };
        plugin.unused.extend(keys.chain(parts).map(|name| (name.to_owned(), why(name).to_owned())).collect::<Vec<_>>());
        Ok(plugin)
    }

    /// The manifest's paths take the place of the usual folder, unless they `add` to it.
    fn paths(&mut self, key: &str, add: bool) -> Result<Vec<PathBuf>, String> {
        let written = items(&self.manifest[key]);
        let usual = self.root.join(key);
        let mut paths = Vec::from_iter((usual.is_dir() && (add || written.is_empty())).then_some(usual));
        for item in written {
            match item.as_str().map(|text| inside(&self.root, text)).transpose()? {
                Some(path) if paths.contains(&path) => {}
                Some(path) if path.exists() => paths.push(path),
                _ => self
                    .unused
                    .push((format!("{key} {}", headline(&item.to_string(), 80)), "There is no such file.".into())),
            }
        }
        Ok(paths)
    }

    /// From the `usual` file, and from the files and tables under the manifest's `key`.
    fn tables(&self, key: &str, usual: &str) -> Result<Vec<Value>, String> {
        let usual = Some(Value::from(usual)).filter(|_| self.root.join(usual).exists());
        let mut tables = Vec::new();
        for item in usual.iter().chain(items(&self.manifest[key])) {
            let whole = match item.as_str() {
                Some(path) => read_json_file(&inside(&self.root, path)?)?,
                None => item.clone(),
            };
            let table = whole.get(key).unwrap_or(&whole);
            if !tables.contains(table) && table != &json!({}) {
                tables.push(table.clone());
            }
        }
        Ok(tables)
    }

    pub(crate) fn manifest(&self) -> &Value {
        &self.manifest
    }

    pub(crate) fn sidecar(&self) -> String {
        format!("{:#}\n", json!({SIDECAR_KEY: SIDECAR_VERSION, "manifest": self.manifest}))
    }

    /// Each hook's event and what it runs.
    pub(crate) fn hook_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (event, groups) in self.hooks.iter().filter_map(Value::as_object).flatten() {
            let hooks = items(groups).iter().flat_map(|group| items(group.get("hooks").unwrap_or(group)));
            lines.extend(hooks.map(|hook| format!("{event}: {}", target(hook))));
        }
        lines
    }

    /// Each server's name, and its command or address.
    pub(crate) fn server_lines(&self) -> Vec<String> {
        self.servers
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(name, server)| format!("{name}: {}", target(server)))
            .collect()
    }

    /// Such as `commands, skills, 2 hooks`. Empty if it brings nothing.
    pub(crate) fn in_words(&self) -> String {
        let files = [("commands", &self.commands), ("agents", &self.agents), ("skills", &self.skills)];
        let files = files.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(word, _)| word.to_owned());
        let counted = [("hook", self.hook_lines().len()), ("MCP server", self.server_lines().len())];
        let counted =
            counted.into_iter().filter(|(_, number)| *number > 0).map(|(noun, number)| count(number as u64, noun));
        files.chain(counted).collect::<Vec<_>>().join(", ")
    }
}

fn target(table: &Value) -> String {
    let words = ["command", "args", "url", "prompt", "server", "tool"].into_iter().flat_map(|key| items(&table[key]));
    words.map(|word| word.as_str().map_or_else(|| word.to_string(), String::from)).collect::<Vec<_>>().join(" ")
}
