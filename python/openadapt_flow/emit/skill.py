from pathlib import Path

from .. import _native


def emit_skill(bundle_dir: Path | str, out_dir: Path | str) -> Path:
    """Makes a folder in `out_dir` with `SKILL.md` and a copy of the bundle, and returns it.

    Raises ValueError for a bundle that cannot be read, and FileExistsError if something else is in the way.
    """
    return Path(_native.emit_skill(bundle_dir, out_dir))
