//! The conversation as the model sees it, in no server's dialect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, Note, ResultFacts, Source, Topic, is_default};

const FROM_THE_PROGRAM: &str = "[cxagent] ";

/// Who a [`Message`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The user, and notes from the program. Two of these may follow each other.
    User,
    /// The model.
    Assistant,
    /// The results of all calls of the message before, in call order.
    Tool,
}

/// One message of the conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// Its content, in order.
    pub parts: Vec<Part>,
    /// The index and the source of each text part that the user did not write, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    sources: Vec<(usize, Source)>,
}

impl Message {
    /// A message with these parts.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, sources: Vec::new() }
    }

    /// A user's message of plain text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Part::Text(text.into())])
    }

    /// A message that holds only a note from the program.
    pub fn note(note: Note) -> Self {
        let mut message = Self::new(Role::User, Vec::new());
        message.push_note(note);
        message
    }

    /// For a summary from a log of the first release, which stored no sources.
    pub(crate) fn marked_as_note(mut self) -> Self {
        if self.sources.is_empty() {
            self.sources.push((0, Source::Note(Topic::Other)));
        }
        self
    }

    /// Its text parts, with a blank line between them.
    pub fn text(&self) -> String {
        text_of(&self.parts)
    }

    /// Adds a note from the program, marked as such for the model.
    pub fn push_note(&mut self, note: Note) {
        self.push_marked(Source::Note(note.topic), &note.text);
    }

    /// Adds an attachment: its name and text, then its images.
    pub fn push_attachment(&mut self, attachment: &Attachment) {
        let name = attachment.name.clone();
        let text = attachment_heading(&name) + &attachment.text;
        let source = if attachment.is_prompt { Source::CommandPrompt(name) } else { Source::Attachment(name) };
        self.push_marked(source, &text);
        self.parts.extend(attachment.images.iter().cloned().map(Part::Image));
    }

    fn push_marked(&mut self, source: Source, text: &str) {
        self.sources.push((self.parts.len(), source));
        self.parts.push(Part::Text(format!("{FROM_THE_PROGRAM}{text}")));
    }

    /// Each text of a user's message with its source, without the marks that were added for the model.
    pub fn sourced_texts(&self) -> impl DoubleEndedIterator<Item = (&Source, &str)> {
        self.parts.iter().enumerate().filter(|_| self.role == Role::User).filter_map(|(index, part)| {
            let Part::Text(text) = part else { return None };
            let Ok(found) = self.sources.binary_search_by_key(&index, |(at, _)| *at) else {
                return Some((&Source::User, text.as_str()));
            };
            let source = &self.sources[found].1;
            let text = text.strip_prefix(FROM_THE_PROGRAM).unwrap_or(text);
            let body = match source {
                Source::Attachment(name) | Source::CommandPrompt(name) => text.strip_prefix(&attachment_heading(name)),
                Source::User | Source::Note(_) => None,
            };
            Some((source, body.unwrap_or(text)))
        })
    }

    /// The calls that it makes.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        calls_of(&self.parts)
    }
}

fn attachment_heading(name: &str) -> String {
    format!("Attached: {name}\n")
}

pub(crate) fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None });
    texts.collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn calls_of(parts: &[Part]) -> impl Iterator<Item = &ToolCall> {
    parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
}

/// A piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(String),
    /// An image from the user.
    Image(Image),
    /// The model's thinking.
    Reasoning(Reasoning),
    /// A call that the model makes.
    Call(ToolCall),
    /// The answer to a call.
    Result(ToolResult),
}

/// An image, ready to send.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes in standard Base64.
    pub base64: String,
}

impl Image {
    /// An image of this type and content.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: base64.into() }
    }
}

/// A block of the model's thinking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Reasoning {
    /// What can be shown of it; empty for an encrypted block.
    pub text: String,
    /// Names the endpoint and model that wrote it. Signed blocks are sent back to their issuer alone.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: String,
    /// Whatever the provider needs to send it back unchanged: the field it came in, a signature.
    #[serde(skip_serializing_if = "is_default")]
    pub replay: Value,
}

impl Reasoning {
    /// Thinking with nothing to replay.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A call as the model wrote it, before aliases are applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique in the conversation. The loop replaces one that a provider leaves empty or repeats.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Always a JSON object, so that the history stays sendable.
    pub arguments: Value,
    /// Why the call cannot be run, in words for the model: its arguments were cut off, or are not JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    /// Whatever the provider needs to send the call back unchanged, such as a signature.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replay: Value,
    /// Why the provider is not sure that the user wants this call. They are then asked, even if the gate would not ask.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<String>,
}

impl ToolCall {
    /// A well-formed call.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, fault: None, replay: Value::Null, doubt: None }
    }
}

/// What the model is told about one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// The result's text.
    pub text: String,
    /// Images that go with it.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    /// The call failed, was refused or was stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    /// What the text says, as data.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Box<ResultFacts>,
}

impl ToolResult {
    /// A successful result.
    pub fn new(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { call_id: call_id.into(), text: text.into(), ..Self::default() }
    }
}
