"""What an agent is asked, and how the gate says no. `compile_agent` has the same."""

from dataclasses import dataclass, field
from typing import Any

from .keys import CustomerModelKey


class GateRefused(RuntimeError):
    """The save did not leave, and the run is over."""


class OutOfScope(ValueError):
    """The text or the site is no part of the task. Nothing was done."""


@dataclass(frozen=True)
class TaskRequest:
    task_id: str
    instruction: str
    inputs: dict[str, Any]
    model_key: CustomerModelKey | None = field(default=None, repr=False)
