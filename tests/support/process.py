"""A running command whose output can be watched, with or without a terminal."""

import os
import pty
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass

from .waiting import DEADLINE_S, wait_for

PROMPT = "[y/N] "

# A suite that is started in the background ignores Ctrl-C, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr


class Process:
    """Has no terminal at all, even when the tests are run from one."""

    def __init__(self, argv, stdin=subprocess.DEVNULL, **options):
        # Files, not pipes: a child that outlives the command must not be able to hang the test.
        self.files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self.child = subprocess.Popen(
            argv, stdin=stdin, stdout=self.files[0], stderr=self.files[1], start_new_session=True, **options
        )

    def streams(self):
        return [os.pread(file.fileno(), 1 << 24, 0).decode(errors="replace") for file in self.files]

    def expect(self, text):
        """Waits until `text` is on standard output, and returns everything printed there."""
        wait_for(lambda: text in self.streams()[0] or self.child.poll() is not None, repr(text))
        stdout, stderr = self.streams()
        assert text in stdout, f"exit {self.child.returncode} before {text!r}:\n{stdout}{stderr}"
        return stdout

    def finish(self):
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(DEADLINE_S)
        assert self.child.returncode is not None, "still running:\n" + "".join(self.streams())
        return Finished(self.child.returncode, *self.streams())

    def kill(self):
        """SIGKILL, for this one process and not its children."""
        self.child.kill()
        self.child.wait(DEADLINE_S)


class Terminal(Process):
    """Runs at a real pseudo-terminal, which is its controlling terminal."""

    def __init__(self, argv, **options):
        self.screen = b""
        self.keyboard, device = pty.openpty()
        self.child = subprocess.Popen(
            ["setsid", "--ctty", *argv], stdin=device, stdout=device, stderr=device, **options
        )
        os.close(device)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(self.keyboard, 4096):
                self.screen += chunk

    def streams(self):
        if self.child.poll() is not None:
            self.reader.join(2)
        return [self.screen.decode(errors="replace"), ""]

    def question(self):
        return self.expect(PROMPT)

    def press(self, keys):
        os.write(self.keyboard, keys.encode())

    def answer(self, line):
        self.question()
        self.press(line + "\n")
        return self.finish()
