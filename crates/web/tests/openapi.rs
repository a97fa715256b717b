//! `openapi.json` is made from the types, and kept as a file so that the program need not carry the generator.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use agent_core::{Command, Event};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

fn body(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties})
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// `request` is the schema of its body, if it has one.
fn operation(id: &str, summary: &str, request: Option<Value>, status: &str, response: Value) -> Value {
    let refusal = json!({"$ref": "#/components/responses/Refusal"});
    let mut operation =
        json!({"operationId": id, "summary": summary, "responses": {status: response, "default": refusal}});
    if let Some(schema) = request {
        operation["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": schema}}});
    }
    operation
}

fn session() -> Value {
    object(
        &["id", "folder", "title", "state", "working", "step", "verdict", "time", "tokens", "cost"],
        json!({
            "id": text("Its id."),
            "folder": text("The folder that it works in."),
            "title": text("What the user named it, or the first line of its first message. Empty before that."),
            "state": {
                "enum": ["running", "waiting", "interrupted", "done"],
                "description": "`running`: a process has it open. `waiting`: it needs an answer. `interrupted`: its process died during a turn.",
            },
            "working": {"type": "boolean", "description": "It is in the middle of a turn."},
            "step": text("The newest call of that turn. May be empty."),
            "verdict": text("The verdict of the last turn that changed or checked anything, for people. May be empty."),
            "time": {"type": "integer", "description": "When it was last at work, in milliseconds since the Unix epoch."},
            "tokens": {"type": "integer", "description": "Input and output tokens, with its workers'."},
            "cost": {"type": "number", "description": "In US dollars, as far as prices are known."},
        }),
    )
}

fn paths(command: Value, event: Value) -> Value {
    let id = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}]);
    let sessions = json!({"type": "array", "items": {"$ref": "#/components/schemas/Session"}});
    let mut list = operation(
        "listSessions",
        "List the sessions of all folders",
        None,
        "200",
        body("Those that need an answer come first.", sessions),
    );
    list["parameters"] = json!([{"name": "search", "in": "query", "schema": text("Words that its messages and answers must all have.")}]);

    let mut new = object(
        &["folder"],
        json!({
            "folder": text("A folder in or below one of `web.roots`. A relative path starts at the first of them."),
            "worktree": {"type": "boolean", "default": false, "description": "Work in a private copy of it."},
        }),
    );
    new["additionalProperties"] = false.into();
    let started = body("It is saved with its first message.", object(&["id"], json!({"id": text("Its id.")})));

    let stream = json!({
        "description": "The history, `\"caught_up\"`, and then what happens. Each event's `data` is one `Event` as JSON. Skip those that you do not know.",
        "content": {"text/event-stream": {"schema": event}},
    });
    let mut events =
        operation("readEvents", "Read a session's events, resuming it if it is not running", None, "200", stream);
    events["parameters"] = json!([{"name": "Last-Event-ID", "in": "header", "schema": text("Go on after the event with this id. If the server cannot, it begins with `opened`.")}]);

    let accepted = body("The session has it. What comes of it is in the events.", json!({"type": "object"}));
    let stopped = body("It has ended.", object(&["wasRunning"], json!({"wasRunning": {"type": "boolean"}})));
    let credentials = object(
        &["name", "password"],
        json!({"name": text("One of `web.users`."), "password": text("Their password.")}),
    );
    let token = body("It lasts 30 days.", object(&["token"], json!({"token": text("The bearer token.")})));
    let mut login =
        operation("logIn", "Get a token from a server that wants passwords", Some(credentials), "200", token);
    login["security"] = json!([]);

    json!({
        "/api/sessions": {"get": list, "post": operation("startSession", "Start a session", Some(new), "200", started)},
        "/api/sessions/{id}/commands": {
            "parameters": id,
            "post": operation("sendCommand", "Give a session one command, resuming it if it is not running", Some(command), "202", accepted),
        },
        "/api/sessions/{id}/events": {"parameters": id, "get": events},
        "/api/sessions/{id}/stop": {
            "parameters": id,
            "post": operation("stopSession", "End a session with its turn and its commands", None, "200", stopped),
        },
        "/api/login": {"post": login},
        "/api/openapi.json": {"get": operation("describe", "Get this description", None, "200", body("OpenAPI 3.1.", json!({"type": "object"})))},
    })
}

fn description() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let paths = paths(generator.subschema_for::<Command>().into(), generator.subschema_for::<Event>().into());
    let mut schemas = generator.take_definitions(true);
    schemas.insert("Session".into(), session());
    let refusal =
        body("It was not carried out.", object(&["error"], json!({"error": text("The cause and the way out.")})));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "cxagent", "version": "1", "description": "The sessions of one cxagent. Later versions only add routes, fields, commands and events."},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Refusal": refusal},
            "schemas": schemas,
        },
    })
}

#[test]
fn the_description_is_that_of_the_types() {
    let (file, fresh) = (concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json"), format!("{}\n", description()));
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(file, &fresh).unwrap();
    }
    let is_fresh = std::fs::read_to_string(file).unwrap() == fresh;
    assert!(is_fresh, "run: UPDATE_OPENAPI=1 cargo test --workspace --test openapi");
}
