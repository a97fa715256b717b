//! A reviewer's answer, read as findings by file and line.

use std::path::Path;
use std::sync::LazyLock;

use agent_core::text::backticks;
use agent_core::{Agent, Block};
use regex::Regex;

const LINES_AROUND: usize = 4;
const LARGEST_FILE: u64 = 4 << 20;

/// Models put bullets, numbers, bold and backticks around the form that they were asked for.
static FINDING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let severity = r"(?:[\[(]?(high|medium|low)\b[\])]?[*`]*(?:\s*[:–—-]|\s)[*`]*\s*)?";
    Regex::new(&format!(r"(?i)^(?:[-*•#]+\s+|\d+[.)]\s+)*[*`]*([^:*`]+):(\d+)(?:[-:]\d+)?[*`:\s–—-]*{severity}(.*)$"))
        .ok()
});

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Finding {
    pub(super) path: String,
    pub(super) line: u64,
    /// `high`, `medium`, `low` or empty.
    pub(super) severity: String,
    pub(super) text: String,
}

impl Finding {
    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.path, self.line)
    }

    /// The code around its line.
    pub(super) fn excerpt(&self, agent: &Agent) -> Option<Block> {
        let folder = agent.folder();
        let path = folder.join(&self.path);
        let text =
            agent.may_reveal(&folder, &path).then(|| cxagent_os::read_text_capped(&path, LARGEST_FILE).ok())??;
        let first = usize::try_from(self.line).ok()?.saturating_sub(LINES_AROUND + 1);
        let row = |(number, line): (u64, &str)| {
            format!("{}{number:>4}  {line}\n", if number == self.line { '>' } else { ' ' })
        };
        let code: String = (1..).zip(text.lines()).skip(first).take(2 * LINES_AROUND + 1).map(row).collect();
        let fence = backticks(&code, 3);
        (!code.is_empty()).then(|| Block::Markdown(format!("{fence}\n{code}{fence}")))
    }
}

/// The lines that follow a finding belong to it.
pub(super) fn read(answer: &str, folder: &Path) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    let mut is_in_code = false;
    for line in answer.lines() {
        is_in_code ^= line.trim_start().starts_with("```") && !findings.is_empty();
        match (start_of_finding(line, folder).filter(|_| !is_in_code), findings.last_mut()) {
            (Some(finding), _) => findings.push(finding),
            (None, Some(last)) => last.text.extend(["\n", line]),
            (None, None) => {}
        }
    }
    findings.iter_mut().for_each(|finding| finding.text = finding.text.trim().to_owned());
    findings
}

fn start_of_finding(line: &str, folder: &Path) -> Option<Finding> {
    let parts = FINDING.as_ref()?.captures(line.trim())?;
    let path = parts[1].trim();
    let looks_like_a_file = !path.contains(' ') && path.contains(['.', '/']);
    (looks_like_a_file || folder.join(path).is_file()).then_some(())?;
    Some(Finding {
        path: path.into(),
        line: parts[2].parse().ok()?,
        severity: parts.get(3).map_or(String::new(), |word| word.as_str().to_lowercase()),
        text: parts[4].into(),
    })
}

pub(super) fn listing(findings: &[Finding]) -> Vec<Block> {
    let blocks = |finding: &Finding| {
        let heading = format!("{} {}", finding.place(), finding.severity);
        [Block::Heading(heading.trim_end().into()), Block::Markdown(finding.text.clone())]
    };
    findings.iter().flat_map(blocks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_read_as_models_write_them() {
        let answer = "I read it at 10:30.\n\nsrc/a.rs:3: high: off by one\n  Use `len`.\n\
            2. **`b.py:10-12`** - [Low] lowers the case\n```\nb.py:99: code\n```\n- c.go:7:2: lowercase name";
        let found: Vec<_> =
            read(answer, Path::new("/nowhere")).into_iter().map(|it| [it.place(), it.severity, it.text]).collect();
        let expected = [
            ["src/a.rs:3", "high", "off by one\n  Use `len`."],
            ["b.py:10", "low", "lowers the case\n```\nb.py:99: code\n```"],
            ["c.go:7", "", "lowercase name"],
        ];
        assert_eq!(found, expected);
        assert_eq!(read("No findings. Step 1:2 is fine.", Path::new("/nowhere")), []);
    }
}
