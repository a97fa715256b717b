//! `/web`: starts the web server in the background, and shows its link.

use agent_core::{Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait};

use super::{link, running, stop};
use crate::start::Parts;
use crate::{Folders, Options};

const NOT_RUNNING: &str = "The web server is not running. /web starts it.";
const ARGUMENTS: [(&str, &str); 2] =
    [("status", "Show the link, if the server is running"), ("stop", "Stop the server")];

pub(crate) struct WebCommand {
    options: Options,
    folders: Folders,
}

impl WebCommand {
    pub(crate) fn new(parts: &Parts) -> Self {
        Self { options: parts.options.moved_to(&parts.folder), folders: parts.folders.clone() }
    }
}

#[async_trait]
impl SlashCommand for WebCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("web", "[status|stop]", "Open your sessions in a browser")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let data = &self.folders.data;
        let text = match (arguments, running(data)) {
            ("", _) => link(&self.folders, &self.options).await?,
            ("status", Some(address)) => address.link,
            ("stop", _) if stop(data).await? => "The web server has stopped. Its sessions go on.".into(),
            ("status" | "stop", _) => NOT_RUNNING.into(),
            _ => return Err("Use /web alone, or with status or stop.".into()),
        };
        session.show(View::text(text));
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let fitting = ARGUMENTS.iter().filter(|(word, _)| word.starts_with(typed));
        fitting.map(|(word, what)| Suggestion::new(*word, *what)).collect()
    }
}
