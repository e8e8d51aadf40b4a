"""The triage app with its store. `?fault=optimistic`, `?fault=timeout` and `?drift=ambiguous` break it."""

import json
from collections.abc import Callable
from typing import Any

from .. import _native

__all__ = ["FaultDB", "serve"]

# An app lives until it is stopped, even if its caller keeps only the address.
_running: set[_native.TriageApp] = set()


class FaultDB:
    """The app's store, read directly."""

    def __init__(self, app: _native.TriageApp) -> None:
        self._app = app

    def snapshot(self) -> dict[str, Any]:
        """`records` and `rejected_writes`."""
        return dict(json.loads(self._app.snapshot()))

    @property
    def rejected_writes(self) -> int:
        return int(self.snapshot()["rejected_writes"])

    def reset(self) -> None:
        self._app.reset()


def serve(port: int = 0, *, host: str = "127.0.0.1") -> tuple[str, FaultDB, Callable[[], None]]:
    """Starts the app, and returns its address, its store and a function that stops it."""
    if host not in ("127.0.0.1", "localhost"):
        raise ValueError(f"the triage app is served on 127.0.0.1 only, not on {host!r}")
    app = _native.TriageApp(port)
    _running.add(app)

    def stop() -> None:
        app.stop()
        _running.discard(app)

    return app.url(), FaultDB(app), stop
