//! From the gate's verdict to a decision, by way of the user where it asks.

use super::Agent;
use crate::{
    Advice, Answer, Authority, CallContext, Clearance, Effect, Entry, GateRequest, Ground, Intent, Level, Mode,
    Permission, Prompt, ToolError, Verdict,
};

const ONLY_LOOKS: &str = "you may only run commands that read, such as git log or ls, and that need no question.";
const DO_WITHOUT: &str = "Do not try to get around this. Go on without it, or say what you need.";

struct Refusal {
    ground: Ground,
    error: ToolError,
}

impl CallContext {
    /// Puts effects that came up while the call ran, such as a redirect to another site, before the gate and the user.
    ///
    /// # Errors
    /// If they are refused, in words for the model.
    pub async fn permit(&self, intent: &Intent) -> Result<(), ToolError> {
        self.agent.decide_on_record(self, intent, Advice::Neutral).await.map(drop)
    }
}

impl Agent {
    /// The error is for the model.
    pub(super) async fn decide_on_record(
        &self,
        call: &CallContext,
        intent: &Intent,
        advice: Advice,
    ) -> Result<Clearance, ToolError> {
        let decision = self.decide(call, intent, advice).await;
        let ground = decision.as_ref().map_or_else(|refusal| refusal.ground, |clearance| clearance.ground);
        self.commit(Entry::Decision { call: call.id.clone(), allowed: decision.is_ok(), ground });
        decision.map_err(|refusal| refusal.error)
    }

    /// For a call that was approved in this form, which only a denial can still stop.
    pub(super) async fn refuse_if_denied(&self, call: &CallContext, intent: &Intent) -> Result<(), ToolError> {
        let Verdict::Deny { ground, reason } = self.judge(call, intent, &Advice::Neutral).await else { return Ok(()) };
        self.commit(Entry::Decision { call: call.id.clone(), allowed: false, ground });
        Err(ToolError::denied(format!("Permission denied: {reason}\n{DO_WITHOUT}"), None))
    }

    async fn answer_from_extension(&self, call: &CallContext, question: &Permission) -> Option<Answer> {
        for extension in self.extensions() {
            if let Some(answer) = extension.answer_for_user(call, question).await {
                return Some(answer);
            }
        }
        None
    }
    /// Whether the gate would pass these effects of `tool` without a question. Nothing is asked or recorded.
    pub async fn would_allow(&self, tool: &str, effects: &[Effect]) -> bool {
        matches!(self.session.0.gate.judge(&GateRequest::new(self, tool, effects)).await, Verdict::Allow(_))
    }

    /// Whether it has `tool`, and these effects would pass or could be put to a user who is there.
    pub async fn might_allow(&self, tool: &str, effects: &[Effect]) -> bool {
        if self.find_tool(tool).is_none() {
            return false;
        }
        match self.session.0.gate.judge(&GateRequest::new(self, tool, effects)).await {
            Verdict::Allow(_) => true,
            Verdict::Ask { .. } => self.session.is_attended() && self.mode() != Mode::DontAsk,
            Verdict::Deny { .. } => false,
        }
    }

    async fn decide(&self, call: &CallContext, intent: &Intent, mut advice: Advice) -> Result<Clearance, Refusal> {
        let refuse = |ground, why: &str| Refusal {
            ground,
            error: ToolError::denied(format!("Permission denied: {why}\n{DO_WITHOUT}"), None),
        };
        if call.authority == Authority::User {
            return Ok(Clearance::new(Ground::User));
        }
        if let Advice::Refuse(reason) = &advice {
            return Err(refuse(Ground::Extension, reason));
        }
        let asking = &self.session.parent().unwrap_or(&self.session).0.asking;
        let (mut turn_to_ask, mut consulted) = (None, false);
        loop {
            let (reason, paths, always) = match self.judge(call, intent, &advice).await {
                Verdict::Allow(clearance) => return Ok(clearance),
                Verdict::Deny { ground, reason } => return Err(refuse(ground, &reason)),
                Verdict::Ask { reason, paths, always } => (reason, paths, always),
            };
            if !std::mem::replace(&mut consulted, true) {
                let before = advice.clone();
                for extension in self.extensions() {
                    advice = advice.max(extension.before_asking(call).await);
                }
                match &advice {
                    Advice::Refuse(reason) => return Err(refuse(Ground::Extension, reason)),
                    changed if *changed != before => continue,
                    _ => {}
                }
            }
            if self.mode() == Mode::DontAsk {
                return Err(refuse(
                    Ground::Mode,
                    &format!("this needs approval ({reason}), and the mode is dont-ask."),
                ));
            }
            if turn_to_ask.is_none() {
                turn_to_ask = asking.try_lock().ok();
            }
            if turn_to_ask.is_none() {
                // The answer to the question before this one may settle it, so it is judged again.
                turn_to_ask = Some(asking.lock().await);
                continue;
            }
            let Intent { label, subject, effects, preview, .. } = intent.clone();
            let question = Permission {
                call: call.id.clone(),
                tool: call.spec.name.clone(),
                origin: call.spec.origin.clone(),
                label,
                subject,
                effects: effects.into_iter().filter_map(Effect::in_released_terms).collect(),
                paths,
                preview,
                reason,
                always: always.clone(),
            };
            let answer = if self.session.is_attended() {
                self.ask(Prompt::Permission(Box::new(question))).await
            } else if let Some(answer) = self.answer_from_extension(call, &question).await {
                answer
            } else {
                let why = format!("this needs approval ({}), and nobody is there.", question.reason);
                return Err(refuse(Ground::Unattended, &why));
            };
            return match answer {
                Answer::Once => Ok(Clearance::new(Ground::Asked)),
                Answer::Always(index) => {
                    if let Some(Err(error)) = always.get(index).map(|rules| self.session.0.gate.remember(rules)) {
                        self.notice(Level::Warning, format!("The rule could not be saved: {error}"));
                    }
                    Ok(Clearance::new(Ground::Asked))
                }
                Answer::Deny(message) if !message.trim().is_empty() => {
                    let text = format!("Permission denied: the user refused this call, and says: {message}");
                    Err(Refusal { ground: Ground::Asked, error: ToolError::denied(text, Some(message.trim().into())) })
                }
                _ => Err(refuse(Ground::Asked, "the user refused this call.")),
            };
        }
    }

    async fn judge(&self, call: &CallContext, intent: &Intent, advice: &Advice) -> Verdict {
        let vouched = *advice == Advice::Vouch;
        let request = GateRequest {
            vouched,
            aliases: &call.spec.aliases,
            ..GateRequest::new(self, &call.spec.name, &intent.effects)
        };
        let acts = |effect: &Effect| !matches!(effect, Effect::Read(_) | Effect::Reach(_) | Effect::Use(_));
        let must_only_look = self.core.read_only && intent.effects.iter().any(acts);
        match (self.session.0.gate.judge(&request).await, advice) {
            (Verdict::Allow(Clearance { read_only: false, .. }) | Verdict::Ask { .. }, _) if must_only_look => {
                Verdict::Deny { ground: Ground::Mode, reason: ONLY_LOOKS.into() }
            }
            (Verdict::Allow(_), Advice::Ask(reason)) => {
                Verdict::Ask { reason: reason.clone(), paths: Vec::new(), always: Vec::new() }
            }
            (verdict, _) => verdict,
        }
    }
}
