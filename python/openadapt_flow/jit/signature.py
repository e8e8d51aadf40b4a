"""What a cached program is for."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import _native

_TYPE_NAMES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


class ParamError(ValueError):
    """A parameter is missing, unknown or of the wrong type."""


def _dumps(values: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(values), allow_nan=False)
    except (TypeError, ValueError) as why:
        raise ParamError(f"a parameter is a text, a finite number or a boolean: {why}") from None


@dataclass(frozen=True)
class TaskSignature:
    """The instruction is no part of the key, so rewording it keeps the program."""

    task_id: str
    instruction: str
    params: Mapping[str, Any] = field(default_factory=dict)
    record_check: str | None = None
    environment: str | None = None

    def __post_init__(self) -> None:
        _native.jit_key(self._json())

    @property
    def schema(self) -> dict[str, str]:
        return {name: _TYPE_NAMES.get(kind, str(kind)) for name, kind in sorted(self.params.items())}

    @property
    def key(self) -> str:
        return _native.jit_key(self._json())

    def validate(self, values: Mapping[str, Any]) -> dict[str, str]:
        """The values as the text that a run enters."""
        return _native.jit_values(self._json(), _dumps(values))

    def render_instruction(self, values: Mapping[str, Any]) -> str:
        texts = self.validate(values)
        return re.sub(r"\{(\w+)\}", lambda found: texts.get(found[1], found[0]), self.instruction)

    def to_dict(self) -> dict[str, Any]:
        return {**json.loads(self._json()), "key": self.key}

    def _json(self) -> str:
        pinned = {"record_check": self.record_check, "environment": self.environment}
        given = {name: value for name, value in pinned.items() if value is not None}
        return json.dumps({"task_id": self.task_id, "params": self.schema, **given})
