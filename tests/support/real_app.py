"""A third-party app from tests/apps/NAME.sh, with one task and a judge that reads its own store."""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
from contextlib import contextmanager, suppress

from .browser import free_port
from .paths import CHECKOUT
from .process import Process
from .waiting import wait_for

INSTALLED = CHECKOUT / ".cache/apps"
# Programs, which every copy of an app shares. The rest of its folder is data.
SHARED = ("venv", "node_modules", "sao")


class RealApp:
    name: str
    start_path = "/"
    # What `record` and `run` get beside the usual.
    record_flags = ()
    env = {}
    # The parameters of the demonstration, and of each case in real_apps/test_cases.py.
    shown: dict
    cases: dict

    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.origin = f"http://127.0.0.1:{port}"
        self.url = self.origin + self.start_path

    def verify(self):
        """What follows `record --verify`."""
        raise NotImplementedError

    def params(self):
        """What follows each `record --param`."""
        return [f"{name}={value}" for name, value in self.shown.items()]

    def values(self, case):
        return self.shown if case == "shown" else self.cases[case]

    def show(self, page):
        """Does the task with the values in `shown`, as a person would."""
        raise NotImplementedError

    def insert_above(self):
        """Adds a record that the app lists before the others."""
        raise NotImplementedError

    def stored(self):
        """All that the store holds, but for what looking and signing in change."""
        raise NotImplementedError

    def assert_saved(self, before, after, values):
        """`after` is `before` with one save of `values`, and nothing else."""
        raise NotImplementedError

    @classmethod
    @contextmanager
    def started(cls, folder):
        """Runs the app on a copy of its seed data."""
        for entry in installed(cls.name).iterdir():
            if entry.name in SHARED:
                (folder / entry.name).symlink_to(entry)
            else:
                (shutil.copytree if entry.is_dir() else shutil.copy)(entry, folder / entry.name)
        port = free_port()
        with script(cls.name, folder, port, until=lambda: listens(port)):
            yield cls(folder, port)


def installed(name):
    """Where the script has installed and seeded the app. After an edit to the script it does so again."""
    INSTALLED.mkdir(parents=True, exist_ok=True)
    folder, stamp = INSTALLED / name, INSTALLED / f"{name}.sha256"
    digest = hashlib.sha256(script_path(name).read_bytes()).hexdigest()
    with open(INSTALLED / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".ready").exists() or (stamp.exists() and stamp.read_text() != digest):
            shutil.rmtree(folder, ignore_errors=True)
            with script(name, folder, free_port(), until=(folder / ".ready").exists):
                pass
        stamp.write_text(digest)
    return folder


def script_path(name):
    return CHECKOUT / f"tests/apps/{name}.sh"


@contextmanager
def script(name, folder, port, until):
    process = Process(["bash", script_path(name), folder, str(port)])
    try:
        wait_for(lambda: until() or process.child.poll() is not None, name, deadline_s=600)
        assert until(), "".join(process.streams())
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.child.pid, signal.SIGKILL)
        process.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
