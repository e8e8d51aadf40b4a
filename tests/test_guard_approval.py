"""A person's signed answer. The agent writes only on "go", so the database shows what was allowed."""

import json
import shutil
from dataclasses import replace

import pytest
from openadapt_flow.guard import GuardRefused
from support.approving import AGENT, Signer, delegate_answers
from support.guarding import CHANGES, MEMO, PICTURE, SCREEN, TASK, numbered, public_key, refusal

FORM = f"09:00 {SCREEN} amount 20.50"


def asking(billing, task=TASK):
    guard = billing.saves("each_item").begin(task, screen_text=SCREEN)
    waiting = guard.commit(screenshot_png=PICTURE, screen_text=FORM)
    assert (waiting.status, bool(waiting)) == ("waiting_for_approval", False)
    return guard


def carry_on(billing, guard, screen=FORM):
    try:
        if not guard.commit(screen_text=screen):
            return "waiting"
    except GuardRefused as refused:
        return refused.code
    billing.write(guard.task)
    return guard.confirm().verdict


def test_an_approval_allows_one_save_even_after_a_restart(billing, approvers):
    folder = asking(billing).dir
    assert approvers.answer(folder)["decision"] == "approve"
    guard, twin = (billing.saves("each_item").resume(TASK) for _ in range(2))
    assert refusal(guard.commit) == "identity_unreadable"
    assert carry_on(billing, guard, FORM.replace("09:00", "09:07")) == "VERIFIED"
    assert guard.result.receipt["evidence"]["authorization"]["approver"]["kind"] == "person"
    assert carry_on(billing, twin) == "already_committed"
    assert json.loads((folder / "guard.json").read_text())["state"] == "confirmed"
    assert len(billing.written()) == 1


def test_a_decline_saves_nothing_and_leaves_the_task_free(billing, approvers):
    guard = asking(billing)
    assert approvers.answer(guard.dir, "decline", "--reason", "wrong_values")["ok"]
    assert carry_on(billing, guard) == "declined"
    assert billing.written() == []
    asking(billing, numbered(1, amount="25"))


def test_an_answer_serves_no_other_request(billing, approvers):
    first, second = asking(billing), asking(billing, numbered(2))
    approvers.answer(first.dir)
    (answer,) = first.dir.glob("item-approval/answer-*")
    (request,) = second.dir.glob("item-approval/request-*")
    shutil.copy(answer, request.with_name(request.name.replace("request", "answer")))
    assert carry_on(billing, second) == "request_mismatch"
    assert billing.written() == []


def test_a_used_approval_does_not_count(billing, approvers):
    guard = asking(billing)
    request_id = approvers.answer(guard.dir)["request_id"]
    (guard.dir / "item-approval" / f"consumed-{request_id}").touch()
    assert carry_on(billing, guard) == "approval_already_used"
    assert billing.written() == []


def test_only_someone_on_the_roster_can_approve(billing, approvers):
    guard = asking(billing)
    assert (
        approvers.answer(guard.dir, key=approvers.quick_key("eve"))["code"] == "human_approver_unregistered"
    )
    assert carry_on(billing, guard) == "waiting"

    key = billing.user.cwd / "bob.pem"
    public = public_key(billing.user.succeeds("jit", "keygen", "--out", key))
    bob = ("--principal", "bob", "--public-key", public, "--signer-key", approvers.key)
    billing.user.succeeds("jit", "approver", "add", *bob)
    assert f"bob\t{public}" in billing.user.succeeds("jit", "approver", "list")
    assert approvers.answer(guard.dir, key=key)["ok"]
    billing.user.succeeds("jit", "approver", "remove", *bob)
    assert carry_on(billing, guard) == "human_approver_unregistered"
    assert billing.written() == []


@pytest.mark.parametrize(
    ("old", "new", "code"), [("20.50", "205.0", "screen_changed"), ("C-2247", "C-2248", "identity_mismatch")]
)
def test_an_approval_covers_only_the_screen_that_was_shown(billing, approvers, old, new, code):
    guard = asking(billing)
    approvers.answer(guard.dir)
    assert carry_on(billing, guard, FORM.replace(old, new)) == code
    assert carry_on(billing, guard) == "wrong_state"
    assert billing.written() == []


def test_a_person_must_have_something_to_look_at(billing):
    guard = billing.saves("each_item").begin(TASK, screen_text=SCREEN)
    assert refusal(guard.commit) == "screenshot_required"
    assert guard.commit(screenshot_png=PICTURE, wait_s=0.2).status == guard.state == "waiting_for_approval"


def test_values_read_from_a_document_always_go_to_a_person(billing):
    guard = billing.saves().begin(replace(TASK, provenance={"params": {}}), screen_text=SCREEN)
    assert not guard.commit(screenshot_png=PICTURE)


def test_the_person_sees_the_record_and_the_values_before_and_after(billing, approvers):
    billing.expect(CHANGES)
    billing.write(memo="as it was")
    guard = asking(billing)
    card = billing.user.call("approver", "answer", billing.state, "--approver-key", approvers.key).stdout
    assert "Open record (customer): C-2247" in card
    assert f'memo: "as it was" -> "{MEMO}"' in card
    assert carry_on(billing, guard) == "waiting"


def test_problems_only_asks_about_a_repeat_a_retry_and_all_after_a_doubt(billing):
    def commit(task):
        guard = billing.saves("problems_only").begin(task, screen_text=SCREEN)
        return guard, bool(guard.commit(screenshot_png=PICTURE, screen_text=FORM))

    guard, goes = commit(TASK)
    assert goes
    billing.write()
    assert (guard.confirm().verdict, guard.result.approval_mode) == ("VERIFIED", "problems_only")
    assert not commit(numbered(2))[1]
    assert not commit(numbered(2, amount="3"))[1]
    guard, goes = commit(numbered(3, amount="3"))
    assert goes
    assert guard.confirm().verdict == "RECONCILIATION_REQUIRED"
    assert not commit(numbered(4, amount="4"))[1]
    assert len(billing.written()) == 1


def test_a_granted_agent_answers_and_the_grant_is_checked_again_at_the_permit(billing):
    user, grant = billing.user, Signer(billing.user).grant(workflows=["guarded-save"])

    def begin(task, **by):
        guard = billing.saves("each_item", approver_policy=grant).begin(task, screen_text=SCREEN, **by)
        assert not guard.commit(screenshot_png=PICTURE, screen_text=FORM)
        return guard

    assert delegate_answers(user, begin(numbered(8)).dir) == "self_approval_unprovable"
    assert delegate_answers(user, begin(numbered(9), agent_id=AGENT).dir) == "self_approval"
    first, second = (begin(numbered(n, amount=str(n)), agent_id="billing-agent") for n in (1, 2))
    assert delegate_answers(user, first.dir) == delegate_answers(user, second.dir) == "approve"
    assert carry_on(billing, first) == "VERIFIED"
    approver = first.result.receipt["evidence"]["authorization"]["approver"]
    assert (approver["kind"], approver["id"]) == ("agent", AGENT)
    (user.home / ".openadapt/jit/principals.json").unlink()
    assert carry_on(billing, second) == "approver_grant_signer_unregistered"
    assert len(billing.written()) == 1
