//! Highlights the code that a page has in view. Grammars are slow to compile and large, so a thread of its own has
//! them, and only while there is work.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use agent_core::lock;
use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use cxagent_client::syntax::{Grammars, Token};
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::app::App;
use crate::refusal::Refusal;

const LARGEST_REQUEST: usize = 512 << 10;
const MOST_WAITING: usize = 64;
const GRAMMARS_KEPT_FOR: Duration = Duration::from_secs(3);
const MOST_KNOWN_BYTES: usize = 1 << 20;

/// Each line as its pieces, which together are all of it.
type Lines = Vec<Vec<(String, Option<Token>)>>;
type Job = (Code, oneshot::Sender<Lines>);

#[derive(Deserialize)]
struct Code {
    language: String,
    lines: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Highlighter {
    jobs: OnceLock<mpsc::SyncSender<Job>>,
    /// Answers by their request, since a reload or a second page asks the same again.
    known: Mutex<HashMap<Vec<u8>, String>>,
}

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new().route("/ui/highlight", post(highlight).layer(DefaultBodyLimit::max(LARGEST_REQUEST)))
}

/// The answer is [`Lines`] as JSON. With no lines in it, the code stays plain.
async fn highlight(State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>) -> Result<String, Refusal> {
    let (Highlighter { jobs, known }, body) = (&app.highlighter, body?);
    if let Some(lines) = lock(known).get(&*body) {
        return Ok(lines.clone());
    }
    let (answer, answered) = oneshot::channel();
    let _ = jobs.get_or_init(start).try_send((crate::api::parse(Ok(body.clone()))?, answer));
    let Ok(lines) = answered.await else { return Ok("[]".into()) };
    let lines = serde_json::to_string(&lines).map_err(std::io::Error::from)?;
    let mut known = lock(known);
    if known.iter().map(|(request, lines)| request.len() + lines.len()).sum::<usize>() > MOST_KNOWN_BYTES {
        known.clear();
    }
    known.insert(body.to_vec(), lines.clone());
    Ok(lines)
}

fn start() -> mpsc::SyncSender<Job> {
    let (sender, jobs) = mpsc::sync_channel::<Job>(MOST_WAITING);
    let _ = std::thread::Builder::new().name("highlight".into()).spawn(move || {
        while let Ok(first) = jobs.recv() {
            let grammars = Grammars::load();
            let mut next = Ok::<_, RecvTimeoutError>(first);
            while let Ok((code, answer)) = next {
                if !answer.is_closed() {
                    let _ = answer.send(pieces(&grammars, &code));
                }
                next = jobs.recv_timeout(GRAMMARS_KEPT_FOR);
            }
            drop(grammars);
            cxagent_os::release_free_memory();
        }
    });
    sender
}

fn pieces(grammars: &Grammars, code: &Code) -> Lines {
    let Some(mut progress) = grammars.begin(&code.language) else { return Vec::new() };
    let split = |line: &String| {
        let mut pieces = Vec::new();
        let mut done = 0;
        for (range, token) in grammars.tokens(&mut progress, &format!("{line}\n")) {
            let end = range.end.min(line.len());
            let Some((before, text)) = line.get(done..range.start).zip(line.get(range.start..end)) else { continue };
            pieces.extend([(before.to_owned(), None), (text.to_owned(), Some(token))]);
            done = end;
        }
        pieces.push((line[done..].to_owned(), None));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces
    };
    code.lines.iter().map(split).collect()
}
