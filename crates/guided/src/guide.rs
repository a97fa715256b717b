//! The two things that guided work can do, call tools and ask the model, each remembered in the conversation.

use std::hash::Hasher;
use std::sync::Mutex;

use agent_core::text::{headline, thousands};
use agent_core::{
    Delta, DeltaSink, Message, Part, ProviderError, Reply, Request, ResultFacts, Role, StopReason, ToolCall,
    ToolResult, Usage, lock,
};
use serde_json::{Map, Value, json};

use crate::SmallModel;
use crate::turn::Turn;

/// Of the answers that are kept in a call's replay data. Those of another version are asked for again.
const VERSION: u64 = 1;
/// What a model may spend on thinking that cannot be turned off.
const THINKING_ROOM: u64 = 4096;

/// Why the work cannot go on in this step.
pub(crate) enum Interruption {
    /// These calls must run first.
    Calls(Vec<ToolCall>),
    /// The rest cannot be done, for this reason, which ends the answer.
    GaveUp(String),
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

/// One small request.
#[derive(Default)]
pub(crate) struct Question<'a> {
    pub(crate) system: &'a str,
    /// The user's and the assistant's, in turn.
    pub(crate) messages: Vec<Message>,
    /// The reply's first words and the text that ends it, for a server that can continue a reply.
    pub(crate) prefill: String,
    pub(crate) stop: Option<String>,
    pub(crate) most_tokens: u64,
    pub(crate) shown: Shown,
}

/// What the user sees while the model writes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Shown {
    #[default]
    Nothing,
    /// That a call of this tool is being written.
    Call(&'static str),
    Text,
}

/// The model's reply, with its prefill.
pub(crate) struct ModelText {
    pub(crate) text: String,
    pub(crate) was_cut: bool,
}

pub(crate) struct Guide<'a> {
    pub(crate) turn: Turn<'a>,
    /// The paragraphs of the final answer so far.
    pub(crate) report: Vec<String>,
    /// The files that the tasks so far were about.
    pub(crate) focus: Vec<String>,
    /// The project's files, once they were listed.
    pub(crate) listing: Option<crate::find::Listing>,
    pub(crate) has_searched: bool,
    model: &'a dyn SmallModel,
    request: Request<'a>,
    deltas: DeltaSink<'a>,
    /// By the fingerprint of their question.
    known_answers: Map<String, Value>,
    new_answers: Map<String, Value>,
    usage: Usage,
    streamed: String,
}

impl<'a> Guide<'a> {
    pub(crate) fn new(model: &'a dyn SmallModel, request: Request<'a>, deltas: DeltaSink<'a>) -> Self {
        let turn = Turn::read(request.messages);
        let kept = turn.calls.iter().map(|(call, _)| &call.replay["guided"]).filter(|kept| kept["version"] == VERSION);
        let known_answers = kept.filter_map(|kept| kept["answers"].as_object().cloned()).flatten().collect();
        let (report, listing, has_searched, new_answers, usage, streamed) = Default::default();
        let focus = turn.earlier_files.clone();
        Self {
            turn,
            report,
            focus,
            listing,
            has_searched,
            model,
            request,
            deltas,
            known_answers,
            new_answers,
            usage,
            streamed,
        }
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
        for (tool, arguments) in calls {
            match self.turn.calls.iter().position(|(call, _)| call.name == tool && call.arguments == arguments) {
                Some(at) => {
                    let (_, result) = self.turn.calls.remove(at);
                    outcomes.push(CallResult::of(result));
                }
                None if self.has_tool(tool) => missing.push(ToolCall::new("", tool, arguments)),
                None => outcomes.push(CallResult::without_tool(tool)),
            }
        }
        if missing.is_empty() { Ok(outcomes) } else { Err(Interruption::Calls(missing)) }
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<CallResult, Interruption> {
        Ok(self.call_all(vec![(tool, arguments)])?.pop().unwrap_or_default())
    }

    pub(crate) async fn ask(&mut self, question: Question<'_>) -> Result<ModelText, Interruption> {
        let texts = question.messages.iter().map(Message::text).chain([question.system.to_owned()]);
        // The key is stored, so its hash must be the same in every release.
        let mut hasher = fnv::FnvHasher::default();
        texts.for_each(|text| hasher.write(text.as_bytes()));
        let key = format!("{:016x}", hasher.finish());
        if let Some(known) = self.known_answers.get(&key).or(self.new_answers.get(&key)) {
            return Ok(ModelText {
                text: known["text"].as_str().unwrap_or_default().into(),
                was_cut: known["cut"] == true,
            });
        }
        let said = self.ask_anew(&question).await?;
        self.new_answers.insert(key, json!({ "text": said.text, "cut": said.was_cut }));
        Ok(said)
    }

    async fn ask_anew(&mut self, question: &Question<'_>) -> Result<ModelText, Interruption> {
        let thinks = self.model.info().thinking.is_some_and(|level| !matches!(level.as_str(), "off" | "none"));
        // A prefill would take the place of the thinking.
        let mut prefills = !question.prefill.is_empty() && !thinks && self.model.takes_prefill();
        let mut thinking_room = if thinks { THINKING_ROOM } else { 0 };
        loop {
            let reply = match self.send(question, prefills, question.most_tokens + thinking_room).await {
                Err(error) if prefills && self.model.refuses_prefill(&error) => {
                    prefills = false;
                    continue;
                }
                reply => reply.map_err(|error| Interruption::Failed(without_overflow(error)))?,
            };
            if reply.stop == StopReason::Filtered {
                return Err(Interruption::Refused(reply.explanation));
            }
            let (mut text, was_cut) = (reply.text(), reply.stop != StopReason::Finished);
            if was_cut && thinking_room == 0 && reply.parts.iter().any(|part| matches!(part, Part::Reasoning(_))) {
                thinking_room = THINKING_ROOM;
                continue;
            }
            // Some servers repeat the prefill, and some ignore it and open a code block of their own.
            let first_line = question.prefill.lines().next().unwrap_or_default();
            if prefills && !text.starts_with(first_line) && !crate::fence::opens_a_block(&text) {
                text.insert_str(0, &question.prefill);
            }
            return Ok(ModelText { text, was_cut });
        }
    }

    async fn send(&mut self, question: &Question<'_>, prefills: bool, cap: u64) -> Result<Reply, ProviderError> {
        let mut messages = question.messages.clone();
        messages.extend(prefills.then(|| assistant(&question.prefill)));
        let mut request = Request::new(question.system.trim(), &messages);
        request.max_output = Some(cap);
        let stop = question.stop.as_deref().filter(|_| prefills);
        // Text that follows other paragraphs is shown with them, at the end.
        let streams = question.shown == Shown::Text && self.report.is_empty() && self.streamed.is_empty();
        let (written, deltas) = (Mutex::new(String::new()), self.deltas);
        let relay = |delta| match (delta, question.shown) {
            (Delta::Text(more), shown) => {
                let bytes = {
                    let mut written = lock(&written);
                    written.push_str(&more);
                    written.len()
                };
                match shown {
                    Shown::Call(tool) => deltas(Delta::Call { name: tool.into(), bytes }),
                    _ if streams => deltas(Delta::Text(more)),
                    // Nothing to see, but the reply's speed is counted from here.
                    _ => deltas(Delta::Text(String::new())),
                }
            }
            (delta @ Delta::Retry { .. }, _) => {
                lock(&written).clear();
                deltas(delta);
            }
            (delta, _) => deltas(delta),
        };
        let reply = self.model.complete_greedily(request, stop, &relay).await?;
        let sent = messages.iter().map(|message| message.text().len()).sum::<usize>() + question.system.len();
        self.usage += reply.usage.unwrap_or_else(|| Usage::new(sent as u64 / 4, reply.text().len() as u64 / 4));
        if streams {
            self.streamed = std::mem::take(&mut *lock(&written));
        }
        Ok(reply)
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
                    Some(Interruption::GaveUp(reason)) => self.report.push(reason),
                    Some(Interruption::Refused(explanation)) => {
                        reply.stop = StopReason::Filtered;
                        reply.explanation = explanation;
                    }
                    _ => {}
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

/// The loop would answer an overflow with a compaction, which cannot make a small request smaller.
fn without_overflow(error: ProviderError) -> ProviderError {
    let ProviderError::Overflow { window, message } = error else { return error };
    let size = window.map(|window| format!(" of {} tokens", thousands(window))).unwrap_or_default();
    let way_out = "Shorten the message, or give the model a larger window.";
    ProviderError::Failed(format!("The request does not fit the window{size}: {message}\n{way_out}"))
}

pub(crate) fn assistant(text: &str) -> Message {
    Message::new(Role::Assistant, vec![Part::Text(text.into())])
}
