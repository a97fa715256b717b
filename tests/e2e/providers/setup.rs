//! The set-up and `/login`, in the app.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Model, Reply, Scratch, call, say, wait_for};
use serde_json::{Value, json};

use super::{KEY, with_variables};
use crate::scratch;

const CLEAR_LINE: &str = "\x15";

fn saved(scratch: &Scratch) -> Value {
    let file = scratch.config_folder().join("config.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    serde_json::from_str(&scratch.read(file)).unwrap()
}

fn needing_the_key() -> Model {
    Model::answering(|request| match (request.http.header("authorization"), request.results().len()) {
        (key, _) if key != Some(&format!("Bearer {KEY}")) => Reply::error(401, "Unknown key"),
        (_, 0) => call("get_time", json!({ "city": "Paris" })),
        _ => say("Noon."),
    })
}

#[test]
fn a_wrong_answer_leads_back_to_its_question_and_the_rest_is_kept() {
    let (scratch, model) = (scratch(), needing_the_key());
    let web_page = Server::start(|_| Response::new(200, "text/html", "<html>"));
    let bare = |url: String| url.replace("http://", "");
    let app = Terminal::start(&scratch, &["--trust"]);
    app.asks("Choose a model").enter("endpoint").asks("Which API").press(ENTER);
    app.asks("Its address").enter(&bare(web_page.url())).asks("The address did not work").shows(&web_page.url());
    app.press(CLEAR_LINE).enter(&bare(model.url())).asks("Its API key").enter("sk-wrong-0123456789");
    app.asks("The API key did not work").enter(KEY).shows("scripted answered and called a tool");
    let entry = json!({ "kind": "openai-compatible", "model": "scripted", "baseUrl": model.url(), "apiKey": KEY });
    assert_eq!(saved(&scratch)["providers"], json!({ "local": entry }));
    assert_eq!(model.requests().pop().unwrap().last_result(), "12:00");
}

#[test]
fn a_provider_is_chosen_by_name_and_login_renews_its_key() {
    let model = needing_the_key();
    let scratch = with_variables(&[("MOONSHOT_BASE_URL", &model.url())]);
    let app = Terminal::start(&scratch, &["--trust"]);
    app.asks("Choose a model").enter("Kimi").asks("Its API key").enter(KEY).shows("It is saved as 'moonshot'");
    let entry = json!({ "preset": "moonshot", "model": "scripted", "baseUrl": model.url(), "apiKey": KEY });
    assert_eq!(saved(&scratch), json!({ "providers": { "moonshot": entry }, "defaultProvider": "moonshot" }));

    let file = scratch.config_folder().join("config.json");
    scratch.write(&file, scratch.read(&file).replace(KEY, "sk-expired-0123456789"));
    app.enter("/login moonshot").asks("Its API key").enter(KEY);
    wait_for("the new key", || scratch.read(&file).contains(KEY).then_some(()));
    assert_eq!(saved(&scratch)["providers"], json!({ "moonshot": entry }));
}

#[test]
fn login_gets_a_key_from_openrouter_through_the_browser() {
    let redeemed = Arc::new(Mutex::new(Value::Null));
    let seen = redeemed.clone();
    let service = Server::start(move |request| match &*request.path {
        "/api/v1/auth/keys" => {
            *seen.lock().unwrap() = serde_json::from_slice(&request.body).unwrap();
            Response::json(200, &json!({ "key": KEY }))
        }
        "/api/v1/chat/completions" => Response::json(200, &json!({ "choices": [{ "message": { "content": "Hi." } }] })),
        _ => Response::json(200, &json!({ "data": [{ "id": "lab/one" }] })),
    });
    let scratch = with_variables(&[("OPENROUTER_BASE_URL", &format!("{}/api/v1", service.url()))]);
    let run = scratch.start(&["--mock", "-p", "/login openrouter"]);
    let page = wait_for("the page", || Some(run.stderr().split_once("Sign in at ")?.1.split_once('\n')?.0.to_owned()));
    assert!(page.starts_with(&format!("{}/auth?", service.url())) && !page.contains("client_id"), "{page}");
    let parameter =
        |name: &str| page.split_once(&format!("{name}=")).unwrap().1.split('&').next().unwrap().replace("%2F", "/");
    let callback = parameter("callback_url");
    let (port, path) = callback.rsplit("%3A").next().unwrap().split_once('/').unwrap();
    let visit = |path: &str| {
        let (mut browser, mut shown) =
            (std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), String::new());
        write!(browser, "GET /{path} HTTP/1.1\r\n\r\n").unwrap();
        browser.read_to_string(&mut shown).unwrap();
        shown
    };
    assert!(visit("callback?code=forged").contains("404"));
    assert!(visit(&format!("{path}?code=granted")).contains("You are signed in"));
    assert!(!run.finish().exits(0).says("saved as 'openrouter'").stderr.contains(KEY));

    let redeemed = redeemed.lock().unwrap();
    let digest = <sha2::Sha256 as sha2::Digest>::digest(redeemed["code_verifier"].as_str().unwrap());
    let challenge = base64::Engine::encode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, digest);
    assert_eq!((&redeemed["code"], challenge), (&json!("granted"), parameter("code_challenge")));
    assert_eq!(saved(&scratch)["providers"]["openrouter"]["apiKey"], KEY);
}
