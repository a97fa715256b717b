//! Sends a notification to `notify.url` as plain text, as ntfy takes it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_net::ClientBuilder;
use url::Url;

use crate::ConfigError;
use crate::config::Document;

const TIMEOUT: Duration = Duration::from_secs(8);

/// It is not `Debug`, since the address is all that guards a topic.
#[derive(Clone)]
pub(crate) struct Push {
    url: Url,
    data_folder: PathBuf,
}

impl Push {
    pub(crate) fn read(config: &Document, data_folder: &Path) -> Result<Option<Self>, ConfigError> {
        let Some(entry) = config.top().notify()?.and_then(|table| table.url()) else { return Ok(None) };
        let url = Url::parse(entry.text()?.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| entry.error("This must be an address that begins with http:// or https://."))?;
        Ok(Some(Self { url, data_folder: data_folder.into() }))
    }

    /// With the web server running, the text ends in a link to the session. The error is for the user.
    pub(crate) async fn send(&self, title: &str, text: &str, session: Option<&str>) -> Result<(), String> {
        let failed = |why: String| format!("A notification was not sent to notify.url: {why}.");
        let client = ClientBuilder::new(&self.url).timeout(TIMEOUT).build();
        let mut request = client.map_err(|error| failed(cxagent_net::cause(&error)))?.post(self.url.clone());
        let mut body = format!("{text}\n{title}");
        if let Some(server) = crate::web_server::running(&self.data_folder) {
            let link = session.map_or(server.url.clone(), |id| format!("{}s/{id}", server.url));
            body = format!("{body}\n{link}");
            request = request.header("Click", link);
        }
        let request = request.header("Title", "cxagent").header("Content-Type", "text/plain; charset=utf-8");
        let status = request.body(body).send().await.map_err(|error| failed(cxagent_net::cause(&error)))?.status();
        if status.is_success() { Ok(()) } else { Err(failed(format!("it answered {status}"))) }
    }
}
