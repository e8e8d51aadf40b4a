"""A private Linux desktop, and the hands of someone sitting at it."""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .paths import BUILT
from .waiting import DEADLINE_S, wait_for

DESK = BUILT / "examples" / "desk"


class Desktop:
    """Xvfb on a free display, with a session bus and Openbox unless told otherwise.

    `env` is what a program needs to join it. Everything started here ends with it.
    """

    def __init__(self, size="1280x900", bus=True, window_manager=True):
        # A short path, because sockets are put there.
        self.folder = tempfile.TemporaryDirectory(prefix="desk", ignore_cleanup_errors=True)
        self.home = Path(self.folder.name)
        self.children = []
        self.env = {"XDG_RUNTIME_DIR": str(self.home), "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        try:
            server = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-dpi", "96", "-noreset"]
            self.env["DISPLAY"] = ":" + self.first_line(*server, "-nolisten", "tcp")
            if bus:
                daemon = ["dbus-daemon", "--session", "--print-address", f"--address=unix:dir={self.home}"]
                self.env["DBUS_SESSION_BUS_ADDRESS"] = self.first_line(*daemon)
            if window_manager:
                self.start("openbox", "--sm-disable")
                wait_for(lambda: self.run("xdotool", "get_desktop").returncode == 0, "the window manager")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        while self.children:
            self.stop(self.children[-1])
        self.folder.cleanup()

    def environment(self, **more):
        apps = {
            "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
            "GSETTINGS_BACKEND": "memory",
            "GIO_USE_VFS": "local",
        }
        return (
            {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"} | apps | self.env | more
        )

    def start(self, *argv, stdout=None, **env):
        with open(self.home / "apps.log", "ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout or log, "stderr": log}
            options = {"env": self.environment(**env), "cwd": self.home, "start_new_session": True}
            self.children.append(subprocess.Popen([str(word) for word in argv], **streams, **options))
        return self.children[-1]

    def stop(self, child):
        """Ends it and its children, with no chance to save."""
        self.children.remove(child)
        with suppress(ProcessLookupError), child:
            os.killpg(child.pid, signal.SIGTERM if child.args[0] == "Xvfb" else signal.SIGKILL)

    def first_line(self, *argv):
        line = self.start(*argv, stdout=subprocess.PIPE).stdout.readline().decode().strip()
        assert line, f"{argv[0]} did not start:\n" + (self.home / "apps.log").read_text()
        return line

    def run(self, *argv):
        words = [str(word) for word in argv]
        return subprocess.run(
            words, env=self.environment(), capture_output=True, text=True, timeout=DEADLINE_S
        )

    def xdotool(self, *words):
        done = self.run("xdotool", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def windows(self, title):
        """The ids of the windows on screen whose title matches this regular expression."""
        return self.run("xdotool", "search", "--onlyvisible", "--name", title).stdout.split()

    def window(self, title):
        return wait_for(lambda: self.windows(title) or time.sleep(0.2), f"a window called {title}")[-1]

    def gone(self, title):
        wait_for(lambda: not self.windows(title) or time.sleep(0.2), f"{title} to close")

    def focus(self, window):
        if self.run("xdotool", "windowactivate", "--sync", window).returncode:
            self.xdotool("windowraise", window, "windowfocus", "--sync", window)

    def click(self, window, x, y, count=1):
        """At a point measured from the corner of the window's content."""
        self.xdotool("mousemove", "--window", window, x, y, "click", "--repeat", count, "--delay", 60, 1)

    def controls(self, title):
        """What the driver sees of the frontmost window with these words in its title, and of its dialogs."""
        nodes = [json.loads(line) for line in self.run(DESK, title).stdout.splitlines()]
        for node in nodes:
            node |= node.get("control", {})
            if node["tag"] == "#text":
                nodes[node["parent"]]["says"] = node["text"]
        return nodes

    def find(self, title, **wanted):
        """The last control in view with these fields, such as `label="Name:"` or `says="Close"`."""

        def look():
            fits = [node for node in self.controls(title) if wanted.items() <= node.items()]
            return [node for node in fits if node["box"]["width"]]

        return wait_for(look, f"{wanted} in {title}")[-1]

    def click_on(self, title, **wanted):
        """Takes a moment to aim, as a person does."""
        self.find(title, **wanted)
        time.sleep(0.7)
        box = self.find(title, **wanted)["box"]
        self.xdotool("mousemove", box["x"] + box["width"] // 2, box["y"] + box["height"] // 2, "click", 1)

    def type(self, text):
        self.xdotool("type", "--delay", 40, "--", text)

    def press(self, *keys):
        """Keys as xdotool names them, such as `Return` and `ctrl+s`."""
        self.xdotool("key", *keys)

    def screenshot(self, path):
        from PIL import ImageGrab

        ImageGrab.grab(xdisplay=self.env["DISPLAY"]).save(path)
