//! What programs can rely on, as lines of text. A release may add lines, and may lose none.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::linked::{Id, Linked, NO_ITEM};

/// The other traits that the compiler implements come and go with private fields, and are not promised.
const PROMISED_AUTO_TRAITS: [&str; 3] = ["Send", "Sync", "Unpin"];

pub(crate) struct Surface {
    lines: BTreeSet<String>,
    /// For each trait, the items that have no default.
    required: BTreeMap<String, BTreeSet<String>>,
}

impl Surface {
    pub(crate) fn of(mut linked: Linked, names: &HashMap<Id, String>) -> Result<Self> {
        let mut surface = Self { lines: BTreeSet::new(), required: BTreeMap::new() };
        for (id, name) in names {
            if let Some(item) = linked.items.get(id) {
                surface.add_limits(&linked, name, item);
            }
        }

        keep_promised_impls(&mut linked);
        for item in linked.items.values_mut() {
            name_types(&mut item["inner"], names, &linked.definitions);
        }
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, linked.into_json().to_string())?;
        let api = public_api::Builder::from_rustdoc_json(file.path()).sorted(false).build();
        for item in api.context("public-api cannot read this rustdoc's JSON; take a version that does")?.items() {
            let line = without_private_fields(item.to_string());
            // A function may become const.
            surface.lines.insert(line.replace("pub const fn ", "pub fn "));
            surface.lines.insert(line);
        }
        Ok(surface)
    }

    pub(crate) fn len(&self) -> usize {
        self.lines.len()
    }

    pub(crate) fn breaks_since(&self, released: &Self) -> Vec<String> {
        let mut breaks: Vec<_> =
            released.lines.difference(&self.lines).map(|line| format!("No longer true: {line}")).collect();
        for (name, before) in &released.required {
            let added = self.required.get(name).into_iter().flat_map(|now| now.difference(before));
            breaks.extend(added.map(|item| format!("Needs a default: {name}::{item}")));
        }
        breaks
    }

    /// public-api lists what there is. Programs also rely on there being no more, when they match or implement.
    fn add_limits(&mut self, linked: &Linked, name: &str, item: &Value) {
        let inner = &item["inner"];
        if let Some(details) = inner.get("trait") {
            let required = linked.members(&details["items"]).filter(|member| !has_default(&member["inner"]));
            self.required.insert(name.into(), required.map(name_of).collect());
            if details["is_dyn_compatible"] == true {
                self.lines.insert(format!("{name} can be a trait object"));
            }
        } else if let Some(details) = inner.get("enum") {
            if is_exhaustive(item) && details["has_stripped_variants"] == false {
                let variants: BTreeSet<_> = linked.members(&details["variants"]).map(name_of).collect();
                self.lines.insert(format!("{name} has only the variants {variants:?}"));
            }
            for variant in linked.members(&details["variants"]) {
                let name = format!("{name}::{}", name_of(variant));
                self.add_fields(linked, &name, variant, &variant["inner"]["variant"]["kind"]);
            }
        } else if let Some(details) = inner.get("struct") {
            self.add_fields(linked, name, item, &details["kind"]);
        }
    }

    /// The line of a tuple lists its fields already.
    fn add_fields(&mut self, linked: &Linked, name: &str, item: &Value, kind: &Value) {
        if !is_exhaustive(item) {
            return;
        }
        if kind.is_string() {
            self.lines.insert(format!("{name} has no fields"));
        } else if let Some(named) = kind.get("plain").or(kind.get("struct"))
            && named["has_stripped_fields"] == false
        {
            let fields: BTreeSet<_> = linked.members(&named["fields"]).map(name_of).collect();
            self.lines.insert(format!("{name} has only the fields {fields:?}"));
        }
    }
}

/// No program can tell whether a struct's private fields have names.
fn without_private_fields(line: String) -> String {
    match line.strip_suffix("_)").map(|start| start.trim_end_matches("_, ")) {
        Some(start) if line.contains("pub struct ") && start.ends_with('(') => start.trim_end_matches('(').into(),
        _ => line,
    }
}

fn name_of(item: &Value) -> String {
    item["name"].as_str().unwrap_or_default().into()
}

fn is_exhaustive(item: &Value) -> bool {
    !item["attrs"].as_array().is_some_and(|attributes| attributes.contains(&"non_exhaustive".into()))
}

fn has_default(member: &Value) -> bool {
    member["function"]["has_body"] == true
        || !member["assoc_type"]["type"].is_null()
        || !member["assoc_const"]["value"].is_null()
}

/// Which of a trait's methods a type overrides is its own affair, and so is whether it derives them.
fn keep_promised_impls(linked: &mut Linked) {
    linked.items.retain(|_, item| {
        let details = &item["inner"]["impl"];
        let name = details["trait"]["path"].as_str().unwrap_or_default();
        details["blanket_impl"].is_null()
            && details["is_negative"] != true
            && name != "StructuralPartialEq"
            && (details["is_synthetic"] != true || PROMISED_AUTO_TRAITS.contains(&name))
    });
    let trait_impls = linked.items.values().map(|item| &item["inner"]["impl"]).filter(|it| !it["trait"].is_null());
    let methods =
        trait_impls.flat_map(|it| linked.members(&it["items"])).filter(|it| it["inner"]["function"].is_object());
    for id in methods.filter_map(|method| method["id"].as_u64()).collect::<Vec<_>>() {
        linked.items.remove(&id);
    }
}

/// Makes each mention of a type or trait a name that does not depend on the module that defines it.
fn name_types(value: &mut Value, names: &HashMap<Id, String>, definitions: &HashMap<Id, Vec<String>>) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(|value| name_types(value, names, definitions)),
        Value::Object(fields) => {
            if let (Some(id), true) = (fields.get("id").and_then(Value::as_u64), fields.contains_key("path")) {
                let name = names.get(&id).cloned().or_else(|| {
                    let path = definitions.get(&id)?;
                    Some(format!("{}::{}", path.first()?, path.last()?))
                });
                fields.extend(name.map(|name| ("path".into(), name.into())));
                fields["id"] = NO_ITEM.into();
            }
            fields.values_mut().for_each(|value| name_types(value, names, definitions));
        }
        _ => {}
    }
}
