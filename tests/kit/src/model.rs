//! A scripted model server. Like the real services, it answers 400 to a history in which a call has no result.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::history::{self, Traffic, items, text_of};
use crate::http::{Ending, HttpRequest, Response, Server};
use crate::{dialects, wait_for};

/// One reply of the model, sent in the dialect of the request that gets it.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Its text.
    pub text: String,
    /// Its reasoning; sent in Chat Completions only.
    pub reasoning: String,
    /// Each call's tool and arguments.
    pub calls: Vec<(String, Value)>,
    /// Characters of text per stream event; 0 sends it in one.
    pub piece: usize,
    /// The wait before each stream event.
    pub pause: Duration,
    /// Anything but `Whole` leaves out the finish marker.
    pub ending: Ending,
    /// The prompt's reported size; by default a quarter of the request's bytes.
    pub input_tokens: Option<u64>,
    /// Sent as it is, in place of all the above.
    pub raw: Option<Response>,
}

/// A reply of plain text.
pub fn say(text: impl Into<String>) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

/// A reply that makes one call.
pub fn call(tool: &str, arguments: Value) -> Reply {
    Reply { calls: vec![(tool.into(), arguments)], ..Reply::default() }
}

/// One reply with the calls of all these.
pub fn together(replies: impl IntoIterator<Item = Reply>) -> Reply {
    Reply { calls: replies.into_iter().flat_map(|reply| reply.calls).collect(), ..Reply::default() }
}

impl Reply {
    /// An HTTP error with this message.
    pub fn error(status: u16, message: &str) -> Self {
        Response::json(status, &json!({"error": {"message": message}})).into()
    }

    /// Streams what it has and never finishes.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = String> + use<> {
        let characters: Vec<char> = self.text.chars().collect();
        let size = if self.piece == 0 { usize::MAX } else { self.piece };
        characters.chunks(size).map(String::from_iter).collect::<Vec<_>>().into_iter()
    }
}

impl From<Response> for Reply {
    fn from(raw: Response) -> Self {
        Self { raw: Some(raw), ..Self::default() }
    }
}

/// A request for a reply, in any dialect.
#[derive(Clone, Debug)]
pub struct Request {
    /// As it arrived.
    pub http: HttpRequest,
    /// Its body, parsed.
    pub body: Value,
}

impl Request {
    /// Its messages or input items.
    pub fn history(&self) -> &[Value] {
        items(self.body.get("messages").unwrap_or(&self.body["input"]))
    }

    /// Its system prompt.
    pub fn system(&self) -> String {
        let leading = self.history().first().filter(|first| first["role"] == "system").map(|first| &first["content"]);
        text_of(leading.or(self.body.get("instructions")).unwrap_or(&self.body["system"]))
    }

    /// The names of the tools that it offers.
    pub fn tools(&self) -> Vec<String> {
        let name = |tool: &Value| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap_or_default().to_owned();
        items(&self.body["tools"]).iter().map(name).collect()
    }

    /// The text of every tool result, oldest first.
    pub fn results(&self) -> Vec<String> {
        let text = |item| if let Traffic::Result { text, .. } = item { Some(text) } else { None };
        history::traffic(self.history()).into_iter().filter_map(text).collect()
    }

    /// The text of the newest tool result.
    #[track_caller]
    pub fn last_result(&self) -> String {
        self.results().pop().expect("the request has no tool result")
    }

    /// The text of every user message that has any, oldest first.
    pub fn user_texts(&self) -> Vec<String> {
        let messages = self.history().iter().filter(|message| message["role"] == "user");
        messages.map(|message| text_of(&message["content"])).filter(|text| !text.is_empty()).collect()
    }

    /// The whole body, for asking whether something is anywhere in it.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.http.body).into()
    }

    /// Whether it only has the server read a prompt ahead of time.
    pub fn is_a_warm_up(&self) -> bool {
        self.body["max_tokens"] == 1
    }

    /// Whether it has the same prompt and tools as `earlier`, and only adds to its history.
    pub fn extends(&self, earlier: &Request) -> bool {
        (self.system(), &self.body["tools"]) == (earlier.system(), &earlier.body["tools"])
            && self.history().starts_with(earlier.history())
    }
}

/// The server. It speaks Chat Completions, Responses, Messages and Ollama's API, and lists one model, `scripted`.
/// Dropping it fails the test if it had to refuse a history.
pub struct Model {
    server: Server,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    requests: Vec<Request>,
    faults: Vec<String>,
}

impl Model {
    /// Gives these replies in order, whatever is asked. After the last it answers 400. A warm-up takes none of them.
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
        Self::answering(move |request| {
            if request.is_a_warm_up() {
                return say(".");
            }
            script.lock().unwrap().pop_front().unwrap_or(Reply::error(400, "the script has ended"))
        })
    }

    /// Lets `answer` choose each reply. It may block, and is called from several threads at once.
    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Seen::default()));
        let shared = seen.clone();
        Self { seen, server: Server::start(move |http| respond(http, &shared, &answer)) }
    }

    /// Its address, without `/v1`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// A config's `providers` entry for it, in Chat Completions.
    pub fn provider(&self) -> Value {
        json!({"kind": "openai-compatible", "model": "scripted", "baseUrl": self.url() + "/v1", "contextWindow": 200_000})
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().requests.clone()
    }

    /// The request with this index, from 0, as soon as it has come.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        wait_for(&format!("request {index}"), || self.seen.lock().unwrap().requests.get(index).cloned())
    }

    /// How many clients have hung up on a stalled reply.
    pub fn hangups(&self) -> usize {
        self.server.hangups()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.seen.lock().unwrap().faults, [""; 0], "the model server refused a history");
        }
    }
}

fn respond(http: HttpRequest, seen: &Mutex<Seen>, answer: &dyn Fn(&Request) -> Reply) -> Response {
    let path = http.path.split('?').next().unwrap_or_default().to_owned();
    let Some(dialect) = dialects::for_path(&path).filter(|_| http.method == "POST") else {
        return match path.as_str() {
            "/api/tags" => Response::json(200, &json!({"models": [{"name": "scripted", "model": "scripted"}]})),
            _ if path.ends_with("/models") => {
                Response::json(200, &json!({"object": "list", "data": [{"id": "scripted"}]}))
            }
            _ => Response::json(404, &json!({"error": {"message": "not found"}})),
        };
    };
    let is_ollama = path.ends_with("/api/chat");
    let request = Request { body: serde_json::from_slice(&http.body).unwrap_or_default(), http };
    let n = {
        let mut seen = seen.lock().unwrap();
        if let Some(fault) = history::fault(request.history(), is_ollama) {
            seen.faults.push(fault.clone());
            return Response::json(400, &json!({"error": {"type": "invalid_request_error", "message": fault}}));
        }
        seen.requests.push(request.clone());
        seen.requests.len()
    };
    let mut reply = answer(&request);
    if let Some(raw) = reply.raw.take() {
        return raw;
    }
    let mut events = dialect(&reply, n, reply.input_tokens.unwrap_or(request.http.body.len() as u64 / 4));
    if reply.ending != Ending::Whole {
        events.pop();
    }
    let chunks = events.into_iter().map(String::into_bytes).collect();
    Response { status: 200, headers: Vec::new(), chunks, pause: reply.pause, ending: reply.ending }
        .header("Content-Type", if is_ollama { "application/x-ndjson" } else { "text/event-stream" })
}
