"""The `openadapt-agent` command. Its verbs are the native command's."""

import sys
from collections.abc import Sequence

import openadapt_flow
from openadapt_flow.__main__ import main as flow

_VERBS = {"serve": ["serve"], "emit-skill": ["emit-skill", "--mcp"]}
_LACKING = ("authoring", "example-app", "repair", "seal")
_USAGE = """\
Usage: openadapt-agent <COMMAND>

Commands:
  serve       Serve workflows to an agent over MCP; with no flags, a sandbox
  emit-skill  Write an Agent Skill that runs a workflow through that server
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status. `argv` leaves out the program's name."""
    verb, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if verb in _VERBS:
        return flow([*_VERBS[verb], *rest])
    if [verb, *rest[:1]] == ["repair", "approve-screen"]:
        return flow([verb, *rest])
    if verb in ("-h", "--help"):
        print(_USAGE, end="")
        return 0
    if verb == "--version":
        from . import __version__

        print(f"openadapt-agent {__version__} (openadapt-flow {openadapt_flow.__version__})")
        return 0
    print(
        f"`{verb}` is not supported by this implementation." if verb in _LACKING else _USAGE, file=sys.stderr
    )
    return 2


if __name__ == "__main__":
    sys.exit(main())
