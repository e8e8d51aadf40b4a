"""Sends a step's hand-written `ApiBinding` in place of the screen steps."""

from collections.abc import Mapping
from typing import Any

__all__ = ["ApiActuator"]

# What a `requests.Session` sets by itself.
_OF_THE_CLIENT = {"accept-encoding", "connection", "user-agent"}


class ApiActuator:
    """For a `Replayer`. The engine sends the request, so of a `session` only headers count."""

    def __init__(
        self,
        base_url: str = "",
        *,
        session: Any = None,
        timeout_s: float = 5.0,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if unused := [
            name for name in ("auth", "cert", "cookies", "proxies") if getattr(session, name, None)
        ]:
            raise ValueError(f"the session's {unused[0]} cannot be used; give credentials as headers=")
        given = {**getattr(session, "headers", {}), **(headers or {})}
        self.base_url, self.timeout_s = base_url, timeout_s
        self._headers = {name: value for name, value in given.items() if name.lower() not in _OF_THE_CLIENT}

    def _settings(self) -> tuple[str, dict[str, str], float]:
        return self.base_url, self._headers, self.timeout_s
