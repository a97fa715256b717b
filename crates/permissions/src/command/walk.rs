//! Follows a command line as the shell would, along every path that its conditions could take.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::expand::{Arg, Globber};
use super::search::Search;
use super::{Analysis, Nature, Part, others, short, variables};
use crate::repository::Repository;
use crate::shell::syntax::{Body, Chain, Command, List, Pipeline, Redirect, Word};
use crate::shell::{Operator, parse_list};
use crate::situation::Situation;

const MOST_STATES: usize = 8;
pub(super) const MOST_STEPS: usize = 2_000;
const VARIABLES_A_STEP: usize = 32;
const MOST_ROUNDS: usize = 200;
const DEEPEST_SCRIPT: usize = 4;

/// One state that the shell may be in. `None` is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ShellState {
    /// As `cd` spells it, with its links.
    pub(super) cwd: Option<PathBuf>,
    pub(super) variables: BTreeMap<String, Option<String>>,
}

/// The states that a command can leave.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) succeeded: Vec<ShellState>,
    pub(super) failed: Vec<ShellState>,
}

impl Outcome {
    pub(super) fn either(states: Vec<ShellState>) -> Self {
        Self { succeeded: states.clone(), failed: states }
    }

    fn all(self) -> Vec<ShellState> {
        merged(self.succeeded, self.failed)
    }
}

fn merged(mut states: Vec<ShellState>, more: Vec<ShellState>) -> Vec<ShellState> {
    for state in more {
        if !states.contains(&state) {
            states.push(state);
        }
    }
    if states.len() > MOST_STATES { vec![common_state(&states)] } else { states }
}

/// One state that stands for all of these.
fn common_state(states: &[ShellState]) -> ShellState {
    let mut common = states.first().cloned().unwrap_or_default();
    for state in states {
        common.cwd.take_if(|cwd| state.cwd.as_ref() != Some(cwd));
        common.variables.retain(|name, value| state.variables.get(name) == Some(value));
    }
    common
}

/// What a command reads on its standard input.
#[derive(Default)]
pub(super) enum Input {
    #[default]
    Nothing,
    Pipe,
    /// Names of files that this search finds.
    Names(Search),
}

pub(super) struct Walker<'a> {
    pub(super) situation: &'a Situation,
    pub(super) confined: bool,
    pub(super) parts: Vec<Part>,
    pub(super) env: BTreeMap<&'static str, &'static str>,
    /// Variables that would disturb other programs, with the parts that need them.
    pub(super) strict_env: Vec<(usize, &'static str, &'static str)>,
    /// The shell may not be bash.
    pub(super) posix: bool,
    /// Only then is it worth listing the names that a command prints.
    pub(super) has_xargs: bool,
    /// What searches have used of their budget.
    pub(super) files_searched: usize,
    pub(super) tracked_files_checked: usize,
    /// The states in which `break` or `continue` left the body of a loop.
    pub(super) jumps: Vec<ShellState>,
    /// The repository around each folder in which git is run, read once for the line.
    pub(super) repositories: BTreeMap<PathBuf, Option<Rc<Repository>>>,
    pub(super) globber: Globber,
    pub(super) steps: usize,
    scripts: usize,
}

impl<'a> Walker<'a> {
    pub(super) fn new(situation: &'a Situation, confined: bool) -> Self {
        Self {
            situation,
            confined,
            parts: Vec::new(),
            env: BTreeMap::new(),
            strict_env: Vec::new(),
            posix: false,
            has_xargs: false,
            files_searched: 0,
            tracked_files_checked: 0,
            jumps: Vec::new(),
            repositories: BTreeMap::new(),
            globber: Globber::default(),
            steps: 0,
            scripts: 0,
        }
    }

    pub(super) fn analyse(mut self, line: &str) -> Analysis {
        self.has_xargs = line.contains("xargs");
        self.script(line, &ShellState { cwd: Some(self.situation.places.folder.clone()), ..ShellState::default() });
        if self.steps > MOST_STEPS {
            self.not_understood(line, "it has too many parts", None);
        }
        if self.parts.is_empty() {
            self.parts.push(Part { text: short(line), ..Part::default() });
        }
        let runs_others = self.parts.iter().any(|part| matches!(part.nature, Nature::Runs(_) | Nature::Unclear(_)));
        for (index, name, value) in std::mem::take(&mut self.strict_env) {
            if !runs_others {
                self.env.insert(name, value);
            } else if let Some(part) = self.parts.get_mut(index) {
                part.worsen(Nature::Runs("in a partial clone, git may fetch what it lacks".into()));
            }
        }
        if self.globber.was_used && self.parts.iter().any(|part| part.written().next().is_some()) {
            let nature = Nature::Unclear("it writes a file that its own globs may then match".into());
            self.parts.push(Part { text: short(line), nature, ..Part::default() });
        }
        self.parts.dedup();
        Analysis {
            parts: self.parts,
            env: self.env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }

    /// A whole line, or the text that `sh -c` or `eval` is given.
    pub(super) fn script(&mut self, text: &str, state: &ShellState) {
        self.scripts += 1;
        match parse_list(text) {
            Ok(_) if self.scripts > DEEPEST_SCRIPT => self.not_understood(text, "it is nested too deeply", Some(state)),
            Ok(list) => drop(self.list(&list, vec![state.clone()])),
            Err(error) => self.not_understood(text, &error.to_string(), Some(state)),
        }
        self.scripts -= 1;
    }

    fn not_understood(&mut self, text: &str, why: &str, state: Option<&ShellState>) {
        let cwd = state.and_then(|state| state.cwd.as_deref()).unwrap_or(&self.situation.places.folder);
        self.parts.push(others::guess(self.situation, text, why, cwd));
    }

    pub(super) fn list(&mut self, list: &List, states: Vec<ShellState>) -> Outcome {
        let mut outcome = Outcome { succeeded: states, failed: Vec::new() };
        for chain in list {
            let before = outcome.all();
            outcome = self.chain(chain, before.clone());
            if chain.background {
                outcome = Outcome::either(before);
            }
        }
        outcome
    }

    fn chain(&mut self, chain: &Chain, states: Vec<ShellState>) -> Outcome {
        let mut outcome = Outcome { succeeded: states, failed: Vec::new() };
        for (operator, pipeline) in &chain.pipelines {
            let reaching = if *operator == Operator::Or { &mut outcome.failed } else { &mut outcome.succeeded };
            let mut states = std::mem::take(reaching);
            if states.is_empty() {
                // What seems out of reach is judged all the same.
                states = merged(outcome.succeeded.clone(), outcome.failed.clone());
            }
            let next = self.pipeline(pipeline, states);
            outcome = Outcome {
                succeeded: merged(outcome.succeeded, next.succeeded),
                failed: merged(outcome.failed, next.failed),
            };
        }
        outcome
    }

    fn pipeline(&mut self, pipeline: &Pipeline, states: Vec<ShellState>) -> Outcome {
        let mut outcome = Outcome::default();
        for state in states {
            let (mut input, mut next) = (Input::Nothing, Outcome::default());
            for command in &pipeline.commands {
                next = self.command(command, &state, &mut input);
            }
            if pipeline.commands.len() > 1 {
                next = Outcome::either(vec![state]);
            }
            let (succeeded, failed) =
                if pipeline.negated { (next.failed, next.succeeded) } else { (next.succeeded, next.failed) };
            outcome =
                Outcome { succeeded: merged(outcome.succeeded, succeeded), failed: merged(outcome.failed, failed) };
        }
        outcome
    }

    /// `input` is what it reads, and becomes what the next command of its pipeline reads.
    fn command(&mut self, command: &Command, state: &ShellState, input: &mut Input) -> Outcome {
        let here = || vec![state.clone()];
        let given = std::mem::replace(input, Input::Pipe);
        // Each command copies the variables.
        self.steps += 1 + state.variables.len() / VARIABLES_A_STEP;
        if self.steps > MOST_STEPS {
            return Outcome::either(here());
        }
        let mut part = Part { text: short(&command.source), ..Part::default() };
        command.redirects.iter().for_each(|redirect| self.redirect(redirect, state, &mut part));
        // Any other redirect can fail, and makes it uncertain what flows through the pipes.
        let silences = |redirect: &Redirect| matches!(redirect, Redirect::Write(word) if word.text() == "/dev/null");
        let is_plain = command.redirects.iter().all(silences);
        let mut outcome = match &command.body {
            Body::Simple { assignments, words } => {
                let given = if is_plain { given } else { Input::Nothing };
                let (mut outcome, names) = self.simple(assignments, words, state, given, part);
                *input = names.filter(|_| is_plain).map_or(Input::Pipe, Input::Names);
                outcome.failed.extend((!is_plain).then(|| state.clone()));
                self.script_on_input(&command.redirects, state);
                return outcome;
            }
            Body::Subshell(list) => {
                self.list(list, here());
                Outcome::either(here())
            }
            Body::Group(list) => self.list(list, here()),
            Body::If(arms, otherwise) => {
                let (mut waiting, mut after) = (here(), Vec::new());
                for (test, branch) in arms {
                    waiting = self.list(test, waiting).all();
                    after = merged(after, self.list(branch, waiting.clone()).all());
                }
                Outcome::either(merged(after, self.list(otherwise, waiting).all()))
            }
            Body::Loop(test, body) => self.repeat(here(), |walker, states| {
                let tested = walker.list(test, states).all();
                merged(walker.list(body, tested.clone()).all(), tested)
            }),
            Body::For { name, values, body } => self.for_loop(name, values, body, state, &mut part),
            Body::Case(words, branches) => {
                words.iter().for_each(|word| drop(self.value(word, state, &mut part)));
                Outcome::either(
                    branches.iter().fold(here(), |after, branch| merged(after, self.list(branch, here()).all())),
                )
            }
            Body::Function(body) => {
                part.worsen(Nature::Unclear("it defines a function".into()));
                Outcome::either(merged(here(), self.command(body, state, &mut Input::Nothing).all()))
            }
            Body::Arithmetic(word) => {
                self.value(word, state, &mut part);
                part.worsen(Nature::Unclear("arithmetic can assign and execute".into()));
                Outcome::either(here())
            }
        };
        outcome.failed.extend((!is_plain).then(|| state.clone()));
        if part.nature != Nature::Looks || !part.path_uses.is_empty() {
            self.parts.push(part);
        }
        outcome
    }

    /// Goes through a loop's body until that teaches nothing new.
    fn repeat(
        &mut self,
        mut states: Vec<ShellState>,
        round: impl Fn(&mut Self, Vec<ShellState>) -> Vec<ShellState>,
    ) -> Outcome {
        loop {
            let earlier_jumps = self.jumps.len();
            let after = round(self, states.clone());
            let next = vec![common_state(&[&states, &after, &self.jumps[earlier_jumps..]].concat())];
            if next == states || self.steps > MOST_STEPS {
                return Outcome::either(next);
            }
            states = next;
        }
    }

    fn for_loop(&mut self, name: &str, values: &[Word], body: &List, state: &ShellState, part: &mut Part) -> Outcome {
        if !variables::is_scratch(name) {
            part.worsen(Nature::Unclear(format!("setting {name} can change what later commands do")));
        }
        let mut values: Vec<_> = values.iter().flat_map(|word| self.arguments(word, state, part)).collect();
        if values.len() > MOST_ROUNDS || values.is_empty() {
            values = vec![Arg::Unknown];
        }
        // Every value is tried from every state, so the order of a glob's matches does not matter.
        self.repeat(vec![state.clone()], |walker, states| {
            let mut after = Vec::new();
            for value in &values {
                let mut states = states.clone();
                states
                    .iter_mut()
                    .for_each(|state| drop(state.variables.insert(name.into(), value.text().map(Into::into))));
                after.extend(walker.list(body, states).all());
            }
            after.iter_mut().for_each(|state| drop(state.variables.remove(name)));
            after
        })
    }
}
