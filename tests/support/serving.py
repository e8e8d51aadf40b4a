"""The clinic's task, set up for `serve`."""

import json
import shutil

from . import browser
from .agent import WORKFLOW, Agent
from .clinic import open_patient, save
from .user import UNGATED


class Operator:
    """Has a folder of bundles with the claim task in it, and starts servers on it."""

    def __init__(self, user, task):
        self.user, self.bundles, self.runs = user, user.cwd / "bundles", user.cwd / "agent-runs"
        self.bundle = shutil.copytree(task.bundle, self.bundles / "claim")
        self.card(name=WORKFLOW)
        self.folders = ("--bundles", self.bundles, "--runs-dir", self.runs)

    def card(self, **card):
        (self.bundle / "openadapt-card.json").write_text(json.dumps(card))

    def serve(self, *flags, gated=False, mode="production", **options):
        approval = () if gated else UNGATED
        return Agent(self.user, *self.folders, "--mode", mode, *approval, *flags, **options)


def enter_by_hand(clinic, claim):
    """A person makes the entry in a browser of their own."""
    with browser.chromium(clinic.url) as endpoint, browser.person(endpoint, clinic.url) as page:
        open_patient(page, claim["member"])
        for field in ("amount", "note"):
            page.fill(f"#{field}", claim[field])
        save(page)
