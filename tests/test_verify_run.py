"""What `verify_run` says about a write, right or wrong."""

from functools import partial

import pytest
from openadapt_flow import verify_run as api
from openadapt_flow.runtime.effects import Effect
from support.payments import ADDED, AMOUNT, BY, MATCH, PARAMS, QUICK, WRITTEN, Payments, outcome, rest

UNSETTLED = "reconciliation_required"
RECORD = {"match": ["customer", "memo"], "fields": {name: name for name in PARAMS}, **QUICK}
ROW = {"id": 1, **PARAMS}


@pytest.fixture
def app(tmp_path):
    return Payments(tmp_path)


def nothing():
    pass


def stops(result, write_is_right, words):
    assert (outcome(result), result.write_is_right) == (UNSETTLED, write_is_right), result.reason
    assert words in result.reason
    assert result["receipt"]["contracts"]["effect_passed"] is bool(write_is_right)
    assert api.receipt_problem(result["receipt"]) is None
    assert api.evidence_problem(result["evidence"], result["receipt"]) is None


@pytest.mark.parametrize("sections", [{}, {"record": RECORD}, {"record": {**RECORD, "exact_new_set": True}}])
class TestAnyWayToStateIt:
    def test_the_intended_write_is_verified(self, app, sections):
        assert outcome(app.around(app.pay, **sections)) == "verified"

    @pytest.mark.parametrize("slip", [{"customer": "C-2247-2"}, {"customer": "C-2247.1"}, {"amount": 187.5}])
    def test_another_record_or_value_is_not(self, app, sections, slip):
        stops(app.around(lambda: app.pay(**slip), **sections), False, "")

    def test_a_duplicate_is_not(self, app, sections):
        stops(app.around(lambda: (app.pay(), app.pay()), **sections), False, "2 ")

    def test_writing_over_another_record_is_not(self, app, sections):
        overwrite = "UPDATE payments SET customer = ?, memo = ?, amount = ?"
        stops(app.around(lambda: app.sql(overwrite, *PARAMS.values()), **sections), False, "")


@pytest.mark.parametrize("sections", [{"record": {**RECORD, "exact_new_set": True}}])
class TestBesideAnOlderRowThatMatches:
    @pytest.fixture
    def around(self, app, sections):
        app.pay(amount=1)
        return lambda write: app.around(write, **sections)

    def test_one_new_row_is_verified_but_no_repeat_of_it(self, app, around):
        assert outcome(around(app.pay)) == "verified"
        stops(around(nothing), False, "")
        stops(around(app.pay), False, "")

    @pytest.mark.parametrize("amounts", [[], [2], [18.75, 18.75], [18.75, 2]])
    def test_anything_but_one_right_row_is_not(self, app, around, amounts):
        stops(around(lambda: [app.pay(amount=amount) for amount in amounts]), False, "")

    @pytest.mark.parametrize("change", ["UPDATE payments SET amount = 2", "DELETE FROM payments"])
    def test_the_older_row_must_stay_as_it_was(self, app, around, change):
        assert outcome(around(lambda: (app.pay(), app.sql(f"{change} WHERE id = 2")))) == UNSETTLED


def test_a_second_row_under_a_duplicate_key_is_a_duplicate(app):
    app.pay(amount=1)
    stops(app.around(app.pay, record={**RECORD, "duplicate_key": "memo"}), False, "2 rows")


def test_renaming_another_record_is_no_write_even_with_one_field(app):
    effects = [{**WRITTEN, "match": {"customer": MATCH["customer"]}}]

    def rename(customer, **sections):
        write = partial(app.sql, "UPDATE payments SET customer = ?", customer)
        return app.around(write, {"customer": customer}, effects=effects, **sections)

    stops(rename("C-1"), False, "overwritten")
    assert outcome(rename("C-2", frame={"target_fields": ["customer"]})) == "verified"


def test_an_idempotency_key_alone_picks_out_the_record(app):
    effects = [{"kind": "record_written", "idempotency_key": MATCH["memo"], "key_field": "memo", **QUICK}]
    assert outcome(app.around(app.pay, effects=effects)) == "verified"
    stops(app.around(app.pay, effects=effects), False, "2 rows")


def test_none_is_a_parameter_that_was_not_given(app):
    assert outcome(app.around(app.pay, {**PARAMS, "unused": None})) == "verified"
    with pytest.raises(ValueError, match="amount"):
        app.around(app.pay, {**PARAMS, "amount": None})
    with pytest.raises(ValueError, match=r"`amount` must be text.*False$"):
        app.around(nothing, {**PARAMS, "amount": [1]})


def test_a_configs_parts_are_models(app):
    config = api.parse_verify_config(app.settings())
    assert (config.verifier.kind, config.verifier.sqlite_database) == ("sql", str(app.path))
    assert [one.contract_hash() for one in config.effects] == [
        Effect(**one).contract_hash() for one in (ADDED, AMOUNT)
    ]


def test_a_row_that_was_already_there_is_not_this_write(app):
    app.pay()
    stops(app.around(nothing, effects=[WRITTEN]), False, "already there")


def test_a_misspelt_or_empty_match_is_refused(app):
    with pytest.raises(ValueError, match="mach"):
        app.around(nothing, effects=[{"kind": "record_written", "mach": MATCH}])
    with pytest.raises(ValueError, match="any record would pass"):
        app.around(nothing, effects=[{"kind": "record_written", "match": {}}])


def test_a_column_that_does_not_exist_is_reported(app):
    stops(app.around(app.pay, effects=[ADDED, {**AMOUNT, "field": "amuont", "value": ""}]), None, "amuont")


def test_a_settling_read_catches_a_late_duplicate(app):
    def verdict(**sections):
        reads = iter([[], [ROW]])
        with rest(lambda _: next(reads, [ROW, {**ROW, "id": 2}])) as verifier:
            return app.around(nothing, verifier=verifier, **sections)

    assert outcome(verdict()) == "verified"
    stops(verdict(settle_s=0.5), False, "2 new rows")


def test_a_late_write_is_waited_for(app):
    reads = iter([[], [], None, []])
    with rest(lambda _: next(reads, [ROW])) as verifier:
        assert (
            outcome(app.around(nothing, verifier=verifier, effects=[{**ADDED, "timeout_s": 60}]))
            == "verified"
        )


def test_an_empty_read_never_proves_that_nothing_will_land(app):
    result = app.around(nothing)
    stops(result, False, "no such new row")
    assert result["receipt"]["delivery_uncertain"]


@pytest.mark.parametrize("amount", ["20.50", "20", 20, 20.0, 20.5])
def test_numbers_compare_as_numbers(app, amount):
    assert outcome(app.around(lambda: app.pay(amount=amount), {**PARAMS, "amount": amount})) == "verified"


@pytest.mark.parametrize(("stored", "expected"), [(True, "verified"), (False, UNSETTLED)])
def test_a_boolean_compares_as_one(app, stored, expected):
    records = []
    with rest(lambda _: records) as verifier:
        params = {**PARAMS, "amount": True}
        result = app.around(lambda: records.append({**ROW, "amount": stored}), params, verifier=verifier)
    assert outcome(result) == expected


def test_an_older_row_that_also_matches_is_left_out(app):
    app.pay(amount=1)
    assert outcome(app.around(app.pay)) == "verified"
    stops(app.around(lambda: app.pay(amount=2)), False, "amount")


def test_someone_elses_row_stops_it_but_the_write_is_called_right(app):
    result = app.around(lambda: (app.pay(), app.pay(customer="C-9")))
    stops(result, True, "1 other row was added")
    assert result["receipt"]["checked"] == {"delta": "held", "frame": "refuted", "source": "instruction"}


def test_a_misspelt_database_or_table_is_named_and_is_not_created(app):
    def state(**keys):
        config = api.parse_verify_config(app.settings(verifier={**app.verifier, **keys}))
        return api.capture_baseline(config, PARAMS, app.folder / "b.json")["state"]

    missing = app.folder / "paymnets.db"
    for found in (state(sqlite_database=str(missing)), state(sql_query="SELECT * FROM paymnets")):
        assert (found["reachable"], "paymnets" in found["detail"]["error"]) == (False, True)
    assert not missing.exists()
    for fault in ({"sql_query": "SELECT * FORM payments"}, {"sqlite_database": None}):
        with pytest.raises(ValueError, match="sql"):
            state(**fault)


@pytest.mark.parametrize(
    "damage",
    [
        lambda app: app.path.unlink(),
        lambda app: app.path.write_text("x" * 5000),
        lambda app: app.path.write_text(""),
        lambda app: app.sql("DROP TABLE payments"),
    ],
)
def test_a_store_that_is_lost_after_the_write_still_gets_a_receipt(app, damage):
    result = app.around(lambda: (app.pay(), damage(app)))
    stops(result, None, "could not be read")
    assert result["receipt"]["effect_verdict"] == "INDETERMINATE"


def test_any_select_may_be_used_but_nothing_that_writes(app):
    query = "SELECT *, replace(memo, 'a', 'b') AS other FROM payments WHERE memo != '#4'"
    assert outcome(app.around(app.pay, verifier={**app.verifier, "sql_query": query})) == "verified"
    before = app.dump()
    with pytest.raises(ValueError, match="only read"):
        app.around(nothing, verifier={**app.verifier, "sql_query": "DELETE FROM payments RETURNING *"})
    assert app.dump() == before


def test_a_receipt_vouches_for_no_model_only_in_our_own_runs(app):
    assert app.around(app.pay)["receipt"]["contracts"]["model_used"] is True


@pytest.mark.parametrize("columns", ["*", "customer, memo, amount, author"])
class TestAnEditWithAndWithoutAKey:
    @pytest.fixture
    def edit(self, app, columns):
        app.pay(amount=1)
        verifier = {**app.verifier, "sql_query": f"SELECT {columns} FROM payments"}
        return lambda sql, **more: app.around(
            lambda: app.sql(sql), verifier=verifier, **{"effects": [AMOUNT], **more}
        )

    def test_is_verified(self, edit):
        assert outcome(edit("UPDATE payments SET amount = 18.75 WHERE id = 2")) == "verified"

    def test_may_change_only_its_own_fields(self, edit):
        assert outcome(edit("UPDATE payments SET amount = 18.75, author = 'x' WHERE id = 2")) == UNSETTLED

    @pytest.mark.parametrize(
        "frame", [{"ignore_fields": ["author"]}, {"target_fields": ["amount", "author"]}]
    )
    def test_unless_the_frame_allows_more(self, edit, frame):
        sql = "UPDATE payments SET amount = 18.75, author = 'x' WHERE id = 2"
        assert outcome(edit(sql, frame=frame)) == "verified"

    def test_is_not_verified_when_saved_as_a_copy(self, edit):
        copy = "INSERT INTO payments (customer, memo, amount) VALUES ('C-2247', 'Miete März 家賃', 18.75)"
        stops(edit(copy), False, "2 rows")

    def test_a_deletion_is_verified_only_alone(self, edit, app):
        gone = [{**WRITTEN, "expected_count": 0}]
        assert outcome(edit("DELETE FROM payments WHERE id = 2", effects=gone)) == "verified"
        app.pay()
        stops(edit("DELETE FROM payments", effects=gone), True, "1 other row was removed")


def test_the_evidence_names_the_fields_that_changed_elsewhere(app):
    result = app.around(lambda: (app.pay(), app.sql("UPDATE payments SET memo = 'x' WHERE id = 1")))
    frame = result["evidence"]["frame"]
    assert (frame["collateral_kinds"], frame["collateral_fields"]) == (["changed"], ["memo"])
    assert (frame["records_compared"], frame["collateral_count"], frame["unattributed_count"]) == (2, 1, 1)


def test_a_misspelt_identity_field_is_reported(app):
    stops(app.around(app.pay, frame={"identity_field": "idd"}), None, "idd")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("UPDATE payments SET memo = 'x', version = 2 WHERE id = 1", "verified"),
        ("INSERT INTO payments (author) VALUES ('ann')", "verified"),
        ("UPDATE payments SET memo = 'x' WHERE id = 1", UNSETTLED),
        ("UPDATE payments SET memo = 'x', version = 2, author = 'BOT' WHERE id = 1", UNSETTLED),
        ("INSERT INTO payments (author) VALUES ('rent-böt')", UNSETTLED),
        ("INSERT INTO payments (author) VALUES (NULL)", UNSETTLED),
        ("UPDATE payments SET author = 'ann' WHERE id = 2", UNSETTLED),
        ("DELETE FROM payments WHERE id = 1", UNSETTLED),
    ],
)
def test_a_records_own_field_may_put_a_change_down_to_someone_else(app, change, expected):
    rule = {"kind": "record_field", "actor_field": "author", "self": ["bot"], "version_field": "version"}
    frame = {"attribution": {**rule, "server_set": ["author", "version"]}}
    result = app.around(lambda: (app.pay(), app.sql(change)), frame=frame)
    assert outcome(result) == expected, result.reason
    assert result["evidence"]["frame"]["concurrent_count"] == (expected == "verified")


@pytest.mark.parametrize(
    ("change", "entries", "expected"),
    [
        ("UPDATE payments SET memo = 'x' WHERE id = 1", [("1", "ann")], "verified"),
        ("DELETE FROM payments WHERE id = 1", [("1", "ann")], "verified"),
        ("UPDATE payments SET memo = 'x' WHERE id = 1", [], UNSETTLED),
        ("UPDATE payments SET memo = 'x' WHERE id = 1", [("1", "ann"), ("1", "bot")], UNSETTLED),
        ("SELECT 1", [("77", "bot")], UNSETTLED),
        ("SELECT 1", [("2", "ann")], UNSETTLED),
    ],
)
def test_so_may_an_audit_log(app, change, entries, expected):
    app.sql("CREATE TABLE log (id INTEGER PRIMARY KEY, record TEXT, who TEXT)")
    app.sql("INSERT INTO log (record, who) VALUES ('1', 'ann')")

    def write():
        app.pay()
        app.sql(change)
        for entry in [("2", "bot"), *entries]:
            app.sql("INSERT INTO log (record, who) VALUES (?, ?)", *entry)

    log = {**app.verifier, "sql_query": "SELECT * FROM log"}
    rule = {
        "kind": "audit_read",
        "actor_field": "who",
        "self": ["bot"],
        "record_field": "record",
        "read": log,
    }
    result = app.around(write, frame={"identity_field": "id", "attribution": rule})
    assert outcome(result) == expected, result.reason


def test_each_surface_is_watched(app):
    app.sql("CREATE TABLE notes (text)")
    notes = {**app.verifier, "sql_query": "SELECT * FROM notes"}
    sections = {
        "verifier": {"kind": "surfaces", "surfaces": {"payments": app.verifier, "notes": notes}},
        "effects": [{**ADDED, "probe": "surface=payments|the rent"}],
    }
    assert outcome(app.around(app.pay, **sections)) == "verified"
    stops(app.around(lambda: (app.pay(), app.sql("INSERT INTO notes VALUES (1)")), **sections), True, "notes")
    with pytest.raises(ValueError, match="surface=NAME"):
        app.around(nothing, **{**sections, "effects": [ADDED]})


def test_a_keyed_check_reads_only_its_own_record(app):
    verifier = {"kind": "sql", "sqlite_database": str(app.path)}
    effects = [{**effect, "table": "payments", "keyed_by": ["customer"]} for effect in (ADDED, AMOUNT)]
    result = app.around(lambda: (app.pay(), app.pay(customer="C-9")), verifier=verifier, effects=effects)
    assert (outcome(result), result["evidence"]["frame"]["records_compared"]) == ("verified", 1)


def test_nested_records_survive_the_baseline_file(app):
    records = [
        {"id": 7, "payer": {"name": "Zoë", "tags": [1.0, {"b": 1e-7, "a": None}]}},
        {"id": 8, "payer": None},
    ]
    with rest(lambda _: records) as verifier:
        config = api.parse_verify_config(app.settings(verifier=verifier))
        baseline = api.capture_baseline(config, PARAMS, app.folder / "b.json")
        assert baseline["state"]["records"] == records
        records.append(ROW)
        assert (
            outcome(api.verify_run(config, params=PARAMS, baseline_path=app.folder / "b.json", **BY))
            == "verified"
        )


def test_a_reason_withholds_redacted_fields(app):
    verifier = {**app.verifier, "evidence_redact_fields": ["amount"]}
    stops(app.around(lambda: app.pay(amount=7), verifier=verifier), False, "(withheld) instead of (withheld)")
