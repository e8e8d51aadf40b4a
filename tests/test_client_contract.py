"""What published clients ask of the `run` command and of the Python names around it."""

import hashlib
import json
import shutil

import pytest
from openadapt_flow import run_gate
from openadapt_flow.console import attention
from openadapt_flow.deployment import DeploymentConfig, PolicySection, load_deployment
from openadapt_flow.execution_profiles import execution_profile_contract
from openadapt_flow.ir import Workflow
from openadapt_flow.policy import evaluate_policy, load_policy
from openadapt_flow.transaction import DuplicateActuation, IdempotencyLedger
from support.clinic import CLAIM, row


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--pin-digest", "0" * 64), "[REFUSE] Sealed manifest:"),
        (("--config-sha256", "0" * 64), "[REFUSE] Sealed manifest:"),
        (("--policy", "no-such-policy"), "[REFUSE] Certification passed:"),
        (("--effects-kind", "none", "--approve-unverified-writes"), "[REFUSE] Effect coverage:"),
        (("--profile", "regulated"), "[REFUSE] Encrypted bundle:"),
        (("--approval-mode", "problems_only"), "[REFUSE] Approval fallback:"),
        (("--approver-root", "ab" * 32), "approvers.json"),
        (("--approver-policy", "grant.json"), "grant.json: there is no such file"),
        (("--approver-webhook", "https://127.0.0.1/"), "--approver-webhook is not supported"),
        (("--pin-version", "2.4.0"), "--pin-version is not supported"),
        (("--qualification-authority-file", "a.json"), "--qualification-authority-file is out of scope"),
    ],
)
def test_a_refusal_names_its_gate_or_its_flag(user, claim_task, clinic, flags, said):
    assert said in user.run(claim_task, CLAIM, *flags, gated=True).is_refused()
    assert clinic.is_untouched()


def test_the_flags_that_clients_pass_do_not_stop_a_run(user, claim_task, clinic):
    digest = hashlib.sha256((claim_task.bundle / "deploy.yaml").read_bytes()).hexdigest()
    flags = ["--hold-on-halt", "30", "--started-by", "agent:x", "--cloud-execution-id", "e1"]
    flags += ["--strict-templates", "--key-dir", "keys", "--config-sha256", digest]
    report = user.run(claim_task, CLAIM, *flags).ends("VERIFIED")
    assert (report["screenshots_may_leave_box"], report["readback"]["below_minimum"]) == (False, False)
    assert clinic.new_claims() == [row(CLAIM)]
    assert attention.list_attention(user.cwd) == []


def test_the_queue_says_why_each_run_stopped_and_nothing_else(user, claim_task, clinic):
    faults = {
        "only-look-alike": "identity",
        "twin-rows": "disambiguation",
        "drop-note": "effect_refuted",
    }
    for fault, category in faults.items():
        clinic.set_fault(fault)
        run = user.run(claim_task, CLAIM)
        run.report()
        item = attention.attention_item(user.cwd, run.folder)
        assert (item.category, item.status, item.durably_paused) == (category, "pending", True)
        assert item.id == hashlib.sha256(run.folder.name.encode()).hexdigest()[:24]
        assert attention.resolve_attention(user.cwd, item.id) == (run.folder, item)

    outside = shutil.copytree(run.folder, user.root / "outside")
    (user.cwd / "link").symlink_to(outside)
    items = attention.list_attention(user.cwd)
    assert [item.category for item in items] == list(faults.values())[::-1]
    said = json.dumps([item.model_dump(mode="json") for item in items])
    assert not any(text in said for text in (CLAIM["member"], CLAIM["note"], "run-", "task"))
    assert attention.attention_item(user.cwd, user.cwd / ".." / "outside") is None
    assert attention.resolve_attention(user.cwd, "0" * 24) is None

    (run.folder / "report.json").write_text("{")
    assert attention.attention_item(user.cwd, run.folder).category == "operator_review"


def test_the_gate_admits_only_a_checked_bundle_with_a_source(claim_task):
    workflow = Workflow.load(claim_task.bundle)
    assert [run_gate.is_consequential(step, workflow) for step in workflow.steps][-2:] == [False, True]

    def gate(verifier=object, profile="standard", **deployment):
        return run_gate.evaluate_run_gate(
            workflow,
            bundle_dir=claim_task.bundle,
            deployment=DeploymentConfig(**deployment),
            effect_verifier=verifier,
            profile_contract=execution_profile_contract(profile),
        )

    admitted = gate(policy=PolicySection(policy="clinical-write"))
    leave = run_gate.build_runtime_authorization(workflow, admitted, params={"member": "K-3307"})
    assert leave.params == {**workflow.params, "member": "K-3307"}
    assert (leave.execution_profile, leave.bundle_content_digest) == (
        "standard",
        workflow.manifest.content_digest,
    )

    assert gate(None, "demo").passed
    assert "[REFUSE] Effect coverage:" in gate(None).render()
    assert "[REFUSE] Encrypted bundle:" in gate(profile="regulated").render()
    assert "[REFUSE] Sealed manifest:" in gate(bundle_digest="0" * 64).render()
    with pytest.raises(ValueError, match="refused"):
        run_gate.build_runtime_authorization(workflow, gate(None))


def test_a_policy_judges_the_workflow_in_memory(claim_task):
    workflow, policy = Workflow.load(claim_task.bundle), load_policy("clinical-write")
    assert evaluate_policy(workflow, policy).render().startswith("PASS")
    workflow.steps[-1].effects = []
    report = evaluate_policy(workflow, policy)
    assert not report.passed
    assert "require_system_effects_for" in [violation.rule for violation in report.violations]
    with pytest.raises(ValueError, match="there is no policy"):
        load_policy("clinical")


def test_a_deploy_file_loads_as_a_run_reads_it(claim_task, clinic, tmp_path):
    deployment = load_deployment(claim_task.bundle / "deploy.yaml")
    assert (deployment.backend.url, deployment.effects.kind) == (clinic.url, "sql")
    assert deployment.backend.model_copy(update={"headed": True}).headed

    draft = tmp_path / "draft.yaml"
    with pytest.raises(FileNotFoundError):
        load_deployment(draft)
    draft.write_text("unresolved: [backend.url]\nbackend: {url: UNRESOLVED}\nruntime:\n")
    with pytest.raises(ValueError, match="draft"):
        load_deployment(draft)
    assert load_deployment(draft, allow_unresolved=True).unresolved == ["backend.url"]


def test_a_key_is_reserved_once_and_has_one_outcome(tmp_path):
    first, second = (IdempotencyLedger(tmp_path / "ids.sqlite", namespace="n") for _ in range(2))
    assert first.lookup("k") is None
    first.reserve("k", run_id="a")
    with pytest.raises(DuplicateActuation):
        second.reserve("k", run_id="b")
    with pytest.raises(RuntimeError):
        second.record_outcome("k", "CANCELED", run_id="b")
    first.record_outcome("k", "VERIFIED", run_id="a")
    with pytest.raises(RuntimeError):
        first.record_outcome("k", "CANCELED", run_id="a")
    assert (second.lookup("k")["run_id"], second.lookup("k")["outcome"]) == ("a", "VERIFIED")
    with pytest.raises(RuntimeError, match="namespace"):
        IdempotencyLedger(tmp_path / "ids.sqlite", namespace="other")
