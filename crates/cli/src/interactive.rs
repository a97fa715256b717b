//! `cxagent` with no `-p`: the full-screen app, on a connection to a session that has a process of its own.

use std::io::IsTerminal;

use agent_core::text::count;
use agent_core::{Command, Level, Notice};
use cxagent_runtime::{Folders, Options, Resume, host};
use cxagent_sessions::Sessions;
use cxagent_tui::THEMES;

use crate::flags::Flags;
use cxagent_headless::remark;
use cxagent_headless::{FAILED, Failure};

const VERBOSE: &str = "--verbose";

pub(crate) async fn run(flags: &Flags, folders: &Folders) -> Result<u8, Failure> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Err(Failure::usage("The app needs a terminal. To run one goal without one, add -p."));
    }
    if let Some(name) = flags.theme.as_deref().filter(|name| !is_theme(name)) {
        return Err(Failure::usage(unknown_theme(name)));
    }
    let picks_session = flags.resume == Some(None);
    if picks_session && flags.goal().is_some() {
        return Err(Failure::usage("With a goal, -r needs a session's id. See --sessions, or use -c for the newest."));
    }
    let mut options = flags.session_options();
    options.attended = true;

    // The host comes first, so that it starts up while the window reads its part of the config.
    let opening = async { Ok(host::open(options.clone(), if flags.verbose { &[VERBOSE] } else { &[] }).await?) };
    let (connection, mut app) = tokio::try_join!(biased; opening, async { app_options(flags, folders, &options) })?;
    app.first_command =
        if picks_session { Some(Command::Slash("sessions".into())) } else { flags.goal().map(Command::send) };
    match Sessions::new(&folders.data).interrupted().len() as u64 {
        0 => {}
        _ if app.first_command.is_none() && options.resume == Resume::New => {
            app.first_offer = Some("interrupted".into())
        }
        runs => {
            let text = format!("/interrupted lists {} that did not finish.", count(runs, "earlier run"));
            app.notices.push(Notice::new(Level::Warning, text));
        }
    }

    if flags.web {
        app.notices.push(crate::web::start_beside_the_app(folders, &options).await);
    }

    let exit = cxagent_tui::run(connection, app).await?;
    if !exit.unsaved_text.is_empty() {
        remark(&format!("This text was not sent, and could not be saved:\n\n{}\n", exit.unsaved_text));
    }
    if exit.code == FAILED {
        remark("The session was ended from elsewhere.");
    }
    match &exit.session {
        Some(id) if exit.is_detached => {
            remark(&format!("The session is still running. To return: cxagent -r {id}. To end it: cxagent stop {id}"));
        }
        Some(id) if Sessions::new(&folders.data).can_resume(id) => {
            remark(&format!("To go on: cxagent -r {id}"));
        }
        Some(_) => {
            remark(&format!("The session could not be saved in {}, so it cannot be resumed.", folders.data.display()))
        }
        None => {}
    }
    Ok(exit.code)
}

/// The other half, in the session's own process.
pub(crate) async fn serve() -> Result<u8, Failure> {
    let start = async |options: Options| {
        let is_verbose = std::env::args_os().any(|word| word == VERBOSE);
        crate::logging::start(&Folders::locate(options.config_dir.as_deref())?.data, is_verbose);
        cxagent_runtime::start(options).await
    };
    host::serve(start).await?;
    Ok(0)
}

fn app_options(flags: &Flags, folders: &Folders, session: &Options) -> Result<cxagent_tui::Options, Failure> {
    let mut appearance = cxagent_runtime::appearance(&folders.config_file(), cxagent_tui::check_key_binding)?;
    appearance.warnings.extend(appearance.theme.as_deref().filter(|name| !is_theme(name)).map(unknown_theme));
    let mut app = cxagent_tui::Options::new(folders.data.clone());
    app.theme = flags.theme.clone().or(appearance.theme);
    app.keys = appearance.keys;
    app.vim_keys = appearance.vim_keys;
    app.notices = appearance.warnings.into_iter().map(|warning| Notice::new(Level::Warning, warning)).collect();
    app.spawner = cxagent_runtime::spawner(session)?;
    app.can_detach = true;
    Ok(app)
}

fn is_theme(name: &str) -> bool {
    THEMES.iter().any(|theme| theme.eq_ignore_ascii_case(name))
}

fn unknown_theme(name: &str) -> String {
    format!("There is no theme '{name}'. There are: {}.", THEMES.join(", "))
}
