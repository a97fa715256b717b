//! Starting a local model with what is on this machine already.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use agent_core::ModelInfo;
use agent_core::text::{duration, shell_quote};
use async_trait::async_trait;
use cxagent_providers::local::{Attendant, Consent, LocalServer, Offer};

use super::{Finding, within};

/// Agrees to nothing, and keeps what was offered.
#[derive(Default)]
struct NoDownloads(OnceLock<Offer>);

#[async_trait]
impl Attendant for NoDownloads {
    async fn consider(&self, offer: &Offer) -> Consent {
        self.0.get_or_init(|| offer.clone());
        Consent::Declined
    }
}

/// The finding on its server, which is the error if that does not run. `None` for a model that is not local.
pub(super) async fn start(area: &str, model: &ModelInfo, patience: Duration) -> Option<Result<Finding, Finding>> {
    const CHECK: &str = "server";
    let (server, attendant, began) = (LocalServer::behind(model)?, NoDownloads::default(), Instant::now());
    let started = within(patience, server.start(&attendant)).await;
    let started = started.and_then(|started| started.map_err(|error| error.to_string()));
    Some(match (started, attendant.0.get().and_then(|offer| offer.choices.first())) {
        (Ok(()), _) => {
            let time = duration(began.elapsed().as_millis() as u64);
            Ok(Finding::ok(area, CHECK, format!("reachable, local; ready after {time}")))
        }
        (Err(_), Some((name, cost))) => {
            let problem = format!("It still needs {name} ({cost}), so it was not tried.");
            let fix = format!("Run cxagent --model {}, which offers to fetch it.", shell_quote(&model.name));
            Err(Finding::failed(area, CHECK, &problem, &fix))
        }
        (Err(problem), None) => {
            Err(Finding::failed(area, CHECK, &problem, "Check `model` and `server` in the config."))
        }
    })
}
