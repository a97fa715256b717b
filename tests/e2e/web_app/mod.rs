//! `cxagent web`: the real server, driven through its API and by a browser.

mod access;
mod api;
mod browser;
mod process;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use cxagent_testkit::{PATIENCE, Running, Scratch, wait_for};
use serde_json::{Value, json};

/// A running server, and a client of it.
struct Web {
    process: Running,
    client: Client,
}

#[derive(Clone)]
struct Client {
    link: String,
    port: u16,
    token: String,
}

struct Answer {
    status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

impl Web {
    /// On a free port, unless `flags` name one.
    #[track_caller]
    fn start(scratch: &Scratch, flags: &[&str]) -> Self {
        let port: &[&str] = if flags.contains(&"--port") { &[] } else { &["--port", "0"] };
        let process = scratch.start(&[&["web"], port, flags].concat());
        wait_for("the server", || {
            assert!(!process.stderr().contains("cxagent: "), "{}", process.stderr());
            process.stderr().contains("Ctrl+C").then_some(())
        });
        Self { client: Client::of(&process.stdout()), process }
    }
}

impl std::ops::Deref for Web {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Client {
    fn of(printed: &str) -> Self {
        let link = url::Url::parse(printed.lines().next().unwrap()).unwrap();
        let token = link.query_pairs().next().map(|(_, token)| token.into_owned()).unwrap_or_default();
        Self { port: link.port().unwrap(), token, link: link.into() }
    }

    /// With no header but these, and a `Host` if they have none.
    fn bare(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let host = format!("Host: 127.0.0.1:{}", self.port);
        let host = headers.iter().all(|it| !it.starts_with("Host:")).then_some(host.as_str());
        let headers: String = headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        // The server may refuse the body before it has read it all.
        let _ = stream
            .write_all(format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
        let mut body = BufReader::new(stream);
        let head: Vec<_> = body.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        Answer { status: head[0][9..12].parse().unwrap(), head: head.join("\n"), body }
    }

    fn ask(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        self.bare(line, &[&[&*format!("Authorization: Bearer {}", self.token)], headers].concat(), body)
    }

    #[track_caller]
    fn sessions(&self) -> Vec<Value> {
        self.ask("GET /api/sessions", &[], "").is(200).json().as_array().unwrap().clone()
    }

    #[track_caller]
    fn new_session(&self) -> String {
        self.ask("POST /api/sessions", &[], r#"{"folder": "."}"#).is(200).json()["id"].as_str().unwrap().into()
    }

    fn command(&self, id: &str, command: Value) -> Answer {
        self.ask(&format!("POST /api/sessions/{id}/commands"), &[], &command.to_string())
    }

    #[track_caller]
    fn send(&self, id: &str, text: &str) {
        self.command(id, json!({"send": {"text": text}})).is(202);
    }

    #[track_caller]
    fn events(&self, id: &str, headers: &[&str]) -> Answer {
        self.ask(&format!("GET /api/sessions/{id}/events"), headers, "").is(200)
    }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Self {
        let actual = self.status;
        assert!(actual == status, "{actual}, not {status}: {}", self.text());
        self
    }

    fn text(mut self) -> String {
        let mut bytes = Vec::new();
        let _ = self.body.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into()
    }

    fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    fn says(self, text: &str) {
        let body = self.text();
        assert!(body.contains(text), "{body}");
    }

    #[track_caller]
    fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_else(|| panic!("{}", self.head))
    }

    /// The events up to the first of this kind, and the last id.
    #[track_caller]
    fn until(&mut self, kind: &str) -> (Vec<Value>, String) {
        let (mut events, mut id) = (Vec::new(), String::new());
        for line in self.body.by_ref().lines().map(Result::unwrap) {
            id = line.strip_prefix("id: ").map_or(id, String::from);
            let Some(event) = line.strip_prefix("data: ").map(|data| serde_json::from_str::<Value>(data).unwrap())
            else {
                continue;
            };
            let is_last = event == kind || event.get(kind).is_some();
            events.push(event);
            if is_last {
                return (events, id);
            }
        }
        panic!("the stream ended with no {kind}: {events:?}");
    }

    /// What the next event of this kind holds.
    #[track_caller]
    fn next(&mut self, kind: &str) -> Value {
        self.until(kind).0.pop().unwrap().get(kind).cloned().unwrap_or_default()
    }
}
