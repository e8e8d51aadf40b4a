"""A person's decision about a paused run, which `console.attention` lists. See docs/pauses.md."""

from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .. import _native
from .._bridge import Bridge, in_thread
from ..deployment import DeploymentConfig, load_deployment

__all__ = [
    "ApprovalRequired",
    "AttendedActionRefused",
    "AttendedActionRequest",
    "AttendedActionService",
    "AttendedDecision",
    "BundleMismatch",
    "PauseExpired",
    "ResumeRefused",
    "execute_attended_action",
]

Action = Literal["continue", "skip", "reject", "teach", "escalate", "reconcile"]
DecidedBy = Literal["human", "automation", "unknown"]

_DISPOSITIONS = {
    "continue": ("completed_by_operator",),
    "skip": ("not_applicable",),
    "reject": ("rejected_by_operator",),
    "teach": ("teach_requested",),
    "escalate": ("needs_assistance", "cannot_complete"),
    "reconcile": ("reconciliation_requested",),
}


class ResumeRefused(RuntimeError):
    """This call sent nothing to the app. `code` names the cause."""

    code = "refused"


class ApprovalRequired(ResumeRefused):
    """The save needs a yes, and nobody could give one."""


class PauseExpired(ResumeRefused):
    """The pause is too old to act on."""


class BundleMismatch(ResumeRefused):
    """The bundle has changed since the run paused."""


class AttendedActionRefused(ResumeRefused):
    """The action does not fit this pause."""


_REFUSALS: dict[str, type[ResumeRefused]] = {
    "approval_required": ApprovalRequired,
    "pause_expired": PauseExpired,
    "bundle_mismatch": BundleMismatch,
}


class AttendedActionRequest(BaseModel):
    """One decision, bound to one pause by the `digest` of the item's `capability`."""

    model_config = ConfigDict(extra="forbid")

    capability_digest: str = Field(pattern=r"^sha256:[0-9a-f]{64}$")
    idempotency_key: str = Field(pattern=r"^[A-Za-z0-9._:-]{16,200}$")
    action: Action
    disposition: str | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> "AttendedActionRequest":
        if self.disposition not in (None, *_DISPOSITIONS[self.action]):
            raise ValueError(f"the disposition of {self.action} is {_DISPOSITIONS[self.action][0]}")
        return self


class AttendedDecision(BaseModel):
    """What came of a decision. It holds no value, path or screen text."""

    decision_id: str
    action: Action
    #: `completed`, `halted`, `rejected`, `needs_demonstration` or `escalated`.
    status: str
    message: str
    report_success: bool | None = None
    next_transition: str | None = None
    transition_receipt_digest: str | None = None


def execute_attended_action(
    run_dir: Path | str, request: AttendedActionRequest, *, operator: str, decided_by: DecidedBy = "unknown"
) -> AttendedDecision:
    """Acts with the run's own deploy file and address. The same key again gives the same decision."""
    service = AttendedActionService(DeploymentConfig())
    return service.execute(run_dir, request, operator=operator, decided_by=decided_by)


class AttendedActionService:
    """Acts with `deployment`'s address and window, and with the file that it was loaded from.

    An action opens a browser only if it needs one, so there is nothing to start or close.
    """

    def __init__(self, deployment: DeploymentConfig) -> None:
        stored = load_deployment(deployment._file) if deployment._file else DeploymentConfig()
        if _rules(deployment) != _rules(stored):
            raise ValueError(
                "only backend.url and backend.headed can be set in code; put the rest in a deploy file, "
                "and read it with load_deployment"
            )
        backend = deployment.backend
        self._setting = {"config": deployment._file, "url": backend.url, "headed": backend.headed}

    def __enter__(self) -> "AttendedActionService":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def execute(
        self,
        run_dir: Path | str,
        request: AttendedActionRequest,
        *,
        operator: str,
        decided_by: DecidedBy = "unknown",
    ) -> AttendedDecision:
        """Blocks until the run has ended or paused again, also while its save waits for a signed yes."""
        asked = request.model_dump() | {"operator": operator, "decided_by": decided_by}
        with closing(Bridge()) as bridge:
            setting = self._setting | {"canceled": bridge.canceled.is_set}
            code, text = bridge.wait(in_thread(lambda: _native.attended_action(run_dir, asked, setting)))
        if code is None:
            return AttendedDecision.model_validate_json(text)
        refusal = _REFUSALS.get(code, AttendedActionRefused)(text)
        refusal.code = code
        raise refusal


def _rules(deployment: DeploymentConfig) -> dict[str, object]:
    """What the engine reads from the file. No run calls a model, so leave to do so changes nothing."""
    return deployment.model_dump(
        exclude={"name": True, "backend": {"url", "headed"}, "runtime": {"allow_model_grounding"}}
    )
