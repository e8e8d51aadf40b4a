"""Show a data-entry task once, then run it with a save that is checked against the app's own records."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from ._native import __version__

if TYPE_CHECKING:
    from ._guarded_save import NotVerified, guarded_save
    from .guard import GuardRefused, GuardTask
    from .ir import (
        ActionKind,
        Anchor,
        HealEvent,
        Landmark,
        Postcondition,
        PostconditionKind,
        Resolution,
        RunReport,
        Step,
        StepResult,
        UnarmedStep,
        Workflow,
    )

__all__ = [
    "ActionKind",
    "Anchor",
    "GuardRefused",
    "GuardTask",
    "HealEvent",
    "Landmark",
    "NotVerified",
    "Postcondition",
    "PostconditionKind",
    "Resolution",
    "RunReport",
    "Step",
    "StepResult",
    "UnarmedStep",
    "Workflow",
    "__version__",
    "guarded_save",
]

# Each name's module is imported on first use, so that the command starts quickly. The rest are in `ir`.
_LAZY = {
    "GuardRefused": ".guard",
    "GuardTask": ".guard",
    "NotVerified": "._guarded_save",
    "guarded_save": "._guarded_save",
}

if os.environ.get("OPENADAPT_NO_OUTBOUND"):
    import_module(".no_outbound", __name__)._on_import()


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY.get(name, ".ir"), __name__), name)
