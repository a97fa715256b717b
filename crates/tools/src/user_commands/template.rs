//! Filling a template. It is read once, from start to end, and nothing that is put in is ever read as a template.

use super::words::{Quoting, split};

const LARGEST_PROMPT: usize = 32 << 20;
/// A shell line is read again for each placeholder in it.
const LONGEST_SHELL_LINE: usize = 64 << 10;
const MOST_PLACEHOLDERS_IN_SHELL_LINE: usize = 100;

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    /// The command of a ``!`command` ``.
    Shell(String),
}

pub(super) struct Values<'a> {
    pub(super) arguments: Option<&'a str>,
    /// The names of the arguments, in order.
    pub(super) names: &'a [String],
    pub(super) variables: &'a [(&'a str, String)],
}

#[derive(Clone, Copy)]
enum Placeholder<'a> {
    All,
    /// From 0.
    Word(usize),
    Variable(&'a str),
}

struct Filler<'a> {
    values: &'a Values<'a>,
    words: Vec<&'a str>,
    /// What `$0` or `$1` counts from.
    first: usize,
    has_used_arguments: bool,
    room: usize,
}

/// Arguments that no placeholder takes follow at the end.
pub(super) fn fill(template: &str, values: &Values<'_>) -> Result<Vec<Piece>, String> {
    let spans = spans(template);
    let says_zero = |text: &str| text.match_indices("$0").any(|(at, _)| digit(&text[at + 1..]).is_some());
    // Claude Code first counted from $1, and now counts from $0. Only a template of the second kind says $0.
    let first = usize::from(!spans.iter().any(|(kind, text)| *kind == Span::Prose && says_zero(text)));
    let words = split(values.arguments.unwrap_or_default());
    let mut filler = Filler { values, words, first, has_used_arguments: false, room: LARGEST_PROMPT };
    let mut pieces = Vec::new();
    for (kind, text) in spans {
        if kind == Span::Shell
            && (text.len() > LONGEST_SHELL_LINE || text.matches('$').count() > MOST_PLACEHOLDERS_IN_SHELL_LINE)
        {
            return Err("A !`command` may have 64 KiB and 100 dollar signs at most. Put it in a script.".into());
        }
        let filled = filler.fill(kind, text)?;
        pieces.push(if kind == Span::Shell { Piece::Shell(filled) } else { Piece::Text(filled) });
    }
    let unused = values.arguments.filter(|arguments| !arguments.is_empty() && !filler.has_used_arguments);
    pieces.extend(unused.map(|arguments| Piece::Text(format!("\n\n{arguments}"))));
    Ok(pieces)
}

#[derive(Clone, Copy, PartialEq)]
enum Span {
    Prose,
    Code,
    Shell,
}

fn spans(template: &str) -> Vec<(Span, &str)> {
    let (mut spans, mut fence) = (Vec::new(), None);
    let (mut end, mut script_start) = (0, None);
    for mut line in template.split_inclusive('\n') {
        end += line.len();
        let start = line.trim_start();
        let marks = ['`', '~'].map(|mark| &start[..start.len() - start.trim_start_matches(mark).len()]);
        let marks = marks.into_iter().find(|marks| marks.len() >= 3 && !start[marks.len()..].contains('`'));
        if fence.is_some() || marks.is_some() {
            if fence.is_none() && marks.is_some_and(|marks| start[marks.len()..].trim() == "!") {
                script_start = Some((spans.len(), end));
            }
            fence = match (fence, marks) {
                (Some(open), Some(marks)) if marks.starts_with(open) && marks == start.trim_end() => None,
                _ => fence.or(marks),
            };
            spans.push((Span::Code, line));
            // A block that was opened with ```! is one command.
            if let Some((first_span, start)) = script_start.take_if(|_| fence.is_none()) {
                spans.truncate(first_span);
                spans.extend([(Span::Shell, template[start..end - line.len()].trim_end()), (Span::Prose, "\n")]);
            }
            continue;
        }
        while let Some((before, after)) = line.split_once('`') {
            let ticks = &line[before.len()..line.len() - after.trim_start_matches('`').len()];
            let Some((code, rest)) = line[before.len() + ticks.len()..].split_once(ticks) else { break };
            let begins_word = |before: &&str| before.chars().next_back().is_none_or(char::is_whitespace);
            match before.strip_suffix('!').filter(begins_word).filter(|_| ticks.len() == 1) {
                Some(before) => spans.extend([(Span::Prose, before), (Span::Shell, code)]),
                None => {
                    spans.extend([(Span::Prose, before), (Span::Code, &line[before.len()..line.len() - rest.len()])])
                }
            }
            line = rest;
        }
        spans.push((Span::Prose, line));
    }
    spans
}

/// A lone digit, and not the start of a sum such as `$10` or `$1.50`.
fn digit(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] => Some(usize::from(digit - b'0')),
        _ => None,
    }
}

impl<'a> Filler<'a> {
    fn fill(&mut self, kind: Span, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, after)) = text.split_once('$') {
            filled.push_str(before);
            text = after;
            let Some((placeholder, rest)) = self.placeholder(after) else {
                filled.push('$');
                continue;
            };
            let is_escaped = before.ends_with('\\');
            let value = if is_escaped { None } else { self.value(placeholder, kind, &filled)? };
            if is_escaped && kind != Span::Shell {
                filled.pop();
            }
            match value {
                Some(value) => {
                    self.room = self.room.checked_sub(value.len()).ok_or("With these arguments it is over 32 MiB.")?;
                    filled.push_str(&value);
                    text = rest;
                }
                None => filled.push('$'),
            }
        }
        Ok(filled + text)
    }

    /// The placeholder that `text` begins with after its `$`, and the text after it.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Placeholder<'a>, &'t str)> {
        let word_end = || text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let braced = text.strip_prefix('{').and_then(|inside| {
            inside[..inside.floor_char_boundary(80)].find('}').map(|end| (&inside[..end], &inside[end + 1..]))
        });
        if let Some(number) = digit(text) {
            return Some((Placeholder::Word(number.checked_sub(self.first)?), &text[1..]));
        }
        let (name, rest) = braced.unwrap_or_else(|| text.split_at(word_end()));
        if name == "ARGUMENTS" {
            let index = rest.strip_prefix('[').and_then(|inside| {
                inside[..inside.floor_char_boundary(20)].find(']').map(|end| (&inside[..end], &inside[end + 1..]))
            });
            let word = index.and_then(|(index, rest)| Some((Placeholder::Word(index.parse().ok()?), rest)));
            return word.or(Some((Placeholder::All, rest)));
        }
        let variable = self.values.variables.iter().find(|(known, _)| *known == name);
        let named = || self.values.names.iter().position(|known| known == name).map(Placeholder::Word);
        Some((variable.map(|(_, value)| Placeholder::Variable(value)).or_else(named)?, rest))
    }

    /// `None` leaves the placeholder as it is written: in code, a `$1` that nothing was given for is the code's own.
    fn value(&mut self, placeholder: Placeholder<'_>, kind: Span, before: &str) -> Result<Option<String>, String> {
        let quoting = (kind == Span::Shell).then(|| Quoting::after(before));
        let is_code = kind == Span::Code || quoting == Some(Quoting::Within('\''));
        let words = match (placeholder, self.values.arguments) {
            (Placeholder::Variable(value), _) => vec![value],
            (_, None) => return Ok(None),
            (Placeholder::All, _) if quoting == Some(Quoting::Bare) => self.words.clone(),
            (Placeholder::All, Some(all)) => vec![all],
            (Placeholder::Word(index), _) if index >= self.words.len() && is_code => return Ok(None),
            (Placeholder::Word(index), _) => self.words.get(index).copied().into_iter().collect(),
        };
        self.has_used_arguments |= !matches!(placeholder, Placeholder::Variable(_));
        let quoted = words.iter().map(|word| quoting.map_or(Some((*word).to_owned()), |quoting| quoting.quote(word)));
        let unsafe_here = "An argument with spaces or shell characters cannot be quoted safely at its place in a \
            !`command`, so nothing was run. Give a plain word, or make the command simpler.";
        Ok(Some(quoted.collect::<Option<Vec<_>>>().ok_or(unsafe_here)?.join(" ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, arguments: &str) -> Result<String, String> {
        let (names, variables) = (["issue".to_owned()], [("DIR", "/a b".to_owned())]);
        let pieces = fill(template, &Values { arguments: Some(arguments), names: &names, variables: &variables })?;
        let text = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Shell(command) => format!("<{command}>"),
        };
        Ok(pieces.into_iter().map(text).collect())
    }

    #[test]
    fn placeholders_take_the_arguments_once() {
        for (template, arguments, expected) in [
            ("$2, $1 and $3: $ARGUMENTS.", "don't \"b c\"", "b c, don't and : don't \"b c\"."),
            ("$0 $1 $ARGUMENTS[1] ${ARGUMENTS} $issue $other", "a b", "a b b a b a $other"),
            ("$1 $2 $ARGUMENTS", "$2 !`x` $ARGUMENTS", "$2 !`x` $2 !`x` $ARGUMENTS"),
            ("Pay $10, $0.50 or \\$1 in ${DIR}.", "now", "Pay $10, $0.50 or $1 in /a b.\n\nnow"),
            ("`awk $0 $2` $1\n```sh\n!`x` $1 $2\n```\n!`y`", "a", "`awk $0 $2` a\n```sh\n!`x` a $2\n```\n<y>"),
            ("Now:\n```!\necho a\necho $1\n```\nGo.", "b c", "Now:\n<echo a\necho b>\nGo."),
            ("Use `!`, `a!` or b!`c`; `` !`d` `` !`ls $ARGUMENTS $1`", "", "Use `!`, `a!` or b!`c`; `` !`d` `` <ls  >"),
        ] {
            assert_eq!(filled(template, arguments).unwrap(), expected);
        }
    }

    #[test]
    fn an_argument_reaches_a_command_as_text_wherever_it_stands() {
        for word in ["a;echo no", "$(echo no)", "`echo no`", "a'b\"c\\", "*", "$HOME\nx"] {
            for place in ["$1", "\"$1\"", "'$1'", "\"\"''$1"] {
                let line = filled(&format!("!`printf %s {place}`"), &format!("“{word}”")).unwrap();
                let output = std::process::Command::new("sh").args(["-c", &line[1..line.len() - 1]]).output().unwrap();
                assert_eq!(String::from_utf8_lossy(&output.stdout), word, "{line}");
            }
        }
        for place in ["\"$(echo $1)\"", "$(($1))", "# $1", "$'$1'", "$$1"] {
            assert!(filled(&format!("!`echo {place}`"), "a;b").is_err(), "{place}");
            assert!(filled(&format!("!`echo {place}`"), "12").is_ok(), "{place}");
        }
    }
}
