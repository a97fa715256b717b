//! Sends a prompt ahead of its request, and gets out of the way of every real request.
//!
//! A request that extends the prompt waits for the warm-up, which does just what it needs; on a server with several
//! slots it would otherwise start over in another one. Any other request, from any process, ends the warm-up.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agent_core::{Request, lock};

use super::{Remote, explain};
use crate::dialect::Steering;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A session in another process that made a request this recently is probably between two steps.
const QUIET: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct WarmUp {
    running: tokio::sync::Mutex<()>,
    /// The fingerprint of what the latest one begins with.
    opening: AtomicU64,
    real_requests: AtomicU64,
}

/// Tells other processes of a real request: a shared lock on a file, which then holds the id of this process.
pub(super) struct InUse(File);

impl Drop for InUse {
    fn drop(&mut self) {
        let _ = self.0.write_all_at(&std::process::id().to_le_bytes(), 0);
    }
}

fn opening_of(request: Request<'_>) -> u64 {
    let tools = request.tools.iter().map(|tool| tool.name.as_str());
    crate::fingerprint([request.cache_key, request.system].into_iter().chain(tools).flat_map(str::bytes))
}

impl Remote {
    pub(super) async fn send_ahead(&self, mut request: Request<'_>, steering: Option<Steering<'_>>) {
        let file = self.use_file();
        let real_requests = self.warm_up.real_requests.load(Ordering::Relaxed);
        while self.is_in_use(file.as_ref()) || file.as_ref().is_some_and(was_just_used_by_another) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let _running = self.warm_up.running.lock().await;
        // The conversation may have moved on meanwhile, and this would push its new part out of the cache.
        if self.warm_up.real_requests.load(Ordering::Relaxed) != real_requests {
            return;
        }
        self.warm_up.opening.store(opening_of(request), Ordering::Relaxed);
        // Not every server takes a cap of zero.
        request.max_output = Some(1);
        let mut quirks = lock(&self.quirks).clone();
        self.expect(&mut quirks);
        let mut sent = self.plan(request, steering, &quirks);
        // A chat template needs a message from the user at the end. The real one will take its place.
        sent.hint = Some(".").filter(|_| steering.is_none());
        let mut wasted = 0.0;
        let needed_elsewhere = async {
            while !self.is_in_use(file.as_ref()) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            // The real request will meet the same failure, and report it.
            result = self.attempt(&sent, &quirks, &mut wasted, &|_| {}) => if let Err(failure) = result {
                tracing::debug!(provider = self.name, "the warm-up failed: {}", explain(&self.endpoint, &failure));
            },
            () = needed_elsewhere => {}
        }
    }

    /// Called before each real request, which holds the result until it ends.
    pub(super) async fn claim_server(&self, request: Request<'_>) -> Option<InUse> {
        lock(&self.facts).engine?;
        self.warm_up.real_requests.fetch_add(1, Ordering::Relaxed);
        if self.warm_up.opening.load(Ordering::Relaxed) == opening_of(request) {
            drop(self.warm_up.running.lock().await);
        }
        // Whoever holds it exclusively is only looking, and lets go at once.
        self.use_file().filter(|file| !request.is_idle_work && file.lock_shared().is_ok()).map(InUse)
    }

    /// Resolves when a real request wants the server.
    pub(super) async fn wanted_elsewhere(&self) {
        let file = self.use_file();
        while !file.as_ref().is_some_and(is_locked) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn is_in_use(&self, file: Option<&File>) -> bool {
        self.slots.is_any_taken() || file.is_some_and(is_locked)
    }

    fn use_file(&self) -> Option<File> {
        let folder = self.config.local.folder.as_ref()?.join("in-use");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        // Our own servers get a new port with each run, and would leave a file for each.
        let name = if self.config.is_own_server { self.config.model.clone() } else { self.endpoint.address.identity() };
        let path = folder.join(format!("{:016x}", crate::fingerprint(name.bytes())));
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path).ok()
    }
}

fn is_locked(file: &File) -> bool {
    file.try_lock().map(|()| file.unlock()).is_err()
}

fn was_just_used_by_another(file: &File) -> bool {
    let mut user = [0; 4];
    let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
    file.read_exact_at(&mut user, 0).is_ok()
        && u32::from_le_bytes(user) != std::process::id()
        && age().is_some_and(|age| age < QUIET)
}
