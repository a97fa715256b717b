//! The table of read-only programs in `programs.txt`, and reading arguments by it.

use std::sync::LazyLock;

use super::expand::Arg;
use super::{Nature, short};

/// Each name with the text of its entry. The text is searched when it is needed, so nothing is built at start-up.
static TABLE: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let mut rest = include_str!("programs.txt");
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let end = rest.match_indices('\n').map(|(at, _)| at + 1).find(|at| !rest[*at..].starts_with(' '));
        let (entry, after) = rest.split_at(end.unwrap_or(rest.len()));
        entries.extend(entry.split_once(": ").filter(|_| !entry.starts_with('#')));
        rest = after;
    }
    entries
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operands {
    None,
    Text,
    Names,
    Files,
    File,
    Special,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    None,
    Needed,
    Attached,
    Separate,
    Path,
}

pub(super) struct Program {
    name: &'static str,
    pub(super) operands: Operands,
    flags: Vec<&'static str>,
}

/// The arguments of a read-only command.
#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// Without their dashes, in order, each with its value or an empty one.
    pub(super) flags: Vec<(&'a str, &'a str)>,
    pub(super) operands: Vec<&'a Arg>,
    /// The files that flags name.
    pub(super) paths: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.values(names).next().is_some()
    }

    pub(super) fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(|(name, _)| names.contains(name)).map(|(_, value)| *value)
    }

    pub(super) fn texts(&self) -> Vec<&'a str> {
        self.operands.iter().filter_map(|operand| operand.text()).collect()
    }

    /// Takes off the first operand, which is a pattern or a script.
    pub(super) fn take_first(&mut self) -> Result<&'a str, Nature> {
        if self.operands.is_empty() {
            return Ok("");
        }
        self.operands.remove(0).known().ok_or_else(|| Nature::Unclear("a glob stands where its pattern should".into()))
    }
}

pub(super) fn has(name: &str) -> bool {
    matches!(name, "find" | "basename" | "dirname" | "printf" | "test" | "[" | "[[")
        || TABLE.iter().any(|(known, _)| *known == name)
}

pub(super) fn program(name: &str) -> Option<Program> {
    let entry = |name: &str| TABLE.iter().find(|(known, _)| *known == name);
    let (name, text) = entry(name).filter(|_| !name.starts_with('@'))?;
    let mut words = text.split_whitespace();
    let operands = match words.next()? {
        "none" => Operands::None,
        "text" => Operands::Text,
        "names" => Operands::Names,
        "files" => Operands::Files,
        "file" => Operands::File,
        "special" => Operands::Special,
        _ => return None,
    };
    let mut flags = Vec::new();
    for word in words {
        match word.starts_with('@') {
            true => flags.extend(entry(word)?.1.split_whitespace().skip(1)),
            false => flags.push(word),
        }
    }
    Some(Program { name, operands, flags })
}

impl Program {
    fn flag(&self, name: &str, long: bool) -> Option<Value> {
        self.flags.iter().filter(|flag| **flag != "-#").find_map(|flag| {
            let marks = [('=', Value::Needed), ('?', Value::Attached), ('!', Value::Separate), ('<', Value::Path)];
            let marked = marks.into_iter().find_map(|(mark, value)| Some((flag.strip_suffix(mark)?, value)));
            let (flag, value) = marked.unwrap_or((flag, Value::None));
            let found = match flag.strip_prefix("--") {
                Some(known) => long && known == name,
                None => !long && flag.strip_prefix('-').is_some_and(|letters| letters.contains(name)),
            };
            found.then_some(value)
        })
    }

    pub(super) fn read<'a>(&self, args: &'a [Arg]) -> Result<Arguments<'a>, Nature> {
        let unknown = || Nature::Unclear(format!("an argument of `{}` is not known until it runs", self.name));
        let mut read = Arguments::default();
        let (mut args, mut only_operands) = (args.iter(), false);
        while let Some(arg) = args.next() {
            let text = arg.text().ok_or_else(unknown)?;
            let refused = || Nature::Runs(format!("`{} {}` may do more than look", self.name, short(text)));
            if only_operands || text == "-" || !text.starts_with('-') {
                read.operands.push(arg);
                continue;
            }
            if arg.known().is_none() {
                return Err(Nature::Unclear(format!(
                    "a glob matches {}, which would be taken for a flag",
                    short(text)
                )));
            }
            if self.flags.contains(&"+") && !read.operands.is_empty() {
                return Err(refused());
            }
            only_operands = text == "--";
            if only_operands || (self.flags.contains(&"-#") && text[1..].bytes().all(|byte| byte.is_ascii_digit())) {
                continue;
            }
            let long = text.starts_with("--");
            let mut rest = &text[1 + usize::from(long)..];
            while let Some(first) = rest.chars().next() {
                let (name, after) =
                    rest.split_at(if long { rest.find('=').unwrap_or(rest.len()) } else { first.len_utf8() });
                let attached =
                    if long { after.strip_prefix('=') } else { Some(after).filter(|after| !after.is_empty()) };
                let kind = self.flag(name, long).ok_or_else(refused)?;
                let value = match (kind, attached) {
                    (Value::None, _) if !long => {
                        read.flags.push((name, ""));
                        rest = after;
                        continue;
                    }
                    (Value::None | Value::Separate, Some(_)) => return Err(refused()),
                    (Value::None | Value::Attached, None) => "",
                    (_, Some(value)) => value,
                    (_, None) => {
                        let value = args.next().ok_or_else(refused)?.known().ok_or_else(unknown)?;
                        // If the table were wrong that a value follows, this one would act as a flag.
                        let is_flag =
                            value.strip_prefix('-').is_some_and(|rest| !rest.bytes().all(|b| b.is_ascii_digit()));
                        if is_flag && !matches!(name, "e" | "regexp") {
                            return Err(refused());
                        }
                        value
                    }
                };
                if kind == Value::Path {
                    // Some programs drop a `=` after a short flag.
                    read.paths.extend([value, value.trim_start_matches('=')]);
                }
                read.flags.push((name, value));
                break;
            }
        }
        let most = match self.operands {
            Operands::None => 0,
            Operands::File => 1,
            _ => usize::MAX,
        };
        if read.operands.len() > most {
            return Err(Nature::Runs(format!("`{}` with these operands may do more than look", self.name)));
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_the_table_is_well_formed() {
        assert!(TABLE.len() > 70);
        for (name, _) in TABLE.iter().filter(|(name, _)| !name.starts_with('@')) {
            let program = program(name).unwrap_or_else(|| panic!("{name}"));
            assert!(program.flags.iter().all(|flag| flag.starts_with('-') || *flag == "+"), "{name}");
        }
    }
}
