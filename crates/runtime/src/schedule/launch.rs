//! Starting a process for each goal that is due.

use std::path::PathBuf;
use std::process::Stdio;

use super::job::{Job, Run, RunResult, State};
use super::{Error, Timetable, environment, notify, report};
use crate::{Folders, Options};

/// A job that [`run_due`] fired.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fired {
    /// The reminder, or how the goal ended and where its session is.
    pub report: String,
    /// The goal failed, or was found interrupted.
    pub failed: bool,
}

/// Fires every job that is due, and tells `report` and the desktop of each as it ends. Goals run side by side, each in a process of
/// `options.schedule_program`.
///
/// # Errors
/// If there is no such program, or the jobs cannot be read.
pub async fn run_due(options: &Options, mut report: impl FnMut(Fired)) -> Result<(), crate::Error> {
    let folders = Folders::locate(options.config_dir.as_deref())?;
    let unknown = || crate::Error::Usage("The path of the cxagent program is unknown, so no goal can run.".into());
    let program = options.schedule_program.clone().ok_or_else(unknown)?;
    let launcher = Launcher::new(program, &folders, options.config_dir.is_some());
    let timetable = Timetable::new(&folders);
    let mut tell = async |run: Run| {
        report(Fired { report: report::news(&run), failed: run.result.state.is_failure() });
        notify::without_session(&run, &folders).await;
    };

    let round = timetable.off_thread(Timetable::round).await?;
    let mut runs = tokio::task::JoinSet::new();
    for job in round.due {
        runs.spawn(launcher.clone().run(timetable.clone(), job));
    }
    for run in round.ended {
        tell(run).await;
    }
    while let Some(ended) = runs.join_next().await {
        if let Some(run) = ended.map_err(std::io::Error::from)?? {
            tell(run).await;
        }
    }
    Ok(())
}

#[derive(Clone)]
pub(super) struct Launcher {
    program: PathBuf,
    config_file: PathBuf,
    config_dir: Option<PathBuf>,
}

impl Launcher {
    pub(super) fn new(program: PathBuf, folders: &Folders, has_config_dir: bool) -> Self {
        Self { program, config_file: folders.config_file(), config_dir: has_config_dir.then(|| folders.config.clone()) }
    }

    /// Waits for the job's process, and gives its run; `None` if another process was first. Dropping the future leaves
    /// the process running, which is why it does not start through a `Spawner`.
    pub(super) async fn run(self, timetable: Timetable, job: Job) -> Result<Option<Run>, Error> {
        let Some(goal) = &job.goal else { return Ok(None) };
        let config = cxagent_os::read_settings_text(&self.config_file).unwrap_or_default();
        let config = config + &environment::preset_keys(&goal.terms.model.name, &self.config_file);
        let mut command = tokio::process::Command::new(&self.program);
        command.args(["schedule", "run", &job.id]).current_dir("/");
        command.args(self.config_dir.iter().flat_map(|folder| ["--config-dir".as_ref(), folder.as_os_str()]));
        command.env_clear().envs(environment::for_run(&job.id, &goal.environment, std::env::vars_os(), &config));
        let ended = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await;

        let how = ended.as_ref().map_or_else(ToString::to_string, ToString::to_string);
        if ended.is_ok_and(|status| status.code() == Some(super::runner::NOT_DUE.into())) {
            return Ok(None);
        }
        let why = format!("{} could not start the run: {how}.", self.program.display());
        timetable
            .off_thread(move |timetable| {
                let due = job.next().ok();
                let own_run = || -> Result<_, Error> {
                    let runs = timetable.contents()?.runs;
                    Ok(runs.into_iter().rfind(|run| run.job == job.id && Some(run.due) == due))
                };
                // With no run on record the job is still due, and would be started over and over.
                if own_run()?.is_none()
                    && let Some(claim) = timetable.claim(&job.id)?
                {
                    timetable.finish(claim, RunResult::new(State::Failed, why))?;
                }
                Ok(own_run()?.filter(|run| !run.is_running()))
            })
            .await
    }
}
