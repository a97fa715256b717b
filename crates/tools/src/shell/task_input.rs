//! `task_input`: typing into a job that has a terminal.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{
    CallContext, Detail, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, Typing, async_trait,
};
use serde_json::{Value, json};

use super::awaited::Awaited;
use super::job_tools::{named_job, report, wait_for_answer};
use super::jobs::Job;
use super::terminal::Terminal;
use crate::support::text;

const LONGEST_TEXT: usize = 64 << 10;
#[rustfmt::skip]
const KEYS: &[(&str, &str)] = &[
    ("Enter", "\n"), ("Tab", "\t"), ("Space", " "), ("Escape", "\x1b"), ("Backspace", "\x7f"), ("Delete", "\x1b[3~"),
    ("Up", "\x1b[A"), ("Down", "\x1b[B"), ("Right", "\x1b[C"), ("Left", "\x1b[D"), ("Home", "\x1b[H"), ("End", "\x1b[F"),
    ("PageUp", "\x1b[5~"), ("PageDown", "\x1b[6~"), ("F1", "\x1bOP"), ("F2", "\x1bOQ"), ("F3", "\x1bOR"),
    ("F4", "\x1bOS"), ("F5", "\x1b[15~"), ("F6", "\x1b[17~"), ("F7", "\x1b[18~"), ("F8", "\x1b[19~"),
    ("F9", "\x1b[20~"), ("F10", "\x1b[21~"),
];

pub(crate) struct TaskInput;

#[async_trait]
impl Tool for TaskInput {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {
            "task_id": {"type": "string"}, "text": {"type": "string"}, "enter": {"type": "boolean"},
            "keys": {"type": "array", "items": {"type": "string"}},
            "wait_for": {"type": "string"}, "timeout_seconds": {"type": "integer"},
        }});
        ToolSpec::new("task_input", include_str!("../descriptions/task_input.txt"), schema)
            .kind(ToolKind::Run)
            .also_takes(json!({"yield_time_ms": {"type": "integer"}, "max_output_tokens": {"type": "integer"}}))
            .aliases(&["write_stdin", "send_input", "send_keys"])
            .on_demand()
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let job = named_job(arguments, call)?;
        Awaited::from_arguments(arguments)?;
        let (_, typed) = what_to_type(&job, arguments)?;
        let visible = visible(&typed);
        let mut intent = Intent::new("Type", format!("{} · {}", job.id(), headline(&visible, 80)));
        if !typed.is_empty() {
            intent.preview = Some(Detail::Text(format!("Into {}:\n{visible}", headline(job.command(), 200))));
            let mut typing = Typing::default();
            typing.job = job.id().into();
            typing.command = job.command().into();
            typing.text = typed;
            typing.confined = job.running.is_confined();
            intent = intent.effect(Effect::Type(typing));
        }
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let job = named_job(&arguments, call)?;
        let (terminal, typed) = what_to_type(&job, &arguments)?;
        let _reporting = job.reporting();
        let awaited = Awaited::from_arguments(&arguments)?;
        awaited.iter().for_each(|awaited| job.running.search_for(awaited, typed.is_empty()));
        let line_ends = terminal.line_ends() + u64::from(typed.contains(['\n', '\r']));
        let printed = job.running.printed();
        terminal.type_text(&terminal.as_keys(&typed)).await?;
        wait_for_answer(&job, awaited.as_deref(), (printed, line_ends), &arguments, call).await;
        let mut output = report(&job, awaited.as_deref(), &arguments, call);
        // The same keys again and again, with the same answer, are a loop.
        output.polling &= typed.is_empty();
        Ok(output)
    }
}

fn what_to_type(job: &Job, arguments: &Value) -> Result<(Arc<Terminal>, String), ToolError> {
    let id = job.id();
    let Some(terminal) = job.running.terminal.clone() else {
        return Err(format!("{id} has no terminal to type into. Start its command again with tty set to true.").into());
    };
    let mut typed = text(arguments, "text").to_owned();
    let keys = arguments["keys"].as_array().map_or(&[][..], Vec::as_slice);
    let is_open_line = typed.ends_with(|c: char| !c.is_control()) && !typed.contains('\x1b');
    if arguments["enter"].as_bool().unwrap_or(is_open_line && keys.is_empty() && !terminal.is_full_screen())
        && !typed.ends_with(['\n', '\r'])
    {
        typed.push('\n');
    }
    for name in keys {
        typed += &key(name.as_str().unwrap_or_default())?;
    }
    match job.end() {
        _ if typed.is_empty() => {}
        Some(end) => return Err(format!("Nothing was typed: {id} {end}. task_output gives its last output.").into()),
        None if terminal.is_taken_over() => {
            return Err(format!(
                "Nothing was typed: the user has taken over {id}. You will be told when they are done."
            )
            .into());
        }
        None if typed.len() > LONGEST_TEXT => {
            return Err("At most 64 KiB can be typed at once. Put it in a file, and have the program read that.".into());
        }
        None => {}
    }
    Ok((terminal, typed))
}

fn key(name: &str) -> Result<String, ToolError> {
    let plain = name.to_lowercase().replace(['-', '+', '_', ' '], "");
    let plain = plain.trim_start_matches("arrow").replace("return", "enter").replace("control", "ctrl");
    let plain = if plain == "esc" { "escape" } else { &plain };
    if let Some((_, sent)) = KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(plain)) {
        return Ok((*sent).into());
    }
    let with_control = ["ctrl", "^"].iter().find_map(|prefix| plain.strip_prefix(prefix)).or(name.strip_prefix("C-"));
    match with_control.map(str::as_bytes) {
        Some([letter @ (b'A'..=b'_' | b'a'..=b'z')]) => Ok(char::from(letter & 0x1f).into()),
        _ if name.chars().count() == 1 => Ok(name.into()),
        _ => {
            let names: Vec<_> = KEYS.iter().map(|(name, _)| *name).collect();
            let name = headline(name, 40);
            Err(format!("`{name}` is no key. Use one character, Ctrl+C and the like, or: {}.", names.join(", ")).into())
        }
    }
}

/// With control characters as a terminal echoes them, so that the user sees all that would be typed.
fn visible(typed: &str) -> String {
    let spelt = |c: char| match c {
        '\n' | '\r' => "⏎\n".into(),
        _ if c.is_ascii_control() => format!("^{}", char::from(c as u8 ^ 0x40)),
        _ => c.to_string(),
    };
    typed.chars().map(spelt).collect::<String>().trim_end_matches('\n').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_taken_as_people_spell_them_and_shown_in_full() {
        let names = ["Ctrl+C", "ctrl-d", "C-c", "^Z", "ArrowUp", "page_down", "ESC", "Return", "q", "-"];
        let typed: String = names.iter().map(|name| key(name).unwrap()).collect();
        assert_eq!(visible(&typed), "^C^D^C^Z^[[A^[[6~^[⏎\nq-");
        assert!(key("Hyper").unwrap_err().to_string().contains("Backspace"));
    }
}
