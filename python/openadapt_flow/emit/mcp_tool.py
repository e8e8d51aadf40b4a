from pathlib import Path

from .. import _native


def emit_mcp_server(bundle_dir: Path | str, out_path: Path | str) -> Path:
    """Writes a Python file that serves the workflow, with a copy of the bundle beside it, and returns it.

    Raises ValueError for a bundle that cannot be read, and FileExistsError if something else is in the way.
    """
    return Path(_native.emit_mcp(bundle_dir, out_path))
