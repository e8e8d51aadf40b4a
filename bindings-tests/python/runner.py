"""Python needs no build: `make test-bindings` has installed the package."""

import sys
from pathlib import Path


def build(library_dir, scratch):
    return [sys.executable, Path(__file__).with_name("program.py")], {}
