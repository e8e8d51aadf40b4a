"""An agent's answer counts only under a person's grant. core/trust tests each rule of a grant."""

import json

import pytest
from support import guarding
from support.approving import AGENT, Signer, asking, delegate_answers, from_now
from support.clinic import CLAIM, row
from support.waiting import wait_for


@pytest.fixture
def signer(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    return Signer(user)


def test_a_granted_agent_answers_but_never_for_itself(user, clinic, claim_task, signer):
    grant = signer.grant(delegates=[AGENT, "Filing_Agent"], workflows=["task"])
    run, _ = asking(user, claim_task, "--approver-policy", grant, "--started-by", "agent:filing-agent")
    assert delegate_answers(user, run.folder, name="Filing_Agent") == "self_approval"
    assert delegate_answers(user, run.folder, "--on-behalf-of", "filing-agent") == "self_approval"
    assert delegate_answers(user, run.folder, name="other-agent") == "delegate_not_in_grant"
    assert delegate_answers(user, run.folder, kind="system") == "approver_kind_not_allowed"
    assert clinic.is_untouched()
    assert delegate_answers(user, run.folder) == "approve"
    (answer,) = run.ends("VERIFIED")["approval"]["approvals"]
    verified = json.loads(user.succeeds("approver-grant", "verify", grant))
    assert (answer["approver"]["id"], answer["approver"]["policy_ref"]) == (AGENT, verified["policy_ref"])
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_grant_that_is_of_no_use_leaves_nobody_to_answer(user, clinic, claim_task, signer):
    def refusal(grant, *flags):
        return user.run(claim_task, CLAIM, "--approver-policy", grant, *flags, gated=True).is_refused()

    brief = signer.grant("brief.json", expires_at=from_now(seconds=5))
    assert "workflow_not_in_grant" in refusal(signer.grant(workflows=["another task"]))
    assert "is not signed" in refusal("draft.json")
    grant = signer.grant()
    assert "self_approval" in refusal(grant, "--started-by", AGENT.upper())
    assert "clinical_write_needs_opt_in" in refusal(grant, "--policy", "clinical-write")
    assert "approver_grant_signer_unregistered" in refusal(grant, "--key-dir", "elsewhere")
    wait_for(lambda: user.call("approver-grant", "verify", brief).code == 2, "the grant to expire")
    assert "approver_grant_expired" in refusal(brief)
    assert clinic.is_untouched()


def test_a_grant_that_is_put_in_the_runs_folder_does_not_count(user, clinic, claim_task, signer, monkeypatch):
    guarding.Approvers(user, monkeypatch)
    run, _ = asking(user, claim_task)
    assert delegate_answers(user, run.folder) == "approver_kind_not_allowed"
    signer.grant(run.folder / "item-approval/approver-grant.json")
    delegate_answers(user, run.folder)
    assert "approver_kind_not_allowed" in run.ends("HALTED_BEFORE_EFFECT")["summary"]
    assert clinic.is_untouched()


def test_only_a_person_signs_and_only_a_sound_grant(user, signer):
    sign = ("approver-grant", "sign", "draft.json", "--key", signer.key, "--out", "grant.json")
    draft = signer.draft()
    draft.write_bytes(b"\xef\xbb\xbf" + draft.read_bytes() + b"\r\n")
    assert "at a terminal" in user.call(*sign).stderr
    for fault, said in [
        ({"expires_at": from_now(days=400)}, "366 days"),
        ({"expires_at": "2030-01-01"}, "time zone"),
        ({"delegates": ["Pat"]}, "not its signer"),
        ({"workflow": ["task"]}, "workflow"),
        ({"approver_policy": {"allowed": {"clinical_write": ["agent"]}}}, "opt_in"),
    ]:
        signer.draft(**fault)
        assert said in user.call(*sign).stderr
    assert not (user.cwd / "grant.json").exists()
