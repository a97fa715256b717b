//! `/permissions`: see the mode and the rules, remove kept rules, change trust.

use std::sync::Arc;

use agent_core::{
    Block, Item, Mode, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait,
};

use crate::{Policy, Rule};

const TRUST: &str = "Trust";
const UNTRUST: &str = "Stop trusting";
const REMOVE: &str = "Remove";
const KEPT: &str = "kept:";
const ARGUMENTS: &[(&str, &str)] = &[
    ("trust", "Trust this folder"),
    ("untrust", "Stop trusting this folder"),
    ("explain ", "Show the verdict on a command, and run nothing"),
];

pub(super) struct PermissionsCommand(pub(super) Arc<Policy>);

#[async_trait]
impl SlashCommand for PermissionsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("permissions", "[trust|untrust|explain COMMAND]", "See and change trust and permission rules")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        match arguments.split_once(char::is_whitespace).unwrap_or((arguments, "")) {
            ("", _) if session.is_attended() => self.browse(session).await?,
            ("", _) => {
                let rows = self.items(session).into_iter().map(|item| vec![item.badge, item.label, item.description]);
                session.show(View::new("Permissions", vec![Block::Table { header: Vec::new(), rows: rows.collect() }]));
            }
            (word @ ("trust" | "untrust"), "") => {
                self.0.change_trust(session, word == "trust");
                let state = if word == "trust" { "trusted" } else { "not trusted" };
                session.show(View::text(format!("{} is {state}.", self.0.project().display())));
            }
            ("explain", command) if !command.is_empty() => {
                let (policy, command, mode) = (self.0.clone(), command.to_owned(), session.mode());
                session.show(tokio::task::spawn_blocking(move || policy.explain(&command, mode)).await?);
            }
            _ => return Err("Use /permissions alone, or with trust, untrust or explain COMMAND.".into()),
        }
        Ok(())
    }

    async fn complete(&self, _session: &Session, arguments: &str) -> Vec<Suggestion> {
        let fitting = ARGUMENTS.iter().filter(|(word, _)| word.starts_with(arguments));
        fitting.map(|(word, what)| Suggestion::new(*word, *what)).collect()
    }
}

impl PermissionsCommand {
    async fn browse(&self, session: &Session) -> Result<(), SlashError> {
        let mut selected = None;
        loop {
            let mut picker = Picker::new("Permissions", self.items(session));
            picker.hint = "Deny beats ask, and ask beats allow. Answering \"always\" keeps a rule here.".into();
            picker.selected = selected;
            let Some((id, action)) = session.pick(picker).await else { return Ok(()) };
            match (action.as_deref(), id.strip_prefix(KEPT)) {
                (Some(action @ (TRUST | UNTRUST)), _) => self.0.change_trust(session, action == TRUST),
                (Some(REMOVE), Some(rule)) => self.0.forget(&rule.parse()?)?,
                (Some(mode), _) if id == "mode" => session.set_mode(mode.parse()?),
                _ => {}
            }
            selected = Some(id);
        }
    }

    fn items(&self, session: &Session) -> Vec<Item> {
        let (mode, trusted) = (session.mode(), self.0.is_trusted());
        let state = self.0.state();
        let row = |section: &str, id: String, badge: &str, label: String, description: &str, actions: &[&str]| {
            let mut item = Item::new(id, label, description);
            (item.section, item.badge) = (section.into(), badge.into());
            item.actions = actions.iter().map(|action| (*action).to_owned()).collect();
            item
        };
        let here = "This session";
        let (badge, change) = if trusted { ("trusted", UNTRUST) } else { ("untrusted", TRUST) };
        // Bypass takes a flag, so that no slip of a key turns it on.
        let others = Mode::ALL.iter().filter(|other| ![mode, Mode::Bypass].contains(other));
        let others: Vec<_> = others.map(|other| other.name()).collect();
        let (sandbox, effect) =
            if state.is_sandboxed() { ("on", "commands run confined") } else { ("off", "/sandbox turns it on") };
        let mut items = vec![
            row(here, "trust".into(), badge, "Folder".into(), &state.places.project.display().to_string(), &[change]),
            row(here, "mode".into(), mode.name(), "Mode".into(), describe(mode), &others),
            row(here, "sandbox".into(), sandbox, "Sandbox".into(), effect, &[]),
        ];
        let kept = |rule: &Rule| {
            row("Kept for this project", format!("{KEPT}{rule}"), "allow", rule.to_string(), "", &[REMOVE])
        };
        items.extend(state.kept.iter().map(kept));
        for (kind, rules) in [("deny", &state.given.deny), ("ask", &state.given.ask), ("allow", &state.given.allow)] {
            let given =
                |rule: &Rule| row("From config and flags", format!("{kind}:{rule}"), kind, rule.to_string(), "", &[]);
            items.extend(rules.iter().map(given));
        }
        items
    }
}

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::AcceptEdits => "edits inside the folder pass",
        Mode::Plan => "only reading files, and read-only commands",
        Mode::Auto => "edits pass, and the classifier may pass commands",
        Mode::DontAsk => "what would ask is refused",
        Mode::Bypass => "all passes but deny rules and edits of protected paths",
        _ => "every write asks",
    }
}
