//! The `cxagent` program: flags, and dispatch to the front ends and subcommands.

mod arguments;
mod doctor;
mod flags;
mod interactive;
mod logging;
mod mcp;
mod plugin;
mod reference;
mod reports;
mod schedule;
mod script_flags;
mod stop;
mod web;

use std::process::ExitCode;

use cxagent_runtime::Folders;

use crate::flags::{Cli, Flags, Subcommand};
use cxagent_headless::Failure;

fn main() -> ExitCode {
    cxagent_runtime::run_helper_if_asked();
    let cli = (!cxagent_runtime::host::is_asked()).then(Cli::from_arguments);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = match cli {
            Some(cli) => runtime.block_on(run(cli)),
            None => runtime.block_on(interactive::serve()),
        };
        // A blocking read that was given up on must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(Failure::report))
}

async fn run(Cli { run: flags, command }: Cli) -> Result<u8, Failure> {
    // These need no home folder.
    match command {
        Some(Subcommand::Completions { shell }) => return reports::completions(shell),
        Some(Subcommand::Reference { page }) => return reference::run(page),
        Some(Subcommand::Plugin(command)) => return plugin::run(*command, flags.config_dir.as_deref()).await,
        _ => {}
    }
    let folders = Folders::locate(flags.config_dir.as_deref())?;
    logging::start(&folders.data, flags.verbose);
    match command {
        Some(Subcommand::Acp(_)) => Ok(cxagent_acp::run(flags.acp_options()?).await?),
        Some(Subcommand::Export { id, format }) => reports::export(&folders, &id, format),
        Some(Subcommand::Stop { id }) => stop::run(&folders, &id).await,
        Some(Subcommand::Web(command)) => web::run(&flags, &folders, *command).await,
        Some(Subcommand::Undo { id, redo }) => reports::undo(&folders, id.as_deref(), redo),
        Some(Subcommand::Stats(options)) => reports::stats(&folders, &options),
        Some(Subcommand::Doctor(options)) => doctor::run(flags.session_options(), options).await,
        Some(Subcommand::Mcp(command)) => mcp::run(&flags.session_options(), command).await,
        Some(Subcommand::Schedule(command)) => schedule::run(&flags.session_options(), &folders, command).await,
        Some(Subcommand::Permissions(command)) => reports::permissions(&flags, &command),
        Some(Subcommand::Completions { .. } | Subcommand::Plugin(_) | Subcommand::Reference { .. }) | None => {
            match flags.sessions {
                Some(scope) => reports::sessions(&folders, scope),
                None if flags.list_models => reports::models(&flags).await,
                None if flags.print => Ok(headless(&flags).await),
                None => interactive::run(&flags, &folders).await,
            }
        }
    }
}

async fn headless(flags: &Flags) -> u8 {
    let options = flags.headless_options();
    if flags.resume == Some(None) {
        let failure = Failure::usage("With -p, -r needs a session's id. See --sessions, or use -c for the newest.");
        return cxagent_headless::refuse(options.format, failure);
    }
    if options.streams_input && options.format != cxagent_headless::Format::StreamJson {
        return cxagent_headless::refuse(
            options.format,
            Failure::usage("--input-format stream-json needs --output-format stream-json."),
        );
    }
    if options.asks_for_permission && !options.streams_input {
        return cxagent_headless::refuse(
            options.format,
            Failure::usage("--permission-prompt-tool needs --input-format stream-json."),
        );
    }
    cxagent_headless::run(options).await
}
