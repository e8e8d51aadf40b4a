"""Tests against the Python openadapt-flow, "the reference". `make test-interop` runs them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import CHECKOUT
from support.process import Process

VERSION = "2.4.0"
# Our own wheel's version has a local part, and only the reference is pure Python.
IS_REFERENCE = f"""
import importlib.metadata, importlib.util
assert importlib.metadata.version("openadapt-flow") == "{VERSION}"
assert importlib.util.find_spec("openadapt_flow._native") is None
"""


def run(*argv, **options):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(argv, env=env, timeout=1400, check=True, **options)


def install(folder, *requirements):
    """Makes a virtual environment, and has pip resolve `requirements` in it."""
    run(sys.executable, "-m", "venv", "--clear", folder)
    run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile", *requirements)


@pytest.fixture(scope="session")
def reference_python():
    """The interpreter of an environment that holds the reference and Playwright, made if it is lacking."""
    folder = CHECKOUT / ".cache" / f"reference-{VERSION}"
    python, installed = folder / "bin" / "python", folder / "installed-with-browser"
    if not installed.exists():
        install(folder, f"openadapt-flow[browser]==={VERSION}")
        installed.touch()
    run(python, "-I", "-c", IS_REFERENCE)
    return python


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Our wheel, built without optimisation. INTEROP_WHEEL names one to use instead."""
    if given := os.environ.get("INTEROP_WHEEL"):
        return Path(given).resolve()
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "maturin", "build", "--locked", "--profile", "dev", "--out", out, cwd=CHECKOUT)
    (built,) = out.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def beside_our_wheel(wheel, tmp_path_factory):
    """Installs our wheel in a new environment, then `requirement`, and returns the `bin` folder."""

    def make(requirement):
        folder = tmp_path_factory.mktemp("venv")
        python = folder / "bin" / "python"
        install(folder, wheel)
        run(python, "-m", "pip", "install", "--quiet", "--no-compile", requirement)
        run(python, "-m", "pip", "check")
        # pip would have put the reference in our place if our version did not meet the requirement.
        run(python, "-I", "-c", "import openadapt_flow._native")
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def agent(beside_our_wheel):
    return beside_our_wheel("openadapt-agent[tutorial]==2.2.0")


@pytest.fixture
def reference(user, reference_python):
    """Runs the reference's command as `user`, checks its exit status, and returns its output."""

    def call(*args, code=0):
        argv = [reference_python, "-m", "openadapt_flow", *args]
        done = Process([str(arg) for arg in argv], env=user.env, cwd=user.cwd).finish()
        assert done.code == code, done.output
        return done.output

    return call
