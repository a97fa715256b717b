//! Which server serves which files: the defaults in `servers.json`, under the user's settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_plugin_sdk::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The host waits 30 seconds.
const LONGEST_EDIT_TIMEOUT: u16 = 25;

pub(crate) struct Settings {
    /// The user's come first, so that theirs wins an extension.
    pub(crate) servers: Vec<Spec>,
    pub(crate) timeout: Duration,
    /// For each of the two looks at an edit. With zero, edits are not checked.
    pub(crate) edit_timeout: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    servers: Map<String, Value>,
    timeout_seconds: Option<u16>,
    edit_timeout_seconds: Option<u16>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Spec {
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) extensions: Vec<String>,
    pub(crate) initialization_options: Value,
    pub(crate) settings: Value,
    pub(crate) install: Option<String>,
    language_id: Option<String>,
    root_markers: Vec<String>,
    ask: Option<bool>,
}

impl Settings {
    pub(crate) fn read(context: &Context) -> Result<Self> {
        let written: Written = context.parse_settings()?;
        let mut defaults: Map<String, Value> = serde_json::from_str(include_str!("servers.json"))?;
        let mut servers = Vec::new();
        for (name, value) in written.servers {
            let mut fields = defaults.get(&name).and_then(Value::as_object).cloned().unwrap_or_default();
            defaults.retain(|default, _| *default != name);
            match value {
                Value::Bool(false) => continue,
                Value::Object(changes) => fields.extend(changes),
                _ => return Err(format!("The setting servers.{name} must be an object, or false.").into()),
            }
            servers.push((name, fields.into()));
        }
        let edit_timeout = written.edit_timeout_seconds.unwrap_or(10);
        if edit_timeout > LONGEST_EDIT_TIMEOUT {
            return Err(format!("The setting editTimeoutSeconds must be from 0 to {LONGEST_EDIT_TIMEOUT}.").into());
        }
        Ok(Self {
            edit_timeout: Duration::from_secs(edit_timeout.into()),
            servers: servers.into_iter().chain(defaults).map(Spec::read).collect::<Result<_>>()?,
            timeout: Duration::from_secs(written.timeout_seconds.unwrap_or(60).max(1).into()),
        })
    }

    pub(crate) fn server_for(&self, file: &Path) -> Option<&Spec> {
        self.servers.iter().find(|spec| spec.serves(file))
    }
}

impl Spec {
    fn read((name, fields): (String, Value)) -> Result<Self> {
        let spec =
            Self::deserialize(fields).map_err(|error| format!("The setting servers.{name} is wrong: {error}."))?;
        if spec.command.is_empty() || spec.extensions.is_empty() {
            return Err(format!("The setting servers.{name} needs 'command' and 'extensions'.").into());
        }
        let extensions = spec.extensions.iter().map(|extension| extension.trim_start_matches('.').to_lowercase());
        Ok(Self { name, extensions: extensions.collect(), ..spec })
    }

    /// Whether starting it asks the user. Many servers run the project's own code, so an unknown one does.
    pub(crate) fn asks(&self) -> bool {
        self.ask.unwrap_or(true)
    }

    /// A relative path starts at the server's root, and may well be there.
    pub(crate) fn is_installed(&self) -> bool {
        let search_path = self.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        (self.command.contains('/') && Path::new(&self.command).is_relative())
            || cxagent_os::find_program_in(&self.command, &search_path).is_some()
    }

    pub(crate) fn serves(&self, file: &Path) -> bool {
        self.extensions.contains(&extension(file))
    }

    /// The outermost folder around `file` that has a marker, so that one server sees all of a workspace's projects.
    pub(crate) fn root(&self, folder: &Path, file: &Path) -> PathBuf {
        let around = file.ancestors().take_while(|ancestor| ancestor.starts_with(folder));
        let marked = around.filter(|ancestor| self.root_markers.iter().any(|marker| ancestor.join(marker).exists()));
        marked.last().unwrap_or(folder).to_owned()
    }

    pub(crate) fn language_id(&self, file: &Path) -> String {
        let extension = extension(file);
        let usual = match extension.as_str() {
            "rs" => "rust",
            "h" | "cc" | "cxx" | "hh" | "hpp" | "hxx" => "cpp",
            "py" | "pyi" => "python",
            "ts" | "mts" | "cts" => "typescript",
            "tsx" => "typescriptreact",
            "js" | "mjs" | "cjs" => "javascript",
            "jsx" => "javascriptreact",
            "cs" => "csharp",
            "rb" => "ruby",
            "kt" => "kotlin",
            "sh" => "shellscript",
            other => other,
        };
        self.language_id.clone().unwrap_or_else(|| usual.to_owned())
    }
}

fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
