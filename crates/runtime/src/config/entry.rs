//! Reading typed values from a settings file. No message ever quotes a string's value, since it may be a key.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use agent_core::text::{headline, nearest, thousands};
use cxagent_os::jsonc::{Content, Node};
use serde_json::Value;

use super::placeholders::expand;
use super::schema::{Key, same_key};
use super::{ConfigError, Document};

type Result<T> = std::result::Result<T, ConfigError>;

/// One value of a [`Document`], with the path of keys that leads to it.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub(super) document: &'a Document,
    pub(super) node: &'a Node,
    pub(super) key: String,
}

impl<'a> Entry<'a> {
    pub(crate) fn error(&self, problem: impl AsRef<str>) -> ConfigError {
        let Self { document, node, key } = self;
        ConfigError(format!("{}:{}: {key}: {}", document.path.display(), node.line, problem.as_ref()))
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn document(&self) -> &'a Document {
        self.document
    }
    pub(crate) fn warn(&self, problem: impl AsRef<str>) {
        self.document.warn(self.error(problem).0);
    }

    /// A member of a table, however its name is spelt. `null` counts as absent, and the last of several counts.
    pub(crate) fn get(&self, name: &str) -> Option<Entry<'a>> {
        let (name, node) = self.last_named(name)?;
        (!is_null(node)).then(|| self.member(name, node))
    }

    /// A table's members, in order. Keys that begin with `//` are comments, as in the .NET cxagent's sample.
    pub(crate) fn members(&self) -> Result<Vec<(&'a str, Entry<'a>)>> {
        let Content::Table(all) = &self.node.content else { return Err(self.must_be("an object, in { and }")) };
        let last: HashMap<_, _> = all.iter().map(|(name, node)| (name.as_str(), node)).collect();
        let mut members = Vec::new();
        for (name, node) in all.iter().filter(|(name, node)| !name.starts_with("//") && !is_null(node)) {
            let counting = last[name.as_str()];
            if std::ptr::eq(counting, node) {
                members.push((name.as_str(), self.member(name, node)));
            } else {
                self.member(name, node).warn_of_repeat(counting);
            }
        }
        Ok(members)
    }

    /// Checks that this is a table, and warns of each key that is not `known` or is there in two spellings.
    pub(super) fn check_keys(&self, known: &[Key]) -> Result<()> {
        let counting: Vec<_> = known.iter().map(|key| self.last_named(key.name)).collect();
        for (name, member) in self.members()? {
            let Some(index) = known.iter().position(|key| same_key(key.name, name)) else {
                let near = nearest(name, known.iter().map(|key| key.name));
                let hint = near.map(|near| format!(" Did you mean \"{near}\"?")).unwrap_or_default();
                member.warn(format!("This key is unknown, and is ignored.{hint}"));
                continue;
            };
            if let Some((_, last)) = counting[index].filter(|(_, last)| !std::ptr::eq(last, member.node)) {
                member.warn_of_repeat(last);
            }
        }
        Ok(())
    }

    /// A list's items. A lone value stands for a list of one.
    pub(crate) fn items(&self) -> Vec<Entry<'a>> {
        let Content::List(nodes) = &self.node.content else { return vec![self.clone()] };
        let item = |(index, node)| Entry { document: self.document, node, key: format!("{}[{index}]", self.key) };
        nodes.iter().enumerate().map(item).collect()
    }

    /// A string as it is written.
    pub(crate) fn literal(&self) -> Result<&'a str> {
        match &self.node.content {
            Content::Scalar(Value::String(text)) => Ok(text),
            _ => Err(self.must_be("a string, in quotes")),
        }
    }

    /// A string with its `${VAR}`, `{env:VAR}` and `{file:PATH}` filled in.
    pub(crate) fn text(&self) -> Result<String> {
        let base = self.document.path.parent().unwrap_or(Path::new("."));
        let own = |text: String, (name, value): &(String, String)| {
            text.replace(&format!("${{{name}}}"), &value.replace("${", "$${"))
        };
        let text = agent_core::lock(&self.document.variables).iter().fold(self.literal()?.to_owned(), own);
        expand(&text, base).map_err(|problem| self.error(problem))
    }

    pub(crate) fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(Entry::text).collect()
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        let quoted = || self.text().ok()?.trim().to_lowercase().parse().ok();
        self.scalar().and_then(Value::as_bool).or_else(quoted).ok_or_else(|| self.must_be("true or false"))
    }

    /// A number that is not negative. One in quotes will do, since that is what a placeholder gives.
    pub(crate) fn number(&self) -> Result<f64> {
        let number = self.scalar().and_then(Value::as_f64).or_else(|| self.text().ok()?.trim().parse().ok());
        number.filter(|number| number.is_finite() && *number >= 0.0).ok_or_else(|| self.must_be("a number, 0 or more"))
    }

    pub(crate) fn whole(&self, range: RangeInclusive<u64>) -> Result<u64> {
        let number = self.number().ok().filter(|number| number.fract() == 0.0).map(|number| number as u64);
        number.filter(|number| range.contains(number)).ok_or_else(|| self.must_be(&whole_number_in(range)))
    }

    /// The value as it is written, without comments.
    pub(crate) fn json(&self) -> Value {
        self.node.clone().into()
    }

    fn last_named(&self, name: &str) -> Option<&'a (String, Node)> {
        let Content::Table(members) = &self.node.content else { return None };
        members.iter().rfind(|(key, _)| same_key(key, name))
    }

    fn warn_of_repeat(&self, later: &Node) {
        self.warn(format!("This is set again in line {}, which is what counts.", later.line));
    }

    fn scalar(&self) -> Option<&'a Value> {
        if let Content::Scalar(value) = &self.node.content { Some(value) } else { None }
    }

    fn member(&self, name: &str, node: &'a Node) -> Entry<'a> {
        let name = headline(name, 80);
        Entry {
            document: self.document,
            node,
            key: if self.key.is_empty() { name } else { format!("{}.{name}", self.key) },
        }
    }

    fn must_be(&self, wanted: &str) -> ConfigError {
        self.error(format!("This must be {wanted}."))
    }
}

pub(crate) fn whole_number_in(range: RangeInclusive<u64>) -> String {
    match range.into_inner() {
        (least, u64::MAX) => format!("a whole number, {} or more", thousands(least)),
        (least, most) => format!("a whole number from {} to {}", thousands(least), thousands(most)),
    }
}

fn is_null(node: &Node) -> bool {
    matches!(node.content, Content::Scalar(Value::Null))
}
