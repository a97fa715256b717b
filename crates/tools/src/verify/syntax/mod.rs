//! A syntax check of each file that a tool writes. Only an error that the write brought in counts.

mod data;
#[cfg(test)]
mod fuzz;
#[cfg(feature = "grammars")]
mod grammars;
mod language;
#[cfg(test)]
#[cfg(feature = "grammars")]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{Agent, CallContext, Effect, Extension, Intent, ToolOutput, TurnReport, async_trait, lock};
use cxagent_os::Text;

use crate::support::{blocking, is_freely_readable, shown};
#[cfg(feature = "grammars")]
pub(super) use cxagent_index::Grammar;
use language::Language;

const LARGEST_FILE: u64 = 4 << 20;
const LINES_AROUND: usize = 2;
const WIDEST_EXCERPT: usize = 160;

/// A place where a parser gave up.
#[derive(Clone, Debug, PartialEq)]
struct Fault {
    /// From 1.
    line: usize,
    /// In bytes from 0; roughly will do.
    column: usize,
    message: String,
}

impl Fault {
    fn at_offset(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.len() - before.rfind('\n').map_or(0, |at| at + 1);
        Self { line: before.matches('\n').count() + 1, column, message: message.into() }
    }
}

#[derive(Debug, PartialEq)]
enum Finding {
    Sound,
    Broken(Fault),
    /// There is no parser for it, it is too large, or the parser did not take it before the write either.
    Unchecked,
}

/// What files held before a running call, by the call's id and their real paths.
#[derive(Default)]
struct Earlier(Mutex<HashMap<String, HashMap<PathBuf, String>>>);

pub(super) struct SyntaxCheck;

#[async_trait]
impl Extension for SyntaxCheck {
    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let written = |effect: &Effect| if let Effect::Write(path) = effect { Some(path.clone()) } else { None };
        let paths: Vec<_> = intent.effects.iter().filter_map(written).filter(|path| Language::may_fit(path)).collect();
        if paths.is_empty() {
            return;
        }
        let content = |path: &PathBuf| Some((cxagent_os::real_path(path).ok()?, read(path)?));
        let earlier = blocking(move |_| Ok(paths.iter().filter_map(content).collect())).await.unwrap_or_default();
        lock(&call.agent().local::<Earlier>().0).insert(call.id().into(), earlier);
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        let mut earlier = lock(&call.agent().local::<Earlier>().0).remove(call.id()).unwrap_or_default();
        if output.changed.is_empty() {
            return;
        }
        let (mut is_broken, mut is_unchecked) = (false, false);
        for path in output.changed.clone() {
            match check_file(path.clone(), earlier.remove(&path)).await {
                (Finding::Sound, _) => {}
                (Finding::Unchecked, _) => is_unchecked = true,
                (Finding::Broken(fault), text) => {
                    is_broken = true;
                    let error = describe(call.agent(), &path, &fault, &text).await;
                    output.text += &format!(
                        "\nThe file was saved, but has a syntax error at {error}\n\
                         Fix it now, unless you are sure that it is valid."
                    );
                    output.facts.syntax_error.get_or_insert(error);
                }
            }
        }
        output.facts.unchecked = is_unchecked && !is_broken;
        if !output.facts.unchecked {
            let verdict = if is_broken { "syntax error" } else { "syntax ✓" };
            output.summary += &format!("{}{verdict}", if output.summary.is_empty() { "" } else { " · " });
        }
    }

    async fn after_turn(&self, agent: &Agent, _: &mut TurnReport) {
        lock(&agent.local::<Earlier>().0).clear();
    }
}

/// The syntax tree of a file of code. `None` if it is none, or is too much for its parser.
#[cfg(feature = "grammars")]
pub(super) fn parse(path: &Path, text: &str) -> Option<(Grammar, tree_sitter::Tree)> {
    let Language::Code(grammar) = Language::of(path, None, text)? else { return None };
    Some((grammar, cxagent_index::parse(grammar, text.as_bytes())?))
}

fn read(path: &Path) -> Option<String> {
    let text = Text::decode(&cxagent_os::read_capped(path, LARGEST_FILE).ok()?)?;
    Some(Text::readable(&text.content).into_owned())
}

async fn check_file(path: PathBuf, before: Option<String>) -> (Finding, String) {
    let unchecked = (Finding::Unchecked, String::new());
    if !Language::may_fit(&path) {
        return unchecked;
    }
    let check = move |_: &_| Ok(read(&path).map(|after| (check(&path, before.as_deref(), &after), after)));
    blocking(check).await.ok().flatten().unwrap_or(unchecked)
}

fn check(path: &Path, before: Option<&str>, after: &str) -> Finding {
    let before = before.filter(|before| !before.trim().is_empty());
    let Some(language) = Language::of(path, before, after) else { return Finding::Unchecked };
    let Some(faults) = language.faults(after) else { return Finding::Unchecked };
    if faults.is_empty() {
        return Finding::Sound;
    }
    let new = match before {
        None if language.may_be_another(path, after) => None,
        None => faults.into_iter().next(),
        Some(before) => language.faults(before).and_then(|old| introduced(faults, &old, before, after)),
    };
    new.map_or(Finding::Unchecked, Finding::Broken)
}

/// The first fault that no old one accounts for. An old fault outside the changed lines accounts for one at its own
/// place. One inside them accounts for any, since it may have moved or may have hidden the next.
fn introduced(faults: Vec<Fault>, old: &[Fault], before: &str, after: &str) -> Option<Fault> {
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let new_line = |fault: &Fault| match fault.line {
        line if line <= head => Some(line),
        line if line > before.len() - tail => Some(line + after.len() - before.len()),
        _ => None,
    };
    let (kept, changed): (Vec<_>, Vec<_>) = old.iter().map(new_line).partition(Option::is_some);
    faults.into_iter().filter(|fault| !kept.contains(&Some(fault.line))).nth(changed.len())
}

/// The place, the kind and an excerpt.
async fn describe(agent: &Agent, path: &Path, fault: &Fault, text: &str) -> String {
    let line = fault.line.min(text.lines().count()).max(1);
    let place = format!("{}:{line}", shown(agent, path));
    // A tool may be allowed to write a file that the model may not see.
    if !is_freely_readable(agent, path).await {
        return format!("{place}.");
    }
    let mut report = format!("{place}: {}", agent_core::text::headline(&fault.message, WIDEST_EXCERPT));
    let first = line.saturating_sub(LINES_AROUND).max(1);
    for (content, number) in text.lines().zip(1..).skip(first - 1).take(line + LINES_AROUND + 1 - first) {
        let start = if number == line && content.len() > WIDEST_EXCERPT {
            fault.column.saturating_sub(WIDEST_EXCERPT / 2)
        } else {
            0
        };
        let (start, end) = (content.floor_char_boundary(start), content.floor_char_boundary(start + WIDEST_EXCERPT));
        let [before, after] = [start > 0, end < content.len()].map(|is_cut| if is_cut { "…" } else { "" });
        let mark = if number == line { '>' } else { ' ' };
        report += &format!("\n{mark} {number} | {before}{}{after}", &content[start..end]);
    }
    report
}
