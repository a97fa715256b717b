//! Vim's normal and insert modes, over a field.

use std::ops::Range;

use super::Field;
use super::buffer::TextBuffer;
use super::motions::{self, Reach};
use crate::keys::Action;
use crate::layers::Gesture;

const LARGEST_COUNT: usize = 999;

#[derive(Default)]
pub(crate) struct Vim {
    pub(crate) is_normal: bool,
    /// The keys of a command that is not complete.
    pending: String,
    /// What was last deleted or yanked. Whole lines end in a line feed.
    register: (String, bool),
    /// The keys of the last change, and what was typed after them.
    last_change: (String, String),
}

/// A count, and what follows it.
fn counted(keys: &str) -> (Option<usize>, &str) {
    let rest = if keys.starts_with('0') { keys } else { keys.trim_start_matches(|c: char| c.is_ascii_digit()) };
    let digits = &keys[..keys.len() - rest.len()];
    ((!digits.is_empty()).then(|| digits.parse().unwrap_or(LARGEST_COUNT).min(LARGEST_COUNT)), rest)
}

impl Vim {
    /// In normal mode some keys stand for others, such as `k` for Up, which goes on into the history.
    pub(crate) fn translate<'a>(&self, gesture: Gesture<'a>) -> Gesture<'a> {
        match gesture {
            _ if !self.is_normal || !self.pending.is_empty() => gesture,
            Gesture::Type('j') => Gesture::Do(Action::Down),
            Gesture::Type('k') => Gesture::Do(Action::Up),
            Gesture::Do(Action::History) => Gesture::Do(Action::Redo),
            Gesture::Do(Action::Backspace) => Gesture::Do(Action::Left),
            _ => gesture,
        }
    }

    /// Whether it took the gesture. Esc is left to the app where there is no text, or no mode to leave.
    pub(crate) fn handle(&mut self, gesture: Gesture<'_>, field: &mut Field) -> bool {
        let buffer = &mut field.buffer;
        match gesture {
            Gesture::Do(Action::Stop) if !self.pending.is_empty() => self.pending.clear(),
            Gesture::Do(Action::Stop) if !self.is_normal && !buffer.text().is_empty() => self.leave_insert(buffer),
            Gesture::Type(key) if self.is_normal => {
                self.pending.push(key);
                let keys = std::mem::take(&mut self.pending);
                let revision = buffer.revision();
                if self.run(&keys, buffer).is_none() {
                    self.pending = keys;
                } else if (buffer.revision() != revision || !self.is_normal) && !matches!(counted(&keys).1, "u" | ".") {
                    self.last_change = (keys, String::new());
                }
                self.stay_on_text(buffer);
            }
            _ if self.is_normal => return false,
            other => {
                match other {
                    Gesture::Type(key) => self.last_change.1.push(key),
                    Gesture::Do(Action::Backspace) => drop(self.last_change.1.pop()),
                    _ => {}
                }
                return false;
            }
        }
        true
    }

    /// A new message begins in insert mode.
    pub(crate) fn begin_message(&mut self) {
        *self = Self { register: std::mem::take(&mut self.register), ..Self::default() };
    }

    fn leave_insert(&mut self, buffer: &mut TextBuffer) {
        self.is_normal = true;
        buffer.move_to(buffer.before(buffer.caret()).max(buffer.line().start));
    }

    /// In normal mode the caret is on a character, and not after the last.
    fn stay_on_text(&self, buffer: &mut TextBuffer) {
        let line = buffer.line();
        if self.is_normal && buffer.caret() == line.end && !line.is_empty() {
            buffer.move_to(buffer.before(line.end));
        }
    }

    /// `None` if the command needs more keys. An unknown one does nothing.
    fn run(&mut self, keys: &str, buffer: &mut TextBuffer) -> Option<()> {
        let (count, keys) = counted(keys);
        let (caret, line) = (buffer.caret(), buffer.line());
        let keys = match keys {
            "x" => "dl",
            "X" => "dh",
            "D" => "d$",
            "C" => "c$",
            "s" => "cl",
            "S" => "cc",
            "Y" => "yy",
            other => other,
        };
        let times = count.unwrap_or(1);
        let characters = caret..motions::motion(buffer, "l", count).map_or(caret, |(end, _)| end);
        match keys {
            _ if keys == "r" || motions::is_unfinished(keys) => return None,
            "i" => self.insert_at(caret, buffer),
            "a" => self.insert_at(buffer.after(caret).min(line.end), buffer),
            "I" => self.insert_at(motions::first_word(buffer, caret), buffer),
            "A" => self.insert_at(line.end, buffer),
            "o" | "O" => {
                let at = if keys == "o" { line.end } else { line.start };
                buffer.replace(at..at, "\n");
                self.insert_at(at + usize::from(keys == "o"), buffer);
            }
            "u" => (0..times).for_each(|_| buffer.undo()),
            "." => self.repeat(buffer),
            "p" | "P" => self.put(keys == "p", times, buffer),
            "J" if line.end < buffer.text().len() => {
                buffer.replace(line.end..motions::first_word(buffer, line.end + 1), " ");
                buffer.move_to(line.end);
            }
            "~" => {
                let swap = |c: char| {
                    if c.is_lowercase() { c.to_uppercase().to_string() } else { c.to_lowercase().to_string() }
                };
                let swapped: String = buffer.text()[characters.clone()].chars().map(swap).collect();
                buffer.replace(characters, &swapped);
            }
            _ if let Some(new) = keys.strip_prefix('r') => {
                let length = buffer.text()[characters.clone()].chars().count().min(times);
                buffer.replace(characters, &new.repeat(length));
                buffer.move_to(buffer.before(buffer.caret()).max(line.start));
            }
            _ if keys.starts_with(['d', 'c', 'y']) => return self.operate(keys, count, buffer),
            _ => buffer.move_to(motions::motion(buffer, keys, count).map_or(caret, |(to, _)| to)),
        }
        Some(())
    }

    fn insert_at(&mut self, offset: usize, buffer: &mut TextBuffer) {
        buffer.move_to(offset);
        self.is_normal = false;
    }

    fn repeat(&mut self, buffer: &mut TextBuffer) {
        let (keys, typed) = self.last_change.clone();
        if self.run(&keys, buffer).is_some() && !self.is_normal {
            buffer.replace(buffer.caret()..buffer.caret(), &typed);
            self.leave_insert(buffer);
        }
    }

    fn operate(&mut self, keys: &str, count: Option<usize>, buffer: &mut TextBuffer) -> Option<()> {
        let (operator, rest) = keys.split_at(1);
        let (own_count, target) = counted(rest);
        if motions::is_unfinished(target) || matches!(target, "i" | "a") {
            return None;
        }
        let count = count.zip(own_count).map(|(a, b)| (a * b).min(LARGEST_COUNT)).or(count).or(own_count);
        let Some((mut range, is_lines)) = span(buffer, operator, target, count) else { return Some(()) };
        if !range.is_empty() || is_lines {
            self.register = (buffer.text()[range.clone()].to_owned() + if is_lines { "\n" } else { "" }, is_lines);
        }
        match operator {
            "y" => buffer.move_to(if is_lines { buffer.caret() } else { range.start }),
            "c" => {
                buffer.replace(range, "");
                self.is_normal = false;
            }
            _ if is_lines => {
                if range.end < buffer.text().len() {
                    range.end += 1;
                } else {
                    range.start = range.start.saturating_sub(1);
                }
                buffer.replace(range, "");
                buffer.move_to(motions::first_word(buffer, buffer.caret()));
            }
            _ => drop(buffer.replace(range, "")),
        }
        Some(())
    }

    fn put(&self, after: bool, times: usize, buffer: &mut TextBuffer) {
        let (text, line) = (self.register.0.repeat(times), buffer.line());
        match (self.register.1, after) {
            _ if text.is_empty() => {}
            (true, true) => {
                buffer.replace(line.end..line.end, &format!("\n{}", &text[..text.len() - 1]));
                buffer.move_to(line.end + 1);
            }
            (true, false) => {
                buffer.replace(line.start..line.start, &text);
                buffer.move_to(line.start);
            }
            (false, _) => {
                let at = if after { buffer.after(buffer.caret()).min(line.end) } else { buffer.caret() };
                buffer.replace(at..at, &text);
                buffer.move_to(buffer.before(buffer.caret()));
            }
        }
    }
}

/// What an operator takes, and whether that is whole lines. Those are without their last line feed.
fn span(buffer: &TextBuffer, operator: &str, target: &str, count: Option<usize>) -> Option<(Range<usize>, bool)> {
    let caret = buffer.caret();
    let is_on_a_word = buffer.text()[caret..].starts_with(|c: char| !c.is_whitespace());
    let (to, reach) = match target {
        _ if target == operator => {
            let below =
                count.filter(|lines| *lines > 1).and_then(|lines| motions::motion(buffer, "j", Some(lines - 1)));
            below.unwrap_or((caret, Reach::Lines))
        }
        _ if target.starts_with(['i', 'a']) => return Some((motions::text_object(buffer, target)?, false)),
        // `cw` leaves the space after the word.
        "w" | "W" if operator == "c" && is_on_a_word => {
            let (next, _) = motions::motion(buffer, target, count)?;
            (caret + buffer.text()[caret..next].trim_end().len(), Reach::Exclusive)
        }
        "w" | "W" if count.is_none() => {
            (motions::motion(buffer, target, None)?.0.min(buffer.line().end), Reach::Exclusive)
        }
        _ => motions::motion(buffer, target, count)?,
    };
    let (start, end) = (caret.min(to), caret.max(to));
    Some(match reach {
        Reach::Exclusive => (start..end, false),
        Reach::Inclusive => (start..buffer.after(end), false),
        Reach::Lines => (buffer.line_at(start).start..buffer.line_at(end).end, true),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts in normal mode at the start of the text. `␛` is Esc.
    fn after(text: &str, keys: &str) -> String {
        let (mut field, mut vim) = (Field::default().holding(text), Vim { is_normal: true, ..Vim::default() });
        field.buffer.move_to(0);
        for key in keys.chars() {
            let gesture = vim.translate(if key == '␛' { Gesture::Do(Action::Stop) } else { Gesture::Type(key) });
            _ = vim.handle(gesture, &mut field) || field.handle(gesture);
        }
        field.text()
    }

    #[test]
    fn commands_do_what_they_do_in_vim() {
        for (text, keys, expected) in [
            ("one two three", "dw", "two three"),
            ("one two three", "2dw", "three"),
            ("one two three", "wcwsix␛w.", "one six six"),
            ("one two three", "$bD", "one two "),
            ("one two three", "wdaw", "one three"),
            ("a.b c", "dW", "c"),
            ("one two", "deP", "one two"),
            ("f(a, (b)) c", "faci(x␛", "f(x) c"),
            ("say \"hi there\" now", "di\"", "say \"\" now"),
            ("a,b,c", "d2f,", "c"),
            ("a\nb\nc", "jddp", "a\nc\nb"),
            ("a\nb\nc", "Gddgg2yyP", "a\nb\na\nb"),
            ("a\n  b", "J", "a b"),
            ("a", "ob␛Oc␛", "a\nc\nb"),
            ("漢字é", "lx~", "漢É"),
            ("abc", "2rxA!␛0xu", "xxc!"),
            ("abc", "d␛zx", "bc"),
        ] {
            assert_eq!(after(text, keys), expected, "{keys} on {text:?}");
        }
    }

    #[test]
    fn any_keys_can_be_undone() {
        let mut random = fastrand::Rng::with_seed(5);
        let keys: Vec<_> = "hjklwWbBeE0^$gGfFtTdcyxXDCsSiaIAoOJ~rpP.2(\"é␛␛␛".chars().collect();
        for _ in 0..2000 {
            let typed: String = (0..12).map(|_| keys[random.usize(..keys.len())]).collect();
            let text = "a (b \"é\u{301}\") 漢字\n\n  c.d ";
            let undone = after(text, &format!("{typed}␛␛"));
            if !undone.is_empty() {
                // The first step of undo is the text itself.
                assert_eq!(after(text, &format!("{typed}␛␛99u")), "", "{typed}");
            }
        }
    }
}
