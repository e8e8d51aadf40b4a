"""Runs that wait for an answer, and the grants under which agents give one."""

import json
from datetime import datetime, timedelta, timezone

from .clinic import CLAIM
from .guarding import public_key, quick_key

CLASSES = ("read_only", "reversible", "consequential", "irreversible")
AGENT = "review-agent"


def asking(user, task, *flags, claim=CLAIM, **options):
    """A run that has made its request, and that request as it is stored."""
    run = user.run(task, claim, *flags, gated=True, **options)
    run.process.expect("approver answer")
    (path,) = run.folder.glob("item-approval/request-*.json")
    return run, json.loads(path.read_text())


def open_request(user, folder):
    """The folder, and the flags that name its one open request."""
    (request,) = json.loads(user.succeeds("item-approval", "show", folder))["requests"]
    return [folder, "--request-id", request["request_id"], "--request-sha256", request["request_sha256"]]


def delegate_flags(name=AGENT, kind="agent"):
    by = ("--decided-by", "automation", "--route", "local_cli")
    return [*by, "--delegate-kind", kind, "--delegate-id", name]


def delegate_answers(user, folder, *flags, **who):
    """The code of the refusal, or `approve`."""
    done = user.call("item-approval", "approve", *open_request(user, folder), *delegate_flags(**who), *flags)
    reply = json.loads(done.stdout)
    assert done.code == (0 if reply["ok"] else 2)
    return reply.get("code") or reply["decision"]


def typed_yes(process):
    process.expect("Type ")
    process.press("yes\n")
    done = process.finish()
    assert done.code == 0, done.output


def from_now(**span):
    return (datetime.now(timezone.utc) + timedelta(**span)).isoformat()


class Signer:
    """A registered person who signs grants. `start` runs a command at a terminal."""

    def __init__(self, user, start=None):
        self.user, self.start = user, start or (lambda *args: user.start(*args, terminal=True))
        self.key = quick_key(user, "pat")
        scratch = ("--key-dir", user.tmp / "scratch")
        said = user.succeeds("jit", "approver", "init", "--principal", "pat", "--key", self.key, *scratch)
        who = ("--role", "policy_signer", "--principal", "pat", "--public-key", public_key(said))
        typed_yes(self.start("jit", "register", *who))

    def draft(self, **changes):
        allowed = {name: ["person", "agent"] for name in CLASSES} | {"clinical_write": ["person"]}
        grant = {"grant_id": "grant-1", "signer": "pat", "delegates": [AGENT]}
        grant |= {"signed_at": from_now(hours=-1), "expires_at": from_now(days=1)}
        path = self.user.cwd / "draft.json"
        path.write_text(json.dumps({**grant, "approver_policy": {"allowed": allowed}, **changes}))
        return path

    def grant(self, out="grant.json", **changes):
        path = self.user.cwd / out
        typed_yes(
            self.start("approver-grant", "sign", self.draft(**changes), "--key", self.key, "--out", path)
        )
        return path
