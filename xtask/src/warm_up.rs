//! Measures what reading the prompt ahead saves, on a real llama.cpp server.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Model, Scratch, say, wait_until};
use serde_json::{Value, json};

use crate::workspace::{Binary, output_text, root};

/// About 4,000 tokens.
const HISTORY_BYTES: usize = 15_500;
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binary: Binary,
    /// The address of a llama.cpp server with a context window of at least 8,192 tokens
    #[arg(long)]
    url: String,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let binary = options.binary.path()?;
    println!("| warmUp | Prompt | Read from the cache | First token |\n|---|---:|---:|---:|");
    for warms_up in [true, false] {
        let scratch = session_with_history(&binary)?;
        let provider = json!({"baseUrl": options.url, "guided": false, "maxOutputTokens": 8, "warmUp": warms_up});
        // Compaction would shorten what is measured.
        let config = json!({"providers": {"m": provider}, "orchestrator": {"contextCompressThreshold": "95%"}});
        scratch.write(scratch.config_folder().join("config.json"), config.to_string());
        let app = Terminal::start(&scratch, &["--trust", "-c"]);
        app.shows("Ask anything");
        if warms_up {
            wait_until("the server to start reading", || server_is_busy(&options.url).unwrap_or(false));
            while server_is_busy(&options.url)? {
                std::thread::sleep(LOOK_EVERY);
            }
        }
        app.enter("Which command resumes a session?");
        let (sent, reply) = loop {
            let records = records(&scratch)?;
            let mut since = records
                .iter()
                .skip_while(|it| it["entry"]["queued"]["text"].as_str().is_none_or(|text| !text.starts_with("Which")));
            if let Some(found) = since.next().cloned().zip(since.find(|it| it["entry"]["reply"].is_object()).cloned()) {
                break found;
            }
            std::thread::sleep(LOOK_EVERY);
        };
        let number = |value: &Value| value.as_f64().unwrap_or_default();
        let seconds =
            (number(&reply["at"]) - number(&reply["entry"]["reply"]["millis"]) - number(&sent["at"])) / 1000.0;
        let usage = &reply["entry"]["reply"]["spend"]["usage"];
        println!("| {warms_up} | {} | {} | {seconds:.1} s |", usage["input"], number(&usage["cached"]));
    }
    Ok(())
}

/// Its one answer is the start of a page of the manual.
fn session_with_history(binary: &Path) -> Result<Scratch> {
    let page = std::fs::read_to_string(root().join("docs/permissions.md"))?;
    let model = Model::new([say(&page[..page.floor_char_boundary(HISTORY_BYTES)])]);
    let scratch = Scratch::new(binary);
    scratch.configure(&model, json!({}));
    scratch.run(&["--trust", "-p", "Explain permissions."]).exits(0);
    Ok(scratch)
}

fn server_is_busy(url: &str) -> Result<bool> {
    let slots = output_text(Command::new("curl").args([
        "--fail",
        "--silent",
        "--show-error",
        "--url",
        &format!("{url}/slots"),
    ]))?;
    Ok(serde_json::from_str::<Vec<Value>>(&slots)?.iter().any(|slot| slot["is_processing"] == true))
}

fn records(scratch: &Scratch) -> Result<Vec<Value>> {
    let mut files = std::fs::read_dir(scratch.data_folder().join("sessions"))?.flatten().map(|entry| entry.path());
    let log = files.find(|path| path.extension().is_some_and(|it| it == "jsonl")).context("the session has no log")?;
    Ok(std::fs::read_to_string(log)?.lines().flat_map(serde_json::from_str).collect())
}
