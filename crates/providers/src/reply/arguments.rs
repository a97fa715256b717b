//! A call's arguments: their text as it arrives, and what they are once it is there.

use agent_core::{StopReason, ToolCall};
use serde_json::{Value, json};

use super::loose_json::{self, JsonError};

const CUT_OFF: &str = "This call was not run: its arguments stop before their end. Send it again, whole. If it is \
                       long, do the work in several smaller calls.";
const CAPPED: &str = "This call was not run: the reply was cut off at the output limit. Do the work in smaller \
                      pieces, such as a short file first and then edits that add to it.";
const FILTERED: &str = "This call was not run: the server's content filter cut the reply off.";
/// How a patch begins that a model sends bare, as it was trained to.
const PATCH_OPENINGS: [&str; 3] = ["*** Begin Patch", "diff --git", "--- "];
const MOST_RUN_TOGETHER: usize = 1000;

/// The text of a call's arguments. It knows whether it is one whole object without being read again for each piece.
#[derive(Default)]
pub(super) struct ArgumentText {
    text: String,
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// Set when its first value has ended: whether that is a valid object, and nothing has followed it.
    is_whole: Option<bool>,
}

impl ArgumentText {
    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_whole == Some(true)
    }

    pub(super) fn replace(&mut self, text: &str) {
        *self = Self::default();
        self.push(text);
    }

    pub(super) fn push(&mut self, more: &str) {
        let start = self.text.len();
        self.text.push_str(more);
        for (at, byte) in (start..).zip(more.bytes()) {
            match byte {
                _ if self.is_whole == Some(false) => return,
                _ if self.is_whole.is_some() => self.is_whole = Some(byte.is_ascii_whitespace()),
                _ if std::mem::take(&mut self.after_backslash) => {}
                b'"' => self.in_string = !self.in_string,
                b'\\' if self.in_string => self.after_backslash = true,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                b'}' => self.is_whole = Some(serde_json::from_str::<serde::de::IgnoredAny>(&self.text[..=at]).is_ok()),
                b']' => self.is_whole = Some(false),
                _ => {}
            }
        }
    }
}

/// One object, or several that follow each other.
pub(super) fn parse_arguments(text: &str) -> Result<Vec<Value>, JsonError> {
    if let Ok(arguments @ Value::Object(_)) = serde_json::from_str(text) {
        return Ok(vec![arguments]);
    }
    if PATCH_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening)) {
        return Ok(vec![json!({ "input": text.trim_start() })]);
    }
    let mut rest = text.trim().trim_start_matches("```json").trim_matches('`').trim();
    let mut all = Vec::new();
    while !rest.is_empty() {
        if all.len() == MOST_RUN_TOGETHER {
            return Err(JsonError::Invalid("they must be one JSON object, and are more than 1,000".into()));
        }
        let (value, after) = loose_json::prefix(rest)?;
        match value {
            Value::Object(_) => all.push(value),
            Value::String(encoded_twice) if encoded_twice.trim_start().starts_with('{') => {
                all.push(loose_json::whole(&encoded_twice)?)
            }
            Value::Array(mut items) if items.len() <= 1 && items.iter().all(Value::is_object) => {
                all.extend(items.pop())
            }
            Value::Null => {}
            _ => return Err(JsonError::Invalid("they must be one JSON object".into())),
        }
        // Closing brackets and end tags in excess say nothing.
        rest = super::leaks::skip_closers(after.trim_start_matches(|c: char| c.is_whitespace() || "}],".contains(c)));
    }
    all.dedup();
    if all.len() != 1 {
        all.retain(|arguments| *arguments != json!({}));
    }
    Ok(if all.is_empty() { vec![json!({})] } else { all })
}

/// A call that is answered with what is wrong with it. Its arguments are dropped, since llama.cpp refuses every
/// later request whose history holds invalid ones.
pub(super) fn faulty(name: &str, flaw: &JsonError) -> ToolCall {
    let mut call = ToolCall::new("", name, json!({}));
    call.fault = Some(match flaw {
        JsonError::Truncated => CUT_OFF.into(),
        JsonError::Invalid(why) => {
            format!("This call was not run: its arguments are not valid JSON ({why}). Send it again.")
        }
    });
    call
}

/// A reply that was cut off runs none of its calls: those that look whole may be half of a plan.
pub(super) fn void_if_cut(call: &mut ToolCall, stop: StopReason) {
    if stop != StopReason::Finished {
        call.fault = Some(if stop == StopReason::Filtered { FILTERED } else { CAPPED }.into());
        call.arguments = json!({});
    }
}
