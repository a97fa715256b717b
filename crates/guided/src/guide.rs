//! One step of guided work: the tool calls that it makes, each remembered in the conversation, and its reply.

use agent_core::text::{clip, headline};
use agent_core::{
    Delta, DeltaSink, Part, ProviderError, Reply, Request, ResultFacts, StopReason, ToolCall, ToolResult, Usage,
};
use serde_json::{Map, Value, json};

use crate::SmallModel;
use crate::turn::Turn;

/// Of the answers that are kept in a call's replay data. Those of another version are asked for again.
const VERSION: u64 = 2;
const READING_TOOLS: [&str; 4] = ["read_file", "glob", "grep", "find_code"];

/// Why the work cannot go on in this step.
pub(crate) enum Interruption {
    /// These calls must run first.
    Calls(Vec<ToolCall>),
    /// The rest cannot be done, for this reason, which ends the answer.
    GaveUp(String),
    /// The same, where the user or their rules did not want it done. That is no failure.
    NotAllowed(String),
    /// The model or a content filter refused, with this explanation.
    Refused(String),
    Failed(ProviderError),
}

/// A call's result.
#[derive(Clone, Default)]
pub(crate) struct CallResult {
    pub(crate) text: String,
    pub(crate) failed: bool,
    pub(crate) facts: ResultFacts,
}

impl CallResult {
    fn of(result: &ToolResult) -> Self {
        Self { text: result.text.clone(), failed: result.is_error, facts: (*result.facts).clone() }
    }

    fn without_tool(tool: &str) -> Self {
        let mut facts = ResultFacts::default();
        facts.denied = true;
        Self { text: format!("Permission denied: this agent has no {tool} tool."), failed: true, facts }
    }

    /// What was asked for, without the tool's own remarks.
    pub(crate) fn content(&self) -> String {
        let lines = self.facts.content_lines.clone().unwrap_or(0..usize::MAX);
        self.text.split_inclusive('\n').take(lines.end).skip(lines.start).collect()
    }

    pub(crate) fn was_denied(&self) -> bool {
        self.facts.denied
    }

    /// What the user wrote with their answer to a question about the call.
    pub(crate) fn remark(&self) -> Option<&str> {
        self.facts.user_remark.as_deref().map(str::trim).filter(|remark| !remark.is_empty())
    }

    /// The cause of a failure, without the advice for a model that follows it.
    pub(crate) fn cause(&self) -> String {
        headline(self.text.lines().next().unwrap_or_default(), 300)
    }
}

pub(crate) struct Guide<'a> {
    pub(crate) turn: Turn<'a>,
    /// The paragraphs of the final answer so far.
    pub(crate) report: Vec<String>,
    /// The files that the tasks so far were about.
    pub(crate) focus: Vec<String>,
    /// The project's files, once they were listed.
    pub(crate) listing: Option<crate::find::Listing>,
    /// Why the user has to confirm the next call that does more than read.
    pub(crate) doubt: Option<String>,
    /// The user said to leave the tests alone.
    pub(crate) may_not_test: bool,
    pub(crate) model: &'a dyn SmallModel,
    pub(crate) deltas: DeltaSink<'a>,
    /// By the fingerprint of their question.
    pub(crate) known_answers: Map<String, Value>,
    pub(crate) new_answers: Map<String, Value>,
    pub(crate) usage: Usage,
    pub(crate) streamed: String,
    request: Request<'a>,
    has_cut_rules: bool,
}

impl<'a> Guide<'a> {
    pub(crate) fn new(model: &'a dyn SmallModel, request: Request<'a>, deltas: DeltaSink<'a>) -> Self {
        let turn = Turn::read(request.messages);
        let kept = turn.calls.iter().map(|(call, _)| &call.replay["guided"]).filter(|kept| kept["version"] == VERSION);
        let known_answers = kept.filter_map(|kept| kept["answers"].as_object().cloned()).flatten().collect();
        Self {
            focus: turn.earlier_files.clone(),
            turn,
            report: Vec::new(),
            listing: None,
            doubt: None,
            may_not_test: false,
            model,
            deltas,
            known_answers,
            new_answers: Map::new(),
            usage: Usage::default(),
            streamed: String::new(),
            request,
            has_cut_rules: false,
        }
    }

    /// Which of `--tries` this is, from 0.
    pub(crate) fn variation(&self) -> u32 {
        self.request.variation.min(1000)
    }

    pub(crate) fn test_command(&self) -> Option<String> {
        self.request.test_command.filter(|_| self.has_tool("run_shell") && !self.may_not_test).map(str::to_owned)
    }

    /// The user's instruction files, for the end of a question about code.
    pub(crate) fn rules(&mut self) -> String {
        let all = format!("{}\n\n{}", self.request.instructions, self.turn.instructions);
        let (all, room) = (all.trim(), self.room() / 2);
        self.has_cut_rules = all.len() > room;
        if all.is_empty() { String::new() } else { format!("Follow these rules of the project:\n{}", clip(all, room)) }
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        (self.request.find_tool)(name).is_some()
    }

    /// How many bytes of a file or a message one request may hold, beside as many again in its reply.
    pub(crate) fn room(&self) -> usize {
        self.model.info().window.map_or(usize::MAX, |tokens| usize::try_from(tokens).unwrap_or(usize::MAX)).min(6000)
    }

    /// The results of these calls. Each recorded result is given once, so a call that is made again runs again.
    pub(crate) fn call_all(&mut self, calls: Vec<(&str, Value)>) -> Result<Vec<CallResult>, Interruption> {
        let (mut outcomes, mut missing) = (Vec::new(), Vec::new());
        let acts = |tool: &str| !READING_TOOLS.contains(&tool);
        let doubt = self.doubt.take_if(|_| calls.iter().any(|(tool, _)| acts(tool)));
        for (tool, arguments) in calls {
            match self.turn.calls.iter().position(|(call, _)| call.name == tool && call.arguments == arguments) {
                Some(at) => {
                    let (_, result) = self.turn.calls.remove(at);
                    outcomes.push(CallResult::of(result));
                }
                None if self.has_tool(tool) => {
                    let mut call = ToolCall::new("", tool, arguments);
                    call.doubt = doubt.clone().filter(|_| acts(tool));
                    missing.push(call);
                }
                None => outcomes.push(CallResult::without_tool(tool)),
            }
        }
        if missing.is_empty() { Ok(outcomes) } else { Err(Interruption::Calls(missing)) }
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<CallResult, Interruption> {
        Ok(self.call_all(vec![(tool, arguments)])?.pop().unwrap_or_default())
    }

    /// This step's reply: the calls that the work halted at, or its report.
    pub(crate) fn reply(mut self, halt: Option<Interruption>) -> Result<Reply, ProviderError> {
        let mut reply = Reply::default();
        reply.parts = match halt {
            Some(Interruption::Failed(error)) => return Err(error),
            Some(Interruption::Calls(mut calls)) => {
                if let Some(first) = calls.first_mut().filter(|_| !self.new_answers.is_empty()) {
                    first.replay = json!({ "guided": { "version": VERSION, "answers": self.new_answers } });
                }
                calls.into_iter().map(Part::Call).collect()
            }
            halt => {
                match halt {
                    Some(Interruption::GaveUp(reason)) => {
                        reply.gave_up = true;
                        self.report.push(reason);
                    }
                    Some(Interruption::NotAllowed(reason)) => self.report.push(reason),
                    Some(Interruption::Refused(explanation)) => {
                        reply.stop = StopReason::Filtered;
                        reply.explanation = explanation;
                    }
                    _ => {}
                }
                if self.has_cut_rules {
                    let (lost, room) = ("The model did not get the middle of your instructions.", self.room() / 2);
                    (self.deltas)(Delta::Warning(format!("{lost} A guided model gets only {room} bytes of them.")));
                }
                let text = self.report.join("\n\n");
                (self.deltas)(Delta::Text(text.strip_prefix(self.streamed.trim()).unwrap_or_default().into()));
                Vec::from_iter((!text.is_empty()).then_some(Part::Text(text)))
            }
        };
        reply.usage = Some(self.usage);
        Ok(reply)
    }
}
