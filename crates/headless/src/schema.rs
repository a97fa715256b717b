//! Checking a value against a JSON Schema, drafts 4 to 2020-12. A schema that this cannot check in full is refused.

use std::cell::Cell;

use agent_core::text::headline;
use regex::Regex;
use serde_json::{Map, Value};

const NOT_CHECKED: [&str; 4] = ["unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"];
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
const DIRECT: [&str; 13] = [
    "items",
    "prefixItems",
    "additionalItems",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
    "allOf",
    "anyOf",
    "oneOf",
];
/// References can loop, or multiply without end.
const DEEPEST: usize = 200;
const MOST_STEPS: usize = 2_000_000;

/// What the answer of a run must look like.
#[derive(Clone, Debug)]
pub struct Schema(pub(crate) Value);

impl std::str::FromStr for Schema {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let schema = Self(cxagent_os::jsonc::parse_value(text).map_err(|why| format!("it is not JSON: {why}"))?);
        schema.examine(&schema.0, true).map(|()| schema.clone())
    }
}

impl Schema {
    /// What is wrong with `value`, each with its place.
    pub(crate) fn faults(&self, value: &Value) -> Vec<String> {
        let check = Check { schema: self, steps: Cell::new(0) };
        let faults = check.faults(&self.0, value, "$", 0);
        if check.steps.get() > MOST_STEPS { vec!["$: it takes too long to check".into()] } else { faults }
    }

    fn target(&self, reference: &str) -> Option<&Value> {
        self.0.pointer(&reference.strip_prefix('#')?.replace("%22", "\"").replace("%25", "%"))
    }

    fn examine(&self, schema: &Value, is_top: bool) -> Result<(), String> {
        let Some(keywords) = schema.as_object() else {
            return if schema.is_boolean() {
                Ok(())
            } else {
                Err(format!("{} is no schema", headline(&schema.to_string(), 60)))
            };
        };
        if let Some(keyword) = NOT_CHECKED
            .iter()
            .chain(["$id"].iter().filter(|_| !is_top))
            .find(|keyword| keywords.contains_key(**keyword))
        {
            return Err(format!("cxagent cannot check its {keyword}"));
        }
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| self.target(reference).is_none()) {
            return Err(format!("its $ref {reference} leads to no place within it"));
        }
        if let Some(kind) = list(&schema["type"]).iter().find(|kind| !TYPES.iter().any(|known| kind == known)) {
            return Err(format!("{kind} is no type"));
        }
        let patterns = members(&schema["patternProperties"]).map(|(pattern, _)| pattern.as_str());
        if let Some(pattern) = patterns.chain(schema["pattern"].as_str()).find(|pattern| Regex::new(pattern).is_err()) {
            return Err(format!("cxagent cannot check its pattern {pattern}"));
        }
        let by_name = BY_NAME
            .iter()
            .flat_map(|keyword| members(&schema[keyword]))
            .map(|(_, inner)| inner)
            .filter(|inner| !inner.is_array());
        by_name
            .chain(DIRECT.iter().flat_map(|keyword| list(&schema[keyword])))
            .try_for_each(|inner| self.examine(inner, false))
    }
}

struct Check<'a> {
    schema: &'a Schema,
    steps: Cell<usize>,
}

impl Check<'_> {
    fn faults(&self, schema: &Value, value: &Value, place: &str, depth: usize) -> Vec<String> {
        self.steps.set(if depth > DEEPEST { MOST_STEPS } else { self.steps.get() } + 1);
        if *schema == false || self.steps.get() > MOST_STEPS {
            return vec![format!("{place}: it is not allowed")];
        }
        let within = |schema: &Value, value: &Value, place: &str| self.faults(schema, value, place, depth + 1);
        let fits = |schema: &Value| within(schema, value, place).is_empty();
        let mut needs = own_needs(schema, value);
        let fitting = |keyword| list(&schema[keyword]).iter().filter(|shape| fits(shape)).count();
        needs.extend(
            (schema["anyOf"].is_array() && fitting("anyOf") == 0).then(|| format!("fit one of {}", schema["anyOf"])),
        );
        needs.extend(
            (schema["oneOf"].is_array() && fitting("oneOf") != 1)
                .then(|| format!("fit exactly one of {}", schema["oneOf"])),
        );
        needs.extend(schema.get("not").filter(|shape| fits(shape)).map(|shape| format!("not fit {shape}")));
        if let Some((items, shape)) = value.as_array().zip(schema.get("contains")) {
            let found = items.iter().filter(|item| within(shape, item, place).is_empty()).count() as f64;
            let bounds =
                schema["minContains"].as_f64().unwrap_or(1.0)..=schema["maxContains"].as_f64().unwrap_or(f64::MAX);
            needs
                .extend((!bounds.contains(&found)).then(|| format!("have the right number of items that fit {shape}")));
        }
        let mut faults: Vec<_> = needs.iter().map(|need| format!("{place}: it must {}", headline(need, 400))).collect();

        let branch = schema.get("if").and_then(|condition| schema.get(if fits(condition) { "then" } else { "else" }));
        let dependent = ["dependentSchemas", "dependencies"].into_iter().flat_map(|keyword| members(&schema[keyword]));
        let dependent =
            dependent.filter(|(name, shape)| value.get(name).is_some() && !shape.is_array()).map(|(_, shape)| shape);
        let referred = schema["$ref"].as_str().and_then(|reference| self.schema.target(reference));
        for shape in list(&schema["allOf"]).iter().chain(branch).chain(dependent).chain(referred) {
            faults.extend(within(shape, value, place));
        }
        let is_old_tuple = schema["items"].is_array();
        let (first, rest) = if is_old_tuple { ("items", "additionalItems") } else { ("prefixItems", "items") };
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let shape = schema[first].get(index).or(schema.get(rest));
            faults.extend(shape.into_iter().flat_map(|shape| within(shape, item, &format!("{place}[{index}]"))));
        }
        for (name, field) in members(value) {
            let place = format!("{place}.{name}");
            let by_pattern = members(&schema["patternProperties"])
                .filter(|(pattern, _)| matches(pattern, name))
                .map(|(_, shape)| shape);
            let mut shapes: Vec<_> = schema["properties"].get(name).into_iter().chain(by_pattern).collect();
            shapes.extend(schema.get("additionalProperties").filter(|_| shapes.is_empty()));
            faults.extend(shapes.into_iter().flat_map(|shape| within(shape, field, &place)));
            faults.extend(
                schema.get("propertyNames").into_iter().flat_map(|shape| within(shape, &name.as_str().into(), &place)),
            );
        }
        faults
    }
}

/// What `value` lacks by the keywords that hold no other schema.
fn own_needs(schema: &Value, value: &Value) -> Vec<String> {
    let mut needs = Vec::new();
    let has_type = |kind: &Value| match value {
        Value::Number(number) => {
            kind == "number" || (kind == "integer" && number.as_f64().is_some_and(|it| it.fract() == 0.0))
        }
        Value::Object(_) => kind == "object",
        Value::Array(_) => kind == "array",
        Value::String(_) => kind == "string",
        Value::Bool(_) => kind == "boolean",
        Value::Null => kind == "null",
    };
    let mut need = |is_met: bool, what: &dyn Fn() -> String| needs.extend((!is_met).then(what));
    need(schema["type"].is_null() || list(&schema["type"]).iter().any(has_type), &|| {
        format!("be of the type {}", schema["type"])
    });
    need(schema["enum"].as_array().is_none_or(|all| all.iter().any(|one| same(one, value))), &|| {
        format!("be one of {}", schema["enum"])
    });
    need(schema.get("const").is_none_or(|only| same(only, value)), &|| format!("be {}", schema["const"]));
    need(schema["pattern"].as_str().zip(value.as_str()).is_none_or(|(pattern, text)| matches(pattern, text)), &|| {
        format!("match {}", schema["pattern"])
    });
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum", ""),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters long"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items long"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties", " fields long"),
        _ => return needs,
    };
    need(schema[least].as_f64().is_none_or(|bound| size >= bound), &|| format!("be at least {}{unit}", schema[least]));
    need(schema[most].as_f64().is_none_or(|bound| size <= bound), &|| format!("be at most {}{unit}", schema[most]));
    if value.is_number() {
        // In draft 4 these are switches.
        let bound = |keyword: &str, other: &str| {
            if schema[keyword] == true { schema[other].as_f64() } else { schema[keyword].as_f64() }
        };
        bound("exclusiveMinimum", least)
            .into_iter()
            .for_each(|bound| need(size > bound, &|| format!("be more than {bound}")));
        bound("exclusiveMaximum", most)
            .into_iter()
            .for_each(|bound| need(size < bound, &|| format!("be less than {bound}")));
        let divides = |step: f64| (size / step - (size / step).round()).abs() < 1e-9;
        need(schema["multipleOf"].as_f64().is_none_or(divides), &|| {
            format!("be a multiple of {}", schema["multipleOf"])
        });
    }
    if let Some(items) = value.as_array().filter(|_| schema["uniqueItems"] == true) {
        need(
            !items.iter().enumerate().any(|(index, item)| items[..index].iter().any(|other| same(item, other))),
            &|| "have no item twice".into(),
        );
    }
    if let Some(fields) = value.as_object() {
        let dependent = ["dependentRequired", "dependencies"].into_iter().flat_map(|keyword| members(&schema[keyword]));
        let dependent = dependent.filter(|(name, _)| fields.contains_key(*name)).flat_map(|(_, names)| list(names));
        for name in list(&schema["required"]).iter().chain(dependent).filter_map(Value::as_str) {
            need(fields.contains_key(name), &|| format!("have the field \"{name}\""));
        }
    }
    needs
}

fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

/// `1` and `1.0` are the same.
fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fault_has_its_place() {
        let schema = json!({"type": "object", "required": ["tags", "next"], "additionalProperties": false, "properties": {
            "tags": {"type": "array", "uniqueItems": true, "items": {"enum": ["a", 1]}},
            "age": {"type": "integer", "exclusiveMinimum": 17},
            "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        }});
        let schema: Schema = schema.to_string().parse().unwrap();
        assert_eq!(
            schema.faults(&json!({"tags": ["a", 1.0], "age": 18.0, "next": {"tags": [], "next": null}})),
            [""; 0]
        );
        let wanted = [
            "$: it must have the field \"next\"",
            "$.tags[0]: it must be one of [\"a\",1]",
            "$.age: it must be more than 17",
            "$.x: it is not allowed",
        ];
        assert_eq!(schema.faults(&json!({"tags": ["b"], "age": 17, "x": 1})), wanted);
    }

    #[test]
    fn what_cannot_be_checked_is_refused_and_a_loop_ends() {
        for schema in [
            r#"{"$ref": "https://a.example/s"}"#,
            r#"{"items": {"unevaluatedItems": false}}"#,
            r#"{"type": "str"}"#,
            "[]",
        ] {
            assert!(schema.parse::<Schema>().is_err(), "{schema}");
        }
        let looping: Schema = r##"{"not": {"$ref": "#"}}"##.parse().unwrap();
        assert_eq!(looping.faults(&json!(1)), ["$: it takes too long to check"]);
    }
}
