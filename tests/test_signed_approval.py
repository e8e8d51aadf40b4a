"""A run with no terminal waits for a signed answer, and saves only what was approved."""

import json
import shutil

import pytest
from support import guarding
from support.clinic import CLAIM, row
from support.waiting import wait_for


@pytest.fixture
def people(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    return guarding.Approvers(user, monkeypatch)


def asking(user, task, *flags, claim=CLAIM):
    """A run that has made its request, and that request."""
    run = user.run(task, claim, *flags, gated=True)
    (path,) = wait_for(lambda: list(run.folder.glob("item-approval/request-*.json")), "the request")
    return run, json.loads(path.read_text())


def test_a_signed_yes_saves_once_and_serves_no_other_run(user, clinic, claim_task, people):
    run, request = asking(user, claim_task)
    assert {field["after"] for field in request["fields"]} == set(CLAIM.values())
    assert (run.folder / request["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert clinic.is_untouched()
    assert people.answer(run.folder)["ok"]
    assert run.ends("VERIFIED")["approval"]["decision"] == "approved"

    again, other = asking(user, claim_task)
    (answer,) = run.folder.glob("item-approval/answer-*.json")
    shutil.copy(answer, user.cwd / "copy")
    (user.cwd / "copy").rename(again.folder / "item-approval" / f"answer-{other['request_id']}.json")
    assert "request_mismatch" in again.ends("HALTED_BEFORE_EFFECT")["summary"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_stranger_and_the_starter_cannot_answer_and_a_no_writes_nothing(user, clinic, claim_task, people):
    her_own = user.run(claim_task, CLAIM, "--started-by", "ann.okafor", gated=True)
    assert "nobody could answer" in her_own.is_refused()
    run, _ = asking(user, claim_task)
    stranger = people.quick_key("stranger")
    assert people.answer(run.folder, key=stranger)["code"] == "human_approver_unregistered"
    assert people.answer(run.folder, "decline", "--reason", "wrong_values")["ok"]
    assert run.ends("HALTED_BEFORE_EFFECT")["approval"]["decision"] == "declined"
    assert clinic.is_untouched()


def test_an_unanswered_request_expires(user, clinic, claim_task, people):
    report = user.run(claim_task, CLAIM, "--approval-wait", "0.2", gated=True).ends("HALTED_BEFORE_EFFECT")
    assert report["approval"]["decision"] == "approval_required"
    assert clinic.is_untouched()


def test_a_record_that_changes_after_the_request_is_not_saved(user, clinic, claim_task, people):
    run, _ = asking(user, claim_task)
    clinic.sql("UPDATE patients SET name = 'Someone Else' WHERE number = ?", CLAIM["member"])
    assert people.answer(run.folder)["ok"]
    run.ends("HALTED_BEFORE_EFFECT")
    assert clinic.new_claims() == []


def test_problems_only_asks_about_a_repeat_and_not_about_the_first(user, clinic, claim_task, people):
    mode = ("--approval-mode", "problems_only")
    approval = user.run(claim_task, CLAIM, *mode, gated=True).ends("VERIFIED")["approval"]
    assert (approval["mode"], approval["decision"]) == ("problems_only", "no_person")
    run, request = asking(user, claim_task, *mode)
    assert "already there" in request["provenance"]["reason"]
    assert people.answer(run.folder, "decline", "--reason", "wrong_values")["ok"]
    run.ends("HALTED_BEFORE_EFFECT")
    assert clinic.new_claims() == [row(CLAIM)]
