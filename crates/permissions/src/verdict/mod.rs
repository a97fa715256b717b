//! The verdict on a call: a function of its effects and a [`Situation`], which asks nobody and changes nothing.
//!
//! Each effect gives findings, and the strictest finding decides.

mod commands;
mod connections;
mod files;
mod kinds;
mod tools;
mod typing;

use std::path::PathBuf;

use agent_core::{Clearance, Effect, Ground, Mode, Verdict};

pub(crate) use commands::{Launch, judge_line};
pub(crate) use connections::judge_connection;
pub(crate) use typing::granted_job;

use crate::Rule;
use crate::rule::ToolNames;
use crate::situation::{Access, Situation};

const MOST_REASONS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Finding {
    Pass(Ground, String),
    Ask(Doubt),
    Deny(Ground, String),
}

/// A reason to ask.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Doubt {
    pub(crate) reason: String,
    weight: Weight,
    path: Option<PathBuf>,
    /// Rules that would each settle it, narrowest first.
    always: Vec<String>,
}

/// Who other than the user can settle a doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// The classifier, the sandbox or an extension: a command that shows no sign of leaving the folder.
    Confined,
    /// The sandbox or an extension.
    Ordinary,
    /// Nobody.
    Firm,
}

impl Doubt {
    fn new(weight: Weight, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), weight, path: None, always: Vec::new() }
    }

    fn about(self, path: PathBuf) -> Self {
        Self { path: Some(path), ..self }
    }

    fn settled_by(self, always: impl IntoIterator<Item = String>) -> Self {
        Self { always: always.into_iter().collect(), ..self }
    }
}

impl Finding {
    fn by_mode(why: impl Into<String>) -> Self {
        Self::Pass(Ground::Mode, why.into())
    }

    fn bypassed() -> Self {
        Self::by_mode("the mode is bypass")
    }

    fn allowed_by(rule: &Rule) -> Self {
        Self::Pass(Ground::Rule, format!("the rule {rule} allows it"))
    }

    fn asked_by(rule: &Rule, what: &str) -> Doubt {
        Doubt::new(Weight::Firm, format!("the rule {rule} asks about {what}"))
    }

    fn denied_by(rule: &Rule, what: &str) -> Self {
        Self::Deny(Ground::Rule, format!("the rule {rule} denies {what}."))
    }

    fn refused_in_plan(why: &str) -> Self {
        Self::Deny(Ground::Mode, format!("plan mode allows only reading and read-only commands, and {why}."))
    }
}

/// All that was found about one call.
#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub(crate) findings: Vec<Finding>,
    /// What a command must get if it runs unasked.
    pub(crate) env: Vec<(String, String)>,
    /// It is a command that only looks.
    pub(crate) only_looks: bool,
}

pub(crate) fn judge(situation: &Situation, tool: &ToolNames, effects: &[Effect]) -> Judgement {
    let has_terminal = effects.contains(&Effect::Terminal);
    let mut judgement = Judgement { only_looks: !effects.is_empty() && !has_terminal, ..Judgement::default() };
    judgement.findings.extend(tools::judge_name(situation, tool));
    for effect in effects {
        let finding = match effect {
            Effect::Run(line) | Effect::RunUnsandboxed(line) => {
                let unsandboxed = matches!(effect, Effect::RunUnsandboxed(_));
                let judged = judge_line(situation, line, Launch { unsandboxed, has_terminal });
                judgement.findings.extend(judged.parts.into_iter().flat_map(|(_, findings)| findings));
                judgement.env.extend(judged.env);
                judgement.only_looks &= judged.only_looks;
                continue;
            }
            Effect::Terminal => continue,
            Effect::Type(typing) => typing::judge_typing(situation, typing),
            Effect::Read(path) => files::judge_file(situation, tool, Access::Read, path),
            Effect::Write(path) => files::judge_file(situation, tool, Access::Write, path),
            Effect::Reach(host) => tools::judge_host(situation, tool, host),
            Effect::Connect(connection) => judge_connection(&situation.rules, connection),
            Effect::Use(usage) => tools::judge_use(situation, tool, usage),
            _ => Finding::Ask(Doubt::new(Weight::Firm, "it has an effect that this gate does not know")),
        };
        judgement.only_looks &= matches!(effect, Effect::Read(_));
        judgement.findings.push(finding);
    }
    judgement.add_failure(situation, effects.iter().any(|effect| matches!(effect, Effect::Write(_))));
    judgement
}

impl Judgement {
    /// An error while judging is never a pass. In bypass mode it matters only if a deny rule or a protected path
    /// could have been missed. Gives the finding that it adds.
    pub(crate) fn add_failure(&mut self, situation: &Situation, writes_file: bool) -> Option<&Finding> {
        let failure = situation.disk.first_failure()?;
        self.only_looks = false;
        if situation.mode == Mode::Bypass && situation.rules.deny.is_empty() && !writes_file {
            return None;
        }
        self.findings.insert(0, Finding::Ask(Doubt::new(Weight::Firm, failure.reason)));
        self.findings.first()
    }

    fn doubts(&self) -> impl Iterator<Item = &Doubt> {
        self.findings.iter().filter_map(|finding| if let Finding::Ask(doubt) = finding { Some(doubt) } else { None })
    }

    /// Passes the doubts up to `weight`.
    fn settle(findings: &mut [Finding], weight: Weight, ground: Ground, why: &str) {
        for finding in findings {
            if matches!(finding, Finding::Ask(doubt) if doubt.weight <= weight) {
                *finding = Finding::Pass(ground, why.into());
            }
        }
    }

    pub(crate) fn vouch(&mut self) {
        Self::settle(&mut self.findings, Weight::Ordinary, Ground::Extension, "an extension vouches for it");
    }

    /// Whether it asks, and the classifier's word would be enough to pass it.
    pub(crate) fn is_for_classifier(&self, situation: &Situation) -> bool {
        situation.mode == Mode::Auto
            && situation.trusted
            && self.doubts().map(|doubt| doubt.weight).max() == Some(Weight::Confined)
            && !self.findings.iter().any(|finding| matches!(finding, Finding::Deny(..)))
    }

    pub(crate) fn pass_by_classifier(&mut self) {
        Self::settle(&mut self.findings, Weight::Confined, Ground::Classifier, "the classifier passed it");
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let denials = self.findings.iter().filter_map(|finding| match finding {
            Finding::Deny(ground, reason) => Some((*ground, reason.clone())),
            _ => None,
        });
        if let Some((ground, reason)) = denials.min_by_key(|(ground, _)| *ground != Ground::Rule) {
            return Verdict::Deny { ground, reason };
        }
        let mut doubts: Vec<_> = self.doubts().collect();
        if doubts.is_empty() {
            let rests_on =
                |ground: &Ground| self.findings.iter().any(|f| matches!(f, Finding::Pass(g, _) if g == ground));
            let grounds = [Ground::Classifier, Ground::Extension, Ground::Sandbox, Ground::Rule];
            let mut clearance = Clearance::new(grounds.into_iter().find(rests_on).unwrap_or(Ground::Mode));
            clearance.env = self.env.clone();
            clearance.read_only = self.only_looks;
            return Verdict::Allow(clearance);
        }
        let always = always(&doubts);
        doubts.sort_by_key(|doubt| std::cmp::Reverse(doubt.weight));
        let reasons = distinct(doubts.iter().map(|doubt| doubt.reason.as_str()));
        let mut reason = reasons[..reasons.len().min(MOST_REASONS)].join("; ");
        if reasons.len() > MOST_REASONS {
            reason += &format!("; and {} more", reasons.len() - MOST_REASONS);
        }
        Verdict::Ask { reason, paths: distinct(doubts.iter().filter_map(|doubt| doubt.path.clone())), always }
    }
}

/// "Always" is offered only if its rules would settle every doubt, and are few enough to read.
fn always(doubts: &[&Doubt]) -> Vec<Vec<String>> {
    const MOST_RULES: usize = 6;
    let choice = |pick: fn(&[String]) -> Option<&String>| {
        let rules: Option<Vec<_>> = doubts.iter().map(|doubt| pick(&doubt.always).cloned()).collect();
        let is_usable = |rule: &String| !rule.contains(char::is_control) && rule.parse::<Rule>().is_ok();
        rules.map(distinct).filter(|rules| rules.len() <= MOST_RULES && rules.iter().all(is_usable))
    };
    distinct([choice(<[_]>::first), choice(<[_]>::last)].into_iter().flatten())
}

fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

pub(crate) const UNTRUSTED: &str = "this folder is not trusted";
