"""A native form, shown with real input and judged by its own file.

On Windows and macOS the installed command drives the form that OAF_FORM names. On Linux the Win32 form
and the relay run under Wine (`make test-wine`). Run with --noconftest: the other fixtures need Unix.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support.paths import CHECKOUT, COMMAND
from support.waiting import DEADLINE_S, wait_for

pytestmark = pytest.mark.native

SHOWN = "K-2041,Dental,First visit"
BETWEEN_ACTS_S = 1


class ThisSystem:
    def __init__(self, cleanup):
        from pynput import keyboard, mouse

        self.keyboard, self.mouse, self.left = keyboard.Controller(), mouse.Controller(), mouse.Button.left
        self.keys = {"Down": keyboard.Key.down, "Return": keyboard.Key.enter}
        self.command, self.env = [sys.executable, "-m", "openadapt_flow"], {}
        self.flags = ["--backend", "macos" if sys.platform == "darwin" else "windows"]

    def open_form(self, folder, cleanup):
        cleanup.callback(cleanup.enter_context(subprocess.Popen([os.environ["OAF_FORM"]], cwd=folder)).kill)

    def click(self, x, y):
        self.mouse.position = (x, y)
        time.sleep(0.1)
        self.mouse.click(self.left)

    def type(self, text):
        self.keyboard.type(text)

    def press(self, key):
        self.keyboard.tap(self.keys[key])


class Wine:
    BUILT = CHECKOUT / ".cache/wine"

    def __init__(self, cleanup):
        from support.desktop import Desktop

        self.desktop = cleanup.enter_context(Desktop(bus=False))
        self.command, self.env = [COMMAND], {"OAFLOW_AGENT_TOKEN": secrets.token_hex(32)}
        self.desktop.env |= self.env | {"WINEPREFIX": str(self.BUILT / "prefix"), "WINEDEBUG": "-all"}
        self.desktop.env["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe="
        # This ends the programs of this prefix only.
        cleanup.callback(self.desktop.run, "wineserver", "--kill")
        relay = self.BUILT / "openadapt-relay.exe"
        address = self.desktop.first_line("wine", relay, "--listen", "127.0.0.1:0").split()[-1]
        self.flags = [
            "--backend",
            "windows",
            "--agent-url",
            address if "://" in address else f"http://{address}",
        ]

    def open_form(self, folder, cleanup):
        form = self.desktop.start("env", "-C", folder, "wine", self.BUILT / "form.exe")
        cleanup.callback(self.desktop.gone, "Claims desk")
        cleanup.callback(self.desktop.stop, form)

    def click(self, x, y):
        self.desktop.xdotool("mousemove", x, y, "click", 1)

    def type(self, text):
        self.desktop.type(text)

    def press(self, key):
        self.desktop.press(key)


class Office:
    def __init__(self, folder, cleanup):
        self.folder, self.system = folder, (Wine if sys.platform == "linux" else ThisSystem)(cleanup)
        self.env = os.environ | self.system.env | {"HOME": str(folder), "USERPROFILE": str(folder)}
        (folder / "claims.csv").write_bytes(b"member,kind,note\nK-5512,General,Earlier\n")

    def claims(self):
        return (self.folder / "claims.csv").read_text(encoding="utf-8").splitlines()

    def open_form(self, cleanup):
        """Returns where Search, Find, Kind, Note and Save are."""
        places = self.folder / "places.txt"
        places.unlink(missing_ok=True)
        self.system.open_form(self.folder, cleanup)
        wait_for(lambda: places.exists() and places.read_text().count("\n") == 5, "the form")
        return [[int(number) for number in line.split()] for line in places.read_text().splitlines()]

    def start(self, *args):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        argv = [*self.system.command, *args]
        return subprocess.Popen(argv, cwd=self.folder, env=self.env, encoding="utf-8", **streams)

    def finish(self, process):
        try:
            return process.communicate(timeout=DEADLINE_S)[0]
        finally:
            process.kill()

    def teach(self):
        with ThreadPoolExecutor(1) as reader, ExitStack() as cleanup:
            search, find, kind, note, save = self.open_form(cleanup)
            # Python succeeds once the script is there.
            until = (subprocess.list2cmdline if os.name == "nt" else shlex.join)([sys.executable, "shown"])
            params = ["--param", "member=K-2041", "--param", "kind", "--param", "note=First visit"]
            flags = ["--window-title", "Claims desk", "--verify", "files:claims.csv", "--until-cmd", until]
            recorder = self.start("record", *self.system.flags, *flags, *params, "--out", "rec")
            cleanup.callback(recorder.kill)
            said = []
            lines = (said.append(line) or line for line in recorder.stdout)
            assert reader.submit(any, ("Recording" in line for line in lines)).result(DEADLINE_S), said
            click, write, press = self.system.click, self.system.type, self.system.press
            acts = [(click, *search), (write, "K-2041"), (click, *find)]
            acts += [(click, *kind), (press, "Down"), (press, "Return")]
            acts += [(click, *note), (write, "First visit"), (click, *save)]
            for act, *args in acts:
                act(*args)
                time.sleep(BETWEEN_ACTS_S)
            wait_for(lambda: self.claims()[-1] == SHOWN, "the demonstration's save")
            (self.folder / "shown").touch()
            said = self.finish(recorder)
            assert recorder.returncode == 0, said
        compiler = self.start("compile", "rec", "--out", "bundle", "--name", "claim", "--accept-checks")
        said = self.finish(compiler)
        assert compiler.returncode == 0, said

    def run(self, member):
        """Returns the outcome, the new lines of the form's file, and what the command said."""
        before = len(self.claims())
        params = ["--param", f"member={member}", "--param", "kind=Optical", "--param", "note=Zoë’s café 眼鏡"]
        flags = ["--approval-mode", "not_gated", "--run-dir", member, *self.system.flags]
        with ExitStack() as cleanup:
            self.open_form(cleanup)
            said = self.finish(self.start("run", "bundle", *flags, *params))
        report = self.folder / member / "report.json"
        assert report.exists(), said
        return json.loads(report.read_bytes())["transaction_outcome"], self.claims()[before:], said


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with ExitStack() as cleanup:
        office = Office(tmp_path_factory.mktemp("form"), cleanup)
        office.teach()
        yield office


def test_new_values_for_another_member_are_verified(office):
    outcome, added, said = office.run("K-5512")
    assert (outcome, added) == ("VERIFIED", ["K-5512,Optical,Zoë’s café 眼鏡"]), said


def test_a_look_alike_member_stops_with_nothing_written(office):
    outcome, added, said = office.run("K-3307")
    assert (outcome, added) == ("REJECTED_POLICY", []), said
    assert "K-33070" in said


def test_an_unknown_warning_stops_with_nothing_written(office):
    outcome, added, said = office.run("K-7000")
    assert (outcome, added) == ("HALTED_BEFORE_EFFECT", []), said
    assert "dialog" in said
