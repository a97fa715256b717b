//! What every request passes: the checks of its `Host`, its `Origin` and its login, and the headers of every answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};

use super::login;
use crate::app::App;
use crate::refusal::Refusal;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    manifest-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A handler's own header of the same name stays.
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
];

/// `guarded` needs a login, and `public` does not.
pub(crate) fn protect(guarded: Router<Arc<App>>, public: Router<Arc<App>>, app: &Arc<App>) -> Router {
    let unknown = async || Refusal::not_found("There is no such route. /api/openapi.json describes them.");
    let guarded = guarded.fallback(unknown).layer(from_fn_with_state(app.clone(), require_login));
    let all = guarded.merge(public).merge(login::routes());
    all.layer(from_fn_with_state(app.clone(), check_sender)).with_state(app.clone())
}

pub(super) fn text_of(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    // One that is not text must not pass for one that is absent.
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// A page of the app, which a link from anywhere may open.
pub(super) fn is_page(path: &str) -> bool {
    path == "/"
        || path.strip_prefix("/s/").is_some_and(|id| !id.is_empty() && id.bytes().all(|it| it.is_ascii_alphanumeric()))
}

async fn check_sender(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let host = text_of(headers, header::HOST).unwrap_or_default();
    // Another port of this machine is "same-site", and may serve a page that the model wrote.
    let is_from_elsewhere =
        text_of(headers, "sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site));
    let opens_page = request.method() == Method::GET && is_page(request.uri().path());
    let is_foreign = text_of(headers, header::ORIGIN).is_some_and(|origin| !app.addresses.is_own_origin(origin, host));
    let mut response = if !app.addresses.is_own_host(host) {
        Refusal::forbidden("This server does not answer to that host name. If it is yours, set web.publicUrl.")
            .into_response()
    } else if is_foreign || (is_from_elsewhere && !opens_page) {
        Refusal::forbidden("This request comes from another site. If that is your own proxy, set web.publicUrl.")
            .into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn require_login(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (headers, path) = (request.headers(), request.uri().path());
    let opens_page = request.method() == Method::GET && is_page(path);
    let query = request.uri().query().unwrap_or_default();
    let token = login::field(query.as_bytes(), "token").filter(|_| opens_page);
    if let Some(token) = &token
        && let Some(response) = login::with_token(&app, token, headers, path)
    {
        return response;
    }
    if !app.access.needs_login() || credentials(&app, headers).any(|credential| app.access.admits(credential)) {
        return next.run(request).await;
    }
    if opens_page {
        let problem = token.and(app.access.token()).map(|_| login::WRONG_TOKEN);
        return login::page(&app, StatusCode::UNAUTHORIZED, path, problem);
    }
    let way = if app.access.token().is_some() { "cxagent web status prints it" } else { "POST /api/login gives one" };
    let refusal =
        Refusal::new(StatusCode::UNAUTHORIZED, format!("Send the header Authorization: Bearer TOKEN. {way}."));
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

fn credentials<'a>(app: &App, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
    let authorization = text_of(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer =
        authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let prefix = format!("{}=", login::cookie_name(app));
    // Other programs on this machine set cookies too, and theirs need not be ASCII.
    let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let ours = cookies.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&prefix));
    bearer.into_iter().chain(ours)
}
