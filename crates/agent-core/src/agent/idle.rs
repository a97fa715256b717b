//! Work that the next turn would need, done while the user types. Only a model whose idle time is free gets it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::offer::Offer;
use super::{Agent, without_panic};
use crate::{Message, Provider, Request};

/// From this percentage of the threshold on, the next turn would probably have to stop and compact.
const NEARLY_FULL: u64 = 90;

#[derive(Default)]
pub(super) struct IdleWork {
    /// Stops the work that holds the conversation.
    interrupt: CancellationToken,
    /// The context's size after the last early compaction.
    compacted_to: u64,
    is_compacting: bool,
    warm_up: Option<WarmUp>,
}

/// A prompt that the server is reading.
struct WarmUp {
    provider: Arc<dyn Provider>,
    offer: Arc<Offer>,
    messages: Arc<Vec<Message>>,
    cancel: CancellationToken,
}

impl WarmUp {
    fn is_the_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.provider, &other.provider)
            && Arc::ptr_eq(&self.messages, &other.messages)
            && self.offer == other.offer
    }
}

impl Agent {
    /// Starts the work in the background, once no turn and no slash command is running.
    pub(crate) fn use_idle_time(&self) {
        if !self.session.is_attended() || !self.model().warms_up {
            return self.live().idle.warm_up.take().into_iter().for_each(|stale| stale.cancel.cancel());
        }
        let agent = self.clone();
        tokio::spawn(self.session.closing().run_until_cancelled_owned(async move {
            if without_panic(agent.get_ahead()).await == Ok(true) {
                let _ = without_panic(agent.warm_up()).await;
            }
        }));
    }

    /// Lets go of the conversation at once. A warm-up goes on, because the next request needs just what it reads.
    pub(crate) fn interrupt_idle_work(&self) {
        std::mem::take(&mut self.live().idle.interrupt).cancel();
    }

    pub(super) fn is_compacting_early(&self) -> bool {
        self.live().idle.is_compacting
    }

    /// Does what the next turn would begin with. False if the user did not wait for that.
    async fn get_ahead(&self) -> bool {
        let _conversation = self.session.hold_conversation().await;
        let interrupt = self.live().idle.interrupt.clone();
        if !self.session.is_idle() {
            return false;
        }
        let work = async {
            self.get_ready().await;
            // The turn may have ended on a fallback model, which has just given way to the first again.
            if self.model().warms_up {
                self.compact_early().await;
            }
        };
        let is_done = interrupt.run_until_cancelled(work).await.is_some();
        self.live().idle.is_compacting = false;
        // A status ends what the front ends show of a compaction.
        self.announce_status();
        is_done
    }

    async fn compact_early(&self) {
        let Some(threshold) = self.compaction_threshold() else { return };
        // What could not be freed last time cannot be freed now.
        let next_try = self.live().idle.compacted_to + threshold / 10;
        let used = self.context();
        if used > next_try.max(threshold / 100 * NEARLY_FULL) {
            self.live().idle.is_compacting = true;
            self.compact(used, threshold).await;
            let after = self.context();
            self.live().idle.compacted_to = after;
        }
    }

    async fn warm_up(&self) {
        let (provider, messages) = (self.provider(), self.messages());
        let offer = self.live().offer.clone();
        let cancel = CancellationToken::new();
        let this = WarmUp {
            provider: provider.clone(),
            offer: offer.clone(),
            messages: messages.clone(),
            cancel: cancel.clone(),
        };
        {
            let running = &mut self.live().idle.warm_up;
            if running.as_ref().is_some_and(|running| running.is_the_same(&this)) {
                return;
            }
            running.replace(this).into_iter().for_each(|stale| stale.cancel.cancel());
        }
        let request = Request {
            find_tool: &|name| self.find_spec(name),
            cache_key: &self.cache_key(),
            estimated_tokens: self.context(),
            ..offer.request(&messages)
        };
        cancel.run_until_cancelled(provider.warm_up(request)).await;
        self.live().idle.warm_up.take_if(|_| !cancel.is_cancelled());
    }
}
