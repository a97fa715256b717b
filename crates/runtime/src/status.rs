//! `/status`: what this session is, on one page.

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::text::{count, thousands};
use agent_core::{Block, Session, SlashCommand, SlashError, SlashSpec, View};
use async_trait::async_trait;
use cxagent_permissions::Policy;
use cxagent_sessions::Log;

use crate::start::Parts;

pub(crate) struct StatusCommand {
    policy: Arc<Policy>,
    config_file: PathBuf,
    log_file: PathBuf,
}

impl StatusCommand {
    pub(crate) fn new(parts: &Parts, log: &Log) -> Self {
        Self { policy: parts.policy.clone(), config_file: parts.folders.config_file(), log_file: log.path().into() }
    }
}

#[async_trait]
impl SlashCommand for StatusCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("status", "", "Show the session's model, folder, permissions and usage")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        let agent = session.agent();
        let model = agent.model();
        let overview = session.overview();
        let rights = self.policy.rights();
        let spent = session.ledger().total();
        let window = model.conversation_window().map(|window| format!(" of {}", thousands(window)));
        let added: Vec<_> = self.policy.added_folders().iter().map(|folder| folder.display().to_string()).collect();
        let jobs: Vec<_> = overview.jobs.iter().map(|job| format!("{} ({})", job.id, job.command)).collect();
        let workers = session.workers().iter().filter(|(_, end)| end.is_none()).count() as u64;
        let facts = [
            ("Session", session.id()),
            ("Title", overview.title.unwrap_or_default()),
            ("Folder", agent.folder().display().to_string()),
            ("Added folders", added.join(", ")),
            ("Branch", overview.branch.unwrap_or_default()),
            ("Model", format!("{} ({})", model.model, model.name)),
            ("Server", model.endpoint),
            ("Reasoning effort", model.thinking.unwrap_or_default()),
            ("Context", format!("{}{} tokens", thousands(agent.context()), window.unwrap_or_default())),
            ("Used", format!("{} in, {} out", count(spent.usage.input, "token"), thousands(spent.usage.output))),
            ("Cost", if spent.cost > 0.0 { format!("${:.4}", spent.cost) } else { String::new() }),
            ("Permission mode", session.mode().to_string()),
            ("Folder trusted", if rights.trusted { "yes" } else { "no" }.into()),
            ("Sandbox", if rights.sandboxed { "on" } else { "off" }.into()),
            ("Background jobs", jobs.join(", ")),
            ("Workers", if workers > 0 { format!("{workers} running") } else { String::new() }),
            ("Config", self.config_file.display().to_string()),
            ("Log", self.log_file.display().to_string()),
        ];
        let rows =
            facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| vec![name.into(), value]);
        let title = concat!("cxagent ", env!("CARGO_PKG_VERSION"));
        session.show(View::new(title, vec![Block::Table { header: Vec::new(), rows: rows.collect() }]));
        Ok(())
    }
}
