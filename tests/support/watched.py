"""An agent's own browser on the payer's portal, with Playwright as the agent and `guard --cdp` beside it."""

import itertools
import json
import signal
from contextlib import contextmanager

from apps.payer import Payer
from playwright.sync_api import sync_playwright

from . import browser
from .relay import serving
from .waiting import DEADLINE_S, wait_for

RIGHT, WRONG, LONGER = 2, 1, 3
NOTE = "Prüfung & 請求"
CLAIM = ("K-3307", 19.95, NOTE)
MATCH = {"number": {"param": "member_number"}, "amount": {"param": "amount"}, "note": {"param": "note"}}
QUERY = "SELECT claims.id, number, amount, note FROM claims JOIN members ON members.id = member_id"


@contextmanager
def agents_browser():
    """Yields the endpoint, and Playwright's hold on it."""
    with browser.chromium() as endpoint, sync_playwright() as playwright:
        yield endpoint, playwright.chromium.connect_over_cdp(endpoint)


@contextmanager
def watched(user, endpoint, driver=None):
    with serving(Payer(user.cwd / "payer.db")) as app:
        context = driver and driver.new_context()
        agent = Watched(user, app, endpoint, context)
        effect = {"kind": "record_written", "count_new_only": True, "match": MATCH}
        agent.assign(app.store, QUERY, effect, {"member_number": "K-3307"}, {"amount": "19.95", "note": NOTE})
        try:
            yield agent
        finally:
            for process in user.started:
                process.kill()
            if context:
                context.close()


class Watched:
    def __init__(self, user, app, endpoint, context):
        self.user, self.app, self.endpoint, self.context = user, app, endpoint, context
        self.numbers = itertools.count(1)

    def assign(self, store, query, effect, record, values):
        verifier = {"kind": "sql", "sqlite_database": str(store.path), "sql_query": query}
        self.write("verify.yaml", verifier=verifier, effects=[{**effect, "timeout_s": 2}])
        task = {"task_id": "claim-0001", "expected_record": record, "intended_fields": values}
        self.write("task.json", schema_version="openadapt.guard-task/v1", **task)
        self.configure()

    def write(self, name, **content):
        (self.user.cwd / name).write_text(json.dumps(content))

    def configure(self, **more):
        usual = {
            "schema_version": "openadapt.agent-guard/v1",
            "app_url": self.app.url,
            "verify": "verify.yaml",
        }
        self.write("guard.yaml", **usual | more)

    def start(self, *flags):
        self.out = self.user.cwd / f"out-{next(self.numbers)}"
        files = ("--config", "guard.yaml", "--task", "task.json", "--out", self.out)
        self.process = self.user.start("guard", "--cdp", self.endpoint, *files, "--json", *flags)
        return self.process

    def guard(self, *flags):
        self.start(*flags)
        self.says("guard: attached")

    def says(self, text):
        def said():
            return self.process.streams()[1]

        wait_for(lambda: text in said() or self.process.child.poll() is not None, text)
        assert text in said()

    def ends(self, code, stop=False):
        """Checks the exit status, and returns summary.json."""
        if stop:
            self.process.child.send_signal(signal.SIGTERM)
        done = self.process.finish()
        assert done.code == code, done.output
        self.printed = json.loads(done.stdout)
        assert self.printed["run"] == json.loads((self.out / "summary.json").read_text())
        return self.printed["run"]

    def refused(self):
        """The code of each refusal so far."""
        log = self.out / "guard_events.jsonl"
        events = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        return [event["code"] for event in events if "code" in event]

    def open(self, member, via, page=None):
        page = page or self.context.new_page()
        page.set_default_timeout(DEADLINE_S * 1000 // 3)
        page.goto(f"{self.app.url}/member/{member}?via={via}")
        page.wait_for_selector("form.ready")
        return page

    def save(self, page, amount="19.95", note=NOTE):
        page.fill("#amount", amount)
        page.fill("#note", note)
        page.click("#save")

    def is_refused(self, page, code, **entry):
        before = len(self.refused())
        self.save(page, **entry)
        wait_for(lambda: self.refused()[before:] or self.app.claims(), "a refusal")
        assert self.refused()[before:] == [code]
