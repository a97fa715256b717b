//! The verdict on each part of a command line.

use agent_core::{Ground, Mode};

use super::{Doubt, Finding, Judgement, UNTRUSTED, Weight, files, kinds};
use crate::Rule;
use crate::command::{self, Kind, Nature, Part, PathUse};
use crate::paths::ResolvedPath;
use crate::rule::{CommandPattern, Subject};
use crate::situation::{Access, Situation};

pub(crate) struct JudgedLine {
    /// The text of each part, with what was found about it.
    pub(crate) parts: Vec<(String, Vec<Finding>)>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) only_looks: bool,
}

/// How a command is to be started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Launch {
    pub(crate) unsandboxed: bool,
    pub(crate) has_terminal: bool,
}

pub(crate) fn judge_line(situation: &Situation, line: &str, launch: Launch) -> JudgedLine {
    let Launch { unsandboxed, has_terminal } = launch;
    let confined = situation.sandboxed && !unsandboxed;
    let mut analysis = command::analyse(situation, line, confined);
    if has_terminal {
        give_terminal(&mut analysis.parts);
    }
    let spared = confined && situation.trusted && matches!(situation.mode, Mode::AcceptEdits | Mode::Auto);
    let mut parts = Vec::new();
    for part in &analysis.parts {
        let judge = PartJudge { situation, line, part };
        let mut findings = judge.findings();
        if spared {
            Judgement::settle(&mut findings, Weight::Ordinary, Ground::Sandbox, "it runs in the sandbox");
        }
        if situation.sandboxed && unsandboxed {
            findings.push(Finding::Ask(Doubt::new(Weight::Firm, "it would run outside the sandbox")));
        }
        parts.push((part.text.clone(), findings));
    }
    JudgedLine { parts, only_looks: analysis.parts.iter().all(Part::only_looks), env: analysis.env }
}

/// At a terminal, a program that only looks may start a pager or wait for input. `cd` does neither, so a rule for the
/// program after it is enough.
fn give_terminal(parts: &mut [Part]) {
    const WHY: &str = "with a terminal it may do more than look";
    let is_cd = |part: &Part| part.words.first().is_some_and(|word| word.as_deref() == Some("cd"));
    let has_program = !parts.iter().all(is_cd);
    for part in parts.iter_mut().filter(|part| !has_program || !is_cd(part)) {
        match &part.nature {
            Nature::Looks => part.worsen(Nature::Runs(WHY.into())),
            Nature::LooksSomewhere(why) => part.worsen(Nature::Unclear(why.clone())),
            Nature::Runs(_) | Nature::Unclear(_) => {}
        }
    }
}

struct PartJudge<'a> {
    situation: &'a Situation,
    line: &'a str,
    part: &'a Part,
}

impl<'a> PartJudge<'a> {
    fn findings(&self) -> Vec<Finding> {
        let (situation, part) = (self.situation, self.part);
        if let Some(denial) = self.denial() {
            return vec![denial];
        }
        if situation.mode == Mode::Plan {
            if let Nature::Runs(why) | Nature::Unclear(why) = &part.nature {
                return vec![Finding::refused_in_plan(why)];
            }
            if let Some(resolved) = part.written().next() {
                return vec![Finding::refused_in_plan(&format!(
                    "this writes to {}",
                    situation.places.show(&resolved.real)
                ))];
            }
        }
        let mut findings: Vec<_> = self.possible_match(&situation.rules.deny).map(Finding::Ask).into_iter().collect();
        if situation.mode == Mode::Bypass {
            findings.push(Finding::bypassed());
            return findings;
        }
        let asked = self.restriction(&situation.rules.ask).map(|(rule, what)| Finding::asked_by(rule, &what));
        findings.extend(asked.or_else(|| self.possible_match(&situation.rules.ask)).map(Finding::Ask));
        findings.push(self.program());
        findings.extend(part.path_uses.iter().filter_map(|path_use| self.path_use(path_use)));
        findings
    }

    fn denial(&self) -> Option<Finding> {
        if let Some((rule, what)) = self.restriction(&self.situation.rules.deny) {
            return Some(Finding::denied_by(rule, &what));
        }
        self.part.path_uses.iter().find_map(|path_use| match path_use {
            PathUse::Names(resolved) | PathUse::Reads(resolved) | PathUse::Mentions(resolved) => {
                files::denial(self.situation, Access::Read, resolved)
            }
            PathUse::Meets(resolved) => match files::denial(self.situation, Access::Read, resolved)? {
                Finding::Deny(ground, why) => Some(Finding::Deny(ground, format!("{why} {USE_GREP}"))),
                other => Some(other),
            },

            PathUse::Writes(resolved) | PathUse::Changes(resolved) => {
                files::denial(self.situation, Access::Write, resolved)
            }
        })
    }

    /// The first of these ask or deny rules that covers the command, or a site that it names.
    fn restriction(&self, rules: &'a [Rule]) -> Option<(&'a Rule, String)> {
        rules.iter().find_map(|rule| match &rule.subject {
            Subject::Command(None) => Some((rule, "every command".to_owned())),
            Subject::Command(Some(pattern)) => {
                let covers = pattern.is_line(self.line) || self.part.forms.iter().any(|form| pattern.matches(form));
                covers.then(|| (rule, format!("`{}`", self.part.text)))
            }
            Subject::ShellWrite(_) | Subject::ShellDelete(_) | Subject::CommandKind => {
                kinds::restricts(self.situation, rule, self.part).then(|| (rule, format!("`{}`", self.part.text)))
            }
            _ => self
                .part
                .hosts
                .iter()
                .find(|host| rule.covers_host(host))
                .map(|host| (rule, format!("reaching {host}"))),
        })
    }

    fn possible_match(&self, rules: &[Rule]) -> Option<Doubt> {
        let might = |pattern: &CommandPattern| self.part.forms.iter().any(|form| pattern.might_match(form));
        let rule =
            rules.iter().find(|rule| matches!(&rule.subject, Subject::Command(Some(pattern)) if might(pattern)))?;
        Some(Doubt::new(Weight::Firm, format!("`{}` may turn out to match the rule {rule}", self.part.text)))
    }

    /// An allow rule for every command or for this very line, which covers its redirects too.
    fn line_rule(&self) -> Option<&'a Rule> {
        self.situation.rules.allow.iter().find(|rule| match &rule.subject {
            Subject::Command(pattern) => pattern.as_ref().is_none_or(|pattern| pattern.is_line(self.line)),
            _ => false,
        })
    }

    fn program_rule(&self) -> Option<&'a Rule> {
        let part = self.part;
        let covers = |pattern: &CommandPattern| {
            // A rule that ends within the wrappers, such as `env *`, says nothing about the program that they run.
            let reaches = |start: usize| start == part.program_at || start + pattern.named_words() > part.program_at;
            part.rule_starts.iter().any(|&start| reaches(start) && pattern.matches(&part.words[start..]))
        };
        let mut rules = self.situation.rules.allow.iter().filter(|_| !matches!(part.nature, Nature::Unclear(_)));
        let by_words = rules.find(|rule| matches!(&rule.subject, Subject::Command(Some(pattern)) if covers(pattern)));
        by_words.or_else(|| self.line_rule())
    }

    fn program(&self) -> Finding {
        let (part, trusted) = (self.part, self.situation.trusted);
        if part.nature == Nature::Looks && trusted {
            return Finding::by_mode("it only looks");
        }
        let rule =
            if matches!(part.nature, Nature::LooksSomewhere(_)) { self.line_rule() } else { self.program_rule() };
        let kind = part.kind.as_ref().filter(|_| matches!(part.nature, Nature::Runs(_)));
        if let Some(rule) = rule.or_else(|| kinds::grant(self.situation, kind?)) {
            return Finding::allowed_by(rule);
        }
        let for_kind = kind.and_then(|kind| kinds::offer(self.situation, kind));
        let always = for_kind.or_else(|| part.proposal.as_ref().map(|pattern| format!("run_shell({pattern})")));
        let with_trust = |why: &str| if trusted { why.to_owned() } else { format!("{why}, and {UNTRUSTED}") };
        Finding::Ask(match &part.nature {
            Nature::Looks => Doubt::new(Weight::Ordinary, UNTRUSTED).settled_by(always),
            Nature::LooksSomewhere(why) | Nature::Unclear(why) => Doubt::new(Weight::Ordinary, with_trust(why)),
            Nature::Runs(why) => {
                let weight = if part.may_leave { Weight::Ordinary } else { Weight::Confined };
                Doubt::new(weight, why).settled_by(always)
            }
        })
    }

    fn path_use(&self, path_use: &PathUse) -> Option<Finding> {
        let situation = self.situation;
        let firm = match path_use {
            PathUse::Names(resolved) if situation.places.is_secret_place(&resolved.real) => {
                files::guard(situation, Access::Read, resolved)
            }
            PathUse::Names(resolved) => files::question(situation, Access::Read, resolved),
            PathUse::Reads(resolved) => files::guard(situation, Access::Read, resolved),
            PathUse::Meets(resolved) => files::guard(situation, Access::Read, resolved).map(|doubt| Doubt {
                reason: format!("the search would read a guarded file: {}. {USE_GREP}", doubt.reason),
                ..doubt
            }),
            PathUse::Mentions(resolved) => {
                files::protection(situation, resolved).or_else(|| files::guard(situation, Access::Read, resolved))
            }
            PathUse::Writes(resolved) | PathUse::Changes(resolved) => {
                files::protection(situation, resolved).or_else(|| files::guard(situation, Access::Write, resolved))
            }
        };
        if let Some(doubt) = firm {
            return Some(Finding::Ask(doubt));
        }
        match path_use {
            PathUse::Mentions(_) => None,
            PathUse::Names(resolved) | PathUse::Reads(resolved) | PathUse::Meets(resolved) => {
                self.beyond(Access::Read, resolved)
            }
            PathUse::Changes(resolved) => self.beyond(Access::Write, resolved),
            PathUse::Writes(resolved) => Some(self.redirect(resolved)),
        }
    }

    fn redirect(&self, resolved: &ResolvedPath) -> Finding {
        let kind = Kind::Writes(vec![resolved.clone()]);
        match (self.needs_rule(Access::Write, resolved), kinds::grant(self.situation, &kind)) {
            (Finding::Ask(_), Some(rule)) => Finding::allowed_by(rule),
            (Finding::Ask(doubt), None) if let Some(offer) = kinds::offer(self.situation, &kind) => {
                Finding::Ask(doubt.settled_by([offer]))
            }
            (finding, _) => finding,
        }
    }

    /// Inside the folder, the finding about the program covers what the program does.
    fn beyond(&self, access: Access, resolved: &ResolvedPath) -> Option<Finding> {
        let covered = files::is_within(self.situation, access, resolved)
            && (self.situation.trusted || !self.part.words.is_empty());
        (!covered).then(|| self.needs_rule(access, resolved))
    }

    fn needs_rule(&self, access: Access, resolved: &ResolvedPath) -> Finding {
        let situation = self.situation;
        if let Some(rule) = situation.grant(access, resolved, false).or_else(|| self.line_rule()) {
            return Finding::allowed_by(rule);
        }
        let doubt = files::ordinary(
            situation,
            access,
            resolved,
            &format!("it writes to {}", situation.places.show(&resolved.real)),
        );
        let weight = if situation.places.is_writable(&resolved.real) { Weight::Confined } else { Weight::Ordinary };
        Finding::Ask(Doubt { weight, ..doubt })
    }
}

const USE_GREP: &str = "The grep tool leaves such files out";
