"""A billing database that tests write to as an agent would, and the people who approve its saves."""

import json
import os
import re
import subprocess
import sys
from functools import partial

import pytest
from openadapt_flow.guard import GuardedSave, GuardRefused, GuardTask

from .process import Process
from .store import Store

SCREEN = "Customer C-2247 Zoë Müller"
MEMO = "Prüfung 請求 ✓"
TASK = GuardTask("task-0001", {"customer": "C-2247"}, {"amount": "20.50", "memo": MEMO})
PICTURE = b"\x89PNG\r\n\x1a\n a picture"
PARAMS = {name: {"param": name} for name in ("customer", "amount", "memo")}
ADDS = [{"kind": "record_written", "match": PARAMS, "count_new_only": True, "timeout_s": 0.3}]
CHANGES = [
    {
        "kind": "field_equals",
        "match": {"customer": PARAMS["customer"]},
        "field": "memo",
        "value": PARAMS["memo"],
        "timeout_s": 0.3,
    }
]


def numbered(number, **values):
    return GuardTask(f"task-{number:04}", TASK.expected_record, {**TASK.intended_fields, **values})


def refusal(call, *args, **options):
    with pytest.raises(GuardRefused) as refused:
        call(*args, **options)
    return refused.value.code


def public_key(output):
    return re.search("[0-9a-f]{64}", output)[0]


def quick_key(user, name):
    """From OpenSSL, with few rounds: a debug build takes seconds to open a key from `jit keygen`."""
    path, run = user.cwd / f"{name}.pem", partial(subprocess.check_output, env=user.env)
    encrypt = "openssl pkcs8 -topk8 -iter 1000 -passout env:OPENADAPT_JIT_KEY_PASSPHRASE"
    path.write_bytes(run(encrypt.split(), input=run(["openssl", "genpkey", "-algorithm", "ed25519"])))
    return path


class Billing(Store):
    def __init__(self, user):
        super().__init__(user.cwd / "billing.db")
        self.user, self.verify, self.state = user, user.cwd / "verify.yaml", user.cwd / "state"
        self.sql("CREATE TABLE bills (id INTEGER PRIMARY KEY, customer TEXT, amount REAL, memo TEXT)")
        self.sql("INSERT INTO bills VALUES (1, 'C-1000', 5, 'older')")
        self.expect(ADDS)

    def expect(self, effects):
        verifier = {"kind": "sql", "sqlite_database": str(self.path), "sql_query": "SELECT * FROM bills"}
        self.verify.write_text(json.dumps({"verifier": verifier, "effects": effects}))

    def saves(self, approval="not_gated", **options):
        return GuardedSave.from_file(self.verify, self.state, approval=approval, **options)

    def permitted(self, task=TASK, **options):
        guard = self.saves(**options).begin(task, screen_text=SCREEN)
        assert guard.commit().status == "go"
        return guard

    def write(self, task=TASK, **instead):
        row = {**task.params, **instead}
        self.sql("INSERT INTO bills VALUES (NULL, ?, ?, ?)", row["customer"], row["amount"], row["memo"])

    def written(self):
        return self.sql("SELECT customer, amount, memo FROM bills WHERE id > 1")

    def task_file(self, task=TASK):
        members = {name: getattr(task, name) for name in ("task_id", "expected_record", "intended_fields")}
        path = self.user.cwd / "task.json"
        path.write_text(
            json.dumps({"schema_version": "openadapt.guard-task/v1", **members}, ensure_ascii=False)
        )
        return path

    def agent(self, script, python=sys.executable, approval="not_gated"):
        """Starts `script` in a process that has `saves`, `task`, `SCREEN` and `write()`."""
        if not (self.user.cwd / "task.json").exists():
            self.task_file()
        preamble = f"""
import json, os, sqlite3, time
from openadapt_flow.guard import *
saves = GuardedSave.from_file("verify.yaml", "state", approval={approval!r})
task, SCREEN = load_task("task.json"), {SCREEN!a}
def write():
    with sqlite3.connect("billing.db", timeout=60) as db:
        db.execute("INSERT INTO bills VALUES (NULL, :customer, :amount, :memo)", task.params)
"""
        process = Process([python, "-u", "-c", preamble + script], cwd=self.user.cwd, env=self.user.env)
        self.user.started.append(process)
        return process


class Approvers:
    """A roster of one person. The reference's receipts need a name of 8 characters."""

    def __init__(self, user, monkeypatch, name="ann.okafor"):
        self.user = user
        self.key = quick_key(user, name)
        root = public_key(user.succeeds("jit", "approver", "init", "--principal", name, "--key", self.key))
        user.env["OPENADAPT_APPROVER_ROOT"] = root
        monkeypatch.setenv("OPENADAPT_APPROVER_ROOT", root)

    def quick_key(self, name):
        return quick_key(self.user, name)

    def flags(self, folder, key=None):
        (request,) = json.loads(self.user.succeeds("item-approval", "show", folder))["requests"]
        return [
            *(folder, "--request-id", request["request_id"], "--request-sha256", request["request_sha256"]),
            *("--decided-by", "human", "--route", "desktop_run_it", "--unauthenticated"),
            *("--approver-key", key or self.key),
        ]

    def answer(self, folder, *verb, key=None):
        done = self.user.call("item-approval", *(verb or ["approve"]), *self.flags(folder, key))
        reply = json.loads(done.stdout)
        assert done.code == (0 if reply["ok"] else 2)
        return reply


def move_in(user, monkeypatch):
    """Gives this process the user's home, so that no test touches a real key or ledger."""
    for name in [name for name in os.environ if name.startswith("OPENADAPT_")]:
        monkeypatch.delenv(name)
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"
    for name in ("HOME", "OPENADAPT_JIT_KEY_PASSPHRASE"):
        monkeypatch.setenv(name, user.env[name])
