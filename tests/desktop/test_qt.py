"""A task in a Qt app that we did not write, judged by that app's own database."""

import json
import shlex

import pytest
from db_browser import SHOWN, TITLE, DbBrowser
from support.desktop import Desktop
from support.user import param_flags
from support.waiting import wait_for

pytestmark = pytest.mark.desktop

ASKED = {"member": "K-3307", "phone": "+44 (0)20 7946 0958 Zoë"}
SAVED = {"K-3307": ASKED["phone"]}


@pytest.fixture(scope="module")
def desktop():
    with Desktop() as desktop:
        yield desktop


@pytest.fixture(scope="module")
def app(desktop, tmp_path_factory):
    return DbBrowser(desktop, tmp_path_factory.mktemp("clinic"))


def teach(new_user, app, show):
    app.open()
    with new_user(**app.desktop.env) as teacher:
        done = teacher.root / "shown"
        flags = ["--backend", "linux", "--window", "sqlitebrowser", "--verify", f"sqlite:{app.file}"]
        flags += ["--until-cmd", shlex.join(["test", "-e", str(done)])]
        flags += param_flags(f"{name}={value}" for name, value in SHOWN.items())
        recorder = teacher.start("record", "--out", "rec", *flags)
        recorder.expect("Recording")
        show()
        wait_for(app.changes, "the demonstration's save")
        done.touch()
        ended = recorder.finish()
        assert ended.code == 0, ended.output
        return teacher.compile()


@pytest.fixture(scope="module")
def task(new_user, app):
    return teach(new_user, app, app.show_with_the_mouse)


@pytest.fixture
def user(new_user, desktop):
    with new_user(**desktop.env) as user:
        yield user


@pytest.fixture
def about_to_save(task, user, app):
    """A run that has entered the value, and waits for a yes."""
    app.open()
    run = user.run(task, ASKED, gated=True, terminal=True)
    run.process.question()
    return run


def stops(run, app, outcome="HALTED_BEFORE_EFFECT"):
    """Returns what it said."""
    run.ends(outcome)
    assert not app.changes()
    return run.process.finish().output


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


def test_a_task_shown_with_fast_keys_in_a_cell_is_verified(new_user, user, app):
    task = teach(new_user, app, app.show_with_keys)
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
