//! The tasks: two sets of our own, and the Python bugs of HumanEvalFix.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

pub(super) const BUGGY_FILE: &str = "solution.py";
pub(super) const TEST_FILE: &str = "test_solution.py";
/// A sample of HumanEvalFix takes every fifth task.
const SAMPLE_STEP: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    pub(super) name: String,
    pub(super) goal: String,
    pub(super) files: BTreeMap<String, String>,
    /// The other files must stay as they are.
    #[serde(default)]
    pub(super) may_change: Vec<String>,
    /// A bash script, which finds the agent's answer in `$ANSWER`.
    pub(super) check: String,
    /// A bash script that solves the task and prints the answer.
    pub(super) solution: String,
    /// The project's own check, which the agent gets as `--verify`.
    pub(super) verify: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Set {
    /// 24 requests in everyday wording
    Everyday,
    /// 12 requests that mostly say what to do, and where
    Direct,
}

impl Set {
    pub(super) fn tasks(self) -> Result<Vec<Task>> {
        Ok(serde_json::from_str(match self {
            Self::Everyday => include_str!("../../tasks/everyday.json"),
            Self::Direct => include_str!("../../tasks/direct.json"),
        })?)
    }
}

/// One line of `humanevalpack.jsonl`.
#[derive(Deserialize)]
struct Bug {
    task_id: String,
    /// The imports, the function's signature and its docstring.
    prompt: String,
    buggy_solution: String,
    canonical_solution: String,
    test: String,
}

/// Every fifth task of the file, from the one with the number `first`, counted from 1.
pub(super) fn humanevalfix(file: &Path, first: usize) -> Result<Vec<Task>> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let bugs: Result<Vec<Bug>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let bugs = bugs.with_context(|| format!("{} is not HumanEvalFix's humanevalpack.jsonl", file.display()))?;
    Ok(bugs.into_iter().skip(first.saturating_sub(1)).step_by(SAMPLE_STEP).map(Bug::into_task).collect())
}

impl Bug {
    fn into_task(self) -> Task {
        // Some of the bugs are endless loops.
        let command = format!("timeout 5 python3 {TEST_FILE}");
        let head = self.prompt.trim_start();
        let test = format!("from solution import *\n\n\n{}\n", self.test.trim());
        Task {
            name: self.task_id,
            goal: format!("`{command}` fails. Fix the bug in {BUGGY_FILE}"),
            files: [(BUGGY_FILE.into(), format!("{head}{}", self.buggy_solution)), (TEST_FILE.into(), test)].into(),
            may_change: vec![BUGGY_FILE.into()],
            solution: format!("cat >{BUGGY_FILE} <<'END_OF_FILE'\n{head}{}\nEND_OF_FILE", self.canonical_solution),
            check: command.clone(),
            verify: Some(command),
        }
    }
}
