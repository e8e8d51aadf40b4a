"""What a person decides about a stopped run is done once, and never repeats their own work."""

import json

import pytest
from support.clinic import CLAIM, row
from support.pausing import ID, Paused, enter_by_hand, stopped

LOOK_ALIKE = CLAIM | {"member": "K-33070"}


@pytest.mark.parametrize("by", ["continue", "the same id"])
def test_an_entry_made_by_hand_is_confirmed_and_not_repeated(user, clinic, claim_task, by):
    paused = stopped(user, clinic, claim_task)
    assert paused.actions() == ["continue", "reject", "teach", "escalate"]
    enter_by_hand(clinic)
    key = paused.under_key()
    if by == "the same id":
        user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
        assert paused.is_refused("may_have_saved", "reject")
    decision = paused.decide("continue", *key)
    assert (decision["status"], decision["report_success"]) == ("completed", True)
    assert paused.decide("continue", *key) == decision
    assert (paused.outcome(), paused.item()) == ("VERIFIED", None)
    assert "Someone made this entry" in paused.report()["summary"]
    assert json.loads((paused.folder / "earlier-1/report.json").read_text())["success"] is False
    assert json.loads(user.succeeds("reconcile", ID))["id_is_free"] is False
    assert clinic.new_claims() == [row(CLAIM)]


def test_an_older_equal_row_is_nobodys_work_and_two_callers_save_once(user, clinic, claim_task):
    enter_by_hand(clinic)
    paused = stopped(user, clinic, claim_task)
    key = paused.under_key()
    callers = [user.start("attend", paused.folder, "continue", "--json", *key) for _ in range(2)]
    first, second = (json.loads(caller.finish().stdout) for caller in callers)
    assert (first, first["report_success"]) == (second, True)
    assert clinic.new_claims() == [row(CLAIM)] * 2


def test_another_requests_equal_row_is_nobodys_work(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task)
    user.run(claim_task, CLAIM, request_id="claim-0002").ends("VERIFIED")
    assert paused.decide("continue")["report_success"]
    assert clinic.new_claims() == [row(CLAIM)] * 2


def test_a_wrong_entry_is_neither_confirmed_nor_doubled(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task)
    for entries in ([CLAIM | {"amount": "1.99"}], [LOOK_ALIKE], [CLAIM, CLAIM], [LOOK_ALIKE, CLAIM]):
        for entry in entries:
            enter_by_hand(clinic, entry)
        assert paused.decide("continue")["status"] == "halted"
        user.run(claim_task, CLAIM, request_id=ID).ends("HALTED_BEFORE_EFFECT")
        assert clinic.new_claims() == [row(entry) for entry in entries]
        clinic.sql("DELETE FROM claims WHERE note = ?", CLAIM["note"])
    enter_by_hand(clinic)
    assert paused.decide("continue")["report_success"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_pause_outlasts_teach_and_escalate_and_a_rejection_is_final(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task)
    key, before = paused.under_key(), paused.item()
    assert paused.decide("teach", *key)["status"] == "needs_demonstration"
    assert paused.is_refused("idempotency_conflict", "reject", *key)
    assert paused.decide("escalate")["status"] == "escalated"
    assert paused.is_refused("action_not_allowed", "skip")
    assert paused.is_refused("capability_mismatch", "reject", "--capability-digest", "sha256:" + "0" * 64)
    assert paused.item() == before

    key = paused.under_key("decision-0000-0002")
    rejection = paused.decide("reject", *key)
    assert (rejection["status"], paused.outcome()) == ("rejected", "CANCELED")
    assert paused.decide("reject", *key) == rejection
    assert (paused.item()["status"], paused.item()["durably_paused"]) == ("rejected", False)
    assert paused.is_refused("pause_rejected", "continue")
    assert paused.resume().code == 3
    assert clinic.is_untouched()


def test_a_rejection_ends_the_requests_earlier_pauses_and_leaves_its_id_free(user, clinic, claim_task):
    earlier, rejected, later = (stopped(user, clinic, claim_task) for _ in range(3))
    rejected.decide("reject")
    assert earlier.item() is None
    assert earlier.is_refused("pause_rejected", "continue")
    assert ("continue" in later.actions(), clinic.is_untouched()) == (True, True)
    user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_reconcile_reads_the_store_again_and_sends_nothing(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task, fault="duplicate-write", outcome="RECONCILIATION_REQUIRED")
    assert paused.actions() == ["reconcile", "teach", "escalate"]
    assert paused.is_refused("action_not_allowed", "reject")
    clinic.sql("DELETE FROM claims WHERE id = (SELECT max(id) FROM claims)")
    user.succeeds("reconcile", paused.folder)
    assert (paused.outcome(), clinic.new_claims()) == ("VERIFIED", [row(CLAIM)])


def test_a_decision_that_is_killed_is_finished_under_its_key(user, clinic, relay, claim_task):
    paused = stopped(user, clinic, claim_task)
    key, hold = (*paused.under_key(), "--url", relay.url), relay.hold("POST /patients/", "reply")
    first = user.start("attend", paused.folder, "continue", *key)
    hold.wait()
    assert paused.item()["capability"] is None
    first.kill()
    hold.drop()
    (begun,) = json.loads((paused.folder / "attended_decisions.json").read_text())["decisions"]
    decision = paused.decide("continue", *key)
    assert (decision["decision_id"], decision["report_success"]) == (begun["decision_id"], True)
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_run_that_was_tried_again_under_another_id_does_not_go_on(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task, request_id=None)
    user.run(claim_task, CLAIM).ends("VERIFIED")
    assert paused.is_refused("superseded", "continue")
    assert clinic.new_claims() == [row(CLAIM)]


def test_an_entry_made_while_a_run_lay_killed_is_not_repeated(user, clinic, relay, claim_task):
    hold = relay.hold("GET /patients/")
    run = user.run(claim_task, CLAIM, "--url", relay.url)
    hold.wait()
    run.process.kill()
    hold.drop()
    enter_by_hand(clinic)
    assert Paused(user, run.folder).resume().code == 0
    assert clinic.new_claims() == [row(CLAIM)]
