//! The forms in which models write a call.

use agent_core::{Request, ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

use super::skip_closers;
use crate::prompt::own_name;
use crate::reply::arguments::{faulty, parse_arguments};
use crate::reply::harmony;
use crate::reply::loose_json::{self, JsonError};

/// Tags that say only that calls follow. Small models also reach for the tag that they saw around results.
pub(super) const WRAPPERS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<function_call>",
    "<function_calls>",
    "<tool_use>",
    "<tools>",
    "<tool_response>",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<|tool_call|>",
    "<|python_tag|>",
    "<|tool_calls_section_begin|>",
    "<|tool_call_begin|>",
    "<｜tool▁calls▁begin｜>",
    "<｜tool▁call▁begin｜>",
    "<｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>",
    "<｜DSML｜ calls>",
    "<|tool_call>",
    "<start_function_call>",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
];
/// Tags that hold the tool's name, with the tag that ends the call and the start of each parameter's tag.
pub(super) const NAMED: &[(&str, &str, &str)] = &[
    ("<function=", "</function>", "<parameter="),
    ("<invoke name=", "</invoke>", "<parameter name="),
    ("<function name=", "</function>", "<parameter name="),
    ("<｜DSML｜invoke name=", "</｜DSML｜invoke>", "<｜DSML｜parameter name="),
    ("<｜DSML｜ invoke name=", "</｜DSML｜ invoke>", "<｜DSML｜ parameter name="),
];
/// What may stand between a tool's name and its JSON.
const SEPARATORS: &[&str] = &["[ARGS]", "<|tool_call_argument_begin|>", "<｜tool▁sep｜>"];
/// What Gemma puts around a string, in which nothing is escaped.
const GEMMA_QUOTES: [&str; 2] = ["<|\"|>", "<escape>"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "input"];

/// Calls, and the text after them.
pub(super) type Parsed<'t> = Option<(Vec<ToolCall>, &'t str)>;

/// The calls at the start of `text`, if they are all to tools that exist.
pub(super) fn parse<'t>(text: &'t str, request: Request<'_>) -> Parsed<'t> {
    if let Some((header, body, rest)) = harmony::message(text) {
        let (name, _) = find_tool(harmony::recipient(header)?, request)?;
        let arguments = parse_arguments(body).and_then(|mut all| all.pop().ok_or(JsonError::Truncated));
        return Some((
            vec![arguments.map_or_else(|flaw| faulty(&name, &flaw), |it| ToolCall::new("", &name, it))],
            rest,
        ));
    }
    let mut inside = text;
    while let Some(rest) = WRAPPERS.iter().find_map(|tag| inside.strip_prefix(tag)) {
        inside = rest.trim_start();
    }
    let wrapped = inside.len() < text.len();
    let named = NAMED.iter().find_map(|(open, close, parameter)| Some((inside.strip_prefix(open)?, close, parameter)));
    let (calls, rest) = match named {
        Some((rest, close, parameter)) => named_tag(rest, close, parameter, request),
        None if wrapped && inside.starts_with("call:") => gemma_call(&inside["call:".len()..], request),
        None if wrapped => json_calls(skip_fence(inside), request, true).or_else(|| name_first(inside, request)),
        None => json_calls(inside, request, false),
    }?;
    Some((calls, skip_closers(if wrapped { rest.trim_start().strip_prefix("```").unwrap_or(rest) } else { rest })))
}

pub(super) fn skip_fence(text: &str) -> &str {
    text.strip_prefix("```")
        .map_or(text, |rest| rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_').trim_start())
}

fn find_tool(name: &str, request: Request<'_>) -> Option<(String, ToolSpec)> {
    let name = own_name(name, request);
    let tool = request.tools.iter().find(|tool| tool.name == name).cloned().or_else(|| (request.find_tool)(&name))?;
    Some((name, tool))
}

/// A call that cannot be read takes the text up to its end tag, and is answered with its flaw.
fn unreadable<'t>(name: &str, flaw: &JsonError, text: &'t str) -> Parsed<'t> {
    Some((vec![faulty(name, flaw)], text.find("</tool_call>").map_or("", |end| &text[end..])))
}

/// `{"name": …, "arguments": …}`, or a list of these.
fn json_calls<'t>(text: &'t str, request: Request<'_>, wrapped: bool) -> Parsed<'t> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    match loose_json::prefix(text) {
        Ok((value, rest)) => {
            let list = value.get("tool_calls").unwrap_or(&value);
            let list = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
            let calls = list.iter().map(|call| json_call(call, request, wrapped)).collect::<Option<Vec<_>>>()?;
            (!calls.is_empty()).then_some((calls, rest.trim_start_matches(['}', ';', ','])))
        }
        Err(flaw) => {
            let head = &text[..text.floor_char_boundary(200)];
            let mut words =
                head.split(|c: char| c.is_whitespace() || "[{\"':,".contains(c)).filter(|word| !word.is_empty());
            let (name, _) = find_tool(words.next().filter(|key| *key == "name").and(words.next())?, request)?;
            let is_a_call = wrapped
                || (flaw == JsonError::Truncated && words.next().is_some_and(|key| ARGUMENT_KEYS.contains(&key)));
            unreadable(&name, &flaw, text).filter(|_| is_a_call)
        }
    }
}

fn json_call(call: &Value, request: Request<'_>, wrapped: bool) -> Option<ToolCall> {
    let call = call.get("function").filter(|function| function.is_object()).unwrap_or(call);
    let (name_key, name) =
        ["name", "tool", "tool_name", "function"].iter().find_map(|key| Some((key, call[key].as_str()?)))?;
    let (name, _) = find_tool(name, request)?;
    let arguments = match ARGUMENT_KEYS.iter().find_map(|key| call.get(key)) {
        // With a description or a schema it is the tool's definition, read back.
        Some(schema)
            if call.get("description").is_some()
                || (schema["type"] == "object" && schema["properties"].is_object()) =>
        {
            return None;
        }
        Some(Value::String(text)) => parse_arguments(text).ok()?.pop()?,
        Some(Value::Null) => json!({}),
        Some(arguments) => arguments.as_object()?.clone().into(),
        None if wrapped => call
            .as_object()?
            .iter()
            .filter(|(key, _)| key != name_key)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        None => return None,
    };
    Some(ToolCall::new("", name, arguments))
}

/// Mistral, Kimi and DeepSeek write the name and then JSON; GLM writes the name and then pairs of tags.
fn name_first<'t>(text: &'t str, request: Request<'_>) -> Parsed<'t> {
    let end = text.find(|c: char| c.is_whitespace() || "<[{(".contains(c))?;
    let (name, tool) = find_tool(text[..end].split(':').next()?, request)?;
    let mut rest = text[end..].trim_start();
    if rest.starts_with("[CALL_ID]") {
        rest = &rest[rest.find("[ARGS]")?..];
    }
    rest = SEPARATORS.iter().find_map(|separator| rest.strip_prefix(separator)).unwrap_or(rest).trim_start();
    if rest.starts_with('{') {
        return json_arguments(name, rest);
    }
    let mut arguments = Map::new();
    while let Some(pair) = rest.strip_prefix("<arg_key>") {
        let parts = pair.split_once("</arg_key>").and_then(|(key, rest)| {
            Some((key.trim(), rest.trim_start().strip_prefix("<arg_value>")?.split_once("</arg_value>")?))
        });
        let Some((key, (value, after))) = parts else { return unreadable(&name, &JsonError::Truncated, pair) };
        arguments.insert(key.to_owned(), typed(value, key, &tool));
        rest = after.trim_start();
    }
    match rest.starts_with("</tool_call>") {
        true => Some((vec![ToolCall::new("", name, arguments.into())], rest)),
        false => unreadable(&name, &JsonError::Truncated, rest).filter(|_| !arguments.is_empty()),
    }
}

/// `NAME{key:<|"|>text<|"|>,other:3}`, which is loose JSON once its strings are quoted.
fn gemma_call<'t>(text: &'t str, request: Request<'_>) -> Parsed<'t> {
    let (name, mut rest) = text.split_at(text.find('{')?);
    let (name, _) = find_tool(name, request)?;
    let mut json = String::new();
    let after = loop {
        let Some(at) = rest.find('<') else {
            json.push_str(rest);
            break "";
        };
        json.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some((quote, inside)) = GEMMA_QUOTES.iter().find_map(|quote| Some((quote, rest.strip_prefix(quote)?))) {
            let Some((string, more)) = inside.split_once(quote) else {
                return unreadable(&name, &JsonError::Truncated, "");
            };
            json.push_str(&Value::from(string).to_string());
            rest = more;
        } else if ["<tool_call|>", "<end_function_call>"].iter().any(|end| rest.starts_with(end)) {
            break rest;
        } else {
            json.push('<');
            rest = &rest[1..];
        }
    };
    let call = loose_json::whole(&json).map_or_else(|flaw| faulty(&name, &flaw), |it| ToolCall::new("", &name, it));
    Some((vec![call], after))
}

fn json_arguments(name: String, text: &str) -> Parsed<'_> {
    match loose_json::prefix(text) {
        Ok((arguments, rest)) => Some((vec![ToolCall::new("", name, arguments)], rest)),
        Err(flaw) => unreadable(&name, &flaw, text),
    }
}

/// Qwen3-Coder's `<function=NAME><parameter=KEY>…`, its `<invoke name=…>` twin, and Llama's `<function=NAME>{…}`.
fn named_tag<'t>(text: &'t str, close: &str, parameter: &str, request: Request<'_>) -> Parsed<'t> {
    // DeepSeek adds an attribute after the name.
    let label = |text: &'t str| {
        let (label, rest) = text.split_once('>')?;
        Some((label.trim().split(['"', '\'']).find(|word| !word.is_empty()).unwrap_or_default(), rest))
    };
    let (name, rest) = label(text)?;
    let (name, tool) = find_tool(name, request)?;
    let mut rest = rest.trim_start();
    if rest.starts_with('{') {
        return json_arguments(name, rest);
    }
    let mut arguments = Map::new();
    while let Some(tag) = rest.strip_prefix(parameter) {
        let value = label(tag).and_then(|(key, inside)| Some((key, parameter_value(inside, close, parameter)?)));
        let Some((key, (value, after))) = value else { return unreadable(&name, &JsonError::Truncated, tag) };
        // One line break on each side belongs to the tags.
        let value = value.strip_prefix('\n').unwrap_or(value);
        arguments.insert(key.to_owned(), typed(value.strip_suffix('\n').unwrap_or(value), key, &tool));
        rest = after.trim_start();
    }
    match rest.starts_with(close) || rest.starts_with("</tool_call>") {
        true => Some((vec![ToolCall::new("", name, arguments.into())], rest)),
        false => unreadable(&name, &JsonError::Truncated, rest).filter(|_| !arguments.is_empty()),
    }
}

/// A value ends at the end tag that the next parameter or the call's end follows, so it may hold that tag itself.
/// Without one it ends where the next parameter or the call's end begins a line.
fn parameter_value<'t>(text: &'t str, close: &str, parameter: &str) -> Option<(&'t str, &'t str)> {
    let end = format!("</{}>", parameter[1..].trim_end_matches('=').trim_end_matches(" name"));
    let goes_on = |rest: &str| [parameter, close, "</tool_call>"].iter().any(|next| rest.starts_with(next));
    text.match_indices('<').find_map(|(at, _)| match text[at..].strip_prefix(end.as_str()) {
        Some(rest) => (goes_on(rest.trim_start()) || rest.trim().is_empty()).then_some((&text[..at], rest)),
        None => (text[..at].ends_with('\n') && goes_on(&text[at..])).then(|| text.split_at(at)),
    })
}

/// Tags hold only text, so the schema says whether it stands for something else.
fn typed(text: &str, key: &str, tool: &ToolSpec) -> Value {
    match tool.parameters["properties"][key]["type"].as_str() {
        Some("array" | "object" | "integer" | "number" | "boolean") => {
            loose_json::whole(text).unwrap_or_else(|_| text.into())
        }
        _ => text.into(),
    }
}
