//! What the user agreed that a goal may do. A run gets the stricter of these terms and of what holds by then.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::{count, thousands};
use agent_core::{Mode, Session, SessionBuilder, Settings};
use cxagent_permissions::{Policy, PolicyOptions, Rights, Rule, SandboxConfig};
use cxagent_providers::local::LocalServer;
use cxagent_tools::Limiter;
use serde::{Deserialize, Serialize};

use crate::start::Parts;
use crate::{Error, Options};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    mode: Mode,
    trust: Trust,
    sandbox: Option<Sandbox>,
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    /// The session's `--allowedTools`, which stand in no file that the run reads.
    allowed_by_flag: Vec<String>,
    pub(super) model: Model,
    single_agent: bool,
    /// `None` is no cap.
    steps: Option<u64>,
    tool_calls: u64,
    tool_minutes: u64,
    soft_tokens: Option<u64>,
    hard_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trust {
    No,
    WhileTrusted,
    /// The session trusted the folder by a flag.
    ForThisJob,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sandbox {
    network: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    network_by_host: bool,
    #[serde(with = "agent_core::any_path::list")]
    writable: Vec<PathBuf>,
    #[serde(with = "agent_core::any_path::list")]
    hidden: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Model {
    /// The provider's name.
    pub(super) name: String,
    pub(super) id: String,
    thinking: Option<String>,
    mock: bool,
    /// It runs on this machine, and is found by its name with or without a config.
    local: bool,
}

/// Where a session's present terms are read from.
pub(super) struct TermsSource {
    options: Options,
    policy: Arc<Policy>,
    sandbox: SandboxConfig,
    limiter: Limiter,
}

impl TermsSource {
    pub(super) fn new(parts: &Parts, limiter: Limiter) -> Self {
        let (options, policy, sandbox) = (parts.options.clone(), parts.policy.clone(), parts.config.sandbox.clone());
        Self { options, policy, sandbox, limiter }
    }

    pub(super) fn terms(&self, session: &Session) -> Terms {
        let (rights, limits, model) = (self.policy.rights(), self.limiter.limits(), session.agent().model());
        let is_bypass = session.mode() == Mode::Bypass;
        let local = LocalServer::behind(&model).is_some();
        let texts = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect();
        let SandboxConfig { network, network_by_host, writable, hidden, .. } = self.sandbox.clone();
        Terms {
            // The flag was given for one run, and nobody is there to give it to the job.
            mode: if is_bypass && !session.is_attended() { Mode::AcceptEdits } else { session.mode() },
            trust: match rights.trusted {
                trusted if is_bypass || (trusted && self.options.trust) => Trust::ForThisJob,
                true => Trust::WhileTrusted,
                false => Trust::No,
            },
            sandbox: rights.sandboxed.then_some(Sandbox { network, network_by_host, writable, hidden }),
            allow: texts(&rights.rules.allow),
            ask: texts(&rights.rules.ask),
            deny: texts(&rights.rules.deny),
            allowed_by_flag: self.options.allowed_tools.clone(),
            model: Model {
                name: model.name,
                id: model.model,
                thinking: model.thinking,
                mock: self.options.mock,
                local,
            },
            single_agent: self.options.single_agent,
            steps: Some(session.settings().max_steps).filter(|steps| *steps > 0),
            tool_calls: limits.tool_calls,
            tool_minutes: limits.tool_time.as_secs() / 60,
            soft_tokens: limits.soft_tokens,
            hard_tokens: limits.hard_tokens,
        }
    }
}

impl Terms {
    /// Without providers in the config, the name alone would leave the choice of model to the service.
    pub(super) fn apply_to(&self, options: &mut Options, has_providers: bool) {
        let Model { name, id, thinking, mock, local } = self.model.clone();
        let is_whole = has_providers || local || mock || id.is_empty() || name.contains(':');
        // A discovered server of no known make was called `local` at first.
        let name = if !is_whole && name == "local" { "server".into() } else { name };
        options.model = Some(if is_whole { name } else { format!("{name}:{id}") }).filter(|model| !model.is_empty());
        (options.thinking, options.mock) = (thinking, mock);
        options.mode = Some(self.mode);
        options.trust = self.trust == Trust::ForThisJob;
        options.sandbox = self.sandbox.is_some();
        options.allowed_tools = self.allowed_by_flag.clone();
        options.single_agent = self.single_agent;
        options.terms = Some(self.clone());
    }

    /// The gate of a run.
    pub(crate) fn policy(&self, mut options: PolicyOptions) -> Result<Arc<Policy>, Error> {
        if let Some((agreed, sandbox)) = self.sandbox.as_ref().zip(options.sandbox.as_mut()) {
            sandbox.network_by_host =
                (sandbox.network || sandbox.network_by_host) && (agreed.network || agreed.network_by_host);
            sandbox.network &= agreed.network;
            sandbox.writable.retain(|path| agreed.writable.contains(path));
            sandbox.hidden.extend(agreed.hidden.iter().cloned());
        }
        let policy = Policy::new(options);
        if self.sandbox.is_some() && policy.confinement().is_none() {
            let problem = "The job was approved with the sandbox, which does not work here now. See cxagent doctor.";
            return Err(Error::Usage(problem.into()));
        }
        let rules = |texts: &[String]| {
            let rules = texts.iter().map(|text| text.parse::<Rule>()).collect::<Result<Vec<_>, _>>();
            rules.map_err(|error| Error::Usage(format!("A rule of the job cannot be read: {error}")))
        };
        let mut rights = Rights::default();
        (rights.trusted, rights.sandboxed) = (self.trust != Trust::No, self.sandbox.is_some());
        rights.rules.allow = rules(&self.allow)?;
        (rights.rules.ask, rights.rules.deny) = (rules(&self.ask)?, rules(&self.deny)?);
        policy.keep_within(rights);
        Ok(policy)
    }

    pub(super) fn limit(&self, builder: SessionBuilder, mut settings: Settings, limiter: &Limiter) -> SessionBuilder {
        let lower = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).min();
        let mut limits = limiter.limits();
        limits.tool_calls = limits.tool_calls.min(self.tool_calls);
        limits.tool_time = limits.tool_time.min(Duration::from_secs(self.tool_minutes.saturating_mul(60)));
        limits.soft_tokens = lower(limits.soft_tokens, self.soft_tokens);
        limits.hard_tokens = lower(limits.hard_tokens, self.hard_tokens);
        limiter.set(limits);
        settings.max_steps = lower(Some(settings.max_steps).filter(|steps| *steps > 0), self.steps).unwrap_or(0);
        builder.settings(settings)
    }

    /// Each term with its name.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mode = match (self.mode, self.trust) {
            (Mode::Bypass, _) => "bypass: it may do anything that no rule denies".into(),
            (mode, Trust::No) => format!("{mode}, in an untrusted folder: all that no rule allows is refused"),
            (mode, _) => format!("{mode}, in a trusted folder; whatever would ask is refused"),
        };
        let sandbox = self.sandbox.as_ref().map_or("off".into(), |sandbox| {
            let writable = sandbox.writable.iter().map(|path| format!("; may write {}", path.display()));
            let network = match sandbox {
                Sandbox { network: true, .. } => "with network",
                Sandbox { network_by_host: true, .. } => "with the allowed hosts",
                _ => "no network",
            };
            format!("on, {network}{}", writable.collect::<String>())
        });
        let Model { name, id, .. } = &self.model;
        let limits = [
            self.steps.map_or("no cap on steps".into(), |steps| count(steps, "step")),
            count(self.tool_calls, "tool call"),
            format!("{} in tools", count(self.tool_minutes, "minute")),
            self.hard_tokens.map_or("no cap on tokens".into(), |tokens| format!("{} tokens", thousands(tokens))),
        ];
        let mut facts = vec![("Mode", mode)];
        let rules = [("Allowed", &self.allow), ("Refused", &[&self.ask[..], &self.deny[..]].concat())];
        facts
            .extend(rules.iter().filter(|(_, rules)| !rules.is_empty()).map(|(name, rules)| (*name, rules.join(", "))));
        facts.extend([
            ("Sandbox", sandbox),
            ("Model", if id.is_empty() || id == name { name.clone() } else { format!("{name} ({id})") }),
            ("Limits", format!("for each run, {}", limits.join(", "))),
        ]);
        facts
    }
}
