//! Reminders and goals that fire at a set time.
//!
//! Jobs and their runs are kept in one file, which any number of processes share. Whoever finds a goal due starts a
//! process for it. That process takes the run, and holds the job's lock until the run ends. So a run outlives the
//! session that started it, and a lock that nobody holds tells of a crash.

mod environment;
mod job;
mod launch;
mod notify;
mod report;
mod runner;
mod slash;
mod sleep;
mod store;
mod terms;
#[cfg(test)]
mod tests;
mod timetable;
mod tools;
mod watch;
mod when;

use std::sync::Arc;

use agent_core::SessionBuilder;
use cxagent_tools::Limiter;
use tokio::sync::Notify;

pub use launch::{Fired, run_due};
pub use runner::run_job;
pub use store::Error;
pub(crate) use terms::Terms;
pub use timetable::Timetable;

use self::launch::Launcher;
use crate::start::Parts;

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts, limiter: Limiter) -> SessionBuilder {
    let builder = builder.tool(Arc::new(sleep::Sleep(timetable::system_clock())));
    if let Some(terms) = &parts.options.terms {
        return terms.limit(builder, parts.config.settings, &limiter);
    }
    // A cxagent that a scheduled run starts as a command must not make jobs either.
    let Some(program) = parts.options.schedule_program.clone().filter(|_| !environment::is_in_run()) else {
        return builder;
    };
    let (timetable, changed) = (Timetable::new(&parts.folders), Arc::new(Notify::new()));
    let source = terms::TermsSource::new(parts, limiter);
    let builder = tools::equip(builder, &timetable, source, changed.clone())
        .command(Arc::new(slash::ScheduleCommand(timetable.clone())));
    if !parts.options.attended {
        return builder;
    }
    let launcher = Launcher::new(program, &parts.folders, parts.options.config_dir.is_some());
    builder.extension(Arc::new(watch::JobWatcher { timetable, launcher, changed }))
}
