//! May this call run? Everything that the gate gives is shown, and nothing is cut.

use agent_core::{Answer, Detail, Effect, Permission};
use cxagent_client::diff::patch_of_question;
use cxagent_client::permission::{self, ObjectKind};

use super::card::{Controls, Dialog};
use super::{Context, Gesture, Response, numbered, stepped, taken_if};
use crate::draw::{Hint, Look, Row, blocks, code, diff, hang, paragraph};
use crate::edit::Field;
use crate::keys::Action;

/// Its controls are Yes, each way to say Always, No, and a message.
pub(super) struct PermissionDialog {
    asked: Permission,
    at: usize,
    message: Field,
}

impl PermissionDialog {
    pub(super) fn new(asked: Permission) -> Self {
        Self { asked, at: 0, message: Field::default() }
    }

    fn no(&self) -> usize {
        self.asked.always.len() + 1
    }

    fn is_in_message(&self) -> bool {
        self.at > self.no()
    }

    fn answer(&self, index: usize) -> Response {
        Response::Close(match index {
            0 => Answer::Once,
            _ if index < self.no() => Answer::Always(index - 1),
            _ => Answer::Deny(self.message.text().trim().into()),
        })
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

impl Dialog for PermissionDialog {
    fn title(&self) -> String {
        permission::title(&self.asked)
    }

    fn body(&self, width: usize, look: &Look) -> Vec<Row> {
        let (asked, theme) = (&self.asked, &look.theme);
        let is_command =
            asked.effects.iter().any(|effect| matches!(effect, Effect::Run(_) | Effect::RunUnsandboxed(_)));
        let mut rows = match is_command {
            true => code::block("bash", &format!("{}\n", asked.subject.trim_end_matches('\n')), width, look),
            false => paragraph(&asked.subject, theme.strong, width),
        };
        for fact in self.facts(look) {
            rows.extend(hang(paragraph(&fact, theme.text, width.saturating_sub(2)), "• ", theme.muted));
        }
        rows.extend(permission::reason(asked).iter().flat_map(|reason| paragraph(reason, theme.muted, width)));
        rows.extend(asked.preview.iter().flat_map(|preview| match preview {
            _ if let Some(patch) = patch_of_question(asked) => diff::rows(patch, None, width, look),
            Detail::Text(text) => paragraph(text.trim_end(), theme.text, width),
            other => blocks::detail(other, width, look),
        }));
        rows
    }

    fn controls(&mut self, controls: &mut Controls<'_>) {
        let theme = &controls.look.theme;
        controls.current = self.at;
        let always = self
            .asked
            .always
            .iter()
            .map(|rules| permission::grant(rules))
            .map(|(lead, allowed)| Row::of(format!("{lead} "), theme.text).with(allowed.join("  "), theme.code));
        // With nothing to set it against, "once" would misdescribe such things as a repeating job.
        let yes = if self.asked.always.is_empty() { "Yes" } else { "Yes, once" };
        let labels = [Row::of(yes, theme.text)].into_iter().chain(always).chain([Row::of("No", theme.text)]);
        for (index, label) in labels.enumerate() {
            controls.option(index, &format!("{}. ", index + 1), label, "");
        }
        controls.field(
            self.no() + 1,
            &format!("{}. ", self.no() + 2),
            &mut self.message,
            "No, and say what to do instead…",
        );
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        vec![
            look.hint(Action::Send, "choose"),
            look.hint(Action::Stop, "deny"),
            ("↑↓".into(), "move"),
            look.hint(Action::Interrupt, "stop the turn"),
        ]
    }

    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response {
        if self.is_in_message() && self.message.handle(gesture) {
            return Response::Taken;
        }
        if let Some(index) = numbered(gesture, self.no() + 2) {
            return self.click(index);
        }
        match gesture {
            Gesture::Do(Action::Send) => self.answer(self.at),
            Gesture::Do(Action::Stop) => Response::Close(Answer::Deny(String::new())),
            // With a sentence half written, a letter is more likely the rest of it.
            Gesture::Type('y') if !context.has_draft => self.answer(0),
            Gesture::Type('n') if !context.has_draft => self.answer(self.no()),
            _ => taken_if(stepped(gesture, self.at, self.no() + 2).map(|at| self.at = at).is_some()),
        }
    }

    fn click(&mut self, index: usize) -> Response {
        self.at = index;
        if self.is_in_message() { Response::Taken } else { self.answer(index) }
    }
}
