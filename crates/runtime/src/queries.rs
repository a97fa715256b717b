//! Questions to the config that need no session.

use std::path::Path;

use agent_core::View;
use cxagent_os::Spawner;

use crate::config::Config;
use crate::key_mask::Keys;
use crate::models::{ListedModel, Models};
use crate::start::{Parts, real_folder};
use crate::{Error, Folders, Options};

/// The configured providers, or with none those that are found on this machine; then every model of each provider that
/// has a key.
///
/// # Errors
/// If the config is wrong.
pub async fn list_models(options: &Options) -> Result<Vec<ListedModel>, Error> {
    let (config, folders) = (load(options)?, Folders::locate(options.config_dir.as_deref())?);
    let mut listed = Models::new(&config, Keys::new(&config), &folders, options).list().await;
    let default = config.default_provider.or_else(|| Some(listed.first()?.name.clone()));
    listed.iter_mut().for_each(|model| model.is_default = Some(&model.name) == default.as_ref());
    Ok(listed)
}

/// What the gate would say to each part of a shell command, in a session with these options. Nothing is run.
///
/// # Errors
/// If the config or an option is wrong.
pub fn explain_command(options: Options, command: &str) -> Result<View, Error> {
    let (folders, folder) = (Folders::locate(options.config_dir.as_deref())?, real_folder(&options.folder)?);
    let parts = Parts::gather(options, folders, folder)?;
    parts.project.apply_if_agreed();
    parts.settings.apply_if_agreed();
    Ok(parts.policy.explain(command, parts.options.starting_mode()))
}

/// For the programs that a front end starts itself, such as an editor. They do not get the providers' keys.
///
/// # Errors
/// If the config is wrong.
pub fn spawner(options: &Options) -> Result<Spawner, Error> {
    Ok(Keys::new(&load(options)?).spawner())
}

fn load(options: &Options) -> Result<Config, Error> {
    Ok(Config::load(&Folders::locate(options.config_dir.as_deref())?.config_file(), &options.folder)?)
}

/// The part of the config that is about the screen.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Appearance {
    /// The theme's name.
    pub theme: Option<String>,
    /// The message is edited with Vim's keys.
    pub vim_keys: bool,
    /// Each action with the keys that it is bound to.
    pub keys: Vec<(String, Vec<String>)>,
    /// What was ignored, and where it stands.
    pub warnings: Vec<String>,
}

/// Reads `theme` and `keys`. `check_key` says what is wrong with a binding of an action to a key.
///
/// # Errors
/// If the config is wrong.
pub fn appearance(
    config_file: &Path,
    check_key: impl Fn(&str, &str) -> Result<(), String>,
) -> Result<Appearance, Error> {
    let document = crate::config::Document::load(config_file)?;
    let mut keys = Vec::new();
    for (action, entry) in document.top().keys()? {
        let names = entry.texts()?;
        match names.iter().try_for_each(|key| check_key(action, key)) {
            Ok(()) => keys.push((action.to_owned(), names)),
            Err(problem) => entry.warn(format!("{problem} This binding is ignored.")),
        }
    }
    let vim_keys = document.top().vim_keys()?.unwrap_or(false);
    Ok(Appearance { theme: document.top().theme()?, vim_keys, keys, warnings: document.take_warnings() })
}
