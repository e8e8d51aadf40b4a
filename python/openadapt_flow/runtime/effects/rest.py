"""Records from a JSON API."""

from typing import Any

from ._configured import ConfiguredVerifier


class RestRecordVerifier(ConfiguredVerifier):
    substrate = "rest"

    def __init__(
        self,
        base_url: str,
        *,
        records_path: str = "/api/db",
        records_key: str | None = "records",
        session: Any = None,
        headers: dict[str, str] | None = None,
        timeout_s: float = 5.0,
        poll_interval_s: float = 0.2,
        drop_fields: tuple[str, ...] = (),
        next_path: str | None = None,
        total_path: str | None = None,
    ) -> None:
        config = {
            "kind": "rest",
            "base_url": base_url,
            "records_path": records_path,
            "records_key": records_key,
            "records_next_path": next_path,
            "records_total_path": total_path,
            "records_drop_fields": drop_fields,
            "timeout_s": timeout_s,
            "poll_interval_s": poll_interval_s,
        }
        self._open(config, headers=headers, session=session)
