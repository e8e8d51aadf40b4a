"""Times one search-open-fill-save task here, in the Python openadapt-flow and as a Playwright script.

Run by `make bench`. The arms take turns, and the app's database judges every run. Linux only.
"""

import argparse
import itertools
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import environments

TASK = Path(__file__).resolve().parent / "task"
CLINIC = environments.CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "examples" / "serve"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
ENTRY = {"member": "K-2041", "amount": "19.95", "note": "Dressing changed"}
PARAMS = [f"--param={name}={value}" for name, value in ENTRY.items()]
LIMIT_S = 300
numbers = itertools.count(1)


@contextmanager
def started(argv, **options):
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


class App:
    def __init__(self, url, database):
        self.url, self.database = url, database

    def reset(self):
        urlopen(self.url + "_reset", b"", timeout=LIMIT_S).close()

    @contextmanager
    def one_save(self):
        self.reset()
        yield
        with closing(sqlite3.connect(self.database)) as db:
            query = "SELECT number, amount FROM claims JOIN patients p ON p.id = patient_id WHERE note = ?"
            assert db.execute(query, [ENTRY["note"]]).fetchall() == [
                (ENTRY["member"], float(ENTRY["amount"]))
            ]


def memory_mb(root):
    """The proportional set size of a process, and of it with all its descendants."""
    parents, sizes = {}, {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parents[int(entry.name)] = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
    family = [root]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
        with suppress(OSError, IndexError):
            sizes[pid] = (
                int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]) / 1e3
            )
    return sizes.get(root, 0), sum(sizes.values())


class Arm:
    def __init__(self, name, python, folder):
        self.name, self.python, self.folder = name, python, folder / name
        self.command = python.with_name("openadapt-flow")
        self.folder.mkdir()
        env = {**os.environ, "HOME": str(self.folder)}
        if name == "reference":
            env |= environments.offer_browser(python, BROWSER, self.folder / "browsers")
        self.options = {"cwd": self.folder, "env": env}
        self.whole, self.steps = [], []

    def argv(self, app, run_dir):
        if self.name == "script":
            return [self.python, TASK / "script.py", BROWSER, app.url, *ENTRY.values()]
        verb = (
            ["run", "--approval-mode=not_gated"]
            if self.name == "ours"
            else ["replay", "--config=deploy.yaml"]
        )
        return [self.command, *verb, "bundle", "--run-dir", run_dir, *PARAMS]

    def time(self, app):
        run_dir = self.folder / f"run-{next(numbers)}"
        with app.one_save():
            began = time.perf_counter()
            done = subprocess.run(
                self.argv(app, run_dir), capture_output=True, timeout=LIMIT_S, **self.options
            )
            self.whole.append(time.perf_counter() - began)
            assert done.returncode == 0, done.stdout.decode() + done.stderr.decode()
        if self.name == "script":
            return self.steps.append(float(done.stdout))
        results = json.loads((run_dir / "report.json").read_text())["results"]
        assert results[-1]["effect_verified"]
        return self.steps.append(sum(result["elapsed_ms"] for result in results) / 1000)

    def peak_mb(self, app):
        """In a run of its own, since looking slows it down."""
        own = whole = 0
        argv = self.argv(app, self.folder / f"run-{next(numbers)}")
        with app.one_save(), started(argv, stderr=subprocess.DEVNULL, **self.options) as child:
            deadline = time.monotonic() + LIMIT_S
            while child.poll() is None and time.monotonic() < deadline:
                own, whole = map(max, (own, whole), memory_mb(child.pid))
                time.sleep(0.05)
        return own, whole

    def start_up_s(self):
        argv = (
            [self.python, "-c", "import playwright.sync_api"]
            if self.name == "script"
            else [self.command, "--help"]
        )
        times = []
        for _ in range(5):
            began = time.perf_counter()
            subprocess.run(argv, capture_output=True, check=True, timeout=LIMIT_S, **self.options)
            times.append(time.perf_counter() - began)
        return median(times)


def warm(app, ours, runs):
    """One MCP server, asked again and again. Prints a call's time, and the memory as the runs go by."""
    flags = ["--mode=production", "--bundles=bundle", "--runs-dir=served", "--approval-mode=not_gated"]
    with started([ours.command, "serve", *flags], stdin=subprocess.PIPE, **ours.options) as server:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        def call(tool, **arguments):
            return ask("tools/call", name=tool, arguments=arguments)["structuredContent"]

        ask(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "bench", "version": "1"},
        )
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
        workflow, times = call("list_workflows")["workflows"][0]["name"], []
        for run in range(1, runs + 1):
            with app.one_save():
                began = time.perf_counter()
                result = call("run_workflow", workflow=workflow, inputs=ENTRY, request_id=f"bench-{run}")
                times.append(time.perf_counter() - began)
                assert result["outcome"] == "done", result
            if run in (10, runs) or run % 200 == 0:
                own, whole = memory_mb(server.pid)
                print(
                    f"after {run:>5} warm runs: {own:.0f} MB, and {whole:.0f} MB with the browser", flush=True
                )
    reports = [json.loads(path.read_text()) for path in ours.folder.glob("served/*/report.json")]
    steps = median(sum(result["elapsed_ms"] for result in report["results"]) for report in reports) / 1000
    print(f"warm: steps {steps:.3f} s; the whole call, back to back, {median(times):.3f} s")


def compare(folder, wheel, rounds, warm_runs):
    with_playwright, reference = environments.ours(wheel, "playwright"), environments.reference()
    pythons = {"ours": environments.ours(wheel), "reference": reference, "script": with_playwright}
    arms = [Arm(name, python, folder) for name, python in pythons.items()]
    with started([CLINIC, folder / "clinic.db", "0"]) as clinic:
        app = App(clinic.stdout.readline().strip(), folder / "clinic.db")
        for arm, python in zip(arms, (with_playwright, reference), strict=False):
            app.reset()
            teach = [python, TASK / "teach.py", arm.name, BROWSER, app.url, app.database]
            subprocess.run(teach, check=True, timeout=LIMIT_S, capture_output=True, **arm.options)
        for _, arm in itertools.product(range(rounds + 1), arms):
            arm.time(app)
        print(f"{'':<10} whole s  steps s  start-up s  peak MB  with browser  installed MB")
        for arm in arms:
            # The first round fills the caches.
            whole, steps, (own, family) = median(arm.whole[1:]), median(arm.steps[1:]), arm.peak_mb(app)
            size = "" if arm.name == "script" else f"{environments.installed_mb(arm.python):.0f}"
            figures = (
                f"{whole:7.2f} {steps:8.2f} {arm.start_up_s():11.3f} {own:8.0f} {family:13.0f} {size:>13}"
            )
            print(f"{arm.name:<10} {figures}", flush=True)
        warm(app, arms[0], warm_runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="ours, from a release build")
    parser.add_argument("--rounds", type=int, default=5, help="the median of this many is shown")
    parser.add_argument("--warm-runs", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), args.wheel.resolve(), args.rounds, args.warm_runs)
