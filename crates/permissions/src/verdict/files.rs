//! One policy for reading and writing, whichever tool or command does it.

use std::path::Path;

use agent_core::text::thousands;
use agent_core::{Ground, Mode};

use super::{Doubt, Finding, UNTRUSTED, Weight};
use crate::disk::LONGEST_PATH;
use crate::paths::ResolvedPath;
use crate::rule::{ToolNames, escape};
use crate::situation::{Access, Situation};

/// A file tool's read or write.
pub(super) fn judge_file(situation: &Situation, tool: &ToolNames, access: Access, path: &Path) -> Finding {
    if path.as_os_str().len() > LONGEST_PATH {
        return Finding::Deny(
            Ground::Mode,
            format!("its path is longer than {} bytes.", thousands(LONGEST_PATH as u64)),
        );
    }
    let (places, resolved) = (&situation.places, situation.resolve(path));
    if let Some(denial) = denial(situation, access, &resolved) {
        return denial;
    }
    if access == Access::Write {
        if situation.mode == Mode::Plan {
            return Finding::refused_in_plan(&format!("this would change {}", places.show(&resolved.real)));
        }
        if let Some(doubt) = protection(situation, &resolved) {
            return Finding::Ask(doubt);
        }
    }
    if situation.mode == Mode::Bypass {
        return Finding::bypassed();
    }
    if let Some(doubt) = guard(situation, access, &resolved) {
        return Finding::Ask(doubt);
    }
    let edits_pass = matches!(situation.mode, Mode::AcceptEdits | Mode::Auto);
    if situation.trusted && is_within(situation, access, &resolved) && (access == Access::Read || edits_pass) {
        return Finding::by_mode("it is inside the folder");
    }
    let for_tool = || situation.rules.allow.iter().find(|rule| rule.names_tool(tool));
    match situation.grant(access, &resolved, false).or_else(for_tool) {
        Some(rule) => Finding::allowed_by(rule),
        None => Finding::Ask(ordinary(
            situation,
            access,
            &resolved,
            &format!("{} mode asks before a write", situation.mode),
        )),
    }
}

fn action(situation: &Situation, access: Access, resolved: &ResolvedPath) -> String {
    format!("{} {}", if access == Access::Read { "reading" } else { "changing" }, situation.places.show(&resolved.real))
}

pub(super) fn denial(situation: &Situation, access: Access, resolved: &ResolvedPath) -> Option<Finding> {
    // An edit shows what the file holds, so a file that may not be read may not be changed either.
    let unreadable = || situation.restriction(&situation.rules.deny, Access::Read, resolved);
    let rule = situation.restriction(&situation.rules.deny, access, resolved).or_else(unreadable)?;
    Some(Finding::denied_by(rule, &action(situation, access, resolved)))
}

pub(super) fn protection(situation: &Situation, resolved: &ResolvedPath) -> Option<Doubt> {
    let why = situation.protection(resolved)?;
    let reason = format!("{} is protected: it is {why}", situation.places.show(&resolved.real));
    Some(Doubt::new(Weight::Firm, reason).about(resolved.real.clone()))
}

/// The doubt of an ask rule.
pub(super) fn question(situation: &Situation, access: Access, resolved: &ResolvedPath) -> Option<Doubt> {
    let rule = situation.restriction(&situation.rules.ask, access, resolved)?;
    Some(Finding::asked_by(rule, &action(situation, access, resolved)).about(resolved.real.clone()))
}

/// The doubt of an ask rule, or about a secret.
pub(super) fn guard(situation: &Situation, access: Access, resolved: &ResolvedPath) -> Option<Doubt> {
    question(situation, access, resolved).or_else(|| {
        (situation.is_secret(resolved) && situation.grant(access, resolved, true).is_none()).then(|| {
            let reason = format!("{} may hold secrets", situation.places.show(&resolved.real));
            let always = rule_for(situation, access, &resolved.real, "").filter(|_| !resolved.real.is_dir());
            Doubt::new(Weight::Firm, reason).about(resolved.real.clone()).settled_by(always)
        })
    })
}

pub(super) fn is_within(situation: &Situation, access: Access, resolved: &ResolvedPath) -> bool {
    match access {
        Access::Read => situation.places.is_readable(&resolved.real),
        Access::Write => situation.places.is_writable(&resolved.real),
    }
}

/// The doubt about an access that nothing forbids and nothing allows. `inside` says why, if the folder does not.
pub(super) fn ordinary(situation: &Situation, access: Access, resolved: &ResolvedPath, inside: &str) -> Doubt {
    let (places, real) = (&situation.places, &resolved.real);
    let within = is_within(situation, access, resolved);
    let reason = match within {
        true if situation.trusted => inside.to_owned(),
        true => UNTRUSTED.to_owned(),
        false if places.is_inside(&resolved.spelt) => {
            format!("{} leads to {}, outside the folder", places.show(&resolved.spelt), real.display())
        }
        false => format!("{} is outside the folder", real.display()),
    };
    // No single answer should open the home folder, or all that is above the project.
    let is_modest = |folder: &&Path| {
        let holds = |other: &Path| other.starts_with(folder);
        *folder == places.folder || !(holds(&places.folder) || places.home.as_deref().is_some_and(holds))
    };
    let is_folder = real.is_dir();
    let file = (!is_folder).then(|| rule_for(situation, access, real, "")).flatten();
    let folder = if places.is_inside(real) {
        Some(places.folder.as_path())
    } else {
        real.ancestors().nth(usize::from(!is_folder))
    };
    let folder = folder.filter(is_modest).and_then(|folder| rule_for(situation, access, folder, "/**"));
    Doubt::new(Weight::Ordinary, reason).about(real.clone()).settled_by(file.into_iter().chain(folder))
}

fn rule_for(situation: &Situation, access: Access, path: &Path, below: &str) -> Option<String> {
    let pattern = match path.strip_prefix(&situation.places.folder) {
        Ok(rest) => format!("./{}", rest.to_str()?),
        Err(_) => path.to_str()?.to_owned(),
    };
    let tool = if access == Access::Read { "read_file" } else { "write_file" };
    (pattern.trim() == pattern).then(|| format!("{tool}({}{below})", escape(pattern.trim_end_matches('/'))))
}
