"""Show a data-entry task once, then run it with a save that is checked against the app's own records."""

from ._native import __version__

__all__ = ["__version__"]
