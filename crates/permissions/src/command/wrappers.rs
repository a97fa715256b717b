//! Programs that run another: what counts is the one that they run.

use super::expand::Arg;
use super::others::{self, system_name};
use super::variables::is_cosmetic_setting;
use super::{Nature, Part, short};
use crate::shell::is_name;

pub(super) const MOST_WRAPPERS: usize = 8;

pub(super) struct Wrapper {
    name: &'static str,
    switches: &'static [&'static str],
    /// Short options that take a value.
    valued: &'static str,
    /// Operands before the command.
    operands: usize,
    /// It changes nothing about what the command can do.
    harmless: bool,
}

const fn harmless(
    name: &'static str,
    switches: &'static [&'static str],
    valued: &'static str,
    operands: usize,
) -> Wrapper {
    Wrapper { name, switches, valued, operands, harmless: true }
}

const fn powerful(
    name: &'static str,
    switches: &'static [&'static str],
    valued: &'static str,
    operands: usize,
) -> Wrapper {
    Wrapper { harmless: false, ..harmless(name, switches, valued, operands) }
}

const WRAPPERS: &[Wrapper] = &[
    harmless("env", &[], "", 0),
    harmless("command", &[], "", 0),
    harmless("time", &["-p"], "", 0),
    harmless("nice", &[], "n", 0),
    harmless("stdbuf", &[], "ioe", 0),
    harmless("timeout", &["--foreground", "--preserve-status"], "ks", 1),
    harmless("xargs", &["-0", "-r", "-t", "--null", "--no-run-if-empty"], "nLPI", 0),
    powerful("sudo", &["-E", "-H", "-n", "-S"], "ug", 0),
    powerful("doas", &["-n"], "u", 0),
    powerful("exec", &[], "a", 0),
    powerful("builtin", &[], "", 0),
    powerful("busybox", &[], "", 0),
    powerful("nohup", &[], "", 0),
    powerful("setsid", &["-f", "-w"], "", 0),
    powerful("ionice", &[], "cn", 0),
    powerful("taskset", &["-c"], "", 1),
    powerful("flock", &["-n", "-s", "-x"], "w", 1),
    powerful("strace", &["-f", "-c"], "eo", 0),
    powerful("watch", &[], "n", 0),
    powerful("!", &[], "", 0),
];

pub(super) fn wrapper(name: &str) -> Option<&'static Wrapper> {
    WRAPPERS.iter().find(|wrapper| wrapper.name == name)
}

impl Wrapper {
    /// How many of `args` are its own; `None` if that cannot be told, or no command follows.
    fn own_arguments(&self, args: &[Arg]) -> Option<usize> {
        let mut count = 0;
        while let Some(option) = args.get(count)?.known()?.strip_prefix('-') {
            count += 1;
            if option == "-" {
                break;
            } else if option.starts_with(|c| self.valued.contains(c)) {
                count += usize::from(option.len() == 1);
            } else if !self.switches.iter().any(|switch| switch[1..] == *option) {
                return None;
            }
        }
        count += self.operands;
        args.get(..=count)?.iter().all(|arg| arg.known().is_some()).then_some(count)
    }
}

/// A command with its prefixes and wrappers taken off.
pub(super) struct Unwrapped {
    pub(super) args: Vec<Arg>,
    /// `xargs` adds arguments. It may also put them in the place of others.
    pub(super) fed: bool,
    /// It was given `-0`.
    pub(super) splits_at_nul: bool,
}

/// Takes off the first `assignments` words and every wrapper, and notes in `part` how rules apply to what is left.
pub(super) fn unwrap(mut args: Vec<Arg>, assignments: usize, part: &mut Part) -> Unwrapped {
    let (mut at, mut fed, mut harmless) = (0, false, true);
    let mut starts = Vec::new();
    let (mut takes_settings, mut splits_at_nul) = (false, false);
    while let Some(arg) = args.get(at) {
        starts.push(at);
        part.rule_starts.extend(harmless.then_some(at));
        let setting =
            arg.known().filter(|word| takes_settings && word.split_once('=').is_some_and(|(name, _)| is_name(name)));
        if at < assignments || setting.is_some() {
            if !arg.known().is_some_and(is_cosmetic_setting) {
                let name = arg.known().and_then(|word| word.split('=').next()).unwrap_or("a variable");
                part.worsen(Nature::Runs(format!("setting {} can change what the program does", short(name))));
                (harmless, part.may_leave) = (false, true);
            }
            at += 1;
            continue;
        }
        let Some(word) = arg.known() else { break };
        let name = &*others::program_name(word).into_owned();
        let Some(wrapper) = wrapper(name) else { break };
        let is_lookup = name == "command" && matches!(args.get(at + 1).and_then(Arg::known), Some("-v" | "-V"));
        if is_lookup || at + 1 == args.len() {
            break;
        }
        let Some(own) = wrapper.own_arguments(&args[at + 1..]).filter(|_| starts.len() <= MOST_WRAPPERS + assignments)
        else {
            part.worsen(Nature::Unclear(format!("it is not known what {name} would run")));
            starts.extend((at + 1..args.len()).take(MOST_WRAPPERS));
            break;
        };
        if !wrapper.harmless || system_name(word) != Some(name) {
            part.worsen(Nature::Runs(format!("it runs through {}", short(word))));
            (harmless, part.may_leave) = (false, true);
        }
        takes_settings = matches!(name, "env" | "sudo" | "time");
        let command_at = at + 1 + own;
        if name == "xargs" {
            let options: Vec<_> = args[at + 1..command_at].iter().filter_map(Arg::known).map(str::to_owned).collect();
            if let Some(index) = options.iter().rposition(|option| option.starts_with("-I")) {
                let mark = Some(&options[index][2..])
                    .filter(|mark| !mark.is_empty())
                    .or(options.get(index + 1).map(String::as_str));
                let marked = args[command_at..]
                    .iter_mut()
                    .filter(|arg| arg.text().zip(mark).is_some_and(|(text, mark)| text.contains(mark)));
                marked.for_each(|arg| *arg = Arg::Unknown);
            }
            fed = true;
            splits_at_nul |= options.iter().any(|option| option == "-0" || option == "--null");
            args.push(Arg::Unknown);
        }
        at = command_at;
    }
    part.words = args.iter().map(|arg| arg.text().map(str::to_owned)).collect();
    part.program_at = at;
    starts.drain(..starts.len().saturating_sub(4 * MOST_WRAPPERS));
    part.forms = starts.into_iter().flat_map(|start| others::forms(&part.words[start..])).collect();
    Unwrapped { args: args.split_off(at), fed, splits_at_nul }
}
