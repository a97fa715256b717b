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
    "max_prompt_tokens_exceeded",
    "prompt token count of",
    "range of input length",
    "prompt exceeds max length",
    "context_window_exceeded",
    "prompt 超长",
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
    "exceeds the limit of",
    "input length should be [1,",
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
/// The codes, and the openings of messages, by which servers say that they could not read what the model wrote.
const BAD_OUTPUT_CODES: &[&str] = &["tool_use_failed", "output_parse_failed", "MALFORMED_FUNCTION_CALL"];
const BAD_OUTPUT_OPENINGS: &[&str] = &[
    "error parsing tool call",
    "failed to call a function",
    "failed to parse input at pos",
    "failed to parse xml",
    "tool call validation failed",
    "the model produced output that does not match",
    "xml syntax error",
];
/// Fields of an error that repeat the request or the model's output, and marks in a text after which such a copy begins.
const QUOTING_FIELDS: &[&str] = &["failed_generation", "flagged_input", "input", "messages", "prompt", "request"];
const BEFORE_QUOTE: &[&str] =
    &["raw=", "input_value=", "'input':", "\"input\":", "last read:", "failed_generation", "received messages", "```"];
/// Phrases that the seconds to wait follow.
const BEFORE_WAIT: &[&str] = &["\"retrydelay\":\"", "\"retrydelay\": \"", "try again in ", "retry in ", "retry after "];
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
    /// The model wrote something that cannot be used. Another sample may do.
    BadOutput(BadOutput),
    /// The command that prints the key failed.
    NoKey(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BadOutput {
    UnreadableCall,
    Loop,
    /// With the hint.
    LongThinking(String),
}

impl BadOutput {
    /// Sent with the next attempt, since a model at temperature 0 would otherwise write the same again.
    pub(crate) fn hint(&self) -> &str {
        match self {
            Self::UnreadableCall => {
                "[cxagent] Your last tool call could not be read. Call one of the listed tools, with valid arguments."
            }
            Self::Loop => "[cxagent] Your last reply repeated one sentence without end. Say each thing once.",
            Self::LongThinking(hint) => hint,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    /// Absent for an error inside a stream that names none.
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    /// A content filter has stopped the request or its reply.
    pub(crate) is_from_a_filter: bool,
    /// The server could not read a call that the model wrote.
    is_bad_output: bool,
    /// The whole error in lower case, to match phrases in. Whatever it quotes is left out.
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
        let refusal = Refusal::new(&error);
        Refusal { status: Some(status), wait: wait.or(refusal.wait), ..refusal }.into()
    }

    /// An error that came inside a stream, after HTTP 200.
    pub(crate) fn from_event(error: &Value) -> Self {
        Refusal::new(error).into()
    }

    pub(crate) fn is_loading(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.is_loading())
    }

    /// Whether the service is at fault rather than the request, so that another model could take it.
    pub(crate) fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Broken(_) | Self::Silent(_) => true,
            Self::Refused(refusal) => matches!(refusal.cause(), Cause::Passing | Cause::Quota),
            Self::Fatal(_) | Self::BadOutput(_) | Self::NoKey(_) => false,
        }
    }

    /// The cause and the way out. `scrub` runs before anything is cut, so that no part of a key survives.
    pub(crate) fn explain(&self, server: &str, scrub: impl Fn(&str) -> String) -> String {
        let text = match self {
            Self::Unreachable(why) => {
                format!("Cannot reach {server}: {why}. Check that the server is running and that `baseUrl` is right.")
            }
            Self::Broken(why) | Self::Silent(why) | Self::Fatal(why) => format!("{server}: {why}"),
            Self::NoKey(why) => why.clone(),
            Self::BadOutput(BadOutput::UnreadableCall) => "The model wrote a tool call that cannot be read.".into(),
            Self::BadOutput(BadOutput::Loop) => "The model repeated one sentence over and over.".into(),
            Self::BadOutput(BadOutput::LongThinking(_)) => {
                "The model thought for longer than `maxThinkingTokens` allows.".into()
            }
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

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        if refusal.is_bad_output { Self::BadOutput(BadOutput::UnreadableCall) } else { Self::Refused(refusal) }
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
        let text = format!("{} {}", before_quote(&message), without_quotes(error)).to_lowercase();
        let is_bad_output = text_in(&inner["code"]).is_some_and(|code| BAD_OUTPUT_CODES.contains(&code))
            || BAD_OUTPUT_OPENINGS.iter().any(|opening| text.starts_with(opening));
        Self { status, wait: wait_in(&text), text, message, is_from_a_filter, is_bad_output }
    }

    /// The server is up, and its model is not yet.
    pub(crate) fn is_loading(&self) -> bool {
        self.status == Some(503) && self.says(&["loading model", "model is loading", "currently loading"])
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        mentions(&self.text, phrases)
    }

    pub(crate) fn cause(&self) -> Cause {
        // A limit per minute passes by itself, though it may be worded as spent quota or as too many tokens.
        let per_minute = self.says(&["per minute", "perminute", "per min"])
            || (self.says(&["retrydelay"]) && !self.says(&["perday", "per day", "limit: 0"]));
        match self.status {
            Some(402) => Cause::Quota,
            _ if self.says(SPENT) && !per_minute => Cause::Quota,
            Some(401 | 403 | 407) => Cause::Key,
            // No wait helps a request that alone is above the limit per minute.
            Some(413 | 429) if self.says(&["request too large for"]) => Cause::Overflow(self.number_after(": limit")),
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

fn before_quote(text: &str) -> &str {
    let lower = text.to_ascii_lowercase();
    &text[..BEFORE_QUOTE.iter().filter_map(|mark| lower.find(mark)).min().unwrap_or(text.len())]
}

fn without_quotes(error: &Value) -> Value {
    match error {
        Value::String(text) => before_quote(text).into(),
        Value::Array(items) => items.iter().map(without_quotes).collect(),
        Value::Object(fields) => {
            let own = fields.iter().filter(|(name, _)| !QUOTING_FIELDS.contains(&name.as_str()));
            own.map(|(name, value)| (name.clone(), without_quotes(value))).collect()
        }
        other => other.clone(),
    }
}

/// The wait that an error names in its body: `38s`, `1m26.4s`, `250ms` or `20 seconds`.
fn wait_in(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 4] = [("ms", 0.001), ("h", 3600.0), ("m", 60.0), ("s", 1.0)];
    BEFORE_WAIT.iter().find_map(|phrase| {
        let mut rest = text.split_once(phrase)?.1;
        let mut seconds = None;
        while let Some(end) = rest.find(|c: char| !c.is_ascii_digit() && c != '.')
            && let Ok(number) = rest[..end].parse::<f64>()
            && let Some((after, unit)) =
                UNITS.iter().find_map(|(name, unit)| Some((rest[end..].trim_start().strip_prefix(name)?, unit)))
        {
            seconds = Some(seconds.unwrap_or(0.0) + number * unit);
            rest = after;
        }
        Duration::try_from_secs_f64(f64::min(seconds?, 1e9)).ok()
    })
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
