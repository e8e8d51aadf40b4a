"""A long list of claims whose run is killed and started again. A test and a benchmark share it."""

import csv
import json
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from .clinic import row
from .user import UNGATED
from .waiting import DEADLINE_S

MEMBERS = ["K-2041", "K-33070", "K-3307", "K-3307-B", "K-5120", "K-4418", "K-6652"]
# A chart lists its claims, so a long list is spread over enough patients to keep the pages short.
MANY = MEMBERS + [f"M-{7000 + number}" for number in range(193)]
# No row may take longer than this, so a stuck run fails the test however long the list is.
STALL_S = 2 * DEADLINE_S


def claims(count, members=MANY):
    return [
        {
            "member": members[at % len(members)],
            "amount": f"{10 + at // 4}.{at % 4 * 25:02}",
            "note": f"Visit {at}",
        }
        for at in range(count)
    ]


def write_csv(path, rows, **style):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **style)
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass
class Figures:
    #: While the command was running, restarts included.
    seconds: float = 0
    #: Rows whose save a kill left in doubt, and that a person then found missing.
    settled: int = 0


def run_killed(user, clinic, bundle, rows, approver_key, workers=2, kills=2):
    """Kills the run at even shares of the list, turns the list round, and starts it again."""
    figures, folder = Figures(), user.cwd / "list"
    for at, member in enumerate(MANY[len(MEMBERS) :], 100):
        clinic.sql(
            "INSERT INTO patients VALUES (?, ?, ?, '1970-01-01', '', '')", at, member, f"Pat Number{at}"
        )

    def run(until=None):
        rows.reverse()
        flags = ("--worklist", write_csv(user.cwd / "claims.csv", rows), "--workers", workers)
        began, process = time.monotonic(), user.start("run", bundle, *flags, "--run-dir", folder, *UNGATED)
        saved, since = 0, began
        with closing(sqlite3.connect(clinic.path, timeout=30)) as db:
            while process.child.poll() is None and saved < (until or len(rows) + 1):
                time.sleep(0.25)
                (now,) = db.execute("SELECT count(*) FROM claims WHERE note LIKE 'Visit %'").fetchone()
                saved, since = now, time.monotonic() if now > saved else since
                assert time.monotonic() - since < STALL_S, process.streams()
        if until:
            assert process.child.poll() is None, process.streams()
            process.kill()
        figures.seconds += time.monotonic() - began
        return process.finish()

    for kill in range(1, kills + 1):
        run(until=len(rows) * kill // (kills + 1))
    done = run()
    # A kill between the ledger's intent and the request leaves a save that only a person can rule out.
    listed = json.loads((folder / "worklist.json").read_text())["rows"]
    for doubt in (one for one in listed if one["status"] == "uncertain"):
        assert row(doubt["values"]) not in clinic.new_claims(), doubt
        user.succeeds("reconcile", doubt["run_dir"], "--finding", "not-saved", "--approver-key", approver_key)
        figures.settled += 1
    assert figures.settled <= workers * kills
    if figures.settled:
        done = run()
    assert done.code == 0, done.output[-2000:]
    assert Counter(clinic.new_claims()) == Counter(map(row, rows))
    return figures
