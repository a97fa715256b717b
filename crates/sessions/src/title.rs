//! The title that the user gave a session. It is a fact in the log, and the last one counts.

use agent_core::text::headline;
use agent_core::{Entry, Session};
use serde_json::{Value, json};

use crate::summary::one_line;

const OWNER: &str = "title";
const VERSION: u32 = 1;
pub(crate) const LONGEST: usize = 80;

fn data(title: &str) -> Value {
    json!({"version": VERSION, "title": title})
}

fn read(data: &Value) -> Option<String> {
    data["title"].as_str().filter(|_| data["version"] == VERSION).map(tidy)
}

pub(crate) fn tidy(title: &str) -> String {
    one_line(&headline(title, LONGEST))
}

pub(crate) fn entry(title: &str) -> Entry {
    Entry::Fact { owner: OWNER.into(), data: data(title) }
}

pub(crate) fn in_entry(entry: &Entry) -> Option<String> {
    if let Entry::Fact { owner, data } = entry { read(data).filter(|_| owner == OWNER) } else { None }
}

pub(crate) fn stored(session: &Session) -> Option<String> {
    session.facts(OWNER).last().and_then(read)
}

pub(crate) fn set(session: &Session, title: String) {
    session.keep_fact(OWNER, data(&title));
    session.update_overview(|overview| overview.title = Some(title));
}
