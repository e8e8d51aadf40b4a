"""`openadapt_flow.runtime.effects`: effects, and the built-in verifiers over real stores."""

import json
import signal
import sqlite3
import sys
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from openadapt_flow.deployment import EffectsConfig, build_effect_verifier
from openadapt_flow.runtime import effects as fx
from support.relay import serving
from support.store import Store

QUERY = "SELECT * FROM payments"
PAID = {"kind": "record_written", "match": {"memo": "Café"}, "count_new_only": True, "timeout_s": 0}


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "app.db")
    store.sql("CREATE TABLE payments (id INTEGER PRIMARY KEY, memo TEXT, amount REAL)")
    store.sql("INSERT INTO payments VALUES (1, 'Rent', 700)")
    return store


def pay(store):
    store.sql("INSERT INTO payments (memo, amount) VALUES ('Café', 20.5)")


def dbapi(store, query=QUERY, **options):
    return fx.SqlRecordVerifier(lambda: sqlite3.connect(store.path), query, **options)


def native(store, **keys):
    return build_effect_verifier(EffectsConfig(kind="sql", sqlite_database=str(store.path), **keys))


def test_an_effect_resolves_and_hashes_as_the_python_release_does():
    effect = fx.Effect(
        kind="field_equals", match={"a": {"param": "p"}, "é": "ü"}, field="f", value={"param": "q"}
    )
    resolved = effect.resolve({"p": True, "q": 20.0})
    assert (resolved.match, resolved.value) == ({"a": "true", "é": "ü"}, "20")
    assert effect.contract_hash() == "sha256:6b9234dc363f14cf5cfc7fad581640aeda0e4c66daefca16061653ed02ff03ad"
    assert (
        resolved.contract_hash() == "sha256:7dd06eb616fe30c8df03ffc8edfecf4cb8e0132c5c201a2d799cae883823c36e"
    )
    assert fx.Effect.model_validate_json(effect.model_dump_json()) == effect
    effect.match["a"], effect.value = "true", "20"
    assert effect.contract_hash() == resolved.contract_hash()


def test_mistakes_are_value_errors(store):
    before = dbapi(store).capture_pre_state()
    mistakes = {
        "mach": lambda: fx.Effect(kind="record_written", mach={"memo": "x"}),
        "field": lambda: fx.Effect(kind="field_equals", match={"memo": "x"}),
        "parameter p": lambda: fx.Effect(kind="record_written", match={"a": {"param": "p"}}).resolve({}),
        "any record": lambda: dbapi(store).verify(fx.Effect(kind="record_written"), before),
        "base_url": lambda: fx.RestRecordVerifier("app.example"),
        "no record source": lambda: build_effect_verifier(EffectsConfig(kind="ledger")),
        "not an installed": lambda: build_effect_verifier(EffectsConfig(kind="sql", sql_driver="nodb")),
    }
    for said, mistake in mistakes.items():
        with pytest.raises(ValueError, match=said):
            mistake()


@pytest.mark.parametrize(
    ("make", "table"), [(dbapi, ""), (lambda store: native(store, sql_query=QUERY), ""), (native, "payments")]
)
def test_the_verdict_follows_the_store(store, make, table):
    verifier, paid = make(store), fx.Effect(**PAID, table=table)
    assert isinstance(verifier, fx.EffectVerifier)
    before = verifier.capture_pre_state()
    assert verifier.verify(paid, before).observed_effect == "absent"
    pay(store)
    assert verifier.verify(paid, before).matched_records == [{"id": 2, "memo": "Café", "amount": 20.5}]
    amount = fx.Effect(
        kind="field_equals", match=paid.match, field="amount", value="20.50", table=table, timeout_s=0
    )
    assert verifier.verify(amount, before).confirmed
    wrong = verifier.verify(amount.model_copy(update={"value": "20.05"}), before)
    assert (wrong.observed_effect, wrong.observed_value, wrong.expected_value) == (
        "conflicting",
        "20.5",
        "20.05",
    )
    assert not verifier.verify(amount, verifier.capture_pre_state()).confirmed
    assert (
        verifier.verify(amount, fx.EffectState(substrate="sql", reachable=False)).verdict == "indeterminate"
    )
    store.sql("DELETE FROM payments WHERE id = 1")
    assert verifier.verify(paid, before).observed_effect == "conflicting"
    store.sql("DROP TABLE payments")
    assert verifier.verify(paid, before).observed_effect == "unknown"


def test_values_compare_by_their_stored_type():
    record = {"long": Decimal("12345678901234567890.10"), "flag": True, "code": "071", "blob": b"\x01"}
    assert fx.record_matches(record, {"long": "12345678901234567890.1", "flag": "true", "blob": "0x01"})
    for selector in ({"long": "12345678901234567890.11"}, {"code": "71"}, {"missing": ""}):
        assert not fx.record_matches(record, selector)


def test_redacted_fields_stay_out_of_a_verdict(store):
    verifier = native(store, sql_query=QUERY, evidence_redact_fields=["amount"])
    before = verifier.capture_pre_state()
    pay(store)
    amount = fx.Effect(kind="field_equals", match={"memo": "Café"}, field="amount", value="31.5", timeout_s=0)
    verdict = verifier.verify(amount, before)
    assert (verdict.verdict, ".5" in verdict.model_dump_json()) == ("refuted", False)


def test_a_connection_is_read_only_and_always_rolled_back_and_closed(store):
    calls = []

    class Watched(sqlite3.Connection):
        def rollback(self):
            calls.append("rollback")
            super().rollback()

        def close(self):
            calls.append("close")
            super().close()

    def connect():
        connection = sqlite3.connect(store.path, factory=Watched, isolation_level=None)
        connection.create_function("wipe", 0, lambda: connection.execute("DELETE FROM payments").rowcount)
        return connection

    assert fx.SqlRecordVerifier(connect, QUERY).capture_pre_state().reachable
    assert not fx.SqlRecordVerifier(connect, "SELECT wipe()").capture_pre_state().reachable
    assert (calls, len(store.sql(QUERY))) == (["rollback", "close"] * 2, 1)


def test_the_callers_own_sqlite_connection_is_read_and_left_as_it_was(store):
    connection = sqlite3.connect(store.path)
    verifier = fx.SqlRecordVerifier(lambda: connection, QUERY)
    before = verifier.capture_pre_state()
    connection.execute("INSERT INTO payments (memo) VALUES ('Café')")
    assert "uncommitted" in verifier.verify(fx.Effect(**PAID), before).reason
    connection.commit()
    assert verifier.verify(fx.Effect(**PAID), before).confirmed
    connection.close()
    assert "open a new one" in verifier.capture_pre_state().detail["error"]


def test_a_driver_that_fails_or_hangs_is_unreadable_and_is_not_quoted():
    def fail():
        raise OSError("password=hunter2")

    assert fx.SqlRecordVerifier(fail, QUERY).capture_pre_state().detail == {
        "error": "the Python code raised OSError"
    }
    release = threading.Event()
    assert (
        "in time"
        in fx.SqlRecordVerifier(release.wait, QUERY, timeout_s=0.05).capture_pre_state().detail["error"]
    )
    release.set()


@pytest.mark.parametrize(
    "statement",
    [
        "",
        "DELETE FROM payments",
        "SELECT 1; DELETE FROM payments",
        "SELECT 1 DELETE FROM payments",
        "WITH gone AS (DELETE FROM payments RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM payments",
        "SELECT nextval ('ids')",
        "SELECT 'a\\''; DELETE FROM payments; --'",
        "SELECT $$'$$; DELETE FROM payments; --'",
        "SELECT 1 /* ' */; DELETE FROM payments; --'",
    ],
)
def test_anything_but_one_query_is_refused(store, statement):
    with pytest.raises(ValueError, match="one SELECT"):
        dbapi(store, statement)


def test_words_in_quotes_and_bound_values_are_only_data(store):
    query = "SELECT replace(memo, 'R', '#4; drop ') AS \"update\" FROM payments WHERE memo != :set;"
    state = dbapi(store, query, query_params={"set": "' OR 1; --"}).capture_pre_state()
    assert state.records == [{"update": "#4; drop ent"}]


@pytest.fixture
def api(store):
    """One payment a page, for a client that has the cookie or the token."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            rows = [{"id": str(key), "memo": memo} for key, memo, _ in store.sql(QUERY)]
            at = int(self.path.partition("?at=")[2] or 0)
            entries = [{"resource": {"resourceType": "Observation", **one}} for one in rows]
            body = {
                "/api/db": {
                    "records": rows[at : at + 1],
                    "next": f"?at={at + 1}" if rows[at + 1 :] else None,
                },
                "/graphql": {"data": {"payments": rows}},
                "/Observation": {"resourceType": "Bundle", "type": "searchset", "entry": entries},
            }[self.path.partition("?")[0]]
            known = self.headers["Cookie"] == "id=7" or self.headers["Authorization"] == "Bearer fresh"
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}"


@pytest.mark.parametrize(
    "make",
    [
        lambda url, **options: fx.RestRecordVerifier(url, next_path="next", **options),
        lambda url, **options: fx.FhirEffectVerifier(url, field_paths={"memo": "memo"}, **options),
        lambda url, **options: fx.GraphQLRecordVerifier(
            url + "/graphql", query="{ payments { id memo } }", records_path="data.payments", **options
        ),
    ],
    ids=["rest", "fhir", "graphql"],
)
def test_a_session_carries_the_requests(store, api, make):
    assert "401" in make(api).capture_pre_state().detail["error"]
    with requests.Session() as session:
        session.trust_env = False
        session.cookies.set("id", "7")
        verifier = make(api, session=session)
        before = verifier.capture_pre_state()
        pay(store)
        assert verifier.verify(fx.Effect(**PAID), before).confirmed
        session.cookies.clear()
        assert verifier.verify(fx.Effect(**PAID), before).observed_effect == "unknown"


def test_a_record_outside_the_freshness_window_proves_nothing(store, api):
    options = {"freshness_field": "memo", "freshness_window_s": 60, "headers": {"Cookie": "id=7"}}
    verifier = fx.GraphQLRecordVerifier(api + "/graphql", query="{ payments { id memo } }", **options)
    before = verifier.capture_pre_state()
    store.sql("INSERT INTO payments VALUES (2, '2001-01-01T00:00:00Z', 1)")
    verdict = verifier.verify(fx.Effect(**PAID | {"match": {"id": "2"}}), before)
    assert (verdict.verdict, verdict.stale) == ("indeterminate", True), verdict.reason


def test_a_refused_token_is_given_back(api):
    class Tokens(list):
        invalidate = list.pop

        def access_token(self):
            return self[-1]

    verifier = fx.FhirEffectVerifier(api, token_source=Tokens(["fresh", "expired"]))
    assert [verifier.capture_pre_state().reachable for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("make", "name", "content", "match"),
    [
        (fx.FileArrivalVerifier, "a.txt", "x", {"name": "a.txt", "arrived": "True"}),
        (fx.DocumentHashVerifier, "a.txt", "xy", {"size": "2"}),
        (
            lambda root: fx.DocumentArrivalVerifier(root, field_paths={"n": "a.b"}),
            "a.json",
            '{"a": {"b": 7}}',
            {"n": "7"},
        ),
        (fx.MaildirDeliveryVerifier, "a.eml", "Subject: Hi\n\nText", {"subject": "Hi"}),
    ],
)
def test_a_file_that_arrives_is_confirmed(tmp_path, make, name, content, match):
    verifier = make(tmp_path)
    before = verifier.capture_pre_state()
    (tmp_path / name).write_text(content)
    assert verifier.verify(fx.Effect(**PAID | {"match": match}), before).confirmed


WAITS = """
import sys, threading
from openadapt_flow.runtime.effects import *

class Empty(VerifierAdapterBase):
    def capture_pre_state(self, context=None):
        return EffectState(substrate="list", reachable=True)

verifier = FileArrivalVerifier(".") if sys.argv[1] == "native" else Empty()
effect = Effect(kind="record_written", match={"name": "never"}, timeout_s=3600)
before = verifier.capture_pre_state()
try:
    threading.Timer(0.5, print, ["another thread ran"], {"flush": True}).start()
    verifier.verify(effect, before)
except KeyboardInterrupt:
    sys.exit(7)
"""


@pytest.mark.parametrize("kind", ["native", "python"])
def test_a_wait_lets_other_threads_run_and_ends_at_ctrl_c(user, kind):
    user.command = [sys.executable, "-c", WAITS]
    waiting = user.start(kind)
    waiting.expect("another thread ran")
    waiting.child.send_signal(signal.SIGINT)
    assert waiting.finish().code == 7


def test_the_command_starts_without_pydantic(user):
    script = "import sys, openadapt_flow.__main__, openadapt_flow._hosts; print('pydantic' in sys.modules)"
    user.command = [sys.executable, "-c", script]
    assert user.succeeds().strip() == "False"
