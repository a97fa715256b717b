//! Command hooks for a cxagent session, in Claude Code's format.
