//! What one check found.

use std::collections::BTreeMap;

use agent_core::text::printable;
use serde::Serialize;

/// The words with which this program's errors begin their way out.
const ADVICE: &[&str] = &[
    "Add", "Check", "Choose", "Create", "Did", "Fix", "Give", "If", "Install", "Keep", "Load", "Lower", "Name", "Pass",
    "Remove", "Replace", "Run", "Set", "Start", "Update", "Use", "Write",
];

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It works.
    Ok,
    /// It was not tried, or is not in use.
    Skipped,
    /// A session would run, less well than it could.
    Warning,
    /// It does not work.
    Failed,
}

/// One line of the report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Such as `Config`, `Provider NAME` or `MCP servers`. Those of one area come together.
    pub area: String,
    /// What was checked there; may be empty.
    pub check: String,
    /// How it went.
    pub status: Status,
    /// What was seen.
    pub detail: String,
    /// What to do. Every failure and warning has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// What was measured, such as `window` and `tokensPerSecond`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<&'static str, serde_json::Value>,
}

impl Finding {
    pub(super) fn ok(area: &str, check: &str, detail: impl Into<String>) -> Self {
        let (area, check, detail) = (area.into(), check.into(), detail.into());
        Self { area, check, status: Status::Ok, detail, fix: None, figures: BTreeMap::new() }
    }

    pub(super) fn skipped(area: &str, check: &str, detail: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::ok(area, check, detail) }
    }

    pub(super) fn warning(area: &str, check: &str, problem: &str, fix: &str) -> Self {
        Self { status: Status::Warning, ..Self::failed(area, check, problem, fix) }
    }

    /// Where `problem` ends with a way out of its own, that takes the place of `fix`.
    pub(super) fn failed(area: &str, check: &str, problem: &str, fix: &str) -> Self {
        let (detail, fix) = own_advice(problem.trim()).unwrap_or((problem.trim(), fix));
        Self { status: Status::Failed, fix: Some(fix.into()), ..Self::ok(area, check, detail) }
    }

    pub(super) fn figure(mut self, name: &'static str, value: impl Into<serde_json::Value>) -> Self {
        self.figures.insert(name, value.into());
        self
    }

    pub(super) fn rewritten(mut self, hide: impl Fn(&str) -> String) -> Self {
        for text in [&mut self.area, &mut self.check, &mut self.detail].into_iter().chain(&mut self.fix) {
            *text = printable(&hide(text)).into_owned();
        }
        self
    }
}

fn own_advice(problem: &str) -> Option<(&str, &str)> {
    let mut ends = problem.match_indices([' ', '\n']).filter(|(at, gap)| *gap == "\n" || problem[..*at].ends_with('.'));
    let (at, _) = ends.next_back()?;
    let advice = problem[at..].trim();
    ADVICE.contains(&advice.split(' ').next()?).then_some((problem[..at].trim_end(), advice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_errors_own_way_out_becomes_the_fix() {
        for (problem, detail, fix) in [
            ("a.json:3: It is odd. Fix a.json there.", "a.json:3: It is odd.", "Fix a.json there."),
            ("It answered HTTP 401: no\nCheck `apiKey`.", "It answered HTTP 401: no", "Check `apiKey`."),
            ("It broke. Settings were lost.", "It broke. Settings were lost.", "Try again."),
            ("Check failed", "Check failed", "Try again."),
        ] {
            let finding = Finding::failed("", "", problem, "Try again.");
            assert_eq!((&*finding.detail, finding.fix.as_deref()), (detail, Some(fix)));
        }
    }
}
