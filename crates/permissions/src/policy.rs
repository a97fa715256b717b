//! The gate: it holds what the user has decided, and hands each call to the verdict.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use agent_core::{Advice, Agent, Effect, Gate, GateRequest, Ground, Mode, Provider, Verdict, async_trait, lock};
use cxagent_os::Confinement;

use crate::disk::Disk;
use crate::places::Places;
use crate::rule::ToolNames;
use crate::sandbox::Sandbox;
use crate::situation::Situation;
use crate::store::{StoreError, Stores};
use crate::verdict::{UNTRUSTED, granted_job, judge};
use crate::warnings::Warnings;
use crate::{ClosedPorts, Rights, Rule, Rules, SandboxConfig, UpstreamProxy, WarningTopic, classifier};

/// How long the files of one search share what was learnt about links.
const SEARCH_MEMORY: Duration = Duration::from_millis(500);

/// What a [`Policy`] is made from.
#[derive(Clone)]
#[non_exhaustive]
pub struct PolicyOptions {
    /// The session's folder.
    pub folder: PathBuf,
    /// cxagent's config. It is secret and protected.
    pub config_folder: PathBuf,
    /// cxagent's data, where decisions are kept. It is secret and protected.
    pub data_folder: PathBuf,
    /// What `~` stands for. The default is the process's home folder.
    pub home: Option<PathBuf>,
    /// The rules from the user's config and flags.
    pub rules: Rules,
    /// Trusts the folder without storing that.
    pub trust_this_run: bool,
    /// Agrees to the project's own settings without storing that.
    pub trust_project_settings: bool,
    /// The model that may pass commands in auto mode.
    pub classifier: Option<Arc<dyn Provider>>,
    /// Confines commands.
    pub sandbox: Option<SandboxConfig>,
    /// Without `sandbox`, one that the user can turn on for a folder: in the question of trust, and with `/sandbox`.
    pub optional_sandbox: Option<SandboxConfig>,
    /// Where the sandbox's proxy sends connections on to.
    pub upstream_proxy: Option<UpstreamProxy>,
    /// The ports of this machine that the sandbox's proxy never connects to, whatever the rules and the user say.
    pub closed_ports: Option<ClosedPorts>,
}

impl PolicyOptions {
    /// No rules, no classifier and no sandbox.
    pub fn new(folder: impl Into<PathBuf>, config_folder: impl Into<PathBuf>, data_folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            config_folder: config_folder.into(),
            data_folder: data_folder.into(),
            home: std::env::home_dir(),
            rules: Rules::default(),
            trust_this_run: false,
            trust_project_settings: false,
            classifier: None,
            sandbox: None,
            optional_sandbox: None,
            upstream_proxy: None,
            closed_ports: None,
        }
    }
}

/// The [`Gate`] of one session.
pub struct Policy {
    pub(crate) state: Arc<Mutex<State>>,
    pub(crate) stores: Stores,
    pub(crate) trust_project_settings: bool,
    pub(crate) classifier: Option<Arc<dyn Provider>>,
    pub(crate) sandbox: Option<Arc<Sandbox>>,
    /// A flag or the config asks for it, so the user cannot turn it off for the folder.
    pub(crate) sandbox_is_required: bool,
}

/// What can change during a session. The sandbox shares it.
pub(crate) struct State {
    pub(crate) places: Places,
    /// False if their links could not be followed at the start. Each verdict then tries again.
    places_are_real: bool,
    /// From config, flags and the project's settings.
    pub(crate) given: Rules,
    /// From answers of "always".
    pub(crate) kept: Vec<Rule>,
    /// From the skills and commands that the running turn uses.
    for_turn: Rules,
    /// All together.
    pub(crate) rules: Arc<Rules>,
    /// The jobs that the user lets the model type into.
    typing_grants: Vec<String>,
    /// What it is held to, whatever the rest allows.
    pub(crate) ceiling: Option<Rights>,
    /// `None` until the user has said.
    pub(crate) trust: Option<bool>,
    /// The sandbox was handed to whoever starts commands. Until then no verdict counts on it.
    sandbox_is_used: bool,
    pub(crate) sandbox_is_on: bool,
    pub(crate) sandbox_was_on: bool,
    pub(crate) closed_ports: Option<ClosedPorts>,
    pub(crate) warnings: Warnings,
    search: Option<(Instant, Arc<Situation>)>,
}

impl State {
    pub(crate) fn is_sandboxed(&self) -> bool {
        self.sandbox_is_used && self.sandbox_is_on
    }

    pub(crate) fn situation(&self, folder: &Path, mode: Mode) -> Situation {
        let disk = Disk::default();
        let mut places = if self.places_are_real {
            self.places.clone()
        } else {
            self.places.with_links_followed(&disk.for_surroundings())
        };
        if folder != places.folder {
            places.folder = disk.real(folder);
        }
        let ceiling = self.ceiling.as_ref();
        let trusted = (self.trust == Some(true) && ceiling.is_none_or(|it| it.trusted)) || mode == Mode::Bypass;
        let sandboxed = self.is_sandboxed() && ceiling.is_none_or(|it| it.sandboxed);
        let mut situation = Situation::new(places, self.rules.clone(), mode, trusted, sandboxed, disk);
        situation.typing_grants.clone_from(&self.typing_grants);
        situation
    }

    fn combine_rules(&mut self) {
        let mut rules = self.given.clone();
        rules.extend(self.for_turn.clone());
        let mut kept = self.kept.clone();
        kept.iter_mut().for_each(|rule| rule.is_kept = true);
        rules.extend(Rules { allow: kept, ..Rules::default() });
        if let Some(ceiling) = &self.ceiling {
            let agreed: HashSet<_> = ceiling.rules.allow.iter().map(Rule::to_string).collect();
            rules.allow.retain(|rule| agreed.contains(&rule.to_string()));
        }
        (self.rules, self.search) = (Arc::new(rules), None);
    }
}

impl Policy {
    /// Reads what is stored for the folder. A store that cannot be read, or a sandbox that the kernel cannot enforce,
    /// is a warning that the session shows when it opens.
    pub fn new(options: PolicyOptions) -> Arc<Self> {
        let disk = Disk::default().for_surroundings();
        let given = Places {
            folder: options.folder.clone(),
            project: options.folder,
            home: options.home,
            own: [options.config_folder, options.data_folder.clone()],
            readable: Vec::new(),
            added: Vec::new(),
        };
        let places = given.with_links_followed(&disk);
        let folder = places.project.clone();
        let stores = Stores::new(&options.data_folder);
        let mut state = State {
            places,
            places_are_real: disk.failure_count() == 0,
            given: options.rules,
            kept: Vec::new(),
            for_turn: Rules::default(),
            rules: Arc::default(),
            typing_grants: Vec::new(),
            ceiling: None,
            trust: Some(true),
            sandbox_is_used: false,
            sandbox_is_on: false,
            sandbox_was_on: false,
            closed_ports: options.closed_ports,
            warnings: Warnings::default(),
            search: None,
        };
        if !options.trust_this_run {
            // The answer for a link's name says nothing about where it leads.
            let stored = if state.places_are_real { stores.trust.inherited(&folder) } else { Ok(None) };
            state.trust = stored.map_err(|error| state.warnings.add(WarningTopic::Stores, error)).ok().flatten();
        }
        let kept = stores.rules.get(&folder).map_err(|error| state.warnings.add(WarningTopic::Stores, error));
        for text in kept.ok().flatten().unwrap_or_default() {
            match text.parse() {
                Ok(rule) => state.kept.push(rule),
                Err(error) => state.warnings.add(WarningTopic::Stores, format!("A kept rule is left out. {error}")),
            }
        }
        state.combine_rules();
        let sandbox_is_required = options.sandbox.is_some();
        let mut is_chosen = || {
            let stored = stores.sandbox.inherited(&folder);
            stored.map_err(|error| state.warnings.add(WarningTopic::Stores, error)) == Ok(Some(true))
        };
        let is_wanted = sandbox_is_required || (options.optional_sandbox.is_some() && is_chosen());
        let state = Arc::new(Mutex::new(state));
        let config = options.sandbox.or(options.optional_sandbox);
        let sandbox = config.map(|config| Arc::new(Sandbox::new(config, state.clone(), options.upstream_proxy)));
        if let Some(Err(why)) = sandbox.as_ref().filter(|_| is_wanted).map(|sandbox| sandbox.turn_on()) {
            let text = format!("The sandbox is off, so commands ask as usual: {why}.");
            lock(&state).warnings.add(WarningTopic::Sandbox, text);
        }
        let PolicyOptions { trust_project_settings, classifier, .. } = options;
        Arc::new(Self { state, stores, trust_project_settings, classifier, sandbox, sandbox_is_required })
    }

    /// The sandbox, if one was asked for and the kernel can enforce it. Give it to whatever runs commands: from this
    /// call on, verdicts count on it.
    pub fn confinement(&self) -> Option<Arc<dyn Confinement>> {
        self.is_sandbox_on().then(|| self.switchable_confinement())?
    }

    /// As [`confinement`](Self::confinement), and also while the user has the sandbox off. Whatever runs commands must
    /// ask [`Confinement::is_on`] before each.
    pub fn switchable_confinement(&self) -> Option<Arc<dyn Confinement>> {
        let sandbox = self.sandbox.clone()?;
        self.state().sandbox_is_used = true;
        Some(sandbox)
    }

    /// Whether a flag, the config or the user has turned the sandbox on, and the kernel can enforce it.
    pub fn is_sandbox_on(&self) -> bool {
        self.state().sandbox_is_on
    }

    /// The sandbox, if it is off and the user could turn it on. The first call runs a trial command.
    pub(crate) fn sandbox_on_offer(&self) -> Option<&Arc<Sandbox>> {
        let is_off = {
            let state = self.state();
            state.sandbox_is_used && !state.sandbox_is_on
        };
        self.sandbox.as_ref().filter(|sandbox| is_off && sandbox.kernel().is_ok())
    }

    /// Whether the sandbox is off, and this call would pass in it.
    async fn would_pass_in_sandbox(&self, request: &GateRequest<'_>, tool: ToolNames) -> bool {
        let mut situation = self.state().situation(&request.agent.folder(), request.agent.mode());
        if std::mem::replace(&mut situation.sandboxed, true) {
            return false;
        }
        let effects = request.effects.to_vec();
        let verdict = tokio::task::spawn_blocking(move || judge(&situation, &tool, &effects).verdict()).await;
        matches!(verdict, Ok(Verdict::Allow(_))) && self.sandbox_on_offer().is_some()
    }

    /// Adds rules for this session, such as a project's own once the user has agreed to them.
    pub fn add_rules(&self, rules: Rules) {
        let mut state = self.state();
        state.given.extend(rules);
        state.combine_rules();
    }

    /// Adds rules until the main agent's turn ends.
    pub fn add_rules_for_turn(&self, rules: Rules) {
        let mut state = self.state();
        state.for_turn.extend(rules);
        state.combine_rules();
    }

    pub(crate) fn drop_rules_for_turn(&self) {
        let mut state = self.state();
        if std::mem::take(&mut state.for_turn) != Rules::default() {
            state.combine_rules();
        }
    }

    /// Whether `read_file` could show `path` without a question, in the mode that asks most. `mode` only tells whether
    /// the folder counts as trusted.
    pub fn reads_without_asking(&self, path: &Path, mode: Mode) -> bool {
        let mut situation = {
            let state = self.state();
            state.situation(&state.places.folder, mode)
        };
        situation.mode = Mode::AlwaysAsk;
        let tool = ToolNames { own: "read_file".into(), aliases: Vec::new() };
        matches!(judge(&situation, &tool, &[Effect::Read(path.to_owned())]).verdict(), Verdict::Allow(_))
    }

    /// What rules such as `Agent(explore)` and `Skill(deploy)` say of `tool` being used for one of `names`.
    pub fn advice_on_name(&self, tool: &str, names: &[&str]) -> Advice {
        let rules = self.state().rules.clone();
        let covers = |rule: &&Rule| names.iter().any(|name| rule.covers_name(tool, name));
        match (rules.deny.iter().find(covers), rules.ask.iter().find(covers)) {
            (Some(rule), _) => Advice::Refuse(format!("the rule {rule} denies it.")),
            (None, Some(rule)) => Advice::Ask(format!("the rule {rule} asks")),
            (None, None) => Advice::Neutral,
        }
    }
    /// Lets `folder` be read as if it were inside, in the sandbox too. Deny rules and secret names still hold.
    pub fn allow_reading(&self, folder: impl AsRef<Path>) {
        let disk = Disk::default();
        let folder = disk.real(folder.as_ref());
        let mut state = self.state();
        if disk.failure_count() == 0 && !state.places.readable.contains(&folder) {
            state.places.readable.push(folder);
            state.search = None;
        }
    }

    /// Whether the user trusts the folder, for good or for this run. Bypass mode does not count.
    pub fn is_trusted(&self) -> bool {
        self.state().trust == Some(true)
    }

    /// The warnings that no session has shown, for a caller that has none.
    pub fn take_warnings(&self) -> Vec<String> {
        self.state().warnings.take(None)
    }

    /// As [`take_warnings`](Self::take_warnings), and only those about `topic`.
    pub fn take_warnings_about(&self, topic: WarningTopic) -> Vec<String> {
        self.state().warnings.take(Some(topic))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.state().places.project.clone()
    }

    /// It holds for this session even if it cannot be stored.
    pub(crate) fn set_trust(&self, trusted: bool) -> Result<(), StoreError> {
        let mut state = self.state();
        (state.trust, state.search) = (Some(trusted), None);
        self.stores.trust.update(&state.places.project, |_| trusted)
    }

    pub(crate) fn forget(&self, rule: &Rule) -> Result<(), StoreError> {
        let mut state = self.state();
        state.kept.retain(|kept| kept != rule);
        state.combine_rules();
        self.stores.rules.update(&state.places.project, |kept| {
            kept.into_iter().flatten().filter(|text| text.parse().as_ref() != Ok(rule)).collect()
        })
    }
}

#[async_trait]
impl Gate for Policy {
    async fn judge(&self, request: &GateRequest<'_>) -> Verdict {
        let agent = request.agent;
        let (folder, mode) = (agent.folder(), agent.mode());
        let situation = {
            let mut state = self.state();
            state.search = None;
            Arc::new(state.situation(&folder, mode))
        };
        let command = request.effects.iter().find_map(|effect| match effect {
            Effect::Run(line) | Effect::RunUnsandboxed(line) => Some(line),
            _ => None,
        });
        let tool = ToolNames { own: request.tool.to_owned(), aliases: request.aliases.to_vec() };
        let types = request.effects.iter().any(|effect| matches!(effect, Effect::Type(_)));
        let mut judgement = if command.is_none() && !types {
            judge(&situation, &tool, request.effects)
        } else {
            // Globs and searches make a command's verdict read folders, which can take a while.
            let situation = situation.clone();
            let effects = request.effects.to_vec();
            let tool = tool.clone();
            match tokio::task::spawn_blocking(move || judge(&situation, &tool, &effects)).await {
                Ok(judgement) => judgement,
                Err(error) => {
                    return Verdict::Deny { ground: Ground::Mode, reason: format!("judging it failed: {error}.") };
                }
            }
        };
        if request.vouched && self.state().ceiling.is_none() {
            judgement.vouch();
        }
        let mut remark = None;
        if let (Some(model), Some(command), 1) = (&self.classifier, command, request.effects.len())
            && judgement.is_for_classifier(&situation)
        {
            match classifier::consult(agent, model.as_ref(), command).await {
                Ok(()) => judgement.pass_by_classifier(),
                Err(why) => remark = Some(why),
            }
        }
        let mut verdict = judgement.verdict();
        if let Verdict::Ask { reason, .. } = &mut verdict {
            if !situation.trusted && !agent.session().is_attended() {
                let cause = if reason.contains(UNTRUSTED) { String::new() } else { format!("{UNTRUSTED}; ") };
                remark = Some(format!("{cause}--trust trusts it for one run"));
            }
            if command.is_some() && agent.session().is_attended() && self.would_pass_in_sandbox(request, tool).await {
                reason.push_str("; with /sandbox on, it would run without this question");
            }
            reason.extend(remark.map(|remark| format!("; {remark}")));
        }
        verdict
    }

    fn remember(&self, rules: &[String]) -> Result<(), String> {
        let jobs: Vec<_> = rules.iter().filter_map(|text| granted_job(text)).map(String::from).collect();
        if !jobs.is_empty() {
            self.state().typing_grants.extend(jobs);
            return Ok(());
        }
        let rules: Vec<Rule> =
            rules.iter().map(|text| text.parse()).collect::<Result<_, _>>().map_err(|e| format!("{e}"))?;
        let mut state = self.state();
        state.kept.retain(|kept| !rules.contains(kept));
        state.kept.extend(rules.iter().cloned());
        state.combine_rules();
        let add = |stored: Option<Vec<String>>| {
            let (mut stored, texts) =
                (stored.unwrap_or_default(), rules.iter().map(Rule::to_string).collect::<Vec<_>>());
            stored.retain(|text| !texts.contains(text));
            stored.extend(texts);
            stored
        };
        self.stores.rules.update(&state.places.project, add).map_err(|error| error.to_string())
    }

    fn may_reveal(&self, agent: &Agent, root: &Path, path: &Path) -> bool {
        let (folder, mode) = (agent.folder(), agent.mode());
        let situation = {
            let mut state = self.state();
            let fresh = state.search.take().filter(|(since, situation)| {
                let is_sound = situation.disk.failure_count() == 0;
                is_sound
                    && since.elapsed() < SEARCH_MEMORY
                    && situation.mode == mode
                    && situation.places.folder == folder
            });
            let search = fresh.unwrap_or_else(|| (Instant::now(), Arc::new(state.situation(&folder, mode))));
            if search.1.disk.failure_count() > 0 {
                return false;
            }
            state.search.insert(search).1.clone()
        };
        situation.may_reveal(root, path)
    }
}
