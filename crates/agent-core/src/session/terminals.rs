//! Which front end watches which job's terminal. The extension that runs the jobs does the rest.

use std::collections::HashSet;

use super::Session;
use super::links::Link;
use crate::{Event, TerminalAction, TerminalRequest, TerminalScreen, lock};

impl Session {
    /// Shows a job's screen to the front ends that watch it.
    pub fn show_terminal(&self, mut screen: TerminalScreen) {
        self.redact(&mut screen.contents);
        for link in &self.journal().links {
            let mut watched = lock(&link.watched_jobs);
            // A request that named no job is answered by the next screen.
            if watched.remove("") {
                watched.insert(screen.job.clone());
            }
            if watched.contains(&screen.job) {
                link.outbox.push(Event::Terminal(Box::new(screen.clone())));
            }
        }
    }

    pub(super) fn pass_on_terminal_request(&self, request: TerminalRequest, sender: &Link) {
        if request.action == TerminalAction::Unwatch {
            lock(&sender.watched_jobs).remove(&request.job);
            if self.journal().links.iter().any(|link| lock(&link.watched_jobs).contains(&request.job)) {
                return;
            }
        } else {
            lock(&sender.watched_jobs).insert(request.job.clone());
        }
        self.0.extensions.iter().for_each(|extension| extension.terminal(self, &request));
    }

    /// A front end that has gone must not keep a job from the model.
    pub(super) fn unwatch_terminals(&self, link: &Link) {
        let watched: HashSet<_> = std::mem::take(&mut lock(&link.watched_jobs));
        for job in watched {
            self.pass_on_terminal_request(TerminalRequest::new(job, TerminalAction::Unwatch), link);
        }
    }
}
