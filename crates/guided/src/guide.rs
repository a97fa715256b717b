//! One step of guided work: the tool calls that it makes, each remembered in the conversation, and its reply.

use agent_core::text::{clip, headline};
use agent_core::{Delta, DeltaSink, Part, ProviderError, Reply, Request, StopReason, ToolCall, ToolResult, Usage};
use serde_json::{Map, Value, json};

use crate::SmallModel;

use crate::turn::Turn;

/// Of the answers that are kept in a call's replay data. Those of another version are asked for again.
const VERSION: u64 = 2;
const READING_TOOLS: [&str; 4] = ["read_file", "glob", "grep", "find_code"];

pub(crate) type Work<T = ()> = Result<T, Interruption>;

/// Why the work cannot go on in this step.
pub(crate) enum Interruption {
    /// These calls must run first.
    Calls(Vec<ToolCall>),
    /// The rest cannot be done, for this reason, which ends the answer.
    GaveUp(String),
    /// The same, where the user or their rules did not want it done, or it is not needed. That is no failure.
    NotAllowed(String),
    /// The user let no edit through, and wants this instead.
    Revise(String),
    /// The model or a content filter refused, with this explanation.
    Refused(String),
    Failed(ProviderError),
}

impl Interruption {
    pub(crate) fn stop(reason: String, is_refused: bool) -> Self {
        if is_refused { Self::NotAllowed(reason) } else { Self::GaveUp(reason) }
    }
}

/// What a call asked for, without the tool's own remarks. Of failed calls, only a command has that.
pub(crate) fn content(result: &ToolResult) -> String {
    let all = if result.is_error { 0..0 } else { 0..usize::MAX };
    let lines = result.facts.content_lines.clone().unwrap_or(all);
    result.text.split_inclusive('\n').take(lines.end).skip(lines.start).collect()
}

/// The cause of a failure, without the advice for a model that follows it.
pub(crate) fn cause(result: &ToolResult) -> String {
    headline(result.text.lines().next().unwrap_or_default(), 300)
}

/// What the work has found out and done so far.
pub(crate) struct Guide<'a> {
    pub(crate) model: &'a dyn SmallModel,
    pub(crate) request: Request<'a>,
    pub(crate) deltas: DeltaSink<'a>,
    pub(crate) turn: Turn<'a>,
    /// The paragraphs of the final answer.
    pub(crate) report: Vec<String>,
    /// The start of the final answer, if it was shown while the model wrote it.
    pub(crate) streamed: String,
    pub(crate) listing: Option<ToolResult>,
    /// Why the user has to confirm the next call that does more than read.
    pub(crate) doubt: Option<String>,
    /// `None` also if the user said to leave the tests alone.
    pub(crate) test_command: Option<&'a str>,
    /// The model's answers in this step, by the fingerprint of their question.
    pub(crate) new_answers: Map<String, Value>,
    pub(crate) usage: Usage,
    has_cut_rules: bool,
}

impl<'a> Guide<'a> {
    pub(crate) fn new(model: &'a dyn SmallModel, request: Request<'a>, deltas: DeltaSink<'a>) -> Self {
        Self {
            model,
            request,
            deltas,
            turn: Turn::read(request.messages),
            report: Vec::new(),
            streamed: String::new(),
            listing: None,
            doubt: None,
            test_command: request.test_command.filter(|_| (request.find_tool)("run_shell").is_some()),
            new_answers: Map::new(),
            usage: Usage::default(),
            has_cut_rules: false,
        }
    }

    pub(crate) fn known_answer(&self, fingerprint: &str) -> Option<&Value> {
        let kept = self.turn.calls.iter().map(|call| &call.replay["guided"]).filter(|it| it["version"] == VERSION);
        kept.filter_map(|it| it["answers"].get(fingerprint)).chain(self.new_answers.get(fingerprint)).next()
    }

    /// The user's instruction files, for the end of a question about code.
    pub(crate) fn rules(&mut self) -> String {
        let all = format!("{}\n\n{}", self.request.instructions, self.turn.instructions);
        let (all, room) = (all.trim(), self.room());
        self.has_cut_rules = all.len() > room;
        if all.is_empty() { String::new() } else { format!("Follow these rules of the project:\n{}", clip(all, room)) }
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        (self.request.find_tool)(name).is_some()
    }

    /// How many bytes each part of a question may have: the file, the request and the rules.
    pub(crate) fn room(&self) -> usize {
        self.model.info().window.unwrap_or(u64::MAX).min(6000) as usize / 2
    }

    /// The results of these calls. Each recorded result is given once, so a call that is made again runs again.
    pub(crate) fn call_all(&mut self, calls: Vec<(&str, Value)>) -> Work<Vec<ToolResult>> {
        let (mut results, mut missing) = (Vec::new(), Vec::new());
        let acts = |tool: &str| !READING_TOOLS.contains(&tool);
        let doubt = self.doubt.take_if(|_| calls.iter().any(|(tool, _)| acts(tool)));
        for (tool, arguments) in calls {
            let unused = &mut self.turn.unused_results;
            if let Some(at) = unused.iter().position(|(call, _)| call.name == tool && call.arguments == arguments) {
                results.push(unused.remove(at).1.clone());
            } else if self.has_tool(tool) {
                let mut call = ToolCall::new("", tool, arguments);
                call.doubt = doubt.clone().filter(|_| acts(tool));
                missing.push(call);
            } else {
                let mut refusal = ToolResult::new("", format!("Permission denied: this agent has no {tool} tool."));
                refusal.is_error = true;
                refusal.facts.denied = true;
                results.push(refusal);
            }
        }
        if missing.is_empty() { Ok(results) } else { Err(Interruption::Calls(missing)) }
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Work<ToolResult> {
        Ok(self.call_all(vec![(tool, arguments)])?.remove(0))
    }

    /// This step's reply: the calls that the work halted at, or its report.
    pub(crate) fn reply(mut self, outcome: Work) -> Result<Reply, ProviderError> {
        let mut reply = Reply::default();
        reply.usage = Some(self.usage);
        reply.gave_up = matches!(outcome, Err(Interruption::GaveUp(_)));
        match outcome {
            Ok(()) => {}
            Err(Interruption::Failed(error)) => return Err(error),
            Err(Interruption::Calls(mut calls)) => {
                if let Some(first) = calls.first_mut().filter(|_| !self.new_answers.is_empty()) {
                    first.replay = json!({ "guided": { "version": VERSION, "answers": self.new_answers } });
                }
                reply.parts = calls.into_iter().map(Part::Call).collect();
                return Ok(reply);
            }
            Err(Interruption::GaveUp(reason) | Interruption::NotAllowed(reason)) => self.report.push(reason),
            Err(Interruption::Revise(_)) => self.report.push("You refused my last edit, so I stopped there.".into()),
            Err(Interruption::Refused(explanation)) => {
                reply.stop = StopReason::Filtered;
                reply.explanation = explanation;
            }
        }
        if self.has_cut_rules {
            let limit = format!("A guided model gets only {} bytes of them.", self.room());
            (self.deltas)(Delta::Warning(format!("The model did not get the middle of your instructions. {limit}")));
        }
        let text = self.report.join("\n\n");
        (self.deltas)(Delta::Text(text.strip_prefix(self.streamed.trim()).unwrap_or_default().into()));
        reply.parts.extend((!text.is_empty()).then_some(Part::Text(text)));
        Ok(reply)
    }
}
