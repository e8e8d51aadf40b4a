"""The Python engine's name for `computer`."""

from .computer import (
    DIALECTS,
    CaptureComputer,
    Observation,
    Op,
    UnsupportedAction,
    dialects,
    register_dialect,
    translate,
)

__all__ = [
    "DIALECTS",
    "CaptureComputer",
    "Observation",
    "Op",
    "UnsupportedAction",
    "dialects",
    "register_dialect",
    "translate",
]
