//! Questions as permission requests, which every editor can draw: a call, a plan, or a field with one choice.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionUpdate, ToolCall, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields as Fields, ToolKind,
};
use agent_client_protocol::{Error, ErrorCode, is_incoming_transport_closed};
use agent_core::text::{headline, printable};
use agent_core::{Answer, Field, FieldKind, Form, Mode, Permission, Plan};
use cxagent_client::diff::patch_of_question;
use cxagent_client::permission::{self, ObjectKind};

use super::{Asked, Asker, Unanswered};
use crate::calls::{detail, update};
use crate::diff::read_patch;
use crate::editor::Editor;
use crate::markdown::{fenced, paragraphs, plain};

/// The first words of the choices that agree to nothing.
const REFUSALS: [&str; 7] = ["no", "not", "do not", "don't", "never", "cancel", "stop"];

/// A tool call that is only there to carry buttons. It ends when it is dropped.
struct Row {
    editor: Editor,
    id: String,
    ending: Fields,
}

impl Drop for Row {
    fn drop(&mut self) {
        self.editor.update(update(&self.id, std::mem::take(&mut self.ending)));
    }
}

impl Asker {
    pub(super) async fn permission(&mut self, asked: &Permission, call: Option<ToolCallUpdate>) -> Asked<Answer> {
        let mut options = vec![button("allow", "Allow once", Kind::AllowOnce)];
        options.extend(asked.always.iter().enumerate().map(|(index, rules)| {
            button(&format!("always-{index}"), &permission::grant_sentence(rules), Kind::AllowAlways)
        }));
        options.push(button("reject", "Reject", Kind::RejectOnce));

        let (preview, mut places) = match patch_of_question(asked) {
            Some(patch) => read_patch(patch, &self.folder),
            None => asked.preview.as_ref().map(|it| detail(it, &self.folder)).unwrap_or_default(),
        };
        if places.is_empty() {
            places.extend(asked.paths.iter().map(ToolCallLocation::new));
        }
        let content = [self.facts(asked).into()].into_iter().chain(preview).collect::<Vec<_>>();
        let chosen = match call {
            Some(mut call) => {
                call.fields.content = Some(content);
                call.fields.locations = Some(places).filter(|places| !places.is_empty()).or(call.fields.locations);
                self.press(call, options).await?
            }
            None => {
                let title = format!("{} {}", asked.label, headline(&asked.subject, 200));
                self.press_on_row(&title, Fields::new().content(content).locations(places), options).await?
            }
        };
        Ok(match chosen {
            0 => Answer::Once,
            index if index <= asked.always.len() => Answer::Always(index - 1),
            _ => Answer::Deny(String::new()),
        })
    }

    /// All that the user needs to decide, with commands and paths in full.
    fn facts(&self, asked: &Permission) -> String {
        let mut facts: Vec<_> = self.worker.iter().map(|worker| plain(&format!("The worker {worker} asks."))).collect();
        facts.extend(permission::provider(asked).map(|provider| plain(&format!("From {provider}."))));
        for fact in permission::facts(asked, |path| path.display().to_string()) {
            facts.push(if fact.warning.is_empty() { String::new() } else { format!("{}:", fact.warning) });
            facts.push(match fact.kind {
                ObjectKind::Command => fenced("sh", &fact.object),
                ObjectKind::Path | ObjectKind::RealPath => plain(&format!("{} {}", fact.verb, fact.object)),
                _ => plain(&format!("{} {}\n{}", fact.verb, fact.object, asked.subject)),
            });
        }
        facts.extend(permission::reason(asked).as_deref().map(plain));
        paragraphs(facts)
    }

    pub(super) async fn plan(&mut self, plan: Plan, modes: &[Mode]) -> Asked<Answer> {
        let approve = |mode: &Mode| {
            button(mode.name(), &format!("Approve, and {}", cxagent_client::words::mode(*mode)), Kind::AllowOnce)
        };
        let mut options: Vec<_> = modes.iter().map(approve).collect();
        options.push(button("reject", "Reject", Kind::RejectOnce));
        options.push(button("revise", "Send it back with a note", Kind::RejectOnce));
        let steps = plan.steps.iter().zip(1..).map(|(step, number)| {
            format!("{number}. {}\n   {}", step.text, step.description.replace('\n', "\n   ")).trim_end().to_owned()
        });
        let text = paragraphs([plan.summary.clone(), steps.collect::<Vec<_>>().join("\n")]);
        let fields = Fields::new().kind(ToolKind::SwitchMode).content(vec![text.into()]);
        let chosen = self.press_on_row("Approve this plan?", fields, options).await?;
        let note = match chosen.checked_sub(modes.len()) {
            None => String::new(),
            Some(0) => return Err(Unanswered::Declined),
            Some(_) => {
                let field = Field::new(FieldKind::Text, "Note", "What should change?");
                self.form(Form::new("Send the plan back", vec![field])).await?.concat().concat()
            }
        };
        Ok(Answer::Plan { plan, note, approved: modes.get(chosen).copied() })
    }

    /// The label of the option chosen, or `None` if the user would rather type.
    pub(super) async fn choose(&mut self, intro: String, field: &Field) -> Asked<Option<String>> {
        let mut options = Vec::new();
        let mut meanings = Vec::new();
        for (index, choice) in field.options.iter().enumerate() {
            options.push(button(&format!("choice-{index}"), &choice.label, kind_of(&choice.label)));
            if !choice.description.is_empty() {
                meanings.push(format!("- {}", plain(&format!("{}: {}", choice.label, choice.description))));
            }
        }
        options.push(button("skip", "Skip", Kind::RejectOnce));
        options.extend(field.free_text.then(|| button("type", "Type another answer", Kind::RejectOnce)));
        let text = paragraphs([intro, plain(&field.question), meanings.join("\n")]);
        let fields = Fields::new().content(vec![text.into()]);
        let chosen = self.press_on_row(&headline(&field.question, 200), fields, options).await?;
        if chosen == field.options.len() {
            return Err(Unanswered::Declined);
        }
        Ok(field.options.get(chosen).map(|choice| choice.label.clone()))
    }

    async fn press_on_row(&mut self, title: &str, fields: Fields, options: Vec<PermissionOption>) -> Asked<usize> {
        self.rows += 1;
        // A question is put again after a cancellation, so its number alone is not unique.
        let id = format!("question-{}-{}-{}", self.id, agent_core::now(), self.rows);
        let title = printable(&self.title(title)).into_owned();
        let mut shown = ToolCall::new(id.clone(), &title);
        shown.update(fields);
        self.editor.update(SessionUpdate::ToolCall(shown.clone()));
        let mut row = Row { editor: self.editor.clone(), id, ending: Fields::new().status(ToolCallStatus::Failed) };
        let chosen = self.press(shown.into(), options.clone()).await?;
        row.ending =
            Fields::new().status(ToolCallStatus::Completed).title(format!("{title} · {}", options[chosen].name));
        Ok(chosen)
    }

    /// The index of the option that the user chose.
    async fn press(&self, call: ToolCallUpdate, options: Vec<PermissionOption>) -> Asked<usize> {
        let request = RequestPermissionRequest::new(self.editor.session.clone(), call, options);
        let response = self.editor.request("session/request_permission", &request).await;
        let response = response.map_err(|error| self.not_shown(&error))?;
        let chosen = match serde_json::from_value(response) {
            Ok(RequestPermissionResponse { outcome: RequestPermissionOutcome::Cancelled, .. }) => {
                return Err(Unanswered::Cancelled);
            }
            Ok(RequestPermissionResponse { outcome: RequestPermissionOutcome::Selected(chosen), .. }) => {
                request.options.iter().position(|option| option.option_id == chosen.option_id)
            }
            _ => None,
        };
        chosen.ok_or_else(|| self.decline("The editor's answer was none of the choices, so it counts as no."))
    }

    pub(super) fn not_shown(&self, error: &Error) -> Unanswered {
        if error.code == ErrorCode::REQUEST_CANCELLED || is_incoming_transport_closed(error) {
            return Unanswered::Cancelled;
        }
        let cause = headline(&error.message, 200);
        self.decline(&format!("The editor could not show a question ({cause}), so it counts as declined."))
    }
}

fn button(id: &str, name: &str, kind: Kind) -> PermissionOption {
    PermissionOption::new(id.to_owned(), printable(name), kind)
}

/// Only the look of a button depends on this.
fn kind_of(label: &str) -> Kind {
    let label = label.to_lowercase();
    let begins = |words: &str| label.strip_prefix(words).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    if REFUSALS.into_iter().any(begins) {
        return Kind::RejectOnce;
    }
    if begins("always") { Kind::AllowAlways } else { Kind::AllowOnce }
}
