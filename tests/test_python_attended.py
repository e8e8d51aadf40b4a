"""`runtime.durable` carries a decision to a run that the command paused."""

import pytest
from openadapt_flow.console.attention import list_attention
from openadapt_flow.deployment import DeploymentConfig, load_deployment
from openadapt_flow.runtime.durable import (
    AttendedActionRefused,
    AttendedActionRequest,
    AttendedActionService,
    execute_attended_action,
)
from support import guarding
from support.clinic import CLAIM, row


def test_a_paused_run_is_escalated_and_then_continued_once(user, clinic, claim_task, monkeypatch):
    guarding.move_in(user, monkeypatch)
    clinic.set_fault("only-look-alike")
    run = user.run(claim_task, CLAIM)
    run.ends("REJECTED_POLICY")
    clinic.set_fault("none")
    (item,) = list_attention(user.cwd)

    def request(action, digest=item.capability["digest"]):
        key = f"{action}-0123456789abcdef"
        return AttendedActionRequest(capability_digest=digest, idempotency_key=key, action=action)

    with pytest.raises(AttendedActionRefused) as refused:
        execute_attended_action(run.folder, request("continue", "sha256:" + "0" * 64), operator="ann")
    assert refused.value.code == "capability_mismatch"
    assert execute_attended_action(run.folder, request("escalate"), operator="ann").status == "escalated"
    assert clinic.is_untouched()

    with AttendedActionService(load_deployment(claim_task.bundle / "deploy.yaml")) as service:
        decided = service.execute(run.folder, request("continue"), operator="ann", decided_by="human")
        assert (decided.status, decided.report_success) == ("completed", True)
        assert service.execute(run.folder, request("continue"), operator="ann", decided_by="human") == decided
    assert clinic.new_claims() == [row(CLAIM)]
    assert list_attention(user.cwd) == []


def test_what_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="deploy file"):
        AttendedActionService(DeploymentConfig(policy={"policy": "clinical-write"}))
    with pytest.raises(ValueError, match="disposition"):
        AttendedActionRequest(
            capability_digest="sha256:" + "0" * 64,
            idempotency_key="0123456789abcdef",
            action="continue",
            disposition="rejected_by_operator",
        )
