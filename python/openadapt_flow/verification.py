"""How far a verifier stands from the screen that made the save."""

from enum import IntEnum

__all__ = ["VerificationTier"]


class VerificationTier(IntEnum):
    """Lower is stronger."""

    INDEPENDENT_SYSTEM = 1
    INDEPENDENT_SESSION = 2
    PERSISTED_STATE_REACQUISITION = 3
    IMMEDIATE_SCREEN = 4
