"""What `demo` stored in each released format still opens. Add a folder for a new format; never edit one."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from apps.office import Office
from support.clinic import CLAIM, row
from support.paths import CHECKOUT
from support.relay import serving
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


@pytest.mark.parametrize("kept", sorted((CHECKOUT / "tests/stored-pauses").iterdir()), ids=lambda it: it.name)
def test_a_run_that_paused_between_two_saves_makes_only_the_second(user, kept):
    here = shutil.copytree(kept, user.cwd / "stored")
    with serving(Office(user.cwd / "office.db", by_fetch=False)) as app:
        app.store.sql("INSERT INTO claims VALUES (2, 2, 20.5, 'Knee brace', 'open')")
        places = {"@HERE@": here, "@STORE@": app.store.path, "@APP@": app.url.rstrip("/")}
        for file in here.rglob("*.*"):
            for mark, place in places.items():
                file.write_text(file.read_text().replace(mark, str(place)))
        with closing(sqlite3.connect(here / "ledger.db")) as ledger:
            ledger.executescript((here / "ledger.sql").read_text())
        resumed = user.start("resume", here / "run-1", terminal=True)
        for question in ("Resume it?", "Topic: Asked about cover"):
            resumed.expect(question)
            resumed.press("y\n")
        assert resumed.finish().code == 0, resumed.finish().output
        assert (app.posts, app.calls()) == (["/members/2/calls"], [("K-3307", "Asked about cover")])
