//! The rustdoc JSON of several crates, joined into that of one.
//!
//! rustdoc describes only a crate's own items. Read alone, an item that moved to another crate and is re-exported
//! would look as if it had lost all its fields and methods.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub(crate) type Id = u64;

/// The ids of each crate get a range of this size. The first range is for the ids below.
const IDS_PER_CRATE: Id = 10_000_000;
const ROOT: Id = 0;
pub(crate) const NO_ITEM: Id = 1;

pub(crate) struct Linked {
    pub(crate) items: BTreeMap<Id, Value>,
    /// Where each item that is mentioned was defined, be it ours or not.
    pub(crate) definitions: HashMap<Id, Vec<String>>,
    /// What a crate's JSON has besides its items.
    header: Value,
}

impl Linked {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let mut crates = read_crates(folder)?;
        let starts = (1..).map(|number| number * IDS_PER_CRATE);
        let mut definitions = HashMap::new();
        let mut ours = HashMap::new();
        for (json, start) in crates.iter().zip(starts.clone()) {
            for (id, summary) in json["paths"].as_object().into_iter().flatten() {
                let id = start + id.parse::<Id>()?;
                definitions.insert(id, serde_json::from_value(summary["path"].clone())?);
                if summary["crate_id"] == 0 {
                    ours.insert((summary["path"].clone(), summary["kind"].clone()), id);
                }
            }
        }

        let mut items = BTreeMap::new();
        let mut roots = Vec::new();
        for (json, start) in crates.iter_mut().zip(starts) {
            let Value::Object(index) = json["index"].take() else { continue };
            let paths = json["paths"].take();
            let resolve = |id: Id| {
                let summary = &paths[id.to_string()];
                ours.get(&(summary["path"].clone(), summary["kind"].clone())).copied().unwrap_or(start + id)
            };
            for (id, mut item) in index {
                let id = start + id.parse::<Id>()?;
                item["id"] = id.into();
                item["links"] = json!({});
                renumber(&mut item["inner"], &resolve);
                items.insert(id, item);
            }
            roots.push(start + json["root"].as_u64().context("a crate has no root")?);
        }

        let mut root = items[&roots[0]].clone();
        root["id"] = ROOT.into();
        root["name"] = Value::Null;
        root["inner"]["module"]["items"] = roots.into();
        items.insert(ROOT, root);
        Ok(Self { items, definitions, header: crates.swap_remove(0) })
    }

    /// One public path for each item that has any: one of `preferred` if it can be, or else the shortest.
    pub(crate) fn names(&self, preferred: &BTreeSet<String>) -> HashMap<Id, String> {
        let mut paths = Vec::new();
        self.collect_paths(ROOT, "", &mut Vec::new(), &mut paths);
        // The last path of an item is the one that stays in the map.
        paths.sort_by_key(|(_, path)| std::cmp::Reverse((!preferred.contains(path), path.len(), path.clone())));
        paths.into_iter().collect()
    }

    fn collect_paths(&self, module: Id, prefix: &str, above: &mut Vec<Id>, paths: &mut Vec<(Id, String)>) {
        if above.contains(&module) {
            return;
        }
        above.push(module);
        for item in
            self.items.get(&module).into_iter().flat_map(|module| self.members(&module["inner"]["module"]["items"]))
        {
            let link = item["inner"].get("use").unwrap_or(item);
            let (Some(id), Some(name)) = (link["id"].as_u64(), link["name"].as_str()) else { continue };
            if link["is_glob"] == true {
                self.collect_paths(id, prefix, above, paths);
            } else {
                paths.push((id, format!("{prefix}{name}")));
                self.collect_paths(id, &format!("{prefix}{name}::"), above, paths);
            }
        }
        above.pop();
    }

    /// The items of a list of ids.
    pub(crate) fn members<'a>(&'a self, ids: &'a Value) -> impl Iterator<Item = &'a Value> {
        ids.as_array().into_iter().flatten().filter_map(|id| self.items.get(&id.as_u64()?))
    }

    /// A crate whose modules are the crates that were read.
    pub(crate) fn into_json(self) -> Value {
        let mut json = self.header;
        json["root"] = ROOT.into();
        json["paths"] = json!({});
        json["index"] = Value::Object(self.items.into_iter().map(|(id, item)| (id.to_string(), item)).collect());
        json
    }
}

fn read_crates(folder: &Path) -> Result<Vec<Value>> {
    let mut crates = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "json") {
            let json = serde_json::from_slice(&fs::read(&path)?);
            crates.push(json.with_context(|| format!("{} is not rustdoc's JSON", path.display()))?);
        }
    }
    ensure!(!crates.is_empty(), "{} has no rustdoc JSON", folder.display());
    Ok(crates)
}

/// Every number in an item's `inner` is an id.
fn renumber(value: &mut Value, resolve: &impl Fn(Id) -> Id) {
    match value {
        Value::Number(number) => *value = number.as_u64().map(resolve).into(),
        Value::Array(values) => values.iter_mut().for_each(|value| renumber(value, resolve)),
        Value::Object(fields) => fields.values_mut().for_each(|value| renumber(value, resolve)),
        _ => {}
    }
}
