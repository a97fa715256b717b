//! May this call run? Everything that the gate gives is shown, and nothing is cut.

use agent_core::{Answer, Detail, Effect, Origin, Permission};
use cxagent_client::diff::patch_of_question;
use cxagent_client::permission::{self, ObjectKind};
use serde_json::{Map, Value};

use super::card::{Controls, Dialog};
use super::{Context, Gesture, Response, numbered, stepped, taken_if};
use crate::draw::{Hint, Look, Row, blocks, cells, code, diff, hang, paragraph};
use crate::edit::Field;
use crate::keys::Action;

/// Yes and No come first, so that their digits are the same in every question.
const YES: usize = 0;
const NO: usize = 1;

/// Its controls are Yes, No, each way to say Always, and No with a message.
pub(super) struct PermissionDialog {
    asked: Permission,
    at: usize,
    message: Field,
}

impl PermissionDialog {
    pub(super) fn new(asked: Permission) -> Self {
        Self { asked, at: YES, message: Field::default() }
    }

    fn last(&self) -> usize {
        NO + self.asked.always.len() + 1
    }

    fn is_in_message(&self) -> bool {
        self.at == self.last()
    }

    fn answer(&self, index: usize) -> Response {
        Response::Close(match index {
            YES => Answer::Once,
            _ if index == NO || index == self.last() => Answer::Deny(self.message.text().trim().into()),
            _ => Answer::Always(index - NO - 1),
        })
    }

    /// The arguments of an MCP server's or a plugin's tool, in full. Its subject is only their start.
    fn arguments(&self) -> Option<Map<String, Value>> {
        let Some(Detail::Text(json)) = &self.asked.preview else { return None };
        serde_json::from_str(json).ok().filter(|_| self.asked.origin != Origin::BuiltIn)
    }

    /// What it would do, where the subject does not say so already.
    fn facts(&self, look: &Look) -> Vec<String> {
        let mut facts = Vec::new();
        for fact in permission::facts(&self.asked, |path| look.path(path)) {
            let is_news = fact.kind == ObjectKind::RealPath || fact.object.trim() != self.asked.subject.trim();
            facts.extend((!fact.warning.is_empty()).then(|| fact.warning.into()));
            facts.extend(is_news.then(|| format!("{} {}", fact.verb, fact.object)));
        }
        facts
    }
}

fn argument(name: &str, value: &Value, width: usize, look: &Look) -> Vec<Row> {
    let text = value.as_str().filter(|text| !text.trim().is_empty()).map_or_else(|| value.to_string(), String::from);
    let mark = format!("{name}: ");
    if cells(&mark) > width / 2 {
        let value = paragraph(&text, look.theme.strong, width.saturating_sub(2)).into_iter().map(|row| row.indented(2));
        return paragraph(&mark, look.theme.muted, width).into_iter().chain(value).collect();
    }
    hang(paragraph(&text, look.theme.strong, width - cells(&mark)), &mark, look.theme.muted)
}

impl Dialog for PermissionDialog {
    fn title(&self) -> String {
        permission::title(&self.asked)
    }

    fn body(&self, width: usize, look: &Look) -> Vec<Row> {
        let (asked, theme) = (&self.asked, &look.theme);
        let is_command =
            asked.effects.iter().any(|effect| matches!(effect, Effect::Run(_) | Effect::RunUnsandboxed(_)));
        let arguments = self.arguments();
        let mut rows = match &arguments {
            _ if is_command => code::block("bash", &format!("{}\n", asked.subject.trim_end_matches('\n')), width, look),
            Some(arguments) => arguments.iter().flat_map(|(name, value)| argument(name, value, width, look)).collect(),
            None => paragraph(&asked.subject, theme.strong, width),
        };
        for fact in self.facts(look) {
            rows.extend(hang(paragraph(&fact, theme.text, width.saturating_sub(2)), "• ", theme.muted));
        }
        rows.extend(permission::reason(asked).iter().flat_map(|reason| paragraph(reason, theme.muted, width)));
        rows.extend(asked.preview.iter().filter(|_| is_command || arguments.is_none()).flat_map(
            |preview| match preview {
                _ if let Some(patch) = patch_of_question(asked) => diff::rows(patch, None, width, look),
                Detail::Text(text) => paragraph(text.trim_end(), theme.text, width),
                other => blocks::detail(other, width, look),
            },
        ));
        rows
    }

    fn controls(&mut self, controls: &mut Controls<'_>) {
        let theme = &controls.look.theme;
        controls.current = self.at;
        // With nothing to set it against, "once" would misdescribe such things as a repeating job.
        let yes = if self.asked.always.is_empty() { "Yes" } else { "Yes, once" };
        let always = self.asked.always.iter().map(|rules| permission::grant_sentence(rules));
        for (index, label) in [yes.to_owned(), "No".to_owned()].into_iter().chain(always).enumerate() {
            controls.option(index, &format!("{}. ", index + 1), Row::of(label, theme.text), "");
        }
        let last = self.last();
        controls.field(last, &format!("{}. ", last + 1), &mut self.message, "No, and say what to do instead…");
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        vec![
            look.hint(Action::Send, "choose"),
            look.hint(Action::Stop, "deny"),
            ("↑↓".into(), "move"),
            look.hint(Action::Interrupt, "stop the turn"),
        ]
    }

    fn handle(&mut self, gesture: Gesture<'_>, _: &mut Context<'_>) -> Response {
        if self.is_in_message() && self.message.handle(gesture) {
            return Response::Taken;
        }
        if let Some(index) = numbered(gesture, self.last() + 1) {
            return self.click(index);
        }
        match gesture {
            Gesture::Do(Action::Send) => self.answer(self.at),
            Gesture::Do(Action::Stop) => Response::Close(Answer::Deny(String::new())),
            Gesture::Type('y') => self.answer(YES),
            Gesture::Type('n') => self.answer(NO),
            _ => taken_if(stepped(gesture, self.at, self.last() + 1).map(|at| self.at = at).is_some()),
        }
    }

    fn click(&mut self, index: usize) -> Response {
        self.at = index;
        if self.is_in_message() { Response::Taken } else { self.answer(index) }
    }
}
