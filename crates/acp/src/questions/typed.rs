//! Questions as text in the conversation, which the user's next message answers. Pickers are always put this way.

use agent_core::{Answer, Field, FieldKind, Item, Picker};
use tokio::sync::oneshot;

use super::{Asked, Asker, Step, Typing, Unanswered};
use crate::markdown::{blocks, fenced, heading, paragraphs, plain};

const SKIP: &str = "skip";
/// No editor sends an empty message.
const UNCHANGED: &str = "-";

impl Asker {
    pub(super) async fn typed(&self, intro: String, field: &Field) -> Asked<Vec<String>> {
        let options =
            field.options.iter().zip(1..).map(|(choice, number)| row(number, &[&choice.label, &choice.description]));
        let how = match field.kind {
            FieldKind::Single => "a number".into(),
            FieldKind::Multiple => format!("numbers, such as `1 2`, or `{UNCHANGED}` to leave it as it is"),
            FieldKind::Order => "the numbers in order, such as `2 1`".into(),
            _ => format!("your answer, or `{UNCHANGED}` to leave it as it is"),
        };
        let own_words = if field.free_text && field.kind != FieldKind::Text { ", or in your own words" } else { "" };
        let initial = field.initial.join(", ");
        let text = paragraphs([
            intro,
            plain(&field.question),
            options.collect::<Vec<_>>().join("\n"),
            if initial.is_empty() { initial } else { format!("It is now:\n{}", fenced("", &initial)) },
            format!("Reply with {how}{own_words}. `{SKIP}` leaves the question."),
        ]);
        self.next_message(text, field.clone()).await
    }

    pub(super) async fn pick(&self, picker: Picker) -> Asked<Answer> {
        let mut parts = vec![heading(&self.title(&picker.title)), plain(&picker.hint)];
        let mut number = 0;
        for section in picker.items.chunk_by(|a, b| a.section == b.section) {
            let describe = |item: &Item| {
                number += 1;
                row(number, &[&item.label, &item.description, &item.badge])
            };
            parts.extend([heading(&section[0].section), section.iter().map(describe).collect::<Vec<_>>().join("\n")]);
        }
        if picker.items.is_empty() {
            self.tell(Step::Say(paragraphs(parts)));
            return Err(Unanswered::Declined);
        }
        parts.push("Reply with a number to choose. Any other message leaves the list.".into());
        // Labels need not be unique, so the answer is read as an item's place.
        let places =
            (1..=number).fold(Field::new(FieldKind::Single, "", ""), |field, at| field.option(at.to_string(), ""));
        let place = self.next_message(paragraphs(parts), places).await?.concat().parse::<usize>().ok();
        let item = place.and_then(|place| picker.items.get(place - 1)).ok_or(Unanswered::Declined)?;
        let mut action = None;
        if !item.actions.is_empty() {
            let field =
                item.actions.iter().fold(Field::new(FieldKind::Single, "", ""), |field, it| field.option(it, ""));
            action = self.typed(paragraphs([heading(&item.label), blocks(&item.details)]), &field).await?.pop();
        }
        Ok(Answer::Picked { item: item.id.clone(), action })
    }

    async fn next_message(&self, question: String, field: Field) -> Asked<Vec<String>> {
        let (values, answered) = oneshot::channel();
        self.tell(Step::Say(question));
        self.tell(Step::Type(Typing { field, values }));
        answered.await.map_err(|_| Unanswered::Declined)
    }
}

fn row(number: usize, facts: &[&str]) -> String {
    let facts: Vec<_> = facts.iter().filter(|fact| !fact.is_empty()).map(|fact| fact.replace('\n', " ")).collect();
    format!("{number}. {}", plain(&facts.join(" · ")))
}

pub(super) fn is_skip(message: &str) -> bool {
    message.trim().eq_ignore_ascii_case(SKIP)
}

/// The values that `message` gives the field, if it is an answer to it.
pub(super) fn read(field: &Field, message: &str) -> Option<Vec<String>> {
    let message = message.trim();
    if message == UNCHANGED && matches!(field.kind, FieldKind::Text | FieldKind::Multiple) {
        return Some(field.initial.clone());
    }
    let label = |word: &str| {
        let numbered =
            word.trim_end_matches('.').parse::<usize>().ok().and_then(|at| field.options.get(at.checked_sub(1)?));
        let named = || field.options.iter().find(|choice| choice.label.eq_ignore_ascii_case(word));
        numbered.or_else(named).map(|choice| choice.label.clone())
    };
    let words = message.split([',', ' ', '\n']).filter(|word| !word.is_empty());
    let chosen = label(message).map(|one| vec![one]).or_else(|| words.map(label).collect());
    let fits = |chosen: &Vec<String>| {
        let repeats = chosen.iter().enumerate().any(|(index, label)| chosen[..index].contains(label));
        match field.kind {
            FieldKind::Single => chosen.len() == 1,
            FieldKind::Multiple => !repeats && !chosen.is_empty(),
            FieldKind::Order => !repeats && chosen.len() == field.options.len(),
            _ => false,
        }
    };
    chosen.filter(fits).or_else(|| (field.free_text || field.kind == FieldKind::Text).then(|| vec![message.into()]))
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::*;

    #[test]
    fn a_message_answers_a_field_only_if_it_fits() {
        let cases = [
            (FieldKind::Single, " 2. ", Some("green tea")),
            (FieldKind::Single, "Green Tea", Some("green tea")),
            (FieldKind::Single, "0", None),
            (FieldKind::Single, "4", None),
            (FieldKind::Single, "1 2", None),
            (FieldKind::Single, "1 more thing", None),
            (FieldKind::Multiple, "3, 1", Some("milk|coffee")),
            (FieldKind::Multiple, "-", Some("")),
            (FieldKind::Order, "3 1 2", Some("milk|coffee|green tea")),
            (FieldKind::Order, "3 1 1", None),
            (FieldKind::Text, "2", Some("2")),
        ];
        for (kind, message, expected) in cases {
            let field = Field::new(kind, "", "").option("coffee", "").option("green tea", "").option("milk", "");
            assert_eq!(read(&field, message).map(|values| values.join("|")).as_deref(), expected, "{message}");
        }
    }

    #[test]
    fn no_message_gives_a_value_that_was_not_offered() {
        let labels = ["coffee", "green tea", "milk"];
        let mut answered = 0;
        let fuzz = Fuzz::new(["2", "3, 1", "3 1 2", "Green Tea", "-"]).tokens(&["1", "2", " 3", ",", ".", " ", "milk"]);
        fuzz.rounds(5000).text(|message| {
            for (kind, counts) in [(FieldKind::Single, 1..=1), (FieldKind::Multiple, 0..=3), (FieldKind::Order, 3..=3)]
            {
                let mut field = labels.iter().fold(Field::new(kind, "", ""), |field, label| field.option(*label, ""));
                let Some(values) = read(&field, message) else {
                    field.free_text = true;
                    assert_eq!(read(&field, message), Some(vec![message.trim().to_owned()]));
                    continue;
                };
                let offered = labels.iter().filter(|label| values.iter().any(|value| value == *label)).count();
                assert!(offered == values.len() && counts.contains(&offered), "{kind:?}: {values:?}");
                answered += 1;
            }
        });
        assert!(answered > 200, "only {answered} messages were answers");
    }
}
