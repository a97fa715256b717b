//! Each preset against a stand-in on loopback that keeps to the service's rules.

use std::process::Command;

use cxagent_providers::{Kind, Preset};
use cxagent_testkit::{Model, Reply, Request, call, say};
use serde_json::{Value, json};

use super::{KEY, with_variables, write_config};
use crate::BYPASS;

const CHAT: &str = "model stream stream_options messages tools max_tokens max_completion_tokens reasoning_effort";
const RESPONSES: &str =
    "model stream store include instructions input tools max_output_tokens reasoning prompt_cache_key";
const MESSAGES: &str = "model stream system messages tools max_tokens thinking output_config";
const BEARER: &str = "authorization";

/// The name, the route, the header of the key, and the fields that it takes beside its API's. One that begins with `+`
/// must be there, as a field or a header, and one with `-` must not.
const SERVICES: &[(&str, &str, &str, &str)] = &[
    ("anthropic", "/v1/messages", "x-api-key", "+max_tokens +anthropic-version"),
    ("openai", "/v1/responses", BEARER, "+prompt_cache_key"),
    ("openrouter", "/api/v1/chat/completions", BEARER, "+session_id reasoning"),
    ("gemini", "/v1beta/openai/chat/completions", BEARER, ""),
    ("deepseek", "/v1/chat/completions", BEARER, "+thinking"),
    ("mistral", "/v1/chat/completions", BEARER, "+prompt_cache_key -stream_options -max_completion_tokens"),
    ("groq", "/openai/v1/chat/completions", BEARER, ""),
    ("xai", "/v1/chat/completions", BEARER, "+x-grok-conv-id"),
    ("azure", "/openai/v1/responses", "api-key", ""),
    ("azure-claude", "/anthropic/v1/messages", "x-api-key", "+max_tokens"),
    ("bedrock", "/anthropic/v1/messages", "x-api-key", "+max_tokens"),
    ("bedrock-openai", "/openai/v1/responses", BEARER, ""),
    ("vertex", "/v1/projects/p/locations/global/endpoints/openapi/chat/completions", BEARER, ""),
    (
        "vertex-claude",
        "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict",
        BEARER,
        "+anthropic_version -model -x-api-key",
    ),
    ("zai", "/api/paas/v4/chat/completions", BEARER, "+thinking"),
    ("zai-coding", "/api/coding/paas/v4/chat/completions", BEARER, "+thinking"),
    ("moonshot", "/v1/chat/completions", BEARER, "+thinking prompt_cache_key"),
    ("minimax", "/anthropic/v1/messages", "x-api-key", "+max_tokens"),
    ("qwen", "/compatible-mode/v1/chat/completions", BEARER, "+enable_thinking"),
    ("together", "/v1/chat/completions", BEARER, "reasoning"),
    ("fireworks", "/inference/v1/chat/completions", BEARER, "+x-session-affinity"),
    ("cerebras", "/v1/chat/completions", BEARER, ""),
    ("deepinfra", "/v1/openai/chat/completions", BEARER, ""),
    ("nebius", "/v1/chat/completions", BEARER, ""),
    ("baseten", "/v1/chat/completions", BEARER, ""),
    ("nvidia", "/v1/chat/completions", BEARER, ""),
    ("vercel", "/v1/chat/completions", BEARER, ""),
    ("ollama-cloud", "/v1/chat/completions", BEARER, ""),
    ("huggingface", "/v1/chat/completions", BEARER, ""),
    ("llama.cpp", "/v1/chat/completions", "", "chat_template_kwargs"),
    ("ollama", "/api/chat", "", "+options +truncate think"),
    ("lmstudio", "/v1/chat/completions", "", "chat_template_kwargs"),
    ("vllm", "/v1/chat/completions", "", "chat_template_kwargs"),
];

/// The rule that a request breaks, if it does.
fn broken_rule(preset: &Preset, request: &Request) -> Option<String> {
    let (_, route, key_header, own) = SERVICES.iter().find(|(name, ..)| *name == preset.name).expect(preset.name);
    let usual = match preset.kind {
        Kind::Anthropic => MESSAGES,
        Kind::OpenAiResponses => RESPONSES,
        _ => CHAT,
    };
    let is_taken = |field: &&String| usual.split(' ').chain(own.split([' ', '+'])).any(|known| known == *field);
    let has = |name: &str| request.body.get(name).is_some() || request.http.header(name).is_some();
    let is_unmet =
        |rule: &&str| rule.strip_prefix('-').is_some_and(has) || rule.strip_prefix('+').is_some_and(|it| !has(it));
    let key = if *key_header == BEARER { format!("Bearer {KEY}") } else { KEY.into() };
    let assistant = || request.history().iter().filter(|message| message["role"] == "assistant");
    let first_calls = || assistant().filter_map(|message| message["tool_calls"].get(0));
    let history_is_right = match preset.name {
        "mistral" => first_calls().all(|call| call["id"].as_str().unwrap().len() == 9),
        "deepseek" | "moonshot" => assistant().all(|message| message["reasoning_content"].is_string()),
        "gemini" | "vertex" => {
            first_calls().all(|call| call["extra_content"]["google"]["thought_signature"].is_string())
        }
        "openrouter" | "vercel" | "anthropic" | "bedrock" => request.text().contains("ephemeral"),
        _ => true,
    };
    let rules = [
        (request.http.path != *route).then(|| format!("no route {}", request.http.path)),
        (!key_header.is_empty() && request.http.header(key_header) != Some(&key)).then(|| "no key".into()),
        request.body.as_object().unwrap().keys().find(|field| !is_taken(field)).map(|field| format!("unknown {field}")),
        own.split(' ').find(is_unmet).map(String::from),
        (!history_is_right).then(|| "wrong history".into()),
    ];
    rules.into_iter().flatten().next()
}

/// Has the preset's default model read a picture and answer, and gives the two requests.
fn round_trip(preset: &'static Preset, thinking: &str) -> Vec<Request> {
    let model = Model::answering(move |request| match (broken_rule(preset, request), request.results().len()) {
        // No wording that a request could be adapted to.
        (Some(_), _) => Reply::error(401, "That breaks a rule."),
        (None, 0) => {
            Reply {
                text: "Looking.".into(), // Gemini sends none through this API.
                reasoning: if preset.name == "gemini" { "" } else { "Hm." }.into(),
                ..call("read_file", json!({ "path": "a.gif" }))
            }
        }
        (None, _) => say("Done."),
    });
    let path = preset.base_url.splitn(4, '/').nth(3).unwrap_or_default().replace("{project}", "p");
    let address = format!("{}/{path}", model.url());
    let mut scratch = with_variables(&[(&preset.variable_name("BASE_URL"), &address)]);
    preset.key_variables.iter().take(1).for_each(|name| scratch.set_env(name, KEY));
    // Another address in their variables would make them another service.
    if matches!(preset.name, "openai" | "anthropic") {
        write_config(&scratch, json!({ "providers": { preset.name: { "preset": preset.name, "baseUrl": address } } }));
    }
    scratch.write("a.gif", b"GIF89a\x01\0\x01\0\0\0\0;");
    let name = format!("{}:{}", preset.name, if preset.is_self_hosted() { "scripted" } else { preset.default_model });
    let run = scratch.run(&[BYPASS, "--model", &name, "--thinking", thinking, "-p", "Look."]);
    let requests = model.requests();
    assert_eq!(requests.iter().find_map(|request| broken_rule(preset, request)), None, "{name}");
    assert_eq!((&*run.exits(0).stdout, requests.len()), ("Done.\n", 2), "{name}");
    requests
}

#[test]
fn every_preset_makes_its_first_request_and_a_round_trip() {
    assert_eq!(SERVICES.len(), Preset::all().len());
    for preset in Preset::all() {
        let first = &round_trip(preset, "high")[0];
        let offers_patches = first.tools().contains(&"apply_patch".to_owned());
        assert_eq!(offers_patches, preset.default_model.contains("gpt-6"), "{}", preset.name);
    }
}

#[test]
#[ignore = "needs the SDKs of Anthropic, OpenAI and Google"]
fn the_bodies_have_the_types_of_the_official_sdks() {
    let mut bodies: Vec<Value> = Vec::new();
    for (name, thinking) in
        ["anthropic", "openai", "gemini"].into_iter().flat_map(|name| [(name, "off"), (name, "high")])
    {
        let requests = round_trip(Preset::named(name).unwrap(), thinking);
        bodies.extend(requests.into_iter().map(|request| json!({ "service": name, "body": request.body })));
    }
    let scratch = crate::scratch();
    let check = |bodies: &[Value]| {
        scratch.write("bodies.json", json!(bodies).to_string());
        let mut python = Command::new(std::env::var("CXAGENT_TEST_SDK_PYTHON").expect("set by .ci/install"));
        let output =
            python.args(["-c", include_str!("sdk_types.py")]).arg(scratch.work.join("bodies.json")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    // One wrong body for each service shows that the check can fail.
    for place in [0, 4, 8] {
        let mut wrong = bodies[place].clone();
        wrong["body"]["tools"][0]["made_up"] = true.into();
        bodies.push(wrong);
    }
    let verdicts = check(&bodies);
    let wrong: Vec<_> = verdicts.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(wrong, ["12", "13", "14"], "{verdicts}");
}
