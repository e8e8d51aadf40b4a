"""The `openadapt-agent` command, over the native `openadapt-flow serve`. See docs/agents.md."""

# The release of openadapt-agent whose command line and tools this package follows.
__version__ = "2.2.1"

__all__ = ["__version__"]
