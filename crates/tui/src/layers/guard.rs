//! Keys that were on their way when a question appeared must not answer it. A question takes keys only once the
//! keyboard has been still for a moment, and for longer if the user was in the middle of a sentence. While a message is
//! half written, it takes none until the user turns to it.

/// About as long as it takes to notice that the screen has changed.
const REACTION_MILLIS: u64 = 300;
/// A pause that is longer than one between two words.
const TYPING_PAUSE_MILLIS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Guard {
    until: u64,
    last_typed: u64,
    /// The user has typed in the draft, and has neither sent it nor turned to a question since.
    pub(crate) is_drafting: bool,
}

impl Guard {
    /// Until when keys are held back, if they are.
    pub(crate) fn holds_until(&self, now: u64) -> Option<u64> {
        // A clock that was set back must not lock the keyboard.
        Some(self.until).filter(|until| (now + 1..=now + TYPING_PAUSE_MILLIS).contains(until))
    }

    pub(crate) fn was_typing(&self, now: u64) -> bool {
        now.abs_diff(self.last_typed) < TYPING_PAUSE_MILLIS
    }

    /// The draft was typed in, and has text.
    pub(crate) fn note_typing(&mut self, now: u64) {
        self.last_typed = now;
        self.is_drafting = true;
    }

    /// The draft was sent, so the sentence is over.
    pub(crate) fn note_sent(&mut self) {
        self.last_typed = 0;
        self.is_drafting = false;
    }

    /// A question has appeared, or a key was held back from it.
    pub(crate) fn hold(&mut self, now: u64) {
        self.until = (now + REACTION_MILLIS).max(self.last_typed.min(now) + TYPING_PAUSE_MILLIS);
    }
}
