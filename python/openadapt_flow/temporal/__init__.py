"""Sends requests to workers on other machines through Temporal. It needs the `temporal` extra.

Temporal carries only a reference to each request. The request itself, and the promise to save it at most
once, are in the ledger that the submitters and the workers share.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["Fleet", "Result"]

if TYPE_CHECKING:
    from ._fleet import Fleet, Result
else:
    # Not at import, so that the command can say what is missing without a traceback.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if find_spec("temporalio") is None:
            raise ModuleNotFoundError(
                "the `temporal` extra is missing; add it with pip install 'temporalio>=1.38,<2'",
                name="temporalio",
            )
        from . import _fleet

        return getattr(_fleet, name)
