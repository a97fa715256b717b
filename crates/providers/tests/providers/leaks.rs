//! Calls that arrive as text.

use agent_core::{Message, Part, Role, ToolResult};
use serde_json::json;

use crate::support::*;

const JSON: &str = r#"{"name": "read_file", "arguments": {"path": "a", "limit": 3}}"#;
const READ: &str = r#"read_file {"path":"a","limit":3}"#;

/// `@` stands for a call in JSON, `%` for its arguments.
fn written(form: &str) -> String {
    form.replace('@', JSON).replace('%', r#"{"path": "a", "limit": 3}"#)
}

#[tokio::test]
async fn every_form_is_recovered_and_its_markup_is_not_shown() {
    for (form, prose, count) in [
        ("<tool_call>\n@\n</tool_call>", "", 1),
        ("Let me look.\n<tool_call>@</tool_call>\n<tool_call>@</tool_call>", "Let me look.", 2),
        ("I'll check the format: <tool_call>@</tool_call>", "I'll check the format:", 1),
        ("I do not know yet.\n\n<tool_call>@</tool_call>", "I do not know yet.", 1),
        ("```rust\nlet a = 1;\n```\nNext, `a`.\n<tool_call>@</tool_call>", "```rust\nlet a = 1;\n```\nNext, `a`.", 1),
        ("Let me read an example file.\n<tool_call>@</tool_call>", "Let me read an example file.", 1),
        ("Now I can read it:\n<tool_call>@</tool_call>", "Now I can read it:", 1),
        ("<tool_call>[@, @]</tool_call>", "", 2),
        ("<tool_call>@", "", 1),
        ("<tool_call>\n```json\n@\n```\n</tool_call>", "", 1),
        ("<think>Hm.</think>\n<tool_call>@</tool_call><|im_end|>", "", 1),
        (
            "<tool_call>\n<function=read_file>\n<parameter=path>\na\n</parameter>\n<parameter=limit>\n3\n</parameter>\n</function>\n</tool_call>",
            "",
            1,
        ),
        (
            "Reading.\n<function=read_file>\n<parameter=path>\na\n<parameter=limit>\n3\n</function>\n</tool_call>",
            "Reading.",
            1,
        ),
        (
            "<function_calls><invoke name=\"read_file\"><parameter name=\"path\">a</parameter><parameter name=\"limit\">3</parameter></invoke></function_calls>",
            "",
            1,
        ),
        (
            "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value><arg_key>limit</arg_key><arg_value>3</arg_value>\n</tool_call>",
            "",
            1,
        ),
        ("[TOOL_CALLS] [@]", "", 1),
        ("[TOOL_CALLS]read_file[ARGS]%[TOOL_CALLS]read_file[CALL_ID]abc[ARGS]%", "", 2),
        ("<|python_tag|>{\"name\": \"read_file\", \"parameters\": %}<|eom_id|>", "", 1),
        ("<function=read_file>%</function>", "", 1),
        (
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>%<|tool_call_end|><|tool_calls_section_end|>",
            "",
            1,
        ),
        (
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file<｜tool▁sep｜>%<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
            "",
            1,
        ),
        ("@", "", 1),
        ("@\n@", "", 2),
        ("```json\n[@]\n```", "", 1),
        ("{\"type\": \"function\", \"function\": @}", "", 1),
        ("@\n</tool_call>", "", 1),
    ] {
        let wire = Wire::chat([spelt(&written(form), "stop")]);
        let reply = wire.reply().await;
        assert_eq!(calls(&reply), vec![READ; count], "{form}");
        assert_eq!((reply.text().as_str(), wire.streamed().trim()), (prose, prose), "{form}");
    }
}

#[tokio::test]
async fn a_call_may_lack_its_opening_tag_or_have_words_after_it() {
    for (form, prose) in
        [("Looking.\n@\n</tool_call>", "Looking."), ("<tool_call>@</tool_call>\nI will wait.", "I will wait.")]
    {
        let reply = Wire::chat([spelt(&written(form), "stop")]).reply().await;
        assert_eq!((calls(&reply), reply.text()), (vec![READ.to_owned()], prose.to_owned()), "{form}");
    }
}

#[tokio::test]
async fn what_is_only_quoted_stays_text() {
    for form in [
        "Write this:\n```xml\n<tool_call>\n@\n</tool_call>\n```",
        "```\n<tool_call>@</tool_call>\n```",
        "~~~\n<tool_call>@</tool_call>",
        "````\n```\n<tool_call>@</tool_call>",
        "Use `<tool_call>@</tool_call>`",
        "> <tool_call>@</tool_call>",
        "So:\n\n    <tool_call>@</tool_call>",
        "A model sends <tool_call>@</tool_call> and the server parses it.",
        "<tool_call>@</tool_call> is the Hermes form.",
        "Here it is:\n<tool_call>@</tool_call>\nThat is all there is to it.",
        "For example:\n<tool_call>\n@\n</tool_call>",
        "For example:\n<tool_call>@</tool_call>\n<tool_call>@</tool_call>",
        "Let me show you an example:\n<tool_call>@</tool_call>",
        "A call looks like this.\n<tool_call>@</tool_call>",
        "You could write\n<tool_call><function=read_file><parameter=path>a</parameter></function></tool_call>",
        "The body is:\n```json\n@\n```",
        "The body is @",
        "@ is what it takes.",
        "{\"name\": \"read_file\", \"version\": \"1.0\"}",
        "{\"name\": \"read_file\", \"description\": \"Reads.\", \"parameters\": {\"type\": \"object\"}}",
        "a < b, c[0] and <tool",
    ] {
        let wire = Wire::chat([spelt(&written(form), "stop")]);
        let reply = wire.reply().await;
        assert_eq!((calls(&reply), reply.text(), wire.streamed()), (vec![], written(form), written(form)), "{form}");
    }
}

#[tokio::test]
async fn a_call_copied_from_a_result_or_made_without_tools_is_not_run() {
    let markup = written("<tool_call>@</tool_call>");
    let mut wire = Wire::chat([spelt(&markup, "stop")]);
    let mut history = answered(vec![read_call("x")]);
    history[2] = Message::new(Role::Tool, vec![Part::Result(ToolResult::new("x", format!("1 {markup}\n")))]);
    assert_eq!(wire.send(&history).await.unwrap().text(), markup);
    wire.tools.clear();
    assert_eq!(wire.reply().await.text(), markup);
}

#[tokio::test]
async fn a_call_in_the_reasoning_counts_only_as_its_last_word() {
    let thinking = |form: &str, content: &str| {
        Wire::chat([chat([json!({ "reasoning_content": written(form), "content": content })], "stop")])
    };
    let reply = thinking("I need it.\n<tool_call>@</tool_call>", "\n").reply().await;
    assert_eq!((calls(&reply), thoughts(&reply)), (vec![READ.to_owned()], "I need it.".to_owned()));
    assert!(calls(&thinking("<tool_call>@</tool_call>", "No need.").reply().await).is_empty());
    assert!(calls(&thinking("<tool_call>@</tool_call>\nNo, better not.", "").reply().await).is_empty());
}

#[tokio::test]
async fn values_keep_their_bytes_and_unfinished_calls_are_not_run() {
    for (text, finish, expected) in [
        (
            "<function=write_file>\n<parameter=content>\n  [1] </parameter> `x\n\n</parameter>\n</function>",
            "stop",
            r#"write_file {"content":"  [1] </parameter> `x\n"}"#,
        ),
        (
            r#"<tool_call>{"name":"write_file","arguments":{"content":"</tool_call>"}}</tool_call>"#,
            "stop",
            r#"write_file {"content":"</tool_call>"}"#,
        ),
        (r#"<tool_call>{"name":"on_demand"}</tool_call>"#, "stop", "on_demand {}"),
        (r#"<tool_call>{"name":"write_file","arguments":{"content":"half"#, "length", "write_file !output limit"),
        (r#"<tool_call>{"name":"write_file","arguments":{"content":"half"#, "stop", "write_file !before their end"),
        ("<function=write_file><parameter=content>half", "stop", "write_file !before their end"),
        ("<function=write_file><parameter=path>a</parameter>", "stop", "write_file !before their end"),
        (
            r#"<tool_call>{"name":"write_file","arguments":{"content":"a"b"}}</tool_call>"#,
            "stop",
            "write_file !not valid JSON",
        ),
    ] {
        assert_eq!(calls(&Wire::chat([spelt(text, finish)]).reply().await), [expected], "{text}");
    }
}

#[tokio::test]
async fn any_jumble_of_markup_reads_alike_whole_and_in_pieces() {
    const PIECES: &[&str] = &[
        "<tool_call>",
        "</tool_call>",
        "<function=read_file>",
        "</function>",
        "<parameter=path>",
        "</parameter>",
        "<think>",
        "</think>",
        "[TOOL_CALLS]",
        "read_file",
        "<arg_key>",
        "```",
        "`",
        "\n",
        " ",
        "{",
        "}",
        "[",
        "\"",
        "\\u",
        "é",
        "漢",
        JSON,
    ];
    let mut random = fastrand::Rng::with_seed(6);
    let texts: Vec<String> =
        (0..150).map(|_| (0..random.usize(1..9)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()).collect();
    let next = std::sync::Arc::new(std::sync::Mutex::new(body("")));
    let served = next.clone();
    let wire = Wire::answering(cxagent_providers::Kind::OpenAiCompatible, move |_| served.lock().unwrap().clone());
    let read = async |response| {
        *next.lock().unwrap() = response;
        wire.send(&[Message::user("Go.")]).await
    };
    for text in &texts {
        let whole = read(chat([json!({ "content": text })], "stop")).await;
        assert_eq!(whole, read(spelt(text, "stop")).await, "{text}");
    }
}
