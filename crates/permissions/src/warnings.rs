//! What the gate has to tell the user, each thing once.

use std::fmt::Display;

/// What a warning of a [`Policy`](crate::Policy) is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningTopic {
    /// The files that keep trust, rules and consents.
    Stores,
    /// The sandbox.
    Sandbox,
    /// The permission mode.
    Mode,
}

#[derive(Default)]
pub(crate) struct Warnings(Vec<Warning>);

struct Warning {
    topic: WarningTopic,
    text: String,
    is_taken: bool,
}

impl Warnings {
    pub(crate) fn add(&mut self, topic: WarningTopic, text: impl Display) {
        let text = text.to_string();
        if !self.0.iter().any(|known| known.text == text) {
            self.0.push(Warning { topic, text, is_taken: false });
        }
    }

    /// Those that were not taken before, about one topic or about all.
    pub(crate) fn take(&mut self, topic: Option<WarningTopic>) -> Vec<String> {
        let mut texts = Vec::new();
        for warning in self.0.iter_mut().filter(|it| !it.is_taken && topic.is_none_or(|topic| topic == it.topic)) {
            warning.is_taken = true;
            texts.push(warning.text.clone());
        }
        texts
    }
}
