//! The page's files, which are in the binary. They hold nothing of the user's, so they need no login.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::app::App;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_bytes!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &[u8])] = files![
    "base.css",
    "conversation.css",
    "layout.css",
    "questions.css",
    "attachments.js",
    "completion.js",
    "composer.js",
    "conversation.js",
    "dom.js",
    "drafts.js",
    "highlight.js",
    "keys.js",
    "main.js",
    "notifications.js",
    "overview.js",
    "questions.js",
    "review.js",
    "socket.js",
    "theme.js",
    "worker.js",
    "icon.svg",
    "icon-192.png",
    "icon-512.png",
    "manifest.json",
];

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new().route("/assets/{name}", get(file))
}

async fn file(Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some((_, bytes)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/manifest+json",
    };
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let tag = format!("\"{:x}\"", hasher.finish());
    let is_known = headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let headers =
        [("content-type", kind), ("etag", &tag), ("cache-control", "no-cache"), ("service-worker-allowed", "/")];
    if is_known { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, *bytes).into_response() }
}
