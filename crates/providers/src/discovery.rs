//! Finds a model when nothing is configured.

use std::time::Duration;

use futures_util::future::join_all;

use crate::http::Endpoint;
use crate::presets::Env;
use crate::{Kind, Preset, ProviderConfig, probe};

/// A server on this machine answers in a millisecond, and a closed port sooner. This is for one that hangs.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const OLLAMA_PORT: u16 = 11434;
const LLAMA_CPP_NEW_PORT: &str = "http://127.0.0.1:9931";

/// The variables that hold a model provider's key. Child processes never see them. The other key variables
/// of [`Preset`]s have other uses too, so they are to be hidden only while their provider is in use.
pub const KEY_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GEMINI_API_KEY",
    "DEEPSEEK_API_KEY",
    "MISTRAL_API_KEY",
    "GROQ_API_KEY",
    "XAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "CEREBRAS_API_KEY",
    "FIREWORKS_API_KEY",
    "MOONSHOT_API_KEY",
    "TOGETHER_API_KEY",
    "OLLAMA_API_KEY",
    "LLAMA_API_KEY",
];

/// These go before a server on this machine, and all other key variables after it.
const FIRST_CHOICES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GEMINI_API_KEY",
    "DEEPSEEK_API_KEY",
    "MISTRAL_API_KEY",
    "GROQ_API_KEY",
    "XAI_API_KEY",
];

/// A model that can be used without any config.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Discovered {
    /// A name for it, such as `anthropic` or `llama.cpp`.
    pub name: String,
    /// Ready for [`connect`](crate::connect). A hosted service's model may be empty until the provider is prepared.
    pub config: ProviderConfig,
    /// Where it was found, as a phrase: `the key in ANTHROPIC_API_KEY`.
    pub source: String,
    /// The variable that holds its key.
    pub key_variable: Option<String>,
}

/// Every model at hand, best first: the eight best-known services whose key variable is set, then llama.cpp, Ollama,
/// LM Studio and vLLM on their usual ports, then the other services with a key. `CXAGENT_DISCOVER`, a comma-separated
/// list of base URLs, replaces those ports.
pub async fn discover(env: &(dyn Fn(&str) -> Option<String> + Sync)) -> Vec<Discovered> {
    let (mut found, others) = by_key(env);
    found.extend(discover_servers(env).await);
    found.extend(others);
    found
}

/// The first model that [`discover`] would give. No server is probed when a key variable settles it.
pub async fn discover_first(env: &(dyn Fn(&str) -> Option<String> + Sync)) -> Option<Discovered> {
    let (first_choices, others) = by_key(env);
    let found = if first_choices.is_empty() { discover_servers(env).await } else { first_choices };
    found.into_iter().chain(others).next()
}

/// Those that go before local servers, and those that go after.
fn by_key(env: Env<'_>) -> (Vec<Discovered>, Vec<Discovered>) {
    let found = Preset::all().iter().filter(|preset| preset.address(env).is_ok()).filter_map(|preset| {
        let (variable, _) = preset.key(env)?;
        let (name, source) = (preset.name.into(), format!("the key in {variable}"));
        Some(Discovered { name, config: preset.config(env), source, key_variable: Some(variable.into()) })
    });
    found.partition(|found| found.key_variable.as_deref().is_some_and(|variable| FIRST_CHOICES.contains(&variable)))
}

fn candidates(env: Env<'_>) -> Vec<String> {
    match env("CXAGENT_DISCOVER") {
        Some(list) => list.split(',').map(str::trim).filter(|url| !url.is_empty()).map(str::to_owned).collect(),
        None => {
            let mut servers: Vec<_> =
                Preset::all().iter().filter(|it| it.is_self_hosted()).flat_map(|it| it.address(env)).collect();
            servers.push(LLAMA_CPP_NEW_PORT.into());
            servers
        }
    }
}

/// `OLLAMA_HOST` is also the address that the server binds, so it may lack the scheme, the host or the port.
pub(crate) fn ollama_url(host: Option<String>) -> String {
    let host = host.unwrap_or_default().trim_end_matches('/').replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]");
    if host.contains("://") {
        return host;
    }
    let (name, port) = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).unzip();
    let name = Some(name.unwrap_or(&host)).filter(|name| !name.is_empty()).unwrap_or("127.0.0.1");
    format!("http://{name}:{}", port.map_or(OLLAMA_PORT.to_string(), str::to_owned))
}

/// Only the servers that [`discover`] would give.
pub async fn discover_servers(env: &(dyn Fn(&str) -> Option<String> + Sync)) -> Vec<Discovered> {
    let mut found: Vec<Discovered> = Vec::new();
    for mut server in join_all(candidates(env).into_iter().map(identify)).await.into_iter().flatten() {
        if found.iter().any(|earlier| earlier.name == server.name) {
            server.name = format!("{}-{}", server.name, found.len() + 1);
        }
        found.push(server);
    }
    found
}

async fn identify(url: String) -> Option<Discovered> {
    let mut config = ProviderConfig { base_url: Some(url), ..ProviderConfig::default() };
    let endpoint = Endpoint::new(&config).ok()?;
    let (listed, tags) = tokio::join!(
        probe::entries(&endpoint, Kind::OpenAiCompatible, PROBE_TIMEOUT),
        probe::entries(&endpoint, Kind::Ollama, PROBE_TIMEOUT)
    );
    let (listed, tags) = (listed.unwrap_or_default(), tags.unwrap_or_default());
    // llama.cpp imitates Ollama's list too, but has no digest to put in it.
    let is_ollama = tags.iter().any(|entry| crate::text_in(&entry["digest"]).is_some());
    let (name, label) = match listed.first().and_then(|entry| entry["owned_by"].as_str()) {
        Some("llamacpp") => ("llama.cpp", "llama.cpp"),
        _ if is_ollama => ("ollama", "Ollama"),
        Some("organization_owner") => ("lmstudio", "LM Studio"),
        Some("vllm") => ("vllm", "vLLM"),
        _ => ("server", "the server"),
    };
    config.kind = if name == "ollama" { Kind::Ollama } else { Kind::OpenAiCompatible };
    let entries = if name == "ollama" { &tags } else { &listed };
    config.model = probe::choose(&endpoint, config.kind, entries, &config.catalog).await?;
    Some(Discovered {
        name: name.into(),
        config,
        source: format!("{label} at {}", endpoint.address.shown()),
        key_variable: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_is_read_in_every_form_that_ollama_takes() {
        for (host, url) in [
            ("", "http://127.0.0.1:11434"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            (":9", "http://127.0.0.1:9"),
            ("box:9", "http://box:9"),
            ("[::]", "http://[::1]:11434"),
            ("https://box/", "https://box"),
        ] {
            assert_eq!(candidates(&|name| (name == "OLLAMA_HOST").then(|| host.into()))[1], url);
        }
    }

    #[test]
    fn the_usual_ports_of_all_servers_are_candidates() {
        let ports: Vec<_> = candidates(&|_| None).iter().map(|url| url.replace("http://127.0.0.1:", "")).collect();
        assert_eq!(ports, ["8080", "11434", "1234", "8000", "9931"]);
    }

    #[test]
    fn the_first_choices_are_always_kept_from_children() {
        let (first_choices, _) = by_key(&|name| name.ends_with("_API_KEY").then(|| "key".into()));
        assert_eq!(first_choices.len(), FIRST_CHOICES.len());
        assert!(FIRST_CHOICES.iter().all(|variable| KEY_VARIABLES.contains(variable)));
    }
}
