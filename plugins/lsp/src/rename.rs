//! A server's answer to a rename, as a patch. The host applies it, so it passes the gate and can be undone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::{Output, Result};
use serde_json::Value;
use similar::TextDiff;

use crate::folder;
use crate::position::{self, path_of};
use crate::report::number;

const NOTHING: &str = "The language server found nothing to rename there. Give a line where the symbol is declared.";

/// `answer` is a `WorkspaceEdit`.
pub(crate) fn output(answer: &Value, folder: &Path) -> Result<Output> {
    let files = edits_by_file(answer)?;
    let mut patch = String::new();
    for (file, edits) in &files {
        let name = file.strip_prefix(folder).unwrap_or(file).display();
        if !folder::is_open(folder, file) {
            return Err(format!(
                "Nothing was renamed: it would change {name}, which is hidden or outside the working folder."
            )
            .into());
        }
        let before = position::read(file).ok_or_else(|| format!("Nothing was renamed: {name} cannot be read."))?;
        let after = apply(&before, edits)
            .ok_or_else(|| format!("Nothing was renamed: the server's changes do not fit {name}. Call again."))?;
        let [before, after] = [before, after].map(|text| text.replace("\r\n", "\n"));
        let (old, new) = (format!("a/{name}"), format!("b/{name}"));
        patch += &TextDiff::from_lines(&before, &after).unified_diff().header(&old, &new).to_string();
    }
    if patch.is_empty() {
        return Err(NOTHING.into());
    }
    let places: usize = files.values().map(Vec::len).sum();
    let summary = format!("{places} place{}", if places == 1 { "" } else { "s" });
    Ok(Output::text(format!("Nothing was changed yet. This patch does the rename:\n{patch}"))
        .patch(patch)
        .summary(summary))
}

fn edits_by_file(answer: &Value) -> Result<BTreeMap<PathBuf, Vec<&Value>>> {
    let mut lists = Vec::new();
    if let Some(changes) = answer["documentChanges"].as_array() {
        if changes.iter().any(|change| change["kind"].is_string()) {
            return Err(
                "Nothing was renamed: it would also move a file. Move that with apply_patch, and edit its users."
                    .into(),
            );
        }
        lists.extend(changes.iter().map(|change| (change["textDocument"]["uri"].clone(), &change["edits"])));
    } else if let Some(changes) = answer["changes"].as_object() {
        lists.extend(changes.iter().map(|(uri, edits)| (uri.as_str().into(), edits)));
    }
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (uri, edits) in lists {
        let file =
            path_of(&uri).ok_or_else(|| format!("Nothing was renamed: it would change {uri}, which is no file."))?;
        files.entry(file).or_default().extend(edits.as_array().into_iter().flatten());
    }
    Ok(files)
}

/// `None` if the edits overlap, or lie outside the text.
fn apply(text: &str, edits: &[&Value]) -> Option<String> {
    // To a server, a lone carriage return ends a line too.
    let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    let starts: Vec<_> = std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect();
    let offset = |position: &Value| {
        let start = *starts.get(position["line"].as_u64()? as usize)?;
        let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
        let before = position::column(line, number(&position["character"])) - 1;
        Some(start + line.chars().take(before).map(char::len_utf8).sum::<usize>())
    };
    let span = |edit: &&'_ Value| {
        Some((offset(&edit["range"]["start"])?, offset(&edit["range"]["end"])?, edit["newText"].as_str()?.to_owned()))
    };
    let mut spans = edits.iter().map(span).collect::<Option<Vec<_>>>()?;
    spans.sort_by_key(|(start, end, _)| (*start, *end));
    spans.dedup();
    let mut result = String::new();
    let mut done = 0;
    for (start, end, new) in spans {
        text.get(start..end)?;
        result.extend([text.get(done..start)?, &new]);
        done = end;
    }
    Some(result + &text[done..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn lines_are_counted_as_a_server_counts_them() {
        let range = json!({"start": {"line": 2, "character": 0}, "end": {"line": 2, "character": 3}});
        let renamed = super::apply("a\rb\r\nold\nend\n", &[&json!({"range": range, "newText": "new"})]);
        assert_eq!(renamed.unwrap(), "a\rb\r\nnew\nend\n");
    }
}
