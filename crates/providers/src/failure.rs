//! What went wrong with one attempt, and what follows from it. Every server words its errors differently.

use std::time::Duration;

use agent_core::text::{duration, headline, printable};
use serde_json::Value;

use crate::{mentions, text_in};

/// A longer wait than this is the user's decision.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(300);

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "context size",
    "context length",
    "context window",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "maximum prompt length",
    "maximum model length",
    "max_model_len",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "reduce the length of the messages",
    "too large for model",
    "request_too_large",
    "max_new_tokens` must be",
];
/// Phrases that the window's size follows.
const BEFORE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "n_ctx: ",
    "available context size",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "context length of",
    "context length is",
    "context length (",
    "context window of",
    "number of tokens allowed",
    "model token limit",
    "too large for model with",
    " > ",
    "must be <=",
];
const SPENT: &[&str] = &[
    "insufficient_quota",
    "exceeded your current quota",
    "credit balance",
    "insufficient credits",
    "insufficient balance",
    "billing_hard_limit",
    "usage_limit_reached",
    "spending limit",
];
/// llama.cpp and Ollama answer 500 to requests that can never pass.
const LASTING: &[&str] = &[
    "template",
    "jinja",
    "roles must",
    "must alternate",
    "raise_exception",
    "failed to parse tool call arguments",
    "grammar",
    "schema",
    "not supported",
    "does not support",
    "unsupported",
    "image",
    "tool call ids",
    "system message must",
    "requires more system memory",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    /// No connection was made.
    Unreachable(String),
    /// The stream broke, or ended early.
    Broken(String),
    /// The server stayed silent for too long.
    Silent(String),
    /// The server answered with an error.
    Refused(Refusal),
    /// Another attempt would end the same way.
    Fatal(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    /// Absent for an error inside a stream that names none.
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    /// A content filter has stopped the request or its reply.
    pub(crate) is_from_a_filter: bool,
    /// The whole error in lower case, to match phrases in.
    pub(crate) text: String,
    pub(crate) wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Overflow(Option<u64>),
    /// Load or an outage: the same request may pass later.
    Passing,
    /// Something in the request: another form of it may pass.
    Request,
    Key,
    Quota,
}

impl Failure {
    pub(crate) fn not_a_model_server() -> Self {
        Self::Fatal("What answers there is not a model server. Check `baseUrl` and `kind`.".into())
    }

    pub(crate) fn from_response(status: u16, body: &str, wait: Option<Duration>) -> Self {
        let error = serde_json::from_str(body).unwrap_or_else(|_| Value::from(title_or_all(body)));
        Self::Refused(Refusal { status: Some(status), wait, ..Refusal::new(&error) })
    }

    /// An error that came inside a stream, after HTTP 200.
    pub(crate) fn from_event(error: &Value) -> Self {
        Self::Refused(Refusal::new(error))
    }

    /// The cause and the way out. `scrub` runs before anything is cut, so that no part of a key survives.
    pub(crate) fn explain(&self, server: &str, scrub: impl Fn(&str) -> String) -> String {
        let text = match self {
            Self::Unreachable(why) => {
                format!("Cannot reach {server}: {why}. Check that the server is running and that `baseUrl` is right.")
            }
            Self::Broken(why) | Self::Silent(why) | Self::Fatal(why) => format!("{server}: {why}"),
            Self::Refused(refusal) => {
                let status = refusal.status.map_or("an error".into(), |status| format!("HTTP {status}"));
                let words = scrub(&refusal.message).split_whitespace().collect::<Vec<_>>().join(" ");
                let said = if words.is_empty() { String::new() } else { format!(": {}", headline(&words, 600)) };
                format!("{server} answered {status}{said}{}", refusal.advice())
            }
        };
        printable(&scrub(&text)).into_owned()
    }
}

impl Refusal {
    fn new(error: &Value) -> Self {
        let error = if error.is_array() { &error[0] } else { error };
        let inner = if error["error"].is_null() { error } else { &error["error"] };
        let words = [inner, &inner["message"], &error["message"], &error["detail"]].into_iter().find_map(text_in);
        let mut message = words.map_or_else(|| inner.as_str().map_or(inner.to_string(), str::to_owned), str::to_owned);
        // A router puts the words of the server behind it here.
        if let Some(upstream) = text_in(&inner["metadata"]["raw"]) {
            message = format!("{message}: {upstream}");
        }
        let code = [&inner["code"], &inner["status_code"]].into_iter().find_map(Value::as_u64);
        let status = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let is_from_a_filter = is_from_a_filter(inner, &message);
        Self { status, text: format!("{message} {error}").to_lowercase(), message, is_from_a_filter, wait: None }
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        mentions(&self.text, phrases)
    }

    pub(crate) fn cause(&self) -> Cause {
        // A limit per minute passes by itself, though it may be worded as spent quota or as too many tokens.
        let per_minute = self.says(&["per minute", "perminute", "per min"]);
        match self.status {
            Some(402) => Cause::Quota,
            _ if self.says(SPENT) && !per_minute => Cause::Quota,
            Some(401 | 403 | 407) => Cause::Key,
            Some(429) => Cause::Passing,
            Some(413) => Cause::Overflow(self.window()),
            _ if self.says(OVERFLOW) => Cause::Overflow(self.window()),
            Some(408 | 409 | 425 | 502..) => Cause::Passing,
            Some(500) if !self.says(LASTING) => Cause::Passing,
            None if self.says(&["authentication_error", "permission_error"]) => Cause::Key,
            None if !self.says(LASTING) && !self.says(&["invalid_request", "invalid_prompt"]) => Cause::Passing,
            _ => Cause::Request,
        }
    }

    fn window(&self) -> Option<u64> {
        BEFORE_WINDOW.iter().find_map(|phrase| self.number_after(phrase).filter(|window| *window >= 128))
    }

    /// The number that follows `phrase` within a few words.
    pub(crate) fn number_after(&self, phrase: &str) -> Option<u64> {
        let (_, rest) = self.text.split_once(phrase)?;
        let start = rest.find(|c: char| c.is_ascii_digit()).filter(|start| *start <= 12)?;
        let digits = rest[start..].chars().take_while(|c| c.is_ascii_digit() || *c == ',');
        digits.filter(char::is_ascii_digit).collect::<String>().parse().ok()
    }

    fn advice(&self) -> String {
        let advice = match (self.cause(), self.wait) {
            (Cause::Key, _) => "Check `apiKey`, and that the key may use this model.",
            (Cause::Quota, _) => "The account's quota or credit is spent. Add to it, or choose another model.",
            (Cause::Passing, Some(wait)) if wait > LONGEST_WAIT => &format!(
                "It asks for a wait of {}. Go on then, or choose another model.",
                duration(wait.as_millis() as u64)
            ),
            (Cause::Request, _) if self.status == Some(404) || self.says(&["model_not_found"]) => {
                "Check `model`, `baseUrl` and `kind`. `cxagent --list-models` shows what the server has."
            }
            (Cause::Request, _) if self.says(&["template", "jinja"]) => {
                "The model's chat template refuses the conversation. Start the server with a template that supports tools."
            }
            _ => return String::new(),
        };
        format!("\n{advice}")
    }
}

/// Goes by the error's code and by how its message begins, never by text that it may quote.
fn is_from_a_filter(error: &Value, message: &str) -> bool {
    const CODES: &[&str] = &[
        "content_filter",
        "content_policy_violation",
        "cyber_policy",
        "data_inspection_failed",
        "ResponsibleAIPolicyViolation",
    ];
    const OPENINGS: &[&str] = &[
        "Output blocked by content filtering policy",
        "Invalid prompt: your prompt was flagged",
        "Content Exists Risk",
    ];
    let mut codes = [&error["code"], &error["type"], &error["innererror"]["code"]].into_iter().filter_map(text_in);
    codes.any(|code| CODES.contains(&code))
        || OPENINGS.iter().any(|opening| message.starts_with(opening))
        // OpenRouter's moderation.
        || error["metadata"]["flagged_input"].is_string()
}

/// A gateway's error page says it all in its title.
fn title_or_all(body: &str) -> &str {
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(body, |(title, _)| title).trim()
}
