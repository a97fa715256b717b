//! What a form's text must be like, so that a front end can check each answer when it is given.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// What the text typed into a [`Field`](crate::Field) must be like. Not every front end checks it, so whoever asks
/// checks the answers too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Expected {
    /// It may not be blank. Otherwise a blank answer always passes.
    #[serde(skip_serializing_if = "is_default")]
    pub required: bool,
    /// It is a number.
    #[serde(skip_serializing_if = "is_default")]
    pub number: bool,
    /// That number has no fraction.
    #[serde(skip_serializing_if = "is_default")]
    pub whole: bool,
    /// The lowest number, or the fewest characters of a text.
    #[serde(skip_serializing_if = "is_default")]
    pub least: Option<f64>,
    /// The highest number, or the most characters of a text.
    #[serde(skip_serializing_if = "is_default")]
    pub most: Option<f64>,
    /// Names that are in use, in any letter case.
    #[serde(skip_serializing_if = "is_default")]
    pub taken: Vec<String>,
    /// It will be run as a shell command.
    #[serde(skip_serializing_if = "is_default")]
    pub is_command: bool,
}

impl Expected {
    /// What is wrong with this answer, as a sentence for the user.
    pub fn problem(&self, answer: &str) -> Option<String> {
        let answer = answer.trim();
        if answer.is_empty() {
            return self.required.then(|| "This needs an answer.".into());
        }
        if self.taken.iter().any(|name| name.eq_ignore_ascii_case(answer)) {
            return Some("That name is in use. Choose another.".into());
        }
        let (size, verb, unit) = match answer.parse::<f64>().ok().filter(|number| number.is_finite()) {
            _ if !self.number => (answer.chars().count() as f64, "have", " characters"),
            Some(number) if !self.whole || answer.parse::<i64>().is_ok() => (number, "be", ""),
            _ if self.whole => return Some("This must be a whole number.".into()),
            _ => return Some("This must be a number.".into()),
        };
        match (self.least, self.most) {
            (Some(least), _) if size < least => Some(format!("This must {verb} at least {least}{unit}.")),
            (_, Some(most)) if size > most => Some(format!("This must {verb} at most {most}{unit}.")),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wrong_answer_is_named() {
        let port = Expected { number: true, whole: true, least: Some(1.0), most: Some(99.0), ..Expected::default() };
        let name = Expected { required: true, most: Some(4.0), taken: vec!["Plan".into()], ..Expected::default() };
        for (expected, answer, problem) in [
            (&port, "", None),
            (&port, " 80 ", None),
            (&port, "1.5", Some("This must be a whole number.")),
            (&port, "NaN", Some("This must be a whole number.")),
            (&port, "0", Some("This must be at least 1.")),
            (&name, " ", Some("This needs an answer.")),
            (&name, "plan", Some("That name is in use. Choose another.")),
            (&name, "漢字漢字", None),
            (&name, "12345", Some("This must have at most 4 characters.")),
        ] {
            assert_eq!(expected.problem(answer).as_deref(), problem, "{answer:?}");
        }
    }
}
