"""Tests against the Python openadapt-flow, "the reference". `make test-interop` runs them."""

import os
import subprocess
import sys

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


@pytest.fixture(scope="session")
def reference_python():
    """The interpreter of an environment that holds the reference, made if it is lacking."""
    folder = CHECKOUT / ".cache" / f"reference-{VERSION}"
    python = folder / "bin" / "python"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*argv, **options):
        return subprocess.run(argv, env=env, timeout=1200, **options)

    if not (folder / "installed").exists():
        run(sys.executable, "-m", "venv", "--clear", folder, check=True)
        run(python, "-m", "pip", "install", "--quiet", f"openadapt-flow==={VERSION}", check=True)
        (folder / "installed").touch()
    run(python, "-I", "-c", IS_REFERENCE, check=True)
    return python


@pytest.fixture
def reference(user, reference_python):
    """Runs the reference's command as `user`, checks its exit status, and returns its output."""

    def call(*args, code=0):
        argv = [reference_python, "-m", "openadapt_flow", *args]
        done = Process([str(arg) for arg in argv], env=user.env, cwd=user.cwd).finish()
        assert done.code == code, done.output
        return done.output

    return call
