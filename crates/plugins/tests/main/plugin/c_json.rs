//! The C SDK's JSON functions on seeded variants: they agree with serde_json, and no text makes them overrun.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use cxagent_testkit::fuzz::Fuzz;
use serde_json::{Value, json};

/// As in `json_probe.c`.
const DEEPEST: usize = 4;
const MOST_ITEMS: usize = 20;

fn start_probe(folder: &Path) -> Child {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let compile = |command: &mut Command| {
        let built = command.args(["-Wall", "-Wextra", "-Werror"]).current_dir(folder).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    };
    let sdk = root.join("templates/c/cxp");
    compile(Command::new("cc").args(["-c", "-Dmalloc=fenced_malloc", "-Dfree=fenced_free"]).arg(sdk.join("json.c")));
    compile(
        Command::new("cc")
            .args(["-o", "probe", "json.o", "-I"])
            .arg(&sdk)
            .arg(root.join("tests/main/plugin/json_probe.c")),
    );
    Command::new(folder.join("probe")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// What the probe should print for a value.
fn expected(value: Option<&Value>, depth: usize) -> Value {
    let Some(value) = value.filter(|_| depth <= DEEPEST) else { return Value::Null };
    let items = value.as_array().into_iter().flatten().take(MOST_ITEMS);
    let items: Vec<_> = items.map(|item| expected(Some(item), depth + 1)).collect();
    // A C string cannot hold NUL.
    let string = value.as_str().map(|text| text.replace('\0', "\u{fffd}"));
    let [a, b] = ["a", "b"].map(|key| expected(value.get(key), depth + 1));
    json!([string, value.as_f64(), value.as_bool(), items, a, b])
}

/// Readers of decimal numbers may differ in the last digit.
fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) => format!("{:.12e}", number.as_f64().unwrap()).into(),
        Value::Array(items) => items.iter().map(rounded).collect(),
        other => other.clone(),
    }
}

#[test]
fn any_text_is_read_within_its_bounds_and_valid_json_is_read_rightly() {
    let folder = tempfile::tempdir().unwrap();
    let mut probe = start_probe(folder.path());
    let mut input = probe.stdin.take().unwrap();
    let mut output = BufReader::new(probe.stdout.take().unwrap());
    let samples = [
        r#"{"c": {"]": "}\""}, "a": [1, -2.5e3, true, null, [false], "\u00e9\ud83e\udd80\n\u0000"], "b": "x\\"}"#,
        r#"["some words: a, b", "\/\b\f\r\t and more words", {"b": 0}]"#,
    ];
    let tokens =
        ["\"", "\\", "\\u", "\\ud800", "\\udc00", "\\u0041", "\\\"", "\\\\", ",", ":", " ", "1", "null,", "{},"];
    let mut compared = 0;
    Fuzz::new(samples).tokens(&tokens).nesting(&[("[", "]"), ("{\"c\":", "}")]).rounds(4000).text(|text| {
        let text = text.replace('\0', "");
        let text = text.trim();
        input.write_all(format!("{text}\0").as_bytes()).unwrap();
        let mut line = Vec::new();
        assert!(output.read_until(b'\n', &mut line).unwrap() > 0, "the probe crashed");
        let printed: Value = serde_json::from_slice(&line).unwrap();
        // Readers differ in which of two fields with one name they take.
        let repeats_a_key = ["\"a\"", "\"b\""].iter().any(|key| text.matches(key).count() > 1);
        if let Some(value) = serde_json::from_str::<Value>(text).ok().filter(|_| !repeats_a_key) {
            compared += 1;
            assert_eq!(rounded(&printed), rounded(&expected(Some(&value), 0)));
        }
    });
    drop(input);
    assert!(probe.wait().unwrap().success());
    assert!(compared >= 100, "only {compared} texts were JSON");
}
