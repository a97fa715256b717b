//! The servers that are running: one for each kind and root folder, started on first use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cxagent_plugin_sdk::Result;

use crate::connection::Connection;
use crate::server::Server;
use crate::settings::Spec;
use crate::{Deadline, lock};

#[derive(Default)]
pub(crate) struct Pool {
    running: Mutex<Vec<Arc<Running>>>,
    ever_started: Mutex<HashSet<String>>,
}

struct Running {
    spec: Spec,
    root: PathBuf,
    /// Kept outside the lock below, so that stopping never waits for a call.
    connection: Arc<Connection>,
    /// Calls take turns, because each one changes which files the server has open.
    server: Mutex<Option<Server>>,
}

impl Pool {
    pub(crate) fn with<T>(
        &self,
        spec: &Spec,
        root: &Path,
        deadline: Deadline,
        work: impl FnOnce(&mut Server) -> Result<T>,
    ) -> Result<T> {
        let running = self.find_or_start(spec, root)?;
        let mut slot = lock(&running.server);
        let server = match &mut *slot {
            Some(server) => server,
            None => {
                // A server cannot be initialized twice, so one that fails at it is not kept.
                let server = Server::initialize(spec, root, running.connection.clone(), deadline);
                slot.insert(server.inspect_err(|_| lock(&self.running).retain(|other| !Arc::ptr_eq(other, &running)))?)
            }
        };
        work(server)
    }

    pub(crate) fn has_started(&self, spec: &Spec) -> bool {
        lock(&self.ever_started).contains(&spec.name)
    }

    pub(crate) fn is_running(&self, spec: &Spec) -> bool {
        lock(&self.running).iter().any(|running| running.spec.name == spec.name && running.connection.is_alive())
    }

    pub(crate) fn running_in(&self, folder: &Path) -> Vec<(Spec, PathBuf)> {
        let running = lock(&self.running);
        running
            .iter()
            .filter(|one| one.root.starts_with(folder))
            .map(|one| (one.spec.clone(), one.root.clone()))
            .collect()
    }

    pub(crate) fn stop(&self) {
        let running = std::mem::take(&mut *lock(&self.running));
        std::thread::scope(|scope| {
            for one in &running {
                scope.spawn(|| one.connection.stop());
            }
        });
    }

    fn find_or_start(&self, spec: &Spec, root: &Path) -> Result<Arc<Running>> {
        let mut running = lock(&self.running);
        // A worktree's folder goes when its work is done, and its server with it.
        running.retain(|one| one.connection.is_alive() && one.root.exists());
        if let Some(found) = running.iter().find(|one| one.spec.name == spec.name && one.root == root) {
            return Ok(found.clone());
        }
        let connection = Arc::new(Connection::start(spec, root)?);
        lock(&self.ever_started).insert(spec.name.clone());
        let started = Arc::new(Running { spec: spec.clone(), root: root.into(), connection, server: Mutex::default() });
        running.push(started.clone());
        Ok(started)
    }
}
