"""A task in a GTK app that we did not write, judged by that app's own file."""

from xml.etree import ElementTree

import pytest
from homebank import ASKED, SHOWN, TITLE, HomeBank
from sitting import stops, teach
from support.desktop import Desktop
from support.waiting import wait_for

pytestmark = pytest.mark.desktop


@pytest.fixture(scope="module")
def desktop():
    with Desktop() as desktop:
        yield desktop


@pytest.fixture(scope="module")
def app(desktop, tmp_path_factory):
    return HomeBank(desktop, tmp_path_factory.mktemp("books"))


@pytest.fixture(scope="module")
def task(new_user, desktop, app):
    app.open()
    with new_user(**desktop.env) as teacher:
        task = teach(teacher, app.flags, app.show, SHOWN)
    assert app.details() == {"K-2041": ("Harbour Savings", "NL-4471")}
    return task


@pytest.fixture
def user(new_user, desktop):
    with new_user(**desktop.env) as user:
        yield user


def test_new_values_for_another_record_are_verified_and_saved_once(task, user, app):
    app.open()
    user.run(task, ASKED, request_id="one").ends("VERIFIED")
    assert app.details() == {"K-3307": (ASKED["institution"], ASKED["number"])}
    saved = app.file.stat().st_mtime_ns
    user.run(task, ASKED, request_id="one").process.finish()
    assert app.file.stat().st_mtime_ns == saved


def test_a_record_far_down_a_list_is_found(task, user, app):
    app.open([f"K-{number}" for number in range(3270, 3310)])
    user.run(task, ASKED).ends("VERIFIED")
    assert app.details() == {"K-3307": (ASKED["institution"], ASKED["number"])}


def test_a_look_alike_record_is_not_taken(task, user, app):
    app.open(["K-2041", "K-33070", "K-3307-B", "K-33O7"])
    assert 'no row shows exactly "K-3307"' in stops(user.run(task, ASKED), app, "REJECTED_POLICY")


def test_a_look_alike_that_is_selected_before_the_save_stops_it(about_to_save, desktop, app):
    desktop.click_on("Manage Accounts", says="K-33070")
    about_to_save.process.answer("y")
    assert "the open record is not" in stops(about_to_save, app, "REJECTED_POLICY")


def test_a_second_matching_window_stops_the_run(task, user, desktop, app):
    app.open()
    app.open_another()
    wait_for(lambda: len(desktop.windows(f"books.*{TITLE}")) == 2, "a second window")
    assert "2 windows" in stops(user.run(task, ASKED), app)


def test_a_stolen_focus_stops_the_save(about_to_save, desktop, app):
    thief = desktop.start("zenity", "--entry", "--title", "Chat")
    window = desktop.window("Chat")
    desktop.xdotool("windowmove", window, 1040, 700)
    desktop.focus(window)
    about_to_save.process.answer("y")
    assert "focus" in stops(about_to_save, app)
    assert not desktop.find("Chat", tag="input").get("value")
    desktop.stop(thief)


def test_an_unknown_dialog_stops_the_save(about_to_save, desktop, app):
    desktop.click_on("Manage Accounts", tag="button", name="Remove")
    desktop.find("Manage Accounts", tag="button", name="Cancel")
    about_to_save.process.answer("y")
    assert "dialog" in stops(about_to_save, app)


def test_a_declined_entry_is_not_left_for_the_next_save(about_to_save, desktop, app):
    about_to_save.process.answer("n")
    stops(about_to_save, app)
    desktop.gone("Manage Accounts")
    desktop.focus(desktop.window(TITLE))
    desktop.press("ctrl+s")
    desktop.gone(r"^\*books")
    assert app.details() == {}


def test_a_menu_a_drop_down_a_note_with_lines_and_a_shortcut(user, desktop, app):
    def show():
        desktop.click_on(TITLE, name="Manage")
        desktop.click_on(TITLE, name="Accounts...")
        desktop.click_on("Manage Accounts", says="K-2041")
        desktop.click_on("Manage Accounts", tag="select", label="Type:")
        desktop.click_on("Manage Accounts", name="Cash")
        desktop.click_on("Manage Accounts", tag="textarea")
        desktop.type("Petty cash")
        desktop.click_on("Manage Accounts", name="Close")
        desktop.gone("Manage Accounts")
        desktop.find(TITLE, says="Cash")
        desktop.press("ctrl+s")
        desktop.gone(r"^\*books")

    app.open()
    task = teach(user, app.flags, show, {"account": "K-2041", "notes": "Petty cash"})
    app.open()
    user.run(task, {"account": "K-3307", "notes": "Till two\nCount daily"}).ends("VERIFIED")
    saved = ElementTree.parse(app.file).iterfind("account[@notes]")
    cash = "2"
    assert [(one.get("name"), one.get("type"), one.get("notes")) for one in saved] == [
        ("K-3307", cash, "Till two\nCount daily")
    ]
