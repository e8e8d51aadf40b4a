"""An MCP server for the bundle beside this file. Written by openadapt-flow, which it needs.

Start it with `python THIS_FILE`, followed by any flags of `openadapt-flow serve`.
Each save waits for a signed yes, unless the operator adds `--approval-mode not_gated`.
"""

import sys
from pathlib import Path

from openadapt_flow.__main__ import main

THIS_FILE = Path(__file__).resolve()
BUNDLE_DIR = THIS_FILE.with_name("bundle" if THIS_FILE.stem == "server" else f"{THIS_FILE.stem}_bundle")

if __name__ == "__main__":
    sys.exit(main(["serve", "--mode", "production", "--bundles", str(BUNDLE_DIR), *sys.argv[1:]]))
