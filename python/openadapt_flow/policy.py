"""Holding a program against a policy, as `openadapt-flow certify` does."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from . import _native
from .ir import Workflow

__all__ = ["CertifyReport", "Policy", "Violation", "evaluate_policy", "load_policy"]


@dataclass(frozen=True)
class Policy:
    name: str
    #: A built-in policy's name, or the path of a file.
    source: str


class Violation(BaseModel):
    rule: str
    step_id: str | None = None
    reason: str


class CertifyReport(BaseModel):
    policy_name: str
    workflow_name: str
    passed: bool
    n_steps: int
    violations: list[Violation]
    _text: str = ""

    def render(self) -> str:
        return self._text


def load_policy(source: str | Path) -> Policy:
    """`permissive`, `clinical-write`, or a policy file. A bad one is a `ValueError`."""
    name = _native.read_policy(str(source))
    return Policy(name, str(source) if source == name else str(Path(source).absolute()))


def evaluate_policy(
    workflow: Workflow, policy: Policy, *, require_current_risk_certification: bool = False
) -> CertifyReport:
    """Judges the workflow as it is in memory. The keyword changes nothing."""
    with TemporaryDirectory() as folder:
        workflow.model_copy(deep=True).save(folder)
        text, violations = _native.with_key(
            workflow._key, lambda: _native.certify_bundle(folder, policy.source)
        )
    found = json.loads(violations)
    report = CertifyReport(
        policy_name=policy.name,
        workflow_name=workflow.name,
        passed=not found,
        n_steps=len(workflow.steps),
        violations=found,
    )
    report._text = text
    return report
