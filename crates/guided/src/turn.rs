//! What the conversation says of the work in hand.

use agent_core::text::clip;
use agent_core::{Message, Part, Role, Source, ToolCall, ToolResult, Topic};
use itertools::Itertools;

const LONGEST_MATERIAL: usize = 1500;
const LONGEST_RECALLED: usize = 400;
const TURNS_RECALLED: usize = 3;
const AGAIN: [&str; 3] = ["again", "try again", "retry"];
const GO_ON: [&str; 4] = ["continue", "go on", "keep going", "resume"];
const WRITING_TOOLS: &[&str] = &["write_file", "replace_in_file"];

/// An answer that did not end the turn. Without complaints, it only met with a reminder.
#[derive(Clone, Default)]
pub(crate) struct SentBack {
    pub(crate) answer: String,
    /// What the project's check or a hook found wrong with the work.
    pub(crate) complaints: Vec<String>,
    /// The output of that check.
    pub(crate) fault: Option<String>,
    /// A check that has yet to be run.
    pub(crate) check: Option<String>,
    /// The files that the turn has changed.
    pub(crate) changed: Vec<String>,
    /// How many answers were sent back before this one.
    pub(crate) round: u32,
}

#[derive(Default)]
pub(crate) struct Turn<'a> {
    pub(crate) goal: String,
    /// What came with it and is no file: a terminal's transcript, a hook's context.
    pub(crate) material: String,
    pub(crate) images: Vec<Part>,
    pub(crate) sent_back: Option<SentBack>,
    /// The instruction files that came as notes, such as those of a subfolder.
    pub(crate) instructions: String,
    /// The calls since the goal, or since an answer was sent back.
    pub(crate) calls: Vec<&'a ToolCall>,
    pub(crate) unused_results: Vec<(&'a ToolCall, &'a ToolResult)>,
    /// The goal before this one, and its answer.
    pub(crate) earlier: Option<[String; 2]>,
    /// The files that the latest work changed, or else read.
    pub(crate) files: Vec<String>,
    pub(crate) is_planning: bool,
}

impl<'a> Turn<'a> {
    pub(crate) fn read(messages: &'a [Message]) -> Self {
        // Where each turn begins, newest first. A turn that only says "try again" takes the goal before it.
        let starts = messages.iter().positions(|message| goal_of(message).is_some()).rev().collect_vec();
        let repeats = starts.iter().take_while(|at| asks_once_more(&messages[..=**at])).count();
        let inputs = &starts[repeats.min(starts.len().saturating_sub(1))..];
        let start = starts.first().copied().unwrap_or(0);
        let Some(message) = messages.get(inputs.first().copied().unwrap_or(0)) else { return Self::default() };
        let sent_back = (start + 1..messages.len()).rfind(|at| is_an_answer(&messages[at - 1]));
        let from = sent_back.unwrap_or(start);
        let first_reply = (from..messages.len()).find(|at| messages[*at].role == Role::Assistant);
        let earlier_notes = messages[..first_reply.unwrap_or(messages.len())].iter().flat_map(notes);
        let mut modes = earlier_notes.map(|(topic, _)| topic).filter(|topic| matches!(topic, Topic::PlanMode(_)));
        let instructions = messages.iter().flat_map(notes).filter(|(topic, _)| matches!(topic, Topic::Instructions(_)));
        let earlier_turns = || inputs.windows(2).take(TURNS_RECALLED).map(|pair| &messages[pair[1]..pair[0]]);
        let mut files = earlier_turns().flat_map(|turn| [paths(turn, WRITING_TOOLS), paths(turn, &["read_file"])]);
        let answer_in = |turn: &[Message]| turn.iter().rfind(|it| is_an_answer(it)).map(Message::text);
        let earlier = earlier_turns().next().and_then(|turn| goal_of(&turn[0]).zip(answer_in(turn)));
        let goal = goal_of(message).unwrap_or_else(|| message.text());
        Self {
            material: material(message, &goal),
            goal,
            images: message.parts.iter().filter(|part| matches!(part, Part::Image(_))).cloned().collect(),
            sent_back: sent_back.map(|at| SentBack::read(&messages[start..at], &messages[at])),
            instructions: instructions.map(|(_, text)| text).join("\n\n"),
            calls: messages[from..].iter().flat_map(Message::calls).collect(),
            unused_results: results(&messages[from..]).collect(),
            earlier: earlier.map(|(goal, answer)| [goal, answer].map(|text| clip(&text, LONGEST_RECALLED).into())),
            files: files.find(|files| !files.is_empty()).unwrap_or_default(),
            is_planning: modes.next_back() == Some(&Topic::PlanMode(true)),
        }
    }
}

impl SentBack {
    fn read(work: &[Message], response: &Message) -> Self {
        let answer = work.last().map(Message::text).unwrap_or_default();
        let round = work.iter().filter(|message| is_an_answer(message)).skip(1).count() as u32;
        let mut sent_back = Self { answer, round, changed: paths(work, WRITING_TOOLS), ..Self::default() };
        for (topic, text) in notes(response) {
            match topic {
                Topic::FailedCheck(output) => sent_back.fault = Some(output.clone()),
                Topic::UncheckedChanges(check) if !check.trim().is_empty() => sent_back.check = Some(check.clone()),
                _ => {}
            }
            sent_back.complaints.extend(matches!(topic, Topic::FailedCheck(_) | Topic::Other).then(|| text.into()));
        }
        sent_back
    }
}

fn notes(message: &Message) -> impl DoubleEndedIterator<Item = (&Topic, &str)> {
    let texts = message.sourced_texts();
    texts.filter_map(|(source, text)| if let Source::Note(topic) = source { Some((topic, text)) } else { None })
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
    let texts = message.sourced_texts().filter(|(source, text)| match source {
        Source::Attachment(name) => text.trim() != goal && !(goal.contains('@') && goal.contains(&**name)),
        source => **source == Source::Note(Topic::Other),
    });
    clip(&texts.map(|(_, text)| text).join("\n"), LONGEST_MATERIAL).into_owned()
}

fn results(messages: &[Message]) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
    messages.iter().tuple_windows().flat_map(|(reply, next)| {
        reply.calls().zip(next.parts.iter().filter_map(|it| if let Part::Result(it) = it { Some(it) } else { None }))
    })
}

/// The paths on which these tools succeeded.
fn paths(messages: &[Message], tools: &[&str]) -> Vec<String> {
    let done = results(messages).filter(|(call, result)| !result.is_error && tools.contains(&&*call.name));
    done.filter_map(|(call, _)| call.arguments["path"].as_str()).unique().map_into().collect()
}
