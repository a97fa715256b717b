//! Replies that are cut off or refused, in every dialect.

use agent_core::{Reply, StopReason};
use cxagent_providers::Kind::{self, Anthropic, Ollama, OpenAiCompatible, OpenAiResponses};
use cxagent_testkit::http::Response;
use serde_json::{Value, json};

use crate::support::*;

/// Its spaces matter, since a cut reply is joined to the next as it is.
const HALF: &str = " Half a ";

/// The one reply to a stream of [`HALF`] and then these events.
async fn after_half(kind: Kind, events: Vec<Value>) -> Reply {
    let half = match kind {
        OpenAiResponses => json!({ "type": "response.output_text.delta", "delta": HALF }),
        Anthropic => json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": HALF } }),
        Ollama => json!({ "message": { "content": HALF } }),
        _ => chunk(json!({ "content": HALF })),
    };
    only_reply(kind, sse([half].into_iter().chain(events))).await
}

async fn only_reply(kind: Kind, response: Response) -> Reply {
    let wire = Wire::new(kind, [response]).with(|config| config.api_key = Some("sk-test-0123456789".into()));
    let reply = wire.reply().await;
    assert_eq!(wire.requests().len(), 1);
    reply
}

fn finish(choice: Value) -> Value {
    json!({ "choices": [choice] })
}

fn incomplete(reason: &str) -> Value {
    let response = json!({ "status": "incomplete", "incomplete_details": { "reason": reason } });
    json!({ "type": "response.incomplete", "response": response })
}

fn stop(delta: Value) -> Value {
    json!({ "type": "message_delta", "delta": delta })
}

#[tokio::test]
async fn a_cut_reply_keeps_its_text_and_says_that_it_was_cut() {
    for (kind, end) in [
        (OpenAiCompatible, finish(json!({ "finish_reason": "length" }))),
        (OpenAiCompatible, finish(json!({ "finish_reason": "MAX_TOKENS" }))),
        (OpenAiCompatible, finish(json!({ "finish_reason": "stop", "native_finish_reason": "max_output_tokens" }))),
        (OpenAiResponses, incomplete("max_output_tokens")),
        (Anthropic, stop(json!({ "stop_reason": "max_tokens" }))),
        (Anthropic, stop(json!({ "stop_reason": "model_context_window_exceeded" }))),
        (Ollama, json!({ "done": true, "done_reason": "length" })),
    ] {
        let reply = after_half(kind, vec![end.clone()]).await;
        assert_eq!((reply.stop, &*reply.text(), &*reply.explanation), (StopReason::OutputCap, HALF, ""), "{end}");
    }
}

#[tokio::test]
async fn a_refusal_after_some_text_has_the_servers_explanation_and_is_not_sent_again() {
    let refusing = || vec![chunk(json!({ "refusal": "I can" })), chunk(json!({ "refusal": "not." }))];
    let categories = json!({ "hate": { "filtered": false }, "violence": { "filtered": true } });
    let refusal_item = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "I cannot." }] });
    let item_done = json!({ "type": "response.output_item.done", "item": refusal_item });
    let completed = json!({ "type": "response.completed", "response": {} });
    let failed = json!({ "error": { "code": "cyber_policy", "message": "Flagged." } });
    let blocked = "Output blocked by content filtering policy";
    let cases = [
        (OpenAiCompatible, [refusing(), vec![finish(json!({ "finish_reason": "stop" }))]].concat(), "I cannot."),
        (OpenAiCompatible, refusing(), "I cannot."),
        (
            OpenAiCompatible,
            vec![finish(json!({ "finish_reason": "content_filter", "content_filter_results": categories }))],
            "The server's reason: violence.",
        ),
        (OpenAiCompatible, vec![finish(json!({ "finish_reason": "SAFETY" }))], "The server's reason: SAFETY."),
        (OpenAiCompatible, vec![json!({ "error": { "code": "data_inspection_failed", "message": "No." } })], "No."),
        (
            OpenAiResponses,
            vec![
                json!({ "type": "response.refusal.delta", "delta": "I cannot." }),
                item_done.clone(),
                completed.clone(),
            ],
            "I cannot.",
        ),
        (OpenAiResponses, vec![item_done, completed], "I cannot."),
        (OpenAiResponses, vec![incomplete("content_filter")], ""),
        (OpenAiResponses, vec![json!({ "type": "response.failed", "response": failed })], "Flagged."),
        (Anthropic, vec![stop(json!({ "stop_reason": "refusal", "stop_details": { "explanation": "No." } }))], "No."),
        (Anthropic, vec![stop(json!({ "stop_reason": "refusal" }))], ""),
        (Anthropic, vec![json!({ "type": "error", "error": { "type": "api_error", "message": blocked } })], blocked),
        (Ollama, vec![json!({ "done": true, "done_reason": "content_filter" })], ""),
    ];
    for (kind, events, explanation) in cases {
        let reply = after_half(kind, events.clone()).await;
        let wanted = (StopReason::Filtered, HALF, explanation);
        assert_eq!((reply.stop, &*reply.text(), &*reply.explanation), wanted, "{events:?}");
    }
}

#[tokio::test]
async fn a_filter_that_answers_with_an_error_status_is_a_refusal_but_one_that_is_only_quoted_is_not() {
    for (status, error) in [
        (400, json!({ "code": "content_filter", "message": "Filtered \u{1b}[2J sk-test-0123456789" })),
        (
            403,
            json!({ "code": 403, "message": "Filtered \u{1b}[2J sk-test-0123456789", "metadata": { "flagged_input": "x" } }),
        ),
    ] {
        let reply = only_reply(OpenAiCompatible, Response::json(status, &json!({ "error": error }))).await;
        assert_eq!((reply.stop, &*reply.explanation), (StopReason::Filtered, "Filtered ␛[2J [hidden]"));
    }
    assert!(Wire::chat([refusal(400, "Unknown field `content_filter`")]).error().await.contains("HTTP 400"));
}
