"""Run by the reference's Python: records each task of a JSON plan with its Recorder, then compiles it.

A task has `url`, `out`, `acts`, and maybe `db` with `query`, `compile` (keywords), `salt`
and `pixels`, the size of a screen that shows the recorder no structure.
An act is `["click", selector]`, `["type", text, param]`, `["press", key]` or `["scroll", dx, dy]`.
"""

import json
import os
import sqlite3
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from openadapt_flow.backends.playwright_backend import PlaywrightBackend
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from playwright.sync_api import Error, sync_playwright


class Backend(PlaywrightBackend):
    def screenshot(self):
        """On a busy machine the reference's picture may be taken between two pages, and fail."""
        for _ in range(5):
            with suppress(Error):
                return super().screenshot()
            self.page.wait_for_timeout(500)
        return super().screenshot()


class Pixels:
    def __init__(self, backend):
        for name in ("viewport", "screenshot", "click", "type_text", "press", "scroll"):
            setattr(self, name, getattr(backend, name))


def rows(task):
    with closing(sqlite3.connect(task["db"])) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(task["query"])]


def record(page, task):
    if "pixels" in task:
        page.set_viewport_size(task["pixels"])
    page.goto(task["url"])
    backend = Pixels(Backend(page)) if "pixels" in task else Backend(page)
    reader = partial(rows, task) if "db" in task else None
    out = Path(task["out"]) / "rec"
    recorder = Recorder(backend, out, app_url=task["url"], system_of_record_reader=reader)
    for verb, *args in task["acts"]:
        if verb == "click":
            box = page.locator(args[0]).bounding_box()
            args = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        getattr(recorder, {"type": "type_text"}.get(verb, verb))(*args)
        page.wait_for_load_state()
    return recorder.finish()


def main(tasks, executable, flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        recordings = [
            record(browser.new_page(viewport={"width": 1280, "height": 800}), task) for task in tasks
        ]
        browser.close()
    for task, recording in zip(tasks, recordings, strict=True):
        os.environ["OPENADAPT_FLOW_IDENTITY_SALT"] = task.get("salt", "")
        compile_recording(recording, recording.with_name("bundle"), name="task", **task.get("compile", {}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
