"""Record sources that only Python can reach. They fetch; the Rust code judges.

An exception from any of them makes the store unreadable. It never means that a record is absent.
"""

import importlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

from . import _cells, _native
from ._bridge import Bridge

# What makes a session read-only, by the package that its connection comes from.
READ_ONLY = {
    "sqlite3": "PRAGMA query_only = ON",
    **dict.fromkeys(["psycopg", "psycopg2", "pg8000", "oracledb", "cx_Oracle"], "SET TRANSACTION READ ONLY"),
    **dict.fromkeys(["pymysql", "MySQLdb", "mysql", "mariadb"], "START TRANSACTION READ ONLY"),
}


class Unreadable(Exception):
    """Its text is shown to people, so it holds no secret and no record value."""


class _Borrowed(Exception):
    """`connect` gave a sqlite3 connection that was not opened for this read."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection


class Host:
    """What the Rust code calls. Records and effects cross as JSON."""

    substrate = ""
    tier = 1

    def records(self, params: dict[str, str]) -> str:
        raise NotImplementedError

    def objection(self, effect: str, before: str) -> tuple[bool, str] | None:
        """Whether it refutes an effect that its records confirm (else it cannot tell), and why."""
        return None


class AtHome(Host):
    """A host that is called on the thread that owns it."""

    def __init__(self, host: Host, bridge: Bridge) -> None:
        self.host, self.bridge, self.substrate, self.tier = host, bridge, host.substrate, host.tier

    def records(self, params: dict[str, str]) -> str:
        records = self.bridge.at_home(self.host.records)(params)
        self.tier = self.host.tier
        return records

    def objection(self, effect: str, before: str) -> tuple[bool, str] | None:
        objection = self.bridge.at_home(self.host.objection)(effect, before)
        self.tier = self.host.tier
        return objection


# The arguments of `_native.EffectReader`: the config, parameters, headers, HTTP sender and host.
Source = tuple[str, dict[str, str], dict[str, str], Any, Host | None]


def home_source(host: Host, bridge: Bridge | None) -> Source:
    return '{"kind": "python"}', {}, {}, None, AtHome(host, bridge) if bridge else host


def source_for(config_json: str) -> Host | None:
    """The source for a `kind` or `sql_driver` that is not built in. A bad config is a `ValueError`."""
    config = json.loads(config_json)
    if config["kind"] == "sql":
        return Database.from_config(config)
    from .runtime.effects._plugins import PluginHost

    return PluginHost.from_config(config)


class Database(Host):
    """One query over a new DB-API connection, which is always rolled back and closed."""

    substrate = "sql"

    def __init__(
        self,
        connect: Callable[[], Any],
        query: str,
        bind: Callable[[dict[str, str]], Any],
        timeout_s: float,
    ) -> None:
        self.connect, self.bind, self.timeout_s = connect, bind, timeout_s
        self.query = _native.single_query(query)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Database":
        name = config["sql_driver"]
        try:
            connect = importlib.import_module(name).connect
        except (ImportError, AttributeError, TypeError, ValueError):
            raise ValueError(
                f"the `sql_driver` {name} is not an installed DB-API module; install it"
            ) from None
        if "sql_query" not in config:
            raise ValueError(f"the `sql_driver` {name} needs a `sql_query` that lists the records")
        arguments = config.get("sql_connect_args", {})
        if variable := config.get("sql_password_env"):
            if not os.environ.get(variable):
                raise ValueError("the environment variable that `sql_password_env` names is not set; set it")
            arguments["password"] = os.environ[variable]

        def bind(params: dict[str, str]) -> dict[str, str]:
            exprs = config.get("sql_query_params", {})
            try:
                return {key: _native.resolve_value(json.dumps(expr), params) for key, expr in exprs.items()}
            except ValueError:
                raise Unreadable("a parameter that `sql_query_params` needs is missing or unmapped") from None

        return cls(lambda: connect(**arguments), config["sql_query"], bind, config.get("timeout_s", 5.0))

    def records(self, params: dict[str, str]) -> str:
        # DB-API has no timeout, so the read gets a thread that can be left behind.
        values, result = self.bind(params), Future[str]()

        def read() -> None:
            try:
                result.set_result(_cells.dumps(self._rows(values)))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        if not wait([result], self.timeout_s).done:
            raise Unreadable("the database did not answer in time; raise `timeout_s` if it is slow")
        try:
            return result.result()
        except _Borrowed as borrowed:
            return _cells.dumps(self._borrowed_rows(borrowed.connection, values))

    def _rows(self, values: Any) -> list[Mapping[str, object]]:
        with ExitStack() as leaving:
            connection = self.connect()
            if _is_out_of_reach(connection):
                raise _Borrowed(connection)
            leaving.callback(connection.close)
            leaving.callback(_roll_back, connection)
            cursor = connection.cursor()
            for base in type(connection).__mro__:
                if statement := READ_ONLY.get(base.__module__.partition(".")[0]):
                    cursor.execute(statement)
                    break
            return self._fetch(cursor, values)

    def _borrowed_rows(self, connection: Any, values: Any) -> list[Mapping[str, object]]:
        """Reads on the caller's thread, and leaves the caller's connection as it was."""
        fix = "let `connect` open a new one for each read, as in lambda: sqlite3.connect(path)"
        if _is_out_of_reach(connection):
            raise Unreadable(f"the sqlite3 connection is closed or belongs to another thread; {fix}")
        if connection.in_transaction:
            raise Unreadable(f"the sqlite3 connection would show uncommitted writes; commit first, or {fix}")
        cursor = connection.cursor()
        cursor.row_factory = None
        (was_read_only,) = cursor.execute("PRAGMA query_only").fetchone()
        cursor.execute(READ_ONLY["sqlite3"])
        try:
            return self._fetch(cursor, values)
        finally:
            cursor.execute(f"PRAGMA query_only = {was_read_only:d}")

    def _fetch(self, cursor: Any, values: Any) -> list[Mapping[str, object]]:
        cursor.execute(*((self.query, values) if values else (self.query,)))
        names = [column[0] for column in cursor.description]
        if len(set(names)) < len(names):
            raise Unreadable("two columns of the query have one name; tell them apart with AS")
        rows = cursor.fetchall()
        return [row if isinstance(row, Mapping) else dict(zip(names, row, strict=True)) for row in rows]


def _is_out_of_reach(connection: Any) -> bool:
    """Whether it is a sqlite3 connection that this thread cannot use."""
    # Some builds of Python lack the module.
    sqlite3 = sys.modules.get("sqlite3")
    if sqlite3 and isinstance(connection, sqlite3.Connection):
        try:
            sqlite3.Connection.cursor(connection)
        except sqlite3.ProgrammingError:
            return True
    return False


def _roll_back(connection: Any) -> None:
    # Some drivers raise when no transaction is open. Closing rolls back too.
    with suppress(Exception):
        connection.rollback()


Headers = list[tuple[str, str]]


def sender(session: Any) -> Callable[[str, str, Headers, bytes, float], tuple[int, Headers, bytes]]:
    """Sends through a `requests.Session`, an `httpx.Client` or anything with their `get` and `post`."""

    def send(
        method: str, url: str, headers: Headers, body: bytes, timeout: float
    ) -> tuple[int, Headers, bytes]:
        call = getattr(session, method.lower())
        taken = inspect.signature(call).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in taken.values())
        redirects = "follow_redirects" if "follow_redirects" in taken else "allow_redirects"
        offered = {
            "headers": {name.title(): text for name, text in headers},
            "timeout": timeout,
            redirects: False,
        }
        options = {name: value for name, value in offered.items() if takes_any or name in taken}
        reply = call(url, **options, **({"json": json.loads(body)} if body else {}))
        landed = getattr(reply, "url", None)
        if isinstance(landed, str) and landed and urlsplit(landed)[:3] != urlsplit(url)[:3]:
            raise Unreadable("the session followed a redirect by itself")
        content = getattr(reply, "content", None)
        if not isinstance(content, bytes):
            content = json.dumps(reply.json()).encode() if reply.status_code < 300 else b""
        received = getattr(reply, "headers", None)
        pairs = received.items() if isinstance(received, Mapping) else ()
        # The body is decoded already.
        kept = [(name, text) for name, text in pairs if not name.lower().startswith("content-")]
        return reply.status_code, kept, content

    return send
