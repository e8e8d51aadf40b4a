"""Rows a minute on a list of claims that is killed twice, and the Python openadapt-flow's on a short one.

Run by `make bench`. The app's database judges both. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import environments

sys.path.insert(0, str(environments.CHECKOUT / "tests"))

import pytest
from one_task import BROWSER, TASK
from support.clinic import SHOWN, Clinic, add_claim, row
from support.guarding import Approvers, move_in
from support.long_list import claims, run_killed, write_csv
from support.relay import Relay, serving
from support.user import User

LIMIT_S = 3600
# The reference stops at its second row if "last seen 5 minutes ago" has changed, so for it that stands still.
STEADY = (
    rb"<script>b = document.body; b.innerHTML = b.innerHTML.replace(/\d+ minutes/g, '9 minutes')</script>"
)


def ours(folder, clinic, command, count, workers):
    with User(folder) as user, pytest.MonkeyPatch.context() as patch:
        user.command = [command] if command else user.command
        task = user.teach(clinic.url, add_claim, clinic.source, SHOWN)
        move_in(user, patch)
        key = Approvers(user, patch).key
        clinic.reset()
        figures = run_killed(user, clinic, task.bundle, claims(count), key, workers)
    print(
        f"ours: {count} right records on {workers} workers in {figures.seconds:.0f} s, "
        f"{60 * count / figures.seconds:.1f} rows a minute; {figures.settled} settled by a finding"
    )


def reference(folder, clinic, python, count):
    with serving(Relay(clinic.port)) as relay:
        relay.added_to_pages = STEADY
        reference_at(relay.url, folder, clinic, python, count)


def reference_at(url, folder, clinic, python, count):
    """It opens only the record that it was shown, and each row must lead back to the first page."""
    env = (
        os.environ | {"HOME": str(folder)} | environments.offer_browser(python, BROWSER, folder / "browsers")
    )

    def call(*argv):
        done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=LIMIT_S)
        assert done.returncode == 0, done.stdout + done.stderr

    rows, command = claims(count, [SHOWN["member"]]), python.with_name("openadapt-flow")
    # It compares the amount with the stored number as text, so none may end in a zero.
    rows = [one | {"amount": f"{10 + at}.95"} for at, one in enumerate(rows)]
    clinic.reset()
    call(python, TASK / "teach.py", "reference-loop", BROWSER, url, clinic.path)
    call(command, "for-each", "bundle", "--records", write_csv(folder / "claims.csv", rows), "--out", "each")
    clinic.reset()
    began = time.monotonic()
    call(command, "replay", "each", "--config=deploy.yaml", "--run-dir=run")
    seconds = time.monotonic() - began
    assert clinic.new_claims() == [row(one) for one in rows]
    results = json.loads((folder / "run" / "report.json").read_text())["results"]
    assert sum(bool(result["effect_verified"]) for result in results) == count
    print(f"reference: {count} right records in {seconds:.0f} s, {60 * count / seconds:.1f} rows a minute")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "wheel", type=Path, nargs="?", help="ours, from a release build; else the debug build"
    )
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--reference-rows", type=int, default=10)
    parser.add_argument("--reference", type=Path, help="a Python that has the reference; else one is made")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("ours", "reference")]
        for folder in folders:
            folder.mkdir()
        app = Clinic(Path(scratch, "clinic.db"))
        try:
            if args.rows:
                installed = args.wheel and environments.ours(args.wheel.resolve()).with_name("openadapt-flow")
                ours(folders[0], app, installed, args.rows, args.workers)
            if args.reference_rows:
                reference(folders[1], app, args.reference or environments.reference(), args.reference_rows)
        finally:
            app.stop()
