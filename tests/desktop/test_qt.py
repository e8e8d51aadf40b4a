"""A task in a Qt app that we did not write, judged by that app's own database."""

import json
import sqlite3
from contextlib import closing

import pytest
from db_browser import ASKED, SHOWN, TITLE, DbBrowser
from sitting import stops, teach
from support.desktop import Desktop
from support.waiting import wait_for

pytestmark = pytest.mark.desktop

SAVED = {"K-3307": ASKED["phone"]}


@pytest.fixture(scope="module")
def desktop():
    with Desktop() as desktop:
        yield desktop


@pytest.fixture(scope="module")
def app(desktop, tmp_path_factory):
    return DbBrowser(desktop, tmp_path_factory.mktemp("clinic"))


@pytest.fixture(scope="module")
def task(new_user, app):
    app.open()
    with new_user(**app.desktop.env) as teacher:
        return teach(teacher, app.flags, app.show_with_the_mouse, SHOWN)


@pytest.fixture
def user(new_user, desktop):
    with new_user(**desktop.env) as user:
        yield user


def test_new_values_for_one_record_after_another_are_verified(task, user, app):
    app.open()
    report = user.run(task, ASKED).ends("VERIFIED")
    assert (report["execution_target_kind"], report["fence"]["kind"]) == ("linux", "input")
    user.run(task, {"member": "K-33070", "phone": "071"}).ends("VERIFIED")
    assert app.changes() == SAVED | {"K-33070": "071"}
    assert json.loads((task.bundle / "workflow.json").read_text())["program_format"] == 4


def test_a_record_far_down_the_grid_is_found(task, user, app):
    app.open([f"K-{number}" for number in range(3250, 3310)])
    user.run(task, ASKED).ends("VERIFIED")
    assert app.changes() == SAVED


def test_a_look_alike_record_is_not_taken(task, user, app):
    app.open(["K-2041", "K-33070", "K-3307-B", "K-33O7"])
    assert "K-3307" in stops(user.run(task, ASKED), app, "REJECTED_POLICY")


def test_a_look_alike_that_is_selected_before_the_save_stops_it(about_to_save, desktop, app):
    desktop.click_on(TITLE, says=app.seeded["K-33070"])
    about_to_save.process.answer("y")
    about_to_save.ends("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
    assert not app.changes()


def test_another_column_that_is_selected_before_the_save_stops_it(about_to_save, desktop, app):
    desktop.click_on(TITLE, says=ASKED["member"], tag="td")
    desktop.click_on(TITLE, tag="textarea")
    desktop.press("ctrl+a")
    desktop.type(ASKED["phone"])
    about_to_save.process.answer("y")
    assert "which record is open" in stops(about_to_save, app, "REJECTED_POLICY")


def test_a_task_shown_with_fast_keys_in_a_cell_is_verified(user, app):
    app.open()
    task = teach(user, app.flags, app.show_with_keys, SHOWN)
    app.open()
    user.run(task, ASKED).ends("VERIFIED")
    assert app.changes() == SAVED


def test_a_second_matching_window_stops_the_run(task, user, desktop, app):
    app.open()
    app.open_another()
    wait_for(lambda: len(desktop.windows(TITLE)) == 2, "a second window")
    assert "2 windows" in stops(user.run(task, ASKED), app)


def test_a_stolen_focus_stops_the_save(about_to_save, desktop, app):
    thief = desktop.start("zenity", "--entry", "--title", "Chat")
    desktop.focus(desktop.window("Chat"))
    about_to_save.process.answer("y")
    assert "focus" in stops(about_to_save, app)
    assert not desktop.find("Chat", tag="input").get("value")
    desktop.stop(thief)


def test_an_answer_from_a_window_that_was_open_before_is_no_theft(task, user, desktop, app):
    app.open()
    console = desktop.start("zenity", "--entry", "--title", "Console")
    window = desktop.window("Console")
    run = user.run(task, ASKED, gated=True, terminal=True)
    run.process.question()
    desktop.focus(window)
    run.process.answer("y")
    run.ends("VERIFIED")
    assert app.changes() == SAVED
    desktop.stop(console)


def test_an_unknown_dialog_stops_the_save(about_to_save, desktop, app):
    desktop.click_on(TITLE, name="Help")
    desktop.click_on(TITLE, name="About")
    desktop.window("About")
    about_to_save.process.answer("y")
    assert "dialog" in stops(about_to_save, app)


def test_a_no_takes_the_value_out_again(about_to_save, task, user, desktop, app):
    about_to_save.process.answer("n")
    about_to_save.process.finish()
    assert desktop.find(TITLE, tag="textarea")["value"] == app.seeded["K-3307"]
    user.run(task, {"member": "K-2041", "phone": "071"}).ends("VERIFIED")
    assert app.changes() == {"K-2041": "071"}


def test_an_unsaved_edit_does_not_ride_along(task, user, app):
    app.open()
    app.edit_in_the_pane("K-33070", "stale")
    app.desktop.find(TITLE, tag="td", says="stale")
    assert "unsaved" in stops(user.run(task, ASKED), app)


def test_a_run_that_was_killed_before_its_save_is_resumed(task, user, app):
    app.open()
    run = user.run(task, ASKED, gated=True, terminal=True, request_id="one")
    run.process.question()
    run.process.kill()
    resumed = user.start("resume", run.folder, terminal=True).answer("y")
    assert (resumed.code, "VERIFIED" in resumed.output) == (0, True), resumed.output
    assert app.changes() == SAVED


def test_no_save_is_pressed_once_the_store_holds_the_values(about_to_save, app):
    with closing(sqlite3.connect(app.file)) as store, store:
        store.execute("update members set phone = :phone where number = :member", ASKED)
    about_to_save.process.answer("y")
    about_to_save.ends("RECONCILIATION_REQUIRED")
    assert "wrote before the save step" in about_to_save.process.finish().output
    assert app.desktop.find(TITLE, name="Write Changes")["disabled"]


def test_two_runs_take_turns(task, user, app):
    app.open()
    other = {"member": "K-33070", "phone": "071"}
    for run in [user.run(task, values) for values in (ASKED, other)]:
        run.ends("VERIFIED")
    assert app.changes() == SAVED | {"K-33070": "071"}
