"""`python -m openadapt_flow.agent.mcp FLAGS` is `openadapt-agent serve FLAGS`."""

import sys
from collections.abc import Sequence

from openadapt_flow.agent import cli


def main(argv: Sequence[str] | None = None) -> int:
    return cli.main(["serve", *(sys.argv[1:] if argv is None else argv)])


if __name__ == "__main__":
    sys.exit(main())
