//! What a model writes badly is read if it can be, and else sampled again. It is never the answer.

use agent_core::{Message, ProviderError};
use cxagent_testkit::http::{Ending, Response};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_calls_and_thoughts_of_gemma_gpt_oss_and_deepseek_are_recovered() {
    let dsml = "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"read_file\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a<b, \"c\"}</｜DSML｜parameter>\n\
                <｜DSML｜parameter name=\"limit\" string=\"false\">3</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>";
    let json = r#"{"path":"a<b, \"c\"}","limit":3}"#;
    let gemma = r#"<|tool_call>call:read_file{path:<|"|>a<b, "c"}<|"|>,limit:3}<tool_call|>"#;
    let thought = "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant";
    for (text, thinks) in [
        (gemma.to_owned(), ""),
        (format!("<|channel>thought\nLook.<channel|>{gemma}<|tool_response>"), "Look."),
        (format!("<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{json}<|call|>"), ""),
        (format!("{thought}<|channel|>commentary to=functions.read_file json<|message|>{json}"), "Look."),
        (format!("{thought} to=functions.read_file<|channel|>commentary json<|message|>{json}<|call|>"), "Look."),
        (dsml.to_owned(), ""),
    ] {
        let wire = Wire::chat([spelt(&text, "stop")]);
        let reply = wire.reply().await;
        assert_eq!(calls(&reply), [format!("read_file {json}")], "{text}");
        assert_eq!((&*thoughts(&reply), &*reply.text(), &*wire.streamed()), (thinks, "", ""), "{text}");
    }
    let answer =
        Wire::chat([spelt(&format!("{thought}<|channel|>final<|message|>Four.<|return|>"), "stop")]).reply().await;
    assert_eq!((&*thoughts(&answer), &*answer.text()), ("Look.", "Four."));
}

#[tokio::test]
async fn bad_output_is_sampled_again_with_a_hint_and_changes_nothing_else() {
    let groq = json!({ "error": { "code": "tool_use_failed", "message": "No.", "failed_generation": "schema of read_file; context length" } });
    let looping = "I will now check the file again. ".repeat(10_000);
    for bad in [
        Response::json(400, &groq),
        sse([groq.clone()]),
        Response::json(
            500,
            &json!({ "error": "error parsing tool call: raw='template <class T>', err=invalid character" }),
        ),
        chat([], "function_call_filter: MALFORMED_FUNCTION_CALL"),
        sse([
            json!({ "choices": [{ "delta": {}, "finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL" }] }),
        ]),
        spelt(r#"<tool_call>{"name": "no_such_tool", "arguments": {}}</tool_call>"#, "stop"),
        spelt("<|tool_call>read it<tool_call|>", "stop"),
        spelt("Reading.\n<acme:tool_call>read_file(a)</acme:tool_call>", "stop"),
        spelt("<|channel|>commentary to=browser.open<|message|>{}<|call|>", "stop"),
        Response { ending: Ending::Stall, ..sse([chunk(json!({ "content": looping }))]) },
        Response { ending: Ending::Stall, ..sse([chunk(json!({ "reasoning_content": looping }))]) },
    ] {
        let wire = Wire::chat([bad.clone(), spelt("Fine.", "stop")]);
        assert_eq!(wire.reply().await.text(), "Fine.");
        assert!(wire.last_body()["messages"][1]["content"].as_str().unwrap().contains("[cxagent] Your last"));
        assert_eq!((wire.last_body()["tools"].as_array().unwrap().len(), wire.warnings().len()), (2, 0));

        let hopeless = Wire::chat([bad]);
        assert!(matches!(hopeless.send(&[Message::user("Go.")]).await, Err(ProviderError::Failed(_))));
        assert_eq!(hopeless.requests().len(), 3);
    }
}

#[tokio::test]
async fn talk_of_markup_and_fair_repetition_are_answers() {
    for text in [
        "Gemma opens a call with <|tool_call> and then names the tool.".to_owned(),
        "It ends in `<tool_call>`".into(),
        "See [tool_calls]".into(),
        format!("```\n{}", "let value = next();\n".repeat(500)),
        "=".repeat(50_000),
        "The same line again. ".repeat(100),
    ] {
        assert_eq!(Wire::chat([chat([json!({ "content": text })], "stop")]).reply().await.text(), text);
    }
}

#[tokio::test]
async fn an_error_is_not_judged_by_what_it_quotes() {
    let quoting = json!({ "error": { "message": "The runner stopped. raw='context window of a template'", "input": "credit balance" } });
    let wire = Wire::chat([Response::json(500, &quoting).header("Retry-After", "0"), spelt("Fine.", "stop")]);
    assert_eq!(wire.reply().await.text(), "Fine.");
}
