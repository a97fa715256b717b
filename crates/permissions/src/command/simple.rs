//! One simple command: what it runs, and the builtins that change the shell's state.

use std::path::Path;

use super::expand::Arg;
use super::looks::Look;
use super::others::system_name;
use super::search::Search;
use super::walk::{Input, Outcome, ShellState, Walker};
use super::wrappers::{MOST_WRAPPERS, Unwrapped, unwrap};
use super::{Nature, Part, PathUse, named_kinds, only_writes, others, proposal, short, variables};
use crate::paths::tidy;
use crate::shell::syntax::{Redirect, Word};

const MOST_ARGUMENTS: usize = 10_000;
/// After one of these, nothing is known of the shell's variables.
const SETTERS: &[&str] =
    &["source", ".", "read", "export", "declare", "typeset", "local", "readonly", "unset", "let", "printf", "mapfile"];
/// Nor, after one of these, of its folder.
const MOVERS: &[&str] = &["cd", "pushd", "popd", "eval"];

impl Walker<'_> {
    /// Also gives the search whose file names the command prints, if that is all it prints.
    pub(super) fn simple(
        &mut self,
        assignments: &[(String, Word)],
        words: &[Word],
        state: &ShellState,
        input: Input,
        mut part: Part,
    ) -> (Outcome, Option<Search>) {
        let mut after = state.clone();
        let mut args = Vec::new();
        for (name, word) in assignments {
            let value = self.value(word, &after, &mut part);
            args.push(value.as_ref().map_or(Arg::Unknown, |value| Arg::Known(format!("{name}={value}"))));
            if words.is_empty() && !variables::may_be_set(name) && !variables::is_cosmetic(name, value.as_deref()) {
                part.worsen(Nature::Unclear(format!("setting {} can change what later commands do", short(name))));
            }
            after.variables.insert(name.clone(), value);
        }
        if words.is_empty() {
            self.parts.push(part);
            return (Outcome::either(vec![after]), None);
        }
        for word in words {
            let expanded = self.arguments(word, state, &mut part);
            args.extend(if args.len() < MOST_ARGUMENTS { expanded } else { vec![Arg::Unknown] });
        }
        let Unwrapped { args, fed, splits_at_nul } = unwrap(args, assignments.len(), &mut part);
        let (mut outcome, mut names) = (Outcome::either(vec![state.clone()]), None);
        let program = args.first().and_then(Arg::known);
        let known: Option<Vec<_>> = args.iter().map(Arg::known).collect();
        match (program, known.as_deref()) {
            (None, _) => part.worsen(Nature::Unclear("it is not known which program it runs".into())),
            (_, Some(["cd", rest @ ..])) if part.program_at == 0 => outcome = self.cd(rest, state, &mut part),
            (_, Some(["export", settings @ ..]))
                if !settings.is_empty() && settings.iter().all(|word| variables::is_cosmetic_setting(word)) => {}
            (Some("break" | "continue"), _) => self.jumps.push(state.clone()),
            (Some(program), known) => {
                let leading: Vec<_> = args.iter().map_while(Arg::known).collect();
                let scripts = self.scripts_in(&leading, state) && known.is_some();
                if known.is_none() && (program == "eval" || others::is_shell(program)) {
                    part.forms.push(vec![None]);
                }
                let mut look = Look::new(self, &mut part, state.cwd.as_deref());
                let looked = match system_name(program) {
                    _ if scripts => Ok(None),
                    Some(name) if fed => look.fed(name, &args[1..], input, splits_at_nul),
                    Some(name) => look.program(name, &args[1..], &input),
                    None => Err(None),
                };
                match looked {
                    Ok(_) if program == "read" => outcome = Outcome::either(vec![after_running(program, state)]),
                    Ok(printed) => names = printed,
                    Err(nature) => {
                        let is_new = nature.is_none();
                        part.worsen(nature.unwrap_or_else(|| {
                            Nature::Runs(format!("{} is not a read-only command", others::title(&args)))
                        }));
                        others::describe(self.situation, &args, state.cwd.as_deref(), &mut part);
                        self.commands_in(&args, state, &part.text);
                        part.proposal = proposal::for_program(&args, state.cwd.as_deref()).filter(|_| is_new);
                        // A variable or a wrapper before it could change what it does.
                        if let Some(name) =
                            system_name(program).filter(|_| !fed && part.rule_starts.contains(&part.program_at))
                        {
                            let writes = || only_writes::kind(self.situation, name, &args[1..], state.cwd.as_deref()?);
                            part.kind = writes().or_else(|| named_kinds::kind(name, &args[1..], state.cwd.as_deref()?));
                        }
                        outcome = Outcome::either(vec![after_running(program, state)]);
                    }
                }
            }
        }
        if part.nature == Nature::Looks && !args.is_empty() {
            part.proposal = proposal::for_look(&args);
        }
        if !part.rule_starts.contains(&part.program_at) {
            part.proposal = proposal::with_prefix(&part);
        }
        self.parts.push(part);
        (outcome, names)
    }

    fn cd(&mut self, args: &[&str], state: &ShellState, part: &mut Part) -> Outcome {
        self.env.insert("CDPATH", "");
        let target = match args {
            [] => self.situation.places.home.as_deref(),
            [target] | ["--", target] if !target.starts_with('-') => Some(Path::new(target)),
            _ => None,
        };
        let path = target.and_then(|target| {
            if target.is_absolute() { Some(target.into()) } else { Some(state.cwd.as_ref()?.join(target)) }
        });
        // `cd` takes `..` by name first, and through links if that fails.
        let resolved = path
            .map(|path| self.situation.resolve(&path))
            .filter(|resolved| self.situation.resolve(&resolved.spelt).real == resolved.real);
        part.proposal = Some("cd *".into());
        let Some(resolved) = resolved else {
            part.worsen(Nature::LooksSomewhere("it is not known where it goes".into()));
            return Outcome::either(vec![ShellState { cwd: None, ..state.clone() }]);
        };
        // After an error both outcomes are judged.
        let can_enter = resolved.real.join(".").metadata().is_ok()
            && state.cwd.iter().zip(target).all(|(cwd, target)| cwd.join(target).is_dir());
        let moved = ShellState { cwd: Some(tidy(&resolved.spelt)), ..state.clone() };
        part.path_uses.push(PathUse::Names(resolved));
        Outcome { succeeded: vec![moved], failed: if can_enter { Vec::new() } else { vec![state.clone()] } }
    }

    /// Judges the script of `sh -c` or `eval`. True if running that script is all that the command does.
    fn scripts_in(&mut self, words: &[&str], state: &ShellState) -> bool {
        let name = &*others::program_name(words[0]);
        if matches!(name, "eval" | "trap") {
            self.script(&words[1..if name == "trap" { words.len().min(2) } else { words.len() }].join(" "), state);
            return false;
        }
        let is_option = |word: &&str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let option = words.iter().position(is_option).filter(|_| others::SHELLS.contains(&name));
        let Some(script) = option.and_then(|at| words[at..].iter().find(|word| !word.starts_with(['-', '+']))) else {
            return false;
        };
        let outer = std::mem::replace(&mut self.posix, name != "bash");
        self.script(script, &ShellState { cwd: state.cwd.clone(), ..ShellState::default() });
        self.posix = outer;
        matches!((system_name(words[0]), &words[1..]), (Some("sh" | "bash" | "dash"), ["-c" | "-lc" | "-ec", _]))
    }

    /// Judges the heredoc that the latest part gives to a shell.
    pub(super) fn script_on_input(&mut self, redirects: &[Redirect], state: &ShellState) {
        let program = self.parts.last().and_then(|part| part.words.get(part.program_at)?.as_deref());
        if program.is_some_and(others::is_shell) {
            let inputs =
                redirects.iter().filter(|input| matches!(input, Redirect::Heredoc(_) | Redirect::HereString(_)));
            inputs.filter_map(Redirect::word).for_each(|word| self.script(&word.text(), state));
        }
    }

    /// Adds a part for each command that `find -exec` runs.
    fn commands_in(&mut self, args: &[Arg], state: &ShellState, text: &str) {
        if args[0].known().is_none_or(|program| others::program_name(program) != "find") {
            return;
        }
        let begins = |arg: &Arg| matches!(arg.known(), Some("-exec" | "-execdir" | "-ok" | "-okdir"));
        for rest in args.split(begins).skip(1).take(MOST_WRAPPERS) {
            let own = rest.iter().take_while(|arg| !matches!(arg.known(), Some(";" | "+")));
            let own: Vec<_> = own
                .map(|arg| if arg.text().is_some_and(|text| text.contains("{}")) { Arg::Unknown } else { arg.clone() })
                .collect();
            let mut part = Part { text: text.into(), ..Part::default() };
            let inner = unwrap(own, 0, &mut part).args;
            let known: Vec<_> = inner.iter().map_while(Arg::known).collect();
            if !known.is_empty() {
                self.scripts_in(&known, state);
            }
            part.worsen(Nature::Runs(format!("find runs {}", others::title(&inner))));
            others::describe(self.situation, &inner, state.cwd.as_deref(), &mut part);
            self.parts.push(part);
        }
    }
}

fn after_running(program: &str, state: &ShellState) -> ShellState {
    match program {
        _ if MOVERS.contains(&program) => ShellState::default(),
        _ if SETTERS.contains(&program) => ShellState { cwd: state.cwd.clone(), ..ShellState::default() },
        _ => state.clone(),
    }
}
