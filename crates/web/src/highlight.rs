//! Highlights the code that a page has in view. Grammars are slow to compile and large, so a thread of its own has
//! them, and only while there is work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use cxagent_client::syntax::{Grammars, Token};
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::app::App;
use crate::refusal::Refusal;

const LARGEST_REQUEST: usize = 512 << 10;
const MOST_WAITING: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(60);

/// Each line as its pieces, which together are all of it.
type Lines = Vec<Vec<(String, Option<Token>)>>;
type Job = (Code, oneshot::Sender<Lines>);

#[derive(Deserialize)]
struct Code {
    language: String,
    lines: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Highlighter(OnceLock<mpsc::SyncSender<Job>>);

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new().route("/ui/highlight", post(highlight).layer(DefaultBodyLimit::max(LARGEST_REQUEST)))
}

/// With no lines in the answer, the code stays plain.
async fn highlight(State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>) -> Result<Json<Lines>, Refusal> {
    let (answer, answered) = oneshot::channel();
    let _ = app.highlighter.0.get_or_init(start).try_send((crate::api::parse(body)?, answer));
    Ok(Json(answered.await.unwrap_or_default()))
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
                next = jobs.recv_timeout(KEPT_FOR);
            }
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
