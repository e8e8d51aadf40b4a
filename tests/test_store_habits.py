"""The ways in which apps keep what was entered, and the faults that each way could hide."""

from contextlib import ExitStack

import pytest
from apps.registry import ADD_NOTE, NOTES, Habit, Registry
from support.leaks import files_holding
from support.relay import serving

pytestmark = pytest.mark.shapes

DOUBT = "RECONCILIATION_REQUIRED"


@pytest.fixture
def teach(user, tmp_path):
    """Shows the task for the person whose key is 1, and returns the app and a way to run it for P-200."""

    def teach(habit, *flags, params=(), also=lambda page: None, compiles=True):
        app = servers.enter_context(serving(Registry(habit, tmp_path / "app.db")))

        def show(page):
            page.fill("[name=q]", "P-100")
            page.press("[name=q]", "Enter")
            page.click("text=Open")
            if habit.shown is not None:
                page.fill("[name=value]", habit.shown)
            also(page)
            page.click("button")
            if habit.draft:
                page.click("#confirm")
            page.get_by_text("Saved").wait_for()

        names = ["q", *["value"] * (habit.shown is not None), *params]
        user.record(
            app.url, show, "--verify", app.store.source, *(f"--param={name}" for name in names), *flags
        )
        if not compiles:
            return user.call("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks")
        task = user.compile()

        def run(outcome, **values):
            before = len(app.saves)
            user.run(task, {"q": "P-200", **values}, request_id=str(len(user.started))).ends(outcome)
            assert len(app.saves) - before == (outcome in ("VERIFIED", DOUBT))

        return app, run

    with ExitStack() as servers:
        yield teach


def replacing(old, new):
    return lambda html: html.replace(old, new)


def setting(**fields):
    return lambda form: form | fields


def test_a_key_of_one_under_a_vague_name_is_still_checked(teach):
    app, run = teach(Habit())
    run("VERIFIED", value="a")
    assert app.store.sql("SELECT person_id, body FROM notes") == [(1, "first text"), (2, "a")]
    app.bend_page = replacing("name=ref value=2", "name=ref value=3")
    run("REJECTED_POLICY", value="b")
    # The page shows only a name, which the twin shares, so its address must tell them apart.
    app.bend_page = replacing("no=P-200'", "no=P-2001'")
    run("REJECTED_POLICY", value="c")


def test_a_record_that_changes_under_the_form_is_a_stop(teach):
    app, run = teach(Habit())

    def rename(html):
        if "name=ref" in html:
            app.store.sql("UPDATE people SET name = 'Someone Else' WHERE id = 2")
        return html

    app.bend_page = rename
    run("HALTED_BEFORE_EFFECT", value="a")
    assert app.store.sql("SELECT person_id FROM notes") == [(1,)]


@pytest.mark.parametrize(
    "habit",
    [
        Habit(
            ["CREATE TABLE notes (akte, bearbeiter, text)"],
            ["INSERT INTO notes VALUES (:ref + 0, 1, :value)"],
        ),
        Habit(
            ["ALTER TABLE people ADD credit DEFAULT 50"],
            ["UPDATE people SET credit = credit + :value WHERE id = :ref"],
            shown="17",
        ),
    ],
    ids=["key-in-two-columns", "value-leaves-no-trace"],
)
def test_a_save_that_cannot_be_traced_is_not_compiled(teach, habit):
    refused = teach(habit, compiles=False)
    assert refused.code == 2
    assert "record again on another record" in refused.output or "verify.yaml" in refused.output


def test_one_row_for_each_person_is_added_or_changed(teach):
    schema = ["CREATE TABLE prefs (person_id INTEGER PRIMARY KEY, value)"]
    app, run = teach(Habit(schema, ["INSERT OR REPLACE INTO prefs VALUES (:ref, :value)"]))
    run("VERIFIED", value="a")
    run("VERIFIED", value="b")
    app.bend_form = setting(ref=3)
    run(DOUBT, value="c")


@pytest.mark.parametrize(
    ("stored", "shown", "value", "bent"),
    [
        ("'[web] ' || :value", "first text", "second", ""),
        ("replace(:value, ',', '.') + 0", "12,50", "19,95", "1995"),
        ("replace(:value, '-', '')", "555-0141", "555-0199", "555"),
    ],
    ids=["prefixed", "decimal-comma", "no-dashes"],
)
def test_a_value_kept_in_another_form_is_still_compared(teach, stored, shown, value, bent):
    app, run = teach(
        Habit([NOTES.replace("body TEXT", "body")], [ADD_NOTE.replace(":value", stored)], shown=shown)
    )
    run("VERIFIED", value=value)
    app.bend_form = setting(value=bent)
    run(DOUBT, value=value)


def test_fields_that_were_left_alone_are_checked_too(teach):
    select = "<select name=kind><option>std<option>home</select><select name=currency><option>EUR</select>"
    schema = ["CREATE TABLE notes (id INTEGER PRIMARY KEY, person_id, body, kind, currency, status)"]
    save = ["INSERT INTO notes VALUES (NULL, :ref, :value, :kind, :currency, coalesce(:status, 'open'))"]
    app, run = teach(Habit(schema, save, lambda _: select), params=["kind"])
    run("VERIFIED", value="a", kind="home")
    assert app.store.sql("SELECT kind FROM notes") == [("std",), ("home",)]
    app.bend_page = replacing("<button>Go", "<input type=hidden name=status value=void><button>Go")
    run("HALTED_BEFORE_EFFECT", value="b", kind="std")
    app.bend_page, app.bend_form = str, setting(currency=None)
    run(DOUBT, value="c", kind="std")


def test_an_edit_with_history_keeps_the_fields_it_does_not_touch(teach):
    schema = [
        *(
            f"ALTER TABLE people ADD {column}"
            for column in ("phone", "allergy", "vip DEFAULT 0", "updated_by")
        ),
        "UPDATE people SET allergy = '', updated_by = 'clerk'",
        "UPDATE people SET allergy = 'penicillin', updated_by = 'import' WHERE id = 2",
        "CREATE TABLE history (person_id, new)",
    ]
    save = [
        "INSERT INTO history SELECT id, :value FROM people WHERE id = :ref AND phone IS NULL",
        """UPDATE people SET phone = :value, allergy = :allergy, vip = :vip IS NOT NULL, updated_by = 'clerk'
           WHERE id = :ref""",
    ]
    form = "Allergy <input name=allergy value='{4}'> VIP <input type=checkbox name=vip>"
    app, run = teach(Habit(schema, save, lambda person: form.format(*person)))
    run("VERIFIED", value="555-1")
    run("VERIFIED", value="555-2")
    for fault in (replacing("penicillin", ""), replacing("name=vip", "name=vip checked")):
        app.bend_page = fault
        run("HALTED_BEFORE_EFFECT", value="555-3")


def test_a_draft_and_a_review_page_come_before_the_save(teach):
    schema = [NOTES, "CREATE TABLE drafts (id INTEGER PRIMARY KEY, body)"]
    habit = Habit(schema, [ADD_NOTE, "DELETE FROM drafts"], draft="INSERT INTO drafts VALUES (NULL, :value)")
    app, run = teach(habit)
    run("VERIFIED", value="a rather long note")
    app.bend_form = lambda form: form | {"value": form["value"][:8]}
    run("HALTED_BEFORE_EFFECT", value="another long note")
    assert app.store.sql("SELECT body FROM notes") == [("first text",), ("a rather long note",)]


@pytest.mark.parametrize(
    "save", ["UPDATE people SET state = 2 WHERE id = :ref", "DELETE FROM people WHERE id = :ref"]
)
def test_a_save_that_is_only_a_click(teach, save):
    app, run = teach(Habit(["ALTER TABLE people ADD state DEFAULT 1"], [save], shown=None))
    run("VERIFIED")
    assert app.store.sql("SELECT no FROM people WHERE state = 1") == [("P-2001",)]


def test_a_secret_that_the_app_respells_and_stores_stays_off_our_disk(teach, user):
    schema = ["CREATE TABLE notes (id INTEGER PRIMARY KEY, person_id, body, ssn)"]
    save = ["INSERT INTO notes VALUES (NULL, :ref, :value, replace(:ssn, '-', ''))"]
    habit = Habit(schema, save, lambda _: "SSN <input name=ssn>")
    user.env["OPENADAPT_FLOW_SECRET_SSN"] = "987-65-4321"
    app, run = teach(habit, "--secret=ssn", also=lambda page: page.fill("[name=ssn]", "123-45-6789"))
    run("VERIFIED", value="a")
    app.bend_form = setting(ssn="")
    run(DOUBT, value="b")
    for secret in ("123-45-6789", "123456789", "987-65-4321", "987654321"):
        assert files_holding(secret, user.root) == []
