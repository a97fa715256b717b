//! Where keys come from, who sees them, and which certificates are trusted.

use std::process::Command;

use cxagent_testkit::{Model, Reply, Running, call, say, wait_for};
use serde_json::json;

use super::{KEY, using, with_variables};
use crate::{BYPASS, scratch};

#[test]
fn a_command_gives_the_key_once_and_again_after_a_401() {
    let model =
        Model::answering(|request| match (request.http.header("authorization").unwrap(), request.results().len()) {
            (_, 0) => call("run_shell", json!({ "command": "echo token-number-$((0 + 1))" })),
            ("Bearer token-number-1", _) => Reply::error(401, "token-number-1 has expired"),
            _ => say("Done."),
        });
    let scratch = using(&model, json!({ "apiKeyCommand": "echo >> runs; echo token-number-$(grep -c '' runs)" }));
    let run = scratch.run(&[BYPASS, "-p", "Go."]).exits(0);
    assert_eq!((&*run.stdout, &*scratch.read(scratch.config_folder().join("runs"))), ("Done.\n", "\n\n"));
    assert!(model.request(2).last_result().contains("[api key hidden]") && !run.stderr.contains("token-number"));
}

#[test]
fn a_key_command_that_does_not_work_says_why_and_shows_no_output() {
    let model = Model::answering(|_| Reply::error(401, "No."));
    for (command, said) in [
        ("echo the-secret; echo 'Please log in' >&2; exit 3", "failed with exit code 3: Please log in"),
        ("true", "printed nothing"),
        ("echo Your key: the-secret", "printed more than one word"),
        ("echo the-secret", "HTTP 401"),
    ] {
        let run = using(&model, json!({ "apiKeyCommand": command })).run(&["-p", "Go."]).exits(1).says(said);
        assert!(!run.stderr.contains("the-secret"), "{}", run.stderr);
    }
    assert_eq!(model.requests().len(), 2);
    using(&model, json!({ "apiKeyCommand": "true", "apiKey": KEY })).run(&["-p", "Go."]).exits(2).says("Keep one");
}

#[test]
fn a_newer_key_variable_ranks_after_a_local_server_and_is_hidden_only_while_it_is_used() {
    let script = || Model::new([call("run_shell", json!({ "command": "echo \"[${HF_TOKEN:+set}]\"" })), say("Done.")]);
    let (local, hub) = (script(), script());
    let mut scratch =
        with_variables(&[("HF_TOKEN", KEY), ("HUGGINGFACE_BASE_URL", &hub.url()), ("CXAGENT_DISCOVER", &local.url())]);
    scratch.run(&[BYPASS, "-p", "Go."]).exits(0);
    assert!(local.request(1).last_result().contains("[set]") && hub.requests().is_empty());
    scratch.set_env("CXAGENT_DISCOVER", "");
    scratch.run(&[BYPASS, "-p", "Go."]).exits(0).says("the key in HF_TOKEN");
    assert!(hub.request(1).last_result().contains("[]"));
}

#[test]
fn the_variables_that_other_programs_use_are_found() {
    for (key, address, path, header) in [
        ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "/v1/messages", "authorization"),
        ("GOOGLE_API_KEY", "GEMINI_BASE_URL", "/v1/chat/completions", "authorization"),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "/openai/v1/responses", "api-key"),
    ] {
        let model = Model::new([say("Hi.")]);
        with_variables(&[(key, KEY), (address, &model.url())]).run(&["-p", "Hi."]).exits(0).says(key);
        let http = model.request(0).http;
        assert!(http.path == path && http.header(header).unwrap().ends_with(KEY) && http.header("x-api-key").is_none());
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_servers_own_certificate_is_trusted_if_it_is_the_named_file_and_for_that_host() {
    let mut scratch = scratch();
    let work = scratch.work.clone();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(&work);
        command
    };
    scratch.write("v1/models", r#"{"data": [{"id": "over-tls"}]}"#);
    for (name, subject, connects) in [
        ("listed", "/CN=a -addext subjectAltName=IP:127.0.0.1", true),
        ("common", "/CN=127.0.0.1", true),
        ("other", "/CN=127.0.0.1 -addext subjectAltName=DNS:other.test", false),
    ] {
        let make = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out {name} -subj {subject}"
        );
        assert!(openssl(&make).output().unwrap().status.success());
        let server = Running::start(&mut openssl(&format!("s_server -WWW -accept 127.0.0.1:0 -key key -cert {name}")));
        let address =
            wait_for("its port", || Some(server.stdout().split_once("ACCEPT ")?.1.split_once('\n')?.0.to_owned()));
        scratch.set_env("CXAGENT_DISCOVER", &format!("https://{address}"));
        // The first is another server's, except in the first round.
        for (file, connects) in [("listed", name == "listed"), (name, connects)] {
            scratch.set_env("SSL_CERT_FILE", work.join(file).to_str().unwrap());
            assert_eq!(scratch.run(&["--list-models"]).exits(0).stdout.contains("over-tls"), connects, "{name} {file}");
        }
        server.kill();
    }
}
