//! The config's `providers`.

use std::time::Duration;

use agent_core::Price;
use agent_core::text::nearest;
use cxagent_providers::{Kind, Preset, ProviderConfig};

use super::schema::same_key;
use super::{ConfigError, Entry, keys};
use crate::models::variable;

/// What `maxConcurrentAgents: 0`, "no limit", comes to.
const UNCAPPED: u64 = 1024;

/// A name bound to one endpoint and one model.
#[derive(Clone)]
pub(crate) struct ProviderEntry {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) config: ProviderConfig,
    /// A variable or file that it needs is missing. That matters only if it is chosen.
    pub(crate) unusable: Option<ConfigError>,
    pub(crate) fallback: Option<String>,
}

impl ProviderEntry {
    pub(crate) fn new(name: impl Into<String>, config: ProviderConfig) -> Self {
        Self { name: name.into(), description: String::new(), config, unusable: None, fallback: None }
    }

    /// The service as the environment describes it.
    pub(crate) fn from_preset(preset: &'static Preset) -> Self {
        let config = preset.config(&variable);
        let unusable = lacking(preset, &config, true).map(ConfigError);
        Self { description: preset.title.into(), unusable, ..Self::new(preset.name, config) }
    }
}

/// What must be set before this service can be used, if anything.
fn lacking(preset: &Preset, config: &ProviderConfig, uses_own_address: bool) -> Option<String> {
    let Preset { title, name, .. } = preset;
    if uses_own_address && let Err(missing) = preset.address(&variable) {
        return Some(format!("The address of {title} is not known. Set {missing}, or run /login {name} in cxagent."));
    }
    let has_key = config.api_key.is_some() || config.key_command.is_some() || !config.extra_headers.is_empty();
    let key_variable = preset.key_variables.first().filter(|_| !has_key)?;
    Some(format!("{title} needs an API key. Set {key_variable}, or run /login {name} in cxagent."))
}

/// Whether `name` is a preset, or `PROVIDER:MODEL` with a preset or one of these providers.
pub(super) fn needs_no_entry(name: &str, providers: &[&str]) -> bool {
    let provider = name.split(':').next().unwrap_or_default().trim();
    Preset::named(provider).is_some() || providers.iter().any(|known| known.eq_ignore_ascii_case(provider))
}

pub(super) fn read_aliases(top: &keys::Top<'_>) -> Result<Vec<(String, String)>, ConfigError> {
    top.model_aliases()?.into_iter().map(|(name, target)| Ok((name.to_owned(), target.text()?))).collect()
}

fn read_preset(name: &str, table: &keys::Provider<'_>) -> Result<Option<&'static Preset>, ConfigError> {
    let Some(entry) = table.preset() else {
        return Ok(Preset::named(name).filter(|_| table.kind().is_none() && table.base_url().is_none()));
    };
    let wanted = entry.text()?;
    Preset::named(&wanted).map(Some).ok_or_else(|| {
        let names: Vec<_> = Preset::all().iter().map(|preset| preset.name).collect();
        let hint = nearest(&wanted, names.iter().copied()).map(|near| format!(" Did you mean \"{near}\"?"));
        entry.error(format!(
            "No preset is named \"{wanted}\".{} There are: {}.",
            hint.unwrap_or_default(),
            names.join(", ")
        ))
    })
}

pub(super) fn read(name: &str, entry: &Entry<'_>) -> Result<ProviderEntry, ConfigError> {
    let table = keys::Provider::of(entry)?;
    require_address_in_its_place(&table)?;
    let mut unusable = None;
    let mut filled_in = |entry: Option<Entry<'_>>| -> Result<String, ConfigError> {
        let Some(entry) = entry else { return Ok(String::new()) };
        entry.literal()?;
        let text = entry.text().map_err(|error| unusable.get_or_insert(error).clone());
        Ok(text.unwrap_or_default().trim().to_owned())
    };

    let preset = read_preset(name, &table)?;
    let mut given = |entry| Ok::<_, ConfigError>(Some(filled_in(entry)?).filter(|text| !text.is_empty()));
    let (model, base_url) = (given(table.model())?, given(table.base_url())?);
    let own_variable = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let from_environment =
        variable(&format!("CXAGENT_PROVIDER_{own_variable}_APIKEY")).filter(|key| !key.trim().is_empty());
    let is_overridden = from_environment.is_some();
    let api_key = if is_overridden { from_environment } else { given(table.api_key())? };
    let has_own_address = base_url.is_some();
    let mut config = preset.map(|preset| preset.config(&variable)).unwrap_or_default();
    if let Some(preset) = preset.filter(|_| has_own_address) {
        (config.preset, config.kind, config.api_follows_model) = (Some(preset), preset.kind, true);
    }
    if let Some(kind) = table.kind() {
        (config.kind, config.api_follows_model) = (read_kind(&kind)?, false);
    }
    config.model = model.unwrap_or(config.model);
    config.base_url = base_url.or(config.base_url);
    let key_command = table.api_key_command()?.map(str::trim).filter(|command| !command.is_empty() && !is_overridden);
    if api_key.is_some() && key_command.is_some() {
        return Err(entry.error("This has both \"apiKey\" and \"apiKeyCommand\". Keep one of them."));
    }
    if api_key.is_some() || key_command.is_some() {
        (config.api_key, config.key_command, config.key_is_bearer_token) =
            (api_key, key_command.map(String::from), false);
    }
    for (header, value) in table.extra_headers()? {
        config.extra_headers.push((header.to_owned(), filled_in(Some(value))?));
    }
    config.context_window = table.context_window()?;
    config.max_output_tokens = table.max_output_tokens()?;
    config.max_concurrent =
        table.max_concurrent_agents()?.map(|cap| if cap == 0 { UNCAPPED } else { cap.min(UNCAPPED) } as usize);
    config.thinking = table.thinking()?;
    config.thinking_levels = table.thinking_levels()?.unwrap_or_default();
    config.images = table.images()?;
    config.cache_control = table.cache_control()?;
    config.guided = table.guided()?;
    config.warm_up = table.warm_up()?;
    config.max_thinking_tokens = table.max_thinking_tokens()?;
    config.price = table.price()?.map_or(Ok(Price::default()), |price| read_price(&price))?;
    config.has_price = table.price()?.is_some();
    config.first_byte_timeout = table.first_byte_timeout_seconds()?.map(Duration::from_secs);
    config.idle_timeout = table.idle_timeout_seconds()?.map(Duration::from_secs);
    config.max_retries = table.max_retries()?.map(|retries| retries as u32);
    read_local(&table, &mut config)?;

    if let Some(preset) = preset {
        unusable = unusable.or_else(|| lacking(preset, &config, !has_own_address).map(|why| entry.error(why)));
    } else if config.service().is_none() {
        // A service's name with one of its own models is that service, behind a proxy. Its key variable is not read.
        let serves_it = |preset: &&Preset| config.catalog.find(Some(preset), &config.model).is_some();
        config.preset = Preset::named(name).filter(serves_it);
    }
    if unusable.is_none()
        && let Err(error) = cxagent_providers::connect(name, &config)
    {
        return Err(match entry.get(error.field()) {
            Some(field) => field.error(error.to_string()),
            None => entry.error(format!("{}: {error}", error.field())),
        });
    }
    let description = table.description()?.unwrap_or_default().to_owned();
    Ok(ProviderEntry { name: name.into(), description, config, unusable, fallback: table.fallback()? })
}

/// An address under a wrong key would be ignored, and the API key and the code would go to the kind's own server.
fn require_address_in_its_place(table: &keys::Provider<'_>) -> Result<(), ConfigError> {
    let is_address = |text: &str| ["http://", "https://"].iter().any(|scheme| text.trim_start().starts_with(scheme));
    let is_stray = |(name, value): &(&str, Entry<'_>)| {
        !keys::Provider::KEYS.iter().any(|key| same_key(key.name, name)) && value.text().is_ok_and(|it| is_address(&it))
    };
    match table.0.members()?.into_iter().find(is_stray) {
        Some((_, stray)) if table.base_url().is_none() => Err(stray.error("A server's address goes in \"baseUrl\".")),
        _ => Ok(()),
    }
}

fn read_local(table: &keys::Provider<'_>, config: &mut ProviderConfig) -> Result<(), ConfigError> {
    if config.kind != Kind::Local {
        // An address under "server" must not be passed over: the requests would go to the kind's own.
        let misplaced = table.server().or(table.server_args()).or(table.memory_gb());
        let problem = "Only the kind \"local\" has this key. A server's address goes in \"baseUrl\".";
        return misplaced.map_or(Ok(()), |key| Err(key.error(problem)));
    }
    if let Some(server) = table.server() {
        let path = crate::folders::expand_path(&server.text()?, "".as_ref());
        if !path.is_absolute() {
            return Err(server.error("Give the program's whole path, from / or ~."));
        }
        config.local.server = Some(path);
    }
    config.local.server_arguments = table.server_args().map_or(Ok(Vec::new()), |list| list.texts())?;
    let gigabytes = table.memory_gb().map(|size| size.number()).transpose()?;
    config.local.memory = gigabytes.map(|gigabytes| (gigabytes * 1e9) as u64);
    Ok(())
}

fn read_kind(entry: &Entry<'_>) -> Result<Kind, ConfigError> {
    entry.text()?.parse().map_err(|error| entry.error(format!("{error}")))
}

fn read_price(table: &keys::Price<'_>) -> Result<Price, ConfigError> {
    let mut price = Price::default();
    price.input = table.input()?.unwrap_or(0.0);
    price.output = table.output()?.unwrap_or(0.0);
    price.cached = table.cache_read()?;
    price.cache_write = table.cache_write()?;
    Ok(price)
}
