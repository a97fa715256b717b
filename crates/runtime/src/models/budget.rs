//! `--max-budget-usd`: no request is made once the run has cost that much.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use agent_core::{Agent, EndCause, Extension, Flow, Level, Price, Reply, Session, async_trait};

pub(super) struct Budget {
    dollars: f64,
    /// What a resumed session had cost before this run.
    before: OnceLock<f64>,
    /// A reply has cost an unknown amount.
    has_lost_count: AtomicBool,
    has_warned: AtomicBool,
}

impl Budget {
    pub(super) fn new(dollars: f64) -> Arc<Self> {
        Arc::new(Self { dollars, before: OnceLock::new(), has_lost_count: false.into(), has_warned: false.into() })
    }
}

#[async_trait]
impl Extension for Budget {
    async fn opened(&self, session: &Session) {
        self.before.get_or_init(|| session.ledger().total().cost);
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        let session = agent.session();
        let spent =
            session.parent().unwrap_or(session).ledger().total().cost - self.before.get().copied().unwrap_or(0.0);
        let reason = if spent >= self.dollars {
            format!("Reached the budget of ${}: this run has cost ${spent:.4}. The work so far is kept.", self.dollars)
        } else if self.has_lost_count.load(Ordering::Relaxed) {
            "The budget cannot be kept, because a model's price is not known. Set `price` for it in the config, run \
             /models refresh, or leave out --max-budget-usd."
                .into()
        } else {
            return Flow::Proceed;
        };
        Flow::EndFor(EndCause::CostLimit, reason)
    }

    async fn after_request(&self, agent: &Agent, reply: &Reply) {
        let model = agent.model();
        if reply.cost.is_some() || model.price != Price::default() {
            return;
        }
        if model.price_is_unknown {
            self.has_lost_count.store(true, Ordering::Relaxed);
        } else if !self.has_warned.swap(true, Ordering::Relaxed) {
            let text = format!("{} has no price, so it does not count towards --max-budget-usd.", model.model);
            agent.notice(Level::Warning, text);
        }
    }
}
