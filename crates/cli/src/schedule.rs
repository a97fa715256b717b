//! `cxagent schedule`: listing and removing jobs, and firing them with no session open.

use agent_core::text::shell_quote;
use cxagent_runtime::schedule::{self, Timetable};
use cxagent_runtime::{Folders, Options};

use cxagent_headless::{FAILED, Failure};
use cxagent_headless::{print, remark};

#[derive(clap::Subcommand)]
pub(crate) enum ScheduleCommand {
    /// Show every job, and the latest runs
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a job, and stop it if it is running
    #[command(alias = "rm")]
    Remove {
        /// The job's id, or a unique prefix of it
        id: String,
    },
    /// Fire the jobs that are due and wait for them; for cron or a systemd timer. Exits 1 if a goal failed
    RunDue,
    /// Be the process of one due goal
    #[command(hide = true)]
    Run { id: String },
}

pub(crate) async fn run(options: &Options, folders: &Folders, command: ScheduleCommand) -> Result<u8, Failure> {
    let timetable = Timetable::new(folders);
    let usage = |error: schedule::Error| Failure::from(cxagent_runtime::Error::from(error));
    match command {
        ScheduleCommand::List { json: true } => print(&timetable.json().map_err(usage)?.to_string())?,
        ScheduleCommand::List { json: false } => {
            print(&timetable.view().map_err(usage)?.to_string())?;
            let line = crontab_line(options, folders);
            remark(&format!("\nJobs fire while the app is open. To fire them without it, add to crontab -e:\n{line}"));
        }
        ScheduleCommand::Remove { id } => print(&timetable.remove(&id).map_err(usage)?)?,
        ScheduleCommand::Run { id } => return Ok(schedule::run_job(options, &id).await?),
        ScheduleCommand::RunDue => {
            let (mut failed, mut printed) = (false, Ok(()));
            let report = |fired: schedule::Fired| {
                failed |= fired.failed;
                if printed.is_ok() {
                    printed = print(&fired.report);
                }
            };
            schedule::run_due(options, report).await?;
            printed?;
            return Ok(if failed { FAILED } else { 0 });
        }
    }
    Ok(0)
}

/// It names all that cron's own environment lacks to find the jobs and the desktop.
fn crontab_line(options: &Options, folders: &Folders) -> String {
    let quoted = |path: &std::path::Path| shell_quote(&path.to_string_lossy()).into_owned();
    let mut words = Vec::new();
    let folder_variables = ["XDG_CONFIG_HOME", "XDG_DATA_HOME"].into_iter().filter(|_| options.config_dir.is_none());
    for name in folder_variables.chain(["DBUS_SESSION_BUS_ADDRESS"]) {
        words.extend(std::env::var_os(name).map(|value| format!("{name}={}", quoted(value.as_ref()))));
    }
    words.push(options.schedule_program.as_deref().map_or("cxagent".into(), quoted));
    words.push("schedule run-due".into());
    words.extend(options.config_dir.as_ref().map(|_| format!("--config-dir {}", quoted(&folders.config))));
    // To cron a bare % is a line break.
    format!("* * * * * {}", words.join(" ").replace('%', "\\%"))
}
