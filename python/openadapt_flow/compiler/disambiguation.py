"""The questions that one demonstration leaves open."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from .. import _native
from ..ir import Workflow
from .induction import _scratch


@dataclass(frozen=True)
class QuestionOption:
    key: str
    label: str


@dataclass(frozen=True)
class DisambiguationQuestion:
    id: str
    kind: str
    step_id: str
    prompt: str
    options: list[QuestionOption]
    consequential: bool

    @property
    def default_key(self) -> str:
        return self.options[0].key


@dataclass(frozen=True)
class DisambiguationResult:
    workflow: Workflow
    questions: list[DisambiguationQuestion]
    applied: dict[str, str]
    unresolved_consequential: list[str]

    @property
    def certified(self) -> bool:
        return not self.unresolved_consequential


def detect_ambiguities(workflow: Workflow) -> list[DisambiguationQuestion]:
    return apply_answers(workflow).questions


def apply_answers(workflow: Workflow, answers: Mapping[str, str] | None = None) -> DisambiguationResult:
    """Returns a changed copy. An unknown question or option is a `ValueError`."""
    bundle, applied = _scratch(), dict(answers or {})
    workflow.model_copy(deep=True).save(bundle)
    questions = [
        DisambiguationQuestion(**it | {"options": [QuestionOption(*option) for option in it["options"]]})
        for it in json.loads(_native.disambiguate(bundle, {}))
    ]
    unresolved = [it["id"] for it in json.loads(_native.disambiguate(bundle, applied)) if it["consequential"]]
    return DisambiguationResult(Workflow.load(bundle), questions, applied, unresolved)
