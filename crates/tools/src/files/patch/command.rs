//! `apply_patch` typed as a shell command, as models that were trained on Codex do.

use serde_json::{Map, Value};

const NAMES: [&str; 2] = ["apply_patch", "applypatch"];

#[derive(Debug, Default, PartialEq)]
struct TypedPatch {
    /// From a `cd` before it.
    folder: Option<String>,
    patch: String,
    /// The commands after it.
    rest: String,
}

/// The arguments for `apply_patch`, if those of a shell tool ask for it.
pub(super) fn translate(arguments: &Value) -> Option<Value> {
    let (key, command) = ["command", "cmd"].into_iter().find_map(|key| Some((key, arguments.get(key)?)))?;
    let typed = match command {
        Value::String(script) => in_script(script, true)?,
        Value::Array(words) => in_words(&words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?, true)?,
        _ => return None,
    };
    let mut fields: Map<_, _> = arguments.as_object()?.clone();
    // They say how to run a command, and mean nothing for an edit.
    fields.retain(|name, _| {
        name != key && !["description", "timeout", "timeout_ms", "timeout_seconds"].contains(&name.as_str())
    });
    fields.insert("input".into(), typed.patch.into());
    fields.extend(typed.folder.map(|folder| ("cd".into(), folder.into())));
    fields.extend((!typed.rest.is_empty()).then(|| ("later_commands".into(), typed.rest.into())));
    Some(fields.into())
}

fn in_words(words: &[&str], may_nest: bool) -> Option<TypedPatch> {
    match words {
        [name, patch] if NAMES.contains(name) => Some(TypedPatch { patch: (*patch).into(), ..TypedPatch::default() }),
        ["cd", folder, "&&", rest @ ..] if may_nest => {
            Some(TypedPatch { folder: Some((*folder).into()), ..in_words(rest, false)? })
        }
        [script] | [_, "-c" | "-lc", script] if may_nest && (words.len() == 1 || words[0].ends_with("sh")) => {
            in_script(script, false)
        }
        _ => None,
    }
}

fn in_script(script: &str, may_nest: bool) -> Option<TypedPatch> {
    let script = script.trim_start();
    let (first_line, body) = script.split_once('\n')?;
    if !NAMES.iter().any(|name| first_line.contains(name)) {
        return None;
    }
    in_here_document(first_line, body).or_else(|| {
        let words = shell_words::split(script).ok().filter(|words| words.len() > 1)?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        in_words(&words, may_nest || words[0] == "cd")
    })
}

/// The text is taken as it stands even if the delimiter has no quotes, since no patch means `$` to be expanded.
fn in_here_document(first_line: &str, body: &str) -> Option<TypedPatch> {
    let (before, after) = first_line.split_once("<<")?;
    let [before, after] = [before, after.trim_start_matches('-')].map(|part| shell_words::split(part).ok());
    let (before, after) = before.zip(after)?;
    let [before, after] = [&before, &after].map(|words| words.iter().map(String::as_str).collect::<Vec<_>>());
    let (folder, program) = match before[..] {
        ["cd", folder, "&&", program] => (Some(folder.to_owned()), program),
        [program] => (None, program),
        _ => return None,
    };
    let (delimiter, same_line) = match &after[..] {
        [delimiter, "|", name, rest @ ..] if program == "cat" && NAMES.contains(name) => (delimiter, rest),
        [delimiter, rest @ ..] if NAMES.contains(&program) => (delimiter, rest),
        _ => return None,
    };
    let mut lines = body.split_inclusive('\n');
    let patch = lines.by_ref().take_while(|line| line.trim_end() != *delimiter).collect();
    let rest = format!("{}\n{}", same_line.join(" "), lines.collect::<String>());
    Some(TypedPatch { folder, patch, rest: rest.trim().into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_way_of_typing_it_is_recognised() {
        for (command, wanted) in [
            (json!("apply_patch <<'EOF'\n$a\nEOF\n"), json!({"input": "$a\n"})),
            (json!("cd 'a b' && applypatch << \"END\"\nx\nEND"), json!({"input": "x\n", "cd": "a b"})),
            (json!("cat <<EOF | apply_patch\nx\nEOF\nmake"), json!({"input": "x\n", "later_commands": "make"})),
            (json!("apply_patch 'it'\\''s\nx'"), json!({"input": "it's\nx"})),
            (json!("bash -lc 'apply_patch <<EOF\nx\nEOF'"), json!({"input": "x\n"})),
            (json!(["apply_patch", "x"]), json!({"input": "x"})),
            (json!(["bash", "-lc", "cd a && apply_patch 'x\ny'"]), json!({"input": "x\ny", "cd": "a"})),
        ] {
            assert_eq!(translate(&json!({"command": command, "description": "Fix it"})), Some(wanted), "{command}");
        }
    }

    #[test]
    fn a_command_that_only_names_it_stays_a_command() {
        for command in ["grep -r apply_patch .\nls", "cat > apply_patch <<EOF\nx\nEOF", "ls\napply_patch <<EOF\nx\nEOF"]
        {
            assert_eq!(translate(&json!({"command": command})), None, "{command}");
        }
    }
}
