//! The names that models, rules and agent files bring from other agents. Case, `_` and `-` never matter.

/// Each tool with its other names.
const TOOLS: &[(&str, &[&str])] = &[
    ("read_file", &["read", "view", "view_file", "open_file", "cat", "ls", "list", "read_directory", "list_dir"]),
    ("read_file", &["list_directory", "list_files", "read_many_files", "read_multiple_files"]),
    ("write_file", &["write", "create_file", "write_to_file", "save_file"]),
    ("replace_in_file", &["edit", "edit_file", "multi_edit", "replace", "str_replace", "search_replace"]),
    ("glob", &["find", "find_files", "file_search", "find_by_name"]),
    ("grep", &["rg", "search", "search_files", "grep_search", "grep_files", "search_file_content"]),
    ("find_code", &[]),
    ("repo_map", &[]),
    ("run_shell", &["bash", "sh", "shell", "shell_command", "run_command", "run_shell_command", "exec"]),
    ("run_shell", &["exec_command", "execute_command", "execute_bash", "run_terminal_cmd", "terminal"]),
    ("task_list", &["list_shells", "list_jobs", "shell_tasks"]),
    ("task_output", &["bash_output", "shell_output"]),
    ("task_stop", &["kill_shell", "kill_bash"]),
    ("todowrite", &["todo", "todos", "todo_read", "write_todos", "update_plan"]),
    ("todowrite", &["task_create", "task_update", "task_get"]),
    ("web_fetch", &["fetch", "fetch_url", "read_url"]),
    ("web_search", &["search_web", "google_web_search"]),
    ("http_request", &[]),
    ("agent", &["task", "spawn_agent", "subagent", "delegate"]),
    ("agent_output", &[]),
    ("ask_user", &["ask_user_question", "ask_followup_question", "question", "request_user_input"]),
    ("ask_secret", &[]),
    ("find_tools", &["tool_search", "search_tools"]),
    ("use_tool", &["call_tool"]),
    ("skill", &["load_skill", "use_skill", "activate_skill"]),
    ("enter_plan_mode", &[]),
    ("submit_plan", &["exit_plan_mode"]),
    ("enter_worktree", &[]),
    ("exit_worktree", &[]),
    ("check_token_usage", &[]),
    ("memory", &["save_memory", "remember"]),
    ("cron_create", &[]),
    ("cron_list", &[]),
    ("cron_delete", &[]),
    ("sleep", &[]),
    ("lsp_diagnostics", &["get_diagnostics"]),
];

/// Each parameter with its other names. One applies where a schema has the first name and not the other.
const PARAMETERS: &[(&str, &[&str])] = &[
    ("path", &["file_path", "file", "file_name", "target_file", "absolute_path", "dir", "dir_path", "directory"]),
    ("path", &["folder", "target_directory", "notebook_path"]),
    ("content", &["contents", "text", "file_text", "file_content", "new_content", "data", "body"]),
    ("old_string", &["old", "old_str", "old_text", "old_value", "search", "find", "pattern"]),
    ("new_string", &["new", "new_str", "new_text", "new_value", "replace", "replacement"]),
    ("replace_all", &["all"]),
    ("offset", &["start_line", "start", "line"]),
    ("limit", &["lines", "max_lines", "num_lines", "head_limit"]),
    ("pattern", &["regex", "query", "glob_pattern", "glob"]),
    ("glob", &["include", "file_pattern"]),
    ("command", &["cmd", "script", "command_line"]),
    ("description", &["explanation", "justification", "title"]),
    ("timeout_seconds", &["timeout", "timeout_ms"]),
    ("background", &["run_in_background", "is_background"]),
    ("workdir", &["cwd", "dir", "dir_path", "directory", "working_dir", "working_directory"]),
    ("unsandboxed", &["dangerously_disable_sandbox"]),
    ("task_id", &["id", "shell_id", "bash_id", "job_id", "session_id"]),
    ("agent_id", &["id", "task_id"]),
    ("todos", &["plan", "items", "tasks"]),
    ("text", &["content", "step", "subject", "title", "task", "description", "chars"]),
    ("prompt", &["task", "message", "instructions"]),
    ("type", &["subagent_type", "agent_type", "agent"]),
    ("multiple", &["multi_select"]),
    ("query", &["q", "search", "keywords"]),
    ("name", &["tool", "tool_name", "skill", "skill_name"]),
    ("arguments", &["args", "input", "parameters", "params"]),
    ("url", &["uri", "link"]),
];

/// The tool that `name` stands for, if it is one of cxagent's own names or a known alias of one.
pub fn canonical_tool_name(name: &str) -> Option<&'static str> {
    let name = name.trim().trim_start_matches("functions.");
    let names_it = |(own, others): &&(&str, &[&str])| others.iter().chain([own]).any(|known| same_word(known, name));
    TOOLS.iter().find(names_it).map(|(own, _)| *own)
}

/// cxagent's own tool names, whether or not a session has each tool. A name may come twice.
pub fn built_in_tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|(own, _)| *own)
}

/// Whether `given` is another name for the parameter `own`.
pub(crate) fn stands_for(given: &str, own: &str) -> bool {
    let mut others = PARAMETERS.iter().filter(|(name, _)| *name == own).flat_map(|(_, others)| *others);
    same_word(given, own) || others.any(|other| same_word(other, given))
}

pub(crate) fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_other_agents_resolve() {
        for (given, own) in [
            ("Bash", "run_shell"),
            ("shell_command", "run_shell"),
            ("functions.run_command", "run_shell"),
            ("KillShell", "task_stop"),
            ("edit_file", "replace_in_file"),
            ("read_directory", "read_file"),
            ("todo_write", "todowrite"),
            ("task_update", "todowrite"),
            ("AskUserQuestion", "ask_user"),
            ("exit_plan_mode", "submit_plan"),
            ("WebFetch", "web_fetch"),
        ] {
            assert_eq!(canonical_tool_name(given), Some(own), "{given}");
        }
        assert_eq!(canonical_tool_name("frobnicate"), None);
    }

    #[test]
    fn no_alias_is_claimed_by_two_tools() {
        for (own, others) in TOOLS {
            for name in others.iter().chain([own]) {
                assert_eq!(canonical_tool_name(name), Some(*own), "{name}");
            }
        }
    }
}
