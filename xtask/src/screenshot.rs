//! Captures the README's picture from the running binary. The model is scripted; the tools and the screen are real.

mod svg;

use std::path::PathBuf;

use anyhow::{Context, Result};
use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Reply, Scratch, call, say};
use serde_json::json;

use crate::workspace::{self, Binary};

const SIZE: (u16, u16) = (112, 33);
const SCRIPT: &str = r#"#!/bin/sh
# Prints the rows of a CSV file without its header.
rows=$(wc -l < "$1")
tail -n +2 "$1" | head -n $((rows - 2))
"#;
const TEST: &str = r#"rows=$(sh export.sh rows.csv | wc -l)
test "$rows" -eq 3 || { echo "expected 3 rows, got $rows"; exit 1; }
"#;
const ANSWER: &str = "The header was **subtracted twice**: `tail` skips it, and `head` then cut one more row.\n\n\
| Input | Before | After |\n|---|--:|--:|\n| three rows | 2 | 3 |\n| one row | 0 | 1 |";

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binary: Binary,
    /// Where the picture goes [default: docs/screen.svg]
    #[arg(long)]
    out: Option<PathBuf>,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let (mut scratch, model) = (Scratch::new(options.binary.path()?), Model::new(replies()));
    scratch.work = scratch.home.join("shop");
    scratch.set_env("COLORTERM", "truecolor");
    scratch.write("export.sh", SCRIPT);
    scratch.write("test.sh", TEST);
    scratch.write("rows.csv", "id\n1\n2\n3\n");
    let mut provider = model.provider();
    provider["contextWindow"] = json!(32_000);
    scratch.configure(&model, json!({"providers": {"local": provider}, "defaultProvider": "local"}));

    let arguments = ["--trust", "--verify", "sh test.sh", "--allowedTools", "run_shell"];
    let app = Terminal::run(&scratch, scratch.binary(), &arguments, SIZE);
    app.shows("Ask anything").enter("why does the export drop the last row?").shows("changed").shows("Ask anything");
    app.shows("4 + tail").wait("highlighting", |app| {
        let colour = |text| app.find(text).and_then(|(x, y)| Some(app.screen().cell(y, x)?.fgcolor()));
        colour("# Prints").is_some_and(|colour| colour != vt100::Color::Default)
    });
    let picture = svg::draw(&app.screen());
    app.press(keys::CTRL_Q);

    let out = options.out.unwrap_or_else(|| workspace::root().join("docs/screen.svg"));
    std::fs::write(&out, picture).with_context(|| format!("cannot write {}", out.display()))?;
    println!("{}", out.display());
    Ok(())
}

fn replies() -> Vec<Reply> {
    let todos =
        ["reproduce it", "fix the bound", "run the test"].map(|text| json!({"text": text, "status": "completed"}));
    let test = || call("run_shell", json!({"command": "sh test.sh"}));
    vec![
        Reply { reasoning: "Reproduce it first, then read the script.".into(), ..test() },
        call("grep", json!({"pattern": "head -n"})),
        call("read_file", json!({"path": "export.sh"})),
        call("replace_in_file", json!({"path": "export.sh", "old_string": "rows - 2", "new_string": "rows - 1"})),
        test(),
        call("todowrite", json!({"todos": todos})),
        say(ANSWER),
    ]
}
