//! Puts a reply together from the events of any dialect, and repairs it.

mod arguments;
mod calls;
mod harmony;
mod leaks;
pub(crate) mod loose_json;
mod preview;
mod repetition;
mod think;

use agent_core::{Delta, DeltaSink, Part, Reasoning, Reply, Request, StopReason, Usage};
use calls::Calls;
pub(crate) use calls::{Fragment, OpenCall};
pub(crate) use leaks::has_unreadable_call;
use preview::Preview;
use serde_json::{Value, json};

use crate::failure::{BadOutput, Failure};

/// The `field` of reasoning that came between think tags in the text.
pub(crate) const THINK_TAGS: &str = "think";
/// The `type` of reasoning that the model wrote as a message, and that is not its answer.
pub(crate) const COMMENTARY: &str = "commentary";
/// The `type` and the field of an empty reasoning part that only keeps the label of the text before it.
pub(crate) const PHASE: &str = "phase";

const MOST_BLOCKS: usize = 20_000;

enum Block {
    Text(String),
    Reasoning(Reasoning),
    /// Its place in [`Draft::calls`].
    Call(usize),
    /// What the Responses API calls the text before it.
    Phase(String),
}

/// A reply as far as it has arrived.
pub(crate) struct Draft<'a> {
    pub(crate) usage: Option<Usage>,
    /// In US dollars, if the server says.
    pub(crate) cost: Option<f64>,
    /// The prompt filled the window, and the server said so in place of an error.
    pub(crate) had_no_room: bool,
    /// The likeliest tokens at the reply's start, each with its probability, if they were asked for.
    pub(crate) first_token: Vec<(String, f64)>,
    /// The place of the block that was last searched for a loop, and the length at which to search it again.
    next_loop_check: (usize, usize),
    deltas: DeltaSink<'a>,
    preview: Preview,
    blocks: Vec<Block>,
    calls: Calls,
    /// The places of the reasoning blocks, and of those among them that may not be sealed yet.
    reasonings: Vec<usize>,
    unsealed: Vec<usize>,
    /// The last block is reasoning that may still grow.
    thinking: bool,
    /// Text has streamed since the last finished message item.
    text_streamed: bool,
    /// Why the model or a filter refused, if one did.
    refusal: Option<String>,
    stop: Option<StopReason>,
    closed: bool,
    progress: u64,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(deltas: DeltaSink<'a>) -> Self {
        Self {
            usage: None,
            cost: None,
            had_no_room: false,
            first_token: Vec::new(),
            next_loop_check: (0, 0),
            deltas,
            preview: Preview::default(),
            blocks: Vec::new(),
            calls: Calls::default(),
            reasonings: Vec::new(),
            unsealed: Vec::new(),
            thinking: false,
            text_streamed: false,
            refusal: None,
            stop: None,
            closed: false,
            progress: 0,
        }
    }

    /// Changes whenever the reply grows or ends, and at no keep-alive.
    pub(crate) fn progress(&self) -> u64 {
        self.progress
    }

    pub(crate) fn note_progress(&mut self) {
        self.progress += 1;
    }

    pub(crate) fn check_size(&mut self) -> Result<(), Failure> {
        if self.blocks.len() > MOST_BLOCKS {
            return Err(Failure::Fatal("The reply has more than 20,000 calls and other parts.".into()));
        }
        let text = match self.blocks.last() {
            Some(Block::Text(text) | Block::Reasoning(Reasoning { text, .. })) => text,
            _ => return Ok(()),
        };
        if (self.blocks.len(), text.len()) >= self.next_loop_check {
            // Ever longer gaps keep the searches linear together.
            self.next_loop_check = (self.blocks.len(), text.len() + text.len() / 8 + 1024);
            if repetition::ends_in_a_loop(text) {
                return Err(Failure::BadOutput(BadOutput::Loop));
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.calls.len() > 0
    }

    /// The server has said that the reply is whole. Its usage may still follow.
    pub(crate) fn has_ended(&self) -> bool {
        self.stop.is_some()
    }

    /// Nothing more will come.
    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(crate) fn end(&mut self, stop: StopReason) {
        if self.stop.is_none() {
            self.note_progress();
        }
        if self.stop.is_none_or(|earlier| earlier == StopReason::Finished) {
            self.stop = Some(stop);
        }
    }

    pub(crate) fn close(&mut self) {
        self.end(StopReason::Finished);
        self.closed = true;
    }

    pub(crate) fn text(&mut self, more: &str) {
        if more.is_empty() {
            return;
        }
        (self.thinking, self.text_streamed) = (false, true);
        self.note_progress();
        match self.blocks.last_mut() {
            Some(Block::Text(text)) => text.push_str(more),
            _ => self.blocks.push(Block::Text(more.to_owned())),
        }
        self.preview.push(more, self.deltas);
    }

    pub(crate) fn text_unless_streamed(&mut self, whole: &str) {
        if !self.text_streamed {
            self.text(whole);
        }
        self.text_streamed = false;
    }

    pub(crate) fn label_text(&mut self, phase: &str) {
        if matches!(self.blocks.last(), Some(Block::Text(_))) {
            self.blocks.push(Block::Phase(phase.to_owned()));
        }
    }

    /// More of the words with which the model refuses.
    pub(crate) fn refusal(&mut self, more: &str) {
        if !more.is_empty() {
            self.refusal.get_or_insert_default().push_str(more);
            self.note_progress();
        }
    }

    /// The reply is refused, however it ends. `explanation` counts only if there is none yet.
    pub(crate) fn refuse(&mut self, explanation: &str) {
        if self.refusal.as_ref().is_none_or(String::is_empty) {
            self.refusal = Some(explanation.to_owned());
        }
    }

    pub(crate) fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub(crate) fn start_reasoning(&mut self) {
        self.reasonings.push(self.blocks.len());
        self.unsealed.push(self.blocks.len());
        self.blocks.push(Block::Reasoning(Reasoning::default()));
        self.thinking = true;
        self.note_progress();
    }

    /// With no place, a new block.
    fn reasoning_at(&mut self, place: Option<usize>) -> &mut Reasoning {
        let place = place.unwrap_or_else(|| {
            self.start_reasoning();
            self.blocks.len() - 1
        });
        match &mut self.blocks[place] {
            Block::Reasoning(reasoning) => reasoning,
            _ => unreachable!("only the place of a reasoning block is given"),
        }
    }

    fn open_reasoning(&mut self) -> &mut Reasoning {
        self.reasoning_at(self.reasonings.last().copied().filter(|_| self.thinking))
    }

    pub(crate) fn first_reasoning(&mut self) -> &mut Reasoning {
        self.reasoning_at(self.reasonings.first().copied())
    }

    /// More of a block that goes back to the server only once it is signed or sealed.
    pub(crate) fn reasoning(&mut self, more: &str) {
        if !more.is_empty() {
            self.note_progress();
            self.open_reasoning().text.push_str(more);
            (self.deltas)(Delta::Reasoning(more.to_owned()));
        }
    }

    /// More of the message's one reasoning `field`.
    pub(crate) fn plain_reasoning(&mut self, more: &str, field: &str) {
        self.note_progress();
        let reasoning = self.first_reasoning();
        reasoning.text.push_str(more);
        if reasoning.replay["field"].is_null() {
            reasoning.replay["field"] = field.into();
        }
        (self.deltas)(Delta::Reasoning(more.to_owned()));
    }

    pub(crate) fn sign_reasoning(&mut self, more: &str) {
        if !more.is_empty() {
            self.note_progress();
        }
        // llama.cpp signs after the blocks that follow the thinking.
        let last = self.reasoning_at(self.reasonings.last().copied());
        match last.replay.get_mut("signature") {
            Some(Value::String(signature)) => signature.push_str(more),
            _ => last.replay = json!({ "type": "thinking", "signature": more }),
        }
    }

    /// Finishes a reasoning block. `text` counts only if none was streamed.
    pub(crate) fn seal_reasoning(&mut self, text: &str, replay: Value) {
        self.note_progress();
        let is_open = |place: &usize| matches!(&self.blocks[*place], Block::Reasoning(open) if open.replay.is_null());
        let place = std::iter::from_fn(|| self.unsealed.pop()).find(is_open);
        let reasoning = self.reasoning_at(place);
        reasoning.replay = if replay.is_null() { json!({}) } else { replay };
        if reasoning.text.is_empty() && !text.is_empty() {
            reasoning.text = text.to_owned();
            (self.deltas)(Delta::Reasoning(text.to_owned()));
        }
        self.thinking = false;
    }

    pub(crate) fn call(&mut self, fragment: Fragment<'_>) -> &mut OpenCall {
        let known = self.calls.len();
        let (place, has_grown) = self.calls.add(&fragment);
        if place == known {
            self.blocks.push(Block::Call(place));
            self.thinking = false;
        }
        if has_grown {
            self.note_progress();
        }
        let call = self.calls.get_mut(place);
        (self.deltas)(call.progress());
        call
    }

    /// The reply, with think tags split off, leaked calls recovered and arguments parsed.
    pub(crate) fn finish(mut self, request: Request<'_>, issuer: &str) -> Reply {
        let stop = if self.is_refused() { StopReason::Filtered } else { self.stop.unwrap_or_default() };
        let mut parts = Vec::with_capacity(self.blocks.len());
        let has_calls = self.has_calls();
        let mut had_channels = false;
        for block in self.blocks {
            match block {
                Block::Text(text) if harmony::split(&text, &mut parts) => had_channels = true,
                Block::Phase(phase) => label(&mut parts, &phase, has_calls),
                Block::Text(text) => think::split(text, &mut parts),
                Block::Reasoning(reasoning) => parts.push(Part::Reasoning(reasoning)),
                Block::Call(place) => {
                    parts.extend(std::mem::take(self.calls.get_mut(place)).finish(request).into_iter().map(Part::Call))
                }
            }
        }
        let recovered = leaks::recover(&mut parts, request);
        self.preview.finish(recovered || had_channels, self.deltas);
        parts.retain_mut(|part| match part {
            Part::Text(text) => !text.trim().is_empty(),
            Part::Reasoning(reasoning) => {
                reasoning.issuer = issuer.to_owned();
                !reasoning.text.trim().is_empty()
                    || ["type", "details"].iter().any(|signed| !reasoning.replay[signed].is_null())
            }
            Part::Call(call) => {
                if call.replay.is_object() {
                    call.replay["issuer"] = issuer.into();
                }
                arguments::void_if_cut(call, stop);
                true
            }
            _ => true,
        });
        let mut reply = Reply::new(parts);
        (reply.usage, reply.stop) = (self.usage, stop);
        reply.explanation = self.refusal.unwrap_or_default().trim().to_owned();
        reply
    }
}

/// Commentary beside calls is shown as text. With no call it would be taken for the answer, so it becomes reasoning.
fn label(parts: &mut Vec<Part>, phase: &str, has_calls: bool) {
    let mut marker = Reasoning::default();
    marker.replay = json!({ "type": PHASE, PHASE: phase });
    match parts.last_mut() {
        Some(Part::Text(text)) if text.trim().is_empty() => return,
        Some(Part::Text(text)) if phase == COMMENTARY && !has_calls => {
            (marker.text, marker.replay) = (std::mem::take(text), json!({ "type": COMMENTARY }));
        }
        _ => {}
    }
    parts.push(Part::Reasoning(marker));
}
