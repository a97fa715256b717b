//! The flags and subcommands that print something and start no session.

use clap::CommandFactory;
use cxagent_runtime::Folders;
use cxagent_sessions::{Format, Scope, Sessions};

use crate::flags::{Cli, ExportFormat, Flags, PermissionsCommand, SessionScope, StatsOptions};
use cxagent_headless::Failure;
use cxagent_headless::{print, remark};

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<u8, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cxagent", &mut script);
    done(&String::from_utf8_lossy(&script))
}

pub(crate) fn sessions(folders: &Folders, scope: SessionScope) -> Result<u8, Failure> {
    let here = (scope == SessionScope::Here).then(std::env::current_dir).transpose()?;
    let list = Sessions::new(&folders.data).list(here.as_deref())?;
    if list.is_empty() {
        remark(if here.is_some() {
            "This folder has no sessions. Try --sessions all."
        } else {
            "There are no sessions."
        });
    }
    done(&list.iter().map(|summary| summary.row() + "\n").collect::<String>())
}

pub(crate) fn export(folders: &Folders, id: &str, format: ExportFormat) -> Result<u8, Failure> {
    let format = match format {
        ExportFormat::Markdown => Format::Markdown,
        ExportFormat::Json => Format::Json,
    };
    done(&Sessions::new(&folders.data).export(id, format)?)
}

pub(crate) fn undo(folders: &Folders, id: Option<&str>, redo: bool) -> Result<u8, Failure> {
    let (sessions, here) = (Sessions::new(&folders.data), std::env::current_dir()?);
    let report = if redo { sessions.redo(id, &here) } else { sessions.undo(id, &here) }?;
    print(&report.view.to_string())?;
    Ok(report.conflicts.into())
}

pub(crate) fn stats(folders: &Folders, options: &StatsOptions) -> Result<u8, Failure> {
    let (sessions, here) = (Sessions::new(&folders.data), std::env::current_dir()?);
    let scope = Scope::parse(&options.scope, sessions.newest_in(&here)?.as_deref(), &here)
        .or_else(|problem| sessions.resolve(&options.scope).map(Scope::Session).map_err(|_| Failure::usage(problem)))?;
    let stats = sessions.stats(scope)?;
    done(&if options.json { serde_json::json!(stats).to_string() } else { stats.view().to_string() })
}

pub(crate) fn permissions(flags: &Flags, command: &PermissionsCommand) -> Result<u8, Failure> {
    let PermissionsCommand::Explain { command, gate } = command;
    let mut options = flags.session_options();
    // The default mode is the app's.
    options.attended = true;
    gate.add_to(&mut options);
    done(&cxagent_runtime::explain_command(options, command)?.to_string())
}

pub(crate) async fn models(flags: &Flags) -> Result<u8, Failure> {
    let mut models = cxagent_runtime::list_models(&flags.session_options()).await?;
    if models.is_empty() {
        remark("No model is configured, and none was found. Run cxagent for a short set-up.");
    } else if let Some(words) = flags.goal() {
        models.retain(|model| model.matches(&words));
        if models.is_empty() {
            remark(&format!("No model matches '{words}'."));
        }
    }
    let row = |model: &cxagent_runtime::ListedModel| {
        let default = if model.is_default { "default" } else { "" };
        let window = model.window.map(|tokens| tokens.to_string()).unwrap_or_default();
        let columns = [&model.name, &model.model, &model.kind, default, &window, &model.price];
        columns
            .map(|column| agent_core::text::printable(column).replace(['\t', '\n'], " "))
            .join("\t")
            .trim_end()
            .to_owned()
            + "\n"
    };
    done(&models.iter().map(row).collect::<String>())
}

fn done(text: &str) -> Result<u8, Failure> {
    print(text)?;
    Ok(0)
}
