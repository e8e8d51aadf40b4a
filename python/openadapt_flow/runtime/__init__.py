"""What a run is made of: the `Replayer`, and `effects`, the claims about a store with their verifiers."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .replayer import Replayer

__all__ = ["Replayer"]


def __getattr__(name: str) -> object:
    # On first use, since `ir` imports `effects` from here and the replayer imports `ir`.
    if name != "Replayer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .replayer import Replayer

    return Replayer
