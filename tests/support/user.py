"""Someone at the command line, with a home, a temporary folder and so a ledger of their own."""

import itertools
import json
import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import browser
from .paths import COMMAND
from .process import Finished, Process, Terminal

UNGATED = ("--approval-mode", "not_gated")


@dataclass
class Task:
    """A compiled bundle, and the recording it came from."""

    recording: Path
    bundle: Path


@dataclass
class Run:
    """A `run` or `replay` that has been started."""

    process: Process
    folder: Path

    def ends(self, *outcomes):
        """Checks the outcome and the exit status that goes with it, and returns report.json."""
        done = self.process.finish()
        report = self.report()
        outcome = report["transaction_outcome"]
        assert outcome in outcomes, f"{outcome}, not {' or '.join(outcomes)}:\n{done.output}"
        finished = outcome == "VERIFIED" or (outcome == "COMPLETED_UNVERIFIED" and self.is_rehearsal())
        assert done.code == (0 if finished else 1), done.output
        return report

    def is_rehearsal(self):
        return bool({"replay", "demo"} & set(self.process.child.args))

    def report(self):
        done = self.process.finish()
        path = self.folder / "report.json"
        assert path.exists(), f"exit {done.code} and no report:\n{done.output}"
        return json.loads(path.read_text())

    def is_refused(self):
        """Checks that the run was refused with no run folder, and returns what it said."""
        done = self.process.finish()
        assert done.code == 2, done.output
        assert any(line.startswith("run REFUSED:") for line in done.stdout.splitlines()), done.output
        assert not self.folder.exists()
        return done.output


class User:
    def __init__(self, root, **env):
        self.root = root
        self.command = [COMMAND]
        self.home, self.tmp, self.cwd = (root / name for name in ("home", "tmp", "work"))
        for folder in (self.home, self.tmp, self.cwd):
            folder.mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OPENADAPT_", "XDG_"))}
        self.env = {**inherited, "HOME": str(self.home), "TMPDIR": str(self.tmp), **env}
        self.started = []
        self.run_numbers = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()

    def start(self, *args, terminal=False, **options):
        argv = [str(arg) for arg in (*self.command, *args)]
        process = (Terminal if terminal else Process)(argv, env=self.env, cwd=self.cwd, **options)
        self.started.append(process)
        return process

    def call(self, *args) -> Finished:
        return self.start(*args).finish()

    def succeeds(self, *args):
        done = self.call(*args)
        assert done.code == 0, done.output
        return done.output

    def start_recording(self, url, *flags):
        recorder = self.start("record", "--url", url, "--out", "rec", *flags)
        recorder.expect(f"Recording {url}")
        return recorder

    def record(self, url, show, *flags):
        """Records `show(page)` in a browser that was already open."""
        done = self.root / "shown"
        until = ("--until-cmd", shlex.join(["test", "-e", str(done)]))
        with browser.chromium() as endpoint:
            recorder = self.start_recording(url, "--browser-cdp-endpoint", endpoint, *until, *flags)
            with browser.person(endpoint, "/".join(url.split("/")[:3])) as page:
                show(page)
            done.touch()
            ended = recorder.finish()
        assert ended.code == 0, ended.output
        return self.cwd / "rec"

    def compile(self, *flags):
        self.succeeds("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks", *flags)
        return Task(self.cwd / "rec", self.cwd / "bundle")

    def teach(self, url, show, verify, params, *flags):
        self.record(url, show, "--verify", verify, *param_flags(params), *flags)
        return self.compile()

    def run(self, task, params, *flags, request_id=None, gated=False, verb="run", **options):
        folder = self.cwd / f"run-{next(self.run_numbers)}"
        args = [verb, task.bundle, "--run-dir", folder, *flags]
        args += param_flags(f"{name}={value}" for name, value in params.items())
        if request_id:
            args += ["--request-id", request_id]
        if verb == "run" and not gated:
            args += UNGATED
        return Run(self.start(*args, **options), folder)

    def live_processes(self):
        """The command lines of all that runs with this user's folders, however it was orphaned."""
        mark, found = os.fsencode(self.root) + b"/", []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                line = (entry / "cmdline").read_bytes()
                if mark in line or b"HOME=" + mark in (entry / "environ").read_bytes():
                    found.append(line.replace(b"\0", b" ").decode(errors="replace"))
        return found


def param_flags(items):
    return [word for item in items for word in ("--param", item)]
