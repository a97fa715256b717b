//! The list of all sessions, and the folders that a new one may start in.

use std::collections::HashSet;
use std::path::PathBuf;

use agent_core::Outcome;
use cxagent_client::words::{self, dotted};
use cxagent_sessions::State;
use maud::{Markup, html};

use super::{icon, phrases};
use crate::app::App;
use crate::overview::{Listed, Snapshot};
use crate::page::Watch;

const PAGE: usize = 40;
const MOST_FOLDERS: usize = 40;

fn section(session: &Listed) -> &'static str {
    match session.state {
        State::Waiting => "Needs your answer",
        _ if session.is_working => "Working",
        _ => "Recent",
    }
}

/// `found` are the sessions whose conversations have the words of the search.
pub(crate) fn list(app: &App, snapshot: &Snapshot, watch: &Watch, found: &[String], current: Option<&str>) -> Markup {
    let Some(all) = &snapshot.sessions else {
        return html! { @if let Some(problem) = &snapshot.problem { p.bad { (problem) } } };
    };
    let (words, found): (_, HashSet<_>) = (watch.search.to_lowercase(), found.iter().collect());
    let is_named = |it: &Listed| {
        let text = format!("{} {} {}", it.id, it.title, app.short_path(&it.folder)).to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let most = watch.listed.max(PAGE);
    let fitting = all.iter().filter(|it| words.trim().is_empty() || found.contains(&it.id) || is_named(it));
    let shown: Vec<_> = fitting.take(most.saturating_add(1)).collect();
    html! {
        @if let Some(problem) = &snapshot.problem { p.bad { (problem) } }
        @for group in shown[..shown.len().min(most)].chunk_by(|a, b| section(a) == section(b)) {
            section id={ "group-" (section(group[0]).len()) } {
                h2 { (section(group[0])) }
                ul { @for session in group { (entry(app, session, current == Some(&session.id))) } }
            }
        }
        @if shown.len() > most { button.quiet data-do="more" value=(most.saturating_add(PAGE)) { "Show more" } }
        @if all.is_empty() {
            div.empty { h2 { "No sessions yet" } p { "Start one here, or run " code { "cxagent" } " in a terminal." } }
        } @else if shown.is_empty() {
            div.empty { p { "No session has these words." } }
        }
    }
}

fn entry(app: &App, session: &Listed, is_current: bool) -> Markup {
    let progress = &session.progress;
    let ending = progress.outcome.filter(|outcome| *outcome != Outcome::Answered).map(words::outcome);
    let (class, state) = match session.state {
        State::Waiting => ("waiting", "waiting"),
        _ if session.is_working => ("working", "working"),
        State::Interrupted => ("troubled", "interrupted"),
        _ if progress.outcome == Some(Outcome::Stopped) => ("", "stopped"),
        _ if let Some(ending) = ending => ("troubled", ending),
        State::Running => ("idle", "open"),
        _ => ("", "done"),
    };
    let title = if session.title.is_empty() { "New session" } else { &session.title };
    let is_in_turn = session.is_working || session.state == State::Interrupted;
    let cost = words::cost(progress.cost(), progress.is_cost_partial).unwrap_or_default();
    html! {
        li id={ "session-" (session.id) } data-state=(class) {
            a href={ "/s/" (session.id) } aria-current=[is_current.then_some("page")] {
                span.top { strong.ellipsis { (title) } span.state { (state) } }
                @if is_in_turn && !progress.step.is_empty() {
                    code.ellipsis { (progress.step) }
                } @else if !is_in_turn && !progress.answer.is_empty() {
                    span.answer.ellipsis { (progress.answer) }
                }
                @if !is_in_turn && !progress.verdict.is_empty() { span.proof { (phrases(&progress.verdict)) } }
                span.bottom { span.ellipsis { (app.short_path(&session.folder)) } span { (dotted([&cost, &session.age])) } }
            }
            @if session.is_open() {
                button.quiet data-do="end" value=(session.id) aria-label={ "Stop the session " (title) } title="Stop this session" { (icon("power")) }
            }
        }
    }
}

pub(crate) fn account(app: &App) -> Markup {
    html! { @if app.access.needs_login() { form method="post" action="/logout" { button.quiet { "Sign out" } } } }
}

/// With nothing typed, the roots and the folders of recent sessions. Otherwise the folders that go on from there.
pub(crate) fn folders(app: &App, snapshot: &Snapshot, typed: &str) -> Markup {
    let candidates: Vec<PathBuf> = if typed.is_empty() {
        let recent = snapshot.sessions.iter().flatten().map(|session| &session.folder);
        let mut seen = HashSet::new();
        app.settings.roots.iter().chain(recent).filter(|it| seen.insert(*it)).take(MOST_FOLDERS).cloned().collect()
    } else {
        let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
        let entries = app.allowed_folder(&app.typed_path(parent)).ok().and_then(|parent| parent.read_dir().ok());
        let fits = |name: &str| {
            name.to_lowercase().starts_with(&start.to_lowercase()) && (!name.starts_with('.') || !start.is_empty())
        };
        let entries =
            entries.into_iter().flatten().flatten().filter(|entry| fits(&entry.file_name().to_string_lossy()));
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    };
    html! {
        @for folder in candidates.iter().filter(|it| app.allowed_folder(it).is_ok()).take(MOST_FOLDERS) {
            @let name = format!("{}/", app.short_path(folder).trim_end_matches('/'));
            button.option type="button" data-do="folder" value=(name) { (icon("folder")) span.ellipsis { (name) } }
        }
    }
}
