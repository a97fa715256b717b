//! Which calls a hook is for.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use agent_core::{CallContext, ToolSpec};
use serde_json::Value;

use crate::dialect;

/// A hook's `if`: a tool, and a pattern for its command, path or site, as in `Bash(git push *)` or `Edit(*.rs)`.
#[derive(Clone, Debug)]
pub struct Condition {
    tool: String,
    pattern: Option<String>,
}

impl Condition {
    /// Case is ignored, as it is in a matcher.
    fn names(&self, tool: &ToolSpec) -> bool {
        let wanted = self.tool.to_lowercase();
        let mut names = dialect::names(tool).into_iter().map(str::to_lowercase);
        dialect::is_named(tool, &wanted)
            || (wanted == "edit" && dialect::is_named(tool, "Write"))
            || names.any(|name| fits(&wanted, &name) || name.starts_with(&format!("{wanted}__")))
    }

    pub(crate) fn holds(&self, call: &CallContext, arguments: &Value) -> bool {
        if !self.names(call.spec()) {
            return false;
        }
        let Some(pattern) = &self.pattern else { return true };
        if let Some(command) = arguments["command"].as_str() {
            covers_command(pattern, command)
        } else if let Some(path) = arguments["path"].as_str() {
            covers_path(pattern, &dialect::absolute(call, path), call.session().folder())
        } else {
            let url = arguments["url"].as_str().and_then(|url| url::Url::parse(url).ok());
            url.as_ref()
                .and_then(url::Url::host_str)
                .is_some_and(|host| fits(pattern.to_lowercase().trim_start_matches("domain:").trim(), host))
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tool, pattern) = match text.trim().strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((tool, pattern)) => (tool.trim(), Some(pattern.trim().to_owned())),
            None => (text.trim(), None),
        };
        let is_name = !tool.is_empty() && tool.chars().all(|c| c.is_alphanumeric() || "_-*".contains(c));
        if !is_name || pattern.as_deref() == Some("") {
            return Err("This must be tool or tool(pattern), such as Bash(git push *).".into());
        }
        Ok(Self { tool: tool.into(), pattern })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        self.pattern.iter().try_for_each(|pattern| write!(f, "({pattern})"))
    }
}

/// Quotes are not heeded: a guard that runs once too often is better than one that is missed.
fn covers_command(pattern: &str, command: &str) -> bool {
    const KEYWORDS: [&str; 8] = ["if", "then", "else", "elif", "while", "do", "{", "!"];
    let stem = pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *"));
    let covers = |part: &str| match stem {
        Some(stem) => fits(stem, part) || fits(&format!("{stem} *"), part),
        None => fits(pattern, part),
    };
    let mut parts = command.split(['&', '|', ';', '\n', '(', ')', '`']).map(|part| {
        let words = part.split_whitespace().skip_while(|word| word.contains('=') || KEYWORDS.contains(word));
        words.collect::<Vec<_>>().join(" ")
    });
    covers(command.trim()) || parts.any(|part| covers(&part))
}

fn covers_path(pattern: &str, path: &Path, project: &Path) -> bool {
    let inside = path.strip_prefix(project).ok().map(|inside| format!("/{}", inside.display()));
    let in_home = std::env::home_dir().and_then(|home| Some(format!("~/{}", path.strip_prefix(home).ok()?.display())));
    let pattern = match pattern.trim_start_matches("./").replace("**/", "*") {
        absolute if absolute.starts_with("//") => absolute[1..].to_owned(),
        anchored if anchored.starts_with(['/', '~', '*']) => anchored,
        relative => format!("*/{relative}"),
    };
    [inside, in_home, Some(path.display().to_string())].iter().flatten().any(|path| fits(&pattern, path))
}

/// `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, more)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = more.rsplit_once('*').unwrap_or(("", more));
    let rest = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_sees_every_part_of_a_command_and_every_form_of_a_path() {
        for (pattern, command, covered) in [
            ("git push *", "git push", true),
            ("git push:*", "make && A=1 git  push origin", true),
            ("git push *", "echo $(git push -f)", true),
            ("git push *", "git pushy", false),
            ("git * main", "git merge main", true),
            ("ls", "ls -l", false),
        ] {
            assert_eq!(covers_command(pattern, command), covered, "{pattern} {command}");
        }
        for (pattern, covered) in [
            ("*.rs", true),
            ("a.rs", true),
            ("src/**", true),
            ("/src/*.rs", true),
            ("//p/src/a.rs", true),
            ("*.ts", false),
        ] {
            assert_eq!(covers_path(pattern, Path::new("/p/src/a.rs"), Path::new("/p")), covered, "{pattern}");
        }
    }

    #[test]
    fn a_condition_is_never_dead_by_its_spelling() {
        for (condition, tool) in
            [("bash(git push *)", "run_shell"), ("EDIT", "write_file"), ("mcp__DB", "mcp__db__query")]
        {
            assert!(condition.parse::<Condition>().unwrap().names(&dialect::example_tool(tool)), "{condition}");
        }
        assert!(!"Read".parse::<Condition>().unwrap().names(&dialect::example_tool("run_shell")));
        assert!("Bash( )".parse::<Condition>().is_err());
    }

    #[test]
    fn any_condition_is_refused_or_kept_and_no_text_hides_a_command_from_it() {
        let samples = ["Bash(git * main:*)", "Edit(./src/**/*.rs)", "A=1 make \"x\" | tee `log`"];
        let mut kept = 0;
        cxagent_testkit::fuzz::Fuzz::new(samples)
            .tokens(&["*", "//", "~", "'", "=", "\\"])
            .nesting(&[("(", ")")])
            .text(|text| {
                if let Ok(condition) = text.parse::<Condition>() {
                    kept += 1;
                    assert_eq!(condition.to_string().parse::<Condition>().unwrap().pattern, condition.pattern);
                }
                assert!(covers_command("git push *", &format!("{text}\ngit push")));
                assert!(fits(text, text) && fits(text, &text.replace('*', "é")));
                assert!(covers_path("**", Path::new(text), Path::new("/p")));
            });
        assert!(kept >= 50, "only {kept} conditions were valid");
    }
}
