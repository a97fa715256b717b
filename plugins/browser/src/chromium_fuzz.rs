//! Seeded variants of what a browser sends. A page has a say in most of it.

use std::sync::mpsc::Receiver;

use cxagent_testkit::fuzz::Fuzz;
use cxagent_testkit::fuzz_json;

use super::*;

const ALLOWED: &str = "allowed.test";

/// What the reader makes of these bytes while it awaits the reply with id 7, and the commands that it sends.
fn read(bytes: &[u8], buffer: usize) -> (Inner, Vec<Value>) {
    let sites = Sites { allowed: [ALLOWED.to_owned()].into(), ..Sites::default() };
    let state = State::new(Arc::new(Mutex::new(sites)));
    let inner = Inner { state, last_id: 7, replies: HashMap::from([(7, None)]), is_closed: false };
    let (outgoing, queue): (_, Receiver<String>) = mpsc::channel();
    let shared = Shared { outgoing, inner: Mutex::new(inner), changed: Condvar::new() };
    shared.read_all(BufReader::with_capacity(buffer, bytes));
    let sent = queue.try_iter().map(|message| serde_json::from_str(message.strip_suffix('\0').unwrap()).unwrap());
    (shared.inner.into_inner().unwrap(), sent.collect())
}

fn events() -> Vec<Value> {
    let request = |url: &str| json!({"requestId": "1", "frameId": "t", "resourceType": "Document", "request": {"url": url, "method": "GET"}});
    let shown = json!({"type": "object", "preview": {"properties": [{"name": "a", "value": "1"}]}});
    [
        (
            "Target.attachedToTarget",
            json!({"sessionId": "s", "targetInfo": {"type": "page", "targetId": "t", "openerId": "o"}}),
        ),
        ("Fetch.requestPaused", request("https://allowed.test/a")),
        ("Fetch.requestPaused", request("https://other.test/allowed.test")),
        ("Page.javascriptDialogOpening", json!({"type": "confirm", "message": "Sure?"})),
        ("Runtime.consoleAPICalled", json!({"type": "log", "args": [{"value": "é"}, shown]})),
        ("Page.frameNavigated", json!({"frame": {"id": "t", "loaderId": "l", "url": "about:blank"}})),
    ]
    .map(|(method, params)| json!({"sessionId": "s", "method": method, "params": params}))
    .into()
}

#[test]
fn no_damaged_message_hides_the_next_reply_and_chunks_make_no_difference() {
    let stream: String = events().iter().map(|event| format!("{event}\0")).collect();
    let tokens = ["\0", "\\ud83d", "\\ude00", "\\\\", "\\u", "\"", "{}", "null", "\"id\":7,"];
    let mut answered = 0;
    Fuzz::new([stream]).tokens(&tokens).nesting(&[("[", "]"), ("{\"a\":", "}")]).bytes_with(|bytes, random| {
        let bytes = [bytes, b"\0{\"id\":7,\"result\":\"half \\ud83d\"}\0"].concat();
        let (inner, sent) = read(&bytes, random.usize(1..100));
        assert_eq!(inner.replies[&7].as_ref().unwrap()["result"], "half \u{fffd}");
        assert!(inner.is_closed && inner.state.console.len() <= 100 && inner.state.notes.len() <= 20);
        assert_eq!(sent, read(&bytes, bytes.len()).1);
        answered += usize::from(!sent.is_empty());
    });
    assert!(answered >= 500, "only {answered} streams had an event to answer");
}

#[test]
fn every_paused_request_gets_one_answer_and_goes_on_only_to_an_allowed_site() {
    let mut passed = 0;
    let mut refused = 0;
    fuzz_json::documents(&events(), |event| {
        let (_, sent) = read(format!("{}\0{event}\0", events()[0]).as_bytes(), 4096);
        let answers: Vec<_> = sent.iter().map(|it| text(&it["method"])).filter(|it| it.starts_with("Fetch.")).collect();
        match answers[..] {
            [] => assert_ne!(event["method"], "Fetch.requestPaused"),
            ["Fetch.failRequest"] => refused += 1,
            ["Fetch.continueRequest"] => {
                passed += 1;
                let url = url::Url::parse(text(&event["params"]["request"]["url"])).unwrap();
                assert!(url.host_str() == Some(ALLOWED) || ["about", "blob", "data"].contains(&url.scheme()), "{url}");
            }
            _ => panic!("{answers:?}"),
        }
    });
    assert!(passed >= 50 && refused >= 50, "only {passed} requests passed, and {refused} were refused");
}
