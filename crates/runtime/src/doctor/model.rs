//! Each provider: is it there, does it have the model, and how large is the window really.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent_core::ModelInfo;
use agent_core::text::{headline, nearest, thousands};
use cxagent_providers::local::LocalServer;
use cxagent_providers::{Kind, ProviderConfig};
use tokio::sync::Mutex;

use super::trial::Trial;
use super::{Check, Finding, local, within};
use crate::config::ProviderEntry;
use crate::start::Parts;

const AREA: &str = "Providers";
const CHECK_ENTRY: &str = "Check `baseUrl`, `kind`, `model` and `apiKey` in the config, and the server's own log.";
/// The prompt, the tools and a few files do not fit in less.
const SMALLEST_USEFUL_WINDOW: u64 = 8192;
const MOST_NAMES: usize = 8;

pub(super) async fn checks(parts: &Arc<Parts>, has_every_provider: bool, patience: Duration) -> Vec<Check> {
    let only = |finding| vec![tokio::spawn(async { vec![finding] })];
    let mut entries = parts.models.entries();
    if let Some(wanted) = parts.options.model.as_deref().or(parts.options.local.then_some("local")) {
        match parts.models.find(wanted) {
            Ok(entry) => entries = vec![entry],
            Err(problem) => return only(Finding::failed(AREA, "", &problem, "Name one that --list-models shows.")),
        }
    } else if entries.is_empty() && !has_every_provider {
        return only(Finding::skipped(AREA, "", "none can be read from the config"));
    } else if entries.is_empty() {
        let found = within(patience, cxagent_providers::discover_first(&crate::models::variable)).await;
        let Ok(Some(found)) = found else {
            let fix = "Run cxagent for a short set-up, or cxagent --local; or set a key such as OPENAI_API_KEY.";
            return only(Finding::failed(AREA, "", "No model is configured, and none was found.", fix));
        };
        entries.push(ProviderEntry { description: found.source, ..ProviderEntry::new(found.name, found.config) });
    }
    // Two at once on one server would halve each other's speed, and two local models may not fit the memory.
    let mut turns: HashMap<_, Arc<Mutex<()>>> = HashMap::new();
    let start = |entry: ProviderEntry| {
        let (turn, parts) = (turns.entry(entry.config.base_url.clone()).or_default().clone(), parts.clone());
        tokio::spawn(async move {
            let _turn = turn.lock().await;
            let findings = examine(&parts, &entry, patience).await;
            if entry.config.kind == Kind::Local {
                LocalServer::release_all().await;
            }
            findings
        })
    };
    entries.into_iter().map(start).collect()
}

async fn examine(parts: &Parts, entry: &ProviderEntry, patience: Duration) -> Vec<Finding> {
    let area = format!("Provider {}", entry.name);
    let failed = |check, problem: &str| Finding::failed(&area, check, problem, CHECK_ENTRY);
    if let Some(fault) = &entry.unusable {
        return vec![Finding::failed(&area, "config", &fault.to_string(), "Create it, or fix the config.")];
    }
    let mut config = parts.models.completed(&entry.config);
    config.max_retries = Some(0);
    // Ollama and ours load the window that is asked for. Any other server has its own, which the config may contradict.
    config.context_window = config.context_window.filter(|_| matches!(config.kind, Kind::Ollama | Kind::Local));
    let provider = match parts.models.connect_entry(&ProviderEntry::new(&entry.name, config.clone()), None) {
        Ok(provider) => provider,
        Err(error) => return vec![failed("config", &error)],
    };
    let started = match local::start(&area, &provider.info(), patience).await.transpose() {
        Ok(started) => started,
        Err(finding) => return vec![finding],
    };
    let is_local = started.is_some();
    // Not every server has a list, so only a request decides.
    let listing =
        async { if is_local { Some(Vec::new()) } else { cxagent_providers::list_models(&config).await.ok() } };
    let listed = within(patience, async { tokio::join!(listing, provider.prepare()).0 }).await.ok().flatten();
    let trial = Trial { area: &area, provider: &*provider, patience };
    let speed = trial.speed().await;
    let info = provider.info();

    let found = if parts.config.providers.is_empty() { format!(", through {}", entry.description) } else { "".into() };
    let server = started.unwrap_or_else(|| Finding::ok(&area, "server", format!("reachable, {}{found}", config.kind)));
    let unlisted = listed.as_deref().and_then(|listed| unlisted(&info.model, listed));
    let speed = match (speed, unlisted.as_deref()) {
        (Ok(speed), _) => speed,
        (Err(problem), _) if listed.is_none() => return vec![failed("server", &problem)],
        (Err(problem), None) => return vec![server, failed("model", &problem)],
        (Err(problem), Some(fix)) => {
            return vec![server, Finding { fix: Some(fix.into()), ..failed("model", &problem) }];
        }
    };
    let model = match unlisted {
        Some(fix) => Finding::warning(&area, "model", &format!("{} answers, and is not listed.", info.model), &fix),
        None => Finding::ok(&area, "model", &info.model),
    };
    let tools = match (info.guided, config.guided) {
        (false, _) => trial.tool_call().await,
        (true, Some(_)) => Finding::ok(&area, "guided", "by the config, so it need not call tools"),
        (true, None) => Finding::ok(&area, "guided", "by its small size, so it need not call tools"),
    };
    vec![server, model, window(&area, &entry.config, &info), tools, speed]
}

/// The fix, if the server's list lacks the model. A server with one model answers to any name.
fn unlisted(model: &str, listed: &[String]) -> Option<String> {
    let is_it = |name: &String| name == model || name.strip_suffix(":latest") == Some(model);
    if model.is_empty() || listed.len() < 2 || listed.iter().any(is_it) {
        return None;
    }
    let names: Vec<_> = match nearest(model, listed.iter().map(String::as_str)) {
        Some(near) => vec![headline(near, 80)],
        None => listed.iter().take(MOST_NAMES).map(|name| headline(name, 80)).collect(),
    };
    Some(format!("Set `model` to one that the server lists, such as: {}.", names.join(", ")))
}

fn window(area: &str, config: &ProviderConfig, model: &ModelInfo) -> Finding {
    const CHECK: &str = "window";
    let real = model.window;
    let Some(used) = config.context_window.into_iter().chain(real).min() else {
        let problem =
            "The server does not report its context window, so cxagent learns it only when a request is refused.";
        return Finding::warning(area, CHECK, problem, "Set `contextWindow`.");
    };
    let tokens = format!("{} tokens", thousands(used));
    let finding = match (config.context_window, real) {
        (Some(set), Some(real)) if set > real => {
            let problem = format!("`contextWindow` is {}, and the server has only {tokens}.", thousands(set));
            Finding::failed(area, CHECK, &problem, "Remove `contextWindow`, or give the server a larger window.")
        }
        _ if used < SMALLEST_USEFUL_WINDOW && !model.guided => {
            let fix = "Give it 16,384 or more: -c for llama.cpp's server, or else `contextWindow`.";
            Finding::warning(area, CHECK, &format!("{tokens} leave little room for work."), fix)
        }
        (Some(set), Some(real)) if set < real => {
            Finding::ok(area, CHECK, format!("{tokens} by `contextWindow`, of the server's {}", thousands(real)))
        }
        (Some(_), None) => Finding::ok(area, CHECK, format!("{tokens} by `contextWindow`; the server reports none")),
        _ => Finding::ok(area, CHECK, tokens),
    };
    finding.figure("window", used)
}
