"""Record sources that Python supplies, through `verify_run`, the guard and the installed command."""

import json
import sqlite3
import sys
from pathlib import Path

import pytest
from openadapt_flow.guard import GuardedSave, GuardTask
from openadapt_flow.runtime import effects as fx
from openadapt_flow.verify_run import capture_baseline, parse_verify_config, verify_run
from support.store import Store

PARAMS = {"customer": "C-2247", "memo": "Café"}
PAID = {
    "kind": "record_written",
    "match": {name: {"param": name} for name in PARAMS},
    "count_new_only": True,
    "timeout_s": 0,
}
QUERY = "SELECT * FROM payments WHERE customer = :customer"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    store = Store(tmp_path / "app.db")
    store.sql("CREATE TABLE payments (id INTEGER PRIMARY KEY, customer, memo)")
    store.sql("INSERT INTO payments VALUES (1, 'C-2247', 'Rent')")
    return store


def pay(store):
    store.sql("INSERT INTO payments (customer, memo) VALUES (?, ?)", *PARAMS.values())


class Opinionated:
    """Reads the real store, and then says what its options tell it to."""

    substrate = "ledger"

    def __init__(self, cfg, params):
        self.says, self.verification_tier = cfg.options["says"], cfg.options["tier"]
        self.reader = fx.SqlRecordVerifier(
            lambda: sqlite3.connect(cfg.options["path"]), QUERY, query_params={"customer": params["customer"]}
        )
        self.capture_pre_state = self.reader.capture_pre_state

    def verify(self, expected, before, context=None):
        if self.says == "what it sees":
            return self.reader.verify(expected, before)
        return fx.EffectVerdict(verdict=self.says, kind=expected.kind)


fx.register_verifier_factory("opinionated", Opinionated)


def through_verify_run(cfg, folder, write):
    capture_baseline(cfg, PARAMS, folder / "before.json")
    write()
    by = {"run_record": {"executor_kind": "script"}, "authorization_ref": "ticket-1"}
    return verify_run(cfg, params=PARAMS, baseline_path=folder / "before.json", **by)["receipt"]


def through_the_guard(cfg, folder, write):
    task = GuardTask("payment-0001", {"customer": "C-2247"}, {"memo": "Café"})
    guard = GuardedSave(cfg, folder / "state", approval="not_gated").begin(
        task, screen_text="Customer C-2247"
    )
    assert guard.commit(screen_text="Customer C-2247").status == "go"
    write()
    result = guard.confirm()
    receipt = json.loads(Path(result.receipt_path).read_text())["receipt"]
    assert (result.verdict == "VERIFIED") == (receipt["outcome"] == "verified")
    return receipt


@pytest.mark.parametrize("check", [through_verify_run, through_the_guard])
@pytest.mark.parametrize(
    ("says", "tier", "writes", "verdict", "verified"),
    [
        ("what it sees", 1, True, "CONFIRMED", True),
        ("confirmed", 1, False, "REFUTED", False),
        ("refuted", 1, True, "REFUTED", False),
        ("indeterminate", 1, True, "INDETERMINATE", False),
        ("something that raises", 1, True, "INDETERMINATE", False),
        ("confirmed", 2, True, "CONFIRMED", False),
        ("confirmed", None, True, "INDETERMINATE", False),
    ],
)
def test_both_the_verifier_and_its_records_must_confirm(
    store, tmp_path, check, says, tier, writes, verdict, verified
):
    options = {"path": str(store.path), "says": says, "tier": tier}
    cfg = parse_verify_config({"verifier": {"kind": "opinionated", "options": options}, "effects": [PAID]})
    receipt = check(cfg, tmp_path, lambda: writes and pay(store))
    assert (receipt["effect_verdict"], receipt["outcome"] == "verified") == (verdict, verified)


def driver(store):
    # A DB-API module under a name that the native SQLite reader does not claim.
    return {
        "kind": "sql",
        "sql_driver": "sqlite3.dbapi2",
        "sql_connect_args": {"database": str(store.path)},
        "sql_query": QUERY,
        "sql_query_params": {"customer": {"param": "customer"}},
    }


@pytest.mark.parametrize("check", [through_verify_run, through_the_guard])
@pytest.mark.parametrize(
    ("statement", "verdict"), [(None, "CONFIRMED"), ("DROP TABLE payments", "INDETERMINATE")]
)
def test_any_db_api_module_is_a_driver(store, tmp_path, check, statement, verdict):
    cfg = parse_verify_config({"verifier": driver(store), "effects": [PAID]})
    receipt = check(cfg, tmp_path, lambda: store.sql(statement) if statement else pay(store))
    assert (receipt["effect_verdict"], receipt["outcome"] == "verified") == (verdict, statement is None)


def test_a_built_in_or_taken_kind_cannot_be_registered():
    for kind in ("SQL", "opinionated"):
        with pytest.raises(ValueError, match=kind.lower()):
            fx.register_verifier_factory(kind, print)


PLUGIN = """
import sqlite3
from openadapt_flow.runtime.effects import SqlRecordVerifier

def connect(database, password):
    assert password == "hunter2"
    return sqlite3.connect(database)

def make(cfg, params):
    return SqlRecordVerifier(lambda: sqlite3.connect(cfg.options["path"]), "SELECT * FROM payments")
"""


@pytest.mark.parametrize("source", ["entry point", "driver"])
def test_the_installed_command_finds_them(user, store, source):
    (user.cwd / "acme-1.dist-info").mkdir()
    verifier = {"kind": "acme", "options": {"path": str(store.path)}}
    if source == "driver":
        arguments = {"database": str(store.path), "password": "hunter2"}
        verifier = driver(store) | {"sql_driver": "acme", "sql_connect_args": arguments}
    files = {
        "acme.py": PLUGIN,
        "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
        "acme-1.dist-info/entry_points.txt": f"[{fx.ENTRY_POINT_GROUP}]\nacme = acme:make\n",
        "verify.json": json.dumps({"verifier": verifier, "effects": [PAID]}),
        "params.json": json.dumps(PARAMS),
        "by.json": '{"executor_kind": "script"}',
    }
    for name, text in files.items():
        (user.cwd / name).write_text(text)
    user.command = [sys.executable, "-m", "openadapt_flow", "verify-run", "--verify", "verify.json"]
    user.succeeds("--params", "params.json", "--capture-baseline", "before.json")
    pay(store)
    flags = ["--run-record", "by.json", "--authorization-ref", "ticket-1", "--out", "out"]
    user.succeeds("--params", "params.json", "--baseline", "before.json", *flags)
    assert json.loads((user.cwd / "out/effect-receipt.json").read_text())["receipt"]["outcome"] == "verified"
