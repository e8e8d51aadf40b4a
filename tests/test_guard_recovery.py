"""After a crash or a dropped write: resume, read again, or have a person settle it."""

import json
import signal

import pytest
from support.clinic import CLAIM
from support.guarding import ADDS, MEMO, SCREEN, TASK, numbered, refusal
from support.leaks import files_holding
from support.waiting import wait_for

STEPS = [
    "guard = saves.begin(task, screen_text=SCREEN)",
    "assert guard.commit()",
    "write()",
    "guard.confirm()",
]


def paused_after(billing, steps):
    agent = billing.agent("\n".join([*STEPS[:steps], "print('there')", "time.sleep(200)"]))
    agent.expect("there")
    return agent


def find(billing, approvers, finding, key=None):
    flags = ("--state-dir", billing.state, "--finding", finding, "--approver-key", key or approvers.key)
    return billing.user.call("reconcile", TASK.task_id, *flags)


def test_a_guard_killed_before_its_permit_goes_on(billing):
    paused_after(billing, 1).kill()
    guard = billing.saves().resume(TASK)
    assert guard.commit(screen_text=SCREEN)
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"


@pytest.mark.parametrize(
    ("steps", "verdict"), [(2, "RECONCILIATION_REQUIRED"), (3, "VERIFIED"), (4, "VERIFIED")]
)
def test_a_guard_killed_after_its_permit_only_reads_back(billing, steps, verdict):
    paused_after(billing, steps).kill()
    assert refusal(billing.saves().resume, numbered(1, amount="9")) == "task_changed"
    guard = billing.saves().resume(TASK)
    assert refusal(guard.commit, screen_text=SCREEN) == "wrong_state"
    result = guard.confirm()
    assert result.verdict == verdict
    assert billing.saves().resume(TASK).confirm().receipt == result.receipt


def test_a_kill_at_any_moment_never_leads_to_a_second_write(billing):
    for number in range(1, 16):
        task = numbered(number, amount=str(number))
        billing.task_file(task)
        timer = f"import signal; signal.setitimer(signal.ITIMER_REAL, {number**2 / 2000})"
        billing.agent("\n".join([timer, *STEPS])).finish()  # SIGALRM ends a process as SIGKILL does.
        if billing.saves().task_state(task.task_id) and billing.saves().resume(task).state != "begun":
            verdict = billing.saves().resume(task).confirm().verdict
        else:
            guard = billing.permitted(task)
            billing.write(task)
            verdict = guard.confirm().verdict
        rows = [row for row in billing.written() if row[1] == number]
        assert (verdict, len(rows)) in [("VERIFIED", 1), ("RECONCILIATION_REQUIRED", 0)]


def test_reading_again_finds_a_late_write_and_never_frees_the_id(billing):
    assert billing.permitted().confirm().verdict == "RECONCILIATION_REQUIRED"
    again = (
        "reconcile",
        "--task",
        billing.task_file(),
        "--verify",
        billing.verify,
        "--state-dir",
        billing.state,
    )
    assert billing.user.call(*again).code == 1
    assert refusal(billing.permitted) == "needs_reconciliation"
    billing.write()
    assert json.loads(billing.user.succeeds(*again))["verdict"] == "VERIFIED"
    assert refusal(billing.permitted) == "already_saved"


def test_a_finding_frees_the_id_only_when_signed_and_with_the_owner_gone(billing, approvers):
    agent = paused_after(billing, 2)
    agent.child.send_signal(signal.SIGSTOP)
    assert "owner_alive" in find(billing, approvers, "not-saved").stderr
    agent.kill()
    stranger = approvers.quick_key("eve")
    assert "human_approver_unregistered" in find(billing, approvers, "not-saved", stranger).stderr
    assert refusal(billing.permitted) == "needs_reconciliation"

    state = json.loads(find(billing, approvers, "not-saved").stdout)
    assert (state["id_is_free"], state["finding"]["signer"]) == (True, "ann.okafor")
    assert files_holding(MEMO, billing.state) == []
    guard = billing.permitted()
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"
    assert "nothing_to_reconcile" in find(billing, approvers, "not-saved").stderr


def test_a_save_that_was_seen_can_only_be_found_saved(billing, approvers):
    guard = billing.permitted()
    billing.write()
    billing.write(customer="C-9")
    assert guard.confirm().verdict == "REFUTED"
    saves = billing.saves()
    assert (
        refusal(saves.settle, TASK.task_id, saved=False, approver_key=approvers.key) == "save_was_read_back"
    )
    saves.settle(TASK.task_id, saved=True, approver_key=approvers.key)
    assert saves.task_state(TASK.task_id)["verdict"] == "REFUTED"
    assert refusal(billing.permitted) == "already_saved"


def test_ctrl_c_ends_a_long_read_back(billing):
    billing.expect([{**ADDS[0], "timeout_s": 200}])
    agent = billing.agent("\n".join([*STEPS[:2], "print('reading')", STEPS[3]]))
    agent.expect("reading")
    wait_for(lambda: b'"delivered"' in (billing.state / "ledger.db").read_bytes(), "the read-back")
    agent.child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in agent.finish().stderr
    billing.write()
    assert billing.saves().resume(TASK).confirm().verdict == "VERIFIED"


def test_a_person_can_free_a_compiled_runs_request_id(user, approvers, clinic, claim_task):
    def run():
        return user.run(claim_task, CLAIM, "--request-id", "claim-1")

    clinic.set_fault("drop-write")
    run().ends("RECONCILIATION_REQUIRED")
    assert user.call("reconcile", "claim-1").code == 1
    clinic.set_fault("none")
    user.succeeds("reconcile", "claim-1", "--finding", "not-saved", "--approver-key", approvers.key)
    verified = run()
    verified.ends("VERIFIED")
    assert len(clinic.new_claims()) == 1
    user.succeeds("local-seal", "verify", verified.folder)
