//! What the user wants. The model is asked twice to go on from "You want me to", and the odds of its next word count.
//!
//! Without examples it leans towards explaining, and with them towards acting. So a change is made unasked only if
//! both answers together favour it.

use agent_core::Message;

use crate::ask::{Odds, Question, assistant};
use crate::goal::Goal;
use crate::guide::{Guide, Interruption};
use crate::lines::is_test;
use crate::shell::UNASKED_COMMAND;
use crate::words::names;

pub(crate) const SYSTEM: &str = include_str!("prompts/intent.txt");
pub(crate) const OPENING: &str = "You want me to";
/// The model's words, not the user's.
const VERBS: [&[&str]; 9] = [
    &["explain", "describe", "tell", "summarize", "check"],
    &["run", "execute"],
    &["leave"],
    &["fix", "debug"],
    &["change", "modify", "update", "adjust", "edit"],
    &["add"],
    &["remove", "delete"],
    &["rename"],
    &["create"],
];
const EDITS: [(&str, Kind); 6] = [
    ("change", Kind::Change),
    ("fix", Kind::Fix),
    ("add", Kind::Add),
    ("remove", Kind::Remove),
    ("rename", Kind::Rename),
    ("create", Kind::Create),
];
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wish {
    Words,
    Command,
    Change,
    Unclear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Change,
    Fix,
    Add,
    Remove,
    Rename,
    Create,
}

pub(crate) struct Intent {
    pub(crate) wish: Wish,
    /// Of the change, if one is wanted.
    pub(crate) kind: Kind,
    /// The odds that a command is wanted, and a fix.
    pub(crate) run: f64,
    pub(crate) fix: f64,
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
    Question {
        system: SYSTEM,
        messages: vec![Message::user(goal.gist())],
        prefill: opening.into(),
        ..Question::default()
    }
}

impl Guide<'_> {
    /// Also takes what is forbidden out of `goal`.
    pub(crate) async fn understand(&mut self, goal: &mut Goal) -> Result<Intent, Interruption> {
        let rest = self.heed_prohibitions(goal).await?;
        let taught = self.verb_for(&rest.gist()).await?;
        let plain = self.weigh(about(&rest, OPENING), &VERBS).await?;

        let odds = |verb| taught.of(verb) + plain.of(verb) / 4.0;
        let likeliest = EDITS.into_iter().rev().max_by(|a, b| odds(a.0).total_cmp(&odds(b.0)));
        let kind = if goal.has_a_trace() { Kind::Fix } else { likeliest.map(|(_, kind)| kind).unwrap_or_default() };
        let mut words = PLAIN * plain.of("explain") + (1.0 - PLAIN) * taught.of("explain");
        let is_a_question = goal.prose.trim_end().ends_with(['?', '？', '؟']);
        if is_a_question {
            words += HINT;
        } else if goal.has_a_trace() || (kind == Kind::Fix && is_test(&goal.prose)) {
            words -= HINT;
        }
        let (run, fix) = (taught.of("run"), taught.of("fix"));
        let is_an_order = plain.of("explain") < LIKELY && (plain.of("run") >= LIKELY || !goal.commands.is_empty());
        let wish = if taught.of("leave") >= SPARES_A_FILE {
            Wish::Words
        } else if run >= LIKELY && !goal.has_a_trace() {
            if is_an_order { Wish::Command } else { Wish::Words }
        } else if words >= UNCLEAR.end {
            Wish::Words
        } else if UNCLEAR.contains(&words) || plain.is_empty() || taught.is_empty() {
            Wish::Unclear
        } else {
            Wish::Change
        };
        if wish == Wish::Command && is_a_question && plain.of("run") < SURE {
            self.doubt = Some(UNASKED_COMMAND.into());
        }
        Ok(Intent { wish, kind, run, fix })
    }

    pub(crate) async fn verb_for(&mut self, text: &str) -> Result<Odds, Interruption> {
        let question =
            Question { system: SYSTEM, messages: with_examples(text), prefill: OPENING.into(), ..Question::default() };
        self.weigh(question, &VERBS).await
    }

    /// A file or a command is off limits if every clause that names it is a prohibition. Gives the request without
    /// those, unless it has nothing else.
    pub(crate) async fn heed_prohibitions(&mut self, goal: &mut Goal) -> Result<Goal, Interruption> {
        // Makefile and README are written with a capital.
        let files_in = |clause: &Goal| -> Vec<String> {
            let bare =
                names(&clause.text).skip(1).filter(|word| word.starts_with(char::is_uppercase) && word.len() > 3);
            let paths = clause.mentions.iter().filter(|it| it.line.is_none()).map(|it| it.path.as_str());
            paths.chain(bare).map(str::to_owned).collect()
        };
        let mut judged = Vec::new();
        for clause in goal.clauses().into_iter().map(|clause| Goal::new(clause, "")) {
            let is_pasted = goal.has_a_trace() && clause.text.contains([':', '(']);
            let names_something = !files_in(&clause).is_empty() || !clause.commands.is_empty() || is_test(&clause.text);
            if names_something && !is_pasted && judged.len() < MOST_CLAUSES_ASKED {
                judged.push((self.verb_for(&clause.gist()).await?.of("leave"), clause));
            }
        }
        let odds = |names_it: &dyn Fn(&Goal) -> bool| {
            judged.iter().filter(|it| names_it(&it.1)).map(|it| it.0).reduce(f64::min)
        };
        goal.commands
            .retain(|command| odds(&|it| it.commands.contains(command)).is_some_and(|odds| odds < FORBIDS_A_COMMAND));
        let is_spared =
            |file: &String| odds(&|it| files_in(it).contains(file)).is_some_and(|odds| odds >= SPARES_A_FILE);
        goal.spared = judged.iter().flat_map(|(_, clause)| files_in(clause)).filter(is_spared).collect();
        let prohibitions = || judged.iter().filter(|(odds, _)| *odds >= SPARES_A_FILE).map(|(_, clause)| &clause.text);
        self.may_not_test = prohibitions().any(|clause| is_test(clause));
        let rest = prohibitions().fold(goal.text.clone(), |rest, clause| rest.replace(clause, ""));
        Ok(Goal::new(if rest.trim().is_empty() { &goal.text } else { rest.trim() }, ""))
    }
}
