//! Which tools, worker types or causes a hook is for.

use std::fmt;
use std::str::FromStr;

use agent_core::ToolSpec;
use regex::Regex;

use crate::dialect;

/// A hook's `matcher`: nothing or `*` for all, names with `|` or `,` between them, or a regular expression.
#[derive(Clone, Debug, Default)]
pub struct Matcher {
    text: String,
    pattern: Option<Regex>,
}

impl Matcher {
    /// Whether it covers something that goes by any of these names.
    pub(crate) fn covers(&self, names: &[&str]) -> bool {
        match &self.pattern {
            Some(pattern) => names.iter().any(|name| pattern.is_match(name)),
            None if self.text.is_empty() => true,
            None => self.listed().any(|wanted| names.iter().any(|name| name.eq_ignore_ascii_case(wanted))),
        }
    }

    pub(crate) fn covers_tool(&self, tool: &ToolSpec) -> bool {
        self.covers(&dialect::names(tool)) || self.listed().any(|wanted| dialect::is_named(tool, wanted))
    }

    fn listed(&self) -> impl Iterator<Item = &str> {
        self.text.split(['|', ',']).map(str::trim).filter(|_| self.pattern.is_none())
    }
}

impl FromStr for Matcher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = if text.trim() == "*" { "" } else { text.trim() };
        if text.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
            return Ok(Self { text: text.into(), pattern: None });
        }
        let pattern = Regex::new(text).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("This is not a regular expression: {cause}. Write names such as Edit|Write, or mcp__github__.*")
        })?;
        Ok(Self { text: text.into(), pattern: Some(pattern) })
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "*" } else { &self.text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whole_and_patterns_match_anywhere() {
        for (matcher, tool, covered) in [
            ("", "grep", true),
            ("*", "grep", true),
            ("Bash", "run_shell", true),
            ("run_shell", "run_shell", true),
            ("Edit|Write", "write_file", true),
            ("MultiEdit, Write", "replace_in_file", true),
            ("Write", "todowrite", false),
            ("Task", "agent", true),
            ("mcp__db__.*", "mcp__db__query", true),
            ("mcp__db", "mcp__db__query", false),
            ("^Web", "web_fetch", true),
        ] {
            assert_eq!(
                matcher.parse::<Matcher>().unwrap().covers_tool(&dialect::example_tool(tool)),
                covered,
                "{matcher} {tool}"
            );
        }
        assert!("Edit(".parse::<Matcher>().unwrap_err().contains("unclosed group"));
    }

    #[test]
    fn a_tool_with_no_names_for_hooks_is_guarded_by_its_aliases() {
        let covers = |tool: &ToolSpec| "Bash".parse::<Matcher>().unwrap().covers_tool(tool);
        let tool = |name| ToolSpec::new(name, "", ().into());
        assert!(covers(&tool("run_shell")) && covers(&tool("launch").aliases(&["bash"])) && !covers(&tool("launch")));
    }

    #[test]
    fn any_matcher_is_refused_in_one_line_or_shown_as_it_works() {
        let tokens = ["|", ",", "*", ".*", "\\", "[", "{9999}", "(?!"];
        cxagent_testkit::fuzz::Fuzz::new(["Edit|Write", "^mcp__db__.*"])
            .tokens(&tokens)
            .nesting(&[("(", ")")])
            .rounds(150)
            .text(|text| {
                let covered =
                    |matcher: &Matcher| ["Edit", "mcp__db__query", "Bash"].map(|name| matcher.covers(&[name]));
                match text.parse::<Matcher>() {
                    Ok(matcher) => assert_eq!(covered(&matcher.to_string().parse().unwrap()), covered(&matcher)),
                    Err(why) => assert_eq!(why.lines().count(), 1),
                }
            });
    }
}
