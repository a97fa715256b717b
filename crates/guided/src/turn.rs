//! What the conversation says of the work in hand.

use agent_core::text::clip;
use agent_core::{Image, Message, Part, Role, ToolCall, ToolResult};

const NOTE: &str = "[cxagent] ";
const ATTACHED: &str = "Attached: ";
const PLAN_MODE: &str = "Plan mode is ";
const LONGEST_MATERIAL: usize = 1500;
const LONGEST_RECALLED: usize = 400;
const AGAIN: [&str; 3] = ["again", "try again", "retry"];
const GO_ON: [&str; 4] = ["continue", "go on", "keep going", "resume"];

#[derive(Default)]
pub(crate) struct Turn<'a> {
    pub(crate) goal: String,
    /// What came with it and is no file: a terminal's transcript, a hook's context.
    pub(crate) material: String,
    pub(crate) images: Vec<Image>,
    /// Why the last answer was sent back, such as a failed check.
    pub(crate) complaint: Option<String>,
    /// The files that were changed before that complaint.
    pub(crate) changed: Vec<String>,
    /// The calls since the goal or the complaint.
    pub(crate) calls: Vec<(&'a ToolCall, &'a ToolResult)>,
    /// The goal before this one, and its answer.
    pub(crate) earlier: Option<(String, String)>,
    /// The files that the latest work before this goal was about.
    pub(crate) earlier_files: Vec<String>,
    pub(crate) is_planning: bool,
}

impl<'a> Turn<'a> {
    pub(crate) fn read(messages: &'a [Message]) -> Self {
        let mut inputs = (0..messages.len()).rev().filter(|at| goal_of(&messages[*at]).is_some()).peekable();
        let start = inputs.next().unwrap_or(0);
        let mut input = start;
        while asks_once_more(&messages[..messages.len().min(input + 1)])
            && let Some(before) = inputs.next()
        {
            input = before;
        }
        let Some(message) = messages.get(input) else { return Self::default() };
        let sent_back = (start + 1..messages.len()).rfind(|at| is_an_answer(&messages[at - 1]));
        let from = sent_back.unwrap_or(start);
        let first_reply = (from..messages.len()).find(|at| messages[*at].role == Role::Assistant);
        let mut modes = messages[..first_reply.unwrap_or(messages.len())].iter().flat_map(notes);
        let image = |part: &Part| if let Part::Image(image) = part { Some(image.clone()) } else { None };
        let goal = goal_of(message).unwrap_or_else(|| message.text());
        Self {
            material: material(message, &goal),
            goal,
            images: message.parts.iter().filter_map(image).collect(),
            complaint: sent_back.map(|at| notes(&messages[at]).collect::<Vec<_>>().join("\n")),
            changed: paths(&messages[start..from], &["write_file", "replace_in_file"]),
            calls: calls(&messages[from..]),
            earlier: inputs.peek().and_then(|before| exchange(&messages[*before..input])),
            earlier_files: files_before(messages, input, inputs),
            is_planning: modes.rfind(|note| note.starts_with(PLAN_MODE)).is_some_and(|note| note.contains("is on.")),
        }
    }
}

fn texts(message: &Message) -> impl DoubleEndedIterator<Item = &str> {
    let parts = message.parts.iter().filter(|_| message.role == Role::User);
    parts.filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
}

fn notes(message: &Message) -> impl DoubleEndedIterator<Item = &str> {
    texts(message).filter_map(|text| text.strip_prefix(NOTE))
}

/// Each attachment's name and text.
fn attachments(message: &Message) -> impl Iterator<Item = (&str, &str)> {
    notes(message).filter_map(|note| note.strip_prefix(ATTACHED)?.split_once('\n'))
}

/// What the user wants, if they wrote `message`. A slash command's prompt comes as an attachment.
fn goal_of(message: &Message) -> Option<String> {
    let typed = texts(message).find(|text| !text.starts_with(NOTE));
    let prompt = attachments(message).next().filter(|(name, _)| typed.is_none() || name.starts_with("what /"));
    prompt.map(|(_, text)| text).or(typed).map(|goal| goal.trim().to_owned())
}

/// Whether the last of `messages` asks for the request before it. To go on is to repeat only one that got no answer.
fn asks_once_more(messages: &[Message]) -> bool {
    let [.., before, last] = messages else { return false };
    let goal = goal_of(last).unwrap_or_default().trim_end_matches(['.', '!']).to_lowercase();
    AGAIN.contains(&&*goal) || (GO_ON.contains(&&*goal) && !is_an_answer(before))
}

fn is_an_answer(message: &Message) -> bool {
    message.role == Role::Assistant && message.calls().next().is_none()
}

fn material(message: &Message, goal: &str) -> String {
    let is_mentioned = |name: &str| goal.contains('@') && goal.contains(name);
    let attached = attachments(message).filter(|(name, text)| !is_mentioned(name) && text.trim() != goal);
    let told = notes(message).filter(|note| !note.starts_with(ATTACHED) && !note.starts_with(PLAN_MODE));
    let all: String = told.chain(attached.map(|(_, text)| text)).flat_map(|text| [text, "\n"]).collect();
    clip(&all, LONGEST_MATERIAL).into_owned()
}

fn calls(messages: &[Message]) -> Vec<(&ToolCall, &ToolResult)> {
    let mut pairs = Vec::new();
    for (reply, next) in messages.iter().zip(messages.iter().skip(1)) {
        let results = next.parts.iter().filter_map(|part| if let Part::Result(it) = part { Some(it) } else { None });
        pairs.extend(reply.calls().zip(results));
    }
    pairs
}

/// The paths on which these tools succeeded.
fn paths(messages: &[Message], tools: &[&str]) -> Vec<String> {
    let done = calls(messages).into_iter().filter(|(call, result)| !result.is_error && tools.contains(&&*call.name));
    crate::words::distinct(done.filter_map(|(call, _)| call.arguments["path"].as_str().map(str::to_owned)))
}

fn exchange(messages: &[Message]) -> Option<(String, String)> {
    let answer = messages.iter().rfind(|message| message.role == Role::Assistant)?.text();
    let [goal, answer] = [goal_of(messages.first()?)?, answer].map(|text| clip(&text, LONGEST_RECALLED).into_owned());
    (!answer.trim().is_empty()).then_some((goal, answer))
}

/// What the latest turn that touched any file changed, or else read. `inputs` are the starts of turns, newest first.
fn files_before(messages: &[Message], mut end: usize, inputs: impl Iterator<Item = usize>) -> Vec<String> {
    const TURNS_RECALLED: usize = 3;
    for start in inputs.take(TURNS_RECALLED) {
        for tools in [&["write_file", "replace_in_file"][..], &["read_file"]] {
            let files = paths(&messages[start..end], tools);
            if !files.is_empty() {
                return files;
            }
        }
        end = start;
    }
    Vec::new()
}
