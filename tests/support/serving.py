"""The clinic's task, set up for `serve`."""

import json
import shutil

from .agent import WORKFLOW, Agent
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

    def serve(self, *flags, gated=False, **options):
        approval = () if gated else UNGATED
        return Agent(self.user, *self.folders, "--mode", "production", *approval, *flags, **options)
