"""Window tasks, branches, direct requests, lists and repairs, as a release stored them. Never edit one."""

import json
import shutil

import pytest
from support.clinic import CLAIM, row
from support.direct import ends_directly
from support.paths import CHECKOUT
from support.user import UNGATED, Task


@pytest.fixture
def stored(user):
    return shutil.copytree(CHECKOUT / "tests/stored-programs", user.cwd / "stored")


@pytest.fixture
def here(user, clinic):
    effects = {"kind": "sql", "sqlite_database": str(clinic.path)}
    (user.cwd / "here.json").write_text(json.dumps({"backend": {"url": clinic.url}, "effects": effects}))
    return ("--config", "here.json")


def drawing(user, bundle):
    return user.succeeds("visualize", bundle, "--format", "mermaid")


def test_a_window_recording_compiles_to_the_program_that_was_stored(user, stored):
    user.succeeds(
        "compile", stored / "window/recording", "--out", "again", "--name", "task", "--accept-checks"
    )
    assert "Write Changes" in drawing(user, stored / "window/bundle")
    assert drawing(user, "again") == drawing(user, stored / "window/bundle")


def test_branches_and_lines_keep_their_conditions(user, stored):
    for condition in ("has an allergy on file", "is given"):
        assert condition in drawing(user, stored / "branches")
    assert "from line 2 on" in drawing(user, stored / "lines")


def test_an_admitted_request_is_still_sent_directly(user, clinic, stored, here):
    ends_directly(user.run(Task(None, stored / "direct"), CLAIM, *here), "VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_the_ledger_still_knows_a_lists_rows(user, clinic, stored, here):
    """Only the table of listed rows can tell that a run in another app had this row's values."""
    kept = stored / "worklist"
    files = ("--worklist", kept / "claims.csv", "--ledger", kept / "ledger.db")
    done = user.call("run", kept / "bundle", *files, *here, *UNGATED)
    assert (done.code, "row 2 was entered in another app" in done.output) == (2, True), done.output
    assert clinic.is_untouched()


def test_the_active_repair_is_found_and_can_be_rolled_back(user, stored):
    (user.home / ".openadapt/jit").mkdir(parents=True)
    shutil.copy(stored / "repair/approvers.json", user.home / ".openadapt/jit")
    store = stored / "repair/repair-store"
    before = json.loads((store / "ACTIVE.json").read_text())
    assert before["active_digest"] in user.succeeds("repair", "status", "--store", store)
    shown = json.loads(user.succeeds("repair", "show", before["candidate_id"], "--json", "--store", store))
    assert [step["to_state"] for step in shown["history"]][-3:] == ["staged", "canary", "active"]
    user.succeeds("repair", "rollback", "--store", store)
    assert json.loads((store / "ACTIVE.json").read_text())["active_digest"] == before["prior_digest"]
