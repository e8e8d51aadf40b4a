"""What `demo` stored in each released format still opens. Add a folder for a new format; never edit one."""

import json
import shutil

import pytest
from support.clinic import CLAIM, row
from support.paths import CHECKOUT
from support.user import Task


@pytest.fixture(params=sorted((CHECKOUT / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def stored(request, user):
    return shutil.copytree(request.param, user.cwd / "stored")


def test_the_bundle_runs_and_so_does_the_recording_compiled_again(user, clinic, stored):
    effects = {"kind": "sql", "sqlite_database": str(clinic.path)}
    (user.cwd / "here.json").write_text(json.dumps({"backend": {"url": clinic.url}, "effects": effects}))
    user.succeeds("compile", stored / "recording", "--out", "again", "--name", "again", "--accept-checks")
    for bundle in (stored / "bundle", user.cwd / "again"):
        user.run(Task(stored / "recording", bundle), CLAIM, "--config", "here.json").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)] * 2


def test_the_ledger_and_the_report_tell_the_same_story(user, stored):
    for request_id, outcome in {"honest": "VERIFIED", "dropped-note": "RECONCILIATION_REQUIRED"}.items():
        standing = json.loads(user.call("reconcile", request_id, "--ledger", stored / "ledger.db").stdout)
        assert (standing["outcome"], standing["id_is_free"]) == (outcome, False)
    assert "note is empty" in user.succeeds("explain", stored / "report.json")
