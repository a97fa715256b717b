//! What a hook's exit code and output mean.

use std::io;

use agent_core::Advice;
use agent_core::text::{clip, duration, headline};
use cxagent_os::Finished;
use serde_json::Value;

use crate::Hook;

const BLOCKING_CODE: i32 = 2;
const LONGEST_TEXT: usize = 10_000;

/// What the hooks of one event said, together.
#[derive(Debug)]
pub(crate) struct Reply {
    /// Each objection: who made it, and why.
    pub(crate) objections: Vec<(String, String)>,
    /// The strictest say on a call, short of an objection.
    pub(crate) advice: Advice,
    /// The turn must end, for this reason.
    pub(crate) halt: Option<String>,
    pub(crate) for_model: Vec<String>,
    pub(crate) for_user: Vec<String>,
    pub(crate) new_input: Option<Value>,
    pub(crate) new_output: Option<String>,
}

impl Reply {
    pub(crate) fn silent() -> Self {
        Self {
            objections: Vec::new(),
            advice: Advice::Neutral,
            halt: None,
            for_model: Vec::new(),
            for_user: Vec::new(),
            new_input: None,
            new_output: None,
        }
    }

    /// The objections as text, if there are any.
    pub(crate) fn objection(&self) -> Option<String> {
        let lines: Vec<_> = self.objections.iter().map(|(hook, why)| format!("The {hook} says: {why}")).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Adds what was said about the parts of a call. Any objection counts, and an `allow` only if every part got one.
    pub(crate) fn add_parts(&mut self, parts: Vec<Self>) {
        let all_vouched = parts.iter().all(|part| part.advice == Advice::Vouch);
        for part in parts {
            if all_vouched || part.advice != Advice::Vouch {
                self.advice = part.advice.max(self.advice.clone());
            }
            self.objections.extend(part.objections);
            self.for_model.extend(part.for_model);
            self.halt = self.halt.take().or(part.halt);
            self.new_output = self.new_output.take().or(part.new_output);
        }
    }

    pub(crate) fn add(&mut self, hook: &Hook, run: io::Result<Finished>) {
        let finished = match run {
            Ok(finished) => finished,
            Err(error) => return self.fail(hook, format!("could not be started: {error}")),
        };
        let [stdout, stderr] = [&finished.stdout, &finished.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
        let json = serde_json::from_str::<Value>(stdout).ok().filter(Value::is_object);
        let code = finished.code();
        if code == Some(0) {
            return self.add_answer(hook, Ok(stdout.into()));
        }
        if finished.timed_out() {
            return self.time_out(hook);
        }
        // What a hook that failed says can restrict a call, but neither allow nor change it.
        let mut said = Self::silent();
        json.iter().for_each(|json| said.add_json(hook, json));
        let has_decided = !said.objections.is_empty() || said.advice > Advice::Vouch || said.halt.is_some();
        if code == Some(BLOCKING_CODE) && said.objections.is_empty() {
            let in_json = json.and_then(|json| text(&json["reason"]));
            self.object(hook, text(&stderr.into()).or(in_json).or_else(|| text(&stdout.into())));
        } else if !has_decided {
            let how = code.map_or("was killed".into(), |code| format!("failed with exit code {code}"));
            let said = stderr.lines().last().map(|line| format!(": {}", headline(line, 300)));
            self.fail(hook, format!("{how}{}", said.as_deref().unwrap_or(".")));
        }
        self.for_user.append(&mut said.for_user);
        // Beside a part that vouches for nothing, its `allow` does not count.
        self.add_parts(vec![said, Self::silent()]);
    }

    /// Adds what a hook printed or answered, or why it could not.
    pub(crate) fn add_answer(&mut self, hook: &Hook, answer: Result<String, String>) {
        let answer = match &answer {
            Ok(answer) => answer.trim(),
            Err(why) => return self.fail(hook, format!("failed: {why}.")),
        };
        match serde_json::from_str::<Value>(answer).ok().filter(Value::is_object) {
            Some(json) => self.add_json(hook, &json),
            None if hook.event.takes_plain_text() => self.for_model.extend(text(&answer.into())),
            None if answer.starts_with('{') => {
                self.fail(hook, "printed JSON that cannot be read, so it decided nothing.".into())
            }
            None => {}
        }
    }

    pub(crate) fn time_out(&mut self, hook: &Hook) {
        let time = duration(hook.timeout.as_millis() as u64);
        self.fail(
            hook,
            format!("was ended after {time}, and decided nothing. Raise its \"timeout\" if it needs longer."),
        );
    }

    fn fail(&mut self, hook: &Hook, what: String) {
        if hook.blocks_on_failure && hook.event.can_block() {
            self.objections.push((hook.to_string(), format!("no, since it blocks when it fails. It {what}")));
        }
        self.for_user.push(format!("The {hook} {what}"));
    }

    fn add_json(&mut self, hook: &Hook, json: &Value) {
        let specific = &json["hookSpecificOutput"];
        let field = |name: &str| Some(&specific[name]).filter(|value| !value.is_null()).unwrap_or(&json[name]);
        let request = &specific["decision"];
        if json["continue"] == false || request["interrupt"] == true {
            let reason = text(&json["stopReason"]).map_or(".".into(), |reason| format!(": {reason}"));
            self.halt.get_or_insert(format!("The {hook} ended the turn{reason}"));
        }
        self.for_user.extend(text(&json["systemMessage"]));
        self.for_model.extend(text(field("additionalContext")));
        if field("updatedInput").is_object() {
            self.new_input = Some(field("updatedInput").clone());
        }
        if let Some(output) = ["updatedToolOutput", "updatedMCPToolOutput"].map(field).iter().find(|new| !new.is_null())
        {
            let parts = output.as_array().or(output["content"].as_array());
            let parts = parts.map(|parts| parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>());
            let plain = [output, &output["stdout"], &output["file"]["content"]].into_iter().find_map(Value::as_str);
            let replacement = plain.map(String::from).or(parts.map(|parts| parts.join("\n")));
            self.new_output = Some(replacement.unwrap_or_else(|| output.to_string()));
        }

        let reason =
            [field("permissionDecisionReason"), &request["message"], field("reason")].into_iter().find_map(text);
        let decisions = [field("permissionDecision"), &request["behavior"], request, &json["decision"]];
        for decision in decisions.into_iter().filter_map(Value::as_str) {
            let advice = match decision.to_lowercase().as_str() {
                "deny" | "block" => return self.object(hook, reason),
                // The gate's question about the call as it stands cannot be answered for a different call.
                "allow" | "approve" if request["updatedInput"].is_object() => continue,
                "allow" | "approve" => Advice::Vouch,
                "ask" | "defer" => {
                    Advice::Ask(reason.clone().unwrap_or_else(|| format!("the {hook} wants you to decide")))
                }
                other => {
                    self.for_user.push(format!("The {hook} gave the unknown decision \"{}\".", headline(other, 40)));
                    continue;
                }
            };
            self.advice = advice.max(self.advice.clone());
        }
    }

    fn object(&mut self, hook: &Hook, reason: Option<String>) {
        let reason = reason.unwrap_or_else(|| "no (it gave no reason)".into());
        if hook.event.can_block() {
            self.objections.push((hook.to_string(), reason));
        } else {
            self.for_user.push(format!("The {hook} says: {reason}"));
        }
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(|text| clip(text, LONGEST_TEXT).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_holds_whatever_else_the_reply_says() {
        let sample = serde_json::json!({
            "continue": true, "decision": "block", "reason": "no", "systemMessage": "a", "permissionDecision": "deny",
            "hookSpecificOutput": {
                "permissionDecision": "allow", "additionalContext": "b", "updatedInput": {"command": "ls"},
                "decision": {"behavior": "ask", "message": "c"}, "updatedToolOutput": [{"text": "d"}],
            },
        });
        let hook = Hook::new(crate::HookEvent::PreToolUse, "guard");
        let mut refusals = 0;
        cxagent_testkit::fuzz_json::documents(&[sample], |json| {
            let mut reply = Reply::silent();
            reply.add_json(&hook, json);
            let decision = &json["hookSpecificOutput"]["permissionDecision"];
            let refuses = json["decision"] == "block"
                || *decision == "deny"
                || (decision.is_null() && json["permissionDecision"] == "deny");
            refusals += usize::from(refuses);
            assert!(!refuses || reply.objection().is_some(), "{json}");
            assert!(reply.new_input.is_none_or(|input| input.is_object()));
        });
        assert!(refusals >= 500, "only {refusals} replies refused");
    }
}
