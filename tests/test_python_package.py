"""The Python package gives the same command. `make test` installs it into the tests' environment."""

import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support import browser
from support.clinic import CLAIM, SHOWN, add_claim, row
from support.user import param_flags

MODULE = [sys.executable, "-m", "openadapt_flow"]


@pytest.mark.parametrize("command", [MODULE, [Path(sys.executable).with_name("openadapt-flow")]])
def test_every_entry_point_is_the_same_release(user, command):
    native = user.succeeds("--version")
    user.command = command
    assert user.succeeds("--version") == native
    assert version("openadapt-flow") in native


def test_the_module_knows_its_version(user):
    user.command = [sys.executable, "-c", "import openadapt_flow; print(openadapt_flow.__version__)"]
    assert user.succeeds().strip() == version("openadapt-flow")


def test_main_returns_the_exit_status_and_does_not_exit(user):
    script = "from openadapt_flow.__main__ import main; print(main(['no-such-verb']), main(['--version']))"
    user.command = [sys.executable, "-c", script]
    assert user.call().stdout.splitlines()[-1] == "2 0"


def test_ctrl_c_ends_a_recording_with_no_traceback(user, clinic):
    user.command = MODULE
    with browser.chromium() as endpoint:
        flags = ["--browser-cdp-endpoint", endpoint, "--verify", clinic.source, *param_flags(SHOWN)]
        recorder = user.start_recording(clinic.url, *flags)
        with browser.person(endpoint, clinic.url) as page:
            add_claim(page)
        recorder.child.send_signal(signal.SIGINT)
        done = recorder.finish()
    assert done.code == 0, done.output
    assert "Traceback" not in done.output
    user.run(user.compile(), CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]


def test_the_stub_matches_the_built_module(tmp_path):
    argv = [sys.executable, "-m", "mypy.stubtest", "openadapt_flow._native"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
