//! A model behind HTTP, with the one layer of retries.

mod limits;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{clip, printable, thousands};
use agent_core::{Delta, DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait, lock};
use cxagent_guided::SmallModel;
use limits::{Retries, Timeouts};

use crate::dialect::{self, Options, Steering};
use crate::failure::{Cause, Failure};
use crate::http::{Endpoint, Slots};
use crate::probe::{self, Facts};
use crate::prompt::Prompt;
use crate::quirks::{Quirks, Sent};
use crate::reply::Draft;
use crate::{ConfigError, Kind, ProviderConfig, mentions};

const THINKING_LEVELS: [&str; 4] = ["off", "low", "medium", "high"];
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// Models with fewer parameters than this are guided, unless the config says otherwise.
const SMALL_MODEL: u64 = 3_500_000_000;
const LONGEST_EXPLANATION: usize = 1000;
const MAX_ADAPTATIONS: usize = 12;
/// Below this, a prompt is too short for its estimate to be held against the server's count.
const SMALLEST_CHECKED_PROMPT: u64 = 2048;

/// The provider that `config` describes, under the `name` that the user knows it by. Nothing is sent yet.
pub fn connect(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    if config.kind == Kind::Local {
        return crate::local::connect(name, config);
    }
    config.check()?;
    let endpoint = Endpoint::new(config)?;
    let model = config.model.trim().to_owned();
    let mut quirks = Quirks::default();
    quirks.short_ids =
        mentions(&format!("{} {model}", endpoint.address.host()).to_lowercase(), &["mistral", "devstral", "codestral"]);
    quirks.no_images = config.images == Some(false);
    let may_be_guided = config.guided.unwrap_or(endpoint.address.is_self_hosted());
    Ok(Arc::new(Remote {
        name: name.to_owned(),
        config: config.clone(),
        slots: Slots::of(endpoint.address.identity(), config.max_concurrent),
        probed: tokio::sync::Mutex::new(!model.is_empty() && config.context_window.is_some() && !may_be_guided),
        facts: Mutex::new(Facts { model, window: config.context_window, ..Facts::default() }),
        quirks: Mutex::new(quirks),
        has_answered: AtomicBool::new(false),
        has_warned_of_loss: AtomicBool::new(false),
        endpoint,
    }))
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
    has_warned_of_loss: AtomicBool,
}

#[async_trait]
impl Provider for Remote {
    fn info(&self) -> ModelInfo {
        let facts = lock(&self.facts);
        let mut info = ModelInfo::new(&self.name, &facts.model);
        (info.window, info.price, info.thinking) = (facts.window, self.config.price, self.config.thinking.clone());
        (info.endpoint, info.slots) = (self.endpoint.address.identity(), self.slots.cap(self.config.max_concurrent));
        info.guided = self.is_guided(&facts);
        info.thinking_levels = match self.config.thinking_levels.as_slice() {
            [] => THINKING_LEVELS.map(str::to_owned).into(),
            levels => levels.into(),
        };
        info
    }

    async fn prepare(&self) {
        if let Err(failure) = self.probe().await {
            tracing::debug!(provider = self.name, "the probe failed: {}", explain(&self.endpoint, &failure));
        }
    }

    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        if self.is_guided(&lock(&self.facts)) && cxagent_guided::applies_to(request) {
            return Box::pin(cxagent_guided::step(self, request, deltas)).await;
        }
        self.send(request, None, deltas).await
    }
}

#[async_trait]
impl SmallModel for Remote {
    async fn complete_greedily(
        &self,
        request: Request<'_>,
        stop: Option<&str>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        self.send(request, Some(Steering { stop }), deltas).await
    }

    fn takes_prefill(&self) -> bool {
        self.config.kind.dialect().may_take_prefill && lock(&self.facts).takes_prefill
    }

    fn refuses_prefill(&self, error: &ProviderError) -> bool {
        let ProviderError::Failed(error) = error else { return false };
        let refuses = mentions(&error.to_lowercase(), &["prefill", "assistant", "last message", "must alternate"]);
        lock(&self.facts).takes_prefill &= !refuses;
        refuses
    }
}

impl Remote {
    /// Makes one request, with its retries.
    async fn send(
        &self,
        request: Request<'_>,
        steering: Option<Steering<'_>>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let _slot = self.slots.take(self.config.max_concurrent, probe::slots(&self.endpoint)).await;
        let mut quirks = lock(&self.quirks).clone();
        let mut retries = Retries::new(self.config.max_retries, self.has_answered.load(Ordering::Relaxed));
        let mut adaptations = 0;
        // After a wrong guess at a missing route, the first error is the one that helps.
        let mut not_found = None;
        loop {
            let sent = self.plan(request, steering, &quirks);
            let failure = match self.attempt(&sent, &quirks, deltas).await {
                Ok(reply) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    if adaptations > 0 {
                        self.keep(quirks, deltas);
                    }
                    return self.check_nothing_was_dropped(reply, request, deltas);
                }
                Err(failure) => failure,
            };
            let mut message = explain(&self.endpoint, &failure);
            tracing::warn!(provider = self.name, "{message}");
            if let Failure::Refused(refusal) = &failure {
                match refusal.cause() {
                    Cause::Overflow(window) => return Err(self.overflow(window, message)),
                    Cause::Request if adaptations < MAX_ADAPTATIONS => {
                        if refusal.status == Some(404) {
                            message = not_found.get_or_insert(message).clone();
                        }
                        if quirks.adapt(refusal, &sent) {
                            adaptations += 1;
                            if refusal.status.is_none() {
                                // It came inside a stream, so what was shown of that is void.
                                deltas(retries.announce(Duration::ZERO, message));
                            }
                            continue;
                        }
                    }
                    _ => {}
                }
            }
            let Some(wait) = retries.wait_after(&failure) else {
                return Err(ProviderError::Failed(retries.give_up(message)));
            };
            deltas(retries.announce(wait, message));
            tokio::time::sleep(wait).await;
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
        let mut found = if model.is_empty() || self.config.context_window.is_none() {
            probe::facts(&self.endpoint, kind, model).await?
        } else {
            probe::size(&self.endpoint, kind, model).await?
        };
        found.slots.inspect(|count| self.slots.report(*count));
        let mut facts = lock(&self.facts);
        found.window = facts.window.or(found.window);
        *facts = found;
        *probed = true;
        Ok(())
    }

    fn plan<'a>(&self, request: Request<'a>, steering: Option<Steering<'a>>, quirks: &Quirks) -> Sent<'a> {
        let output_cap = limits::output_cap(&self.config, request, quirks.output_cap, lock(&self.facts).window);
        // A small model's thinking costs more time than a small question is worth.
        let skips_thinking = steering.is_some() && self.endpoint.address.is_self_hosted();
        Sent { request, output_cap, steering, thinks: self.config.thinking.is_some() || skips_thinking }
    }

    async fn attempt(&self, sent: &Sent<'_>, quirks: &Quirks, deltas: DeltaSink<'_>) -> Result<Reply, Failure> {
        if lock(&self.facts).model.is_empty() {
            self.probe().await?;
        }
        let (config, address, request) = (&self.config, &self.endpoint.address, sent.request);
        let Facts { model, window, images, .. } = lock(&self.facts).clone();
        let mut quirks = std::borrow::Cow::Borrowed(quirks);
        if config.images.or(images) == Some(false) && !quirks.no_images {
            quirks.to_mut().no_images = true;
        }
        let issuer = format!("{} {} {model}", config.kind, address.identity());
        // Other servers may refuse a field that they do not know.
        let routes_by_key = address.host() == "api.openai.com" || config.kind.dialect().takes_cache_key;
        let options = Options {
            kind: config.kind,
            model: &model,
            quirks: &quirks,
            window: window.or(config.kind.dialect().default_window),
            output_cap: sent.output_cap,
            thinking: config
                .thinking
                .as_deref()
                .or(sent.thinks.then_some("off"))
                .filter(|_| quirks.allows("reasoning_effort")),
            cache_key: Some(request.cache_key)
                .filter(|key| routes_by_key && (1..=64).contains(&key.len()) && quirks.allows("prompt_cache_key")),
            cache_control: config.cache_control.unwrap_or(config.kind.dialect().marks_cache)
                && quirks.allows("cache_control"),
            self_hosted: address.is_self_hosted(),
            size_hint: request.estimated_tokens.min(1 << 20) as usize * 5 + 4096,
            steering: sent.steering,
        };
        let body = dialect::write(Prompt::new(request, &quirks, &issuer), &options);
        tracing::debug!(provider = self.name, model, bytes = body.len(), "request");
        let timeouts = Timeouts::new(config, address.is_self_hosted());
        let mut draft = Draft::new(deltas);
        let sending = self.endpoint.send(dialect::url(config.kind, address, &quirks), Some(body));
        let read = match timeouts.first_token().wait_for(sending).await? {
            Ok(response) => stream::read(response, config.kind, &mut draft, timeouts).await,
            Err(failure) => Err(failure),
        };
        match read {
            // Some servers word a content filter as an error. It would end every other attempt in the same way.
            Err(Failure::Refused(refusal)) if refusal.is_from_a_filter => draft.refuse(&refusal.message),
            Err(Failure::Broken(_) | Failure::Silent(_)) if draft.is_refused() => {}
            read => read?,
        }
        let mut reply = draft.finish(request, &issuer);
        if !reply.explanation.is_empty() {
            reply.explanation = printable(&clip(&self.endpoint.scrub(&reply.explanation), LONGEST_EXPLANATION)).into();
        }
        Ok(reply)
    }

    /// A request has passed, so the changes that it took were the right ones.
    fn keep(&self, quirks: Quirks, deltas: DeltaSink<'_>) {
        let before = std::mem::replace(&mut *lock(&self.quirks), quirks.clone());
        quirks.warnings_since(&before).into_iter().for_each(|warning| deltas(Delta::Warning(warning)));
    }

    fn overflow(&self, window: Option<u64>, message: String) -> ProviderError {
        let mut facts = lock(&self.facts);
        facts.window = facts.window.into_iter().chain(window).min();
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
        let window = lock(&self.facts).window;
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
