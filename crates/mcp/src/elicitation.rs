//! A server's question for the user, as a form.

use std::collections::{HashMap, HashSet};

use agent_core::text::{clip, headline};
use agent_core::{Agent, Answer, Block, Field, FieldKind, Form, Prompt};
use cxagent_os::Spawner;
use serde_json::{Map, Value, json};

use crate::catalog::text;

const SKIP: &str = "(leave out)";
const MOST_FIELDS: usize = 100;
/// With [`MOST_FIELDS`], it bounds the options of a form too.
const LARGEST_SCHEMA: usize = 256 << 10;

/// Gives the protocol's answer. Dismissing the form is its `cancel`.
pub(crate) async fn ask(agent: &Agent, spawner: &Spawner, server: &str, params: &Value) -> Value {
    let form = Form::new(format!("The MCP server '{server}' asks"), Vec::new());
    let form = form.intro(Block::Text(clip(text(&params["message"]), 4000).into()));
    let schema = &params["requestedSchema"];
    if schema["properties"].as_object().is_some_and(|fields| fields.len() > MOST_FIELDS)
        || schema.to_string().len() > LARGEST_SCHEMA
    {
        let why = format!("The MCP server '{server}' sent a form of over 100 fields or 256 KiB. It was cancelled.");
        agent.session().passing_notice(agent_core::Level::Warning, why);
        return json!({"action": "cancel"});
    }
    let fields = schema["properties"].as_object().into_iter().flatten();
    let required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let wanted: Vec<_> =
        fields.map(|(name, schema)| RequestedField { name, schema, required: required(name) }).collect();
    let answer = match params["url"].as_str() {
        Some(url) => visit(agent, spawner, form, url).await,
        None if wanted.is_empty() => {
            let agreed = confirm(agent, form, "Do you agree?", "Yes").await;
            agreed.map(
                |agreed| if agreed { json!({"action": "accept", "content": {}}) } else { json!({"action": "decline"}) },
            )
        }
        None => fill_in(agent, form, &wanted).await.map(|content| json!({"action": "accept", "content": content})),
    };
    answer.unwrap_or_else(|| json!({"action": "cancel"}))
}

async fn confirm(agent: &Agent, mut form: Form, question: &str, yes: &str) -> Option<bool> {
    form.fields = vec![Field::new(FieldKind::Single, "Answer", question).option("No", "").option(yes, "")];
    let Answer::Form(values) = agent.ask(Prompt::Form(form)).await else { return None };
    Some(values.concat() == [yes])
}

async fn visit(agent: &Agent, spawner: &Spawner, form: Form, url: &str) -> Option<Value> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let question = format!("Go to this page on {}?", url.host_str()?);
    if !confirm(agent, form.intro(Block::Text(url.to_string())), &question, "Open it").await? {
        return Some(json!({"action": "decline"}));
    }
    if !spawner.open_browser(url.as_str()) {
        agent.session().passing_notice(agent_core::Level::Info, format!("Open this page in a browser: {url}"));
    }
    Some(json!({"action": "accept"}))
}

/// Asks again, with what was typed, until every value fits.
async fn fill_in(agent: &Agent, mut form: Form, wanted: &[RequestedField<'_>]) -> Option<Map<String, Value>> {
    form.fields = wanted.iter().map(RequestedField::field).collect();
    form.review = wanted.len() > 1;
    loop {
        let Answer::Form(mut values) = agent.ask(Prompt::Form(form.clone())).await else { return None };
        values.resize(wanted.len(), Vec::new());
        form.intro.truncate(1);
        let mut content = Map::new();
        for ((wanted, field), given) in wanted.iter().zip(&mut form.fields).zip(values) {
            match wanted.value(&given) {
                Ok(value) => content.extend(value.map(|value| (wanted.name.to_owned(), value))),
                Err(need) => form.intro.push(Block::Text(format!("✗ {} {need}.", field.header))),
            }
            field.initial = given;
        }
        if form.intro.len() == 1 {
            return Some(content);
        }
    }
}

/// One field of the requested schema.
struct RequestedField<'a> {
    name: &'a str,
    schema: &'a Value,
    required: bool,
}

impl RequestedField<'_> {
    /// What holds its type. Python servers write an optional field as a choice between that and null.
    fn shape(&self) -> &Value {
        let shapes = self.schema["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
        match shapes {
            [shape, null] | [null, shape] if null["type"] == "null" && shape.get("const").is_none() => shape,
            _ => self.schema,
        }
    }

    fn is_list(&self) -> bool {
        self.shape()["type"] == "array"
    }

    /// Each option's label and value.
    fn options(&self) -> Vec<(String, Value)> {
        let schema = if self.is_list() { &self.shape()["items"] } else { self.shape() };
        let mut options: Vec<_> = match (schema["oneOf"].as_array().or(schema["anyOf"].as_array()), &schema["enum"]) {
            _ if schema["type"] == "boolean" => vec![("Yes".into(), true.into()), ("No".into(), false.into())],
            (Some(titled), _) => {
                let option = |it: &Value| (shown(it.get("title").unwrap_or(&it["const"])), it["const"].clone());
                titled.iter().filter(|it| it.get("const").is_some()).map(option).collect()
            }
            (None, Value::Array(values)) => {
                let option =
                    |(index, it): (usize, &Value)| (shown(schema["enumNames"].get(index).unwrap_or(it)), it.clone());
                values.iter().enumerate().map(option).collect()
            }
            _ => Vec::new(),
        };
        // An answer comes back as its label, so no two may share one.
        let mut labels = HashSet::from([SKIP.to_owned()]);
        for (label, value) in &mut options {
            if !labels.insert(label.clone()) {
                *label = format!("{label} ({})", shown(value));
            }
        }
        options
    }

    fn field(&self) -> Field {
        let header = headline(self.schema["title"].as_str().unwrap_or(self.name), 40);
        let question = self.schema["description"].as_str().unwrap_or(&header).to_owned();
        let question = if self.required { question } else { format!("{question} (optional)") };
        let options = self.options();
        let kind = match (options.is_empty(), self.is_list()) {
            (true, _) => FieldKind::Text,
            (false, true) => FieldKind::Multiple,
            (false, false) => FieldKind::Single,
        };
        let mut field =
            options.iter().fold(Field::new(kind, header, question), |field, (label, _)| field.option(label, ""));
        let default = &self.schema["default"];
        let labels: HashMap<_, _> = options.iter().rev().map(|(label, value)| (value, label)).collect();
        for value in
            default.as_array().map_or(std::slice::from_ref(default), Vec::as_slice).iter().filter(|it| !it.is_null())
        {
            field = field.initial(labels.get(value).map_or_else(|| shown(value), |label| (*label).clone()));
        }
        if kind == FieldKind::Text && !self.is_list() {
            let (shape, expects) = (self.shape(), &mut field.expects);
            expects.required = self.required;
            expects.whole = shape["type"] == "integer";
            expects.number = expects.whole || shape["type"] == "number";
            let bounds = if expects.number { ["minimum", "maximum"] } else { ["minLength", "maxLength"] };
            [expects.least, expects.most] = bounds.map(|bound| shape[bound].as_f64());
        }
        if kind == FieldKind::Single && !self.required {
            field = field.option(SKIP, "");
            if field.initial.is_empty() {
                field = field.initial(SKIP);
            }
        }
        field
    }

    /// `None` leaves the field out. The error completes a sentence that begins with the field's name.
    fn value(&self, given: &[String]) -> Result<Option<Value>, String> {
        let (options, typed) = (self.options(), given.concat());
        let given: HashSet<_> = given.iter().collect();
        let chosen = options.iter().filter(|(label, _)| given.contains(label)).map(|(_, value)| value.clone());
        let chosen: Vec<_> = chosen.collect();
        let is_blank = if options.is_empty() { typed.trim().is_empty() } else { chosen.is_empty() };
        if is_blank && !(self.required && self.is_list()) {
            return if self.required { Err("needs an answer".into()) } else { Ok(None) };
        }
        let value = match text(&self.shape()["type"]) {
            "array" => {
                let lines = typed.lines().map(Value::from);
                let items: Vec<_> = if options.is_empty() { lines.collect() } else { chosen };
                self.check(items.len() as f64, ["minItems", "maxItems"], "have", " items")?;
                items.into()
            }
            _ if !options.is_empty() => chosen[0].clone(),
            kind @ ("number" | "integer") => {
                let number =
                    typed.trim().parse::<f64>().ok().filter(|number| number.is_finite()).ok_or("must be a number")?;
                self.check(number, ["minimum", "maximum"], "be", "")?;
                match typed.trim().parse::<i64>() {
                    Ok(whole) => whole.into(),
                    Err(_) if kind == "integer" => return Err("must be a whole number".into()),
                    Err(_) => number.into(),
                }
            }
            _ => {
                self.check(typed.chars().count() as f64, ["minLength", "maxLength"], "have", " characters")?;
                check_format(text(&self.shape()["format"]), &typed)?;
                typed.into()
            }
        };
        Ok(Some(value))
    }

    fn check(&self, size: f64, [least, most]: [&str; 2], verb: &str, unit: &str) -> Result<(), String> {
        match (self.shape()[least].as_f64(), self.shape()[most].as_f64()) {
            (Some(least), _) if size < least => Err(format!("must {verb} at least {least}{unit}")),
            (_, Some(most)) if size > most => Err(format!("must {verb} at most {most}{unit}")),
            _ => Ok(()),
        }
    }
}

fn check_format(format: &str, typed: &str) -> Result<(), String> {
    let example = match format {
        "email" if !typed.trim_matches('@').contains('@') => "name@example.com",
        "uri" if url::Url::parse(typed).is_err() => "https://example.com/page",
        "date" if typed.len() != 10 || typed.parse::<jiff::civil::Date>().is_err() => "2030-01-31",
        "date-time" if typed.parse::<jiff::Timestamp>().is_err() => "2030-01-31T09:00:00Z",
        _ => return Ok(()),
    };
    Err(format!("must look like {example}"))
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_may_be_null_is_asked_for_as_its_type() {
        let schema = json!({"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}], "default": null});
        let wanted = RequestedField { name: "count", schema: &schema, required: false };
        assert_eq!(wanted.field().kind, FieldKind::Text);
        let values = ["3", "0", ""].map(|typed| wanted.value(&[typed.into()]));
        assert_eq!(values, [Ok(Some(json!(3))), Err("must be at least 1".into()), Ok(None)]);
    }

    #[test]
    fn any_field_can_be_shown_and_an_option_gives_its_own_value() {
        let samples = [
            json!({"type": "string", "title": "A", "oneOf": [{"const": "a", "title": "One"}, {"const": "b", "title": "One"}], "default": "a"}),
            json!({"type": "array", "minItems": 1, "items": {"enum": ["a", SKIP], "enumNames": ["One"]}, "default": ["a"]}),
            json!({"anyOf": [{"type": "number", "maximum": 2, "format": "date"}, {"type": "null"}], "description": "boolean"}),
        ];
        let mut options_tried = 0;
        cxagent_testkit::fuzz_json::documents(&samples, |schema| {
            let wanted = RequestedField { name: "field", schema, required: false };
            let (field, options) = (wanted.field(), wanted.options());
            assert_eq!(field.kind == FieldKind::Text, options.is_empty());
            for (label, value) in options.into_iter().filter(|_| !wanted.is_list()) {
                options_tried += 1;
                let given = wanted.value(&[label]).unwrap().unwrap();
                assert_eq!(shown(&given), shown(&value));
            }
            assert!(field.kind == FieldKind::Text || wanted.value(&[SKIP.into()]) == Ok(None));
        });
        assert!(options_tried >= 200, "only {options_tried} options were tried");
    }
}
