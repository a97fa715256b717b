//! Puts edits before the user and the gate, and tells what became of them.

use agent_core::text::clip;
use agent_core::{PlanAnswer, ToolResult};
use itertools::Itertools;
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use crate::fence;
use crate::guide::{Guide, Interruption, Work, cause};
use crate::page::{Page, is_blank};
use crate::shell::Run;

const LONGEST_DIFF: usize = 4000;
const EDITED: &str = "I cannot follow an edited plan, and changed nothing. Say what you want instead.";

#[derive(Clone, PartialEq)]
pub(crate) struct Edit {
    pub(crate) page: Page,
    pub(crate) new: String,
}

impl Edit {
    pub(crate) fn account(&self) -> String {
        let diff = TextDiff::from_lines(&self.page.text, &self.new);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let verb = if self.page.text.is_empty() { "created" } else { "changed" };
        format!("I {verb} {} (+{} −{}).", self.page.path, count(ChangeTag::Insert), count(ChangeTag::Delete))
    }

    pub(crate) fn reversed(&self) -> Self {
        Self { page: Page { text: self.new.clone(), ..self.page.clone() }, new: self.page.text.clone() }
    }

    fn outcome(&self, result: &ToolResult, with_diff: bool) -> String {
        let offer = if with_diff { format!("\nThis is what I would change. {}", self.diff()) } else { String::new() };
        let failure = format!("I did not change {}. {}{offer}", self.page.path, cause(result));
        if result.is_error { failure } else { self.account() }
    }

    fn diff(&self) -> String {
        let diff = TextDiff::from_lines(&self.page.text, &self.new).unified_diff().context_radius(1).to_string();
        format!("{}:\n{}", self.page.path, fence::block(&clip(&diff, LONGEST_DIFF)))
    }

    fn title(&self) -> String {
        format!("{} {}", if self.page.text.is_empty() { "Write" } else { "Edit" }, self.page.path)
    }
}

/// The syntax error that the edits caused, and how the check went.
type Saved = (Option<String>, Option<Run>);

impl Guide<'_> {
    /// Takes back the `earlier` edits, makes `edits`, and runs `check`, all in one step.
    pub(crate) fn save(&mut self, earlier: &[Edit], edits: &[Edit], check: Option<&str>) -> Work<Saved> {
        let was_planning = self.turn.is_planning;
        if was_planning {
            self.propose(edits)?;
        }
        let steps = earlier.iter().map(Edit::reversed).chain(edits.iter().cloned()).collect_vec();
        let calls = steps.iter().map(|Edit { page, new }| {
            if page.is_whole && (is_blank(&page.text) || !self.has_tool("replace_in_file")) {
                ("write_file", json!({ "path": page.path, "content": new }))
            } else {
                ("replace_in_file", page.replacement(new))
            }
        });
        let calls = calls.chain(check.map(|command| ("run_shell", json!({ "command": command })))).collect();
        let is_in_doubt = self.doubt.is_some();
        let mut results = self.call_all(calls)?;
        let run = check.and_then(|command| Some(Run { command: command.into(), result: results.pop()? }));
        if was_planning {
            let status = |result: &ToolResult| if result.is_error { "pending" } else { "completed" };
            let todos = steps
                .iter()
                .zip(&results)
                .map(|(edit, result)| json!({ "text": edit.title(), "status": status(result) }));
            self.call("todowrite", json!({ "todos": todos.collect_vec() }))?;
        }
        if results.iter().all(|result| !result.is_error) {
            self.turn.files = edits.iter().map(|edit| edit.page.path.clone()).collect();
            let error = results[earlier.len()..].iter().find_map(|result| result.facts.syntax_error.as_ref());
            return Ok((error.map(|at| format!("there is a syntax error at {at}")), run));
        }
        let (undone, made) = results.split_at(earlier.len());
        let is_as_before = undone.iter().all(|it| !it.is_error) && made.iter().all(|it| it.is_error);
        if let Some(remark) = made.iter().find_map(remark).filter(|_| is_as_before) {
            return Err(Interruption::Revise(remark));
        }
        let fate = |undo: &ToolResult| if undo.is_error { "is still there" } else { "I took it back" };
        let failed = earlier.iter().zip(undone);
        let failed =
            failed.map(|(edit, undo)| format!("My change to {} did not work, and {}.", edit.page.path, fate(undo)));
        let account =
            failed.chain(edits.iter().zip(made).map(|(edit, result)| edit.outcome(result, is_in_doubt))).join("\n");
        Err(Interruption::stop(account, earlier.is_empty() && made.iter().any(|result| result.facts.denied)))
    }

    /// Hands the edits in as a plan. The work goes on only if the user approves it as it is.
    fn propose(&mut self, edits: &[Edit]) -> Work {
        let summary = format!("I would make these changes.\n\n{}", edits.iter().map(Edit::diff).join("\n\n"));
        let steps = edits.iter().map(|edit| json!({ "text": edit.title() })).collect_vec();
        let answer = self.call("submit_plan", json!({ "summary": summary, "steps": steps }))?;
        self.turn.is_planning = answer.facts.plan != Some(PlanAnswer::Approved);
        match remark(&answer) {
            _ if answer.facts.plan == Some(PlanAnswer::ApprovedWithEdits) => Err(Interruption::GaveUp(EDITED.into())),
            Some(remark) => Err(Interruption::Revise(remark)),
            None if !self.turn.is_planning => Ok(()),
            None => Err(Interruption::NotAllowed(format!("{summary}\n\nPlan mode is on, so I changed nothing."))),
        }
    }
}

/// What the user wrote with their answer to a question about a call.
fn remark(result: &ToolResult) -> Option<String> {
    result.facts.user_remark.as_deref().map(str::trim).filter(|remark| !remark.is_empty()).map(str::to_owned)
}
