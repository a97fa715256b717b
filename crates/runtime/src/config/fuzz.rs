//! Seeded variants of a config, through the reader, the placeholders and the writer.

use std::fs;
use std::path::Path;

use cxagent_testkit::fuzz::Fuzz;
use serde_json::json;

use super::placeholders::expand;
use super::{Config, Document, changed};

const SAMPLES: [&str; 3] = [
    r#"{
  // mine
  "providers": {
    "a": {"kind": "anthropic", "baseUrl": "http://127.0.0.1:1/v1?x=1", "apiKey": "${CXAGENT_NEVER_SET:-k}",
          "contextWindow": 32768, "extraHeaders": {"X": "y"}, "price": {"input": 0.5}, "thinkingLevels": ["low"]},
  },
  "defaultProvider": "a", /* and */ "theme": "dark",
}"#,
    r#"{"orchestrator": {"maxTurns": 30, "contextCompressThreshold": "70%"}, "llmAgent": {"tools": "all, -Bash"},
"permissions": {"allow": ["Bash(git log:*)", "plugin a tool b(c)"], "deny": ["Read(~/é/**)", "web_fetch(*.a.b)"]},
"sandbox": {"enabled": true, "hidden": ["~/x", "y"]}, "passEnv": ["A"]}"#,
    "{theme: 'x',\r\n'//': [null, 0x10, +1.5e3]}\r\n",
];
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\"", "'", ",", ":", "//", "/*", "*/", "\\", "\\u", "\\ud800", "null", "true", "1e999", "NaN", "-0x", "%", "${", "*",
    "(", ")", "\"theme\": 1,", "\"providers\":", "“",
];

#[test]
fn any_config_is_read_or_refused_with_its_line() {
    Fuzz::new(SAMPLES).tokens(TOKENS).nesting(&[("[", "]"), ("{\"a\":", "}")]).rounds(3_000).text(|text| {
        let read = Document::parse(Path::new("config.json"), text).and_then(|it| Config::read(it, Path::new("/")));
        for said in read.map_or_else(|error| vec![error.0], |config| config.document.take_warnings()) {
            let line: usize = said.strip_prefix("config.json:").unwrap().split(':').next().unwrap().parse().unwrap();
            assert!((1..=text.replace("\r\n", "\n").split(['\n', '\r']).count()).contains(&line), "{said}");
        }
    });
}

#[test]
fn saving_one_value_leaves_every_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.json");
    let mut saved = 0;
    Fuzz::new(SAMPLES).tokens(TOKENS).rounds(3_000).text(|text| {
        fs::write(&path, text).unwrap();
        let Ok(before) = Document::load(&path) else { return };
        let after = changed(&path, &[(&["verify", "command"], Some(json!("make \"all\"")))]).unwrap();
        let mut expected = before.root().json();
        expected["verify"] = json!({"command": "make \"all\""});
        assert_eq!(Document::parse(&path, &after).unwrap().root().json(), expected);
        saved += 1;
    });
    assert!(saved > 300, "{saved}");
}

#[test]
fn text_outside_placeholders_stays_and_what_is_filled_in_is_not_searched() {
    let folder = tempfile::tempdir().unwrap();
    let samples = ["Bearer ${CARGO_PKG_NAME}", "{env:CARGO_PKG_NAME}{env: A }$${B}", "${CXAGENT_NEVER_SET:-é} $5 {x}"];
    let mut filled_in = 0;
    Fuzz::new(samples).tokens(&["$", "$${", ":-", "=", "${env:"]).nesting(&[("${", "}"), ("{env:", "}")]).text(
        |text| {
            if let Ok(expanded) = expand(text, folder.path()) {
                assert!(expanded.starts_with(text.split(['$', '{']).next().unwrap()));
                assert!(expanded.ends_with(text.rsplit(['$', '{', '}']).next().unwrap()));
                filled_in += 1;
            }
            if !text.contains("{env:") {
                assert_eq!(expand(&text.replace("${", "$${"), folder.path()).as_deref(), Ok(text));
            }
            fs::write(folder.path().join("key"), text).unwrap();
            if let Ok(stored) = cxagent_os::read_settings_text(&folder.path().join("key")) {
                assert_eq!(expand("<{file:key}>", folder.path()), Ok(format!("<{}>", stored.trim())));
            }
        },
    );
    assert!(filled_in > 200, "{filled_in}");
}
