//! Reads a question's answer from the fields of its form. Options come as numbers, since their labels may hold
//! characters that the page shows as symbols.

use agent_core::{Answer, Field, FieldKind, HunkChoice, Picker, Plan, PlanStep, Prompt};

/// What is wrong, and in which step of a form.
#[derive(Debug, PartialEq)]
pub(super) struct Problem {
    pub(super) step: Option<usize>,
    pub(super) text: String,
}

struct Fields<'a>(&'a [(String, String)]);

impl Fields<'_> {
    fn all(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|(own, _)| own == name).map(|(_, value)| value.as_str()).collect()
    }

    fn text(&self, name: &str) -> String {
        self.all(name).concat().replace("\r\n", "\n")
    }
}

pub(super) fn read(prompt: &Prompt, fields: &[(String, String)]) -> Result<Answer, Problem> {
    let fields = Fields(fields);
    let choice = fields.text("choice");
    let (verb, numbers) = choice.split_once(' ').unwrap_or((&choice, ""));
    let numbers: Vec<usize> = numbers.split(' ').filter_map(|number| number.parse().ok()).collect();
    let answer = match (prompt, verb, &numbers[..]) {
        (_, "decline", _) => Some(Answer::Declined),
        (Prompt::Permission(_), "once", _) => Some(Answer::Once),
        (Prompt::Permission(_), "deny", _) => Some(Answer::Deny(fields.text("message").trim().into())),
        (Prompt::Permission(asked), "always", [index]) => asked.always.get(*index).map(|_| Answer::Always(*index)),
        (Prompt::Form(form), ..) => {
            let values =
                form.fields.iter().enumerate().map(|(step, field)| {
                    values(field, step, &fields).map_err(|text| Problem { step: Some(step), text })
                });
            Some(Answer::Form(values.collect::<Result<_, _>>()?))
        }
        (Prompt::Picker(picker), verb, numbers) => picked(picker, verb, numbers),
        (Prompt::Plan { plan, modes }, "approve", [index]) => {
            Some(edited(plan, &fields, Some(modes.get(*index).copied().unwrap_or_default())))
        }
        (Prompt::Plan { plan, .. }, "back", _) => Some(edited(plan, &fields, None)),
        _ => None,
    };
    answer.ok_or_else(|| Problem { step: None, text: "That does not answer this question. Reload the page.".into() })
}

fn values(field: &Field, step: usize, fields: &Fields<'_>) -> Result<Vec<String>, String> {
    let label = |number: &str| Some(field.options.get(number.parse::<usize>().ok()?)?.label.clone());
    let mut chosen: Vec<_> = fields.all(&format!("option-{step}")).into_iter().filter_map(label).collect();
    let typed = fields.text(&format!("text-{step}"));
    let own = Some(typed.trim().to_owned()).filter(|text| field.free_text && !text.is_empty());
    match field.kind {
        FieldKind::Single => own.or(chosen.pop()).map(|one| vec![one]).ok_or_else(|| "Choose one.".into()),
        FieldKind::Multiple | FieldKind::Order => {
            chosen.extend(own);
            let is_missing = field.expects.required && chosen.is_empty();
            if is_missing { Err("Choose at least one.".into()) } else { Ok(chosen) }
        }
        _ => field.expects.problem(&typed).map_or(Ok(vec![typed]), Err),
    }
}

fn picked(picker: &Picker, verb: &str, numbers: &[usize]) -> Option<Answer> {
    let item = picker.items.get(*numbers.first()?)?;
    Some(match (verb, numbers.get(1)) {
        ("pick", None) => Answer::Picked { item: item.id.clone(), action: None },
        ("pick", Some(action)) => {
            Answer::Picked { item: item.id.clone(), action: Some(item.actions.get(*action)?.clone()) }
        }
        ("hunk", Some(hunk)) => Answer::UndoHunk(HunkChoice::new(&item.id, *hunk)),
        _ => return None,
    })
}

/// A step that is left without words is removed.
fn edited(proposed: &Plan, fields: &Fields<'_>, approved: Option<agent_core::Mode>) -> Answer {
    let mut plan = proposed.clone();
    // The model is told when its plan was edited, so what a text field did to the spaces must not count.
    let is_same = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
    let step = |(text, description): (&str, &str)| {
        let known = proposed.steps.iter().find(|it| is_same(&it.text, text) && is_same(&it.description, description));
        known.cloned().unwrap_or_else(|| PlanStep::new(text.trim(), description.trim().replace("\r\n", "\n")))
    };
    let steps = fields.all("step").into_iter().zip(fields.all("description"));
    plan.steps = steps.filter(|(text, _)| !text.trim().is_empty()).map(step).collect();
    Answer::Plan { plan, note: fields.text("note").trim().into(), approved }
}

#[cfg(test)]
mod tests {
    use agent_core::Form;

    use super::*;

    #[test]
    fn a_form_is_checked_step_by_step_and_answered_with_the_labels_as_they_are() {
        let mut colour = Field::new(FieldKind::Single, "", "").option("red\u{1b}", "").option("blue", "");
        colour.free_text = true;
        let prompt = Prompt::Form(Form::new("", vec![colour, Field::new(FieldKind::Text, "", "").required()]));
        let answer = |fields: &[(&str, &str)]| {
            read(&prompt, &fields.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect::<Vec<_>>())
        };
        let form = |first: &str| Ok(Answer::Form(vec![vec![first.into()], vec!["a\nb".into()]]));
        assert_eq!(answer(&[("option-0", "0"), ("text-1", "a\r\nb")]), form("red\u{1b}"));
        assert_eq!(answer(&[("option-0", "0"), ("text-0", " green "), ("text-1", "a\nb")]), form("green"));
        assert_eq!(answer(&[("option-0", "2")]).unwrap_err().step, Some(0));
        assert_eq!(answer(&[("option-0", "1"), ("text-1", " ")]).unwrap_err().step, Some(1));
    }
}
