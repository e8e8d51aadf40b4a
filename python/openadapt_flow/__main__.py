"""The `openadapt-flow` command, also reached as `python -m openadapt_flow`."""

import sys
from collections.abc import Sequence

from . import _native


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status. `argv` leaves out the program's name."""
    # The command writes to the file descriptors itself, so what Python has buffered goes first.
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()
    words = sys.argv[1:] if argv is None else argv
    if list(words[:2]) == ["service", "run"] and "--allow-outbound" not in words:
        # The service turns the mode on by itself, and its plugins run here.
        from .no_outbound import _install

        _install()
    return _native.main(words)


if __name__ == "__main__":
    sys.exit(main())
