//! The findings as text. It points at the code and never quotes a block, which would fill the model's context.

use cxagent_plugin_sdk::Output;

use crate::clones::{Finding, Threshold};
use crate::sources::Sources;

const MOST_COPIES: usize = 10;
const HINT_LINES: usize = 2;
const HINT_WIDTH: usize = 100;

pub(crate) fn write(sources: &Sources, findings: &[Finding], threshold: Threshold, most: usize) -> Output {
    let summary = count(findings.len(), "clone");
    let scope = format!("{} ({})", count(sources.files.len(), "source file"), count(sources.lines, "line"));
    let mut text = vec![match findings {
        [] => format!("No clones of at least {} lines and {} tokens in {scope}.", threshold.lines, threshold.tokens),
        _ => format!("{summary} in {scope}, largest first."),
    }];
    for (rank, finding) in (1..).zip(findings.iter().take(most)) {
        let (copies, kind) = (finding.starts.len(), if finding.is_exact { "exact" } else { "renamed" });
        text.push(format!("\n{rank}. {}, {copies} copies, {kind}", count(finding.lines, "line")));
        for &start in finding.starts.iter().take(MOST_COPIES) {
            let (first, last) = (sources.tokens[start].line, sources.tokens[start + finding.length - 1].line);
            text.push(format!("   {}:{first}-{last}", sources.file_of(start).name));
        }
        if copies > MOST_COPIES {
            text.push(format!("   and {} more", copies - MOST_COPIES));
        }
        text.extend(hint(sources, finding));
    }
    if findings.len() > most {
        text.push(format!("\n{} more not shown. Raise 'max_results', or narrow 'path'.", findings.len() - most));
    }
    if sources.skipped > 0 {
        text.push(format!("\nSkipped as too large, minified or unreadable: {}.", count(sources.skipped, "file")));
    }
    Output::text(text.join("\n")).summary(summary)
}

fn hint(sources: &Sources, finding: &Finding) -> Vec<String> {
    let start = finding.starts[0];
    let bytes = cxagent_os::read_capped(&sources.file_of(start).path, crate::sources::LARGEST_FILE).unwrap_or_default();
    let source = String::from_utf8_lossy(&bytes);
    let lines = sources.tokens[start..start + finding.length].chunk_by(|a, b| a.line == b.line);
    lines
        .take(HINT_LINES)
        .filter_map(|tokens| source.lines().nth(tokens[0].line as usize - 1))
        .map(|line| format!("   | {}", line.trim().chars().take(HINT_WIDTH).collect::<String>()))
        .collect()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
