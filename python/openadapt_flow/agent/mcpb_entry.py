"""Starts the server from an MCP bundle, whose settings arrive as `OPENADAPT_AGENT_*` variables."""

import os
import sys
from collections.abc import Mapping

from openadapt_flow.agent import cli

_VALUES = {
    "BUNDLES_DIR": "--bundles",
    "RUNS_DIR": "--runs-dir",
    "DEPLOYMENT_CONFIG": "--config",
    "POLICY": "--policy",
}
_SWITCHES = {
    "ALLOW_RUN": "--allow-run",
    "ALLOW_ATTENDED_ACTIONS": "--allow-attended-actions",
    "HEADED": "--headed",
}


def build_argv(environ: Mapping[str, str]) -> list[str]:
    """The command line for these settings. Raises ValueError for one that is missing or unclear."""
    settings = {name: environ.get(f"OPENADAPT_AGENT_{name}", "").strip() for name in (*_VALUES, *_SWITCHES)}
    if not settings["BUNDLES_DIR"]:
        raise ValueError("set OPENADAPT_AGENT_BUNDLES_DIR to the folder of bundles")
    argv = ["serve"]
    for name, flag in _VALUES.items():
        argv += [flag, settings[name]] if settings[name] else []
    for name, flag in _SWITCHES.items():
        if settings[name].lower() in ("1", "true", "yes", "on"):
            argv.append(flag)
        elif settings[name].lower() not in ("", "0", "false", "no", "off"):
            raise ValueError(f"set OPENADAPT_AGENT_{name} to true or false")
    return argv


def main() -> int:
    try:
        argv = build_argv(os.environ)
    except ValueError as why:
        print(f"serve REFUSED: {why}.", file=sys.stderr)
        return 2
    return cli.main(argv)


if __name__ == "__main__":
    sys.exit(main())
