//! Commands that only look: whether one does, and at what.

use std::path::Path;

use super::expand::Arg;
use super::search::Search;
use super::table::{self, Arguments, Operands};
use super::walk::{Input, Walker};
use super::{Nature, Part, PathUse, scripts, short, variables, versions};
use crate::paths::ResolvedPath;

/// The search whose file names the command prints, if any. The error says why a known program may do more than look;
/// it is `None` for a program that is not known.
pub(super) type Looked = Result<Option<Search>, Option<Nature>>;

/// They may be given the files that a search finds.
pub(super) const READERS: &[&str] =
    &["cat", "wc", "head", "tail", "grep", "ls", "du", "stat", "file", "basename", "dirname"];

pub(super) struct Look<'w, 'a> {
    pub(super) walker: &'w mut Walker<'a>,
    pub(super) part: &'w mut Part,
    pub(super) cwd: Option<std::path::PathBuf>,
}

pub(super) fn does_more(what: &str) -> Option<Nature> {
    Some(Nature::Runs(format!("{what} may do more than look")))
}

/// All of `args`, if none comes from a glob or is unknown.
pub(super) fn all_known<'a>(name: &str, args: &'a [Arg]) -> Result<Vec<&'a str>, Option<Nature>> {
    let unknown = || Some(Nature::Unclear(format!("an argument of `{name}` is not known until it runs")));
    args.iter().map(Arg::known).collect::<Option<_>>().ok_or_else(unknown)
}

impl<'w, 'a> Look<'w, 'a> {
    pub(super) fn new(walker: &'w mut Walker<'a>, part: &'w mut Part, cwd: Option<&Path>) -> Self {
        Self { walker, part, cwd: cwd.map(Path::to_owned) }
    }

    pub(super) fn program(&mut self, name: &str, args: &[Arg], input: &Input) -> Looked {
        match name {
            "echo" | "true" | "false" | ":" | "exit" => return Ok(None),
            "printf" => return printf(args),
            "set" => return set(&all_known(name, args)?),
            // They take no flag that does more, so their operands need not be known.
            "basename" | "dirname" => return Ok(None),
            "read" if only_reads_into_scratch_variables(args) => return Ok(None),
            "bash" | "sh"
                if let [Arg::Known(flag), Arg::Known(file)] = args
                    && flag == "-n"
                    && !file.starts_with(['-', '+']) =>
            {
                self.use_paths(&[file], PathUse::Reads);
                return Ok(None);
            }
            "test" | "[" | "[[" => return self.test(name, &all_known(name, args)?),
            "find" => return self.find(args),
            "git" => return self.git(args),
            _ => {}
        }
        if all_known(name, args)
            .is_ok_and(|args| versions::only_asks(self.walker.situation, name, &args, self.cwd.as_deref()))
        {
            return Ok(None);
        }
        let args = &if name == "jq" { without_jq_variables(args) } else { args.into() };
        let program = table::program(name).filter(|_| !name.contains(' ')).ok_or(None)?;
        let mut arguments = program.read(args)?;
        self.use_paths(&arguments.paths, PathUse::Reads);
        if let Input::Names(found) = input
            && !found.ends_in_nul
            && only_picks_lines(name, &arguments)
        {
            return Ok(Some(found.clone()));
        }
        if program.operands != Operands::Special {
            self.operands(program.operands, &arguments);
            return Ok(None);
        }
        let only_prints = match name {
            "grep" | "egrep" | "fgrep" => return self.grep(arguments),
            "rg" => return self.rg(arguments, input),
            "diff" => {
                let search = Search { follows_links: true, ..self.search_of(&arguments.texts()) };
                self.search(&search);
                return Ok(None);
            }
            "fd" => {
                arguments.take_first()?;
                self.operands(Operands::Names, &arguments);
                return Ok(None);
            }
            "date" => {
                let only_formats = arguments.texts().iter().all(|format| format.starts_with('+'));
                return if only_formats { Ok(None) } else { Err(does_more("`date` with a time")) };
            }
            // It takes more arguments from a file that `@` names.
            "strings" => !args.iter().filter_map(Arg::text).any(|arg| arg.starts_with('@')),
            "sed" if arguments.has(&["e", "expression"]) => {
                arguments.values(&["e", "expression"]).all(scripts::sed_only_prints)
            }
            "sed" => scripts::sed_only_prints(arguments.take_first()?),
            "awk" => {
                let sets_count =
                    args.iter().filter_map(Arg::text).any(|arg| arg.contains("ARG") || arg.starts_with("/inet"));
                scripts::awk_only_prints(arguments.take_first()?) && !sets_count
            }
            "jq" => scripts::jq_only_prints(arguments.take_first()?),
            _ => false,
        };
        if !only_prints {
            return Err(does_more(&format!("this script for `{name}`")));
        }
        self.operands(Operands::Files, &arguments);
        Ok(None)
    }

    /// A program that `xargs` runs. `args` end in the unknown ones that it adds.
    pub(super) fn fed(&mut self, name: &str, args: &[Arg], input: Input, splits_at_nul: bool) -> Looked {
        let (Input::Names(found), Some((_, own)), true) = (input, args.split_last(), READERS.contains(&name)) else {
            return self.program(name, args, &Input::Nothing).map(|_| None);
        };
        if splits_at_nul && !found.ends_in_nul {
            return Err(Some(Nature::Unclear("`xargs -0` would take all the lines for one name".into())));
        }
        let recurses = |arg: &str| {
            arg.contains("recursive") || (arg.starts_with('-') && !arg.starts_with("--") && arg.contains(['r', 'R']))
        };
        if name == "grep" && own.iter().filter_map(Arg::text).any(recurses) {
            return Err(Some(Nature::Unclear("it searches folders that are not known until it runs".into())));
        }
        self.program(name, &[own, &[Arg::Matched("/dev/null".into())]].concat(), &Input::Nothing)?;
        self.search(&Search { follows_links: true, feeds_xargs: true, ..found });
        Ok(None)
    }

    pub(super) fn operands(&mut self, kind: Operands, arguments: &Arguments<'_>) {
        match (kind, arguments.texts().as_slice()) {
            (Operands::Names, []) => self.use_paths(&["."], PathUse::Names),
            (Operands::Names, paths) => self.use_paths(paths, PathUse::Names),
            (Operands::Files | Operands::File, paths) => self.use_paths(paths, PathUse::Reads),
            _ => {}
        }
    }

    pub(super) fn use_paths(&mut self, paths: &[&str], path_use: fn(ResolvedPath) -> PathUse) {
        for path in paths {
            let resolved = self.resolve(path);
            self.part.path_uses.extend(resolved.map(path_use));
        }
    }

    /// `None` for what is no file, and if the folder is not known.
    pub(super) fn resolve(&mut self, path: &str) -> Option<ResolvedPath> {
        let base = self.cwd.as_deref().or(Some(Path::new("/")).filter(|_| path.starts_with('/')));
        let Some(base) = base else {
            self.part.worsen(Nature::LooksSomewhere(format!("it is not known where {} is", short(path))));
            return None;
        };
        // Some programs take `-` for a file's name.
        let is_file = path != "/dev/null" && (path != "-" || self.walker.situation.disk.has_entry(&base.join(path)));
        is_file.then(|| self.walker.situation.resolve(&base.join(path)))
    }

    fn test(&mut self, name: &str, args: &[&str]) -> Looked {
        const OF_FILES: &[&str] = &["-e", "-f", "-d", "-r", "-w", "-x", "-s", "-L", "-h"];
        const OF_NUMBERS: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
        for (index, arg) in args.iter().enumerate() {
            if OF_FILES.contains(arg) {
                self.use_paths(args.get(index + 1..index + 2).unwrap_or_default(), PathUse::Names);
                continue;
            }
            // `-v` evaluates an array's index, and so does a comparison of numbers in `[[`.
            let is_safe = matches!(*arg, "-n" | "-z" | "-a" | "-o") || (name != "[[" && OF_NUMBERS.contains(arg));
            if (arg.starts_with('-') && !is_safe) || (*arg == "-a" && (index == 0 || args[index - 1] == "!")) {
                return Err(does_more(&format!("`{name} {}`", short(arg))));
            }
        }
        Ok(None)
    }
}

/// Whether it prints whole lines of its input, and nothing else.
fn only_picks_lines(name: &str, arguments: &Arguments<'_>) -> bool {
    let (flags, operands): (&[&str], _) = match name {
        "head" | "tail" => (&["n", "lines"], 0),
        "sort" => (&["r", "u", "n", "V", "f"], 0),
        "uniq" => (&[], 0),
        "grep" | "egrep" => (&["v", "i", "E", "F", "w", "e"], usize::from(!arguments.has(&["e"]))),
        _ => return false,
    };
    arguments.operands.len() == operands
        && arguments.operands.iter().all(|operand| operand.known().is_some())
        && arguments.flags.iter().all(|(flag, _)| flags.contains(flag))
}

/// Leaves out each `--arg NAME VALUE`.
fn without_jq_variables(mut args: &[Arg]) -> Vec<Arg> {
    let mut kept = Vec::new();
    loop {
        args = match args {
            [Arg::Known(flag), Arg::Known(_), Arg::Known(_), rest @ ..]
                if ["--arg", "--argjson"].contains(&flag.as_str()) =>
            {
                rest
            }
            // From here on the flag could be a file's name.
            [first, rest @ ..] if first.known() != Some("--") => {
                kept.push(first.clone());
                rest
            }
            rest => return [&kept, rest].concat(),
        };
    }
}

fn only_reads_into_scratch_variables(args: &[Arg]) -> bool {
    let is_own = |word: &str| word == "-r" || (crate::shell::is_name(word) && variables::is_scratch(word));
    args.iter().all(|arg| arg.known().is_some_and(is_own))
}

/// `-v` and `%n` assign to a variable.
fn printf(args: &[Arg]) -> Looked {
    let args = if args.first().and_then(Arg::known) == Some("--") { &args[1..] } else { args };
    let format = all_known("printf", &args[..args.len().min(1)])?.pop().unwrap_or_default();
    let conversion =
        |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ .".contains(c)).chars().next();
    let is_plain = format
        .replace("%%", "")
        .split('%')
        .skip(1)
        .all(|rest| conversion(rest).is_some_and(|c| "sdifxbcq".contains(c)));
    if is_plain && !format.starts_with("-v") { Ok(None) } else { Err(does_more("this `printf`")) }
}

/// Only the options that stop a script sooner, or trace it.
fn set(args: &[&str]) -> Looked {
    let mut rest = args;
    while let [option, after @ ..] = rest {
        let letters = option.strip_prefix(['-', '+']).unwrap_or("?");
        rest = match (letters.trim_start_matches(['e', 'u', 'x']), after) {
            ("", _) if !letters.is_empty() => after,
            ("o", ["pipefail", after @ ..]) => after,
            _ => return Err(does_more("this `set`")),
        };
    }
    if args.is_empty() { Err(does_more("`set`, which shows every variable,")) } else { Ok(None) }
}
