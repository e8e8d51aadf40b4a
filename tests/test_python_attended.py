"""Python decides about a run that the command paused, and the command about a `Replayer`'s."""

import json

import pytest
from openadapt_flow.compiler import compile_recording
from openadapt_flow.console.attention import list_attention
from openadapt_flow.deployment import DeploymentConfig, load_deployment
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.durable import (
    AttendedActionRefused,
    AttendedActionRequest,
    AttendedActionService,
    execute_attended_action,
)
from support import guarding, scripting
from support.clinic import CLAIM, row
from support.pausing import Paused, enter_by_hand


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


@pytest.mark.parametrize("by_hand", [False, True], ids=["nobody", "by hand"])
def test_a_replayers_pause_goes_on_only_with_a_record_source(user, clinic, monkeypatch, by_hand):
    guarding.move_in(user, monkeypatch)
    paused, bundle = Paused(user, user.cwd / "run"), user.cwd / "bundle"
    with scripting.opened(clinic.url) as backend:
        recorder = Recorder(backend, user.cwd / "rec")
        scripting.add_claim(recorder, backend.page)
        workflow = compile_recording(recorder.finish(), bundle, name="claim")
        workflow.steps[-1].effects = [scripting.claim_effect()]
        workflow.save(bundle)
        clinic.reset()
        clinic.set_fault("only-look-alike")
        backend.page.goto(clinic.url)
        replayer = Replayer(backend, effect_verifier=scripting.verifier(clinic))
        report = replayer.run(workflow, params=CLAIM, bundle_dir=bundle, run_dir=paused.folder)
    assert report.transaction_outcome == "REJECTED_POLICY"
    clinic.set_fault("none")
    if by_hand:
        enter_by_hand(clinic)
    assert paused.is_refused("cannot_resume", "continue"), clinic.new_claims()

    source = {"kind": "sql", "sqlite_database": str(clinic.path), "sql_query": scripting.CLAIMS}
    (user.cwd / "deploy.yaml").write_text(json.dumps({"effects": source}))
    decision = paused.decide("continue", "--config", "deploy.yaml")
    assert decision["status"] == ("halted" if by_hand else "completed"), paused.report()["summary"]
    assert clinic.new_claims() == [row(CLAIM)]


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
