//! Signing in and out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_core::lock;
use agent_core::text::count;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use maud::{DOCTYPE, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::guard::{is_page, text_of};
use super::{LOGIN_LASTS, Method, password};
use crate::app::App;
use crate::listen::Peer;
use crate::refusal::Refusal;

pub(super) const WRONG_TOKEN: &str = "That is not this server's token.";
const LARGEST_BODY: usize = 8 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/login", post(by_form).get(async || Redirect::to("/")))
        .route("/logout", post(sign_out))
        .route("/api/login", post(by_api))
}

/// Browsers share cookies between the ports of a host, and each server has its own.
pub(super) fn cookie_name(app: &App) -> String {
    format!("cxagent-{}", app.addresses.port)
}

pub(super) fn field(form: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(form).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Turns the token into a cookie, and takes it out of the address bar. `None` if it is wrong.
pub(super) fn with_token(app: &App, typed: &str, headers: &HeaderMap, next: &str) -> Option<Response> {
    app.access.token().filter(|token| password::is_same(token, typed))?;
    Some(set_cookie(app, headers, &app.access.new_login("")?, LOGIN_LASTS, next))
}

fn set_cookie(app: &App, headers: &HeaderMap, login: &str, lasts: Duration, next: &str) -> Response {
    let is_secure = app.addresses.is_secure(text_of(headers, header::HOST).unwrap_or_default());
    let secure = if is_secure { "; Secure" } else { "" };
    // Lax, so that the link in a notification opens signed in.
    let cookie =
        format!("{}={login}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", cookie_name(app), lasts.as_secs());
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    set_cookie(&app, &headers, "", Duration::ZERO, "/")
}

/// Anyone can send one, so it may be neither large nor slow.
async fn read(body: Body) -> Result<Bytes, Refusal> {
    let read = tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, LARGEST_BODY)).await;
    let read = read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The request did not arrive in time."))?;
    read.map_err(|_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "This is too large for a login."))
}

async fn by_form(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let form = read(body).await?;
    let value = |name| field(&form, name).unwrap_or_default();
    let next = Some(value("next")).filter(|path| is_page(path)).unwrap_or("/".into());
    if app.access.token().is_some() {
        let typed = value("token");
        let token = typed.trim().rsplit("token=").next().unwrap_or_default();
        let again = || page(&app, StatusCode::UNAUTHORIZED, &next, Some(WRONG_TOKEN));
        return Ok(with_token(&app, token, &headers, &next).unwrap_or_else(again));
    }
    Ok(match check_password(&app, peer, &value("name"), value("password")).await {
        Ok(login) => set_cookie(&app, &headers, &login, LOGIN_LASTS, &next),
        Err(refusal) => page(&app, refusal.status, &next, Some(&refusal.text)),
    })
}

#[derive(Deserialize)]
struct Credentials {
    name: String,
    password: String,
}

async fn by_api(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    // The parser's own message could quote the password.
    let wrong = |_| Refusal::bad(r#"Send {"name": "…", "password": "…"}."#);
    let Credentials { name, password } = serde_json::from_slice(&read(body).await?).map_err(wrong)?;
    Ok(Json(json!({"token": check_password(&app, peer, &name, password).await?})))
}

/// Gives a new login.
async fn check_password(app: &App, Peer(peer): Peer, name: &str, typed: String) -> Result<String, Refusal> {
    let access = &app.access;
    let Method::Passwords(users) = &access.method else {
        return Err(Refusal::bad("This server takes no password. cxagent web status prints its link."));
    };
    lock(&access.throttle).attempt(peer, Instant::now()).map_err(|wait| {
        let seconds = count(wait.as_millis().div_ceil(1000) as u64, "second");
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("A login has just failed. Try again in {seconds}."))
    })?;
    // A phone's keyboard adds a space, and a capital.
    let user = users.iter().find(|(known, _)| known == name);
    let user = user.or_else(|| users.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())));
    // An unknown name takes as long as a known one.
    let stored = user.or(users.first()).map(|(_, stored)| stored.clone()).unwrap_or_default();
    let _turn = access.hashing.acquire().await;
    let matches = tokio::task::spawn_blocking(move || password::matches(&stored, &typed)).await?;
    let login = user.filter(|_| matches).and_then(|(name, _)| access.new_login(name));
    lock(&access.throttle).settle(peer, login.is_some(), Instant::now());
    login.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "The name or the password is wrong."))
}

pub(super) fn page(app: &App, status: StatusCode, next: &str, problem: Option<&str>) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Sign in · cxagent" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/base.css";
            }
            body.login {
                main {
                    form method="post" action="/login" {
                        img src="/assets/icon.svg" alt="" width="44" height="44";
                        h1 { "Sign in to cxagent" }
                        input type="hidden" name="next" value=(next);
                        @if app.access.token().is_some() {
                            p.muted { "Open the link that " code { "cxagent web status" } " prints, or paste it here." }
                            label { "Link or token" input name="token" type="password" autocomplete="off" required autofocus; }
                        } @else {
                            label { "Name" input name="name" autocomplete="username" autocapitalize="none" required autofocus; }
                            label { "Password" input name="password" type="password" autocomplete="current-password" required; }
                        }
                        @if let Some(problem) = problem { p.bad role="alert" { (problem) } }
                        button.primary { "Sign in" }
                    }
                }
            }
        }
    };
    (status, Html(page.into_string())).into_response()
}
