//! HTML for the page. The templates escape every text, and only `markdown` adds markup of its own.
//!
//! The page's script acts on `data-` attributes: `data-command` holds a `Command`, `data-slash` a slash command, and
//! `data-do` the name of something that the script does itself.

mod blocks;
mod call;
mod code;
mod form;
mod markdown;
pub(crate) mod overview;
mod panel;
mod picker;
mod question;
mod review;
mod row;
pub(crate) mod session;
mod worker;

use std::path::Path;

use agent_core::Command;
use cxagent_client::words::{self, Phrase, Tone};
use maud::{Markup, html};

pub(crate) use question::question_key;
pub(crate) use row::{images, row};

use crate::app::App;
use crate::session::SessionView;

/// What every part of one session is drawn from.
pub(crate) struct Context<'a> {
    app: &'a App,
    pub(crate) view: &'a SessionView,
    now: u64,
}

impl<'a> Context<'a> {
    pub(crate) fn new(app: &'a App, view: &'a SessionView) -> Self {
        Self { app, view, now: agent_core::now() }
    }

    fn elapsed(&self, since: Option<u64>) -> String {
        since.map(|since| words::elapsed(since, self.now)).unwrap_or_default()
    }

    /// From the session's folder, if it is in there.
    fn path(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.view.state.info.folder).ok().filter(|rest| !rest.as_os_str().is_empty());
        inside.map_or_else(|| self.app.short_path(path), |rest| rest.display().to_string())
    }

    fn url(&self, rest: &str) -> String {
        format!("/ui/sessions/{}/{rest}", self.view.state.info.id)
    }
}

fn tone(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
        _ => "muted",
    }
}

/// With dots between them.
fn phrases(phrases: &[Phrase]) -> Markup {
    html! {
        @for (index, phrase) in phrases.iter().enumerate() {
            @if index > 0 { span.muted { " · " } }
            span class=(tone(phrase.tone)) { (phrase.text) }
        }
    }
}

/// The sign for how something ended, or a spinner while it runs.
fn mark(mark: Option<Phrase>, state: &str) -> Markup {
    match mark {
        Some(mark) => html! { span class={ "mark " (tone(mark.tone)) } role="img" aria-label=(state) { (mark.text) } },
        None => html! { span.mark role="img" aria-label="running" { span.spinner {} } },
    }
}

fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#icon-" (name) } {} } }
}

fn json(command: &Command) -> String {
    serde_json::to_string(command).unwrap_or_default()
}
