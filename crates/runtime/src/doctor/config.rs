//! The config, read by the same code as for a session. A part that is wrong is set aside, so that the rest is checked.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use agent_core::text::shell_quote;
use agent_core::{Scripted, Session};
use cxagent_permissions::WarningTopic;
use cxagent_sessions::Sessions;

use super::{Checkup, Finding};
use crate::config::schema::same_key;
use crate::config::{Config, Document, Entry};
use crate::project::Project;
use crate::schedule::Timetable;
use crate::start::{Parts, Switcher};
use crate::{Error, Folders};

const AREA: &str = "Config";
const FIX: &str = "Fix or remove it there.";
/// Each member of these stands or falls alone. Providers come first, since other keys name them.
const LISTS: [&str; 3] = ["providers", "plugins", "agents"];

pub(super) struct Examined {
    /// Made from all that is right in the config.
    pub(super) parts: Parts,
    pub(super) findings: Vec<Finding>,
    /// Those of the config that are among the findings.
    pub(super) warnings: Vec<String>,
    pub(super) has_every_provider: bool,
}

/// A key of the config, or one member of it.
type Piece = (String, Option<String>);

pub(super) fn examine(checkup: &Checkup, folders: &Folders, folder: &Path) -> Result<Examined, Error> {
    let (file, mut faults) = (folders.config_file(), Vec::new());
    let document = Document::load(&file).inspect_err(|fault| faults.push(fault.to_string()));
    let mut has_every_provider = document.is_ok();
    let document = document.or_else(|_| Document::parse(&file, ""))?;

    let mut project_fault = None;
    let mut assemble = |kept: &[Piece]| {
        let is_kept = |key: &str, member: Option<&str>| {
            kept.iter().any(|it| it.0 == key && (member.is_none() || it.1.is_none() || it.1.as_deref() == member))
        };
        let config = Config::read(document.only(is_kept), folder)?;
        let parts = Parts::from_config(checkup.options.clone(), folders.clone(), folder.into(), config, |policy| {
            Project::load(folder, policy.clone()).or_else(|fault| {
                project_fault = Some(fault.to_string());
                Project::read(Document::parse(folder, "")?, policy)
            })
        })?;
        read_sections(&parts).map(|()| parts)
    };
    let all = pieces(&document);
    let parts = match assemble(&all) {
        Ok(parts) => parts,
        Err(_) => {
            let (mut kept, mut parts) = (Vec::new(), assemble(&[])?);
            for piece in all {
                let names_a_provider = ["defaultProvider", "classifier"].iter().any(|key| same_key(&piece.0, key));
                kept.push(piece);
                match assemble(&kept) {
                    Ok(more) => parts = more,
                    Err(fault) => {
                        // That would only repeat the provider's own fault.
                        faults.extend((has_every_provider || !names_a_provider).then(|| fault.to_string()));
                        has_every_provider &= kept.pop().is_some_and(|(key, _)| !same_key(&key, "providers"));
                    }
                }
            }
            parts
        }
    };

    let mut warnings = parts.config.document.take_warnings();
    match crate::appearance(&file, checkup.check_key) {
        Ok(appearance) => {
            let is_known = |name: &String| {
                checkup.themes.is_empty() || checkup.themes.iter().any(|it| it.eq_ignore_ascii_case(name))
            };
            let unknown = |name| format!("There is no theme '{name}'. Use one of: {}.", checkup.themes.join(", "));
            warnings.extend(appearance.theme.filter(|name| !is_known(name)).map(unknown));
            warnings.extend(appearance.warnings);
        }
        Err(fault) if faults.contains(&fault.to_string()) => {}
        Err(fault) => faults.push(fault.to_string()),
    }
    let mut findings: Vec<_> = faults.iter().map(|fault| Finding::failed(AREA, "yours", fault, FIX)).collect();
    if findings.is_empty() {
        let absent = if file.exists() { "" } else { " does not exist, so the defaults apply" };
        findings.push(Finding::ok(AREA, "yours", format!("{}{absent}", file.display())));
    }
    findings.extend(warnings.iter().map(|warning| Finding::warning(AREA, "yours", warning, FIX)));
    findings.extend(open_keys(&document));
    findings.extend(project(&parts, project_fault));
    findings.extend(data(&parts));
    findings.extend(set_up(&parts));
    Ok(Examined { parts, findings, warnings, has_every_provider })
}

fn pieces(document: &Document) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (key, entry) in document.root().members().unwrap_or_default() {
        match entry.members().ok().filter(|_| LISTS.iter().any(|list| same_key(key, list))) {
            Some(members) => pieces.extend(members.iter().map(|(name, _)| (key.to_owned(), Some((*name).to_owned())))),
            None => pieces.push((key.to_owned(), None)),
        }
    }
    pieces.sort_by_key(|(key, _)| !same_key(key, "providers"));
    pieces
}

/// Each feature reads its section as it equips a session. This session never starts, so nothing runs.
fn read_sections(parts: &Parts) -> Result<(), Error> {
    let log = Sessions::new(&parts.folders.data).create(&parts.folder);
    let switcher = Switcher::new(parts, parts.options.clone(), Arc::new(|builder| builder));
    crate::equipment::equip(Session::builder(Arc::new(Scripted::new())), parts, &log, switcher, false).map(drop)
}

fn open_keys(document: &Document) -> Option<Finding> {
    let is_written_out = |key: Entry<'_>| key.literal().is_ok_and(|key| key.len() >= 20 && !key.contains('{'));
    let providers = document.section("providers")?.members().ok()?;
    let has_key = providers.iter().any(|(_, provider)| provider.get("apiKey").is_some_and(is_written_out));
    let is_open = document.path.metadata().ok()?.permissions().mode() & 0o044 != 0;
    let fix = format!("Run: chmod 600 {}", shell_quote(&document.path.to_string_lossy()));
    (has_key && is_open)
        .then(|| Finding::warning(AREA, "yours", "It contains an API key, and other users can read it.", &fix))
}

fn project(parts: &Parts, fault: Option<String>) -> Vec<Finding> {
    const CHECK: &str = "project";
    parts.project.apply_if_agreed();
    let document = &parts.project.document;
    let path = document.path.display();
    let first = match fault {
        Some(fault) => Finding::failed(AREA, CHECK, &fault, FIX),
        None if !document.path.is_file() => return Vec::new(),
        None if parts.project.agreed().is_some() => Finding::ok(AREA, CHECK, path.to_string()),
        None => Finding::skipped(AREA, CHECK, format!("{path} needs your approval, so nothing in it was run")),
    };
    let warnings = document.take_warnings();
    [first].into_iter().chain(warnings.iter().map(|warning| Finding::warning(AREA, CHECK, warning, FIX))).collect()
}

/// The instruction files, skills, commands, agents and other agents' settings.
fn set_up(parts: &Parts) -> Vec<Finding> {
    const AREA: &str = "Set-up";
    const LIMIT: usize = 64 << 10;
    parts.settings.apply_if_agreed();
    let fault = parts.settings.require_usable(parts.options.starting_mode()).err();
    let fault = fault.map(|fault| Finding::failed(AREA, "settings", &fault.to_string(), FIX));
    let finding = |row: crate::survey::Row| match row.unused {
        Some(why) => Finding::skipped(AREA, &row.kind.to_lowercase(), format!("{}\nNot used: {why}", row.what)),
        None => Finding::ok(AREA, &row.kind.to_lowercase(), row.what),
    };
    fault
        .into_iter()
        .chain(crate::survey::rows(parts, crate::survey::find(parts, LIMIT, &|_| false)).into_iter().map(finding))
        .collect()
}
fn data(parts: &Parts) -> Vec<Finding> {
    const CHECK: &str = "data";
    let data = &parts.folders.data;
    let nearest = data.ancestors().find(|folder| folder.exists()).unwrap_or(data);
    let usable = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok() && nearest.is_dir();
    let is_full = rustix::fs::statvfs(nearest).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0);
    let cannot = format!("No session can be saved in {}.", data.display());
    let first = match (usable, is_full) {
        (true, false) => Finding::ok(AREA, CHECK, data.display().to_string()),
        (true, true) => Finding::failed(AREA, CHECK, &cannot, "Free some space on its disk."),
        (false, _) => {
            let fix = format!("Make {} a folder that you may write, or set XDG_DATA_HOME.", nearest.display());
            return vec![Finding::failed(AREA, CHECK, &cannot, &fix)];
        }
    };
    let mut findings = vec![first];
    let of_stores = parts.policy.take_warnings_about(WarningTopic::Stores);
    findings.extend(of_stores.iter().map(|it| Finding::warning(AREA, CHECK, it, "Fix the file, or move it away.")));
    let jobs = Timetable::new(&parts.folders).check().err();
    findings.extend(jobs.map(|fault| Finding::failed(AREA, CHECK, &fault.to_string(), "Check the file's rights.")));
    findings
}
