"""Times `capture_baseline` plus `verify_run` here and in the Python openadapt-flow. Run by `make bench`.

Each measurement is a new process, and leaves out its imports and the write itself.
"""

import argparse
import json
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import environments

HERE = Path(__file__).resolve().parent
PARAMS = {"customer": "C-new", "memo": "March rent", "amount": "18.75"}


def config(keyed):
    match = {name: {"param": name} for name in ("customer", "memo")}
    scope = {"table": "payments", "keyed_by": ["customer"]} if keyed else {}
    query = {} if keyed else {"sql_query": "SELECT * FROM payments"}
    return {
        "verifier": {"kind": "sql", "sqlite_database": "app.db", **query},
        "effects": [
            {"kind": "record_written", "match": match, "count_new_only": True, **scope},
            {
                "kind": "field_equals",
                "match": match,
                "field": "amount",
                "value": {"param": "amount"},
                **scope,
            },
        ],
    }


def sql(statement, values=()):
    with closing(sqlite3.connect("app.db")) as app, app:
        app.execute(statement, values)


def measure(keyed):
    """Runs in the child, with whichever `openadapt_flow` its interpreter finds."""
    from openadapt_flow import verify_run as api

    spent = {"wall": 0.0, "cpu": 0.0}

    def timed(call, *args, **named):
        wall, cpu = time.perf_counter(), time.process_time()
        result = call(*args, **named)
        spent["wall"] += time.perf_counter() - wall
        spent["cpu"] += time.process_time() - cpu
        return result

    cfg, baseline = api.parse_verify_config(config(keyed)), Path(f"baseline-{os.getpid()}.json")
    timed(api.capture_baseline, cfg, PARAMS, baseline)
    sql("INSERT INTO payments (customer, memo, amount) VALUES (:customer, :memo, :amount)", PARAMS)
    by = {"run_record": {"executor_kind": "script"}, "authorization_ref": "benchmark"}
    result = timed(api.verify_run, cfg, params=PARAMS, baseline_path=baseline, **by)
    assert result["receipt"]["outcome"] == "verified"
    sql("DELETE FROM payments WHERE customer = :customer", PARAMS)
    baseline.unlink()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({**spent, "mb": peak / (1e6 if sys.platform == "darwin" else 1e3)}))


def compare(folder, wheel, repeats):
    ours, theirs = environments.ours(wheel), environments.reference()

    def best(rows, name, python, mode):
        argv = [python, HERE / "side_by_side.py", "--measure", mode]
        runs = [json.loads(subprocess.check_output(argv, cwd=folder)) for _ in range(repeats)]
        least = {key: min(run[key] for run in runs) for key in runs[0]}
        print(
            f"{rows:>9,} {name:<12} {least['wall']:8.3f} {least['cpu']:8.3f} {least['mb']:8.0f}", flush=True
        )
        return least

    print(f"{'rows':>9} {'':<12} {'wall s':>8} {'CPU s':>8} {'peak MB':>8}")
    for rows in (100_000, 1_000_000):
        (folder / "app.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(folder / "app.db")) as app:
            app.executescript((HERE / "payments.sql").read_text().replace(":rows", str(rows)))
        whole = best(rows, "whole table", ours, "whole")
        best(rows, "keyed", ours, "keyed")
        if rows == 100_000:
            reference = best(rows, "reference", theirs, "whole")
            wall, cpu = (reference[key] / whole[key] for key in ("wall", "cpu"))
            print(f"{'':>9} {'times faster':<12} {wall:8.1f} {cpu:8.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, nargs="?", help="ours, from a release build")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many is shown")
    parser.add_argument("--measure", choices=["whole", "keyed"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        measure(args.measure == "keyed")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), args.wheel, args.repeats)
