//! Joins the fragments of streamed calls, which servers label in every possible way.

use std::collections::{BTreeSet, HashMap};

use agent_core::{Delta, Request, ToolCall};
use serde_json::Value;

use super::arguments::{ArgumentText, faulty, parse_arguments};
use crate::prompt::own_name;

/// Far above any tool's name. What comes after it is not kept, and the call fails as one of an unknown tool.
const LONGEST_NAME: usize = 1024;

/// One event's share of a call.
pub(crate) struct Fragment<'a> {
    pub(crate) id: Option<&'a str>,
    /// A second id, by which the Responses API labels its deltas.
    pub(crate) item: Option<&'a str>,
    pub(crate) index: Option<u64>,
    pub(crate) name: Option<&'a str>,
    /// More of their text, or the whole object.
    pub(crate) arguments: &'a Value,
    /// It is known to begin a call.
    pub(crate) starts: bool,
    /// Its arguments are the final ones.
    pub(crate) replaces: bool,
}

#[derive(Default)]
pub(crate) struct OpenCall {
    pub(crate) replay: Value,
    id: String,
    item: String,
    index: Option<u64>,
    name: String,
    arguments: ArgumentText,
}

/// The calls of a reply so far.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<OpenCall>,
    /// Their places by label and index, so that a fragment costs the same however many calls came before it.
    places: HashMap<(Option<String>, IndexKey), BTreeSet<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum IndexKey {
    Any,
    Is(Option<u64>),
}

impl Default for Fragment<'_> {
    fn default() -> Self {
        Self { id: None, item: None, index: None, name: None, arguments: &Value::Null, starts: false, replaces: false }
    }
}

impl<'a> Fragment<'a> {
    /// From an object with `name` and `arguments`.
    pub(crate) fn of(function: &'a Value) -> Self {
        Self { name: crate::text_in(&function["name"]), arguments: &function["arguments"], ..Self::default() }
    }

    /// The call that this continues: by id, then by index, then the open one. `None` is a new call.
    fn route(&self, known: &Calls) -> Option<usize> {
        if self.starts {
            return None;
        }
        let calls = &known.calls;
        let by_label = |label: Option<&str>| {
            let label = label?;
            // Some servers give all calls one id; others count the index up with every fragment.
            known
                .last(Some(label), self.index)
                .or_else(|| known.last(Some(label), None).filter(|_| self.name.is_none()))
        };
        let by_index = || match known.last(None, self.index) {
            None if self.name.is_none() && self.id.is_none() => {
                calls.len().checked_sub(1).filter(|last| !calls[*last].is_whole())
            }
            found => found,
        };
        let place = match by_label(self.id).or_else(|| by_label(self.item)) {
            Some(place) => place,
            None if self.id.is_none() => by_index()?,
            // A new id is a new call, unless it is the late id of one, or the server mints one for each fragment.
            None => by_index().filter(|place| {
                let open = &calls[*place];
                open.id.is_empty() || (self.name.is_none() && !open.name.is_empty() && self.continues(open))
            })?,
        };
        let open = &calls[place];
        let begins_another = self.name.is_some_and(|name| {
            let only_repeats =
                name == open.name && self.arguments.as_str().is_none_or(str::is_empty) && !self.arguments.is_object();
            !self.replaces && !open.name.is_empty() && !only_repeats && open.is_whole()
        });
        (!begins_another).then_some(place)
    }

    fn continues(&self, open: &OpenCall) -> bool {
        self.arguments.as_str().is_some_and(|more| !more.is_empty()) && !open.is_whole()
    }
}

impl Calls {
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn get_mut(&mut self, place: usize) -> &mut OpenCall {
        &mut self.calls[place]
    }

    /// The place of the call that `fragment` went to, and whether it brought anything new.
    pub(super) fn add(&mut self, fragment: &Fragment<'_>) -> (usize, bool) {
        let known = fragment.route(self);
        let place = known.unwrap_or(self.calls.len());
        if known.is_none() {
            self.calls.push(OpenCall::default());
        }
        let call = &mut self.calls[place];
        let is_labelled_anew = known.is_none()
            || (call.id.is_empty() && fragment.id.is_some())
            || (call.item.is_empty() && fragment.item.is_some())
            || (call.index.is_none() && fragment.index.is_some());
        if is_labelled_anew {
            for key in call.keys() {
                self.places.entry(key).or_default().remove(&place);
            }
        }
        let size = call.size();
        call.add(fragment);
        if is_labelled_anew {
            for key in call.keys() {
                self.places.entry(key).or_default().insert(place);
            }
        }
        (place, known.is_none() || call.size() != size)
    }

    /// The last call with this label whose index is this one or is not known. `None` stands for any.
    fn last(&self, label: Option<&str>, index: Option<u64>) -> Option<usize> {
        let last = |index| self.places.get(&(label.map(str::to_owned), index))?.last().copied();
        match index {
            Some(_) => last(IndexKey::Is(index)).max(last(IndexKey::Is(None))),
            None => last(IndexKey::Any),
        }
    }
}

impl OpenCall {
    fn is_whole(&self) -> bool {
        self.arguments.is_whole()
    }

    fn size(&self) -> usize {
        self.name.len() + self.arguments.as_str().len()
    }

    /// Each way in which a fragment may name it.
    fn keys(&self) -> Vec<(Option<String>, IndexKey)> {
        let labels = [&self.id, &self.item].into_iter().filter(|label| !label.is_empty()).cloned();
        let labels = labels.map(Some).chain([None]);
        labels.flat_map(|label| [(label.clone(), IndexKey::Any), (label, IndexKey::Is(self.index))]).collect()
    }

    fn add(&mut self, fragment: &Fragment<'_>) {
        for (label, given) in [(&mut self.id, fragment.id), (&mut self.item, fragment.item)] {
            if label.is_empty() {
                label.push_str(given.unwrap_or_default());
            }
        }
        self.index = self.index.or(fragment.index);
        match fragment.name {
            Some(name) if name.starts_with(&self.name) || fragment.replaces => name.clone_into(&mut self.name),
            Some(more) => self.name.push_str(more),
            None => {}
        }
        self.name.truncate(self.name.floor_char_boundary(LONGEST_NAME));
        match fragment.arguments {
            Value::Null => {}
            Value::String(more) if more.is_empty() => {}
            Value::String(whole) if fragment.replaces || self.arguments.as_str() == "{}" => {
                self.arguments.replace(whole)
            }
            Value::String(more) => self.arguments.push(more),
            Value::Object(none) if none.is_empty() => {}
            whole => self.arguments.replace(&whole.to_string()),
        }
    }

    pub(super) fn progress(&self) -> Delta {
        Delta::Call { name: self.name.clone(), bytes: self.arguments.as_str().len() }
    }

    /// Usually one call; more if the server ran several together.
    pub(super) fn finish(self, request: Request<'_>) -> Vec<ToolCall> {
        if self.name.is_empty() && self.arguments.as_str().trim().is_empty() {
            return Vec::new();
        }
        let name = own_name(&self.name, request);
        let mut calls = match parse_arguments(self.arguments.as_str()) {
            Ok(all) => all.into_iter().map(|arguments| ToolCall::new("", &name, arguments)).collect(),
            Err(flaw) => vec![faulty(&name, &flaw)],
        };
        if let Some(first) = calls.first_mut() {
            (first.id, first.replay) = (self.id, self.replay);
        }
        calls
    }
}
