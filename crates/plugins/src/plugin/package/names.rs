//! The names that a plugin may not take. A session knows its own tools and commands; these are for where there is no
//! session, and for the commands that a front end keeps to itself.

use std::fmt;

use agent_core::built_in_tool_names;

const COMMANDS: &str = "agents changes compact context copy detach diff effort exit export help hooks init \
    interrupted mcp memory model mouse new notes open panel permissions plan plugins quit redo resume rewind run \
    schedule search secrets sessions settings setup shell skills stats tab tasks theme undo verify";

#[derive(Clone, Copy)]
pub(crate) enum Name<'a> {
    Tool(&'a str),
    Command(&'a str),
}

impl Name<'_> {
    pub(super) fn is_built_in(self) -> bool {
        match self {
            // The alias table also leads to a tool of the language-server plugin.
            Self::Tool(name) => built_in_tool_names().any(|own| own == name) && !name.starts_with("lsp_"),
            Self::Command(name) => COMMANDS.split(' ').any(|own| own.eq_ignore_ascii_case(name)),
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(name) => write!(f, "the tool '{name}'"),
            Self::Command(name) => write!(f, "the command /{name}"),
        }
    }
}
