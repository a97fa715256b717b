//! One session's secrets.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use agent_core::mask::Mask;
use agent_core::{CallContext, Ground, Session, lock};
use serde_json::json;

/// No secret can then take the place of a variable such as `PATH`.
const PREFIX: &str = "SECRET_";
const LONGEST_NAME: usize = 48;
/// Only names are on the record, so that a resumed session can say which values it has lost.
const FACT_OWNER: &str = "secrets";
const FACT_VERSION: u32 = 1;

#[derive(Default)]
pub(crate) struct Vault {
    /// Names and values.
    held: Mutex<Vec<(String, String)>>,
    /// Of every value so far: one that was replaced or withdrawn is still a secret.
    mask: Mutex<Option<Arc<Mask>>>,
}

impl Vault {
    pub(crate) fn of(session: &Session) -> Arc<Self> {
        session.agent().local()
    }

    pub(super) fn names_ever_given(session: &Session) -> Vec<String> {
        let facts = session.facts(FACT_OWNER);
        // A rewind drops facts, and the values stay.
        let names =
            facts.iter().filter_map(|fact| fact["name"].as_str().map(String::from)).chain(Self::of(session).names());
        BTreeSet::from_iter(names).into_iter().collect()
    }

    pub(super) fn keep(&self, session: &Session, name: &str, value: &str) {
        let mut mask = self.mask().map(Arc::unwrap_or_clone).unwrap_or_default();
        mask.add(value, &mask_for(name));
        *lock(&self.mask) = Some(Arc::new(mask));
        self.withdraw(name);
        lock(&self.held).push((name.into(), value.into()));
        session.keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "name": name}));
    }

    pub(super) fn withdraw(&self, name: &str) {
        lock(&self.held).retain(|(held, _)| held != name);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        lock(&self.held).iter().any(|(held, _)| held == name)
    }

    pub(super) fn names(&self) -> Vec<String> {
        lock(&self.held).iter().map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn named_in(&self, text: &str) -> Vec<String> {
        self.names().into_iter().filter(|name| mentions(text, name)).collect()
    }

    /// The names and values of those that `text` mentions, if the user has said yes to this very call.
    pub(crate) fn granted(call: &CallContext, text: &str) -> Vec<(String, String)> {
        if !call.clearance().is_some_and(|clearance| matches!(clearance.ground, Ground::Asked | Ground::User)) {
            return Vec::new();
        }
        lock(&Self::of(call.session()).held).iter().filter(|(name, _)| mentions(text, name)).cloned().collect()
    }

    pub(super) fn mask(&self) -> Option<Arc<Mask>> {
        lock(&self.mask).clone()
    }

    pub(crate) fn redact(&self, text: &mut String) {
        if let Some(mask) = self.mask() {
            mask.redact(text);
        }
    }
}

pub(super) fn mask_for(name: &str) -> String {
    format!("[{name} hidden]")
}

/// `db password` as `SECRET_DB_PASSWORD`. `None` if it has no letter or digit, or is very long.
pub(super) fn variable_name(wish: &str) -> Option<String> {
    let words: Vec<_> = wish.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_ascii_uppercase();
    let name = name.strip_prefix(PREFIX).unwrap_or(&name);
    (1..=LONGEST_NAME).contains(&name.len()).then(|| format!("{PREFIX}{name}"))
}

/// Whether `name` stands in `text` as a word. A script may read it in many ways besides `$NAME`.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}
