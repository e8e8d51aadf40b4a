"""Propose a value for each parameter, and take a person's word on those that are held."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from .. import _native
from .document import IntakeDocument

if TYPE_CHECKING:
    from ..ir import ParamSpec

DEFAULT_CONFIRM_THRESHOLD = 0.9
DATE_ORDERS = ("MM/DD/YYYY", "DD/MM/YYYY")


class IntakeNotConfirmed(RuntimeError):
    """The parameters were asked for while one is still held."""


@dataclass(frozen=True)
class ExtractedField:
    """With an `error`, the value is only a proposal. Change it with `IntakeResult.confirm`."""

    name: str
    value: str | None
    confidence: float
    source_line: int | None = None
    label: str | None = None
    error: str | None = None
    confirmed: bool = False
    raw: str | None = None
    conversion: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class IntakeResult:
    """What was found in one document."""

    def __init__(self, found: _native.Extraction, specs: Mapping[str, ParamSpec]) -> None:
        self._found, self.specs = found, dict(specs)
        summary = self.to_dict()
        self.mode: str = summary["mode"]
        self.threshold: float = summary["threshold"]
        self.notes: list[str] = summary["notes"]

    @property
    def fields(self) -> dict[str, ExtractedField]:
        found = {field["name"]: field for field in self.to_dict()["fields"]}
        return {name: ExtractedField(**found[name]) for name in self.specs}

    def needs_confirmation(self) -> list[str]:
        held = self.to_dict()["needs_confirmation"]
        return [name for name in self.specs if name in held]

    def confirm(self, name: str, value: str | None = None) -> ExtractedField:
        """Takes the proposed value, or `value` in its place. `ValueError` if its type is wrong."""
        self._found.confirm(name, value)
        return self.fields[name]

    def to_params(self) -> dict[str, str]:
        if held := self.needs_confirmation():
            raise IntakeNotConfirmed(f"a person must first confirm {', '.join(held)}")
        return {name: field.value for name, field in self.fields.items() if field.value is not None}

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self._found.to_json()))


def extract_fields(
    doc: IntakeDocument,
    specs: Mapping[str, ParamSpec],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    threshold: float = DEFAULT_CONFIRM_THRESHOLD,
    date_formats: Mapping[str, str] | None = None,
) -> IntakeResult:
    """Finds each parameter by its label. `date_formats` has one of `DATE_ORDERS` for a name."""
    intake = _intake(specs, aliases or {}, date_formats or {}, threshold)
    return IntakeResult(intake.extract(doc._laid_out(), None), specs)


def build_agent_request(doc: IntakeDocument, specs: Mapping[str, ParamSpec]) -> dict[str, Any]:
    """The fields and the numbered lines, with every value hidden."""
    return dict(json.loads(_intake(specs, {}, {}, DEFAULT_CONFIRM_THRESHOLD).agent_request(doc._laid_out())))


def apply_agent_response(
    doc: IntakeDocument,
    specs: Mapping[str, ParamSpec],
    response: Mapping[str, Any],
    *,
    threshold: float = DEFAULT_CONFIRM_THRESHOLD,
) -> IntakeResult:
    """Reads the values, here, from the lines that an agent has named."""
    found = _intake(specs, {}, {}, threshold).extract(doc._laid_out(), json.dumps(response, default=dict))
    return IntakeResult(found, specs)


def _intake(
    specs: Mapping[str, ParamSpec],
    aliases: Mapping[str, Sequence[str]],
    date_formats: Mapping[str, str],
    threshold: float,
) -> _native.Intake:
    def plain(spec: ParamSpec) -> dict[str, Any]:
        return {
            **spec.model_dump(mode="json"),
            "example": None if spec.example is None else str(spec.example),
        }

    return _native.Intake(
        json.dumps({name: plain(spec) for name, spec in specs.items()}),
        [(name, label) for name in specs for label in aliases.get(name, ())],
        [(name, order) for name, order in date_formats.items() if name in specs],
        threshold,
    )
