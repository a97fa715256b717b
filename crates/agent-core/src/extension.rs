//! Whatever else takes part in a turn: checks, snapshots, limits, hooks. The loop knows none of them by name.

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Agent, Answer, Block, CallContext, EndCause, Input, Intent, Note, Notification, Outcome, Permission, Question,
    Reply, Session, Suggestion, TerminalRequest, ToolOutput, TurnReport,
};

/// Called around each turn, request and call, for the main agent and for workers, in the order of registration.
#[async_trait]
pub trait Extension: Send + Sync {
    /// The session has started. No turn begins until this returns; questions can be asked.
    async fn opened(&self, _session: &Session) {}

    /// The session is ending. Stop whatever was started for it.
    async fn closing(&self, _session: &Session) {}

    /// Text for the end of the system prompt, read at the start of each turn. Every change costs the prompt cache,
    /// so send news as a [`Note`](crate::Note).
    fn instructions(&self, _agent: &Agent) -> Option<String> {
        None
    }

    /// The command that tests the project, for a [guided](crate::ModelInfo::guided) model. Read at the start of each turn.
    fn test_command(&self, _agent: &Agent) -> Option<String> {
        None
    }

    /// Takes secrets out of text from the user, a file or a tool, before it is stored, shown or sent to the model.
    fn redact(&self, _text: &mut String) {}

    /// A turn has begun and its first input is not yet delivered.
    async fn before_turn(&self, _agent: &Agent) {}

    /// An input is about to join the conversation. Ending the turn here returns it to the user.
    async fn before_input(&self, _agent: &Agent, _input: &mut Input) -> Flow {
        Flow::Proceed
    }

    /// A request is about to be made.
    async fn before_request(&self, _agent: &Agent) -> Flow {
        Flow::Proceed
    }

    /// The model has replied, and its calls have not run yet.
    async fn after_request(&self, _agent: &Agent, _reply: &Reply) {}

    /// A call is about to be described and judged. Changed arguments are what the gate sees.
    async fn before_call(&self, _call: &CallContext, _arguments: &mut Value) -> Advice {
        Advice::Neutral
    }

    /// The gate would ask about this call. [`Advice::Vouch`] or [`Advice::Refuse`] may settle it in the user's place.
    async fn before_asking(&self, _call: &CallContext) -> Advice {
        Advice::Neutral
    }

    /// The gate asks, and nobody is there. A program that drives the session may answer in the user's place, and may
    /// first [revise](CallContext::revise) the call. With `None` from all, the call is refused.
    async fn answer_for_user(&self, _call: &CallContext, _question: &Permission) -> Option<Answer> {
        None
    }
    /// A call was allowed and is about to run.
    async fn before_run(&self, _call: &CallContext, _intent: &Intent) {}

    /// A call has run. Its output is not yet stored or shown.
    async fn after_call(&self, _call: &CallContext, _intent: &Intent, _output: &mut ToolOutput) {}

    /// The model has replied without calls. [`Flow::Tell`] sends it back to work.
    async fn before_answer(&self, _agent: &Agent, _answer: &str) -> Flow {
        Flow::Proceed
    }

    /// The turn is over, whatever its outcome. The report is not yet stored or shown.
    async fn after_turn(&self, _agent: &Agent, _report: &mut TurnReport) {}

    /// A question has been put to the user. This must not wait.
    fn asking(&self, _session: &Session, _question: &Question) {}

    /// The user's attention is being called for; see [`Session::notify`]. This must not wait.
    fn notified(&self, _session: &Session, _notification: &Notification) {}

    /// The user wants to watch or type into a job's terminal; see [`Session::show_terminal`]. This must not wait.
    fn terminal(&self, _session: &Session, _request: &TerminalRequest) {}

    /// The history is about to be compacted.
    async fn before_compaction(&self, _agent: &Agent, _asked_by_user: bool) {}

    /// What the model must still know once old messages were shortened or summarised, such as a loaded skill or the
    /// running jobs. A note whose text the conversation still holds is not sent again.
    async fn lasting_state(&self, _agent: &Agent) -> Vec<Note> {
        Vec::new()
    }

    /// The model is searching the tools, or a tool or slash command was called by a `name` that is unknown. A source
    /// of them that is still starting can hold this until they are added.
    async fn await_tools(&self, _name: Option<&str>) {}

    /// What `find_tools` can find beside tools, such as skills.
    fn findables(&self, _agent: &Agent) -> Vec<Findable> {
        Vec::new()
    }

    /// More for the end of `/context`.
    async fn describe_context(&self, _session: &Session) -> Vec<Block> {
        Vec::new()
    }
    /// Completions for an `@` mention that begins with `query`, best first.
    async fn mentions(&self, _session: &Session, _query: &str) -> Vec<Suggestion> {
        Vec::new()
    }
}

/// Something that the model can search for, and then use through a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findable {
    /// How it is used, such as `Skills, for the skill tool`. Matches are listed under this.
    pub heading: &'static str,
    /// What the model calls it.
    pub name: String,
    /// What it is for.
    pub description: String,
}

impl Findable {
    /// One with all its parts.
    pub fn new(heading: &'static str, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { heading, name: name.into(), description: description.into() }
    }
}
/// How a turn goes on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Flow {
    /// As it would have.
    Proceed,
    /// With this note to the model.
    Tell(String),
    /// It ends, with this reason for the user.
    End(Outcome, String),
    /// As [`Tell`](Self::Tell), for a note with a topic.
    TellNote(Note),
    /// As [`End`](Self::End), with the cause and its outcome.
    EndFor(EndCause, String),
}

/// An extension's say in whether a call runs. The strictest one counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Advice {
    /// Leave it to the gate.
    Neutral,
    /// Spare the user an ordinary question; see [`GateRequest::vouched`](crate::GateRequest::vouched).
    Vouch,
    /// Ask, for this reason, even if the gate would not.
    Ask(String),
    /// Refuse it, and tell the model this.
    Refuse(String),
}
