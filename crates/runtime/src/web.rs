//! Wires the web tools to the config's `webSearch`.

use agent_core::SessionBuilder;
use cxagent_tools::SearchEngine;

use crate::Error;
use crate::config::{ConfigError, Document, Entry, keys};
use crate::start::Parts;

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> Result<SessionBuilder, Error> {
    let engine = parts.config.document.top().web_search()?.map_or(Ok(None), |table| read_engine(&table, parts))?;
    Ok(cxagent_tools::equip_web(builder, parts.spawner.clone(), engine))
}

/// The one that `engine` names, or else the first that is set up.
fn read_engine(table: &keys::WebSearch<'_>, parts: &Parts) -> Result<Option<SearchEngine>, ConfigError> {
    let value = |entry| read_value(entry, &parts.config.document);
    let searxng = value(table.searxng_url())?.map(|url| SearchEngine::searxng(&url));
    let keyed = |key, url: Option<_>, engine: fn(&str, Option<&str>) -> Result<SearchEngine, String>| {
        let key = value(key)?.inspect(|key| parts.keys.add(key));
        let names_url = url.is_some();
        let url = value(url)?;
        // A key that is meant for another server must not go to the usual one.
        let lacks_url = names_url && url.is_none();
        Ok::<_, ConfigError>(key.filter(|_| !lacks_url).map(|key| engine(&key, url.as_deref())))
    };
    let brave = keyed(table.brave_api_key(), table.brave_url(), SearchEngine::brave)?;
    let tavily = keyed(table.tavily_api_key(), table.tavily_url(), SearchEngine::tavily)?;
    let mut engines = [("searxng", searxng), ("brave", brave), ("tavily", tavily)].into_iter();
    let chosen = match table.engine() {
        None => engines.find(|(_, engine)| engine.is_some()),
        Some(entry) => {
            let wanted = entry.text()?;
            let named = engines.find(|(name, _)| name.eq_ignore_ascii_case(wanted.trim()));
            let named = named.ok_or_else(|| entry.error("This must be \"searxng\", \"brave\" or \"tavily\"."))?;
            if named.1.is_none() {
                entry.warn("This engine has no key or URL, so web_search is off.");
            }
            Some(named)
        }
    };
    let Some((name, Some(engine))) = chosen else { return Ok(None) };
    engine.map(Some).map_err(|problem| table.0.error(format!("{name}: {problem}")))
}

/// A variable that is not set is only a warning, since most sessions never search.
fn read_value(entry: Option<Entry<'_>>, document: &Document) -> Result<Option<String>, ConfigError> {
    let Some(entry) = entry else { return Ok(None) };
    entry.literal()?;
    let text = entry.text().map_err(|error| document.warn(format!("{error} Until then, this engine is not used.")));
    Ok(text.ok().filter(|text| !text.trim().is_empty()))
}
