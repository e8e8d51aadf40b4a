"""A real Chromium with a debugging port, and Playwright as the person who uses it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from .waiting import DEADLINE_S, wait_for

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def executable():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert found, "no Chromium is on PATH; `make test` installs one"
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def chromium(url="about:blank"):
    """Yields the endpoint of a new browser with one tab."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        child = subprocess.Popen(
            [executable(), *FLAGS, "--remote-debugging-port=0", f"--user-data-dir={profile}", url],
            env={**os.environ, "HOME": profile, "TMPDIR": profile},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            note = Path(profile, "DevToolsActivePort")
            port = wait_for(lambda: note.exists() and note.read_text().split(), "Chromium to listen")[0]
            endpoint = f"http://127.0.0.1:{port}"
            wait_for(lambda: url in tabs(endpoint), "the first tab")
            yield endpoint
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait(DEADLINE_S)


def tabs(endpoint):
    with urlopen(f"{endpoint}/json/list", timeout=DEADLINE_S) as reply:
        return [target["url"] for target in json.load(reply) if target["type"] == "page"]


@contextmanager
def person(endpoint, url):
    """Yields the tab that shows `url`. Leaving disconnects and keeps the browser open."""
    wait_for(lambda: any(tab.startswith(url) for tab in tabs(endpoint)), f"a tab at {url}")
    with sync_playwright() as playwright:
        contexts = playwright.chromium.connect_over_cdp(endpoint).contexts
        (page,) = [page for context in contexts for page in context.pages if page.url.startswith(url)]
        yield page


def with_debugging_port(folder):
    """Writes a stand-in for the browser that lets a person reach it. Returns it and its endpoint."""
    port = free_port()
    script = folder / "chromium-with-port"
    script.write_text(f'#!/bin/sh\nexec "{executable()}" --remote-debugging-port={port} "$@"\n')
    script.chmod(0o755)
    return str(script), f"http://127.0.0.1:{port}"
