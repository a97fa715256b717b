//! Which of the session's tools an agent gets.

use super::{Origin, ToolSpec, canonical_tool_name, same_word};

/// A choice of tools. The default is all of them.
///
/// A name may be an alias, may end in `*`, or may be `mcp__<server>` for all of a server's tools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolFilter {
    only: Option<Vec<String>>,
    without: Vec<String>,
    foreign_readers: bool,
    /// The only built-in tools that any agent gets.
    built_in: Option<Vec<String>>,
}

impl ToolFilter {
    /// Just these tools.
    pub fn only(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: Some(names.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// Reads a list of terms: names, `-name`, `+name`, `inherited` and `all` (or `*`). A list with bare names and
    /// neither keyword starts from nothing; any other starts from `inherited`, or with `all` from every tool.
    pub fn parse(terms: &[String], inherited: &Self) -> Self {
        let has = |words: &[&str]| terms.iter().any(|term| words.contains(&term.trim()));
        let mut filter = if has(&["all", "*"]) {
            Self::default()
        } else if has(&["inherited"]) || (!terms.is_empty() && terms.iter().all(|term| term.starts_with(['+', '-']))) {
            inherited.clone()
        } else {
            Self::only([""; 0])
        };
        for term in terms.iter().map(|term| term.trim()).filter(|term| !["all", "*", "inherited"].contains(term)) {
            if let Some(name) = term.strip_prefix('-') {
                filter.without.push(name.to_owned());
            } else {
                let name = term.trim_start_matches('+');
                filter.without.retain(|removed| !names(removed, canonical_tool_name(name).unwrap_or(name)));
                filter.only.iter_mut().for_each(|only| only.push(name.to_owned()));
            }
        }
        Self { built_in: inherited.built_in.clone(), ..filter }
    }

    /// Leaves out every built-in tool but these, for workers too. The tools of plugins and servers stay.
    pub fn with_built_in_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { built_in: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Leaves these out, whatever else is said of them.
    pub fn without(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.without.extend(names.into_iter().map(Into::into));
        self
    }

    /// Also leaves out whatever `other` removes by name.
    pub fn without_those_removed_by(self, other: &Self) -> Self {
        self.without(other.without.clone())
    }

    /// Adds every plugin or MCP tool that is marked read-only.
    pub fn with_foreign_readers(self) -> Self {
        Self { foreign_readers: true, ..self }
    }

    /// Whether the agent gets this tool.
    pub fn allows(&self, spec: &ToolSpec) -> bool {
        let names_it = |term: &String| covers(term, spec);
        let chosen = self.only.as_ref().is_none_or(|only| only.iter().any(names_it));
        let reads = self.foreign_readers && spec.read_only && spec.origin != Origin::BuiltIn;
        let is_available =
            spec.origin != Origin::BuiltIn || self.built_in.as_ref().is_none_or(|all| all.iter().any(names_it));
        (chosen || reads) && is_available && !self.without.iter().any(names_it)
    }

    /// Whether the agent gets this tool only because it counts as one that was chosen.
    pub(crate) fn only_implies(&self, spec: &ToolSpec) -> bool {
        let is_named = |term: &String| names(term, &spec.name) || spec.is_called(term);
        !spec.counts_as.is_empty() && self.only.iter().chain(&self.built_in).any(|only| !only.iter().any(is_named))
    }

    pub(crate) fn removes(&self, tool: &str) -> bool {
        self.without.iter().any(|term| names(term, tool))
    }

    /// A tool that was picked by its name is worth its place in the prompt.
    pub(crate) fn picks(&self, tool: &str) -> bool {
        self.only.iter().chain(&self.built_in).flatten().any(|term| is_name_of(term, tool))
    }
}

fn covers(term: &str, spec: &ToolSpec) -> bool {
    names(term, &spec.name) || spec.is_called(term) || spec.counts_as.iter().any(|other| names(term, other))
}

fn is_name_of(term: &str, tool: &str) -> bool {
    same_word(term, tool) || canonical_tool_name(term) == Some(tool)
}

fn names(term: &str, tool: &str) -> bool {
    is_name_of(term, tool)
        || term.strip_suffix('*').is_some_and(|prefix| tool.starts_with(prefix))
        || (term.starts_with("mcp__") && tool.strip_prefix(term).is_some_and(|rest| rest.starts_with("__")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_goes_with_those_that_it_counts_as() {
        let patch = ToolSpec::new("patch", "", ().into()).aliases(&["diff"]);
        let patch = patch.counts_as(&["write_file", "replace_in_file"]);
        for (terms, wanted) in [
            ("Edit", true),
            ("Write", true),
            ("Diff", true),
            ("Read", false),
            ("-Edit", false),
            ("patch -Write", false),
        ] {
            let terms: Vec<_> = terms.split_whitespace().map(String::from).collect();
            assert_eq!(ToolFilter::parse(&terms, &ToolFilter::default()).allows(&patch), wanted, "{terms:?}");
        }
    }

    #[test]
    fn terms_narrow_and_widen() {
        let tools = ["read_file", "run_shell", "grep", "mcp__db__query", "mcp__db2__query"];
        let inherited = ToolFilter::default().without(["grep"]);
        for (terms, wanted) in [
            ("", ""),
            ("Read Bash", "read_file run_shell"),
            ("-Bash -mcp__db", "read_file mcp__db2__query"),
            ("inherited +Grep -mcp__*", "read_file run_shell grep"),
            ("all -read_file", "run_shell grep mcp__db__query mcp__db2__query"),
        ] {
            let filter = ToolFilter::parse(&terms.split_whitespace().map(String::from).collect::<Vec<_>>(), &inherited);
            let allowed = tools.iter().filter(|name| filter.allows(&ToolSpec::new(**name, "", ().into())));
            assert_eq!(allowed.copied().collect::<Vec<_>>().join(" "), wanted, "{terms}");
        }
    }
}
