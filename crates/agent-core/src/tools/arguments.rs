//! Fits a model's arguments to a tool's schema where their meaning is plain, and names the field where it is not.

use serde_json::{Map, Value};

use super::aliases::{same_word, stands_for};
use super::{Origin, ToolKind, ToolSpec, built_in_tool_names};
use crate::text::{headline, shell_quote};

/// A `timeout` this large is in milliseconds, as in the agents that the name comes from.
const SMALLEST_MILLISECOND_TIMEOUT: f64 = 1000.0;
/// What a model calls the object around its arguments when it sends the call's envelope too.
const ENVELOPES: [&str; 6] = ["arguments", "args", "parameters", "params", "input", "properties"];
/// How a model that fills in every parameter says that it has no value for one.
const BLANKS: [&str; 3] = ["", "null", "none"];

/// Marks a parameter that errors leave out, since the model was never told of it.
const UNLISTED: &str = "x-unlisted";
const MOST_NAMED: usize = 10;

/// As [`fit`], with all that the tool declares beside its schema.
pub(crate) fn fit_to(spec: &ToolSpec, mut arguments: Value) -> Result<Value, String> {
    if let Some(fields) = arguments.as_object_mut() {
        for (own, alias) in &spec.parameter_aliases {
            let given = fields.iter().find(|(given, value)| same_word(given, alias) && !value.is_null());
            if let Some(given) = given.map(|(given, _)| given.clone())
                && fields.get(own).is_none_or(Value::is_null)
                && let Some(value) = fields.shift_remove(&given)
            {
                fields.insert(own.clone(), value);
            }
        }
    }
    if spec.extra_parameters.is_empty() && spec.unlisted_parameters.is_empty() {
        return fit(arguments, &spec.parameters);
    }
    let mut schema = spec.clone().in_full().parameters;
    for (name, property) in &spec.unlisted_parameters {
        schema["properties"][name] = property.clone();
        schema["properties"][name][UNLISTED] = true.into();
    }
    fit(arguments, &schema)
}

/// A remark for the model that names the fitted `arguments` which the tool does not declare.
pub(crate) fn unused(spec: &ToolSpec, arguments: &Value) -> Option<String> {
    const OPEN_SCHEMA_KEYS: [&str; 6] =
        ["additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref"];
    let properties = spec.parameters["properties"].as_object()?;
    if OPEN_SCHEMA_KEYS.iter().any(|key| spec.parameters.get(key).is_some_and(|value| *value != false)) {
        return None;
    }
    // A plugin, a server or an embedder's tool gets every argument, and may well read more than its schema lists.
    let declares_itself =
        spec.kind != ToolKind::Other || !spec.aliases.is_empty() || built_in_tool_names().any(|name| name == spec.name);
    let is_closed = spec.parameters["additionalProperties"] == false;
    if !(is_closed || (spec.origin == Origin::BuiltIn && declares_itself)) {
        return None;
    }
    let is_used = |name: &str| {
        spec.takes(name)
            || (same_word(name, "end_line") && properties.contains_key("offset") && arguments["limit"].is_u64())
    };
    let given = arguments.as_object()?.iter().filter(|(name, value)| !is_used(name) && !is_empty(value));
    let mut names: Vec<_> = given.take(MOST_NAMED + 1).map(|(name, _)| format!("`{}`", headline(name, 40))).collect();
    if let Some(one_too_many) = names.get_mut(MOST_NAMED) {
        *one_too_many = "and more".into();
    }
    let known: Vec<_> = properties.keys().chain(spec.extra_parameters.keys()).map(String::as_str).collect();
    let known = if known.is_empty() { "no arguments".into() } else { headline(&known.join(", "), 200) };
    (!names.is_empty()).then(|| format!("[Not used: {}. {} takes {known}.]", names.join(", "), spec.name))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Applies parameter aliases and coerces values. The error is written for the model.
pub(crate) fn fit(mut arguments: Value, schema: &Value) -> Result<Value, String> {
    if let Some(fields) = arguments.as_object_mut() {
        open_envelope(fields, schema);
        fit_fields(fields, schema, "")?;
        limit_from_last_line(fields, schema);
    }
    Ok(arguments)
}

fn open_envelope(fields: &mut Map<String, Value>, schema: &Value) {
    let Some(properties) = schema["properties"].as_object() else { return };
    let is_parameter = |given: &String| properties.keys().any(|own| stands_for(given, own));
    let mut envelopes = ENVELOPES.iter().filter_map(|name| fields.get(*name)?.as_object());
    if !fields.keys().any(is_parameter)
        && let Some(inner) = envelopes.find(|inner| inner.keys().any(is_parameter))
    {
        *fields = inner.clone();
    }
}

fn limit_from_last_line(fields: &mut Map<String, Value>, schema: &Value) {
    let has = |name: &str| schema["properties"].get(name).is_some();
    let last = fields.iter().find(|(given, _)| same_word(given, "end_line") && !has(given));
    let first = fields.get("offset").map_or(Some(1), Value::as_u64);
    if let (Some(first), Some(last)) = (first, last.and_then(|(_, last)| last.as_u64()))
        && let Some(further) = last.checked_sub(first.max(1))
        && has("offset")
        && has("limit")
    {
        fields.entry("limit").or_insert((further + 1).into());
    }
}

/// The arguments on one line, for a call's row.
pub(crate) fn summary(arguments: &Value) -> String {
    let shown = |value: &Value| headline(value.as_str().unwrap_or(&value.to_string()), 80);
    match arguments.as_object() {
        Some(fields) if fields.len() == 1 => fields.values().map(shown).collect(),
        Some(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", shown(value))).collect::<Vec<_>>().join(", ")
        }
        None => String::new(),
    }
}

fn fit_fields(fields: &mut Map<String, Value>, schema: &Value, parent: &str) -> Result<(), String> {
    let Some(properties) = schema["properties"].as_object() else { return Ok(()) };
    fields.retain(|name, value| !value.is_null() || properties.get(name).is_some_and(|own| accepts(own, value)));
    let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for (name, property) in properties {
        if !fields.contains_key(name) {
            adopt_alias(fields, properties, name);
        }
        if fields.get(name).is_some_and(|value| is_blank(value, property)) && required().all(|other| other != name) {
            fields.shift_remove(name);
        }
        if let Some(value) = fields.get_mut(name) {
            fit_value(value, property, &format!("{parent}{name}"))?;
        }
    }
    match required().find(|name| !fields.contains_key(*name)) {
        None => Ok(()),
        Some(name) => {
            let listed = properties.iter().filter(|(_, property)| property[UNLISTED] != true);
            let names: Vec<_> = listed.map(|(name, _)| name.as_str()).collect();
            Err(format!("`{parent}{name}` is missing. The parameters are: {}.", names.join(", ")))
        }
    }
}

fn is_blank(value: &Value, schema: &Value) -> bool {
    !accepts(schema, value) && value.as_str().is_some_and(|text| BLANKS.contains(&text.trim().to_lowercase().as_str()))
}

fn adopt_alias(fields: &mut Map<String, Value>, properties: &Map<String, Value>, own: &str) {
    let alias = fields.keys().find(|given| !properties.contains_key(*given) && stands_for(given, own)).cloned();
    let Some((alias, mut value)) = alias.and_then(|alias| fields.shift_remove_entry(&alias)) else { return };
    if own == "timeout_seconds"
        && let Some(time) = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
        && (alias.to_lowercase().ends_with("ms") || (alias == "timeout" && time >= SMALLEST_MILLISECOND_TIMEOUT))
    {
        value = ((time / 1000.0).ceil() as u64).into();
    }
    fields.insert(own.to_owned(), value);
}

fn fit_value(value: &mut Value, schema: &Value, field: &str) -> Result<(), String> {
    if !accepts(schema, value) {
        *value = types(schema).find_map(|wanted| coerce(value, wanted, schema, field)).ok_or_else(|| {
            let wanted = types(schema).collect::<Vec<_>>().join(" or ");
            format!("`{field}` must be of type {wanted}, but it is {}.", headline(&value.to_string(), 60))
        })?;
    }
    match value {
        Value::Object(fields) => fit_fields(fields, schema, &format!("{field}.")),
        Value::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(index, item)| fit_value(item, &schema["items"], &format!("{field}[{index}]"))),
        _ => Ok(()),
    }
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let kind = &schema["type"];
    kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn accepts(schema: &Value, value: &Value) -> bool {
    types(schema).next().is_none() || types(schema).any(|wanted| is_of_type(value, wanted))
}

fn is_of_type(value: &Value, wanted: &str) -> bool {
    match wanted {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => true,
    }
}

fn coerce(value: &Value, wanted: &str, schema: &Value, field: &str) -> Option<Value> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text.trim()).ok());
    if let Some(parsed) = parsed.as_ref().filter(|parsed| is_of_type(parsed, wanted)) {
        return Some(parsed.clone());
    }
    match (wanted, value) {
        ("integer", _) => {
            let number = parsed.as_ref().unwrap_or(value).as_f64()?;
            (number.fract() == 0.0).then(|| (number as i64).into())
        }
        ("boolean", _) => match value.as_str().unwrap_or(&value.to_string()).trim().to_lowercase().as_str() {
            "true" | "yes" | "1" => Some(true.into()),
            "false" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("string", Value::Array(words)) if field == "command" => command_line(words).map(Value::from),
        // JSON given as a file's content means that JSON; given as a path or a pattern it means nothing.
        ("string", Value::Object(_) | Value::Array(_)) if matches!(field, "content" | "body") => {
            Some(format!("{value:#}\n").into())
        }
        ("string", Value::Array(items)) if items.len() == 1 && items[0].is_string() => Some(items[0].clone()),
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => None,
        ("array", _) if accepts(&schema["items"], value) => Some(vec![value.clone()].into()),
        ("object", Value::String(text)) if !text.trim_start().starts_with('{') => match schema["required"].as_array() {
            Some(required) if required.len() == 1 => {
                Some(Map::from_iter([(required[0].as_str()?.to_owned(), value.clone())]).into())
            }
            _ => None,
        },
        _ => None,
    }
}

/// An argument vector as a shell command.
fn command_line(words: &[Value]) -> Option<String> {
    match words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.as_slice() {
        [] => None,
        [script] | ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script] => Some((*script).to_owned()),
        words => Some(words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fitted(arguments: Value) -> Result<Value, String> {
        let todo = json!({"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}});
        let schema = json!({"type": "object", "properties": {
            "path": {"type": "string"}, "content": {"type": "string"}, "command": {"type": "string"},
            "timeout_seconds": {"type": "integer"}, "background": {"type": "boolean"},
            "todos": {"type": "array", "items": todo}, "offset": {"type": "integer"}, "limit": {"type": "integer"},
        }});
        fit(arguments, &schema)
    }

    #[test]
    fn plain_meanings_are_coerced() {
        for (given, wanted) in [
            (json!({"file_path": "a", "background": "True"}), json!({"path": "a", "background": true})),
            (json!({"filePath": "b", "path": "a"}), json!({"filePath": "b", "path": "a"})),
            (json!({"timeout_seconds": "30", "path": null}), json!({"timeout_seconds": 30})),
            (json!({"timeout_seconds": 30.0}), json!({"timeout_seconds": 30})),
            (json!({"timeout": 120_000}), json!({"timeout_seconds": 120})),
            (json!({"background": "no"}), json!({"background": false})),
            (json!({"background": 1}), json!({"background": true})),
            (json!({"offset": "", "limit": "None", "content": "None"}), json!({"content": "None"})),
            (json!({"name": "read_file", "arguments": {"file": "a"}}), json!({"path": "a"})),
            (json!({"path": "a", "input": {"path": "b"}}), json!({"path": "a", "input": {"path": "b"}})),
            (json!({"start_line": 5, "end_line": 7}), json!({"offset": 5, "end_line": 7, "limit": 3})),
            (json!({"start_line": 5, "end_line": 2}), json!({"offset": 5, "end_line": 2})),
            (json!({"timeout": 60}), json!({"timeout_seconds": 60})),
            (json!({"timeoutSeconds": 3600}), json!({"timeout_seconds": 3600})),
            (json!({"content": {"a": 1}}), json!({"content": "{\n  \"a\": 1\n}\n"})),
            (json!({"content": "{\"a\": 1}"}), json!({"content": "{\"a\": 1}"})),
            (json!({"content": 42}), json!({"content": "42"})),
            (json!({"cmd": ["bash", "-lc", "ls | wc"]}), json!({"command": "ls | wc"})),
            (json!({"command": ["echo", "a b; c"]}), json!({"command": "echo 'a b; c'"})),
            (json!({"todos": "[{\"content\": \"x\"}]"}), json!({"todos": [{"text": "x"}]})),
            (json!({"todos": {"text": "x"}}), json!({"todos": [{"text": "x"}]})),
            (json!({"todos": ["x"]}), json!({"todos": [{"text": "x"}]})),
        ] {
            assert_eq!(fitted(given.clone()), Ok(wanted), "{given}");
        }
    }

    fn search() -> ToolSpec {
        let schema = json!({"type": "object", "required": ["pattern"], "properties": {"pattern": {"type": "string"}}});
        ToolSpec::new("search", "", schema)
            .kind(ToolKind::Search)
            .extra_parameters(json!({"context": {"type": "integer"}}))
            .also_takes(json!({"before": {"type": "integer"}}))
            .parameter_aliases("context", &["-C"])
    }

    #[test]
    fn parameters_beside_the_schema_are_fitted_too() {
        let fitted = fit_to(&search(), json!({"regex": "a", "-C": "2", "Before": "1", "context": null}));
        assert_eq!(fitted, Ok(json!({"pattern": "a", "context": 2, "before": 1})));
        let error = "`pattern` is missing. The parameters are: pattern, context.";
        assert_eq!(fit_to(&search(), json!({"before": 1})), Err(error.into()));
    }

    #[test]
    fn an_argument_that_is_declared_nowhere_is_named() {
        let given = json!({"pattern": "a", "context": 1, "before": 1, "sort": false, "filler": "", "depth": 2});
        let remark = "[Not used: `sort`, `depth`. search takes pattern, context.]";
        assert_eq!(unused(&search(), &given).as_deref(), Some(remark));
        assert_eq!(unused(&search(), &json!({"pattern": "a", "before": 1})), None);
        let mut open = search();
        open.parameters["additionalProperties"] = true.into();
        assert_eq!(unused(&open, &given), None);
        let mut foreign = ToolSpec { origin: Origin::Mcp("server".into()), ..search() };
        assert_eq!(unused(&foreign, &given), None);
        foreign.parameters["additionalProperties"] = false.into();
        assert_eq!(unused(&foreign, &given).as_deref(), Some(remark));
    }

    #[test]
    fn any_arguments_are_refused_or_fit_their_types() {
        let samples = [
            r#"{"cmd": ["sh", "-c", "ls"], "timeout": "1e30", "background": 1, "todos": "[{\"content\": 2}]"}"#,
            r#"{"arguments": {"file": ["a"], "start_line": 0, "end_line": 18446744073709551615, "content": {}}}"#,
        ];
        let tokens = ["null", "-1", "1e308", "\"\"", "[]", "{}", "\"path\": 1,", "\"limit\": \"2\",", "true"];
        let mut checked = 0;
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&tokens).rounds(5000).text(|text| {
            let Ok(given @ Value::Object(_)) = serde_json::from_str(text) else { return };
            let Ok(arguments) = fitted(given) else { return };
            checked += 1;
            for (name, wanted) in [("path", "string"), ("command", "string"), ("limit", "integer"), ("todos", "array")]
            {
                assert!(arguments.get(name).is_none_or(|value| is_of_type(value, wanted)), "{arguments}");
            }
        });
        assert!(checked >= 100, "{checked}");
    }

    #[test]
    fn anything_else_names_the_field() {
        for (given, error) in [
            (json!({"timeout_seconds": "soon"}), "`timeout_seconds` must be of type integer, but it is \"soon\"."),
            (json!({"path": {"a": 1}}), "`path` must be of type string, but it is {\"a\":1}."),
            (json!({"todos": [{"status": "x"}]}), "`todos[0].text` is missing. The parameters are: text."),
        ] {
            assert_eq!(fitted(given), Err(error.to_owned()));
        }
    }
}
