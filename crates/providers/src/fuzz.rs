//! Seeded fuzz tests of all that reads a server's bytes or a model's text.

use std::sync::Mutex;

use agent_core::{Delta, Message, Part, Reply, Request, StopReason, ToolSpec, lock};
use cxagent_testkit::fuzz::Fuzz;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::http::{Address, Frame, Frames, without_credentials};
use crate::prompt::Prompt;
use crate::quirks::Quirks;
use crate::reply::{Draft, loose_json};
use crate::{Kind, dialect};

const JSON_TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    ":",
    ",",
    "null",
    "true",
    "-1",
    "1e999",
    "18446744073709551615",
    "\\u",
    "\\ud83d",
    "{}",
];
const JSON_NESTING: &[(&str, &str)] = &[("[", "]"), ("{\"a\":", "}")];

fn with_request<T>(parameters: Value, work: impl FnOnce(Request<'_>) -> T) -> T {
    let (tools, messages) = ([ToolSpec::new("write_file", "Writes.", parameters)], [Message::user("Go.")]);
    let mut request = Request::new("", &messages);
    request.tools = &tools;
    work(request)
}

fn finished(draft: Draft<'_>) -> Reply {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}, "n": {"type": "integer"}}});
    let reply = with_request(schema, |request| draft.finish(request, "issuer"));
    let calls = reply.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None });
    for call in calls {
        assert!(call.arguments.is_object(), "{call:?} could not be sent back");
        assert!(reply.stop == StopReason::Finished || call.fault.is_some(), "{call:?} would run, though it was cut");
    }
    reply
}

fn read_stream(kind: Kind, body: &[u8], chunk: usize) -> Result<Reply, Failure> {
    let (mut frames, mut ready, mut draft) = (Frames::default(), Vec::new(), Draft::new(&|_| {}));
    body.chunks(chunk).try_for_each(|bytes| frames.push(bytes, &mut ready))?;
    frames.finish(&mut ready)?;
    for frame in ready {
        match frame {
            Frame::Event(event) => dialect::read(kind, &event, &mut draft)?,
            Frame::Done => draft.close(),
        }
    }
    Ok(finished(draft))
}

#[test]
fn a_damaged_stream_reads_alike_in_any_chunks() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded");
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let tokens = [JSON_TOKENS, &["data: ", "event: error\n", "\n\n", "\r", "[DONE]", "\"index\":7,", "\"id\":\"x\","]];
    for (kind, prefix) in [
        (Kind::OpenAiCompatible, "llama-chat"),
        (Kind::OpenAiResponses, "llama-responses"),
        (Kind::Anthropic, "llama-messages"),
        (Kind::Ollama, "ollama-chat"),
    ] {
        let ours = files.iter().filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix));
        let fuzz = Fuzz::new(ours.map(|path| std::fs::read(path).unwrap()));
        fuzz.tokens(&tokens.concat()).nesting(JSON_NESTING).rounds(150).bytes_with(|body, random| {
            assert_eq!(read_stream(kind, body, random.usize(1..200)), read_stream(kind, body, usize::MAX));
        });
    }
}

#[test]
fn text_is_read_alike_however_it_streams_and_none_is_invented() {
    let samples = [
        "<think>So.</think>I will.\n<tool_call>{\"name\": \"write_file\", \"arguments\": {\"path\": \"a\"}}</tool_call>",
        "<function=write_file>\n<parameter=n>\n2\n</parameter>\n</function>",
        "<tool_call>write_file\n<arg_key>path</arg_key><arg_value>é</arg_value></tool_call>",
        "[TOOL_CALLS]write_file[CALL_ID]1[ARGS]{'path': 'a',}",
        "```json\n[{\"name\": \"write_file\", \"parameters\": \"{}\"}]\n```",
        "See `<tool_call>`:\n> [quote]\n~~~\n<function=x>\n~~~",
    ];
    let tokens =
        [JSON_TOKENS, &["<tool_call>", "</tool_call>", "<｜tool▁sep｜>", "</think>", "```", "\n", "<", "</parameter>"]];
    Fuzz::new(samples).tokens(&tokens.concat()).nesting(JSON_NESTING).rounds(600).text_with(|text, random| {
        let shown = Mutex::new(String::new());
        let show = |delta| {
            if let Delta::Text(more) = delta {
                lock(&shown).push_str(&more);
            }
        };
        let (mut whole, mut streamed) = (Draft::new(&|_| {}), Draft::new(&show));
        whole.text(text);
        let characters: Vec<_> = text.chars().collect();
        let piece = random.usize(1..9) + characters.len() / 200;
        characters.chunks(piece).for_each(|piece| streamed.text(&String::from_iter(piece)));
        assert_eq!(finished(streamed), finished(whole));
        assert!(text.contains(&*lock(&shown)));
    });
}

#[test]
fn loose_json_agrees_with_strict_json_and_never_completes_a_cut_object() {
    let samples = [r#"{"a": [1, -2.5e3, true, null, "\ud83d\ude00\n\"é"], "b": {}}"#, "{a: 'b', /* c */ d: [None,],}"];
    let mut valid = 0;
    Fuzz::new(samples).tokens(JSON_TOKENS).nesting(JSON_NESTING).rounds(5000).text_with(|text, random| {
        let loose = loose_json::whole(text);
        let Ok(strict) = serde_json::from_str::<Value>(text) else { return };
        valid += 1;
        assert!(loose == Ok(strict.clone()) || text.matches(['[', '{']).count() > 64, "{loose:?}");
        let (text, cut) = (text.trim(), random.usize(..text.trim().len()));
        assert!(!strict.is_object() || loose_json::whole(&text[..text.floor_char_boundary(cut)]).is_err());
    });
    assert!(valid >= 40, "only {valid} texts were JSON");
}

#[test]
fn any_schema_goes_out_as_an_object_with_properties() {
    let samples = [
        r##"{"$defs": {"n": {"type": "array", "items": {"$ref": "#/$defs/n"}}}, "properties": {"a": {"$ref": "#"}}}"##,
        r#"{"anyOf": [{"properties": {"a": {"type": ["null", "string"], "maxLength": 9999}}}, true], "enum": [1]}"#,
    ];
    let tokens = [JSON_TOKENS, &["\"$ref\":\"#\",", "\"properties\":", "\"type\":", "\"items\":"]];
    let mut objects = 0;
    Fuzz::new(samples).tokens(&tokens.concat()).rounds(3000).text(|text| {
        let schema = loose_json::whole(text).unwrap_or_default();
        objects += usize::from(schema.is_object());
        with_request(schema, |request| {
            let quirks = Quirks::default();
            let sent = &Prompt::new(request, &quirks).tools[0].parameters;
            assert!(sent["type"] == "object" && sent["properties"].is_object(), "{sent}");
        });
    });
    assert!(objects >= 100, "only {objects} texts were schemas");
}

#[test]
fn any_refusal_is_explained_in_printable_words() {
    let samples = [
        r#"{"error": {"code": 400, "message": "prompt is too long: 9,000 tokens > 8192 maximum", "n_ctx": 8192}}"#,
        r#"[{"error": {"metadata": {"raw": "maximum context length is 4096"}}}]"#,
        "<html><title>502 Bad Gateway</title>",
    ];
    Fuzz::new(samples).tokens(JSON_TOKENS).nesting(JSON_NESTING).text_with(|body, random| {
        let words = Failure::from_response(random.u16(400..600), body, None).explain("server", str::to_owned);
        assert!(words.chars().count() < 1000 && !words.contains(|c: char| c.is_control() && c != '\n'), "{words}");
    });
}

#[test]
fn an_address_is_never_shown_with_its_password() {
    let samples = ["http://localhost:8080/v1/", "https://[::1]/api/chat?a=b#c", "a.test/v1beta/models"];
    Fuzz::new(samples).tokens(&["/", ":", "@", "?", "#", "%", "/v1", "://"]).text(|text| {
        let address = format!("http://user:hunter22@{}", text.split_once("://").map_or(text, |(_, rest)| rest));
        let shown = Address::parse(&address).map_or_else(|error| error.to_string(), |it| it.shown() + &it.identity());
        assert!(!(shown + &without_credentials(&address)).contains("hunter22"));
    });
}
