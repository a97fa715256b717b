//! Files to and from a session: what the user attaches, what `show_file` gave, and the images of the conversation.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::images::media_type;
use axum::body::{Body, Bytes};
use axum::extract::rejection::BytesRejection;
use axum::extract::{self, DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cxagent_client::ItemId;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::App;
use crate::refusal::Refusal;
use crate::session::next_id;

const LARGEST_UPLOAD: usize = 32 << 20;
const LONGEST_NAME: usize = 120;
const NO_TYPE: &str = "application/octet-stream";

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui/sessions/{id}/uploads", post(upload).layer(DefaultBodyLimit::max(LARGEST_UPLOAD)))
        .route("/ui/sessions/{id}/files/{call}", get(download))
        .route("/ui/sessions/{id}/images/{item}/{number}", get(image))
}

/// How an item is named in an address.
pub(crate) fn item_name(at: ItemId) -> String {
    at.worker.map_or(at.index.to_string(), |worker| format!("{}-{worker}", at.index))
}

fn named_item(name: &str) -> Option<ItemId> {
    let (index, worker) = name.split_once('-').map_or((name, None), |(index, worker)| (index, Some(worker)));
    let mut at = ItemId::main(index.parse().ok()?);
    at.worker = worker.map(str::parse).transpose().ok()?;
    Some(at)
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// It goes to the session's scratch folder, and the message mentions it there. So it is read like any other file.
async fn upload(
    State(app): State<Arc<App>>,
    extract::Path(id): extract::Path<String>,
    Query(Named { name }): Query<Named>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    let name = safe_name(&name);
    let bytes = body.map_err(|rejection| match Refusal::from(rejection) {
        refusal if refusal.status != StatusCode::PAYLOAD_TOO_LARGE => refusal,
        refusal => Refusal::new(refusal.status, format!("{name} is over 32 MiB, so it was not attached.")),
    })?;
    let session = app.session(&id).await?;
    session.mark_used();
    let path = app.uploads_folder(&session.id).join(format!("{:x}", agent_core::now() ^ next_id())).join(&name);
    let written = path.clone();
    tokio::task::spawn_blocking(move || cxagent_os::write_private(&written, &bytes)).await??;
    Ok(Json(json!({"name": name, "path": path.to_string_lossy()})))
}

/// One part of a path, which can stand between the quotes of a mention. Its end is kept, for the extension.
fn safe_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| c.is_control() || "\"@".contains(c), "_");
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..].trim();
    if name.chars().all(|c| c == '.') { "file".into() } else { name.into() }
}

async fn download(
    State(app): State<Arc<App>>,
    extract::Path((id, call)): extract::Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let session = app.session(&id).await?;
    let (path, folder) = {
        let view = session.view();
        let file = named_item(&call).and_then(|at| view.transcript.call(at)?.file());
        let (path, _) = file.ok_or_else(|| Refusal::not_found("The session has shown no such file."))?;
        (path.to_owned(), view.state.info.folder.clone())
    };
    let unreadable = |error| Refusal::not_found(format!("{} cannot be read: {error}.", path.display()));
    let mut file = cxagent_os::open_regular(&path).map_err(unreadable)?;
    if !is_the_sessions(&app, &session.id, &folder, &path, &opened_path(&file, &path)?) {
        let problem =
            format!("{} is outside the session's folder, so it is not sent. Have it copied there.", path.display());
        return Err(Refusal::forbidden(problem));
    }
    let mut start = Vec::new();
    (&mut file).take(16).read_to_end(&mut start)?;
    file.rewind()?;
    // As an image, an SVG can run and load nothing.
    let is_drawn = headers.get("sec-fetch-dest").is_none_or(|wanted| wanted == "image");
    let asks_for_image = headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"image/"));
    let is_svg = is_drawn && asks_for_image && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg"));
    let kind = media_type(&start).unwrap_or(if is_svg { "image/svg+xml" } else { NO_TYPE });
    let body =
        Body::from_stream(tokio_util::io::ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10));
    Ok(attachment(&path.file_name().unwrap_or_default().to_string_lossy(), kind, body))
}

/// Asked of the open file where the system can, since a command could swap a link in between.
fn opened_path(file: &File, path: &Path) -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
    } else {
        path.canonicalize()
    }
}

/// It is in the session's folder, its scratch folder, or the private copy in which it was shown.
fn is_the_sessions(app: &App, id: &str, folder: &Path, shown: &Path, real: &Path) -> bool {
    let is_in = |folder: &Path| folder.canonicalize().is_ok_and(|folder| real.starts_with(folder));
    let copies = app.folders.data.join("worktrees");
    let real_copies = copies.canonicalize().unwrap_or_else(|_| copies.clone());
    let in_copy = shown.strip_prefix(&copies).or_else(|_| shown.strip_prefix(&real_copies));
    // The session's folder may be the home folder, which holds cxagent's own.
    let is_ours = [&app.folders.config, &app.folders.data].iter().any(|own| is_in(own) && !folder.starts_with(own));
    in_copy.is_ok_and(|rest| real_copies.join(rest) == real)
        || is_in(&app.sessions.scratch_folder(id))
        || (is_in(folder) && !is_ours)
}

async fn image(
    State(app): State<Arc<App>>,
    extract::Path((id, item, number)): extract::Path<(String, String, usize)>,
) -> Result<Response, Refusal> {
    let session = app.session(&id).await?;
    let view = session.view();
    let image =
        named_item(&item).and_then(|at| crate::render::images(view.transcript.item(at)).into_iter().nth(number));
    let bytes = image.and_then(|image| BASE64_STANDARD.decode(&image.base64).ok());
    let bytes = bytes.ok_or_else(|| Refusal::not_found("The session has no such image."))?;
    Ok(attachment("image", media_type(&bytes).unwrap_or(NO_TYPE), bytes.into()))
}

/// A browser saves it or draws it as an image, and never opens it as a page.
fn attachment(name: &str, kind: &str, body: Body) -> Response {
    let name = url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20");
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, &format!("attachment; filename*=UTF-8''{}", name.replace('*', "%2A"))),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; sandbox"),
    ];
    (headers, body).into_response()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_uploads_name_is_one_harmless_part_of_a_path() {
        let names = ["../../x.png", "C:\\a\\b c.txt", "..", "", "a\"\n@b", "漢字.md"].map(super::safe_name);
        assert_eq!(names, ["x.png", "b c.txt", "file", "file", "a___b", "漢字.md"]);
    }
}
