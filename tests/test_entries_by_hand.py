"""While a request is stopped, people go on using the app. Its entry is still made once, and no more."""

import json

import pytest
from apps.charts import Charts
from support.office import fill, save
from support.pausing import ID, Paused
from support.relay import serving

ASKED = {"mrn": "M-200", "kind": "Diet", "body": "No solids after midnight", "bed": "D7"}
NOTE = (2, "d2", ASKED["body"])
web = pytest.mark.web


def open_chart(page):
    fill(page, mrn="M-100")
    page.click("#find")
    page.click(".open")


def add_note(page):
    page.focus("#kind")
    page.keyboard.press("ArrowDown")
    save(page, "#add", body="Slept well")


def note_then_bed(page):
    open_chart(page)
    add_note(page)
    save(page, "#move", bed="E9")


def bed_then_note(page):
    open_chart(page)
    save(page, "#move", bed="E9")
    add_note(page)


@pytest.fixture(scope="module", params=["rest", pytest.param("sqlite", marks=web)])
def taught(request, new_user, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    with serving(Charts(folder / "ward.db")) as app, new_user() as teacher:
        source = app.url + "api/db" if request.param == "rest" else app.store.source
        app.task = teacher.teach(app.url, note_then_bed, source, ASKED)
        yield app


@pytest.fixture
def ward(taught):
    taught.reset()
    return taught


def run(user, ward, outcome, request_id=ID, **values):
    started = user.run(ward.task, ASKED | values, request_id=request_id)
    started.ends(outcome)
    return Paused(user, started.folder)


def stopped(user, ward):
    ward.is_down = True
    paused = run(user, ward, "HALTED_BEFORE_EFFECT")
    ward.is_down = False
    return paused


@pytest.mark.parametrize(
    "left", [["bed"], pytest.param(["note"], marks=web), pytest.param([], marks=web)], ids=str
)
def test_only_the_saves_that_nobody_made_are_made(user, ward, left):
    paused = stopped(user, ward)
    if "note" not in left:
        ward.add_note(*NOTE)
    if "bed" not in left:
        ward.move(2, "D7")
    assert paused.decide("continue")["report_success"], paused.report()["summary"]
    assert (ward.notes(), ward.bed(2), ward.posts) == ([NOTE], "D7", left)


@web
def test_an_entry_with_another_option_is_not_confirmed(user, ward):
    paused = stopped(user, ward)
    ward.add_note(2, "p3", ASKED["body"])
    assert paused.decide("continue")["status"] == "halted"
    assert ward.posts == []


@web
def test_an_older_equal_entry_is_nobodys_work(user, ward):
    ward.add_note(*NOTE)
    paused = stopped(user, ward)
    assert paused.decide("continue")["report_success"], paused.report()["summary"]
    assert ward.notes() == [NOTE] * 2


def test_a_plain_retry_passes_over_the_work_of_colleagues_and_leaves_the_queue(user, ward):
    paused = stopped(user, ward)
    others = [(2, "d2", "Allergic to peanuts"), (1, *NOTE[1:])]
    for note in others:
        ward.add_note(*note)
    ward.move(1, "F1")
    run(user, ward, "VERIFIED")
    assert (ward.notes(), ward.bed(2)) == ([*others, NOTE], "D7")
    assert paused.item() is None


@web
def test_a_plain_retry_does_not_overwrite_a_newer_value(user, ward):
    stopped(user, ward)
    ward.move(2, "F1")
    run(user, ward, "RECONCILIATION_REQUIRED")
    assert (ward.notes(), ward.bed(2)) == ([NOTE], "F1")


@web
def test_a_plain_retry_stops_at_a_mistyped_entry(user, ward):
    stopped(user, ward)
    ward.add_note(2, "d2", "no solid after midnight.")
    run(user, ward, "HALTED_BEFORE_EFFECT")
    assert ward.posts == []


@web
def test_an_entry_under_a_key_that_another_request_once_had_is_not_repeated(user, ward):
    paused = stopped(user, ward)
    run(user, ward, "VERIFIED", request_id="another", mrn="M-100", body="Walked to the window")
    ward.store.sql("DELETE FROM notes WHERE id > 1")
    ward.add_note(*NOTE)
    paused.decide("continue")
    assert ward.notes() == [NOTE]


def test_a_save_whose_values_are_there_already_can_be_skipped(user, ward):
    paused = run(user, ward, "RECONCILIATION_REQUIRED", bed="B2")
    assert "skip" in paused.actions()
    key = paused.under_key()
    decision = paused.decide("skip", *key)
    assert (decision["status"], paused.outcome()) == ("completed", "COMPLETED_UNVERIFIED")
    assert "skipped" in paused.report()["summary"]
    assert paused.decide("skip", *key) == decision
    run(user, ward, "COMPLETED_UNVERIFIED", bed="B2")
    assert (ward.notes(), ward.posts) == ([NOTE], ["note"])


@web
def test_a_run_goes_on_after_its_first_save_is_skipped(user, ward):
    task = user.teach(ward.url, bed_then_note, ward.store.source, ASKED)
    ward.reset()
    started = user.run(task, ASKED | {"bed": "B2"})
    started.ends("HALTED_BEFORE_EFFECT")
    assert Paused(user, started.folder).decide("skip")["status"] == "completed"
    assert [entry["status"] for entry in started.report()["change_ledger"]] == ["refuted", "confirmed"]
    assert (ward.notes(), ward.posts) == ([NOTE], ["note"])


@web
def test_a_run_that_stopped_halfway_does_not_go_on_after_an_undo(user, ward):
    task = user.teach(ward.url, bed_then_note, ward.store.source, ASKED)
    user.succeeds("undo", "propose", task.bundle)
    (undo,) = json.loads((task.bundle / "workflow.json").read_text())["undo_steps"]
    user.succeeds("undo", "accept", task.bundle, "--undo", undo["id"])
    ward.reset()
    ward.closes_after = "bed"
    started = user.run(task, ASKED, request_id=ID)
    started.ends("RECONCILIATION_REQUIRED")
    ward.is_down, ward.closes_after, paused = False, None, Paused(user, started.folder)
    which = (paused.folder, "--undo", undo["id"])
    assert user.start("undo", "approve", *which, terminal=True).answer("y").code == 0
    user.succeeds("undo", "run", *which)

    assert paused.item() is None
    assert paused.is_refused("save_undone", "continue")
    assert "undone" in user.run(task, ASKED, request_id=ID).ends("RECONCILIATION_REQUIRED")["summary"]
    assert (ward.notes(), ward.bed(2)) == ([], "B2")
