//! One agent's share of the state.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use super::conversation::Conversation;
use crate::message::{calls_of, text_of};
use crate::{
    CallEnd, CallInfo, CallRecord, Denial, Entry, Event, Input, Message, Note, Part, ReplyInfo, ReplyRecord, Role,
    Source, Spend, Status, StopReason, Todo, Topic, TurnReport, Verification,
};

/// A shorter reply says more about the network than about the model's speed.
const SHORTEST_TIMED_REPLY_MILLIS: u64 = 200;

#[derive(Default)]
pub(crate) struct AgentState {
    pub(crate) conversation: Conversation,
    pub(crate) queue: VecDeque<Input>,
    pub(crate) notes: Vec<Note>,
    pub(crate) checklist: Vec<Todo>,
    pub(crate) turn: Option<Turn>,
    /// Started and not ended, by id.
    pub(crate) open_calls: HashMap<String, OpenCall>,
    /// The text of the reply that is arriving, as far as it is stored, and the rest.
    pub(crate) streamed: String,
    pub(crate) unstored: String,
    /// All that the user has asked for, oldest first. The last of them are those of `goals`.
    pub(crate) requests: Vec<String>,
    /// The instruction files that notes have supplied since the last summary.
    pub(crate) instruction_files: HashSet<String>,
    /// What the user wrote in the latest turn.
    pub(crate) goals: Vec<String>,
    pub(crate) last_turn_at: Option<u64>,
    pub(crate) model: Option<(String, Option<String>)>,
    /// Estimated tokens of the system prompt and the offered tools.
    pub(crate) fixed_tokens: u64,
    pub(crate) last_request: Spend,
    tokens_per_second: Option<f64>,
    turns: u64,
    steps: u64,
    calls: u64,
}

#[derive(Default)]
pub(crate) struct Turn {
    pub(crate) started_at: u64,
    pub(crate) report: TurnReport,
    /// The paths of `report.changed`.
    pub(super) changed: HashSet<PathBuf>,
    /// The last reply was an answer that the output limit cut off.
    answer_is_cut: bool,
}

pub(crate) struct OpenCall {
    pub(crate) info: CallInfo,
    /// How many calls came before it.
    pub(crate) order: u64,
    pub(crate) was_allowed: bool,
    is_from_first_release: bool,
}

impl AgentState {
    pub(crate) fn apply(&mut self, id: u64, at: u64, entry: Entry, emit: &mut dyn FnMut(Event)) {
        match entry {
            Entry::Queued(input) => self.queue.push_back(input),
            Entry::Returned => self.queue.clear(),
            Entry::Noted(note) => {
                if let Topic::Instructions(path) = &note.topic {
                    self.instruction_files.insert(path.clone());
                }
                self.notes.push(Note { id, ..note });
            }
            Entry::NoteDropped(id) => self.notes.retain(|note| note.id != id),
            Entry::TurnStarted => {
                self.turns += 1;
                self.goals.clear();
                self.last_turn_at = Some(at);
                self.turn = Some(Turn { started_at: at, ..Turn::default() });
                emit(Event::TurnStarted(at));
            }
            Entry::Input(input) => {
                self.deliver(&input);
                emit(Event::Input(input));
            }
            Entry::NotesDelivered => {
                let mut message = Message::new(Role::User, Vec::new());
                self.notes.extract_if(.., |note| !note.waits_for_user).for_each(|note| message.push_note(note));
                self.conversation.push(message);
            }
            Entry::Streamed(text) => self.streamed += &text,
            Entry::StreamDiscarded => self.streamed.clear(),
            Entry::Reply(reply) => emit(Event::Reply(self.take_reply(reply))),
            Entry::Call(call) => emit(Event::CallStarted(self.open_call(call))),
            Entry::Decision { call, allowed: true, .. } => {
                self.open_calls.get_mut(&call).into_iter().for_each(|open| open.was_allowed = true);
                emit(Event::CallRunning { id: call, at });
            }
            Entry::Result(end) => self.end_call(end, emit),
            Entry::Checklist(todos) => {
                self.checklist.clone_from(&todos);
                emit(Event::Checklist(todos));
            }
            Entry::Shrunk { messages, bytes, text_too } => self.conversation.shrink(messages, bytes, text_too),
            Entry::Summarised { messages, summary } => self.summarise(messages, summary),
            Entry::Compacted(compaction) => emit(Event::Compacted(compaction)),
            Entry::Model { name, thinking } => self.model = Some((name, thinking)),
            Entry::Notice(notice) => emit(Event::Notice(notice)),
            Entry::TurnEnded(report) => {
                self.turn = None;
                emit(Event::TurnEnded(report));
            }
            Entry::Decision { .. }
            | Entry::Spent { .. }
            | Entry::Fact { .. }
            | Entry::WorkerStarted(_)
            | Entry::WorkerEnded(_) => {}
        }
    }

    pub(crate) fn context(&self) -> u64 {
        self.conversation.tokens(self.fixed_tokens)
    }

    /// The figures that the records give; the session adds the rest.
    pub(crate) fn status(&self) -> Status {
        let Self { last_request, tokens_per_second, turns, steps, calls, .. } = *self;
        Status { context: self.context(), last_request, tokens_per_second, turns, steps, calls, ..Status::default() }
    }

    /// The running turn's account up to `now`.
    pub(crate) fn report(&self, now: u64) -> TurnReport {
        let Some(turn) = &self.turn else { return TurnReport::default() };
        let verification =
            if turn.report.changed.is_empty() { Verification::Unchanged } else { Verification::Unverified };
        TurnReport { millis: now.saturating_sub(turn.started_at), verification, ..turn.report.clone() }
    }

    pub(crate) fn shown_notes(&self) -> Vec<Note> {
        self.notes.iter().filter(|note| !note.title.is_empty()).cloned().collect()
    }

    pub(crate) fn queued_texts(&self) -> Vec<String> {
        self.queue.iter().map(|input| input.text.clone()).collect()
    }

    pub(super) fn denial(&self, call: &str) -> Option<Denial> {
        let CallInfo { id, tool, subject, arguments, .. } = self.open_calls.get(call)?.info.clone();
        Some(Denial { call: id, tool, subject, arguments })
    }

    /// Frees a finished worker's conversation, and keeps its size for display.
    pub(super) fn release(&mut self) {
        self.fixed_tokens = self.context();
        self.conversation = Conversation::default();
    }

    fn deliver(&mut self, input: &Input) {
        self.queue.pop_front();
        let prompts = input.attachments.iter().filter(|attachment| attachment.is_prompt);
        self.requests.push(prompts.fold(input.text.clone(), |text, prompt| format!("{text}\n{}", prompt.text)));
        self.turn.iter_mut().for_each(|turn| turn.answer_is_cut = false);
        self.goals.push(input.text.clone());
        let mut message = Message::new(Role::User, Vec::new());
        self.notes.drain(..).for_each(|note| message.push_note(note));
        message.parts.extend((!input.text.trim().is_empty()).then(|| Part::Text(input.text.clone())));
        input.attachments.iter().for_each(|attachment| message.push_attachment(attachment));
        self.conversation.push(message);
    }

    fn summarise(&mut self, replaced: usize, summary: Message) {
        self.conversation.summarise(replaced, summary);
        let messages = self.conversation.messages();
        let in_messages = messages.iter().flat_map(Message::sourced_texts).filter_map(|(source, _)| match source {
            Source::Note(topic) => Some(topic),
            _ => None,
        });
        let topics = in_messages.chain(self.notes.iter().map(|note| &note.topic));
        let file = |topic: &Topic| if let Topic::Instructions(path) = topic { Some(path.clone()) } else { None };
        self.instruction_files = topics.filter_map(file).collect();
    }

    fn take_reply(&mut self, reply: ReplyRecord) -> ReplyInfo {
        let ReplyRecord { parts, model, spend, estimated, millis, stop } = reply;
        let thoughts =
            parts.iter().filter_map(|part| if let Part::Reasoning(it) = part { Some(&*it.text) } else { None });
        let reasoning = thoughts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        let info = ReplyInfo {
            text: text_of(&parts),
            reasoning,
            calls: calls_of(&parts).cloned().collect(),
            model,
            spend,
            stop,
        };
        let has_text = !info.text.trim().is_empty();
        // Servers refuse a history with a reply that has neither text nor calls.
        if has_text || !info.calls.is_empty() {
            self.conversation.push(Message::new(Role::Assistant, parts));
            if !estimated {
                self.conversation.measure(spend.usage.total());
            }
        }
        self.streamed.clear();
        self.steps += 1;
        self.last_request = spend;
        if millis >= SHORTEST_TIMED_REPLY_MILLIS {
            self.tokens_per_second = Some(spend.usage.output as f64 * 1000.0 / millis as f64);
        }
        if let Some(turn) = &mut self.turn {
            turn.report.steps += 1;
            if has_text {
                if !turn.answer_is_cut {
                    turn.report.answer.clear();
                }
                turn.report.answer += &info.text;
            }
            if has_text || !info.calls.is_empty() {
                turn.answer_is_cut = stop == StopReason::OutputCap && info.calls.is_empty();
            }
        }
        info
    }

    fn open_call(&mut self, call: CallRecord) -> CallInfo {
        let CallRecord { id, tool, label, subject, arguments, kind, place } = call;
        let written = || self.conversation.unanswered_call(&id).map(|call| call.arguments.clone());
        let arguments = arguments.or_else(written).unwrap_or_default();
        let mut info = CallInfo { arguments, id, tool, label, subject, kind: kind.unwrap_or_default(), place };
        if kind.is_none() {
            info.guess_kind_and_place();
        }
        self.calls += 1;
        self.turn.iter_mut().for_each(|turn| turn.report.calls += 1);
        self.open_calls.insert(
            info.id.clone(),
            OpenCall {
                info: info.clone(),
                order: self.calls,
                was_allowed: false,
                is_from_first_release: kind.is_none(),
            },
        );
        info
    }

    fn end_call(&mut self, mut end: Box<CallEnd>, emit: &mut dyn FnMut(Event)) {
        if self.open_calls.get(&end.result.call_id).is_some_and(|open| open.is_from_first_release) {
            end.read_unchecked_from_summary();
        }
        let id = &end.result.call_id;
        if !self.open_calls.contains_key(id) {
            let written = self.conversation.unanswered_call(id);
            let tool = written.map(|call| call.name.clone()).unwrap_or_default();
            let call = CallRecord { id: id.clone(), label: tool.clone(), tool, ..CallRecord::default() };
            emit(Event::CallStarted(self.open_call(call)));
        }
        self.open_calls.remove(id);
        self.conversation.answer(&end.result);
        emit(Event::CallEnded(end));
    }
}
