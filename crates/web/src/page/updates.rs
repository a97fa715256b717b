//! Works out what a page lacks. Rows go by their index and parts by their name, so nothing can be shown twice, and a
//! new connection simply gets all that the page has in view.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use agent_core::text::printable;
use cxagent_client::{Item, ItemId};
use maud::Markup;
use serde_json::{Map, Value, json};

use super::{Outcome, Page, error_message, submit};
use crate::render::{self, Context};
use crate::session::SessionView;

/// How many rows a page gets at first, and each time that it asks for earlier ones.
const ROWS: usize = 120;

/// What the page has been sent.
#[derive(Default)]
pub(super) struct Sent {
    /// The first row, how many the conversation had, and the revision.
    rows: Option<(usize, usize, u64)>,
    pub(super) stale_rows: BTreeSet<usize>,
    parts: HashMap<&'static str, u64>,
    returned: HashSet<String>,
    last_alert: u64,
    pub(super) has_overview: bool,
    /// Something in it shows how long it has been running.
    pub(super) has_clocks: bool,
    pub(super) is_tick: bool,
}

impl Sent {
    /// `number` is above that of every alert so far.
    pub(super) fn since(number: u64) -> Self {
        Self { last_alert: number, ..Self::default() }
    }

    pub(super) fn forget_rows(&mut self) {
        self.rows = None;
    }

    pub(super) fn forget_session(&mut self) {
        *self = Self::since(self.last_alert);
    }

    fn is_new(&mut self, name: &'static str, content: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        content.hash(&mut hasher);
        self.parts.insert(name, hasher.finish()) != Some(hasher.finish())
    }

    fn add_part(&mut self, parts: &mut Map<String, Value>, name: &'static str, html: &Markup) {
        if self.is_new(name, &html.0) {
            parts.insert(name.into(), text(html).into());
        }
    }
}

/// Control characters, and the marks that reorder text, become symbols.
fn text(html: &Markup) -> String {
    printable(&html.0).into()
}

impl Page {
    pub(super) fn add_updates(&mut self) {
        if !std::mem::replace(&mut self.sent.has_overview, true) {
            self.update_overview();
        }
        let mut parts = Map::new();
        let Some(session) = self.viewing.as_ref().map(|viewing| viewing.session.clone()) else {
            if self.watch.session.is_some() {
                self.sent.add_part(&mut parts, "tray", &render::session::unavailable(self.problem.as_ref()));
            }
            let update = json!({"type": "update", "session": self.watch.session, "parts": parts});
            return self.outgoing.extend((!parts.is_empty()).then_some(update));
        };
        let mut view = session.view();
        self.deliver_mail(&mut view);
        let app = self.app.clone();
        let context = Context::new(&app, &view);
        for (name, html) in render::session::parts(&context, &self.watch) {
            self.sent.add_part(&mut parts, name, &html);
        }
        let rows = self.changed_rows(&context);
        let is_busy = view.state.is_busy() || !view.slashes.is_empty();
        self.sent.has_clocks = is_busy || view.transcript.running_workers().next().is_some();
        let state = json!({
            "epoch": session.epoch,
            "inputs": submit::inputs(&view).count(),
            "title": printable(view.state.title()),
            "folder": view.state.info.folder.to_string_lossy(),
            "isBusy": is_busy && !view.is_closed,
        });
        if self.sent.is_new("state", state.to_string()) || !parts.is_empty() || rows.is_some() {
            let (id, worker) = (&self.watch.session, self.watch.worker);
            let update = json!({"type": "update", "session": id, "worker": worker, "state": state, "parts": parts, "rows": rows});
            self.outgoing.push(update);
        }
    }

    fn update_overview(&mut self) {
        let snapshot = self.overview.borrow_and_update();
        let mut parts = Map::new();
        let list =
            render::overview::list(&self.app, &snapshot, &self.watch, &self.found, self.watch.session.as_deref());
        self.sent.add_part(&mut parts, "sessions", &list);
        self.sent.add_part(&mut parts, "account", &render::overview::account(&self.app));
        if let Some(typed) = &self.watch.folder {
            self.sent.add_part(&mut parts, "folders", &render::overview::folders(&self.app, &snapshot, typed));
        }
        if !parts.is_empty() {
            self.outgoing.push(json!({"type": "overview", "parts": parts}));
        }
        for alert in snapshot.alerts.iter().filter(|alert| alert.number > self.sent.last_alert) {
            self.outgoing.push(json!({"type": "alert", "alert": alert}));
        }
        self.sent.last_alert = snapshot.alerts.back().map_or(0, |alert| alert.number).max(self.sent.last_alert);
    }

    /// What goes to one page of several.
    fn deliver_mail(&mut self, view: &mut SessionView) {
        if view.recipient() == Some(self.id) {
            for (key, text) in view.returned.texts().filter(|(key, _)| self.sent.returned.insert((*key).into())) {
                self.outgoing
                    .push(json!({"type": "returned", "session": self.watch.session, "key": key, "text": text}));
            }
        }
        let is_actor = view.last_actor == Some(self.id);
        if let Some(destination) = view.destination.take_if(|_| is_actor) {
            let app = self.app.clone();
            self.start(async move {
                Outcome::Message(match app.follow(destination).await {
                    Ok(session) => json!({"type": "go", "session": session.id}),
                    Err(refusal) => error_message(&refusal),
                })
            });
        }
    }

    fn changed_rows(&mut self, context: &Context<'_>) -> Option<Value> {
        let (view, worker) = (context.view, self.watch.worker);
        let conversation = match worker {
            Some(number) => view.transcript.workers().get(number).map(|worker| &worker.conversation),
            None => Some(view.transcript.main()),
        };
        let count = conversation.map_or(0, |conversation| conversation.items().len());
        let sent = self.sent.rows;
        // A rewind may have taken away all that the page had.
        let wanted = self.watch.first.or(sent.map(|(first, ..)| first)).filter(|first| *first < count || *first == 0);
        let first = *self.watch.first.insert(wanted.unwrap_or(count.saturating_sub(ROWS)));
        let (stale, is_tick) = (std::mem::take(&mut self.sent.stale_rows), std::mem::take(&mut self.sent.is_tick));
        let place = |index| {
            let mut at = ItemId::main(index);
            at.worker = worker;
            at
        };
        let is_running = |at| match view.transcript.worker_at(at) {
            Some(worker) => worker.end.is_none(),
            None => matches!(view.transcript.item(at), Item::Call(call) if call.end.is_none()),
        };
        let is_lacking = |index: &usize| {
            let Some((had_from, _, revision)) = sent else { return true };
            let at = place(*index);
            *index < had_from || view.revision_of(at) > revision || stale.contains(index) || (is_tick && is_running(at))
        };
        let row = |index| (index, text(&render::row(context, place(index), self.watch.open.contains(&index))));
        let rows: Vec<_> = (first..count).filter(is_lacking).map(row).collect();
        let is_same_range = sent.is_some_and(|(had_from, had, _)| (had_from, had) == (first, count));
        self.sent.rows = Some((first, count, view.revision));
        let earlier = first.saturating_sub(ROWS);
        (!rows.is_empty() || !is_same_range)
            .then(|| json!({"first": first, "earlier": earlier, "count": count, "changed": rows}))
    }
}
