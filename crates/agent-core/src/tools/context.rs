//! A running call's view of its agent and session.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Agent, Authority, Clearance, Event, Session, ToolSpec, lock};

/// What a tool or an extension knows about the call at hand. Cheap to clone.
#[derive(Clone)]
pub struct CallContext {
    pub(crate) id: String,
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) agent: Agent,
    pub(crate) authority: Authority,
    pub(crate) cancel: CancellationToken,
    pub(crate) background: CancellationToken,
    pub(crate) clearance: Option<Clearance>,
    pub(crate) revised: Arc<Mutex<Option<Value>>>,
}

impl CallContext {
    /// The call's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tool that is called.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Who calls.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The session that the agent belongs to.
    pub fn session(&self) -> &Session {
        self.agent.session()
    }

    /// On whose word the call runs.
    pub fn authority(&self) -> Authority {
        self.authority
    }

    /// The terms on which the gate passed the call; `None` before it has.
    pub fn clearance(&self) -> Option<&Clearance> {
        self.clearance.as_ref()
    }

    /// Has the call run with these arguments, if the [answer](crate::Extension::answer_for_user) that follows allows
    /// it. Deny rules and plan mode apply to them too.
    pub fn revise(&self, arguments: Value) {
        *lock(&self.revised) = Some(arguments);
    }
    /// `path` made absolute: `~` is the home folder, and a relative path starts at the agent's folder.
    /// Links and `..` are left as they are.
    pub fn path(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.agent.folder().join(path),
        }
    }

    /// This call as calls of the tools whose work it does, such as a patch as an edit of each file. It is empty for
    /// most tools. A guard that goes by a tool's name and arguments should look at these too.
    pub fn equivalents(&self, arguments: &Value) -> Vec<(Self, Value)> {
        let registered = |name: &str| lock(&self.session().0.tools).iter().find(|it| it.spec.name == name).cloned();
        let Some(own) = registered(&self.spec.name) else { return Vec::new() };
        let as_call = |(name, arguments): (String, Value)| {
            let unregistered = || Arc::new(ToolSpec::new(&name, "", Value::Null));
            let spec = registered(&name).map_or_else(unregistered, |other| other.spec);
            (Self { spec, ..self.clone() }, arguments)
        };
        own.tool.equivalent_calls(arguments, self).into_iter().map(as_call).collect()
    }

    /// Whether a search below `root` may show `path`; see [`Gate::may_reveal`](crate::Gate::may_reveal).
    pub fn may_reveal(&self, root: &Path, path: &Path) -> bool {
        self.agent.may_reveal(root, path)
    }

    /// How many bytes of text the model gets of one result.
    pub fn result_limit(&self) -> usize {
        self.agent.result_limit()
    }

    /// Shows more of the call's output while it runs.
    pub fn output(&self, text: impl Into<String>) {
        let mut text = text.into();
        self.session().redact(&mut text);
        self.agent.emit(Event::CallOutput { id: self.id.clone(), text });
    }

    /// Shows how far the call is.
    pub fn progress(&self, percent: Option<f64>, message: impl Into<String>) {
        self.agent.emit(Event::CallProgress { id: self.id.clone(), percent, message: message.into() });
    }

    /// Cancelled when the turn is stopped.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Resolves when the turn is stopped.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Resolves when the user asks that the call go on in the background.
    pub async fn sent_to_background(&self) {
        self.background.cancelled().await;
    }
}
