//! Caps the requests in flight to one endpoint, so that workers do not evict each other from its prompt cache.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use agent_core::lock;
use tokio::sync::{Notify, OnceCell};

const DEFAULT_SLOTS: usize = 8;

static BY_ENDPOINT: Mutex<BTreeMap<String, Weak<Slots>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(crate) struct Slots {
    taken: Mutex<usize>,
    /// The cap of the entry that named one last. It holds for the entries that name none.
    configured: Mutex<Option<usize>>,
    reported: OnceCell<Option<usize>>,
    /// Waiters pass through here, first come first served.
    queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

pub(crate) struct Slot<'a>(&'a Slots);

impl Slots {
    pub(crate) fn of(endpoint: String, configured: Option<usize>) -> Arc<Self> {
        let mut all = lock(&BY_ENDPOINT);
        all.retain(|_, slots| slots.strong_count() > 0);
        let slots = all.get(&endpoint).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(endpoint, Arc::downgrade(&slots));
        if configured.is_some() {
            *lock(&slots.configured) = configured;
        }
        slots
    }

    pub(crate) fn report(&self, count: usize) {
        // The first answer stands.
        let _ = self.reported.set(Some(count));
    }

    /// The cap, as far as it is known without asking.
    pub(crate) fn cap(&self, own_cap: Option<usize>) -> Option<usize> {
        own_cap.or(*lock(&self.configured)).or_else(|| *self.reported.get()?)
    }

    pub(crate) fn is_any_taken(&self) -> bool {
        *lock(&self.taken) > 0
    }

    /// Waits for a free slot. The server is asked for its count only when two requests first overlap.
    pub(crate) async fn take(&self, own_cap: Option<usize>, ask: impl Future<Output = Option<usize>>) -> Slot<'_> {
        let _turn = self.queue.lock().await;
        if *lock(&self.taken) > 0 {
            let cap = match self.cap(own_cap) {
                Some(cap) => cap,
                None => self.reported.get_or_init(|| ask).await.unwrap_or(DEFAULT_SLOTS),
            };
            while *lock(&self.taken) >= cap.max(1) {
                self.freed.notified().await;
            }
        }
        *lock(&self.taken) += 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.taken) -= 1;
        self.0.freed.notify_one();
    }
}
