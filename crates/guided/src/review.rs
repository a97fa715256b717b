//! Puts edits before the user and the gate, and tells what became of them.

use agent_core::PlanAnswer;
use agent_core::text::clip;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use crate::fence;
use crate::guide::{Guide, Interruption};
use crate::lines::line_named;
use crate::page::{Page, is_blank};

const LONGEST_DIFF: usize = 4000;

pub(crate) struct Edit {
    pub(crate) page: Page,
    pub(crate) new: String,
}

impl Edit {
    fn diff(&self) -> TextDiff<'_, '_, str> {
        TextDiff::from_lines(self.page.text.as_str(), self.new.as_str())
    }

    fn size(&self) -> String {
        let diff = self.diff();
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        format!("+{} −{}", count(ChangeTag::Insert), count(ChangeTag::Delete))
    }
}

#[derive(Default)]
pub(crate) struct Saved {
    /// The files that were changed, as they are now.
    pub(crate) pages: Vec<Page>,
    /// A sentence for each of them, and for each that was not.
    pub(crate) accounts: Vec<String>,
    pub(crate) failures: Vec<String>,
    /// A file that has a syntax error now, and the error.
    pub(crate) broken: Option<(Page, String)>,
    /// What the user wants instead.
    pub(crate) remark: Option<String>,
}

impl Guide<'_> {
    pub(crate) fn save(&mut self, edits: Vec<Edit>) -> Result<Saved, Interruption> {
        let was_planning = self.turn.is_planning;
        if was_planning && let Some(remark) = self.propose(&edits)? {
            return Ok(Saved { remark: Some(remark), ..Saved::default() });
        }
        let calls = edits.iter().map(|Edit { page, new }| {
            if page.is_whole && (is_blank(&page.text) || !self.has_tool("replace_in_file")) {
                ("write_file", json!({ "path": page.path, "content": new }))
            } else {
                ("replace_in_file", page.replacement(new))
            }
        });
        let (mut saved, mut checklist) = (Saved::default(), Vec::new());
        for (edit, outcome) in edits.iter().zip(self.call_all(calls.collect())?) {
            let path = &edit.page.path;
            checklist
                .push(json!({ "text": step(edit), "status": if outcome.failed { "pending" } else { "completed" } }));
            if outcome.failed {
                saved.failures.push(format!("I did not change {path}. {}", outcome.cause()));
                saved.remark = outcome.remark().map(str::to_owned).or(saved.remark);
                continue;
            }
            let verb = if outcome.facts.created { "created" } else { "changed" };
            saved.accounts.push(format!("I {verb} {path} ({}).", edit.size()));
            let mut page = Page { text: edit.new.clone(), ..edit.page.clone() };
            if let Some(error) = &outcome.facts.syntax_error {
                page.pointed = line_named(error, path);
                saved.broken = Some((page.clone(), format!("Syntax error at {error}")));
            }
            saved.pages.push(page);
        }
        if was_planning {
            self.call("todowrite", json!({ "todos": checklist }))?;
        }
        Ok(saved)
    }

    /// Hands the edits in as a plan. Gives the user's note if they sent it back, and nothing if they approved it.
    fn propose(&mut self, edits: &[Edit]) -> Result<Option<String>, Interruption> {
        let shown = |edit: &Edit| {
            let diff = edit.diff().unified_diff().context_radius(1).to_string();
            format!("{}:\n{}", edit.page.path, fence::block(&clip(&diff, LONGEST_DIFF)))
        };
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
            None => Err(Interruption::GaveUp(format!("{summary}\n\nPlan mode is on, so I changed nothing."))),
        }
    }
}

fn step(edit: &Edit) -> String {
    format!("{} {}", if edit.page.text.is_empty() { "Write" } else { "Edit" }, edit.page.path)
}
