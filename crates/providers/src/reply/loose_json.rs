//! Reads the almost-JSON that models write: raw line breaks in strings, single quotes, bare keys, trailing commas,
//! comments, Python's literals and unknown escapes. It never supplies a missing end, nor guesses where a string stops.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) enum JsonError {
    /// The text stops inside the value.
    Truncated,
    Invalid(String),
}

/// The value at the start of `text`, and what follows it.
pub(crate) fn prefix(text: &str) -> Result<(Value, &str), JsonError> {
    let mut reader = Reader { rest: text };
    Ok((reader.value(0)?, reader.rest))
}

pub(crate) fn whole(text: &str) -> Result<Value, JsonError> {
    match prefix(text)? {
        (value, rest) if rest.trim().is_empty() => Ok(value),
        (_, rest) => Err(Reader { rest }.expected("the end")),
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn expected(&self, what: &str) -> JsonError {
        match self.rest.trim() {
            "" => JsonError::Truncated,
            rest => JsonError::Invalid(format!("expected {what} at `{}`", rest.chars().take(24).collect::<String>())),
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let Some(end) = [("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| self.rest.starts_with(start)) else {
                return;
            };
            self.rest = self.rest[2..].split_once(end.1).map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, c: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Value, JsonError> {
        if depth > MAX_DEPTH {
            return Err(JsonError::Invalid("it is nested too deeply".into()));
        }
        if self.eat('{') {
            let mut fields = Map::new();
            self.list('}', |reader| {
                let key = reader.key()?;
                fields.insert(key, reader.value(depth + 1)?);
                Ok(())
            })?;
            return Ok(fields.into());
        }
        if self.eat('[') {
            let mut items = Vec::new();
            self.list(']', |reader| reader.value(depth + 1).map(|item| items.push(item)))?;
            return Ok(items.into());
        }
        if let Some(text) = self.quoted() {
            return text.map(Value::from);
        }
        let before = self.rest;
        match self.word() {
            "true" | "True" => Ok(true.into()),
            "false" | "False" => Ok(false.into()),
            "null" | "None" => Ok(Value::Null),
            _ if self.rest.is_empty() && depth > 0 => Err(JsonError::Truncated),
            number => number.parse().map(Value::Number).map_err(|_| Reader { rest: before }.expected("a value")),
        }
    }

    fn list(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Result<(), JsonError>) -> Result<(), JsonError> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(',') && !self.rest.starts_with(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    fn key(&mut self) -> Result<String, JsonError> {
        let key = match self.quoted() {
            Some(key) => key?,
            None => {
                Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))?.to_owned()
            }
        };
        if self.eat(':') { Ok(key) } else { Err(self.expected("`:`")) }
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_-+.".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        word
    }

    fn quoted(&mut self) -> Option<Result<String, JsonError>> {
        let quote = ['"', '\''].into_iter().find(|quote| self.eat(*quote))?;
        Some(self.string(quote).ok_or(JsonError::Truncated))
    }

    fn string(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find([quote, '\\'])?);
            text.push_str(plain);
            self.rest = &rest[1..];
            if rest.starts_with(quote) {
                return Some(text);
            }
            let escaped = match self.rest.chars().next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'b' => '\u{8}',
                'f' => '\u{c}',
                c @ ('"' | '\\' | '/') => c,
                '\'' if quote == '\'' => '\'',
                _ => {
                    // `\d` in a pattern or `\U` in a path: the backslash was meant.
                    text.push(self.unicode_escape().unwrap_or('\\'));
                    continue;
                }
            };
            text.push(escaped);
            self.rest = &self.rest[1..];
        }
    }

    fn unicode_escape(&mut self) -> Option<char> {
        let unit = |text: &str| u16::from_str_radix(text.get(..4).filter(|hex| !hex.starts_with('+'))?, 16).ok();
        let first = unit(self.rest.strip_prefix('u')?)?;
        self.rest = &self.rest[5..];
        let second = self.rest.strip_prefix("\\u").and_then(unit);
        let decoded =
            char::decode_utf16([first].into_iter().chain(second)).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
        if decoded.len_utf16() == 2 {
            self.rest = &self.rest[6..];
        }
        Some(decoded)
    }
}
