//! A request made fit for one server, still in no dialect. It borrows from the conversation.
//!
//! What a message becomes depends only on itself and the messages before it, so each request extends the last.

mod images;
mod names;
mod schema;

use std::borrow::Cow;
use std::collections::HashMap;

use agent_core::{Image, Message, Part, Reasoning, Request, Role, ToolCall, ToolResult};
pub(crate) use images::{WireImage, image_fingerprint, images_of};
pub(crate) use names::{is_legal_name, is_short_id, own_name, wire_id, wire_name};
pub(crate) use schema::{Strictness, WireTool, is_plain};
use serde_json::{Value, json};

use crate::quirks::Quirks;
use crate::reply::COMMENTARY;

/// Stands for an assistant message with nothing in it, which most servers refuse.
const NO_REPLY: &str = "(no reply)";
const OLD_IMAGE: &str = "[An older image is left out: the server limits the images in one request.]";
const NO_TEXT: &str = "(empty)";
/// Strict templates want the assistant to speak between a tool's result and the user.
const BRIDGE: &str = "I have the results.";

pub(crate) struct Prompt<'a> {
    pub(crate) system: Cow<'a, str>,
    /// No two user turns and no two assistant turns follow each other.
    pub(crate) turns: Vec<Turn<'a>>,
    pub(crate) tools: Vec<WireTool<'a>>,
    /// The turns are the conversation's first, and its last. Otherwise they are only a part of it.
    has_the_start: bool,
    pub(crate) has_the_end: bool,
}

pub(crate) enum Turn<'a> {
    User(Content<'a>),
    Assistant(Vec<AssistantPart<'a>>),
    Results(Vec<CallResult<'a>>),
}

#[derive(Default)]
pub(crate) struct Content<'a> {
    pub(crate) texts: Vec<Cow<'a, str>>,
    pub(crate) images: Vec<WireImage<'a>>,
}

pub(crate) enum AssistantPart<'a> {
    Text(Cow<'a, str>),
    /// Only reasoning that may go back to this server.
    Reasoning(&'a Reasoning),
    /// With its replay data, or null if that is not for this server.
    Call(&'a ToolCall, &'a Value),
}

pub(crate) struct CallResult<'a> {
    pub(crate) result: &'a ToolResult,
    pub(crate) tool: &'a str,
    pub(crate) content: Content<'a>,
}

pub(crate) fn replay_fingerprint(replay: &Value) -> u64 {
    crate::fingerprint(replay.to_string().into_bytes())
}

impl<'a> Content<'a> {
    pub(crate) fn text(&self) -> Cow<'_, str> {
        match self.texts.as_slice() {
            [] if self.images.is_empty() => NO_TEXT.into(),
            [text] => Cow::Borrowed(text),
            texts => texts.join("\n\n").into(),
        }
    }

    fn add_text(&mut self, text: impl Into<Cow<'a, str>>) {
        self.texts.extend(Some(text.into()).filter(|text| !text.trim().is_empty()));
    }

    fn add_image(&mut self, image: &'a Image, quirks: &'a Quirks) {
        match WireImage::new(image, quirks) {
            Ok(picture) => self.images.push(picture),
            Err(placeholder) => self.add_text(placeholder),
        }
    }
}

/// The texts of an assistant turn as one.
pub(crate) fn text_of<'a>(said: &'a [AssistantPart<'_>]) -> Cow<'a, str> {
    let texts = said
        .iter()
        .filter_map(|said| if let AssistantPart::Text(text) = said { Some(Cow::Borrowed(&**text)) } else { None });
    texts.reduce(|all, text| all + "\n\n" + text).unwrap_or_default()
}

impl<'a> Prompt<'a> {
    /// The start of `request`, without its messages.
    pub(crate) fn new(request: Request<'a>, quirks: &'a Quirks) -> Self {
        let tools = request.tools.iter().filter_map(|tool| WireTool::new(tool, quirks)).collect();
        let mut prompt = Self { system: request.system.into(), tools, has_the_start: true, ..Self::continuing() };
        if quirks.tools_in_prompt && !prompt.tools.is_empty() {
            prompt.describe_tools();
        }
        if quirks.no_system_role {
            let system = std::mem::take(&mut prompt.system);
            prompt.user().add_text(system);
        }
        prompt
    }

    /// For messages that follow others, which are written already.
    pub(crate) fn continuing() -> Self {
        Self { system: "".into(), turns: Vec::new(), tools: Vec::new(), has_the_start: false, has_the_end: true }
    }

    pub(crate) fn add_messages(&mut self, messages: &'a [Message], quirks: &'a Quirks, issuer: &str) {
        let mut before = None;
        for message in messages {
            match message.role {
                Role::Assistant => self.add_assistant(message, quirks, issuer),
                Role::Tool => self.add_results(message, before, quirks),
                _ => self.add_user(message, quirks),
            }
            before = Some(message);
        }
        quirks.most_images.into_iter().for_each(|most| self.keep_newest_images(most));
    }

    /// Adds a last word for this one request.
    pub(crate) fn with_hint(mut self, hint: Option<&'a str>) -> Self {
        hint.into_iter().for_each(|hint| self.user().add_text(hint));
        self
    }

    fn keep_newest_images(&mut self, mut room: usize) {
        let mut limit = |content: &mut Content<'_>| {
            let excess = content.images.len().saturating_sub(room);
            room -= content.images.len() - excess;
            content.images.drain(..excess);
            content.texts.extend(std::iter::repeat_n(Cow::from(OLD_IMAGE), excess));
        };
        for turn in self.turns.iter_mut().rev() {
            match turn {
                Turn::User(content) => limit(content),
                Turn::Results(outcomes) => outcomes.iter_mut().rev().for_each(|outcome| limit(&mut outcome.content)),
                Turn::Assistant(_) => {}
            }
        }
    }

    /// For dialects whose tool results hold only text and whose templates may be strict: images move to a user turn,
    /// and an assistant turn comes between results and the user.
    pub(crate) fn for_chat_templates(mut self) -> Self {
        for turn in std::mem::take(&mut self.turns) {
            match turn {
                Turn::User(content) => {
                    let user = self.bridged_user();
                    user.texts.extend(content.texts);
                    user.images.extend(content.images);
                }
                Turn::Results(mut outcomes) => {
                    let images: Vec<_> =
                        outcomes.iter_mut().flat_map(|outcome| outcome.content.images.drain(..)).collect();
                    self.turns.push(Turn::Results(outcomes));
                    if !images.is_empty() {
                        *self.bridged_user() = Content { texts: vec!["The images from those results:".into()], images };
                    }
                }
                assistant => self.turns.push(assistant),
            }
        }
        self
    }

    fn bridged_user(&mut self) -> &mut Content<'a> {
        if matches!(self.turns.last(), Some(Turn::Results(_))) {
            self.turns.push(Turn::Assistant(vec![AssistantPart::Text(BRIDGE.into())]));
        }
        self.user()
    }

    /// The user turn at the end, which is added if need be.
    fn user(&mut self) -> &mut Content<'a> {
        if !matches!(self.turns.last(), Some(Turn::User(_))) {
            self.turns.push(Turn::User(Content::default()));
        }
        match self.turns.last_mut() {
            Some(Turn::User(content)) => content,
            _ => unreachable!("a user turn was just added"),
        }
    }

    fn add_user(&mut self, message: &'a Message, quirks: &'a Quirks) {
        let content = self.user();
        for part in &message.parts {
            match part {
                Part::Text(text) => content.add_text(text),
                Part::Image(image) => content.add_image(image, quirks),
                _ => {}
            }
        }
    }

    fn add_assistant(&mut self, message: &'a Message, quirks: &'a Quirks, issuer: &str) {
        let accepted = |replay| {
            quirks.refused_signatures.is_empty() || !quirks.refused_signatures.contains(&replay_fingerprint(replay))
        };
        let said = message.parts.iter().filter_map(|part| match part {
            Part::Text(text) if !text.trim().is_empty() => Some(AssistantPart::Text(text.into())),
            Part::Reasoning(reasoning)
                if reasoning.issuer == issuer && !quirks.no_reasoning && accepted(&reasoning.replay) =>
            {
                Some(AssistantPart::Reasoning(reasoning))
            }
            Part::Call(call) if quirks.tools_in_prompt => {
                let call = json!({ "name": call.name, "arguments": call.arguments });
                Some(AssistantPart::Text(format!("<tool_call>{call}</tool_call>").into()))
            }
            Part::Call(call) if call.replay["issuer"] == issuer && accepted(&call.replay) => {
                Some(AssistantPart::Call(call, &call.replay))
            }
            Part::Call(call) => Some(AssistantPart::Call(call, &Value::Null)),
            _ => None,
        });
        let mut said: Vec<_> = said.collect();
        let is_silent =
            |said: &AssistantPart<'_>| matches!(said, AssistantPart::Reasoning(it) if it.replay["type"] != COMMENTARY);
        if said.iter().all(is_silent) {
            said = vec![AssistantPart::Text(NO_REPLY.into())];
        }
        if self.turns.is_empty() && self.has_the_start {
            self.user();
        }
        match self.turns.last_mut() {
            Some(Turn::Assistant(earlier)) => earlier.extend(said),
            _ => self.turns.push(Turn::Assistant(said)),
        }
    }

    fn add_results(&mut self, message: &'a Message, before: Option<&'a Message>, quirks: &'a Quirks) {
        let mut outcomes = Vec::with_capacity(message.parts.len());
        let calls = before.into_iter().flat_map(Message::calls);
        let tools: HashMap<_, _> = calls.map(|call| (call.id.as_str(), call.name.as_str())).collect();
        for part in &message.parts {
            let Part::Result(result) = part else { continue };
            let mut content = Content::default();
            if quirks.tools_in_prompt {
                let user = self.user();
                user.add_text(format!("<tool_response>\n{}\n</tool_response>", result.text));
                result.images.iter().for_each(|image| user.add_image(image, quirks));
                continue;
            }
            content.add_text(&result.text);
            result.images.iter().for_each(|image| content.add_image(image, quirks));
            let tool = tools.get(result.call_id.as_str()).copied().unwrap_or_default();
            outcomes.push(CallResult { result, tool, content });
        }
        if !outcomes.is_empty() {
            self.turns.push(Turn::Results(outcomes));
        }
    }

    fn describe_tools(&mut self) {
        let system = self.system.to_mut();
        system.extend(["\n\n", include_str!("../prompts/tools.txt")]);
        for tool in self.tools.drain(..) {
            let line = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
            system.push_str(&format!("{line}\n"));
        }
    }
}
