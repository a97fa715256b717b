//! What particular services ask for, and how they word their limits.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use agent_core::{Delta, Message, ProviderError};
use cxagent_providers::{Kind, Preset};
use cxagent_testkit::http::Response;
use serde_json::{Value, json};

use crate::support::*;

fn waits(wire: &Wire) -> Vec<Duration> {
    wire.deltas()
        .into_iter()
        .filter_map(|it| if let Delta::Retry { wait, .. } = it { Some(wait) } else { None })
        .collect()
}

#[tokio::test]
async fn a_model_that_needs_the_responses_api_gets_it() {
    let wire = Wire::answering(Kind::OpenAiCompatible, |request| match &*request.path {
        "/v1/responses" => fine(Kind::OpenAiResponses),
        _ => refusal(
            400,
            "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. Please use /v1/responses instead.",
        ),
    });
    wire.reply().await;
    wire.reply().await;
    assert_eq!(
        (wire.requests().len(), wire.warnings().len(), &wire.last_body()["tools"][0]["name"]),
        (3, 1, &json!("read_file"))
    );
}

#[tokio::test]
async fn a_wait_that_only_the_body_names_is_announced() {
    let details = json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "38s" }]);
    let gemini =
        json!([{ "error": { "code": 429, "message": "You exceeded your current quota.", "details": details } }]);
    for (response, seconds) in [
        (Response::json(429, &gemini), 38.0),
        (refusal(429, "Rate limit reached. Please try again in 1m26.5s. Need more?"), 86.5),
        (refusal(429, "Please retry after 20 seconds."), 20.0),
        (refusal(503, "Loading model"), 2.0),
    ] {
        let wire = Wire::chat([response]);
        tokio::select! {
            error = wire.error() => panic!("{error}"),
            () = until(|| !waits(&wire).is_empty()) => assert_eq!(waits(&wire), [Duration::from_secs_f64(seconds)]),
        }
    }
}

#[tokio::test]
async fn a_model_that_is_loading_uses_up_no_attempts() {
    let loading = std::iter::repeat_n(refusal(503, "Loading model").header("Retry-After", "0"), 20);
    assert_eq!(Wire::chat(loading.chain([spelt("Up.", "stop")])).reply().await.text(), "Up.");
}

#[tokio::test]
async fn more_wordings_of_an_overflow_are_known() {
    let per_minute =
        "Request too large for gpt-4o in organization o on tokens per min (TPM): Limit 30000, Requested 45000.";
    for (response, expected) in [
        (refusal(429, per_minute), Some(30_000)),
        (refusal(400, "prompt token count of 70000 exceeds the limit of 64000"), Some(64_000)),
        (
            refusal(400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]"),
            Some(30_720),
        ),
        (refusal(400, "Prompt exceeds max length"), None),
        (chat([], "model_context_window_exceeded"), None),
    ] {
        let error = Wire::chat([response]).send(&[Message::user("Go.")]).await.unwrap_err();
        assert!(matches!(error, ProviderError::Overflow { window, .. } if window == expected), "{error:?}");
    }
}

#[tokio::test]
async fn low_credit_lowers_the_cap_until_it_is_of_no_use() {
    let low = |tokens| refusal(402, &format!("You requested up to 65536 tokens, but can only afford {tokens}."));
    let wire = Wire::chat([low(30_104), spelt("Yes.", "stop"), low(12)]);
    wire.reply().await;
    assert_eq!((&wire.last_body()["max_tokens"], wire.warnings().len()), (&json!(27_090), 1));
    let error = wire.send(&[Message::user("Go.")]).await.unwrap_err();
    assert!(matches!(&error, ProviderError::Unavailable(why) if why.contains("credit is spent")), "{error:?}");
}

#[tokio::test]
async fn phases_go_back_and_commentary_is_not_the_answer() {
    let message = |phase, text| json!({ "type": "message", "phase": phase, "content": [{ "type": "output_text", "text": text }] });
    let call = json!({ "type": "function_call", "call_id": "c", "name": "read_file", "arguments": "{}" });
    for (output, answer) in [
        (vec![message("commentary", "Looking."), message("final_answer", "Four.")], "Four."),
        (vec![message("commentary", "Looking.")], ""),
        (vec![message("commentary", "Looking."), call], "Looking."),
    ] {
        let wire = Wire::new(
            Kind::OpenAiResponses,
            [sse([json!({ "type": "response.completed", "response": { "output": output } })])],
        );
        let (body, history) = wire.round_trip().await;
        assert_eq!(history[1].text(), answer);
        let labelled = |items: &[Value]| -> Vec<_> {
            let messages = items.iter().filter(|item| item["type"] == "message");
            messages.map(|item| (item["phase"].clone(), item["content"].clone())).collect()
        };
        assert_eq!(labelled(body["input"].as_array().unwrap()), labelled(&output));
    }
}

#[tokio::test]
async fn reasoning_goes_back_as_deepseek_and_mistral_ask() {
    let second_message = async |preset, delta: Value| {
        let wire = Wire::chat([chat([delta], "stop")]).with(|config| config.preset = Preset::named(preset));
        wire.round_trip().await.0["messages"][2].take()
    };
    let deepseek = second_message("deepseek", json!({ "reasoning_content": "Hm.", "content": "Four." })).await;
    assert_eq!(deepseek, json!({ "role": "assistant", "reasoning_content": "Hm.", "content": "Four." }));
    let parts = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] }, { "type": "text", "text": "Four." }]);
    assert_eq!(second_message("mistral", json!({ "content": parts })).await["content"], parts);
}

#[tokio::test]
async fn a_call_with_no_signature_gets_the_stand_in_that_gemini_takes() {
    let missing = refusal(400, "Function call is missing a thought_signature in functionCall parts.");
    let wire = Wire::chat([missing, spelt("Yes.", "stop")]);
    wire.send(&answered(vec![read_call("a"), read_call("b")])).await.unwrap();
    let calls = &wire.last_body()["messages"][2]["tool_calls"];
    assert_eq!(calls[0]["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");
    assert!(calls[1]["extra_content"].is_null());
}

#[tokio::test]
async fn a_connection_that_the_server_has_closed_is_replaced_in_silence() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    // Each connection answers once, and is closed when the next request has begun to come.
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(2).map(|stream| BufReader::new(stream.unwrap())) {
            let head: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
            stream.read_exact(&mut vec![0; length]).unwrap();
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\ndata: [DONE]\n\n").unwrap();
            let _ = stream.read(&mut [0]);
        }
    });
    let wire = Wire::chat([body("")]).with(|config| (config.base_url, config.max_retries) = (Some(url), Some(0)));
    wire.reply().await;
    wire.reply().await;
    assert_eq!(wire.deltas(), []);
}

#[test]
fn a_clouds_address_is_built_from_its_own_variables_and_from_nothing_that_could_lead_elsewhere() {
    let address = |preset, variables: &'static [(&str, &str)]| {
        let env = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        Preset::named(preset).unwrap().address(&env)
    };
    assert_eq!(address("azure", &[("AZURE_OPENAI_ENDPOINT", "https://r.test/")]).unwrap(), "https://r.test/openai/v1");
    assert_eq!(
        address("bedrock", &[("AWS_REGION", "eu-west-1")]).unwrap(),
        "https://bedrock-mantle.eu-west-1.api.aws/anthropic"
    );
    assert_eq!(address("bedrock", &[("AWS_REGION", "a.test/")]), Err("AWS_REGION"));
    assert_eq!(address("vertex", &[]), Err("GOOGLE_CLOUD_PROJECT"));
    assert_eq!(
        address("vertex-claude", &[("GOOGLE_CLOUD_PROJECT", "p"), ("CLOUD_ML_REGION", "us-east5")]).unwrap(),
        "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5"
    );
}
