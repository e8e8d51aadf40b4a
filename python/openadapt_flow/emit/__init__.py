"""Writes a bundle out for an agent: as an Agent Skill, or as an MCP server to start."""

from .mcp_tool import emit_mcp_server
from .skill import emit_skill

__all__ = ["emit_mcp_server", "emit_skill"]
