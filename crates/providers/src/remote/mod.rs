//! A model behind HTTP, with the one layer of retries.

mod attempt;
mod check;
mod images;
mod limits;
mod small_model;
mod stream;
mod thinking;
mod warm_up;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::thousands;
use agent_core::{Delta, DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait, lock};
pub use check::{Fault, Setting, ToolTest, describe_models, test_model};
use limits::Retries;

use crate::dialect::Steering;
use crate::failure::{BadOutput, Cause, Failure, Refusal};
use crate::http::{Endpoint, Slots};
use crate::presets::List;
use crate::probe::{self, Engine, Facts};
use crate::quirks::{Quirks, Sent};
use crate::{ConfigError, Kind, ProviderConfig};

const THINKING_LEVELS: [&str; 4] = ["off", "low", "medium", "high"];
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// Models with fewer parameters than this are guided, unless the config says otherwise.
const SMALL_MODEL: u64 = 3_500_000_000;
const MAX_ADAPTATIONS: usize = 12;
/// Below this, a prompt is too short for its estimate to be held against the server's count.
const SMALLEST_CHECKED_PROMPT: u64 = 2048;

/// The provider that `config` describes, under the `name` that the user knows it by. Nothing is sent yet.
pub fn connect(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    if config.kind == Kind::Local {
        return crate::local::connect(name, config);
    }
    Ok(Arc::new(Remote::new(name, config)?))
}

/// The ids of the models that the server of `config` offers.
pub async fn list_models(config: &ProviderConfig) -> Result<Vec<String>, ProviderError> {
    let endpoint =
        Endpoint::new(config).map_err(|error| ProviderError::Failed(format!("{}: {error}", error.field())))?;
    let entries = probe::entries(&endpoint, config.kind, LIST_TIMEOUT).await;
    let entries = entries.map_err(|failure| ProviderError::Failed(explain(&endpoint, &failure)))?;
    Ok(entries.iter().filter_map(probe::id_of).map(str::to_owned).collect())
}

fn explain(endpoint: &Endpoint, failure: &Failure) -> String {
    failure.explain(&endpoint.address.shown(), |text| endpoint.scrub(text))
}

/// A request that has failed for good.
struct GaveUp {
    error: ProviderError,
    setting: Setting,
}

struct Remote {
    name: String,
    config: ProviderConfig,
    endpoint: Endpoint,
    slots: Arc<Slots>,
    /// Held while the server is asked, so that it is asked once.
    probed: tokio::sync::Mutex<bool>,
    facts: Mutex<Facts>,
    quirks: Mutex<Quirks>,
    has_answered: AtomicBool,
    /// When the turn began.
    was_loading: AtomicBool,
    has_warned_of_loss: AtomicBool,
    warm_up: warm_up::WarmUp,
}

#[async_trait]
impl Provider for Remote {
    fn info(&self) -> ModelInfo {
        let facts = lock(&self.facts);
        let mut info = ModelInfo::new(&self.name, &facts.model);
        let card = &facts.card;
        (info.window, info.thinking) = (facts.window(), self.config.thinking.clone());
        info.price = card.price.unwrap_or_default();
        info.price_is_unknown = card.price.is_none() && !self.endpoint.address.is_self_hosted();
        // Whoever sets the window has chosen how much of it to pay for.
        info.price_step = card.price_step().filter(|_| self.config.context_window.is_none());
        info.refuses_images = card.images == Some(false);
        info.familiar_tools.extend(card.edits_by_patch.then(|| "apply_patch".to_owned()));
        (info.endpoint, info.slots) = (self.endpoint.address.identity(), self.slots.cap(self.config.max_concurrent));
        info.guided = self.is_guided(&facts);
        info.warms_up = facts.engine.is_some() && self.config.warm_up != Some(false);
        info.thinking_levels = card.levels.clone().unwrap_or_else(|| THINKING_LEVELS.map(str::to_owned).into());
        info
    }

    async fn prepare(&self) {
        // Credit may have been added since the last turn.
        lock(&self.quirks).affordable_cap = None;
        if let Err(failure) = self.probe().await {
            self.was_loading.store(failure.is_loading(), Ordering::Relaxed);
            tracing::debug!(provider = self.name, "the probe failed: {}", explain(&self.endpoint, &failure));
        }
    }

    async fn warm_up(&self, request: Request<'_>) {
        let info = self.info();
        if info.warms_up && info.guided {
            cxagent_guided::warm_up(self).await;
        } else if info.warms_up {
            self.send_ahead(request, None).await;
        }
    }

    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        self.await_loading(deltas).await;
        if self.is_guided(&lock(&self.facts)) && cxagent_guided::applies_to(request) {
            return Box::pin(cxagent_guided::step(self, request, deltas)).await;
        }
        tokio::select! {
            biased;
            () = self.wanted_elsewhere(), if request.is_idle_work => {
                Err(ProviderError::Failed("The server is needed for another request.".into()))
            }
            sent = self.send(request, None, deltas) => sent.map_err(|gave_up| gave_up.error),
        }
    }
}

impl Remote {
    fn new(name: &str, config: &ProviderConfig) -> Result<Self, ConfigError> {
        config.check()?;
        let endpoint = Endpoint::new(config)?;
        let model = config.model.trim().to_owned();
        let leaves_open =
            config.guided.is_none() || config.warm_up != Some(false) || config.max_thinking_tokens.is_none();
        let may_be_local = config.guided == Some(true) || (leaves_open && endpoint.address.is_self_hosted());
        let has_no_list = endpoint.preset.is_some_and(|preset| preset.model_list == List::Nothing);
        let is_all_known = !model.is_empty() && (has_no_list || (config.context_window.is_some() && !may_be_local));
        let remote = Self {
            name: name.to_owned(),
            config: config.clone(),
            slots: Slots::of(endpoint.address.identity(), config.max_concurrent),
            probed: tokio::sync::Mutex::new(is_all_known),
            facts: Mutex::default(),
            quirks: Mutex::default(),
            has_answered: AtomicBool::new(false),
            was_loading: AtomicBool::new(false),
            has_warned_of_loss: AtomicBool::new(false),
            warm_up: warm_up::WarmUp::default(),
            endpoint,
        };
        remote.learn(Facts { model, window: config.context_window, ..Facts::default() });
        Ok(remote)
    }

    /// The config wins over what the server has said, and that over the catalog.
    fn learn(&self, mut found: Facts) {
        let known = self.config.catalog.find(self.endpoint.preset, &found.model);
        found.engine = found.engine.or(self.config.is_own_server.then_some(Engine::LlamaCpp));
        found.card.id.clone_from(&found.model);
        found.card = self.config.applied_to(found.card.or(known));
        let mut facts = lock(&self.facts);
        found.window = facts.window.or(found.window);
        *facts = found;
    }

    /// Makes one request, with its retries.
    async fn send(
        &self,
        request: Request<'_>,
        steering: Option<Steering<'_>>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, GaveUp> {
        let _in_use = self.claim_server(request).await;
        let _slot = self.slots.take(self.config.max_concurrent, probe::slots(&self.endpoint)).await;
        let mut quirks = lock(&self.quirks).clone();
        let mut before = quirks.clone();
        let mut retries = Retries::new(self.config.max_retries, self.has_answered.load(Ordering::Relaxed));
        let mut adaptations = 0;
        // After a wrong guess at a missing route, the first error is the one that helps.
        let mut not_found = None;
        let mut last_bad_output: Option<BadOutput> = None;
        // What the samples that could not be used have cost.
        let mut wasted = 0.0;
        let mut was_loading = false;
        loop {
            let is_unnamed = lock(&self.facts).model.is_empty();
            let probed = if is_unnamed || was_loading { self.probe().await } else { Ok(()) };
            self.expect(&mut quirks);
            self.expect(&mut before);
            let mut sent = self.plan(request, steering, &quirks);
            // A guided request may end in the first words of its own reply.
            sent.hint = last_bad_output.as_ref().map(BadOutput::hint).filter(|_| steering.is_none());
            if matches!(last_bad_output, Some(BadOutput::LongThinking(_))) {
                sent.thinking = Some("off");
                // A model that cannot stop thinking must still get to its answer.
                sent.thinks_freely = retries.is_on_last_resample();
            }
            let attempt = match probed {
                Ok(()) => self.attempt(&sent, &quirks, &mut wasted, deltas).await,
                Err(failure) => Err(failure),
            };
            let failure = match attempt {
                Ok(mut reply) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    if adaptations > 0 {
                        // The request has passed, so the changes that it took were the right ones.
                        quirks.warnings_since(&before).into_iter().for_each(|warning| deltas(Delta::Warning(warning)));
                        *lock(&self.quirks) = quirks;
                    }
                    reply.cost = reply.cost.map(|cost| cost + wasted);
                    let checked = self.check_nothing_was_dropped(reply, request, deltas);
                    return checked.map_err(|error| GaveUp { error, setting: Setting::Model });
                }
                Err(failure) => failure,
            };
            let mut message = explain(&self.endpoint, &failure);
            let setting = Setting::at_fault(&failure);
            tracing::warn!(provider = self.name, "{message}");
            was_loading = failure.is_loading();
            if let Failure::BadOutput(bad) = &failure {
                last_bad_output = Some(bad.clone());
            } else if let Failure::Refused(refusal) = &failure {
                if refusal.status == Some(404) {
                    message = not_found.get_or_insert(message).clone();
                }
                if adaptations < MAX_ADAPTATIONS && self.adapt(&mut quirks, refusal, &sent).await {
                    adaptations += 1;
                    if refusal.status.is_none() {
                        // It came inside a stream, so what was shown of that is void.
                        deltas(retries.announce(Duration::ZERO, message));
                    }
                    continue;
                }
                if let Cause::Overflow(window) = refusal.cause() {
                    return Err(GaveUp { error: self.overflow(window, message), setting });
                }
            }
            let Some(wait) = retries.wait_after(&failure) else {
                let as_error = if failure.is_outage() { ProviderError::Unavailable } else { ProviderError::Failed };
                return Err(GaveUp { error: as_error(retries.give_up(message)), setting });
            };
            deltas(retries.announce(wait, message));
            tokio::time::sleep(wait).await;
        }
    }

    /// A server that is loading its model cannot tell its size yet, which decides whether the model is guided.
    async fn await_loading(&self, deltas: DeltaSink<'_>) {
        let mut retries = Retries::new(self.config.max_retries, false);
        while self.was_loading.load(Ordering::Relaxed)
            && let Err(failure) = self.probe().await
            && failure.is_loading()
            && let Some(wait) = retries.wait_after(&failure)
        {
            deltas(retries.announce(wait, explain(&self.endpoint, &failure)));
            tokio::time::sleep(wait).await;
        }
        self.was_loading.store(false, Ordering::Relaxed);
    }

    fn expect(&self, quirks: &mut Quirks) {
        let card = &lock(&self.facts).card;
        quirks.expect(self.endpoint.preset, self.endpoint.address.host(), card);
        quirks.api = quirks.api.or(card.api.filter(|_| self.config.api_follows_model));
    }

    async fn adapt(&self, quirks: &mut Quirks, refusal: &Refusal, sent: &Sent<'_>) -> bool {
        images::adapt(quirks, refusal, sent.request, self.config.image_scaler.as_ref()).await
            || match refusal.cause() {
                Cause::Request => quirks.adapt(refusal, sent),
                Cause::Quota => quirks.adapt_to_credit(refusal, sent),
                _ => false,
            }
    }

    fn is_guided(&self, facts: &Facts) -> bool {
        self.config.guided.unwrap_or(facts.parameters.is_some_and(|count| (1..SMALL_MODEL).contains(&count)))
    }

    async fn probe(&self) -> Result<(), Failure> {
        let mut probed = self.probed.lock().await;
        if *probed {
            return Ok(());
        }
        let (kind, model) = (self.config.kind, self.config.model.trim());
        let found = if model.is_empty() || self.config.context_window.is_none() {
            probe::facts(&self.endpoint, kind, model, &self.config.catalog).await?
        } else {
            probe::size(&self.endpoint, kind, model).await?
        };
        found.slots.inspect(|count| self.slots.report(*count));
        *probed = !found.is_provisional;
        self.learn(found);
        Ok(())
    }

    fn overflow(&self, window: Option<u64>, message: String) -> ProviderError {
        let mut facts = lock(&self.facts);
        facts.window = facts.window().into_iter().chain(window).min();
        ProviderError::Overflow { window, message }
    }

    /// Ollama answers 200 to a prompt that it has cut. Only its count of the prompt gives that away.
    fn check_nothing_was_dropped(
        &self,
        reply: Reply,
        request: Request<'_>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let Some(counted) = reply.usage.map(|usage| usage.input).filter(|counted| *counted > 0) else {
            return Ok(reply);
        };
        let window = lock(&self.facts).window();
        if self.config.kind.dialect().default_window.is_some() && window.is_some_and(|window| counted >= window) {
            return Err(self.overflow(
                window,
                format!("Ollama cut the prompt down to its window of {} tokens.", thousands(counted)),
            ));
        }
        let far_too_low = request.estimated_tokens >= SMALLEST_CHECKED_PROMPT && counted < request.estimated_tokens / 2;
        if far_too_low && !self.has_warned_of_loss.swap(true, Ordering::Relaxed) {
            deltas(Delta::Warning(format!(
                "The server counted {} tokens in a prompt of about {}, so it may have dropped the start. Give the model \
                 a larger window; for Ollama, set `kind` to \"ollama\" and `contextWindow`.",
                thousands(counted),
                thousands(request.estimated_tokens)
            )));
        }
        Ok(reply)
    }
}
