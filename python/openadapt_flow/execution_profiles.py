"""How much a run must prove. `run_gate` enforces it."""

from dataclasses import dataclass
from enum import Enum

__all__ = [
    "ExecutionOutcome",
    "ExecutionProfile",
    "ExecutionProfileContract",
    "execution_profile_contract",
    "resolve_execution_profile",
]


class ExecutionProfile(str, Enum):
    DEMO = "demo"
    STANDARD = "standard"
    REGULATED = "regulated"


class ExecutionOutcome(str, Enum):
    VERIFIED = "VERIFIED"
    COMPLETED_UNVERIFIED = "COMPLETED_UNVERIFIED"
    HALTED = "HALTED"
    FAILED = "FAILED"
    ROLLED_BACK = "ROLLED_BACK"


@dataclass(frozen=True)
class ExecutionProfileContract:
    profile: ExecutionProfile

    @property
    def production(self) -> bool:
        """Whether a run can end VERIFIED."""
        return self.profile is not ExecutionProfile.DEMO

    require_effect_contracts = require_durable = require_settled = production

    @property
    def require_encryption(self) -> bool:
        return self.profile is ExecutionProfile.REGULATED


def resolve_execution_profile(value: ExecutionProfile | str | None) -> ExecutionProfile:
    """The profile of that name, or the standard one for `None`."""
    return ExecutionProfile.STANDARD if value is None else ExecutionProfile(value.strip().lower())


def execution_profile_contract(value: ExecutionProfile | str) -> ExecutionProfileContract:
    return ExecutionProfileContract(resolve_execution_profile(value))
