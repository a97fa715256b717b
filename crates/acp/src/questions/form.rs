//! Forms: whole, where the editor can draw one, and otherwise a field at a time.

use agent_core::text::printable;
use agent_core::{Choice, Field, FieldKind, Form, View};
use serde_json::{Map, Value, json};

use super::{Asked, Asker, Step, Unanswered, typed};
use crate::markdown::{blocks, heading, paragraphs, plain};

/// The protocol forbids asking for one, and an editor would show it and keep it in its history.
const NO_SECRETS: &str = "A secret cannot be typed in an editor. For that, run cxagent in a terminal.";

impl Asker {
    pub(super) async fn form(&mut self, form: Form) -> Asked<Vec<Vec<String>>> {
        let (secret, open): (Vec<_>, Vec<_>) = form.fields.iter().partition(|field| field.kind == FieldKind::Secret);
        if open.is_empty() {
            return Err(self.decline(&format!("{}: declined. {NO_SECRETS}", form.title)));
        }
        for field in secret {
            self.tell(Step::Say(plain(&format!("{}: '{}' is left out. {NO_SECRETS}", form.title, field.header))));
        }
        let answers =
            if self.editor.has_forms { self.whole(&form, &open).await } else { self.in_steps(&form, &open).await };
        let mut answers = answers?.into_iter();
        let value = |field: &Field| match field.kind {
            FieldKind::Secret => field.initial.clone(),
            _ => answers.next().unwrap_or_default(),
        };
        Ok(form.fields.iter().map(value).collect())
    }

    async fn in_steps(&mut self, form: &Form, fields: &[&Field]) -> Asked<Vec<Vec<String>>> {
        let mut intro = paragraphs([heading(&self.title(&form.title)), blocks(&form.intro)]);
        let mut answers = Vec::new();
        for field in fields {
            let mut intro = std::mem::take(&mut intro);
            let chosen = match field.kind {
                FieldKind::Single => self.choose(std::mem::take(&mut intro), field).await?,
                _ => None,
            };
            answers.push(match chosen {
                Some(label) => vec![label],
                None => self.typed(intro, field).await?,
            });
        }
        Ok(answers)
    }

    async fn whole(&self, form: &Form, fields: &[&Field]) -> Asked<Vec<Vec<String>>> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (index, field) in fields.iter().enumerate() {
            properties.insert(key(index), property(field));
            if field.free_text && matches!(field.kind, FieldKind::Single | FieldKind::Multiple) {
                let title = format!("{}: another answer", field.header);
                properties.insert(other_key(index), json!({"type": "string", "title": title}));
            } else if field.kind == FieldKind::Single {
                required.push(key(index));
            }
        }
        let message = View::new(self.title(&form.title), form.intro.clone()).to_string();
        let request = json!({
            "sessionId": self.editor.session,
            "mode": "form",
            "message": printable(message.trim_end()),
            "requestedSchema": {"type": "object", "properties": properties, "required": required},
        });
        let response = self.editor.request("elicitation/create", request).await.map_err(|it| self.not_shown(&it))?;
        if response["action"] != "accept" {
            return Err(Unanswered::Declined);
        }
        let read = |(index, field): (usize, &&Field)| {
            values(field, &response["content"][key(index)], &response["content"][other_key(index)]).ok_or_else(|| {
                self.decline(&format!(
                    "The answer to '{}' does not fit it, so the form counts as declined.",
                    field.header
                ))
            })
        };
        fields.iter().enumerate().map(read).collect()
    }
}

/// Some editors sort a form's fields by their keys.
fn key(index: usize) -> String {
    format!("field{index:02}")
}

fn other_key(index: usize) -> String {
    key(index) + "_other"
}

fn property(field: &Field) -> Value {
    let option =
        |choice: &Choice| json!({"const": choice.label, "title": choice.label, "description": choice.description});
    let options: Vec<_> = field.options.iter().map(option).collect();
    let initial: Vec<_> = field.initial.iter().filter(|label| is_option(field, label)).collect();
    let (mut property, default) = match field.kind {
        FieldKind::Single => (json!({"type": "string", "oneOf": options}), json!(initial.first())),
        FieldKind::Multiple => (json!({"type": "array", "items": {"anyOf": options}}), json!(initial)),
        _ => (json!({"type": "string"}), json!(field.initial.first().filter(|_| field.kind == FieldKind::Text))),
    };
    property["title"] = field.header.as_str().into();
    property["description"] = match field.kind {
        FieldKind::Order => {
            let listed = field.options.iter().zip(1..).map(|(choice, number)| format!("\n{number}. {}", choice.label));
            format!("{} Give the numbers in order.{}", field.question, listed.collect::<String>()).into()
        }
        _ => field.question.as_str().into(),
    };
    if !default.is_null() {
        property["default"] = default;
    }
    property
}

fn is_option(field: &Field, label: &str) -> bool {
    field.options.iter().any(|choice| choice.label == label)
}

/// `None` if what the editor sent is not an answer to this field.
fn values(field: &Field, given: &Value, other: &Value) -> Option<Vec<String>> {
    let mut given: Vec<String> = match given {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        list => list.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect::<Option<_>>()?,
    };
    let other = other.as_str().filter(|text| field.free_text && !text.trim().is_empty()).map(String::from);
    match field.kind {
        FieldKind::Single if other.is_some() => Some(other.into_iter().collect()),
        FieldKind::Single | FieldKind::Multiple => {
            given.retain(|label| !label.is_empty());
            let is_enough =
                field.kind == FieldKind::Multiple || given.len() == 1 || (field.free_text && given.is_empty());
            let fits = is_enough && given.iter().all(|label| is_option(field, label));
            fits.then(|| given.into_iter().chain(other).collect())
        }
        FieldKind::Order if given.concat().trim().is_empty() => Some(Vec::new()),
        FieldKind::Order => typed::read(field, &given.concat()),
        _ => Some(vec![given.concat()]),
    }
}
