//! MCP servers as tools of a cxagent session.
