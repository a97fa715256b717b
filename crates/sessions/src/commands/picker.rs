//! `/sessions` and `/resume`: finding a session, going to it, and deleting old ones.

use std::sync::Arc;

use agent_core::text::{count, headline};
use agent_core::{Item, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait, now};

use super::{Switch, confirm, go_to, preview};
use crate::summary::{ago, one_line, size};
use crate::{Error, Sessions, State, Summary, blocking};

/// No session has this id, since ids are in upper case.
const DELETE: &str = "delete";
const AGES_IN_DAYS: [u64; 3] = [30, 90, 365];
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;
const MOST_COMPLETIONS: usize = 20;
/// Each takes reading the end of a log.
const MOST_PREVIEWS: usize = 100;

pub(super) struct SessionsCommand {
    pub(super) name: &'static str,
    pub(super) sessions: Sessions,
    pub(super) switch: Arc<dyn Switch>,
}

#[async_trait]
impl SlashCommand for SessionsCommand {
    fn spec(&self) -> SlashSpec {
        match self.name {
            "resume" => SlashSpec::new(self.name, "[id]", "Resume an earlier session"),
            _ => SlashSpec::new(self.name, "[id|words|delete]", "Find, resume or delete sessions"),
        }
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let (first, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        if first == DELETE {
            return self.delete(session, rest.trim()).await;
        }
        let (sessions, words) = (self.sessions.clone(), if arguments == "all" { "" } else { arguments }.to_owned());
        let found = match blocking(move || find(&sessions, &words)).await? {
            Found::One(id) => return self.go_to(session, id).await,
            Found::Several(summaries) => summaries,
        };
        if found.is_empty() {
            session.show(View::text("There are no saved sessions yet."));
            return Ok(());
        }
        if !session.is_attended() {
            session.show(View::text(found.iter().map(Summary::row).collect::<Vec<_>>().join("\n")));
            return Ok(());
        }
        let (sessions, summaries, mut listed) = (self.sessions.clone(), found.clone(), items(session, &found));
        let with_previews = blocking(move || {
            for item in listed.iter_mut().take(MOST_PREVIEWS) {
                let summary = summaries.iter().find(|summary| summary.id == item.id);
                item.details.splice(..0, summary.into_iter().flat_map(|it| preview::last_exchange(&sessions, it)));
            }
            listed
        });
        let mut picker = Picker::new("Sessions", with_previews.await);
        picker.selected = picker.items.iter().map(|item| item.id.clone()).find(|id| *id != session.id());
        let mut delete = Item::new(DELETE, "Delete sessions…", amount(&found.iter().collect::<Vec<_>>()));
        delete.section = "Clean up".into();
        picker.items.push(delete);
        match session.pick(picker).await {
            Some((id, _)) if id == DELETE => self.delete(session, "").await,
            Some((id, _)) => self.go_to(session, id).await,
            None => Ok(()),
        }
    }

    async fn complete(&self, session: &Session, arguments: &str) -> Vec<Suggestion> {
        let (sessions, folder) = (self.sessions.clone(), session.folder().to_owned());
        let (typed, current) = (crate::sessions::canonical_id(arguments), session.id());
        let here = blocking(move || sessions.list(Some(&folder))).await.unwrap_or_default();
        // With nothing typed, Enter should open the picker and not take a completion.
        let matching = here.into_iter().filter(|it| !typed.is_empty() && it.id.starts_with(&typed) && it.id != current);
        matching.take(MOST_COMPLETIONS).map(|it| Suggestion::new(it.id, it.title)).collect()
    }
}

impl SessionsCommand {
    async fn go_to(&self, session: &Session, id: String) -> Result<(), SlashError> {
        if id == session.id() {
            session.show(View::text(format!("This is session {id}.")));
            return Ok(());
        }
        go_to(&*self.switch, session, Some(id)).await
    }

    async fn delete(&self, session: &Session, id_prefix: &str) -> Result<(), SlashError> {
        let (sessions, prefix) = (self.sessions.clone(), id_prefix.to_owned());
        let named = blocking(move || (!prefix.is_empty()).then(|| sessions.resolve(&prefix)).transpose()).await?;
        if named == Some(session.id()) {
            return Err("This session is open. Leave it with /new, then delete it.".into());
        }
        let sessions = self.sessions.clone();
        let mut all = blocking(move || sessions.list(None)).await?;
        all.retain(|summary| !matches!(summary.state, State::Running | State::Waiting) || named.is_some());
        if all.is_empty() {
            return Err("There is no session to delete. One that is open cannot be deleted.".into());
        }
        let older = |days: u64| -> Vec<_> {
            all.iter().filter(|it| now().saturating_sub(it.time) > days * DAY_MILLIS).collect()
        };
        let chosen = match named {
            Some(id) => id,
            None => {
                let ages = AGES_IN_DAYS.into_iter().filter(|days| !older(*days).is_empty());
                let age_item =
                    |days| Item::new(format!("{days}d"), format!("All older than {days} days"), amount(&older(days)));
                let picker = Picker::new("Delete sessions", ages.map(age_item).chain(items(session, &all)).collect());
                let Some((id, _)) = session.pick(picker).await else { return Ok(()) };
                id
            }
        };
        let doomed = match AGES_IN_DAYS.into_iter().find(|days| chosen == format!("{days}d")) {
            Some(days) => older(days),
            None => all.iter().filter(|summary| summary.id == chosen).collect(),
        };
        let what = match doomed[..] {
            [one] => format!("session {} ({})", one.id, one.title),
            _ => amount(&doomed),
        };
        if !confirm(session, "Delete", format!("Delete {what}? This cannot be undone."), "Delete").await {
            return Ok(());
        }
        let (sessions, ids): (_, Vec<_>) = (self.sessions.clone(), doomed.iter().map(|it| it.id.clone()).collect());
        blocking(move || {
            let deleted = ids.iter().try_for_each(|id| sessions.delete(id));
            crate::undo::tidy(&sessions);
            // Listing takes their text out of the index.
            sessions.list(None).and(deleted)
        })
        .await?;
        session.show(View::text(format!("Deleted {what}.")));
        Ok(())
    }
}

enum Found {
    One(String),
    Several(Vec<Summary>),
}

/// Takes `words` for the beginning of an id if they are one, and otherwise searches for them.
fn find(sessions: &Sessions, words: &str) -> Result<Found, SlashError> {
    if words.is_empty() {
        return Ok(Found::Several(sessions.list(None)?));
    }
    let found = match sessions.resolve(words) {
        Ok(id) => return Ok(Found::One(id)),
        Err(Error::Ambiguous { .. }) => {
            let prefix = words.to_ascii_uppercase();
            sessions.list(None)?.into_iter().filter(|summary| summary.id.starts_with(&prefix)).collect()
        }
        Err(_) => sessions.search(None, words)?,
    };
    if found.is_empty() {
        let words = one_line(&headline(words, 40));
        return Err(format!("No session's id or text matches '{words}'. /sessions lists them all.").into());
    }
    Ok(Found::Several(found))
}

/// This folder's sessions, then the others.
fn items(session: &Session, summaries: &[Summary]) -> Vec<Item> {
    let current = session.id();
    let (here, elsewhere): (Vec<_>, Vec<_>) = summaries.iter().partition(|it| it.folder == session.folder());
    let item = |summary: &Summary| {
        let mut item = Item::new(&summary.id, &summary.title, format!("{} · {}", ago(summary.time, now()), summary.id));
        item.details = vec![preview::facts(summary)];
        item.badge = match summary.state {
            _ if summary.id == current => "current".into(),
            State::Done => String::new(),
            state => state.to_string(),
        };
        item.section = "This folder".into();
        if summary.folder != session.folder() {
            item.section = "Other folders".into();
            item.description += &format!(" · {}", one_line(&summary.folder.to_string_lossy()));
        }
        item
    };
    here.into_iter().chain(elsewhere).map(item).collect()
}

fn amount(summaries: &[&Summary]) -> String {
    format!("{}, {}", count(summaries.len() as u64, "session"), size(summaries.iter().map(|it| it.bytes).sum()))
}
