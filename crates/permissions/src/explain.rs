//! The verdict on a command line, part by part, for the user to read.

use agent_core::text::{headline, printable};
use agent_core::{Block, Mode, Verdict, View};

use crate::Policy;
use crate::verdict::{Finding, Judgement, Launch, judge_line};

const WIDEST_PART: usize = 60;

impl Policy {
    /// What would happen to `command` in this mode, and why, for each of its parts. Nothing is run, and the
    /// classifier is not consulted.
    pub fn explain(&self, command: &str, mode: Mode) -> View {
        let folder = self.project();
        let mut situation = self.state().situation(&folder, mode);
        situation.sandboxed = self.is_sandbox_on();
        let mut judgement = Judgement::default();
        let mut rows = Vec::new();
        for (text, findings) in judge_line(&situation, command, Launch::default()).parts {
            let (word, reason) = summary(&findings);
            rows.push([word, &headline(&text, WIDEST_PART), &reason].map(|cell| printable(cell).into_owned()).to_vec());
            judgement.findings.extend(findings);
        }
        if let Some(finding) = judgement.add_failure(&situation, false) {
            let (word, reason) = summary(std::slice::from_ref(finding));
            rows.push(
                [word, &headline(command, WIDEST_PART), &reason].map(|cell| printable(cell).into_owned()).to_vec(),
            );
        }
        let mut notes = Vec::new();
        let title = match judgement.verdict() {
            Verdict::Allow(_) => "allow",
            Verdict::Ask { .. } if mode == Mode::DontAsk => {
                notes.push("In dont-ask mode, what would ask is refused.".to_owned());
                "deny"
            }
            Verdict::Ask { always, .. } => {
                if self.classifier.is_some() && judgement.is_for_classifier(&situation) {
                    notes.push("The classifier is consulted first, and may pass it.".to_owned());
                }
                notes.extend(always.first().map(|rules| format!("\"Always\" would keep: {}", rules.join(", "))));
                "ask"
            }
            _ => "deny",
        };
        let trust = if situation.trusted { "trusted" } else { "not trusted" };
        let sandbox = if situation.sandboxed { ", in the sandbox" } else { "" };
        notes.push(format!("Mode {mode}{sandbox}. {} is {trust}.", situation.places.folder.display()));
        notes.extend(self.take_warnings());
        let table = Block::Table { header: ["Verdict", "Part", "Reason"].map(String::from).to_vec(), rows };
        View::new(format!("Verdict: {title}"), vec![table, Block::Text(printable(&notes.join("\n")).into_owned())])
    }
}

/// The strictest verdict among `findings`, with its reasons.
fn summary(findings: &[Finding]) -> (&'static str, String) {
    let ranked = findings.iter().map(|finding| match finding {
        Finding::Pass(_, why) => (0, why.as_str()),
        Finding::Ask(doubt) => (1, doubt.reason.as_str()),
        Finding::Deny(_, why) => (2, why.trim_end_matches('.')),
    });
    let strictest = ranked.clone().map(|(rank, _)| rank).max().unwrap_or_default();
    let mut reasons: Vec<_> = ranked.filter(|(rank, _)| *rank == strictest).map(|(_, why)| why).collect();
    reasons.dedup();
    (["allow", "ask", "deny"][strictest], headline(&reasons.join("; "), 400))
}
