//! Making sense of the text that a plugin returns. Errors are worded to follow "the plugin failed: ".

use agent_core::text::headline;
use serde::Serialize;
use serde_json::{Value, json};

use crate::plugin::package::manifest::{Manifest, ToolDeclaration};

/// What a call returned, which may be NULL, or why it could not be made.
pub(crate) type Returned = Result<Option<String>, String>;

/// What a tool that ran has to say. It is serialised as `cxagent plugin call` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallResult {
    /// Whether it did its job.
    pub success: bool,
    /// Its exit code, for a tool that has such a thing.
    pub exit_code: i64,
    /// Why it failed.
    pub error_message: Option<String>,
    /// An object. The model reads its `content`.
    pub output: Value,
}

/// The question that a call would put to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GateQuestion {
    /// What the user is asked to allow.
    pub display: String,
    /// Whether "Always" is offered.
    pub always_askable: bool,
    /// What "Always" is limited to.
    pub scope: Option<String>,
}

/// The answer to a slash command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CommandResult {
    /// For the user.
    pub message: Option<String>,
    /// What came of it.
    pub status: CommandStatus,
}

/// What came of a slash command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CommandStatus {
    /// It only told something.
    Reported,
    /// It changed something.
    Changed,
    /// It would not do it.
    Refused,
}

impl CallResult {
    /// A call that broke, in the shape of one that failed.
    pub(crate) fn broken(why: String) -> Self {
        Self { success: false, exit_code: -1, error_message: Some(why), output: json!({}) }
    }
}

impl GateQuestion {
    pub(crate) fn plain(manifest: &Manifest, tool: &ToolDeclaration) -> Self {
        let display = format!("run '{}' from the '{}' plugin", tool.name, manifest.name);
        Self { display, always_askable: tool.always_askable, scope: None }
    }
}

/// The `result` of an envelope that says `ok`.
pub(crate) fn envelope(call: &str, returned: &Returned) -> Result<Value, String> {
    let text = returned.as_ref()?.as_ref().ok_or_else(|| format!("{call} returned NULL"))?;
    let mut envelope = object(call, text)?;
    match (envelope["ok"].as_bool(), envelope["error"].as_str().filter(|error| !error.trim().is_empty())) {
        (Some(true), _) => Ok(envelope["result"].take()),
        (Some(false), Some(error)) => Err(error.to_owned()),
        (Some(false), None) => Err(format!("{call} failed and did not say why")),
        (None, _) => Err(malformed(call, "has no boolean \"ok\"", text)),
    }
}

pub(crate) fn call_result(returned: &Returned) -> Result<CallResult, String> {
    let mut result = envelope("invoke", returned)?;
    let wrong = |why: &str| malformed("invoke", why, returned.iter().flatten().next().map_or("", String::as_str));
    if !result.is_object() {
        return Err(wrong("has no \"result\" object"));
    }
    let mut field = |key: &str, default: Value| Some(result[key].take()).filter(|v| !v.is_null()).unwrap_or(default);
    let error = field("error", Value::Null);
    Ok(CallResult {
        success: field("success", false.into()).as_bool().ok_or_else(|| wrong("has no boolean \"success\""))?,
        exit_code: field("exitCode", 0.into()).as_i64().ok_or_else(|| wrong("has no whole \"exitCode\""))?,
        error_message: field("errorMessage", error).as_str().map(str::to_owned),
        output: Some(field("output", json!({})))
            .filter(Value::is_object)
            .ok_or_else(|| wrong("has no \"output\" object"))?,
    })
}

/// A dynamic gate's question, if it has one. `plain` is what a static gate would ask.
pub(crate) fn gate(returned: &Returned, plain: &GateQuestion) -> Result<Option<GateQuestion>, String> {
    let Some(text) = returned.as_ref()? else { return Ok(None) };
    let answer = object("gate", text)?;
    let words = |key: &str| match &answer[key] {
        Value::Null => Ok(None),
        Value::String(words) => Ok(Some(words.trim().to_owned()).filter(|words| !words.is_empty())),
        _ => Err(malformed("gate", &format!("has a \"{key}\" that is no string"), text)),
    };
    let always_askable = matches!(answer["alwaysAskable"], Value::Null | Value::Bool(true));
    Ok(Some(GateQuestion {
        display: words("display")?.unwrap_or_else(|| plain.display.clone()),
        always_askable: always_askable && plain.always_askable,
        scope: words("scope")?,
    }))
}

pub(crate) fn command(returned: &Returned) -> Result<CommandResult, String> {
    let Some(text) = returned.as_ref()?.as_ref().filter(|text| !text.trim().is_empty()) else {
        return Ok(CommandResult { message: None, status: CommandStatus::Reported });
    };
    let answer = object("command", text)?;
    let status = match answer["status"].as_str() {
        Some("reported") => CommandStatus::Reported,
        Some("changed") => CommandStatus::Changed,
        Some("refused") => CommandStatus::Refused,
        _ => return Err(malformed("command", "has a status other than reported, changed or refused", text)),
    };
    Ok(CommandResult { message: answer["message"].as_str().map(str::to_owned), status })
}

/// The goal in what `poll` returned.
pub(crate) fn goal(text: &str, manifest: &Manifest) -> Result<String, String> {
    let submit = object("poll", text)?;
    if !manifest.client {
        return Err("its sidecar does not say \"client\": true".into());
    }
    if submit["wantResult"] == true {
        return Err("\"wantResult\" is not offered, because nothing is replied to a submit".into());
    }
    let goal = submit["goal"].as_str().filter(|goal| !goal.trim().is_empty());
    goal.map(str::to_owned).ok_or_else(|| malformed("poll", "has no \"goal\"", text))
}

fn object(call: &str, text: &str) -> Result<Value, String> {
    serde_json::from_str(text)
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| malformed(call, "is not a JSON object", text))
}

fn malformed(call: &str, why: &str, text: &str) -> String {
    let start: String = text.chars().take(201).map(|c| if c == '\n' { ' ' } else { c }).collect();
    format!("what {call} returned {why}: {}", headline(&start, 200))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_answer_never_passes_for_a_success_or_spares_a_question() {
        let samples = [
            json!({"ok": true, "error": "a", "result": {"success": false, "exitCode": 1, "error": "b", "output": {"content": "c"}}}),
            json!({"display": "d", "alwaysAskable": true, "scope": "e", "status": "changed", "message": "f", "goal": "g"}),
        ];
        let plain = GateQuestion { display: "run it".into(), always_askable: false, scope: None };
        let mut results = 0;
        let mut questions = 0;
        cxagent_testkit::fuzz_json::documents(&samples, |answer| {
            let returned = Ok(Some(answer.to_string()));
            if let Ok(result) = call_result(&returned) {
                results += 1;
                assert!(answer["ok"] == true && result.output.is_object());
                assert_eq!(result.success, answer["result"]["success"] == true);
            }
            if let Ok(question) = gate(&returned, &plain) {
                questions += 1;
                assert!(question.is_some_and(|question| !question.always_askable && !question.display.is_empty()));
            }
            assert!(command(&returned).is_err() || answer["status"].is_string());
            assert!(goal(&answer.to_string(), &Manifest::default()).is_err());
        });
        assert!(results >= 50 && questions >= 50, "only {results} results and {questions} questions were read");
    }
}
