//! Reading JSON that people wrote: tolerant of its spelling, and exact about which field is wrong.

use std::cell::RefCell;
use std::path::Path;

pub(crate) use cxagent_os::jsonc::parse_value as parse;
use cxagent_os::jsonc::{self, Content};
use serde_json::{Value, json};

use super::Problems;

/// Reads a JSON file of at most 1 MiB, in any encoding, with comments and trailing commas allowed.
///
/// # Errors
/// The message names the file and the cause.
pub fn read_json_file(path: &Path) -> Result<Value, String> {
    jsonc::read_file(path)
}

/// As [`parse`], into a value that equals another only if their numbers are spelt alike.
pub(crate) fn parse_for_comparing(text: &str) -> Result<Value, String> {
    fn spelt(node: jsonc::Node, text: &str) -> Value {
        match node.content {
            Content::Scalar(Value::Number(_)) => json!({"\0number": &text[node.range]}),
            Content::List(items) => items.into_iter().map(|item| spelt(item, text)).collect(),
            Content::Table(fields) => fields.into_iter().map(|(name, field)| (name, spelt(field, text))).collect(),
            _ => node.into(),
        }
    }
    let root = jsonc::parse(text, jsonc::Syntax::Strict).map_err(|error| error.to_string())?;
    Ok(spelt(root.ok_or("it is empty")?, text))
}

/// A place in a document. Reading a value of the wrong type notes a problem and gives the default, so that one pass
/// finds them all. `null` counts as absent.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub(crate) value: &'a Value,
    pub(crate) path: String,
    problems: &'a RefCell<Problems>,
}

/// Reads a document with `read`, and gives what it made along with the problems that it met.
pub(crate) fn read<T>(value: &Value, read: impl FnOnce(Node<'_>) -> T) -> (T, Problems) {
    let problems = RefCell::default();
    let made = read(Node { value, path: String::new(), problems: &problems });
    (made, problems.into_inner())
}

impl Node<'_> {
    pub(crate) fn get(&self, key: &str) -> Self {
        let path = if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        Self { value: &self.value[key], path, problems: self.problems }
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    pub(crate) fn fault(&self, message: impl Into<String>) {
        self.problems.borrow_mut().add(&self.path, message);
    }

    fn typed<T>(&self, read: Option<T>, wanted: &str) -> Option<T> {
        if read.is_none() && !self.is_absent() {
            self.fault(format!("must be {wanted}, not {}", agent_core::text::headline(&self.value.to_string(), 40)));
        }
        read
    }

    pub(crate) fn text(&self) -> Option<String> {
        self.typed(self.value.as_str(), "a string").map(str::to_owned)
    }

    pub(crate) fn required_text(&self) -> String {
        let text = self.text();
        if self.is_absent() {
            self.fault("is required");
        } else if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            self.fault("must not be blank");
        }
        text.filter(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    pub(crate) fn flag(&self, default: bool) -> bool {
        self.typed(self.value.as_bool(), "true or false").unwrap_or(default)
    }

    /// Also as `4.0` or `"4"`, which can mean nothing else.
    pub(crate) fn whole_number(&self) -> Option<i64> {
        let number = self.value.as_f64().or_else(|| self.value.as_str()?.trim().parse().ok());
        self.typed(number.filter(|number| number.fract() == 0.0).map(|number| number as i64), "a whole number")
    }

    /// An object as it is, or `{}`.
    pub(crate) fn object(&self) -> Value {
        self.typed(self.value.as_object(), "an object").cloned().unwrap_or_default().into()
    }

    pub(crate) fn items(&self) -> Vec<Self> {
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path), problems: self.problems };
        self.typed(self.value.as_array(), "a list").into_iter().flatten().enumerate().map(item).collect()
    }

    /// The items of a list of objects.
    pub(crate) fn objects(&self) -> Vec<Self> {
        let is_object = |item: &Self| {
            if !item.value.is_object() {
                item.fault("must be an object");
            }
            item.value.is_object()
        };
        self.items().into_iter().filter(is_object).collect()
    }

    pub(crate) fn fields(&self) -> Vec<(String, Self)> {
        let fields = self.typed(self.value.as_object(), "an object").into_iter().flatten();
        fields.map(|(key, _)| (key.clone(), self.get(key))).collect()
    }
}
