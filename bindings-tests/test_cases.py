"""One table of cases gives the same outcomes in every language."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.clinic import CLAIM, row
from support.waiting import wait_for

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]
ENTRY = CLAIM | {"note": "Verband gewechselt, 包帯"}
ID = "claim-0001"

READ = """
import json, sqlite3
db = sqlite3.connect({path!r})
db.row_factory = sqlite3.Row
rows = db.execute(
    "SELECT claims.id, number AS member, amount, note FROM claims JOIN patients ON patients.id = patient_id"
)
print(json.dumps([dict(row) for row in rows]))
"""
WRITE = """
import re
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener
visit = build_opener(HTTPCookieProcessor).open
token = re.search('name="csrf_token" value="(.*?)"', visit({url!r}, timeout=60).read().decode())[1]
visit({url!r} + "/claims", urlencode(dict({form!r}, csrf_token=token)).encode(), timeout=60).close()
"""


def cases(verb):
    chosen = [case for case in CASES if case["verb"] == verb]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"].replace(" ", "_") for case in chosen])


def said(process):
    done = process.finish()
    assert done.code == 0, done.output
    return done.stdout, done.stderr


def judge(case, clinic, attempt):
    clinic.set_fault(case.get("fault", "none"))
    for line in case["says"]:
        stdout, stderr = said(attempt())
        assert stdout == line + "\n", stderr
    assert clinic.new_claims() == [row(ENTRY)] * case["claims"]
    assert clinic.is_untouched() == (case["claims"] == 0)


def script(path, text):
    path.write_text(f"#!{sys.executable}{text}")
    path.chmod(0o755)
    return path


@cases("run")
def test_run(runner, bundle, case, user, clinic, relay):
    def attempt():
        hold = "cancel_at" in case and relay.hold(case["cancel_at"])
        words = user.cwd / "ledger.db", bundle, relay.url, ID, *ENTRY.values()
        process = runner.start(user, "run", *words, stdin=subprocess.PIPE)
        with process.child.stdin as keyboard:
            if hold:
                hold.wait()
                keyboard.write(b"cancel\n")
                keyboard.flush()
                wait_for(lambda: "canceling" in process.streams()[1], "the runner to cancel")
                hold.release()
        return process

    judge(case, clinic, attempt)


@cases("guard")
def test_guard(runner, case, user, clinic):
    ((patient,),) = clinic.sql("SELECT id FROM patients WHERE number = ?", ENTRY["member"])
    form = {"patient_id": patient, "amount": ENTRY["amount"], "note": ENTRY["note"], "kind": "visit"}
    read = script(user.cwd / "read", READ.format(path=str(clinic.path)))
    write = script(user.cwd / "write", WRITE.format(url=f"{clinic.url}patients/{patient}", form=form))
    match = {name: {"param": name} for name in ENTRY}
    effect = {"kind": "record_written", "match": match, "count_new_only": True, "timeout_s": 0.3}
    verify = user.cwd / "verify.yaml"
    verify.write_text(json.dumps({"verifier": {"kind": "custom"}, "effects": [effect]}))
    screen = case.get("screen", f"Patient {ENTRY['member']}")
    words = user.cwd / "state", verify, ID, *ENTRY.values(), screen, read, write
    judge(case, clinic, lambda: runner.start(user, "guard", *words))


def test_example(example, shown_bundle, user, clinic):
    yes = user.cwd / "yes"
    yes.write_text("y\n")
    for _ in range(2):
        with yes.open() as keyboard:
            stdout, stderr = said(example.start(user, shown_bundle, ID, *CLAIM.values(), stdin=keyboard))
        assert "VERIFIED" in stdout, stderr
    assert clinic.new_claims() == [row(CLAIM)]
