"""Taking a candidate through `repair`, as its user would."""

import json
import re
import shutil

from openadapt_flow.ir import Workflow

STORE = ("--repair-store", "repair-store")


class Repair:
    """A registered candidate in the user's default store."""

    def __init__(self, user, *args):
        self.user, self.said = user, user.succeeds("repair", "register", *args)
        self.id = re.search(r"candidate (\S+) recorded", self.said)[1]

    @classmethod
    def known(cls, user, candidate_id):
        """One that a run or an import has registered."""
        repair = cls.__new__(cls)
        repair.user, repair.id = user, candidate_id
        return repair

    def __call__(self, verb, *flags):
        return self.user.succeeds("repair", verb, self.id, *flags)

    def fails(self, verb, *flags):
        done = self.user.call("repair", verb, self.id, *flags)
        assert done.code == 1, done.output
        return done.output

    def shown(self):
        return json.loads(self("show", "--json"))

    def state(self):
        return self.shown()["state"]

    def tried(self):
        self("review")
        self("campaign")
        return self

    def in_canary(self, key, runs):
        accepted = [f"--accept-weakening={one['id']}" for one in self.tried().shown()["contract_weakenings"]]
        self("approve", "--approver-key", key, *accepted)
        self("stage")
        self("canary", "--max-runs", runs)
        return self


def edited(bundle, out, edit):
    """A copy of the bundle whose workflow.json `edit` has changed, with a right digest."""
    shutil.copytree(bundle, out)
    raw = json.loads((bundle / "workflow.json").read_text())
    edit(raw)
    Workflow.model_validate(raw).save(out)
    return out
