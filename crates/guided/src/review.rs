//! Puts edits before the user and the gate, and tells what became of them.

use agent_core::PlanAnswer;
use agent_core::text::clip;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use crate::fence;
use crate::guide::{Guide, Interruption};
use crate::page::{Page, is_blank};
use crate::shell::Run;

const LONGEST_DIFF: usize = 4000;

#[derive(Clone, PartialEq)]
pub(crate) struct Edit {
    pub(crate) page: Page,
    pub(crate) new: String,
}

impl Edit {
    fn diff(&self) -> TextDiff<'_, '_, str> {
        TextDiff::from_lines(self.page.text.as_str(), self.new.as_str())
    }

    pub(crate) fn account(&self) -> String {
        let diff = self.diff();
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let verb = if self.page.text.is_empty() { "created" } else { "changed" };
        format!("I {verb} {} (+{} −{}).", self.page.path, count(ChangeTag::Insert), count(ChangeTag::Delete))
    }

    pub(crate) fn result(&self) -> Page {
        Page { text: self.new.clone(), ..self.page.clone() }
    }
}

#[derive(Default)]
pub(crate) struct Saved {
    /// A sentence for each file, if one could not be changed.
    pub(crate) failures: Vec<String>,
    was_denied: bool,
    /// With its file.
    pub(crate) syntax_error: Option<(String, String)>,
    /// The files whose syntax was checked and is right.
    pub(crate) sound: Vec<String>,
    /// What the user wants instead, if they let nothing through.
    pub(crate) remark: Option<String>,
    pub(crate) run: Option<Run>,
}

impl Saved {
    pub(crate) fn interruption(self) -> Interruption {
        let reason = self.failures.join("\n");
        if self.was_denied { Interruption::NotAllowed(reason) } else { Interruption::GaveUp(reason) }
    }
}

impl Guide<'_> {
    /// Takes the files from the state after `earlier` to that after `edits` alone, and runs `check`.
    pub(crate) fn save(
        &mut self,
        earlier: &[Edit],
        edits: &[Edit],
        check: Option<&str>,
    ) -> Result<Saved, Interruption> {
        let was_planning = self.turn.is_planning;
        if was_planning && let Some(remark) = self.propose(edits)? {
            return Ok(Saved { remark: Some(remark), ..Saved::default() });
        }
        let of = |all: &[Edit], path: &str| all.iter().find(|edit| edit.page.path == path).cloned();
        let undone = earlier.iter().filter(|edit| of(edits, &edit.page.path).is_none());
        let mut steps: Vec<_> = undone.map(|edit| Edit { page: edit.result(), new: edit.page.text.clone() }).collect();
        for edit in edits {
            let page = of(earlier, &edit.page.path).map_or(edit.page.clone(), |earlier| earlier.result());
            steps.extend((page.text != edit.new || earlier.is_empty()).then(|| Edit { page, new: edit.new.clone() }));
        }
        let calls = steps.iter().map(|Edit { page, new }| {
            if page.is_whole && (is_blank(&page.text) || !self.has_tool("replace_in_file")) {
                ("write_file", json!({ "path": page.path, "content": new }))
            } else {
                ("replace_in_file", page.replacement(new))
            }
        });
        let calls = calls.chain(check.map(|command| ("run_shell", json!({ "command": command })))).collect();
        let is_in_doubt = self.doubt.is_some();
        let mut outcomes = self.call_all(calls)?;
        let run = check.and_then(|command| Some(Run { command: command.into(), outcome: outcomes.pop()? }));
        let mut saved = Saved { run, ..Saved::default() };
        let mut checklist = Vec::new();
        for (edit, outcome) in steps.iter().zip(&outcomes) {
            checklist
                .push(json!({ "text": step(edit), "status": if outcome.failed { "pending" } else { "completed" } }));
            if outcome.failed {
                let offer =
                    if is_in_doubt { format!("\nThis is what I would change. {}", shown(edit)) } else { String::new() };
                saved.failures.push(format!("I did not change {}. {}{offer}", edit.page.path, outcome.cause()));
                saved.was_denied |= outcome.was_denied();
            } else if let Some(error) = &outcome.facts.syntax_error {
                saved.syntax_error = Some((edit.page.path.clone(), format!("there is a syntax error at {error}")));
            } else if !outcome.facts.unchecked {
                saved.sound.push(edit.page.path.clone());
            }
        }
        let done = steps.iter().zip(&outcomes).filter(|(_, outcome)| !outcome.failed).map(|(edit, _)| edit.account());
        if saved.failures.len() == steps.len() {
            saved.remark = outcomes.iter().find_map(|outcome| outcome.remark()).map(str::to_owned);
        } else if !saved.failures.is_empty() {
            saved.failures.extend(done);
        }
        if was_planning {
            self.call("todowrite", json!({ "todos": checklist }))?;
        }
        Ok(saved)
    }

    /// Hands the edits in as a plan. Gives the user's note if they sent it back, and nothing if they approved it.
    fn propose(&mut self, edits: &[Edit]) -> Result<Option<String>, Interruption> {
        let summary =
            format!("I would make these changes.\n\n{}", edits.iter().map(shown).collect::<Vec<_>>().join("\n\n"));
        let steps: Vec<Value> = edits.iter().map(|edit| json!({ "text": step(edit) })).collect();
        let answer = self.call("submit_plan", json!({ "summary": summary, "steps": steps }))?;
        let is_approved = matches!(answer.facts.plan, Some(PlanAnswer::Approved | PlanAnswer::ApprovedWithEdits));
        self.turn.is_planning = !is_approved;
        match answer.remark() {
            _ if answer.facts.plan == Some(PlanAnswer::ApprovedWithEdits) => Err(Interruption::GaveUp(
                "I cannot follow an edited plan, and changed nothing. Say what you want instead.".into(),
            )),
            Some(note) => Ok(Some(note.into())),
            None if is_approved => Ok(None),
            None => Err(Interruption::NotAllowed(format!("{summary}\n\nPlan mode is on, so I changed nothing."))),
        }
    }
}

fn shown(edit: &Edit) -> String {
    let diff = edit.diff().unified_diff().context_radius(1).to_string();
    format!("{}:\n{}", edit.page.path, fence::block(&clip(&diff, LONGEST_DIFF)))
}

fn step(edit: &Edit) -> String {
    format!("{} {}", if edit.page.text.is_empty() { "Write" } else { "Edit" }, edit.page.path)
}
