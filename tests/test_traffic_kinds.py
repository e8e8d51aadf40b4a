"""Which request is the save, and what the fence does with the rest, for each way that a save can travel."""

from contextlib import ExitStack

import pytest
from apps.wire import PEOPLE, Wire
from support.relay import serving
from support.user import param_flags
from support.waiting import wait_for

pytestmark = pytest.mark.web

ENTRY = {"who": "C-107", "phone": "555-0177", "note": 'Café "Zoë"'}
UNTOUCHED = {"people": [(*person, "", "") for person in PEOPLE], "drafts": []}


def saved():
    people = [
        (*one[:3], ENTRY["phone"], ENTRY["note"]) if one[0] == 2 else one for one in UNTOUCHED["people"]
    ]
    return {"people": people, "drafts": []}


def record(user, app):
    def show(page):
        page.get_by_role("button", name="Open").first.click()
        page.get_by_label("Phone").click()
        page.keyboard.type("555-0141")
        page.keyboard.press("Tab")
        page.keyboard.type("Mornings")
        page.click("h1" if app.kind in ("on-change", "each-field") else "text=Save")

    who = "who=Ada Okafor" if app.kind == "named" else "who=C-101"
    user.record(app.url, show, "--verify", app.store.source, *param_flags([who, "phone", "note"]))


@pytest.fixture(scope="module")
def taught(new_user, tmp_path_factory):
    """Gives the app of a kind with its seed rows, and the task. Each kind is taught once."""
    known = {}

    def taught(kind):
        if kind not in known:
            app = servers.enter_context(serving(Wire(kind, tmp_path_factory.mktemp("wire") / "wire.db")))
            with new_user() as teacher:
                record(teacher, app)
                known[kind] = app, teacher.compile()
        known[kind][0].reset()
        return known[kind]

    with ExitStack() as servers:
        yield taught


@pytest.fixture
def run(user, taught):
    def run(kind, outcome, fault=None, **values):
        app, task = taught(kind)
        app.fault = fault
        who = {"who": PEOPLE[1][2]} if kind == "named" else {}
        report = user.run(task, ENTRY | who | values).ends(outcome)
        if outcome == "VERIFIED":
            assert (app.store.dump(), app.saves) == (saved(), 1)
        else:
            assert (app.store.dump()["people"], app.saves) == (UNTOUCHED["people"], 0)
        return app, report

    return run


@pytest.mark.parametrize("kind", ["rpc", "graphql"])
def test_an_untaught_read_passes_and_an_untaught_write_does_not(run, kind):
    _, report = run(kind, "VERIFIED", "stray-write")
    (held,) = report["fence"]["held_back"]
    assert "archive" in held.lower()


def test_the_save_is_found_anywhere_in_a_batch_of_reads(run):
    _, report = run("rpc", "VERIFIED", "more-reads")
    assert any("people.getAllergies" in note for note in report["fence"]["let_through"])


def test_an_untaught_write_cannot_ride_in_the_batch_of_the_save(run):
    run("rpc", "HALTED_BEFORE_EFFECT", "smuggle")


@pytest.mark.parametrize("kind", ["rpc", "graphql", "named", "on-change"])
def test_a_save_for_another_record_never_leaves(run, kind):
    run(kind, "REJECTED_POLICY", "wrong-record")


@pytest.mark.parametrize("kind", ["named", "multipart"])
def test_the_request_is_read_in_any_encoding(run, kind):
    _, report = run(kind, "VERIFIED")
    assert report["fence"] == {"kind": "request", "held_back": []}


def test_a_preview_at_the_address_of_the_save_passes(run):
    app, report = run("preview", "VERIFIED")
    assert app.previews > 0
    assert report["fence"]["held_back"] == []


def test_a_preview_that_the_person_was_too_quick_for_is_not_taken_for_the_save(run):
    app, report = run("slow-preview", "VERIFIED", "eager-preview")
    assert (app.previews, len(report["fence"]["held_back"])) == (0, 1)


def test_drafts_pass_and_a_late_save_is_waited_for_with_its_clean_up(run):
    app, report = run("draft", "VERIFIED")
    assert app.drafts > 0
    assert [note.split(": ")[0] for note in report["fence"]["let_through"]] == [
        "PUT /drafts/2",
        "DELETE /drafts/2",
    ]


def test_a_draft_for_another_record_never_leaves(run):
    app, report = run("draft", "REJECTED_POLICY", "wrong-record")
    assert app.store.dump() == UNTOUCHED
    assert report["summary"].startswith("Nothing was written")


def test_a_stop_after_a_draft_does_not_say_that_nothing_was_written(run):
    app, report = run("draft", "HALTED_BEFORE_EFFECT", "wrong-value")
    wait_for(lambda: app.store.dump()["drafts"], "the draft")
    assert report["fence"]["draft_sent"]
    assert "draft" in report["summary"]
    assert "Nothing was written" not in report["summary"]


def test_a_form_that_saves_on_every_change_saves_once_with_all_values(run):
    run("on-change", "VERIFIED")


def test_a_form_that_saves_each_field_alone_is_more_than_one_task(user, tmp_path):
    with serving(Wire("each-field", tmp_path / "wire.db")) as app:
        record(user, app)
    done = user.call("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks")
    assert done.code == 2
    assert "a task for each field" in done.output


def test_a_save_over_a_websocket_is_fenced_at_the_input(user, taught):
    app, task = taught("socket")
    for _ in range(2):
        report = user.run(task, ENTRY, request_id="once").ends("VERIFIED")
        assert report["fence"]["kind"] == "input"
    assert (app.store.dump(), app.saves) == (saved(), 1)
