//! The verdict on typing into a running job. What the program makes of the text cannot be known.

use agent_core::text::headline;
use agent_core::{Ground, Mode, Typing};

use super::commands::{Launch, judge_line};
use super::{Doubt, Finding, Weight};
use crate::situation::Situation;

/// How a grant for one job is written among the choices of "always". It is no rule, and is never saved.
fn grant_for(job: &str) -> String {
    format!("task_input({job})")
}

/// The job that `text` grants typing into.
pub(crate) fn granted_job(text: &str) -> Option<&str> {
    text.strip_prefix("task_input(")?.strip_suffix(')')
}

pub(super) fn judge_typing(situation: &Situation, typing: &Typing) -> Finding {
    if situation.mode == Mode::Plan {
        return Finding::refused_in_plan("typing into a job may change things");
    }
    if let Some(denial) = denial(situation, typing) {
        return denial;
    }
    if situation.typing_grants.contains(&typing.job) {
        return Finding::Pass(Ground::Rule, format!("you allowed typing into {}", typing.job));
    }
    if typing.confined {
        return Finding::Pass(Ground::Sandbox, "the job runs in the sandbox".into());
    }
    // Leaving the sandbox asks in bypass mode too.
    if situation.mode == Mode::Bypass && !situation.sandboxed {
        return Finding::bypassed();
    }
    let reason =
        format!("typing into `{}` can make it do anything, and no rule covers that", headline(&typing.command, 80));
    Finding::Ask(Doubt::new(Weight::Firm, reason).settled_by([grant_for(&typing.job)]))
}

/// The job may be a shell, so deny rules are held against the text as against a command.
fn denial(situation: &Situation, typing: &Typing) -> Option<Finding> {
    if situation.rules.deny.is_empty() {
        return None;
    }
    let judged = judge_line(situation, &typing.text.replace('\r', "\n"), Launch::default());
    judged.parts.into_iter().flat_map(|(_, findings)| findings).find(|it| matches!(it, Finding::Deny(Ground::Rule, _)))
}
