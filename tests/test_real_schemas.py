"""Checks proposed for the ways real stores keep an entry. Each confirms a save and refutes a near miss."""

import json
from contextlib import ExitStack
from datetime import date
from html import escape

import pytest
from apps.registry import NOTES, PEOPLE, Habit, Handler, Registry
from support.relay import serving

pytestmark = pytest.mark.shapes

DOUBT = "RECONCILIATION_REQUIRED"
NUMBERS = {str(key): number for key, number, _ in PEOPLE}


class App(Registry):
    """A step of the save may be a function of the app and the form. `api` answers for paths under /api/."""

    def __init__(self, habit, folder, api):
        super().__init__(habit, folder / "app.db")
        self.RequestHandlerClass, self.api, self.files = ApiHandler, api, folder / "files"
        self.files.mkdir()

    def write(self, statement, form):
        return statement(self, form) if callable(statement) else super().write(statement, form)


class ApiHandler(Handler):
    def do_GET(self):
        if not self.path.startswith("/api/"):
            return super().do_GET()
        body = self.server.api(self.server.store, self.path.removeprefix("/api/"))
        self.send_response(404 if body is None else 200)
        self.end_headers()
        return self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def record(user, tmp_path):
    """Shows the task for P-100. `verify` may use {app}."""

    def record(habit, verify="{app.store.source}", api=None, seed=lambda app: None):
        app = servers.enter_context(serving(App(habit, tmp_path, api)))
        seed(app)

        def show(page):
            page.fill("[name=q]", "P-100")
            page.press("[name=q]", "Enter")
            page.click("text=Open")
            page.fill("[name=value]", habit.shown)
            page.click("button")
            page.get_by_text("Saved").wait_for()

        user.record(app.url, show, "--verify", verify.format(app=app), "--param=q", "--param=value")
        return app

    with ExitStack() as servers:
        yield record


@pytest.fixture
def holds(user):
    """A save of `value` for P-200 is verified, unless the app changes the form by one of `misses`."""

    def holds(app, value, *misses, again=None):
        task = user.compile()
        user.run(task, {"q": "P-200", "value": value}).ends("VERIFIED")
        assert (app.saves[-1]["ref"], app.saves[-1]["value"]) == ("2", value)
        for at, miss in enumerate(misses):
            app.bend_form = lambda form, miss=miss: form | miss
            user.run(task, {"q": "P-200", "value": again or value}, request_id=str(at)).ends(DOUBT)
        app.bend_form = dict
        return task

    return holds


def note(rewrite):
    def save(app, form):
        app.store.sql("INSERT INTO notes VALUES (NULL, ?, ?)", form["ref"], rewrite(form["value"]))

    return save


@pytest.mark.parametrize(
    ("rewrite", "shown", "value", "miss"),
    [
        (lambda text: f"<p class='x'>{escape(text)}</p>", "first text", "a <b> & é", "a & é"),
        (lambda text: json.dumps({"by": "web", "lines": [{"say": text}]}), "première", "Zoë", "Zoë L"),
        (lambda text: f"{date.fromisoformat(text):%d %b %Y}", "2026-03-17", "2026-04-05", "2026-05-04"),
    ],
    ids=["markup", "json", "date"],
)
def test_a_value_in_another_form(record, holds, rewrite, shown, value, miss):
    holds(record(Habit(save=[note(rewrite)], shown=shown)), value, {"value": miss})


def test_a_record_two_steps_away_that_has_several_charts(record, holds, user):
    schema = [
        "CREATE TABLE charts (id INTEGER PRIMARY KEY, person_id REFERENCES people)",
        "INSERT INTO charts VALUES (11, 1), (12, 2), (13, 3), (22, 2)",
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, chart_id REFERENCES charts, body)",
    ]
    chart = "<input type=hidden name=chart_id value=1{}>".format
    save = ["INSERT INTO notes VALUES (NULL, :chart_id + 0, :value)"]
    app = record(Habit(schema, save, lambda person: chart(person[0])))
    task = holds(app, "a", {"chart_id": 13})
    app.bend_page = lambda html: html.replace(chart(2), chart(3))
    user.run(task, {"q": "P-200", "value": "b"}).ends("REJECTED_POLICY")
    assert app.store.sql("SELECT chart_id FROM notes") == [(11,), (12,), (13,)]


def test_a_row_to_which_the_record_points(record, holds):
    schema = [
        "CREATE TABLE homes (id INTEGER PRIMARY KEY, street)",
        "INSERT INTO homes VALUES (7, 'a'), (8, 'b'), (9, 'c')",
        "ALTER TABLE people ADD home_id REFERENCES homes",
        "UPDATE people SET home_id = 10 - id",
    ]
    save = ["UPDATE homes SET street = :value WHERE id = 10 - :ref"]
    holds(record(Habit(schema, save)), "Elm Row", {"ref": 3}, again="Oak Row")


def test_an_inherited_table_with_a_revision_and_a_search_index(record, holds):
    schema = [
        "CREATE TABLE members (person_ptr_id INTEGER PRIMARY KEY REFERENCES people, bio)",
        "INSERT INTO members SELECT id, '' FROM people",
        "CREATE TABLE revisions (id INTEGER PRIMARY KEY, object_id, content)",
        "CREATE TABLE search_index (object_id, word)",
    ]

    def index(app, form):
        app.store.sql("DELETE FROM search_index WHERE object_id = ?", form["ref"])
        for word in form["value"].split():
            app.store.sql("INSERT INTO search_index VALUES (?, ?)", form["ref"], word)

    save = [
        "UPDATE members SET bio = :value WHERE person_ptr_id = :ref",
        "INSERT INTO revisions VALUES (NULL, :ref, json_object('bio', :value))",
        index,
    ]
    holds(record(Habit(schema, save, shown="Gardener")), "Keeps bees and hens", {"ref": 3}, again="Sails")


def test_a_text_file_that_gains_a_block(record, holds):
    def append(app, form):
        _, number, name = PEOPLE[int(form["ref"]) - 1]
        with open(app.files / "log.txt", "a") as log:
            log.write(f"\n#{len(app.saves) * 97} {number} {form['value']}\n    for {name:>20}\n")

    app = record(
        Habit(save=[append]), "{app.files}/log.txt", seed=lambda app: (app.files / "log.txt").touch()
    )
    holds(app, "Rent for May", {"ref": 3}, {"value": "Rent for May 2"})


def test_a_folder_with_a_file_for_each_record(record, holds):
    def keep(app, form):
        number = NUMBERS[form["ref"]]
        (app.files / f"{number}.txt").write_text(f"modified: {len(app.saves)}\n\n{form['value']}\n")

    def seed(app):
        for key in NUMBERS:
            keep(app, {"ref": key, "value": "empty"})

    app = record(Habit(save=[keep]), "files:{app.files}", seed=seed)
    holds(app, "Second text", {"ref": "3"}, again="Third text")


def test_one_address_for_each_record_with_nested_json(record, holds):
    def api(store, number):
        for key, remark in store.sql("SELECT id, remark FROM people WHERE no = ?", number):
            return {"id": key, "file": {"remarks": {"last": remark}}}
        return None

    habit = Habit(["ALTER TABLE people ADD remark"], ["UPDATE people SET remark = :value WHERE id = :ref"])
    holds(record(habit, "{app.url}api/{{q}}", api), "Second text", {"ref": 3}, again="Third text")


def lists(store, name):
    columns = {"notes": ("id", "person_id", "body"), "people": ("id", "no", "name")}[name]
    return [dict(zip(columns, row, strict=True)) for row in store.sql(f"SELECT * FROM {name}")]


def test_a_key_that_only_a_hidden_field_gives_is_refused(record, user):
    record(Habit([NOTES]), "{app.url}api/notes", lists)
    refused = user.call("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks")
    assert refused.code == 2
    assert "which person_id belongs to <q>" in refused.output


def test_a_second_list_vouches_for_that_key(record, holds, user):
    app = record(Habit([NOTES]), "{app.url}api/notes {app.url}api/people", lists)
    task = holds(app, "a", {"ref": 3})
    app.bend_page = lambda html: html.replace("name=ref value=2", "name=ref value=3")
    user.run(task, {"q": "P-200", "value": "b"}).ends("REJECTED_POLICY")
    assert app.store.sql("SELECT person_id FROM notes") == [(1,), (2,), (3,)]
