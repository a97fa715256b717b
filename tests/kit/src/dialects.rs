//! A scripted reply as the stream of each API. `n` counts requests, and makes ids unique.

use serde_json::{Value, json};

use crate::Reply;

pub(crate) type Dialect = fn(&Reply, usize, u64) -> Vec<String>;
const OUTPUT_TOKENS: u64 = 10;

pub(crate) fn for_path(path: &str) -> Option<Dialect> {
    let all: [(&str, Dialect); 5] = [
        ("/chat/completions", chat),
        ("/responses", responses),
        ("/messages", messages),
        (":streamRawPredict", messages),
        ("/api/chat", ollama),
    ];
    all.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, dialect)| dialect)
}

fn named(event: Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
}

fn chat(reply: &Reply, n: usize, input: u64) -> Vec<String> {
    let chunk = |delta: Value, finish: Option<&str>| {
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
    };
    let mut events = vec![chunk(json!({"role": "assistant", "reasoning_content": reply.reasoning}), None)];
    events.extend(reply.pieces().map(|piece| chunk(json!({"content": piece}), None)));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": index, "id": format!("call_{n}_{index}"), "type": "function", "function": function});
        events.push(chunk(json!({"tool_calls": [call]}), None));
    }
    let finish = if reply.calls.is_empty() { "stop" } else { "tool_calls" };
    let usage = json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": OUTPUT_TOKENS}});
    events.push(format!("{}data: {usage}\n\ndata: [DONE]\n\n", chunk(json!({}), Some(finish))));
    events
}

fn responses(reply: &Reply, n: usize, input: u64) -> Vec<String> {
    let mut events = vec![named(json!({"type": "response.created", "response": {"id": format!("resp_{n}")}}))];
    let mut output = Vec::new();
    let mut add = |start: Value, kind: &str, deltas: Vec<String>, done: Value| {
        let (index, id) = (output.len(), &start["id"]);
        events.push(named(json!({"type": "response.output_item.added", "output_index": index, "item": start})));
        let delta = |delta| named(json!({"type": kind, "output_index": index, "item_id": id, "delta": delta}));
        events.extend(deltas.into_iter().map(delta));
        events.push(named(json!({"type": "response.output_item.done", "output_index": index, "item": done})));
        output.push(done);
    };
    if !reply.text.is_empty() {
        let item =
            |content| json!({"type": "message", "id": format!("msg_{n}"), "role": "assistant", "content": content});
        let whole = item(json!([{"type": "output_text", "text": reply.text}]));
        add(item(json!([])), "response.output_text.delta", reply.pieces().collect(), whole);
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let (id, call_id, arguments) = (format!("fc_{n}_{index}"), format!("call_{n}_{index}"), arguments.to_string());
        let item = |text: &str| json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": text});
        add(item(""), "response.function_call_arguments.delta", vec![arguments.clone()], item(&arguments));
    }
    let usage = json!({"input_tokens": input, "output_tokens": OUTPUT_TOKENS});
    let response = json!({"status": "completed", "output": output, "usage": usage});
    events.push(named(json!({"type": "response.completed", "response": response})));
    events
}

fn messages(reply: &Reply, n: usize, input: u64) -> Vec<String> {
    let mut blocks = Vec::new();
    if !reply.text.is_empty() {
        let deltas: Vec<_> = reply.pieces().map(|piece| json!({"type": "text_delta", "text": piece})).collect();
        blocks.push((json!({"type": "text", "text": ""}), deltas));
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let start = json!({"type": "tool_use", "id": format!("toolu_{n}_{index}"), "name": name, "input": {}});
        blocks.push((start, vec![json!({"type": "input_json_delta", "partial_json": arguments.to_string()})]));
    }
    let message = json!({"role": "assistant", "content": [], "usage": {"input_tokens": input, "output_tokens": 1}});
    let mut events = vec![named(json!({"type": "message_start", "message": message}))];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(named(json!({"type": "content_block_start", "index": index, "content_block": start})));
        events.extend(
            deltas.iter().map(|delta| named(json!({"type": "content_block_delta", "index": index, "delta": delta}))),
        );
        events.push(named(json!({"type": "content_block_stop", "index": index})));
    }
    let delta = json!({"stop_reason": if reply.calls.is_empty() { "end_turn" } else { "tool_use" }});
    let last = named(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}));
    events.push(last + &named(json!({"type": "message_stop"})));
    events
}

fn ollama(reply: &Reply, _: usize, input: u64) -> Vec<String> {
    let line = |message: Value| format!("{}\n", json!({"message": message, "done": false}));
    let mut lines: Vec<_> = reply.pieces().map(|piece| line(json!({"role": "assistant", "content": piece}))).collect();
    for (name, arguments) in &reply.calls {
        let calls = json!([{"function": {"name": name, "arguments": arguments}}]);
        lines.push(line(json!({"role": "assistant", "content": "", "tool_calls": calls})));
    }
    let done = json!({"done": true, "done_reason": "stop", "prompt_eval_count": input, "eval_count": OUTPUT_TOKENS});
    lines.push(format!("{done}\n"));
    lines
}
