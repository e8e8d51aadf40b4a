"""What the browser can see coming never reaches the store. What it cannot see is never misreported."""

import pytest
from support.clinic import CLAIM, row


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("only-look-alike", "REJECTED_POLICY"),
        ("twin-rows", "REJECTED_POLICY"),
        ("wrong-link", "REJECTED_POLICY"),
        ("wrong-hidden-id", "REJECTED_POLICY"),
        ("swap-record", "REJECTED_POLICY"),
        ("truncate-note", "HALTED_BEFORE_EFFECT"),
    ],
)
def test_a_visible_fault_stops_the_run_with_nothing_written(user, clinic, claim_task, fault, outcome):
    clinic.set_fault(fault)
    run = user.run(claim_task, CLAIM, request_id="claim-0001")
    report = run.ends(outcome)
    assert clinic.is_untouched()
    assert report["stop"]["reason"]
    assert all(entry["attempt_state"] == "not_actuated" for entry in report["effect_journal"])
    assert "may have" not in run.process.finish().output

    clinic.set_fault("none")
    user.run(claim_task, CLAIM, request_id="claim-0001").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize(
    "member", [pytest.param("K-3307-", id="one look-alike"), pytest.param("K-9999", id="no result")]
)
def test_a_number_that_is_nobodys_stops_the_run(user, clinic, claim_task, member):
    user.run(claim_task, CLAIM | {"member": member}).ends("REJECTED_POLICY")
    assert clinic.is_untouched()


def test_the_number_in_a_side_list_or_a_note_does_not_identify_the_page(user, clinic, claim_task):
    # This link opens K-33070, whose page shows K-3307 in "recently viewed" and in an old claim.
    clinic.sql("UPDATE patients SET name = 'Maria Lopez', born = '1980-03-04' WHERE number = 'K-33070'")
    before = clinic.dump()
    clinic.set_fault("wrong-link")
    user.run(claim_task, CLAIM | {"note": "K-3307"}).ends("REJECTED_POLICY")
    assert clinic.dump() == before


@pytest.mark.parametrize("fault", ["double-submit", "drop-connection", "bad-gateway", "late-write"])
def test_a_right_write_is_verified_however_it_was_delivered(user, clinic, claim_task, fault):
    clinic.set_fault(fault)
    report = user.run(claim_task, CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]
    assert bool(report["fence"]["held_back"]) == (fault == "double-submit")


@pytest.mark.parametrize(
    ("fault", "stored"),
    [
        ("drop-write", []),
        ("drop-note", [row(CLAIM | {"note": ""})]),
        ("duplicate-write", [row(CLAIM)] * 2),
        ("misfile", [row(CLAIM | {"member": "K-5120"})]),
        ("lose-row", [row(CLAIM)]),
        ("write-other-table", [row(CLAIM)]),
        ("server-error", []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_behind_the_app_needs_a_person(user, clinic, claim_task, fault, stored):
    clinic.set_fault(fault)
    report = user.run(claim_task, CLAIM).ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == stored
    assert not report["success"]
    assert report["record_check"]["verdict"] != "confirmed"


def test_an_old_equal_claim_does_not_confirm_a_dropped_one(user, clinic, claim_task):
    clinic.set_fault("drop-write")
    user.run(claim_task, CLAIM | {"amount": "80", "note": "First consultation"}).ends(
        "RECONCILIATION_REQUIRED"
    )
    assert clinic.is_untouched()


def test_an_app_that_is_down_leaves_the_id_free(user, clinic, claim_task):
    clinic.stop()
    try:
        user.run(claim_task, CLAIM, request_id="claim-0001").ends("FAILED_PLATFORM")
    finally:
        clinic.start()
    assert clinic.is_untouched()
    user.run(claim_task, CLAIM, request_id="claim-0001").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]
