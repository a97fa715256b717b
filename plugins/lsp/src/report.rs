//! A server's answers as lines of `path:line:column`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::Output;
use serde_json::Value;

use crate::folder;
use crate::position::{self, path_of};

const MOST_LINES: usize = 200;
const KINDS: &str = "symbol file module namespace package class method property field constructor enum interface \
    function variable constant string number boolean array object key null variant struct event operator type";

/// Writes lines about the files of one working folder.
pub(crate) struct Report {
    folder: PathBuf,
    texts: HashMap<PathBuf, Vec<String>>,
    lines: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), texts: HashMap::new(), lines: Vec::new(), notes: Vec::new() }
    }

    pub(crate) fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Adds a `Location`, or a list of them or of `LocationLink`s.
    pub(crate) fn locations(&mut self, answer: &Value) {
        let all = answer.as_array().map_or(std::slice::from_ref(answer), Vec::as_slice);
        let place = |location: &Value| {
            let uri = location.get("targetUri").or(location.get("uri"))?;
            let path = path_of(uri).or_else(|| uri.as_str().map(PathBuf::from))?;
            Some((path, start(location.get("targetSelectionRange").unwrap_or(&location["range"]))))
        };
        let mut places: Vec<_> = all.iter().filter_map(place).collect();
        places.sort();
        places.dedup();
        for (path, start) in places {
            let (place, text) = self.place(&path, start);
            self.lines.push(text.map_or(place.clone(), |text| format!("{place}: {text}")));
        }
    }

    /// Adds a file's symbols, nested or flat. What is local to a function is left out.
    pub(crate) fn outline(&mut self, answer: &Value, depth: usize) {
        let range = |symbol: &Value| symbol.get("range").unwrap_or(&symbol["location"]["range"]).clone();
        let mut symbols: Vec<&Value> = answer.as_array().into_iter().flatten().collect();
        symbols.sort_by_key(|symbol| start(&range(symbol)));
        for symbol in symbols {
            // The line of the name is the one that the other tools take.
            let first = start(symbol.get("selectionRange").unwrap_or(&range(symbol))).0 + 1;
            let last = number(&range(symbol)["end"]["line"]) + 1;
            let lines = if last > first { format!("{first}-{last}") } else { first.to_string() };
            self.lines.push(format!("{}{lines} {}", "  ".repeat(depth), title(symbol)));
            if !matches!(kind(symbol), "function" | "method" | "constructor") {
                self.outline(&symbol["children"], depth + 1);
            }
        }
    }

    /// Adds the symbols that are the project's own.
    pub(crate) fn matches(&mut self, answer: &Value) {
        for symbol in answer.as_array().into_iter().flatten() {
            let location = &symbol["location"];
            if let Some(path) = path_of(&location["uri"]).filter(|path| self.may_show(path)) {
                let (place, _) = self.place(&path, start(&location["range"]));
                self.lines.push(format!("{place}: {}", title(symbol)));
            }
        }
    }

    /// Adds errors, then warnings. Hints are an editor's decorations.
    pub(crate) fn problems(&mut self, file: &Path, mut problems: Vec<Value>) {
        let severity = |problem: &Value| problem["severity"].as_u64().unwrap_or(1);
        problems.sort_by_key(|problem| (severity(problem), start(&problem["range"])));
        for problem in problems {
            let level = match severity(&problem) {
                ..=1 => "error",
                2 => "warning",
                3 => "note",
                _ => continue,
            };
            let line = format!("{}: {level}: {}", self.place(file, start(&problem["range"])).0, describe(&problem));
            if self.lines.last() != Some(&line) {
                self.lines.push(line);
            }
        }
    }

    pub(crate) fn may_show(&self, path: &Path) -> bool {
        folder::is_open(&self.folder, path)
    }

    pub(crate) fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.folder).unwrap_or(path).display().to_string()
    }

    pub(crate) fn finish(mut self, noun: &str, if_empty: &str) -> Output {
        let count = self.lines.len();
        self.lines.truncate(MOST_LINES);
        if count == 0 {
            self.lines.push(if_empty.to_owned());
        } else if count > MOST_LINES {
            self.lines.push(format!("and {} more", count - MOST_LINES));
        }
        let summary = format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        Output::text([self.lines, self.notes].concat().join("\n")).summary(summary)
    }

    /// `path:line:column`, and that line if the file is one that may be read unasked.
    fn place(&mut self, path: &Path, (line, units): (usize, usize)) -> (String, Option<String>) {
        let name = self.name(path);
        let lines = self.texts.entry(path.to_owned()).or_insert_with(|| {
            let text = folder::is_open(&self.folder, path).then(|| position::read(path)).flatten();
            text.unwrap_or_default().lines().map(str::to_owned).collect()
        });
        let text = lines.get(line);
        let column = text.map_or(units + 1, |text| position::column(text, units));
        (format!("{name}:{}:{column}", line + 1), text.map(|text| position::clipped(text)))
    }
}

/// A diagnostic's message on one line, with its code.
pub(crate) fn describe(problem: &Value) -> String {
    let words = problem["message"].as_str().unwrap_or_default().split_whitespace();
    let message: String = words.collect::<Vec<_>>().join(" ").chars().take(500).collect();
    match &problem["code"] {
        Value::String(code) => format!("{message} [{code}]"),
        Value::Number(code) => format!("{message} [{code}]"),
        _ => message,
    }
}

pub(crate) fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0).min(i32::MAX as u64) as usize
}

pub(crate) fn start(range: &Value) -> (usize, usize) {
    (number(&range["start"]["line"]), number(&range["start"]["character"]))
}

fn kind(symbol: &Value) -> &'static str {
    KINDS.split_whitespace().nth(number(&symbol["kind"])).unwrap_or("symbol")
}

fn title(symbol: &Value) -> String {
    let container = symbol["containerName"].as_str().filter(|name| !name.is_empty());
    let name = position::clipped(symbol["name"].as_str().unwrap_or_default());
    format!("{} {name}{}", kind(symbol), container.map(|name| format!(" in {name}")).unwrap_or_default())
}
