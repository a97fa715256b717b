//! What the conversation says of the work in hand.

use agent_core::text::clip;
use agent_core::{Image, Message, Part, Role, Source, ToolCall, ToolResult, Topic};

const LONGEST_MATERIAL: usize = 1500;
const LONGEST_RECALLED: usize = 400;
const AGAIN: [&str; 3] = ["again", "try again", "retry"];
const GO_ON: [&str; 4] = ["continue", "go on", "keep going", "resume"];

/// Why the last answer did not end the turn.
#[derive(Clone)]
pub(crate) enum SentBack {
    /// The project's check or a hook found fault with the work.
    Complaint {
        /// All that was said.
        text: String,
        /// The check's output; or all that was said, if it was no check.
        fault: String,
    },
    /// Nothing is known to be wrong with this answer.
    Reminder {
        answer: String,
        /// The check that should be run first.
        check: Option<String>,
    },
}

#[derive(Default)]
pub(crate) struct Turn<'a> {
    pub(crate) goal: String,
    /// What came with it and is no file: a terminal's transcript, a hook's context.
    pub(crate) material: String,
    pub(crate) images: Vec<Image>,
    pub(crate) sent_back: Option<SentBack>,
    pub(crate) times_sent_back: u32,
    /// The instruction files that came as notes, such as those of a subfolder.
    pub(crate) instructions: String,
    /// The files that were changed before the last answer was sent back.
    pub(crate) changed: Vec<String>,
    /// The calls since the goal, or since then.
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
        let earlier_notes = messages[..first_reply.unwrap_or(messages.len())].iter().flat_map(notes);
        let mut modes =
            earlier_notes.filter_map(|(topic, _)| if let Topic::PlanMode(on) = topic { Some(*on) } else { None });
        let image = |part: &Part| if let Part::Image(image) = part { Some(image.clone()) } else { None };
        let instructions = |(topic, text): (&Topic, &'a str)| matches!(topic, Topic::Instructions(_)).then_some(text);
        let goal = goal_of(message).unwrap_or_else(|| message.text());
        Self {
            material: material(message, &goal),
            goal,
            images: message.parts.iter().filter_map(image).collect(),
            sent_back: sent_back.map(|at| SentBack::read(&messages[at - 1], &messages[at])),
            times_sent_back: messages[start..from].iter().filter(|message| is_an_answer(message)).count() as u32,
            instructions: messages.iter().flat_map(notes).filter_map(instructions).collect::<Vec<_>>().join("\n\n"),
            changed: paths(&messages[start..from], &["write_file", "replace_in_file"]),
            calls: calls(&messages[from..]),
            earlier: inputs.peek().and_then(|before| exchange(&messages[*before..input])),
            earlier_files: files_before(messages, input, inputs),
            is_planning: modes.next_back().unwrap_or(false),
        }
    }
}

impl SentBack {
    fn read(answer: &Message, response: &Message) -> Self {
        let mut complaints = Vec::new();
        let mut output = None;
        let mut check = None;
        for (topic, text) in notes(response) {
            match topic {
                Topic::FailedCheck(failure) => {
                    complaints.push(text);
                    output = Some(failure.clone());
                }
                Topic::UncheckedChanges(command) if !command.trim().is_empty() => check = Some(command.clone()),
                Topic::Other => complaints.push(text),
                _ => {}
            }
        }
        if complaints.is_empty() {
            return Self::Reminder { answer: answer.text(), check };
        }
        let text = complaints.join("\n");
        Self::Complaint { fault: output.unwrap_or_else(|| text.clone()), text }
    }
}

fn notes(message: &Message) -> impl DoubleEndedIterator<Item = (&Topic, &str)> {
    let texts = message.sourced_texts();
    texts.filter_map(|(source, text)| if let Source::Note(topic) = source { Some((topic, text)) } else { None })
}

/// Each attachment's name and text.
fn attachments(message: &Message) -> impl Iterator<Item = (&str, &str)> {
    let texts = message.sourced_texts();
    texts.filter_map(|(source, text)| if let Source::Attachment(name) = source { Some((&**name, text)) } else { None })
}

/// What the user wants, if they wrote `message`: a slash command's prompt, what they typed, or else what they attached.
fn goal_of(message: &Message) -> Option<String> {
    let first = |fits: fn(&Source) -> bool| message.sourced_texts().find(|(source, _)| fits(source));
    let goal = first(|source| matches!(source, Source::CommandPrompt(_)))
        .or_else(|| first(|source| *source == Source::User))
        .or_else(|| first(|source| matches!(source, Source::Attachment(_))));
    goal.map(|(_, text)| text.trim().to_owned())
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
    let told = notes(message).filter(|(topic, _)| **topic == Topic::Other).map(|(_, text)| text);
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
