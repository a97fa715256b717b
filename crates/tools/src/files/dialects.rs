//! The forms in which other agents' editing tools take their arguments.

use serde_json::{Map, Value, json};

const TEXT_EDITOR_NAMES: [&str; 4] =
    ["str_replace_based_edit_tool", "str_replace_editor", "text_editor", "file_editor"];

/// Anthropic's text editor is one tool with several commands. This gives the command and the other arguments.
pub(super) fn text_editor_call<'a>(name: &str, arguments: &'a Value) -> Option<(&'a str, Map<String, Value>)> {
    let command = arguments["command"].as_str().filter(|_| TEXT_EDITOR_NAMES.contains(&name))?;
    let mut fields = arguments.as_object()?.clone();
    fields.shift_remove("command");
    Some((command, fields))
}

/// The edits in a text of SEARCH and REPLACE blocks, as Cline and Aider write them. The error is for the model.
pub(super) fn search_and_replace_blocks(text: &str) -> Result<Vec<Value>, String> {
    let is_mark = |line: &str, signs: &[char], word: &str| {
        let rest = line.trim_end().trim_start_matches(signs);
        line.trim_end().len() - rest.len() >= 3 && rest.trim().trim_end_matches('>') == word
    };
    let mut edits = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line.trim().is_empty() || line.starts_with("```") {
            continue;
        }
        let mut until = |signs: &[char], word: &str| {
            let mut block = Vec::new();
            loop {
                match lines.next()? {
                    line if is_mark(line, signs, word) => return Some(block),
                    line => block.push(line),
                }
            }
        };
        let block = is_mark(line, &['-', '<'], "SEARCH").then(|| until(&['='], "").zip(until(&['+', '>'], "REPLACE")));
        let Some((old, new)) = block.flatten() else {
            return Err(format!(
                "Nothing was changed: block {} of `diff` is not a whole SEARCH and REPLACE block. \
                 Give old_string and new_string in its place.",
                edits.len() + 1
            ));
        };
        // Lines that are removed take their line break with them.
        let ending = if new.is_empty() && !old.is_empty() { "\n" } else { "" };
        edits.push(json!({"old_string": old.join("\n") + ending, "new_string": new.join("\n")}));
    }
    Ok(edits)
}
