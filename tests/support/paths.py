"""Where the built programs are. `make test` builds them."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILT = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
COMMAND = BUILT / "openadapt-flow"
CLINIC_SERVER = BUILT / "examples" / "serve"
