//! `config.json`. What every session needs is read here; a feature reads its own section of the document.

mod document;
mod entry;
#[cfg(test)]
mod fuzz;
pub(crate) mod keys;
mod placeholders;
mod providers;
mod save;
pub(crate) mod schema;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;

use agent_core::text::nearest;
use agent_core::{Settings, ToolFilter};
use cxagent_permissions::{Rule, Rules, SandboxConfig};
use unicode_normalization::UnicodeNormalization;

pub use document::ConfigError;
pub(crate) use document::Document;
pub(crate) use entry::{Entry, whole_number_in};
pub(crate) use providers::ProviderEntry;
#[cfg(any(test, feature = "mcp"))]
pub(crate) use save::changed;
pub(crate) use save::save;

use crate::folders::expand_path;

pub(crate) struct Config {
    pub(crate) document: Document,
    pub(crate) providers: Vec<ProviderEntry>,
    pub(crate) default_provider: Option<String>,
    pub(crate) classifier: Option<String>,
    pub(crate) fallback: Option<String>,
    pub(crate) model_aliases: Vec<(String, String)>,
    pub(crate) settings: Settings,
    pub(crate) rules: Rules,
    /// `None` leaves it to the user's choice for each folder.
    pub(crate) sandbox_enabled: Option<bool>,
    pub(crate) sandbox: SandboxConfig,
    pub(crate) notifications: bool,
    pub(crate) pass_env: Vec<String>,
    pub(crate) tools: ToolFilter,
}

impl Config {
    /// Relative paths in it start at `folder`, the working folder.
    pub(crate) fn load(path: &Path, folder: &Path) -> Result<Self, ConfigError> {
        Self::read(Document::load(path)?, folder)
    }

    pub(crate) fn read(document: Document, folder: &Path) -> Result<Self, ConfigError> {
        let top = keys::Top::of(&document.root())?;
        let providers: Vec<_> =
            top.providers()?.iter().map(|(name, entry)| providers::read(name, entry)).collect::<Result<_, _>>()?;
        let provider_name = |entry: Option<Entry<'_>>| entry.map_or(Ok(None), |it| read_provider_name(&it, &providers));
        let mut rules = read_rules(&top)?;
        let (sandbox_enabled, sandbox) = read_sandbox(top.sandbox()?, folder, &mut rules)?;
        Ok(Self {
            default_provider: provider_name(top.default_provider())?,
            classifier: provider_name(top.classifier())?,
            fallback: provider_name(top.fallback())?,
            model_aliases: providers::read_aliases(&top)?,
            settings: read_orchestrator(&top)?,
            rules,
            notifications: top.notifications()?.unwrap_or(true),
            pass_env: top.pass_env()?.unwrap_or_default(),
            tools: read_tools(&top)?,
            sandbox_enabled,
            sandbox,
            providers,
            document,
        })
    }
}

fn read_provider_name(entry: &Entry<'_>, providers: &[ProviderEntry]) -> Result<Option<String>, ConfigError> {
    let name = entry.text()?;
    let names: Vec<_> = providers.iter().map(|provider| provider.name.as_str()).collect();
    let exact = names.iter().find(|known| **known == name);
    match exact.or_else(|| names.iter().find(|known| known.eq_ignore_ascii_case(name.trim()))) {
        Some(known) => Ok(Some((*known).to_owned())),
        None if name.trim().is_empty() => Ok(None),
        None if providers::needs_no_entry(&name, &names) => Ok(Some(name.trim().to_owned())),
        None if names.is_empty() => Err(entry.error("This names a provider, and \"providers\" has none.")),
        None => {
            let hint = nearest(&name, names.iter().copied()).map(|near| format!(" Did you mean \"{near}\"?"));
            let problem = format!("No provider is named \"{name}\".{}", hint.unwrap_or_default());
            Err(entry.error(format!("{problem} There are: {}.", names.join(", "))))
        }
    }
}

fn read_orchestrator(top: &keys::Top<'_>) -> Result<Settings, ConfigError> {
    let mut settings = Settings::default();
    let Some(table) = top.orchestrator()? else { return Ok(settings) };
    settings.max_steps = table.max_turns()?.unwrap_or(settings.max_steps);
    if let Some(threshold) = table.context_compress_threshold() {
        let percent = threshold.text().ok().and_then(|text| text.trim().strip_suffix('%')?.trim().parse::<f64>().ok());
        match percent.map_or_else(|| threshold.number(), |percent| Ok(percent / 100.0)) {
            Ok(share @ 0.05..=1.0) => settings.compact_at_share = share,
            Ok(percent @ 5.0..=100.0) => settings.compact_at_share = percent / 100.0,
            Ok(tokens @ 101.0..) => {
                (settings.compact_at_share, settings.compact_at_tokens) = (1.0, Some(tokens as u64))
            }
            _ => {
                return Err(
                    threshold.error("This must be a number of tokens, or a share of the window such as \"80%\".")
                );
            }
        }
    }
    Ok(settings)
}

pub(crate) fn read_rules(top: &keys::Top<'_>) -> Result<Rules, ConfigError> {
    let Some(table) = top.permissions()? else { return Ok(Rules::default()) };
    let rule = |item: &Entry<'_>| item.literal()?.parse::<Rule>().map_err(|error| item.error(error.to_string()));
    let list = |list: Option<Entry<'_>>| list.map_or(Ok(Vec::new()), |list| list.items().iter().map(rule).collect());
    Ok(Rules {
        allow: list(table.allow())?,
        ask: in_both_forms(list(table.ask())?),
        deny: in_both_forms(list(table.deny())?),
    })
}

/// `é` is one character or two, by the system that it was typed on. A rule that guards a file must meet either.
pub(crate) fn in_both_forms(mut rules: Vec<Rule>) -> Vec<Rule> {
    let written: Vec<_> = rules.iter().map(Rule::to_string).filter(|text| !text.is_ascii()).collect();
    let known: HashSet<_> = written.iter().collect();
    let forms = written.iter().flat_map(|text| [text.nfc().collect::<String>(), text.nfd().collect()]);
    rules.extend(forms.filter(|form| !known.contains(form)).flat_map(|form| form.parse()));
    rules
}

/// Its hosts become allow rules.
fn read_sandbox(
    table: Option<keys::Sandbox<'_>>,
    folder: &Path,
    rules: &mut Rules,
) -> Result<(Option<bool>, SandboxConfig), ConfigError> {
    let mut sandbox = SandboxConfig::default();
    sandbox.network_by_host = true;
    let Some(table) = table else { return Ok((None, sandbox)) };
    let paths = |texts: Option<Vec<String>>| texts.iter().flatten().map(|path| expand_path(path, folder)).collect();
    let network = table.network()?;
    sandbox.network = network == Some(true);
    sandbox.network_by_host = network.is_none();
    sandbox.writable = paths(table.writable()?);
    sandbox.hidden = paths(table.hidden()?);
    let hosts = table.hosts()?.unwrap_or_default();
    if network.is_some() && !hosts.is_empty() {
        table.0.warn("\"hosts\" has no effect while \"network\" is set. Remove \"network\" to allow only these hosts.");
    }
    for host in hosts {
        let wrong =
            || format!("'{host}' in \"hosts\" is not a host. Write example.com, *.example.com or localhost:5432.");
        rules.allow.push(Rule::connect(host.trim()).ok_or_else(|| table.0.error(wrong()))?);
    }
    let enabled = table.enabled()?;
    // The .NET cxagent, which shares the file, confines by default.
    if enabled.is_none() && table.0.members()?.iter().any(|(name, _)| *name != "hosts") {
        table.0.warn(
            "Without \"enabled\": true, commands are confined only with --sandbox, or in a folder where you chose that.",
        );
    }
    Ok((enabled, sandbox))
}

fn read_tools(top: &keys::Top<'_>) -> Result<ToolFilter, ConfigError> {
    let Some(terms) = top.llm_agent()?.and_then(|agent| agent.tools()) else { return Ok(ToolFilter::default()) };
    Ok(ToolFilter::parse(&read_tool_terms(&terms)?, &ToolFilter::default()))
}

/// A list of tool names and the like, also as one string with commas. A near miss of a built-in name is a warning;
/// any other name may be that of a plugin's or a server's tool.
pub(crate) fn read_tool_terms(entry: &Entry<'_>) -> Result<Vec<String>, ConfigError> {
    let lists = entry.texts()?;
    let terms: Vec<_> = lists.iter().flat_map(|list| list.split([',', ' '])).filter(|term| !term.is_empty()).collect();
    for name in terms.iter().map(|term| term.trim_start_matches(['+', '-'])) {
        if agent_core::canonical_tool_name(name).is_none()
            && let Some(near) = nearest(name, agent_core::built_in_tool_names())
        {
            entry.warn(format!("No built-in tool is named \"{name}\". Did you mean \"{near}\"?"));
        }
    }
    Ok(terms.into_iter().map(String::from).collect())
}
