"""The built-in triage app, under the reference's name for its own."""

from .server import serve

__all__ = ["serve"]
