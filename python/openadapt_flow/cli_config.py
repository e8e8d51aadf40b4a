"""`python -m openadapt_flow.cli_config init BUNDLE --out FILE` writes a draft deploy file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from . import _native


def init_deploy_config(bundle: str | Path, out: str | Path, *, backend: str | None = None) -> Path:
    """Raises `ValueError` if the bundle does not load or `out` exists."""
    if backend not in (None, "web"):
        raise ValueError(f"only the web backend is supported, not {backend!r}")
    _native.draft_deployment(bundle, out)
    return Path(out)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m openadapt_flow.cli_config")
    init = parser.add_subparsers(dest="command", required=True).add_parser("init", help="draft a deploy file")
    init.add_argument("bundle")
    init.add_argument("--out", required=True, help="the file to make")
    init.add_argument("--backend", help="web")
    args = parser.parse_args(argv)
    try:
        path = init_deploy_config(args.bundle, args.out, backend=args.backend)
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"Wrote {path}. Replace each UNRESOLVED in it before a run.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
