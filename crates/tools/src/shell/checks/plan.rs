//! Finds the checks of a line, and adds the commands that mark where each begins and ends.
//!
//! The marks go to a copy of the line's output descriptor, which no pipe or redirect of the line touches. What a check
//! writes to a pipe, a file or `/dev/null` is also sent to a second pipe of ours, which the shell is given as its input.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use agent_core::text::shell_quote;
use cxagent_permissions::shell::{Operator, Output, Outputs, SimpleCommand, parse};

use super::CheckKind;
use super::context::{Repeat, may_write, repeat, written};
use crate::verify::test_commands::{Check, inner_script, recognise};

/// Further checks of one line run unwatched, and so count for nothing.
const MOST_CHECKS: usize = 64;
/// Linux takes no longer argument, and the marks must not be why a line cannot start.
const LONGEST_LINE: usize = (128 << 10) - 1;
const DEEPEST_SCRIPT: usize = 3;
/// Keeps the numbers of an inner script's pipes apart from those of the line around it.
const PIPES_OF_A_SCRIPT: usize = 1 << 20;
/// With these a line can see the marks' commands, or put something else in a program's place.
const INTERFERING: &[&str] = &["alias", "enable", "hash", "shopt"];

static TEE: LazyLock<Option<String>> = LazyLock::new(|| quoted_program("tee"));
static CAT: LazyLock<Option<String>> = LazyLock::new(|| quoted_program("cat"));

fn quoted_program(name: &str) -> Option<String> {
    Some(shell_quote(cxagent_os::find_program(name).as_deref().and_then(Path::to_str)?).into_owned())
}

/// A check as it stands in a line.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) check: Check,
    pub(super) command: String,
    pub(super) repeat: Repeat,
    pub(super) may_write_after: bool,
    /// Its words hold no variables, so each run of it is the same.
    pub(super) is_literal: bool,
}

pub(in crate::shell) struct Plan {
    /// The line itself, if it is one check or the project's check.
    pub(super) whole: Option<Site>,
    /// The line with its marks, the word that each begins with, and what they are about.
    pub(super) marked: Option<(String, String, Vec<Site>)>,
}

impl Plan {
    /// `None` if the line has no check that can be watched.
    pub(in crate::shell) fn new(line: &str, configured: Option<&str>, is_bash: bool) -> Option<Self> {
        let is_configured = configured == Some(line.trim());
        let mut plan = Self::find(line, configured.filter(|_| !is_configured), is_bash);
        if is_configured {
            let plan = plan.get_or_insert(Self { whole: None, marked: None });
            let inner = plan.whole.iter().chain(plan.marked.iter().flat_map(|(_, _, sites)| sites));
            let command = line.trim().to_owned();
            plan.whole = Some(Site {
                check: as_configured(inner.map(|site| site.check.clone()).collect()),
                repeat: Repeat::FromTheStart(command.clone()),
                command,
                may_write_after: false,
                is_literal: true,
            });
        }
        plan
    }

    fn find(line: &str, configured: Option<&str>, is_bash: bool) -> Option<Self> {
        let commands = parse(line).ok()?;
        let is_used = |number: &u8| {
            [format!("{number}>"), format!("{number}<"), format!("&{number}")].iter().any(|it| line.contains(it))
        };
        let mut free = (3..=9).rev().filter(|number| !is_used(number));
        let mut marker = Marker {
            word: format!("{:016x}", RandomState::new().hash_one(line)),
            marks: free.next()?,
            copies: free.next()?,
            configured: configured.and_then(|text| only_command(text, parse(text).ok()?)),
            sites: Vec::new(),
        };
        let script = Script { line, commands: &commands, outer: Outputs::default(), is_bash, depth: 0 };
        let marked = marker.script(&script)?;
        let Marker { word, marks, copies, mut sites, .. } = marker;
        let is_shown = |output: &Output| matches!(output, Output::Stdout | Output::Stderr);
        let is_alone = only_command(line, commands).is_some_and(|command| {
            is_shown(&command.outputs.stdout)
                && is_shown(&command.outputs.stderr)
                && inner_script(&command.words).is_none()
        });
        if is_alone {
            return Some(Self { whole: sites.pop(), marked: None });
        }
        // On the same line, so that the shell's messages give the same line numbers.
        let marked = format!("exec {marks}>&1 {copies}>&0 </dev/null; {marked}");
        (marked.len() <= LONGEST_LINE).then_some(Self { whole: None, marked: Some((marked, word, sites)) })
    }

    /// What to run in the line's place. It needs the second pipe as its input.
    pub(in crate::shell) fn marked_line(&self) -> Option<&str> {
        self.marked.as_ref().map(|(line, ..)| line.as_str())
    }
}

fn only_command(line: &str, mut commands: Vec<SimpleCommand>) -> Option<SimpleCommand> {
    let is_whole = |command: &SimpleCommand| command.span.clone().is_some_and(|span| line[span].trim() == line.trim());
    commands.pop().filter(|command| commands.is_empty() && is_whole(command))
}

/// The project's check goes by the name of its only test command or, with none, of its first lint or type check.
fn as_configured(inside: Vec<Check>) -> Check {
    let (mut tests, others): (Vec<_>, Vec<_>) = inside.into_iter().partition(|check| check.kind == CheckKind::Test);
    let named_after = if tests.len() > 1 { None } else { tests.pop().or(others.into_iter().next()) };
    let (program, arguments) = named_after.map(|check| (check.program, check.arguments)).unwrap_or_default();
    Check { kind: CheckKind::Configured, program, arguments }
}

/// The line, or the script of a `bash -c` in it.
struct Script<'a> {
    line: &'a str,
    commands: &'a [SimpleCommand],
    /// Where the script's own output goes.
    outer: Outputs,
    is_bash: bool,
    depth: usize,
}

impl Script<'_> {
    fn resolve(&self, outputs: &Outputs) -> Outputs {
        let mut outputs = outputs.clone();
        for output in [&mut outputs.stdout, &mut outputs.stderr] {
            if let Output::Pipe(number) = output {
                *number += self.depth * PIPES_OF_A_SCRIPT;
            }
        }
        outputs.within(&self.outer)
    }

    fn may_write_after(&self, index: usize) -> bool {
        let (earlier, from_check) = self.commands.split_at(index);
        from_check[1..].iter().chain(earlier.iter().filter(|command| command.in_background)).any(may_write)
    }
}

struct Marker {
    word: String,
    /// The descriptors of the marks and of the copies.
    marks: u8,
    copies: u8,
    configured: Option<SimpleCommand>,
    sites: Vec<Site>,
}

impl Marker {
    /// The script with its marks; `None` if it gets none.
    fn script(&mut self, script: &Script<'_>) -> Option<String> {
        let Script { line, commands, .. } = *script;
        let interferes = |command: &SimpleCommand| match &command.words[..] {
            [program, rest @ ..] if program == "trap" => rest.iter().any(|word| word == "ERR" || word == "DEBUG"),
            words => words.first().is_some_and(|program| INTERFERING.contains(&program.as_str())),
        };
        let squeezed: String = line.split_whitespace().collect();
        let is_function = |name: &str| squeezed.contains(&format!("{name}()"));
        let sees_marks = ["BASH_EXECUTION_STRING", "BASH_COMMAND", "/cmdline"].iter().any(|name| line.contains(name));
        if commands.iter().any(interferes) || sees_marks || is_function("printf") || is_function("exit") {
            return None;
        }
        // With marks around it a command is a subshell, and so has another process id.
        let minds_processes = ["$!", "${!}", "kill", "jobs"].iter().any(|word| line.contains(word));

        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            if command.word_spans.is_empty() || command.in_background && minds_processes {
                continue;
            }
            if self.sites.len() >= MOST_CHECKS {
                break;
            }
            let is_same =
                |check: &SimpleCommand| check.words == command.words && check.assignments == command.assignments;
            let mut check = recognise(&command.words);
            if self.configured.as_ref().is_some_and(is_same) {
                check = Some(as_configured(Vec::from_iter(check)));
            }
            let Some(check) = check else {
                edits.extend(self.inner_script(script, index));
                continue;
            };
            if command.words.first().is_some_and(|program| is_function(program)) {
                break;
            }
            edits.extend(self.around(script, index).into_iter().flatten());
            self.sites.push(Site {
                check,
                command: written(line, command),
                repeat: repeat(line, &commands[..=index]),
                may_write_after: script.may_write_after(index),
                is_literal: command.literal,
            });
        }
        edits.sort_by_key(|(range, _)| range.start);
        let mut marked = String::new();
        let mut done = 0;
        for (range, text) in &edits {
            marked.extend([line.get(done..range.start)?, text]);
            done = range.end;
        }
        (!edits.is_empty()).then(|| marked + &line[done..])
    }

    /// Marks the checks of a `bash -c SCRIPT`.
    fn inner_script(&mut self, script: &Script<'_>, index: usize) -> Option<(Range<usize>, String)> {
        let command = &script.commands[index];
        let (at, is_bash) =
            inner_script(&command.words).filter(|_| command.literal && script.depth < DEEPEST_SCRIPT)?;
        let span = command.word_spans.get(command.assignments.len() + at)?.clone();
        let line = &command.words[at];
        let commands = parse(line).ok()?;
        let first_site = self.sites.len();
        let outer = script.resolve(&command.outputs);
        let marked = self.script(&Script { line, commands: &commands, outer, is_bash, depth: script.depth + 1 })?;
        // The words around the script, such as `env A=1`, are part of how a check ran.
        let whole = repeat(script.line, &script.commands[..=index]);
        let quoted = &script.line[span.clone()];
        for site in &mut self.sites[first_site..] {
            site.may_write_after |= script.may_write_after(index);
            site.repeat = match (&whole, &site.repeat) {
                (Repeat::InItsFolder(outer), Repeat::InItsFolder(inner)) => {
                    Repeat::InItsFolder(replace_last(outer, quoted, &shell_quote(inner)))
                }
                (Repeat::InItsFolder(outer), Repeat::FromTheStart(inner)) if index == 0 => {
                    Repeat::FromTheStart(replace_last(outer, quoted, &shell_quote(inner)))
                }
                _ => Repeat::Impossible,
            };
        }
        Some((span, shell_quote(&marked).into_owned()))
    }

    /// What goes before and after the command of the next site.
    fn around(&self, script: &Script<'_>, index: usize) -> Option<[(Range<usize>, String); 2]> {
        let Self { word, marks, copies, .. } = self;
        let site = self.sites.len();
        let command = &script.commands[index];
        let span = command.span.clone()?;
        let inherited = script.resolve(&command.inherited);
        let outputs = script.resolve(&command.outputs);
        let mark =
            |letter: char, value: &str, to: u8| format!(r#"printf '\036{word}{letter}{site} %s\0' {value} >&{to}"#);
        // Errors are dropped so that `set -x` shows none of this.
        let quietly = |commands: String| format!("{{ {commands} || :; }} 2>/dev/null");

        let begin = quietly(format!("{}; {}", mark('b', "''", *copies), mark('b', r#""${PWD-}""#, *marks)));
        let mut redirects = String::new();
        // `|&` acts after the command's own redirects.
        if script.line[span.end..].trim_start().starts_with("|&") {
            redirects += " 2>&1";
        }
        let mut copy_files = String::new();
        for (descriptor, output, before) in
            [(1, &outputs.stdout, &inherited.stdout), (2, &outputs.stderr, &inherited.stderr)]
        {
            match (output, &*CAT) {
                (Output::Null, _) => redirects += &format!(" {descriptor}>&{copies}"),
                (Output::File(file), Some(cat))
                    if output != before && (descriptor == 1 || *output != outputs.stdout) =>
                {
                    copy_files += &format!("[ -f {file} ] && {cat} -- {file} >&{copies}; ");
                }
                _ => {}
            }
        }
        let passed = quietly(format!("( set +e; {copy_files}{} )", mark('e', "0", *marks)));
        // The subshell keeps the status in a parameter of its own, and hands it on.
        let failed = format!(r#"( set -- $?; set +e; {copy_files}{}; exit "$1" )"#, mark('e', r#""$1""#, *marks));
        let mut before = format!(" {{ {begin}; ");
        // In a list, so that `set -e` waits for the mark.
        let mut after = format!("{redirects} {marks}>&- {copies}>&- && {passed} || {failed} 2>/dev/null; }}");

        let is_piped = matches!(inherited.stdout, Output::Pipe(_))
            && [&outputs.stdout, &outputs.stderr].contains(&&inherited.stdout);
        // Bash loses count of its lines when a subshell holds a heredoc.
        let can_copy = script.is_bash && command.input.is_none();
        if let Some(tee) = TEE.as_ref().filter(|_| is_piped && can_copy) {
            let join = if inherited.stderr == inherited.stdout { " 2>&1" } else { "" };
            let lost_reader = mark('c', "''", *marks);
            before = format!(" ({before}");
            after += &format!(
                r#"{join} | {{ {tee} /dev/fd/{copies} || {lost_reader} || :; }} 2>/dev/null; {{ exit "${{PIPESTATUS[0]}}"; }} 2>/dev/null )"#
            );
        }
        let start = after_time_keyword(script, index).unwrap_or(span.start);
        Some([(start..start, before), (span.end..span.end, after)])
    }
}

/// Bash's own `time` is about the whole pipeline, so it stays in front.
fn after_time_keyword(script: &Script<'_>, index: usize) -> Option<usize> {
    let command = &script.commands[index];
    let is_first = index == 0 || script.commands[index - 1].followed_by != Some(Operator::Pipe);
    let mut words = command.word_spans.iter().map(|span| (span.start, &script.line[span.clone()]));
    let is_keyword = script.is_bash && is_first && words.next()? == (command.span.as_ref()?.start, "time");
    words.find(|(_, word)| *word != "-p").map(|(start, _)| start).filter(|_| is_keyword)
}

fn replace_last(text: &str, old: &str, new: &str) -> String {
    text.rsplit_once(old).map_or_else(|| text.into(), |(before, after)| [before, new, after].concat())
}
