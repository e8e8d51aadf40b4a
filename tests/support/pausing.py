"""A run that has stopped, and what a person does about it."""

import json
from dataclasses import dataclass
from pathlib import Path

from .clinic import CLAIM
from .user import User

ID = "claim-0001"


@dataclass
class Paused:
    user: User
    folder: Path

    def item(self):
        items = json.loads(self.user.succeeds("attend", self.folder, "--json"))
        return items[0] if items else None

    def actions(self):
        return self.item()["capability"]["allowed_actions"]

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def outcome(self):
        return self.report()["transaction_outcome"]

    def decide(self, action, *flags):
        done = self.user.call("attend", self.folder, action, "--json", *flags)
        assert done.code in (0, 1), done.output
        return json.loads(done.stdout)

    def is_refused(self, code, action, *flags):
        done = self.user.call("attend", self.folder, action, *flags)
        return done.code == 2 and f"({code})" in done.output

    def under_key(self, key="decision-0000-0001"):
        """The flags that bind an action to the pause as it is now."""
        return ("--capability-digest", self.item()["capability"]["digest"], "--idempotency-key", key)

    def resume(self, *flags):
        return self.user.call("resume", self.folder, *flags)


def stopped(
    user, clinic, task, values=CLAIM, fault="wrong-hidden-id", outcome="REJECTED_POLICY", request_id=ID
):
    clinic.set_fault(fault)
    run = user.run(task, values, request_id=request_id)
    run.ends(outcome)
    clinic.set_fault("none")
    return Paused(user, run.folder)


def enter_by_hand(clinic, claim=CLAIM):
    clinic.sql(
        "INSERT INTO claims (patient_id, amount, note, kind, urgent)"
        " SELECT id, ?, ?, (SELECT kind FROM claims LIMIT 1), 0 FROM patients WHERE number = ?",
        *(claim[name] for name in ("amount", "note", "member")),
    )
