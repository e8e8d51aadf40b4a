"""The Python environments that the benchmarks compare, each made under .cache if it is lacking."""

import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = CHECKOUT / ".cache"


def install(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    python = folder / "bin" / "python"
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, *requirements], check=True)
    return python


def reference():
    folder = CACHE / "bench-reference"
    if not (folder / "installed").exists():
        install(folder, "openadapt-flow[browser]===2.4.0")
        (folder / "installed").touch()
    return folder / "bin" / "python"


def ours(wheel, *more):
    return install(CACHE / ("bench-ours" + "-more" * bool(more)), wheel, *more)


def installed_mb(python):
    """Of the environment's packages, less pip and setuptools, which every environment has."""
    packages = next(python.parents[1].glob("lib/*/site-packages"))
    tops = [
        top for top in packages.iterdir() if not top.name.startswith(("pip", "setuptools", "pkg_resources"))
    ]
    return sum(file.stat().st_size for top in tops for file in (top, *top.rglob("*")) if file.is_file()) / 1e6


def offer_browser(python, browser, folder):
    """Puts `browser` where Playwright keeps its own, since the reference has no setting for a path."""
    env = {"PLAYWRIGHT_BROWSERS_PATH": str(folder), "OPENADAPT_FLOW_NO_AUTO_INSTALL": "1"}
    ask = [python, "-m", "playwright", "install", "--dry-run", "chromium"]
    listing = subprocess.run(ask, env=os.environ | env, check=True, capture_output=True, text=True).stdout
    for place in map(Path, re.findall(r"Install location:\s*(.+)", listing)):
        for program in ("chrome-linux64/chrome", "chrome-headless-shell-linux64/chrome-headless-shell"):
            (place / program).parent.mkdir(parents=True)
            (place / program).symlink_to(browser)
        (place / "INSTALLATION_COMPLETE").touch()
    return env
