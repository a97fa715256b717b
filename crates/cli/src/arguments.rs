//! The raw arguments, put in the order and form that the parser takes.

use std::ffi::OsString;

use agent_core::canonical_tool_name;

const RULE_FLAGS: [&str; 5] =
    ["--tools", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools"];

pub(crate) fn is_headless(words: &[OsString]) -> bool {
    let mut flags = words.iter().skip(1).take_while(|word| *word != "--" && *word != "--command");
    flags.any(|word| ["-p", "--print", "-cp", "-pc"].iter().any(|flag| word == flag) || names_input_format(word))
}

/// The Agent SDK passes this, and no `-p`.
fn names_input_format(word: &OsString) -> bool {
    word.to_string_lossy().split('=').next() == Some("--input-format")
}

/// Scripts for `claude -p` put several rules after one flag, and a goal may begin with a dash, as a list does.
pub(crate) fn tidy(words: Vec<OsString>) -> Vec<OsString> {
    let (mut tidied, mut goal) = (Vec::<OsString>::new(), Vec::new());
    let mut words = words.into_iter();
    for word in words.by_ref().take_while(|word| word != "--") {
        let text = word.to_string_lossy();
        let rule_flag = tidied.iter().nth_back(1).filter(|flag| RULE_FLAGS.iter().any(|name| *flag == name)).cloned();
        let takes_prose = |flag: &OsString| flag == "--append-system-prompt" || flag == "--system-prompt";
        if is_dashed_prose(&text) && !tidied.last().is_some_and(takes_prose) {
            goal.push(word);
        } else {
            let is_folder = || text.contains('/') && std::path::Path::new(&word).is_dir();
            tidied.extend(tidied.iter().nth_back(1).filter(|flag| *flag == "--add-dir" && is_folder()).cloned());
            tidied.extend(names_input_format(&word).then(|| "--print".into()));
            tidied.extend(rule_flag.filter(|_| is_rule(&text)));
            tidied.push(word);
        }
    }
    tidied.into_iter().chain(["--".into()]).chain(goal).chain(words).collect()
}

fn is_dashed_prose(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_whitespace)
}

/// A plain lower-case word such as `read` is more likely a goal.
fn is_rule(word: &str) -> bool {
    let name = word.strip_suffix(')').and_then(|rule| rule.split_once('(')).map_or(word, |(name, _)| name);
    let is_plain_word = word.bytes().all(|byte| byte.is_ascii_lowercase());
    !name.contains(char::is_whitespace)
        && (name.starts_with("mcp__") || (canonical_tool_name(name).is_some() && !is_plain_word))
}
