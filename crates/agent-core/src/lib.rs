//! The turn loop of a coding agent.
//!
//! A [`Session`] is built from a [`Provider`] (the model), [`Tool`]s, a [`Gate`] (permissions), a [`Store`] (the log)
//! and [`Extension`]s. A front end holds only a [`Connection`] to it: it sends [`Command`]s and reads [`Event`]s.
//!
//! A *turn* runs from a user's message to the final answer. A *step* is one model request and the tool calls in its
//! reply. A *worker* is a sub-agent: the same loop with a conversation of its own.
//!
//! This crate knows no HTTP, terminal or database. `cxagent-runtime` gives a session with everything plugged in;
//! `examples/custom_tool.rs` builds one by hand.

mod agent;
mod connection;
mod extension;
mod facts;
mod gate;
pub mod images;
mod instruction_files;
mod ledger;
pub mod mask;
mod message;
mod prompt;
mod protocol;
mod provider;
mod record;
pub mod schema;
mod scripted;
mod session;
mod slash;
mod state;
mod store;
pub mod text;
mod tools;

pub use agent::{Agent, Authority, Settings, Worker};
pub use async_trait::async_trait;
pub use connection::{Connection, Endpoint, Sender};
pub use extension::{Advice, Extension, Findable, Flow};
pub use facts::{FoundFile, PlanAnswer, ResultFacts, Source, Topic};
pub use gate::{
    AllowAll, AskForEffects, Clearance, Effect, Gate, GateRequest, Ground, HostConnection, Mode, ToolUse, Typing,
    Verdict,
};
pub use instruction_files::{InstructionSource, Instructions};
pub use ledger::{Ledger, Price, Spend, Usage};
pub use message::{Image, Message, Part, Reasoning, Role, ToolCall, ToolResult};
pub use prompt::SystemPrompt;
pub use protocol::*;
pub use provider::{Delta, DeltaSink, HistoryCache, ModelInfo, Provider, ProviderError, Reply, Request, StopReason};
pub use record::{CallRecord, Entry, Record, ReplyRecord, active_branch};
pub use scripted::Scripted;
pub use session::{Session, SessionBuilder};
pub use slash::{SLASH_ALIASES, SlashCommand, SlashError, SlashSpec, slash_alias};
pub use state::replay;
pub use store::{MemoryStore, Store};
pub use tokio_util::sync::CancellationToken;
pub use tools::{
    CallContext, EditorBuffers, Exposure, Intent, Origin, Tool, ToolError, ToolFilter, ToolKind, ToolOutput, ToolSpec,
    built_in_tool_names, canonical_tool_name,
};

/// Locks without panicking on poison: a tool that panicked must not take the session with it.
pub fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Milliseconds since the Unix epoch, the unit of every timestamp in records and events.
pub fn now() -> u64 {
    u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or(0)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
