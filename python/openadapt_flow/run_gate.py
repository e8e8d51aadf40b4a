"""Admits a bundle to a run. With the authorization that results, a `Replayer` can reach VERIFIED."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from . import _cells, _native
from .deployment import DeploymentConfig
from .execution_profiles import ExecutionProfileContract, resolve_execution_profile
from .ir import Step, Workflow

__all__ = [
    "GateResult",
    "GovernedRunAuthorization",
    "RunGateReport",
    "build_runtime_authorization",
    "evaluate_run_gate",
    "is_consequential",
]


class GateResult(BaseModel):
    gate: str
    title: str
    passed: bool
    detail: str = ""

    def render(self) -> str:
        return f"[PASS] {self.title}" if self.passed else f"[REFUSE] {self.title}: {self.detail}"


class RunGateReport(BaseModel):
    workflow_name: str
    policy_name: str | None
    execution_profile: str
    bundle_content_digest: str
    effect_verifier_configured: bool
    gates: list[GateResult]

    @property
    def refusals(self) -> list[GateResult]:
        return [gate for gate in self.gates if not gate.passed]

    @property
    def passed(self) -> bool:
        return not self.refusals

    def gate(self, name: str) -> GateResult | None:
        return next((gate for gate in self.gates if gate.gate == name), None)

    def render(self) -> str:
        verdict = f"{'ADMIT' if self.passed else 'REFUSE'}: workflow {self.workflow_name!r}"
        return "\n  ".join([verdict, *(gate.render() for gate in self.gates)])


class GovernedRunAuthorization(BaseModel):
    """Leave to run one bundle with these values. Its id is the run's request id, so it gives one save."""

    model_config = ConfigDict(frozen=True)

    authorization_id: str = Field(default_factory=lambda: secrets.token_hex(16))
    execution_profile: str
    bundle_content_digest: str
    params: dict[str, str] = Field(repr=False)
    policy: str | None = None
    approval_source: str


def is_consequential(step: Step, workflow: Workflow | None = None, **_: object) -> bool:
    """Whether the step may save."""
    return (
        step.risk == "irreversible"
        or bool(step.effects)
        or bool(getattr(step, "risk_review_required", False))
    )


def evaluate_run_gate(
    workflow: Workflow,
    *,
    bundle_dir: Path | str,
    deployment: DeploymentConfig,
    effect_verifier: object | None,
    policy_source: str | None = None,
    pinned_content_digest: str | None = None,
    profile_contract: ExecutionProfileContract | None = None,
    effective_durable: bool | None = None,
    effective_require_settled: bool | None = None,
    approval_available: bool = False,
    require_encryption: bool = False,
) -> RunGateReport:
    """Checks the bundle in `bundle_dir`, which must be the one that `workflow` was loaded from.

    The `effective_` keywords and `approval_available` change nothing: every run is durable, waits for its
    page, and needs a record check unless its profile is `demo`.
    """
    profile = (
        profile_contract.profile
        if profile_contract
        else resolve_execution_profile(deployment.runtime.profile)
    )
    policy = policy_source or deployment.policy.policy
    digest = _digest(workflow)
    pins = [pin for pin in (pinned_content_digest, deployment.bundle_digest) if pin]
    has_a_source = effect_verifier is not None
    # Only the regulated profile asks for encryption.
    asked = "regulated" if require_encryption else profile.value
    gates = _native.with_key(
        workflow._key, lambda: _native.admit_bundle(bundle_dir, asked, policy, [digest, *pins], has_a_source)
    )
    return RunGateReport(
        workflow_name=workflow.name,
        policy_name=policy,
        execution_profile=profile.value,
        bundle_content_digest=digest,
        effect_verifier_configured=has_a_source,
        gates=[
            GateResult(gate=name, title=title, passed=not why, detail=why or "") for name, title, why in gates
        ],
    )


def build_runtime_authorization(
    workflow: Workflow,
    report: RunGateReport,
    *,
    approval_source: str = "local-cli-explicit-flag",
    params: Mapping[str, object] | None = None,
) -> GovernedRunAuthorization:
    """A parameter that is left out keeps its recorded value."""
    if not report.passed:
        raise ValueError(f"a refused run cannot be authorized:\n{report.render()}")
    if _digest(workflow) != report.bundle_content_digest:
        raise ValueError("the gate's report is about another bundle")
    return GovernedRunAuthorization(
        execution_profile=report.execution_profile,
        bundle_content_digest=report.bundle_content_digest,
        params={**workflow.params, **_cells.texts(params)},
        policy=report.policy_name,
        approval_source=approval_source,
    )


def _digest(workflow: Workflow) -> str:
    return workflow.manifest.content_digest if workflow.manifest else ""
