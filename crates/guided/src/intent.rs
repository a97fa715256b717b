//! What the user wants. The model is asked twice to go on from "You want me to", and the odds of its next word count.
//!
//! Without examples it leans towards explaining, and with them towards acting. So a change is made unasked only if
//! both answers together favour it.

use agent_core::Message;

use crate::ask::{Question, assistant};
use crate::goal::{Goal, Kind};
use crate::guide::{Guide, Work};
use crate::lines::is_test;
use crate::shell::UNASKED_COMMAND;
use crate::words::names;

pub(crate) const SYSTEM: &str = include_str!("prompts/intent.txt");
const OPENING: &str = "You want me to";
/// The model's words, not the user's. Those after the third stand for `KINDS`.
const VERBS: [&str; 9] = [
    "explain describe tell summarize check",
    "run execute",
    "leave",
    "fix debug",
    "change modify update adjust edit",
    "add",
    "remove delete",
    "rename",
    "create",
];
const KINDS: [Kind; 6] = [Kind::Fix, Kind::Change, Kind::Add, Kind::Remove, Kind::Rename, Kind::Create];
/// Between these odds of a wish for words, the user is asked.
const UNCLEAR: std::ops::Range<f64> = 0.39..0.6;
/// How much the answer without examples counts.
const PLAIN: f64 = 0.4;
/// What a question mark adds to those odds, and what a report of a failure takes off.
const HINT: f64 = 0.12;
/// From these odds on a clause counts as a prohibition. Running a command by mistake is harder to take back.
const SPARES_A_FILE: f64 = 0.45;
const FORBIDS_A_COMMAND: f64 = 0.25;
pub(crate) const LIKELY: f64 = 0.5;
pub(crate) const SURE: f64 = 0.8;
const MOST_CLAUSES_ASKED: usize = 6;

pub(crate) enum Wish {
    Words,
    Command,
    Change,
    Unclear,
}

/// `examples` has a line `QUESTION => ANSWER` for each.
pub(crate) fn after_examples(examples: &str, opening: &str, text: &str) -> Vec<Message> {
    let examples = examples.lines().filter_map(|line| line.split_once(" => "));
    let exchange = |(question, answer)| [Message::user(question), assistant(&format!("{opening} {answer}"))];
    examples.flat_map(exchange).chain([Message::user(text)]).collect()
}

pub(crate) fn with_examples(text: &str) -> Vec<Message> {
    after_examples(include_str!("prompts/intent_examples.txt"), OPENING, text)
}

/// Has the model go on from `opening` in its reply to the request.
pub(crate) fn about(goal: &Goal, opening: &str) -> Question<'static> {
    Question::new(SYSTEM, goal.gist(), opening)
}

impl Guide<'_> {
    /// Also notes in `goal` what kind of change it would be, and what it forbids.
    pub(crate) async fn understand(&mut self, goal: &mut Goal) -> Work<Wish> {
        let rest = self.heed_prohibitions(goal).await?;
        let taught @ [explain, run, leave, fix, ..] = self.verb_odds(&rest).await?;
        let plain @ [plain_explain, plain_run, ..] = self.weigh(about(&rest, OPENING), VERBS).await?;

        let odds = taught.iter().zip(plain).map(|(taught, plain)| taught + plain / 4.0).skip(3);
        let likeliest = odds.zip(KINDS).filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        goal.kind = if goal.has_a_trace() { Kind::Fix } else { likeliest.unwrap_or_default().1 };
        goal.odds_of_run = run;
        goal.odds_of_fix = fix;
        let is_a_failure = goal.has_a_trace() || (goal.kind == Kind::Fix && is_test(&goal.prose));
        // A question may stand before the failure that it is about. "Did you mean: x?" is a part of the failure.
        let own = goal.clauses().into_iter().filter(|clause| !(goal.has_a_trace() && clause.contains(": ")));
        let is_a_question =
            own.rev().take(if is_a_failure { usize::MAX } else { 1 }).any(|it| it.ends_with(['?', '？', '؟']));
        let hint = if is_a_question { HINT } else { -HINT * f64::from(is_a_failure) };
        let words = PLAIN * plain_explain + (1.0 - PLAIN) * explain + hint;
        let takes_a_command = run >= LIKELY && !goal.has_a_trace();
        let is_an_order = plain_explain < LIKELY && (plain_run >= LIKELY || !goal.commands.is_empty());
        Ok(if takes_a_command && is_an_order && leave < SPARES_A_FILE {
            self.doubt = (is_a_question && plain_run < SURE).then(|| UNASKED_COMMAND.into());
            Wish::Command
        } else if takes_a_command || leave >= SPARES_A_FILE || words >= UNCLEAR.end {
            Wish::Words
        } else if UNCLEAR.contains(&words) || [plain, taught].contains(&[0.0; 9]) {
            Wish::Unclear
        } else {
            Wish::Change
        })
    }

    /// In the order of `VERBS`.
    pub(crate) async fn verb_odds(&mut self, goal: &Goal) -> Work<[f64; 9]> {
        self.weigh(Question { messages: with_examples(&goal.gist()), ..about(goal, OPENING) }, VERBS).await
    }

    /// A file or a command is off limits if every clause that names it is a prohibition. Gives the request without
    /// those, unless it has nothing else.
    pub(crate) async fn heed_prohibitions(&mut self, goal: &mut Goal) -> Work<Goal> {
        let mut judged = Vec::new();
        for clause in goal.clauses().into_iter().map(|clause| Goal::new(clause, "")) {
            let is_pasted = goal.has_a_trace() && clause.text.contains([':', '(']);
            let names_something = !files_in(&clause).is_empty() || !clause.commands.is_empty() || is_test(&clause.text);
            if names_something && !is_pasted && judged.len() < MOST_CLAUSES_ASKED {
                let [_explain, _run, leave, ..] = self.verb_odds(&clause).await?;
                judged.push((leave, clause));
            }
        }
        let clauses_below = |most: f64| judged.iter().filter(move |(odds, _)| *odds < most).map(|(_, clause)| clause);
        goal.commands.retain(|command| clauses_below(FORBIDS_A_COMMAND).any(|it| it.commands.contains(command)));
        let prohibitions = || judged.iter().filter(|(odds, _)| *odds >= SPARES_A_FILE).map(|(_, clause)| clause);
        goal.spared = prohibitions().flat_map(files_in).collect();
        goal.spared.retain(|file| !clauses_below(SPARES_A_FILE).any(|it| files_in(it).contains(file)));
        goal.spares_tests = prohibitions().any(|clause| is_test(&clause.text));
        self.test_command.take_if(|_| goal.spares_tests);
        let rest = prohibitions().fold(goal.text.clone(), |rest, clause| rest.replace(&clause.text, ""));
        Ok(Goal::new(if rest.trim().is_empty() { &goal.text } else { rest.trim() }, ""))
    }
}

/// Its paths, and the words that are written as Makefile and README are.
fn files_in(clause: &Goal) -> Vec<String> {
    let bare = names(&clause.text).skip(1).filter(|word| word.starts_with(char::is_uppercase) && word.len() > 3);
    let paths = clause.mentions.iter().filter(|it| it.line.is_none()).map(|it| it.path.as_str());
    paths.chain(bare).map(str::to_owned).collect()
}
