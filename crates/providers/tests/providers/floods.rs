//! Servers that never stop, and replies that are far larger than any model's.

use std::io::{Read, Write};
use std::time::Duration;

use cxagent_providers::Kind;
use serde_json::{Value, json};

use crate::support::*;

const KEEP_ALIVES: [&str; 3] = [
    ": ping\n\n",
    "event: ping\ndata: {\"type\":\"ping\"}\n\n",
    "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n",
];

/// A provider whose server sends `events`, and then `keep_alive` until the connection is closed.
fn endless(events: Vec<Value>, keep_alive: &'static str) -> Wire {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.read_exact(&mut [0; 16]).unwrap();
        stream.write_all(&[b"HTTP/1.1 200 OK\r\n\r\n".to_vec(), sse(events).chunks.concat()].concat()).unwrap();
        while stream.write_all(keep_alive.as_bytes()).is_ok() {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    Wire::chat([body("")]).with(|config| {
        config.base_url = Some(url);
        config.max_retries = Some(0);
        config.first_byte_timeout = Some(Duration::ZERO);
        config.idle_timeout = Some(Duration::ZERO);
    })
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(cxagent_testkit::PATIENCE, work).await.expect("the request ends")
}

#[tokio::test]
async fn keep_alives_never_hold_a_finished_reply_or_reset_a_timeout() {
    let limit = Some(Duration::from_millis(200));
    let word = || chunk(json!({ "content": "Hi" }));
    futures_util::future::join_all(KEEP_ALIVES.map(async |keep_alive| {
        let finished = endless(vec![word(), json!({ "choices": [{ "finish_reason": "stop" }] })], keep_alive);
        assert_eq!(in_time(finished.reply()).await.text(), "Hi");
        let begun = endless(vec![word()], keep_alive).with(|config| config.idle_timeout = limit);
        assert!(in_time(begun.error()).await.contains("`idleTimeoutSeconds`"));
        let silent = endless(Vec::new(), keep_alive).with(|config| config.first_byte_timeout = limit);
        assert!(in_time(silent.error()).await.contains("`firstByteTimeoutSeconds`"));
    }))
    .await;
}

fn fragment(index: usize, name: &str, arguments: &str) -> Value {
    json!({ "tool_calls": [{ "index": index, "function": { "name": name, "arguments": arguments } }] })
}

#[tokio::test]
async fn a_long_call_whose_name_repeats_in_every_fragment_stays_one_call() {
    let piece = r#"{ \"a\\\" ] fn main() { loop { work(); } }"#;
    let pieces = [r#"{"content":""#].into_iter().chain(std::iter::repeat_n(piece, 25_000)).chain([r#""}"#]);
    let wire = Wire::chat([chat(pieces.map(|piece| fragment(0, "write_file", piece)), "tool_calls")]);
    assert!(calls(&wire.reply().await) == [format!(r#"write_file {{"content":"{}"}}"#, piece.repeat(25_000))]);
}

#[tokio::test]
async fn thousands_of_calls_are_read_and_past_the_limit_the_reply_is_refused() {
    let many = |count| Wire::chat([chat((0..count).map(|index| fragment(index, "read_file", "{}")), "tool_calls")]);
    assert_eq!(many(4000).reply().await.parts.len(), 4000);
    let wire = many(20_001);
    assert!(wire.error().await.contains("more than 20,000 calls"));
    assert_eq!(wire.requests().len(), 1);

    let reply = Wire::chat([chat([fragment(0, "read_file", &"{}".repeat(1001))], "tool_calls")]).reply().await;
    assert_eq!(calls(&reply), ["read_file !not valid JSON"]);
    let reply =
        Wire::chat([chat(vec![fragment(0, "ab", ""), fragment(0, &"x".repeat(5000), "")], "stop")]).reply().await;
    assert_eq!(calls(&reply)[0].len(), 1024 + " {}".len());
}

#[tokio::test]
async fn a_bare_patch_becomes_the_input_of_its_call() {
    let patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch\n";
    let item = json!({ "type": "custom_tool_call", "call_id": "x", "name": "apply_patch", "input": patch });
    for wire in [
        Wire::chat([chat([fragment(0, "apply_patch", patch)], "tool_calls")]),
        Wire::new(Kind::OpenAiResponses, [sse([json!({ "status": "completed", "output": [item] })])]),
    ] {
        assert_eq!(calls(&wire.reply().await), [format!("apply_patch {}", json!({ "input": patch }))]);
    }
}
