"""Times the task of `one_task.py` on a warm engine: on the screen, and then by a direct request.

    python benches/direct.py target/release/openadapt-flow

The interpreter needs Playwright, and the clinic must be built: `cargo build --example serve`.
"""

import argparse
import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from one_task import BROWSER, CLINIC, LIMIT_S, TASK, App, started, warm


def admit(ours):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    argv = [ours.command, "api", "admit", "bundle", "--by", "the benchmark"]
    subprocess.run(argv, stdin=terminal, capture_output=True, check=True, timeout=LIMIT_S, **ours.options)


def compare(command, folder, screen_runs, direct_runs):
    options = {"cwd": folder, "env": {**os.environ, "HOME": str(folder)}}
    ours = SimpleNamespace(command=command, folder=folder, options=options)
    with started([CLINIC, folder / "clinic.db", "0"]) as clinic:
        app = App(clinic.stdout.readline().strip(), folder / "clinic.db")
        teach = [sys.executable, TASK / "teach.py", command, BROWSER, app.url, app.database]
        subprocess.run(teach, check=True, timeout=LIMIT_S, capture_output=True, **options)
        print("On the screen:")
        warm(app, ours, screen_runs)
        for used in ("served", ".openadapt"):
            shutil.rmtree(folder / used, ignore_errors=True)
        admit(ours)
        print("By a direct request:")
        warm(app, ours, direct_runs)
    ways = {json.loads(path.read_text())["direct"]["way"] for path in folder.glob("served/*/report.json")}
    assert ways == {"direct"}, ways


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the openadapt-flow executable")
    parser.add_argument("--screen-runs", type=int, default=9)
    parser.add_argument("--direct-runs", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(args.command.resolve(), Path(scratch), args.screen_runs, args.direct_runs)
