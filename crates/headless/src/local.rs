//! Gets a local model ready, with its questions on the terminal and its progress on standard error.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::sync::Mutex;

use agent_core::text::{headline, printable};
use agent_core::{ModelInfo, async_trait, lock};
use cxagent_providers::local::{Attendant, Consent, LocalServer, Offer, Progress, StartError};

use crate::failure::{FAILED, Failure};
use crate::output::Output;

const ERASE_LINE: &str = "\r\x1b[K";

/// Does nothing for a model that is not local.
pub(crate) async fn start(model: &ModelInfo, allow_download: bool, output: &Output) -> Result<(), Failure> {
    let Some(server) = LocalServer::behind(model) else { return Ok(()) };
    let console = Console { output, allow_download, is_terminal: io::stderr().is_terminal(), shown: Mutex::default() };
    server.start(&console).await.map_err(|error| match error {
        StartError::NotAgreed(message) => Failure::usage(message),
        error => Failure::new(FAILED, error.to_string()),
    })
}

struct Console<'a> {
    output: &'a Output,
    allow_download: bool,
    is_terminal: bool,
    /// The last stage that was shown, and how many tenths of it were done.
    shown: Mutex<Option<(String, u8)>>,
}

#[async_trait]
impl Attendant for Console<'_> {
    async fn consider(&self, offer: &Offer) -> Consent {
        self.erase();
        if self.allow_download {
            let (name, cost) = &offer.choices[0];
            self.output.remark(&format!("cxagent: Fetching {name} ({cost}). {}", offer.explanation));
            return Consent::Chose(0);
        }
        // Standard input may be the goal, and nobody would see a question that went to a file.
        let Some(terminal) = File::open("/dev/tty").ok().filter(|_| self.is_terminal) else { return Consent::Absent };
        self.output.remark(&format!("{} {}", offer.question, offer.explanation));
        for (index, (name, cost)) in offer.choices.iter().enumerate() {
            self.output.remark(&format!("  {}. {name}: {cost}", index + 1));
        }
        self.output.draw(if offer.choices.len() == 1 {
            "Go ahead? [y/N] "
        } else {
            "Type y for the first, a number, or n: "
        });
        let answer = tokio::task::spawn_blocking(|| BufReader::new(terminal).lines().next()).await;
        match answer.ok().flatten().and_then(Result::ok).unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Consent::Chose(0),
            other => {
                other.parse::<usize>().ok().and_then(|n| n.checked_sub(1)).map_or(Consent::Declined, Consent::Chose)
            }
        }
    }

    /// A terminal gets one line that changes; a log gets a line for each stage and each tenth.
    fn progress(&self, progress: &Progress) {
        let now = (progress.stage.clone(), (progress.percent.unwrap_or(0.0) / 10.0) as u8);
        let is_news = lock(&self.shown).replace(now.clone()) != Some(now);
        let percent = progress.percent.map(|percent| format!("{percent:.0}% ")).unwrap_or_default();
        if self.is_terminal {
            let columns = rustix::termios::tcgetwinsize(io::stderr()).ok().map(|size| size.ws_col).filter(|n| *n > 2);
            let line = headline(&format!("{percent}{progress}"), usize::from(columns.unwrap_or(80)) - 2);
            self.output.draw(&format!("{ERASE_LINE}{}", printable(&line)));
        } else if is_news {
            self.output.remark(&format!("cxagent: {percent}{progress}"));
        }
    }
}

impl Console<'_> {
    fn erase(&self) {
        if lock(&self.shown).take().is_some() && self.is_terminal {
            self.output.draw(ERASE_LINE);
        }
    }
}

impl Drop for Console<'_> {
    fn drop(&mut self) {
        self.erase();
    }
}
