use cxagent_testkit::http::Ending;

use super::*;

fn with_provider(provider: Value) -> Scratch {
    let scratch = scratch();
    scratch.write(scratch.config_folder().join("config.json"), json!({"providers": {"m": provider}}).to_string());
    scratch
}

/// A server with these models, each with this window, that has only `scripted` loaded and makes no call.
fn listing(names: &'static [&str], window: u64) -> Server {
    Server::start(move |request| match String::from_utf8_lossy(&request.body) {
        _ if request.method == "GET" => {
            let models: Vec<_> = names.iter().map(|name| json!({"id": name, "max_model_len": window})).collect();
            Response::json(200, &json!({"data": models}))
        }
        body if body.contains("\"scripted\"") => {
            let chunk = json!({"choices": [{"delta": {"content": "I have no tools."}, "finish_reason": "stop"}]});
            Response::new(200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
        }
        _ => Response::json(404, &json!({"error": {"message": "no such model"}})),
    })
}

#[test]
fn a_call_round_trips_in_every_dialect() {
    let model = Model::answering(capably);
    let kinds = ["openai-compatible", "openai-responses", "anthropic", "ollama"];
    let entry = |kind: &str| json!({"kind": kind, "model": "scripted", "baseUrl": model.url(), "contextWindow": 32768});
    let scratch = scratch();
    let providers: serde_json::Map<_, _> = kinds.iter().map(|kind| ((*kind).into(), entry(kind))).collect();
    scratch.write(scratch.config_folder().join("config.json"), json!({"providers": providers}).to_string());

    let report = doctor(&scratch, &[]);
    for kind in kinds {
        let area = &format!("Provider {kind}");
        report.fails(0).has(area, "server", "ok", kind).has(area, "model", "ok", "scripted");
        report.has(area, "window", "ok", "32,768 tokens").has(area, "speed", "ok", "tokens a second");
        report.has(area, "tools", "ok", "used the result");
    }
    let rates = report.0.iter().filter_map(|finding| finding["figures"]["tokensPerSecond"].as_f64());
    assert_eq!((rates.filter(|rate| *rate > 0.0).count(), model.requests().len()), (4, 12));
    assert!(!scratch.data_folder().exists());

    doctor(&scratch, &["--model", "anth"]).has("Provider anthropic", "tools", "ok", "");
    assert_eq!(model.requests().len(), 15);
}

#[test]
fn the_real_window_is_held_against_the_configs() {
    for (real, set, status, words) in [
        (4096, json!(32768), "failed", "`contextWindow` is 32,768, and the server has only 4,096 tokens"),
        (4096, json!(null), "warning", "4,096 tokens leave little room"),
        (65536, json!(32768), "ok", "32,768 tokens by `contextWindow`, of the server's 65,536"),
        (65536, json!(null), "ok", "65,536 tokens"),
        (0, json!(null), "warning", "does not report"),
    ] {
        let server = listing(&["scripted"], real);
        let scratch = with_provider(json!({"baseUrl": server.url(), "model": "scripted", "contextWindow": set}));
        doctor(&scratch, &[]).has("Provider m", "window", status, words);
    }
}

#[test]
fn each_fault_of_a_server_is_named_with_its_fix() {
    let (locked, two) = (refusing(401, |_| "bad key".into()), listing(&["scripted", "other"], 32768));
    let stalled = Server::start(|_| Response { ending: Ending::Stall, ..Response::new(200, "text/event-stream", "") });
    let gone = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (url, model, check, words) in [
        (gone, "scripted", "server", "Fix: Check that the server is running"),
        (locked.url(), "scripted", "server", "HTTP 401: bad key Fix: Check `apiKey`"),
        (two.url(), "scriptd", "model", "Fix: Set `model` to one that the server lists, such as: scripted."),
        (two.url(), "scripted", "tools", "It made no call, and said \"I have no tools.\" Fix: Start the server"),
        (two.url(), "${NO_SUCH_MODEL}", "config", "NO_SUCH_MODEL is not set. Fix: Set it"),
    ] {
        let scratch = with_provider(json!({"baseUrl": url, "model": model}));
        doctor(&scratch, &[]).fails(1).has("Provider m", check, "failed", words).has("Git", "program", "ok", "git");
    }
    let scratch = with_provider(json!({"baseUrl": stalled.url(), "model": "scripted"}));
    doctor(&scratch, &["--timeout", "1"]).has("Provider m", "server", "failed", "not done after 1");
}

#[test]
fn a_model_that_writes_on_and_on_is_timed_and_its_server_is_not_blamed() {
    let model = Model::answering(|_| Reply { piece: 2, ..say("Lockers are boxes").stalled() });
    let report = doctor(&with_provider(model.provider()), &["--timeout", "3"]);
    report.has("Provider m", "server", "ok", "").has("Provider m", "speed", "ok", "about ");
    report.has("Provider m", "tools", "failed", "It made no call, and said \"Lockers are boxes\"");
}

#[test]
fn a_guided_model_is_named_so_and_need_not_call_tools() {
    let server = listing(&["scripted"], 4096);
    let report = doctor(&with_provider(json!({"baseUrl": server.url(), "guided": true})), &[]);
    report.fails(0).has("Provider m", "guided", "ok", "by the config").has("Provider m", "window", "ok", "4,096");
}

#[test]
fn a_result_that_is_refused_fails_and_one_that_is_ignored_warns() {
    for (second, status, words) in [
        (Reply::error(400, "roles must alternate"), "failed", "Sending the result back failed"),
        (say("I cannot know."), "warning", "did not use its result"),
    ] {
        let model = Model::answering(move |it| if it.results().is_empty() { capably(it) } else { second.clone() });
        doctor(&with_provider(model.provider()), &[]).has("Provider m", "tools", status, words);
    }
}

#[test]
fn with_no_config_it_tries_what_a_session_would_find() {
    let (mut scratch, model) = (scratch(), Model::answering(capably));
    doctor(&scratch, &[]).fails(1).has("Providers", "", "failed", "No model is configured");
    scratch.set_env("OPENAI_API_KEY", "sk-0123456789");
    scratch.set_env("OPENAI_BASE_URL", &model.url());
    doctor(&scratch, &[]).fails(0).has("Provider openai", "server", "ok", "through the key in OPENAI_API_KEY");
}
