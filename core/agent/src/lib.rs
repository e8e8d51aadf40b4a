//! Programs as tools for agents: the MCP server, and the skills that describe it.
