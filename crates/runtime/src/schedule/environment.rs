//! The variables of a goal's run.
//!
//! Whoever fires a job may be cron, which has next to none, or a window with those of another project. So the run gets
//! what locates tools from the window that made the job. Keys are never stored: they come from whoever fires it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use std::path::Path;

use cxagent_providers::{KEY_VARIABLES, Preset};

use crate::config::Config;

/// Holds the job's id in its run, and so in every command of the run.
const JOB: &str = "CXAGENT_JOB";

const STORED: &[&str] = &[
    "PATH",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TZDIR",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "DOTNET_ROOT",
    "NVM_DIR",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "HF_HOME",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
    "OLLAMA_HOST",
    "CXAGENT_DISCOVER",
];

/// These are about the user's login, and not about a project.
const FROM_THE_FIRER: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "TMPDIR",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "SSH_AUTH_SOCK",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "CXAGENT_LOG",
];

type Variable = (OsString, OsString);

pub(super) fn is_in_run() -> bool {
    std::env::var_os(JOB).is_some()
}

/// What a job keeps of the present variables.
pub(super) fn to_store(present: impl Iterator<Item = Variable>) -> BTreeMap<String, String> {
    let texts = present.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let may_hold_credentials = |value: &str| value.contains("://") && value.contains(['@', '?']);
    let is_kept = |name: &str| STORED.contains(&name) || name.starts_with("LC_") || chooses_endpoint(name);
    texts.filter(|(name, value)| is_kept(name) && !may_hold_credentials(value)).collect()
}

/// `config` is the text of the user's config, whose placeholders name more variables to pass on.
pub(super) fn for_run(
    id: &str,
    stored: &BTreeMap<String, String>,
    present: impl Iterator<Item = Variable>,
    config: &str,
) -> BTreeMap<OsString, OsString> {
    let is_named = |name: &str| {
        let forms = [format!("${{{name}}}"), format!("${{{name}:-"), format!("env:{name}}}"), format!("env:{name}:-")];
        forms.iter().any(|form| config.contains(form))
    };
    let is_passed = |name: &str| {
        FROM_THE_FIRER.contains(&name.to_uppercase().as_str()) || KEY_VARIABLES.contains(&name) || is_named(name)
    };
    let mut variables: BTreeMap<_, _> = present.filter(|(name, _)| name.to_str().is_some_and(is_passed)).collect();
    variables.extend(stored.iter().map(|(name, value)| (name.into(), value.into())));
    variables.insert(JOB.into(), id.into());
    variables
}

/// The key variables of the presets that a job's model or the config names, written as the config's placeholders are.
pub(super) fn preset_keys(model: &str, config_file: &Path) -> String {
    let config = Config::load(config_file, config_file).ok();
    let entries = config.iter().flat_map(|config| &config.providers);
    let others = config.iter().flat_map(|config| &config.fallback).chain(entries.clone().flat_map(|it| &it.fallback));
    let named = others.map(String::as_str).chain([model]).filter_map(|name| Preset::named(name.split(':').next()?));
    let presets = entries.filter_map(|entry| entry.config.preset).chain(named);
    presets.flat_map(|preset| preset.key_variables).map(|name| format!("${{{name}}}")).collect()
}

/// Such as `OPENAI_BASE_URL`, which goes with `OPENAI_API_KEY`.
fn chooses_endpoint(name: &str) -> bool {
    Preset::all().iter().any(|preset| preset.endpoint_variables().iter().any(|variable| variable == name))
}
