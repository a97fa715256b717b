//! The public HTTP API, as `openapi.json` describes it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agent_core::Command;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use cxagent_client::words::dotted;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::app::App;
use crate::overview::{self, Listed};
use crate::refusal::Refusal;
use crate::session::{Viewer, Viewing, next_id};

pub(crate) const LARGEST_MESSAGE: usize = 16 << 20;
/// Proxies close a stream that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const LARGEST_CHUNK: usize = 64 << 10;

pub(crate) fn routes() -> Router<Arc<App>> {
    let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("../openapi.json"));
    Router::new()
        .route("/api/sessions", get(list).post(start))
        .route("/api/sessions/{id}/commands", post(command))
        .route("/api/sessions/{id}/events", get(events))
        .route("/api/sessions/{id}/stop", post(stop))
        .route("/api/openapi.json", get(description))
        .layer(DefaultBodyLimit::max(LARGEST_MESSAGE))
}

/// Whatever its `Content-Type`, since `curl -d` sends another.
pub(crate) fn parse<T: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<T, Refusal> {
    let body = body?;
    serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body)).map_err(|error| {
        let error = agent_core::text::headline(&error.to_string(), 600);
        Refusal::bad(format!("The body cannot be read: {error}. /api/openapi.json describes it."))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    #[serde(default)]
    search: String,
}

async fn list(State(app): State<Arc<App>>, Query(query): Query<Search>) -> Result<Json<Vec<Value>>, Refusal> {
    let row = |it: &Listed| {
        json!({
            "id": it.id,
            "folder": it.folder.to_string_lossy(),
            "title": it.title,
            "state": it.state.to_string(),
            "working": it.is_working,
            "step": it.progress.step,
            "verdict": dotted(&it.progress.verdict),
            "time": it.time,
            "tokens": it.tokens,
            "cost": it.progress.cost(),
        })
    };
    Ok(Json(overview::list(&app, query.search).await?.iter().map(row).collect()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewSession {
    folder: String,
    #[serde(default)]
    worktree: bool,
}

async fn start(State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>) -> Result<Json<Value>, Refusal> {
    let NewSession { folder, worktree } = parse(body)?;
    Ok(Json(json!({"id": app.start(&folder, worktree).await?.id})))
}

async fn command(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    body: Result<Bytes, BytesRejection>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let command = parse(body)?;
    match &command {
        Command::Presence(_) | Command::Leave => {
            return Err(Refusal::bad(
                "The server is the window, and does that itself. Close the event stream to leave.",
            ));
        }
        Command::Send(input) if input.text.trim().is_empty() && input.attachments.is_empty() => {
            return Err(Refusal::bad(r#"This message is empty. Send {"send": {"text": "…"}}."#));
        }
        _ => {}
    }
    let session = app.session(&id).await?;
    app.check(&session, &command)?;
    session.send(command, None)?;
    session.flushed().await;
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}

async fn stop(State(app): State<Arc<App>>, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    let was_running = cxagent_runtime::stop_session(&app.folders.data, &app.resolve(&id)?).await?;
    app.overview.refresh();
    Ok(Json(json!({"wasRunning": was_running})))
}

async fn events(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let session = app.session(&id).await?;
    let newest = session.view().history.newest();
    let known = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.split_once('-'));
    let last = known.filter(|(epoch, _)| *epoch == session.epoch).and_then(|(_, number)| number.parse().ok());
    let last = last.filter(|last| *last <= newest);
    let viewing = session.watch(next_id(), Viewer::Script);
    let reader = EventReader { viewing, last: last.unwrap_or(0), joined: newest, owes_caught_up: true };
    let chunks = futures_util::stream::unfold(reader, async |mut reader| {
        reader.next_chunk().await.map(|chunk| (Ok::<_, Infallible>(chunk), reader))
    });
    Ok(([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], axum::body::Body::from_stream(chunks)))
}

struct EventReader {
    viewing: Viewing,
    last: u64,
    /// The newest event when it came. Up to there is history.
    joined: u64,
    owes_caught_up: bool,
}

impl EventReader {
    async fn next_chunk(&mut self) -> Option<String> {
        loop {
            self.viewing.changes.mark_unchanged();
            let chunk =
                self.waiting_events().inspect_err(|error| tracing::warn!("cannot read a history: {error}")).ok()?;
            if !chunk.is_empty() {
                return Some(chunk);
            }
            if self.viewing.session.view().is_closed {
                return None;
            }
            if tokio::time::timeout(KEEP_ALIVE, self.viewing.changes.changed()).await.is_err() {
                return Some(":\n\n".into());
            }
        }
    }

    fn waiting_events(&mut self) -> std::io::Result<String> {
        let session = &self.viewing.session;
        let end = if self.owes_caught_up { self.joined } else { u64::MAX };
        let view = session.view();
        let mut chunk = String::new();
        while let Some((number, json)) =
            view.history.after(self.last, self.joined)?.filter(|(number, _)| *number <= end)
        {
            chunk += &format!("id: {}-{number}\ndata: {json}\n\n", session.epoch);
            self.last = number;
            if chunk.len() > LARGEST_CHUNK {
                return Ok(chunk);
            }
        }
        if std::mem::take(&mut self.owes_caught_up) {
            chunk += "data: \"caught_up\"\n\n";
        }
        Ok(chunk)
    }
}
