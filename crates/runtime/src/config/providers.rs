//! The config's `providers`.

use std::time::Duration;

use agent_core::Price;
use cxagent_providers::{Kind, ProviderConfig};

use super::schema::same_key;
use super::{ConfigError, Entry, keys};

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
}

impl ProviderEntry {
    pub(crate) fn new(name: impl Into<String>, config: ProviderConfig) -> Self {
        Self { name: name.into(), description: String::new(), config, unusable: None }
    }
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

    let mut config = ProviderConfig::default();
    config.kind = table.kind().map_or(Ok(Kind::OpenAiCompatible), |kind| read_kind(&kind))?;
    config.model = filled_in(table.model())?;
    config.base_url = Some(filled_in(table.base_url())?).filter(|url| !url.is_empty());
    config.api_key = Some(filled_in(table.api_key())?).filter(|key| !key.is_empty());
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
    config.price = table.price()?.map_or(Ok(Price::default()), |price| read_price(&price))?;
    config.first_byte_timeout = table.first_byte_timeout_seconds()?.map(Duration::from_secs);
    config.idle_timeout = table.idle_timeout_seconds()?.map(Duration::from_secs);
    config.max_retries = table.max_retries()?.map(|retries| retries as u32);
    read_local(&table, &mut config)?;

    if unusable.is_none()
        && let Err(error) = cxagent_providers::connect(name, &config)
    {
        return Err(match entry.get(error.field()) {
            Some(field) => field.error(error.to_string()),
            None => entry.error(format!("{}: {error}", error.field())),
        });
    }
    let description = table.description()?.unwrap_or_default().to_owned();
    Ok(ProviderEntry { name: name.into(), description, config, unusable })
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
