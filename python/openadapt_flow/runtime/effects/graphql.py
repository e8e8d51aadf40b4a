"""Records from a GraphQL query."""

from typing import Any

from ... import _cells
from ._configured import ConfiguredVerifier
from .adapter import RedactionPolicy


class GraphQLRecordVerifier(ConfiguredVerifier):
    substrate = "graphql"

    def __init__(
        self,
        endpoint: str,
        *,
        query: str,
        variables: dict[str, Any] | None = None,
        records_path: str = "data",
        session: Any = None,
        headers: dict[str, str] | None = None,
        timeout_s: float = 5.0,
        poll_interval_s: float = 0.2,
        freshness_field: str | None = None,
        freshness_window_s: float | None = None,
        redaction: RedactionPolicy | None = None,
    ) -> None:
        if any(isinstance(value, dict | list | tuple) for value in (variables or {}).values()):
            raise ValueError("each of `variables` must be one value; build lists and objects in the query")
        config = {
            "kind": "graphql",
            "base_url": endpoint,
            "graphql_query": query,
            "graphql_variables": _cells.texts(variables),
            "graphql_records_path": records_path,
            "graphql_freshness_field": freshness_field,
            "graphql_freshness_window_s": freshness_window_s,
            "timeout_s": timeout_s,
            "poll_interval_s": poll_interval_s,
        }
        self._open(config, headers=headers, session=session, redaction=redaction)
