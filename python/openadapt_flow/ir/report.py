"""`report.json`. Outcomes and verdicts are plain strings."""

from pathlib import Path

from pydantic import Field

from .. import _native
from .._model import Model
from .workflow import Anchor, Json, Risk


class Resolution(Model):
    rung: str
    point: tuple[int, int]
    confidence: float
    elapsed_ms: float


class IdentityCheck(Model):
    status: str
    mode: str = "context"
    coverage: float = 0.0
    expected: str = ""
    observed: str = ""
    param: str | None = None


class HealEvent(Model):
    step_id: str
    kind: str = "anchor_refresh"
    rung_used: str
    old_anchor: Anchor | Json = Field(union_mode="left_to_right")
    new_anchor: Anchor | Json = Field(union_mode="left_to_right")
    screenshot: str | None = None
    applied: bool = False
    changes: list[str] = Field(default_factory=list)


class EffectVerificationEvidence(Model):
    effect_contract_hash: str
    substrate: str
    verifier_identity: str | None = None
    verification_tier: int | None = None
    initial_verdict: str
    final_verdict: str
    observed_effect: str = "unknown"


class EffectFieldCheck(Model):
    field: str = ""
    expected: str | None = None
    observed: str | None = None
    matched: bool | None = None


class ServerResponseEvidence(Model):
    method: str = ""
    status: int = 0


class StepResult(Model):
    step_id: str
    intent: str
    ok: bool
    risk: Risk = "reversible"
    risk_explanation: str | None = None
    risk_review_required: bool = False
    skipped: bool = False
    exception_handled: bool = False
    resolution: Resolution | None = None
    drag_end_resolution: Resolution | None = None
    identity: IdentityCheck | None = None
    input_verified: bool | None = None
    input_retried: bool = False
    postconditions_ok: bool | None = None
    effect_verified: bool | None = None
    effect_approved_unverified: bool = False
    safety_halt: bool = False
    effect_results: list[str] = Field(default_factory=list)
    effect_evidence: list[EffectVerificationEvidence] = Field(default_factory=list)
    server_responses: list[ServerResponseEvidence] = Field(default_factory=list)
    effect_field_checks: list[EffectFieldCheck] = Field(default_factory=list)
    failure_category: str | None = None
    effect_contract_hashes: list[str] = Field(default_factory=list)
    actuation: str | None = None
    delivery_attempted: bool | None = None
    delivery_uncertainty: Json | None = None
    heal: HealEvent | None = None
    error: str | None = None
    before_png: str | None = None
    after_png: str | None = None
    elapsed_ms: float = 0.0
    not_evaluated: list[str] = Field(default_factory=list)


class UnarmedStep(Model):
    step_id: str
    intent: str = ""
    reason: str = ""


class HaltObservation(Model):
    state_id: str = ""
    intent: str = ""
    reason: str = ""
    outcome: str = "halt"
    observed_texts: list[str] = Field(default_factory=list)
    completed_intents: list[str] = Field(default_factory=list)


class OutcomeContractCounts(Model):
    authorization: int = 0
    identity: int = 0
    postcondition: int = 0
    effect: int = 0


class ExecutionOutcomeEnvelope(Model):
    version: str = "openadapt.execution-outcome/v1"
    outcome: str
    profile: str | None = None
    production_eligible: bool = False
    execution_completed: bool = False
    required_contracts: OutcomeContractCounts = Field(default_factory=OutcomeContractCounts)
    passed_contracts: OutcomeContractCounts = Field(default_factory=OutcomeContractCounts)
    evidence_classes: list[str] = Field(default_factory=list)
    model_calls: int = 0
    external_network_calls: str = "unknown"


class EffectJournalEntry(Model):
    step_id: str
    intent: str = ""
    consequential: bool = False
    attempt_state: str
    observed_effect: str = "unknown"
    effect_verified: bool | None = None
    intended_effect_contract_hashes: list[str] = Field(default_factory=list)


class ChangeLedgerEntry(Model):
    position: int
    step_id: str
    intent: str = ""
    attempt_state: str = ""
    status: str
    may_need_undo: bool = False


class ReadbackSave(Model):
    step_id: str
    checked_how: str


class ReadbackLadder(Model):
    minimum: str | None = None
    checked_how: str | None = None
    saves: list[ReadbackSave] = Field(default_factory=list)


class ApprovalEvidence(Model):
    mode: str
    decision: str
    needs_person: bool = False


class RunReport(Model):
    """Read `transaction_outcome`. It may hold record values."""

    workflow_name: str
    started_at: str
    transaction_outcome: str | None = None
    execution_profile: str | None = None
    execution_outcome: str | None = None
    success: bool = False
    production_eligible: bool = False
    execution_completed: bool | None = None
    outcome_envelope: ExecutionOutcomeEnvelope | None = None
    readback: ReadbackLadder | None = None
    transaction_billable: bool | None = None
    transaction_platform_fault: bool | None = None
    effect_journal: list[EffectJournalEntry] = Field(default_factory=list)
    change_ledger: list[ChangeLedgerEntry] = Field(default_factory=list)
    idempotency_key: str | None = None
    idempotent_replay: bool = False
    canceled: bool = False
    execution_target_kind: str | None = None
    execution_origin: str | None = None
    execution_entry_url: str | None = None
    bundle_content_digest: str | None = None
    workflow_contract_sha256: str | None = None
    source_recording_sha256: str | None = None
    parameter_schema_sha256: str | None = None
    governed_authorization_id: str | None = None
    governed_approval_source: str | None = None
    governed_policy_name: str | None = None
    required_identity_step_ids: list[str] = Field(default_factory=list)
    approved_unverified_effect_step_ids: list[str] = Field(default_factory=list)
    params: dict[str, str | bool | int | float] = Field(default_factory=dict)
    results: list[StepResult] = Field(default_factory=list)
    terminal_outcome: str | None = None
    visited_states: list[str] = Field(default_factory=list)
    halt: HaltObservation | None = None
    rung_counts: dict[str, int] = Field(default_factory=dict)
    heal_count: int = 0
    model_calls: int = 0
    external_network_calls: str = "unknown"
    est_model_cost_usd: float = 0.0
    total_ms: float = 0.0
    identity_applicable_steps: int = 0
    identity_armed_steps: int = 0
    identity_unarmed: list[UnarmedStep] = Field(default_factory=list)
    screenshots_may_leave_box: bool = False
    approval: ApprovalEvidence | None = None

    report_format: int = 0
    summary: str = ""
    next_step: str = ""
    steps_not_reached: list[str] = Field(default_factory=list)
    stop: Json | None = None
    record_check: Json | None = None
    fence: Json | None = None
    direct: Json | None = None
    earlier_run_dir: str | None = None
    screen_png: str | None = None

    def save(self, run_dir: Path | str, *, filename: str = "report.json") -> Path:
        """Writes the report, readable by its owner alone."""
        path = Path(run_dir) / filename
        _native.write_private(path, self._json() + "\n")
        return path
