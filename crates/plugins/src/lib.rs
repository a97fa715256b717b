//! Plugins, and the other ways in which code that cxagent did not ship joins a session.

pub mod plugin;

/// Command hooks. This is the crate `cxagent-hooks`.
pub mod hooks {
    pub use cxagent_hooks::*;
}

/// MCP servers. This is the crate `cxagent-mcp`.
#[cfg(feature = "mcp")]
pub mod mcp {
    pub use cxagent_mcp::*;
}

pub use plugin::run_helper_if_asked;
