//! Markdown with YAML front matter, as people write it. Each key is read by itself, so that a fault has a line and a
//! description may hold a colon.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// Keys whose value is prose, even where YAML would see a list, a map or a comment.
const PROSE_KEYS: [&str; 4] = ["description", "argumenthint", "whentouse", "compatibility"];
/// Keys that only describe a file, so that nothing is lost when they are not read.
const DESCRIPTIVE_KEYS: [&str; 12] = [
    "license", "metadata", "version", "author", "authors", "tags", "keywords", "category", "origin", "title", "color",
    "name",
];
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// A parsed file. Every message from it begins with the file and the line.
pub(crate) struct Page {
    pub(crate) path: PathBuf,
    /// The whole file.
    pub(crate) source: String,
    pub(crate) body: String,
    fields: Vec<Field>,
}

struct Field {
    key: String,
    line: usize,
    value: Result<Value, String>,
}

impl Page {
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        let text = cxagent_os::read_settings_text(path).map_err(|error| match error.to_string() {
            error if error.contains(&*path.to_string_lossy()) => format!("{error}."),
            error => format!("{}:1: {error}.", path.display()),
        })?;
        Self::parse(path, &text)
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let source = text.replace("\r\n", "\n").replace('\r', "\n");
        let fault = |line: usize, what: &str| format!("{}:{line}: {what}", path.display());
        let mut lines = (1..).zip(source.lines()).skip_while(|(_, line)| line.trim().is_empty()).peekable();
        let mut front = Vec::new();
        if let Some((opening, _)) = lines.next_if(|(_, line)| line.trim() == "---") {
            loop {
                let unclosed = || fault(opening, "The front matter has no closing line. Add --- after its last key.");
                match lines.next().ok_or_else(unclosed)? {
                    (_, line) if matches!(line.trim_end(), "---" | "...") => break,
                    (number, line) => front.push((number, line.trim_end())),
                }
            }
        }
        let blocks =
            blocks(&front).map_err(|line| fault(line, "This line must be `key: value`, or be indented under one."))?;
        let body = lines.map(|(_, line)| line).collect::<Vec<_>>().join("\n").trim().to_owned();
        let fields = blocks.iter().filter_map(|(line, block)| read_field(*line, block)).collect();
        Ok(Self { path: path.into(), body, fields, source })
    }

    /// A page that was given as JSON, as `--agents` takes it.
    pub(crate) fn from_json(path: &Path, json: &Value, body_key: &str) -> Self {
        let fields = json.as_object().into_iter().flatten().filter(|(key, _)| *key != body_key);
        let fields = fields.map(|(key, value)| Field { key: key.clone(), line: 1, value: Ok(value.clone()) }).collect();
        let body = json[body_key].as_str().unwrap_or_default().trim().to_owned();
        Self { path: path.into(), source: format!("{json:#}"), body, fields }
    }

    /// Its keys that are neither among `read` nor merely descriptive.
    pub(crate) fn keys_beside(&self, read: &[&str]) -> Vec<String> {
        let is_known = |key: &String| read.iter().chain(&DESCRIPTIVE_KEYS).any(|known| plain(known) == plain(key));
        self.fields.iter().map(|field| field.key.clone()).filter(|key| !is_known(key)).collect()
    }

    /// A list of globs, or text with commas between them. YAML would take a leading `*` for an alias.
    pub(crate) fn globs(&self, key: &str) -> Result<Vec<String>, String> {
        let texts = match self.value(key)? {
            None => Vec::new(),
            Some(Value::Array(items)) => items.iter().map(scalar_text).collect(),
            Some(value) => vec![scalar_text(value).replace(" - ", ",")],
        };
        let mut depth = 0_u32;
        let mut separates = |c: char| {
            depth = if c == '{' { depth + 1 } else { depth.saturating_sub((c == '}').into()) };
            depth == 0 && c == ','
        };
        let mut globs = Vec::new();
        for text in &texts {
            let parts =
                text.split(&mut separates).map(|glob| glob.trim().trim_start_matches("- ").trim_matches(QUOTES));
            globs.extend(parts.filter(|glob| !glob.is_empty()).map(String::from));
        }
        Ok(globs)
    }
    /// The line of what looks like front matter, in a file that does not begin with any.
    pub(crate) fn misplaced_front_matter(&self) -> Option<usize> {
        let mut lines = self.source.lines().zip(self.source.lines().skip(1));
        let opens = |(line, next): (&str, &str)| line.trim().starts_with("---") && key_of(next).is_some();
        self.fields.is_empty().then(|| lines.position(opens))?.map(|index| index + 1)
    }

    /// `message`, after the file and the line of `key`.
    pub(crate) fn at(&self, key: &str, message: &str) -> String {
        format!("{}:{}: {message}", self.path.display(), self.field(key).map_or(1, |field| field.line))
    }

    /// The value of a key in any letter case, with or without `-` and `_`. An empty one counts as absent.
    pub(crate) fn value(&self, key: &str) -> Result<Option<&Value>, String> {
        match self.field(key).map(|field| &field.value) {
            Some(Err(problem)) => Err(self.at(key, &format!("{key} is not valid YAML: {problem}"))),
            Some(Ok(value)) if !value.is_null() => Ok(Some(value)),
            _ => Ok(None),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Result<Option<String>, String> {
        match self.value(key)? {
            Some(Value::Array(_) | Value::Object(_)) => Err(self.at(key, &format!("{key} must be text."))),
            value => Ok(value.map(scalar_text).filter(|text| !text.is_empty())),
        }
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        match self.text(key)?.map(|text| text.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "y" | "on" | "1") => Ok(Some(true)),
            Some("false" | "no" | "n" | "off" | "0") => Ok(Some(false)),
            Some(_) => Err(self.at(key, &format!("{key} must be true or false."))),
        }
    }

    /// A YAML list, or text split at commas and spaces outside parentheses.
    pub(crate) fn list(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        let texts = match self.value(key)? {
            None => return Ok(None),
            Some(Value::Object(_)) => return Err(self.at(key, &format!("{key} must be a list of names."))),
            Some(Value::Array(items)) => items.iter().map(scalar_text).collect(),
            Some(value) => vec![scalar_text(value)],
        };
        let mut depth = 0_u32;
        let mut separates = |c: char| {
            depth = if c == '(' { depth + 1 } else { depth.saturating_sub((c == ')').into()) };
            depth == 0 && (matches!(c, ',' | '，' | '、') || c.is_whitespace())
        };
        let mut names = Vec::new();
        for text in &texts {
            names.extend(text.split(&mut separates).map(|name| name.trim_matches(QUOTES).to_owned()));
        }
        names.retain(|name| !name.is_empty() && name != "-");
        Ok(Some(names))
    }

    fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().rfind(|field| plain(&field.key) == plain(key))
    }
}

fn plain(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn is_prose(key: &str) -> bool {
    PROSE_KEYS.contains(&plain(key).as_str())
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_name = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    (is_name && !rest.starts_with("//")).then_some((key, rest))
}

/// Each key's first line number and its lines. The error is the number of a line that belongs to no key.
///
/// People paste descriptions of several lines without indenting them. The examples in those have lines such as
/// `user: …`, which are no keys.
fn blocks(front: &[(usize, &str)]) -> Result<Vec<(usize, String)>, usize> {
    let first = front.iter().find(|(_, line)| key_of(line.trim_start()).is_some()).map_or("", |(_, line)| line);
    let margin = &first[..first.len() - first.trim_start().len()];
    let examples_end = front.iter().rfind(|(_, line)| line.contains("</example>")).map_or(0, |(number, _)| *number);
    let (mut blocks, mut in_prose, mut in_example) = (Vec::<(usize, String)>::new(), false, false);
    for &(number, line) in front {
        let line = line.strip_prefix(margin).unwrap_or(line);
        let continues = in_prose || line.is_empty() || line.starts_with([' ', '\t', '-', ']', '}']);
        match (key_of(line).filter(|_| !in_example), blocks.last_mut()) {
            _ if line.starts_with('#') && !in_example => {}
            (Some((key, _)), _) => {
                in_prose = is_prose(key);
                blocks.push((number, line.into()));
            }
            // An item without the space after its dash.
            (None, Some((_, block))) if !in_prose && let Some(item) = line.trim_start().strip_prefix('-') => {
                block.extend(["\n", &line[..line.len() - item.len()], " ", item.trim_start()]);
            }
            (None, Some((_, block))) if continues => block.extend(["\n", line]),
            (None, None) if line.is_empty() || line.trim_start().starts_with('#') => {}
            _ => return Err(number),
        }
        let (opened, closed) = (line.rfind("<example>"), line.rfind("</example>"));
        in_example = in_prose && number < examples_end && if opened == closed { in_example } else { opened > closed };
    }
    Ok(blocks)
}

fn read_field(line: usize, block: &str) -> Option<Field> {
    let (key, written) = key_of(block)?;
    let as_written = || Value::from(written.split_whitespace().collect::<Vec<_>>().join(" "));
    let opening = written.trim_start().chars().next().unwrap_or(' ');
    let value = if is_prose(key) && !"\"'|>".contains(opening) {
        Ok(as_written())
    } else {
        match serde_saphyr::from_str::<Value>(&format!("value: {}\n", written.replace("\n\t", "\n  "))) {
            Ok(mut parsed) => Ok(match parsed.get_mut("value").map(Value::take).unwrap_or_default() {
                // A model may be named `4.10`, and an agent `no`.
                Value::Number(_) | Value::Bool(_) => written
                    .lines()
                    .find_map(|line| line.split_whitespace().next().filter(|it| !it.starts_with('#')))
                    .into(),
                value => value,
            }),
            Err(_) if is_prose(key) || !"\"'[{".contains(opening) => Ok(as_written()),
            Err(_) if opening == '"' || opening == '\'' => match written.matches(opening).count() % 2 {
                0 => Ok(as_written()),
                _ => Err("close its quote.".into()),
            },
            Err(_) => Err("close its bracket, and put commas between its items.".into()),
        }
    };
    Some(Field { key: key.into(), line, value })
}

fn scalar_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(front: &str) -> Result<Page, String> {
        Page::parse(
            Path::new("a.md"),
            &format!("\n--- \r\n{}\r\n---\r\n\r\nThe body.\r\n", front.replace('\n', "\r\n")),
        )
    }

    #[test]
    fn descriptions_are_read_as_people_write_them() {
        for (written, meant) in [
            ("Use when: a test fails, as in #12", "Use when: a test fails, as in #12"),
            ("\"Quoted: \\\"so\\\"\"", "Quoted: \"so\""),
            ("\"Deep\" reviews: slow", "\"Deep\" reviews: slow"),
            (">-\n  Folded\n  lines", "Folded lines"),
            ("[beta] First line\n  second: line\n<example> third", "[beta] First line second: line <example> third"),
            ("See\nhttps://example.com/a", "See https://example.com/a"),
            (
                "Examples:\n\n<example>\nContext: a\nuser: \"b\"\n<commentary>\nc\n</commentary>\n</example>",
                "Examples: <example> Context: a user: \"b\" <commentary> c </commentary> </example>",
            ),
        ] {
            let page = page(&format!("description: {written}\nmodel: x")).unwrap();
            assert_eq!(page.text("description").unwrap().unwrap(), meant);
            assert_eq!((page.text("model").unwrap().unwrap().as_str(), page.body.as_str()), ("x", "The body."));
        }
    }

    #[test]
    fn lists_come_in_every_form() {
        for written in [
            "a, b(x y)",
            "a b(x y) # why",
            "[a, \"b(x y)\"]",
            "\n- a\n- b(x y)",
            "\n\t- a\n\t- b(x y)",
            "\"a\", \"b(x y)\"",
            "\n-a\n-b(x y)",
            "\n  - a\n- b(x y)",
            "“a，b(x y)”",
        ] {
            let names = page(&format!("Allowed_Tools: {written}")).unwrap().list("allowed-tools");
            assert_eq!(names.unwrap().unwrap(), ["a", "b(x y)"], "{written}");
        }
        assert_eq!(page("tools: *").unwrap().list("tools").unwrap().unwrap(), ["*"]);
    }

    #[test]
    fn a_fault_has_its_line() {
        assert!(page("name: a\ntools: [a, b").unwrap().list("tools").unwrap_err().starts_with("a.md:4: tools is not"));
        assert!(page("name: a\njust words").err().unwrap().starts_with("a.md:4: This line"));
        assert!(Page::parse(Path::new("a.md"), "---\nname: a\n").err().unwrap().starts_with("a.md:1: The front"));
    }

    #[test]
    fn a_value_is_the_same_however_its_key_is_spelt_or_indented() {
        for (front, key, meant) in [
            ("Description: Fix #12", "description", "Fix #12"),
            ("argument_hint: [file]", "argument-hint", "[file]"),
            ("when_to_use: [beta] After #12", "when_to_use", "[beta] After #12"),
            ("  # why\n  name: a\n  model: b", "model", "b"),
            ("model: 4.10 # why", "model", "4.10"),
            ("name: no", "name", "no"),
        ] {
            assert_eq!(page(front).unwrap().text(key).unwrap().unwrap(), meant, "{front}");
        }
    }
}
