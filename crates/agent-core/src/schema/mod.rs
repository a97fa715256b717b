//! A tool's schema in a part of JSON Schema that model servers take. One schema that a server refuses, or turns into a
//! huge grammar, would fail every request.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::text::{clip, headline};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const LENGTH_BOUNDS: [&str; 4] = ["minLength", "maxLength", "minItems", "maxItems"];
const NEVER_SENT: [&str; 5] = ["$schema", "$id", "$ref", "$defs", "definitions"];
const BASIC: [&str; 6] = ["type", "description", "properties", "required", "items", "enum"];
const DEEPEST: usize = 10;
/// References can multiply a small schema without end, in nodes and in bytes.
const MOST_NODES: usize = 1000;
const MOST_GROWTH: usize = 32;
const MOST_CHOICES: usize = 200;
const LONGEST_DESCRIPTION: usize = 1000;
/// Larger bounds on a number only mean "no limit".
const LARGEST_BOUND: f64 = 1e9;
/// llama.cpp unrolls a bound on a length into that many grammar rules.
const LARGEST_LENGTH_BOUND: f64 = 1000.0;

/// Which keywords a simplified schema keeps. References are always filled in, and the top is always one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// All but huge bounds on lengths.
    Most,
    /// Those that every server takes. What the model should know of patterns and formats moves into the descriptions.
    Portable,
    /// Types, descriptions, fields, items and choices among strings. Of several shapes, the first is left.
    Basic,
}

/// `schema` with only these keywords.
pub fn simplify(schema: &Value, keep: Keep) -> Value {
    let room = schema.to_string().len().saturating_mul(MOST_GROWTH);
    let mut top = Simplifier { root: schema, keep, open: vec!["#"], nodes: 0, room }.node(schema, 0);
    // A choice of shapes is refused at the top, so each shape's fields become optional ones.
    for mut shape in top.shift_remove("anyOf").and_then(|shapes| shapes.as_array().cloned()).unwrap_or_default() {
        merge(&mut top, Map::from_iter([("properties".to_owned(), shape["properties"].take())]));
    }
    let mut simple = json!({"type": "object", "properties": {}});
    for (key, value) in top {
        let is_about_fields = matches!(key.as_str(), "properties" | "required" | "additionalProperties");
        if is_about_fields || (keep != Keep::Portable && key != "type") {
            simple[key] = value;
        }
    }
    simple
}

/// The schema of a tool that checks its calls itself, as those of MCP servers and plugins do; see [`Keep::Portable`].
pub fn portable(schema: &Value) -> Value {
    simplify(schema, Keep::Portable)
}

/// Whether it can be sent as it is, with no need for [`Keep::Most`].
pub fn is_sendable(schema: &Value) -> bool {
    let has_union = UNIONS.iter().any(|union| schema.get(union).is_some());
    schema["type"] == "object" && schema["properties"].is_object() && !has_union && is_sendable_within(schema)
}

fn is_sendable_within(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    let keyword_is_fine = |(keyword, value): (&String, &Value)| match (keyword.as_str(), value) {
        ("properties", Value::Object(properties)) => properties.values().all(is_sendable_within),
        ("items", _) | ("additionalProperties", Value::Object(_)) => is_sendable_within(value),
        (_, Value::Array(choices)) if UNIONS.contains(&keyword.as_str()) => choices.iter().all(is_sendable_within),
        _ => !is_never_sent(keyword, value),
    };
    keywords.iter().all(keyword_is_fine) && (schema["type"] != "array" || keywords.contains_key("items"))
}

fn is_never_sent(keyword: &str, value: &Value) -> bool {
    NEVER_SENT.contains(&keyword)
        || (LENGTH_BOUNDS.contains(&keyword) && value.as_f64().is_none_or(|bound| bound > LARGEST_LENGTH_BOUND))
}

/// Whether it has a field name that some model APIs refuse.
pub fn has_odd_names(schema: &Value) -> bool {
    let is_plain = |name: &String| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    schema["properties"].as_object().is_some_and(|fields| !fields.keys().all(is_plain))
}

struct Simplifier<'a> {
    root: &'a Value,
    keep: Keep,
    /// The references that are being filled in.
    open: Vec<&'a str>,
    nodes: usize,
    /// How many more bytes of keywords may be copied.
    room: usize,
}

impl<'a> Simplifier<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        self.nodes += 1;
        if self.room == 0 {
            return Map::new();
        }
        let bytes: usize = own_keywords(schema).map(|(key, value)| key.len() + value.to_string().len()).sum();
        self.room = self.room.saturating_sub(bytes);
        let mut simple = match self.keep {
            Keep::Portable => portable_keywords(schema),
            Keep::Most | Keep::Basic => {
                let kept = own_keywords(schema).filter(|(key, value)| *key != "required" && !is_never_sent(key, value));
                kept.map(|(key, value)| (key.clone(), value.clone())).collect()
            }
        };
        if depth < DEEPEST && self.nodes < MOST_NODES {
            self.add_children(schema, depth + 1, &mut simple);
        }
        if self.keep == Keep::Basic {
            make_basic(&mut simple, depth == 0);
        }
        let kind = simple.get("type").cloned().unwrap_or_default();
        if kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into())) {
            simple.entry("items").or_insert(json!({}));
        }
        simple
    }

    /// Few servers take a type for each place, so the items may have any of the types and the order goes into words.
    fn add_tuple(&mut self, places: &'a [Value], depth: usize, simple: &mut Map<String, Value>) {
        let mut shapes: Vec<_> = places.iter().take(MOST_CHOICES).map(|place| self.node(place, depth)).collect();
        let kind = |shape: &Map<String, Value>| shape.get("type").and_then(Value::as_str).unwrap_or("any").to_owned();
        let order = shapes.iter().map(kind).collect::<Vec<_>>().join(", ");
        let described = simple.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{described} (in this order: {order})");
        simple.insert("description".into(), description.trim().into());
        simple.shift_remove("prefixItems");
        shapes.dedup();
        let items = match &shapes[..] {
            [] => return,
            [only] => only.clone().into(),
            _ => json!({"anyOf": shapes}),
        };
        simple.entry("items").or_insert(items);
    }
    fn add_children(&mut self, schema: &'a Value, depth: usize, simple: &mut Map<String, Value>) {
        if let Some(fields) = schema["properties"].as_object() {
            let fields = fields.iter().map(|(name, field)| (name.clone(), Value::from(self.node(field, depth))));
            simple.insert("properties".into(), fields.collect());
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| schema[key].is_object()) {
            simple.insert(key.into(), self.node(&schema[key], depth).into());
        }
        if let Some(places) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            self.add_tuple(places, depth, simple);
        }
        if let Some(given) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let mut shapes: Vec<_> = given.iter().take(MOST_CHOICES).map(|shape| self.node(shape, depth)).collect();
            shapes.retain(|shape| !shape.is_empty());
            if !shapes.is_empty() {
                // What was left out must stay possible, or `Node | null` would take nothing but null.
                shapes.extend((shapes.len() < given.len()).then(Map::new));
                simple.insert("anyOf".into(), shapes.into());
            }
        }
        for part in schema["allOf"].as_array().into_iter().flatten().take(MOST_CHOICES) {
            merge(simple, self.node(part, depth));
        }
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| !self.open.contains(reference))
            && let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer))
        {
            self.open.push(reference);
            merge(simple, self.node(target, depth));
            self.open.pop();
        }
        if let Some(Value::Object(fields)) = simple.get("properties") {
            let mut seen = HashSet::new();
            let is_field =
                |name: &&'a Value| name.as_str().is_some_and(|name| fields.contains_key(name) && seen.insert(name));
            let required: Vec<_> = schema["required"].as_array().into_iter().flatten().filter(is_field).collect();
            if !required.is_empty() {
                merge(simple, Map::from_iter([("required".to_owned(), json!(required))]));
            }
        }
    }
}

/// The keywords that hold no other schema.
fn own_keywords(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema.as_object().into_iter().flatten().filter(|(key, value)| match key.as_str() {
        "properties" | "items" | "anyOf" | "oneOf" | "allOf" | "$defs" | "definitions" => false,
        "additionalProperties" => !value.is_object(),
        _ => true,
    })
}

fn make_basic(schema: &mut Map<String, Value>, is_top: bool) {
    let shapes = schema.get("anyOf").and_then(Value::as_array).filter(|_| !is_top);
    let first = shapes.into_iter().flatten().filter(|shape| shape["type"] != "null").find_map(Value::as_object);
    for (keyword, value) in first.cloned().unwrap_or_default() {
        schema.entry(keyword).or_insert(value);
    }
    if let Some(Value::Array(kinds)) = schema.get("type") {
        let kind = kinds.iter().find(|kind| *kind != "null").cloned();
        schema.insert("type".into(), kind.unwrap_or_else(|| "string".into()));
    }
    schema.retain(|keyword, value| match keyword.as_str() {
        "enum" => value.as_array().is_some_and(|choices| choices.iter().all(Value::is_string)),
        "anyOf" => is_top,
        keyword => BASIC.contains(&keyword),
    });
}

fn portable_keywords(schema: &Value) -> Map<String, Value> {
    let mut simple = Map::new();
    let given = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    match given.iter().filter(|kind| TYPES.iter().any(|known| kind == known)).collect::<Vec<_>>().as_slice() {
        [] => None,
        [kind] => simple.insert("type".into(), json!(kind)),
        kinds => simple.insert("type".into(), json!(kinds)),
    };
    let mut description = clip(schema["description"].as_str().unwrap_or_default(), LONGEST_DESCRIPTION).into_owned();
    for key in ["format", "pattern"] {
        if let Some(value) = schema[key].as_str() {
            description += &format!(" ({key}: {})", headline(value, 100));
        }
    }
    for (key, words) in
        [("exclusiveMinimum", "more than"), ("exclusiveMaximum", "less than"), ("multipleOf", "a multiple of")]
    {
        if schema[key].is_number() {
            description += &format!(" ({words} {})", schema[key]);
        }
    }
    if !description.is_empty() {
        simple.insert("description".into(), description.trim().into());
    }
    let choices = schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice));
    if let Some(choices) = choices.filter(|choices| (1..=MOST_CHOICES).contains(&choices.len())) {
        simple.insert("enum".into(), choices.into());
    }
    let is_bound = |key: &&str| schema[key].as_f64().is_some_and(|bound| bound.abs() < LARGEST_BOUND);
    let default = Some("default").filter(|key| !schema[key].is_null());
    let open_object = Some("additionalProperties").filter(|key| schema[key] == true);
    for key in ["minimum", "maximum"].into_iter().filter(is_bound).chain(default).chain(open_object) {
        simple.insert(key.into(), schema[key].clone());
    }
    simple
}

/// What `schema` has already wins.
fn merge(schema: &mut Map<String, Value>, more: Map<String, Value>) {
    for (key, value) in more.into_iter().filter(|(_, value)| !value.is_null()) {
        match (key.as_str(), schema.get_mut(&key), value) {
            ("properties", Some(Value::Object(fields)), Value::Object(more)) => {
                for (name, field) in more {
                    fields.entry(name).or_insert(field);
                }
            }
            ("required", Some(Value::Array(names)), Value::Array(mut more)) => {
                let known: HashSet<_> = names.iter().map(Value::as_str).collect();
                more.retain(|name| !known.contains(&name.as_str()));
                names.extend(more);
            }
            (_, None, value) => drop(schema.insert(key, value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
