//! The baseline for HumanEvalFix: one request to the model, with no agent.

use std::process::Command;

use anyhow::{Context, Result};
use cxagent_testkit::Scratch;
use serde_json::{Value, json};

use super::sets::{BUGGY_FILE, TEST_FILE};
use crate::workspace::output_text;

const FENCE: &str = "```";

/// Sends the file and its test, applies the first code block of the reply, and gives the reply.
pub(super) fn fix(scratch: &Scratch, url: &str, model: Option<&str>) -> Result<String> {
    let [code, test] = [BUGGY_FILE, TEST_FILE].map(|path| scratch.read(path));
    let prompt =
        format!("{FENCE}python\n{code}{FENCE}\n\nThis test fails:\n{FENCE}python\n{test}{FENCE}\n\nFix the bug.");
    let body = json!({
        "model": model.unwrap_or_default(),
        "messages": [{ "role": "user", "content": prompt }],
        "temperature": 0,
        "max_tokens": 1000,
        // Nothing after the first block is used.
        "stop": [format!("\n{FENCE}\n\n")],
    });
    let url = format!("{}/v1/chat/completions", url.trim_end_matches('/').trim_end_matches("/v1"));
    let mut curl = Command::new("curl");
    curl.args(["--fail-with-body", "--silent", "--show-error", "--json", &body.to_string(), "--url", &url]);
    let response: Value = serde_json::from_str(&output_text(&mut curl)?)?;
    let reply = response["choices"][0]["message"]["content"].as_str().context("the response has no text")?;
    let block = reply.split(FENCE).nth(1).and_then(|block| block.split_once('\n')).map_or("", |(_language, code)| code);
    // The block's definitions override the old ones, so a reply that leaves out an import or a helper can still pass.
    scratch.write(BUGGY_FILE, format!("{code}\n\n{block}\n"));
    Ok(reply.into())
}
