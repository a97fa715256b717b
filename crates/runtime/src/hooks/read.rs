//! Reading the `hooks` of a file.

use std::path::Path;
use std::time::Duration;

use agent_core::text::nearest;
use cxagent_hooks::{Action, Hook, HookEvent};

use crate::config::{ConfigError, Document, Entry, keys};

pub(super) const INCLUDE: &str = "include";
const LONGEST_TIMEOUT: f64 = 86_400.0;
const LARGEST_SCRIPT: u64 = 64 << 10;

/// A faulty hook is a warning, and the others hold.
pub(crate) fn leniently(document: &Document) -> Vec<Hook> {
    let mut warn = |fault| {
        document.warn(format!("{fault} This hook is not used."));
        Ok(())
    };
    file(document, &mut warn).unwrap_or_default()
}

type OnFault<'a> = &'a mut dyn FnMut(ConfigError) -> Result<(), ConfigError>;

pub(crate) fn file(document: &Document, on_fault: OnFault<'_>) -> Result<Vec<Hook>, ConfigError> {
    let mut hooks = Vec::new();
    let events = document.top().hooks().map(|events| events.members()).transpose();
    let events = events.or_else(|fault| on_fault(fault).map(|()| None))?;
    for (name, groups) in events.into_iter().flatten().filter(|(name, _)| !name.eq_ignore_ascii_case(INCLUDE)) {
        let Some(event) = read_event(name, &groups) else { continue };
        for group in groups.items() {
            let (entries, matcher) = match keys::HookGroup(group.clone()).hooks() {
                Some(list) => (list.items(), keys::HookGroup::of(&group)?.matcher()),
                // A hook without a group around it is a common slip, and its meaning is plain.
                None => (vec![group], None),
            };
            for entry in entries {
                match read_hook(event, matcher.as_ref(), &entry, &document.path) {
                    Ok(hook)
                        if matches!(hook.action, Action::Unsupported)
                            && event != HookEvent::PreToolUse
                            && !hook.blocks_on_failure => {}
                    Ok(hook) => hooks.push(hook),
                    Err(fault) => on_fault(fault)?,
                }
            }
        }
    }
    Ok(hooks)
}

pub(crate) fn event_named(name: &str) -> Option<HookEvent> {
    HookEvent::ALL.iter().copied().find(|event| event.to_string().eq_ignore_ascii_case(name))
}

fn read_event(name: &str, entry: &Entry<'_>) -> Option<HookEvent> {
    let found = event_named(name);
    if name == "defaultModel" {
        entry.warn("This is ignored: a prompt hook asks the session's model.");
    } else if found.is_none() {
        let names: Vec<_> = HookEvent::ALL.iter().map(HookEvent::to_string).collect();
        let hint = nearest(name, names.iter().map(String::as_str)).map(|near| format!(" The nearest is {near}."));
        entry.warn(format!("cxagent has no such event, so these hooks never run.{}", hint.unwrap_or_default()));
    }
    found
}

/// A warning for a hook, or the script that it names, that compares `tool_name` with a name that it is never sent.
pub(super) fn expects_our_names(hook: &Hook) -> Option<String> {
    const NAMES: [(&str, &str); 4] =
        [("run_shell", "Bash"), ("write_file", "Write"), ("replace_in_file", "Edit"), ("read_file", "Read")];
    if hook.is_native
        || !matches!(hook.event, HookEvent::PreToolUse | HookEvent::PermissionRequest | HookEvent::PostToolUse)
    {
        return None;
    }
    let project =
        hook.project.clone().or_else(|| Some(Path::new(&hook.source).parent()?.parent()?.into())).unwrap_or_default();
    let script = |word: &str| {
        let word = word
            .replace(['"', '\'', '{', '}'], "")
            .replace("$HOME", "~")
            .replace("$CLAUDE_PROJECT_DIR", ".")
            .replace("$CXAGENT_PROJECT_DIR", ".");
        cxagent_os::read_text_capped(&crate::folders::expand_path(&word, &project), LARGEST_SCRIPT).ok()
    };
    let words = hook.command.split_whitespace().chain(hook.arguments.iter().flatten().map(String::as_str));
    let text = words
        .take(4)
        .filter(|word| word.contains('/'))
        .filter_map(script)
        .fold(hook.command.clone(), |all, script| all + &script);
    let (ours, theirs) = NAMES.into_iter().find(|(ours, theirs)| text.contains(ours) && !text.contains(theirs))?;
    text.replace("cxagent_tool_name", "").contains("tool_name").then(|| {
        format!("{}: The {hook} seems to expect the tool_name {ours}, and it is sent {theirs}. Test cxagent_tool_name instead.", hook.source)
    })
}

/// What the hook does, and the text that stands for it.
fn read_action(table: &keys::Hook<'_>) -> Result<(Action, String), ConfigError> {
    let required = |text: Option<&str>, key: &str| {
        text.filter(|text| !text.trim().is_empty())
            .map(String::from)
            .ok_or_else(|| table.0.error(format!("This needs a \"{key}\".")))
    };
    Ok(match table.kind()?.unwrap_or("command").trim().to_lowercase().as_str() {
        "command" => (Action::Command, required(table.command()?, "command")?),
        "prompt" => (
            Action::Prompt { continues: table.continue_on_block()? == Some(true) },
            required(table.prompt()?, "prompt")?,
        ),
        "mcp_tool" => {
            let tool = format!(
                "mcp__{}__{}",
                required(table.server()?, "server")?.replace(':', "_"),
                required(table.tool()?, "tool")?
            );
            (Action::Tool(table.input().map_or_else(|| serde_json::json!({}), |input| input.json())), tool)
        }
        "http" => {
            let allowed = table.allowed_env_vars()?.unwrap_or_default();
            let fill = |text: String, name: &String| {
                let value = std::env::var(name)
                    .ok()
                    .filter(|_| !cxagent_providers::KEY_VARIABLES.contains(&name.as_str()))
                    .unwrap_or_default();
                text.replace(&format!("${{{name}}}"), &value).replace(&format!("${name}"), &value)
            };
            let header = |(name, value): (&str, Entry<'_>)| {
                Ok((name.to_owned(), allowed.iter().fold(value.literal()?.to_owned(), fill)))
            };
            (
                Action::Http(table.headers()?.into_iter().map(header).collect::<Result<_, ConfigError>>()?),
                required(table.url()?, "url")?,
            )
        }
        other => {
            table.0.warn("Hooks of this type do not run here. A call that one would guard asks you instead.");
            (Action::Unsupported, format!("of the type {other}"))
        }
    })
}

/// A word of a matcher that is nearly the name of a tool that hooks commonly guard, with that name.
fn misspelt_tool(matcher: &str) -> Option<(&str, &'static str)> {
    const GUARDED: [&str; 8] =
        ["Bash", "Edit", "Write", "Read", "run_shell", "replace_in_file", "write_file", "read_file"];
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let words = matcher.split(['|', ',']).map(str::trim).filter(is_name);
    words.filter(|word| agent_core::canonical_tool_name(word).is_none()).find_map(|word| {
        let is_slip = |name: &&str| strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase()) == 1;
        Some((word, GUARDED.into_iter().find(is_slip)?))
    })
}

/// Strings are taken as written, since `${…}` in a command is for the shell.
fn read_hook(
    event: HookEvent,
    group_matcher: Option<&Entry<'_>>,
    entry: &Entry<'_>,
    file: &Path,
) -> Result<Hook, ConfigError> {
    let table = keys::Hook::of(entry)?;
    let (action, command) = read_action(&table)?;
    let mut hook = Hook::new(event, command);
    hook.action = action;
    hook.source = file.display().to_string();
    hook.blocks_on_failure = table.on_failure()?.is_some_and(|what| !what.trim().eq_ignore_ascii_case("continue"));
    hook.once = table.once()? == Some(true) && file.extension().is_some_and(|ending| ending == "md");
    if let Some(matcher) = table.matcher().or_else(|| group_matcher.cloned()) {
        hook.matcher = matcher.literal()?.parse().map_err(|problem| matcher.error(problem))?;
        if let Some((slip, meant)) = misspelt_tool(matcher.literal()?) {
            matcher.warn(format!("No tool is named \"{slip}\", so this hook misses it. Did you mean \"{meant}\"?"));
        }
    }
    if let Some(condition) = table.condition() {
        hook.condition = Some(condition.literal()?.parse().map_err(|problem| condition.error(problem))?);
    }
    if let Some(list) = table.args() {
        hook.arguments = Some(list.items().iter().map(|it| it.literal().map(String::from)).collect::<Result<_, _>>()?);
    }
    if let Some(seconds) = table.timeout()?.filter(|seconds| *seconds > 0.0) {
        hook.timeout = Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT));
    }
    hook.background = [table.is_async()?, table.async_rewake()?].contains(&Some(true));
    hook.status = table.status_message()?.map(String::from);
    Ok(hook)
}
