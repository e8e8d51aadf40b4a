"""The triage app, for callers that do not look at its store."""

from collections.abc import Callable

from . import fault_server

__all__ = ["serve"]


def serve(port: int = 0, *, host: str = "127.0.0.1") -> tuple[str, Callable[[], None]]:
    """Starts the app, and returns its address and a function that stops it."""
    url, _, stop = fault_server.serve(port, host=host)
    return url, stop
