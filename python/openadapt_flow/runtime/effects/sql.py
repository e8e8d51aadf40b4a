"""Records from any DB-API connection."""

from collections.abc import Callable, Mapping
from typing import Any

from ... import _native
from ..._hosts import Database
from ._configured import ConfiguredVerifier


def assert_read_only_sql(query: str) -> str:
    """The query without its closing semicolon. Anything but one query is a `ValueError`."""
    return _native.single_query(query)


class SqlRecordVerifier(ConfiguredVerifier):
    """`connect` opens a new connection for each read, on a thread of that read's own."""

    substrate = "sql"

    def __init__(
        self,
        connect: Callable[[], Any],
        query: str,
        *,
        query_params: Mapping[str, Any] | None = None,
        timeout_s: float = 5.0,
        poll_interval_s: float = 0.2,
        drop_fields: tuple[str, ...] = (),
    ) -> None:
        if not callable(connect) or hasattr(connect, "cursor"):
            raise ValueError("`connect` must be a function that opens a new connection")
        config = {
            "kind": "sql",
            "sql_driver": "python",
            "sql_query": query,
            "records_drop_fields": drop_fields,
            "timeout_s": timeout_s,
            "poll_interval_s": poll_interval_s,
        }
        self._open(config, host=Database(connect, query, lambda _: query_params, timeout_s))
