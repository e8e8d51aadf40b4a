"""Remakes docs/demo.png: `.venv/bin/python scripts/demo-picture.py [COMMAND]`, after `make test`."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

CHECKOUT = Path(__file__).resolve().parents[1]
WIDTH = 1100
command = sys.argv[1] if len(sys.argv) > 1 else CHECKOUT / "target/debug/openadapt-flow"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    subprocess.run([command, "demo", "--no-open", "--out", folder], check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 1200})
    page.goto(Path(folder, "index.html").as_uri())
    # Only as far as the two outcomes, so that the README's commands stay on its first screen.
    box = page.locator(".outcome").last.bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 12})

Image.open(io.BytesIO(shot)).convert("RGB").quantize(128).save(CHECKOUT / "docs/demo.png", optimize=True)
