//! One attempt at a request: its body, its stream and what it cost.

use agent_core::text::{clip, printable};
use agent_core::{DeltaSink, Reply, Request, lock};
use serde_json::json;

use super::limits::{self, Timeouts};
use super::thinking::{self, Thoughts};
use super::{Remote, stream};
use crate::dialect::{self, Options, Steering};
use crate::failure::{BadOutput, Failure};
use crate::presets::CacheKey;
use crate::probe::{Engine, Facts};
use crate::quirks::{Quirks, Sent};
use crate::reply::{self, Draft};
use crate::{Kind, is_claude};

const LONGEST_EXPLANATION: usize = 1000;
const BINDING_CONTROLS: &str = "thinking-binding-controls-2026-08-01";

impl Remote {
    pub(super) fn plan<'a>(
        &'a self,
        request: Request<'a>,
        steering: Option<Steering<'a>>,
        quirks: &Quirks,
    ) -> Sent<'a> {
        // A small model's thinking costs more time than a small question is worth.
        let skips_thinking = steering.is_some() && self.endpoint.address.is_self_hosted();
        Sent {
            request,
            kind: quirks.api.unwrap_or(self.config.kind),
            output_cap: limits::output_cap(&self.config, request, quirks, &lock(&self.facts)),
            steering,
            thinking: self.config.thinking.as_deref().or(skips_thinking.then_some("off")),
            thinks_freely: false,
            hint: None,
        }
    }

    fn options<'a>(&self, sent: &Sent<'a>, quirks: &'a Quirks, facts: &'a Facts) -> Options<'a> {
        let (dialect, preset, model) = (sent.kind.dialect(), self.endpoint.preset, facts.model.as_str());
        // Other servers may refuse a field that they do not know.
        let key_field = match preset.map(|preset| preset.cache_key) {
            Some(CacheKey::Field(field)) => Some(field),
            _ => dialect.takes_cache_key.then_some("prompt_cache_key"),
        };
        let needs_marks = is_claude(model)
            || (preset.is_some_and(|preset| preset.name == "openrouter")
                && (model.starts_with("qwen/") || model.starts_with("openrouter/")));
        Options {
            kind: sent.kind,
            preset,
            model,
            quirks,
            window: facts.window().or(dialect.default_window),
            output_cap: sent.output_cap,
            thinking: sent.thinking.filter(|_| quirks.allows("reasoning_effort")),
            cache_key: key_field.filter(|field| quirks.allows(field)).zip(cache_key(sent.request)),
            cache_control: self.config.cache_control.unwrap_or(dialect.marks_cache || needs_marks)
                && quirks.allows("cache_control"),
            self_hosted: self.endpoint.address.is_self_hosted(),
            steering: sent.steering,
            variation: sent.request.variation,
            is_llama_cpp: facts.engine == Some(Engine::LlamaCpp),
            thinking_cap: thinking::cap(&self.config, facts).filter(|_| !sent.thinks_freely),
        }
    }

    /// The cost of a reply that cannot be used is added to `wasted`.
    pub(super) async fn attempt(
        &self,
        sent: &Sent<'_>,
        quirks: &Quirks,
        wasted: &mut f64,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, Failure> {
        let (address, request) = (&self.endpoint.address, sent.request);
        let facts = lock(&self.facts).clone();
        let issuer = format!("{} {} {}", sent.kind, address.identity(), facts.model);
        let options = self.options(sent, quirks, &facts);
        let body = dialect::write_body(request, &issuer, sent.hint, &options);
        tracing::debug!(provider = self.name, model = facts.model, bytes = body.len(), "request");
        let mut headers = Vec::new();
        if let Some(CacheKey::Header(name)) = self.endpoint.preset.map(|preset| preset.cache_key) {
            headers.extend(cache_key(request).map(|key| (name, key)));
        }
        if quirks.drops_stale_thinking && sent.kind == Kind::Anthropic {
            headers.push(("anthropic-beta", BINDING_CONTROLS));
        }

        let timeouts = Timeouts::new(&self.config, address.is_self_hosted());
        let thoughts = Thoughts::new(options.thinking_cap);
        let observed = |delta| {
            thoughts.observe(&delta);
            deltas(delta);
        };
        let mut draft = Draft::new(&observed);
        let sending = self.endpoint.send(dialect::url(address, &options), Some(body), &headers);
        let read = match timeouts.first_token().wait_for(sending).await? {
            Ok(response) => tokio::select! {
                biased;
                read = stream::read(response, sent.kind, &mut draft, timeouts) => read,
                hint = thoughts.run_away() => Err(Failure::BadOutput(BadOutput::LongThinking(hint))),
            },
            Err(failure) => Err(failure),
        };
        let reported_cost = draft.cost.filter(|_| !self.config.sets_price());
        let cost = reported_cost.or_else(|| facts.card.cost(draft.usage.filter(|usage| usage.total() > 0)?));
        match read {
            // Some servers word a content filter as an error. It would end every other attempt in the same way.
            Err(Failure::Refused(refusal)) if refusal.is_from_a_filter => draft.refuse(&refusal.message),
            Err(Failure::Broken(_) | Failure::Silent(_)) if draft.is_refused() => {}
            read => read.inspect_err(|_| *wasted += cost.unwrap_or(0.0))?,
        }
        if draft.had_no_room {
            let error =
                json!({ "code": "context_length_exceeded", "message": "The prompt leaves no room for a reply." });
            return Err(Failure::from_event(&error));
        }
        if let Some(odds) = sent.steering.and_then(|steering| steering.first_token) {
            *lock(odds) = std::mem::take(&mut draft.first_token);
        }
        let mut reply = draft.finish(request, &issuer);
        if reply::has_unreadable_call(&reply, request) {
            *wasted += cost.unwrap_or(0.0);
            return Err(Failure::BadOutput(BadOutput::UnreadableCall));
        }
        reply.cost = cost;
        if !reply.explanation.is_empty() {
            reply.explanation = printable(&clip(&self.endpoint.scrub(&reply.explanation), LONGEST_EXPLANATION)).into();
        }
        Ok(reply)
    }
}

fn cache_key(request: Request<'_>) -> Option<&str> {
    Some(request.cache_key).filter(|key| (1..=64).contains(&key.len()))
}
