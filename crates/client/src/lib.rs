//! What every front end of cxagent needs, whatever it draws on. Nothing here does any input or output.
//!
//! | Part | Job |
//! |---|---|
//! | [`SessionState`] | Folds events into what holds now: the status, the queue, open questions |
//! | [`Transcript`] | Folds events into the conversation, and says what each one changed |
//! | [`input`] | Tells a message from a slash command or a shell command |
//! | [`verdict`], [`permission`], [`words`] | Word a turn's end, a permission question, and everything else |
//! | [`diff`], [`output`] | Read unified diffs, and what programs print |
//! | [`review`] | Makes a message of the comments on a diff |
//! | `syntax` | Splits code into tokens, with the Cargo feature of that name |
//!
//! A front end gives each event to both folds, and draws the items that changed. Items, changes and phrases are
//! `Serialize`, so the drawing can happen in another process or a browser.
//!
//! ```
//! use agent_core::{Event, Input};
//! use cxagent_client::{Item, SessionState, Transcript};
//!
//! let mut session = SessionState::default();
//! let mut transcript = Transcript::default();
//! let mut shown = Vec::new();
//! for event in [Event::TurnStarted(1), Event::Input(Input::new("Hello"))] {
//!     session.apply(&event);
//!     for change in transcript.apply(event) {
//!         if let Item::User(input) = transcript.item(change.at) {
//!             shown.push(input.text.clone());
//!         }
//!     }
//! }
//! assert!(session.is_busy());
//! assert_eq!(shown, ["Hello"]);
//! ```

pub mod diff;
pub mod input;
pub mod output;
pub mod permission;
pub mod review;
mod session;
#[cfg(feature = "syntax")]
pub mod syntax;
mod transcript;
pub mod verdict;
pub mod words;

pub use session::SessionState;
pub use transcript::{Call, Change, ChangeKind, Conversation, Item, ItemId, Transcript, Worker};
