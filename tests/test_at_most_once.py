"""One request id gives at most one save, across repeats, races and crashes."""

import signal
import time

import pytest
from support.clinic import CLAIM, row
from support.waiting import wait_for

ID = "claim-0001"
SAVE = "POST /patients/"


def test_the_same_id_returns_the_earlier_result(user, clinic, claim_task):
    first = user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
    again = user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
    assert (first["idempotent_replay"], again["idempotent_replay"]) == (False, True)
    assert ID in user.run(claim_task, CLAIM | {"amount": "1.00"}, request_id=ID).is_refused()
    assert clinic.new_claims() == [row(CLAIM)]
    assert (user.home / ".openadapt/flow/ledger.db").is_file()


def test_the_flag_and_the_variable_name_the_same_ledger(user, clinic, claim_task):
    ledger = user.root / "ledger.db"
    user.run(claim_task, CLAIM, "--ledger", ledger, request_id=ID).ends("VERIFIED")
    user.env["OPENADAPT_FLOW_LEDGER"] = str(ledger)
    assert user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")["idempotent_replay"]
    assert clinic.new_claims() == [row(CLAIM)]
    assert not (user.home / ".openadapt/flow/ledger.db").exists()


def test_an_empty_read_back_does_not_free_the_id(user, clinic, claim_task):
    clinic.set_fault("drop-write")
    user.run(claim_task, CLAIM, request_id=ID).ends("RECONCILIATION_REQUIRED")
    clinic.set_fault("none")
    user.run(claim_task, CLAIM, request_id=ID).ends("RECONCILIATION_REQUIRED")
    assert clinic.is_untouched()


def test_with_no_id_an_unsettled_run_blocks_only_the_same_inputs(user, clinic, claim_task):
    clinic.set_fault("drop-write")
    user.run(claim_task, CLAIM).ends("RECONCILIATION_REQUIRED")
    clinic.set_fault("none")
    user.run(claim_task, CLAIM).is_refused()
    other = CLAIM | {"amount": "7.25"}
    user.run(claim_task, other).ends("VERIFIED")
    assert clinic.new_claims() == [row(other)]


def test_with_no_id_a_settled_run_can_be_done_again(user, clinic, claim_task):
    for _ in range(2):
        user.run(claim_task, CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)] * 2


def test_eight_processes_racing_on_one_id_save_once(user, clinic, claim_task):
    runs = [user.run(claim_task, CLAIM, request_id=ID) for _ in range(8)]
    reports = [run.ends("VERIFIED") for run in runs]
    assert clinic.new_claims() == [row(CLAIM)]
    assert sum(not report["idempotent_replay"] for report in reports) == 1


@pytest.mark.parametrize(
    "second", [CLAIM | {"member": "K-4418"}, CLAIM], ids=["other record", "equal values"]
)
def test_two_ids_at_once_are_both_verified(user, clinic, relay, claim_task, second):
    # The first save waits on the wire, so each run's baseline is older than the other's write.
    hold = relay.hold(SAVE)
    runs = [user.run(claim_task, CLAIM, "--url", relay.url, request_id="claim-0001")]
    hold.wait()
    other_hold = relay.hold(SAVE, "reply")
    runs.append(user.run(claim_task, second, "--url", relay.url, request_id="claim-0002"))
    other_hold.wait()
    hold.release()
    wait_for(lambda: len(clinic.new_claims()) == 2, "both writes")
    other_hold.release()
    for run in runs:
        run.ends("VERIFIED")
    assert clinic.new_claims() == [row(second), row(CLAIM)]


def test_one_row_does_not_confirm_two_equal_requests(user, clinic, relay, claim_task):
    hold = relay.hold(SAVE)
    lost = user.run(claim_task, CLAIM, "--url", relay.url, request_id="claim-0001")
    hold.wait()
    landed = user.run(claim_task, CLAIM, "--url", relay.url, request_id="claim-0002")
    landed.ends("VERIFIED", "RECONCILIATION_REQUIRED")
    hold.drop()
    lost.ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == [row(CLAIM)]


def crash(user, run):
    run.process.kill()
    wait_for(lambda: not user.live_processes(), "the browser to end with its owner", deadline_s=30)


@pytest.mark.parametrize(
    ("request_line", "side", "outcome", "rows"),
    [
        pytest.param("GET /search", "request", "VERIFIED", 1, id="while searching"),
        pytest.param(SAVE, "request", "RECONCILIATION_REQUIRED", 0, id="save lost on the wire"),
        pytest.param(SAVE, "reply", "VERIFIED", 1, id="save committed and unanswered"),
    ],
)
def test_kill_at_a_known_moment(user, clinic, relay, claim_task, request_line, side, outcome, rows):
    hold = relay.hold(request_line, side)
    run = user.run(claim_task, CLAIM, "--url", relay.url, request_id=ID)
    hold.wait()
    assert any("--type=renderer" in line for line in user.live_processes())
    crash(user, run)
    hold.drop()
    user.run(claim_task, CLAIM, "--url", relay.url, request_id=ID).ends(outcome)
    assert clinic.new_claims() == [row(CLAIM)] * rows


def test_kill_at_the_question_frees_the_id(user, clinic, claim_task):
    run = user.run(claim_task, CLAIM, request_id=ID, gated=True, terminal=True)
    run.process.question()
    crash(user, run)
    assert clinic.is_untouched()
    user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_kill_at_any_moment(user, clinic, claim_task):
    # The clock only spreads the kills over a run. What is asserted holds wherever they fall.
    started = time.monotonic()
    user.run(claim_task, CLAIM).ends("VERIFIED")
    length = time.monotonic() - started
    for number, share in enumerate([0.01, 0.2, 0.5, 0.65, 0.75, 0.85, 0.95]):
        claim, request_id = CLAIM | {"note": f"Crash {number}"}, f"crash-000{number}"
        run = user.run(claim_task, claim, request_id=request_id)
        time.sleep(length * share)
        crash(user, run)
        report = user.run(claim_task, claim, request_id=request_id).ends(
            "VERIFIED", "RECONCILIATION_REQUIRED"
        )
        saved = clinic.new_claims().count(row(claim))
        assert saved == (1 if report["transaction_outcome"] == "VERIFIED" else 0), report["summary"]
    wait_for(lambda: not user.live_processes(), "every browser to end", deadline_s=30)


def test_a_request_to_stop_before_the_save_cancels_the_run(user, clinic, relay, claim_task):
    hold = relay.hold("GET /search")
    run = user.run(claim_task, CLAIM, "--url", relay.url)
    hold.wait()
    run.process.child.send_signal(signal.SIGTERM)
    hold.release()
    run.ends("CANCELED")
    assert clinic.is_untouched()
