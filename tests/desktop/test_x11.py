"""The Linux driver by itself, on desktops that are set up in other ways."""

import json
import subprocess

import pytest
from support.desktop import DESK, Desktop

pytestmark = pytest.mark.desktop

# More characters than the keyboard has spare keys.
TEXT = 'aZ y@_"é€ Съешь же ещё этих мягких французских булок 銀行'


def ask(desktop, title, *flags, **env):
    dialog = desktop.start("zenity", "--entry", "--title", title, *flags, stdout=subprocess.PIPE, **env)
    desktop.focus(desktop.window(title))
    return dialog


def answer(desktop, dialog):
    desktop.press("Return")
    return dialog.stdout.readline().decode().removesuffix("\n")


@pytest.mark.parametrize(("layout", "caps_lock"), [("us", False), ("de", True), ("ru,us", False)])
def test_any_text_is_typed_in_any_layout_with_no_window_manager_or_bus(layout, caps_lock):
    with Desktop(bus=False, window_manager=False) as desktop:
        assert desktop.run("setxkbmap", layout).returncode == 0
        dialog = ask(desktop, "Form")
        if caps_lock:
            desktop.press("Caps_Lock")
        typed = desktop.run(DESK, "Form", "type", TEXT)
        assert typed.returncode == 0, typed.stderr
        assert answer(desktop, dialog) == TEXT


def test_nothing_is_typed_without_the_focus_or_while_a_key_is_held(desktop):
    form, other = ask(desktop, "Form"), ask(desktop, "Other")
    assert "another window has the focus" in desktop.run(DESK, "Form", "type", "x").stderr
    assert answer(desktop, other) == ""
    desktop.focus(desktop.window("Form"))
    desktop.xdotool("keydown", "Shift_L")
    assert "holding down" in desktop.run(DESK, "Form", "type", "x").stderr
    desktop.xdotool("keyup", "Shift_L")
    assert answer(desktop, form) == ""


def test_keys_that_go_to_another_app_are_not_heard(desktop):
    ask(desktop, "Form")
    listener = desktop.start(DESK, "Form", "listen", stdout=subprocess.PIPE)
    assert listener.stdout.readline() == b"listening\n"
    ask(desktop, "Other")
    desktop.type("private")
    desktop.focus(desktop.window("Form"))
    desktop.type("aBж")
    desktop.press("ctrl+a")
    heard = [json.loads(listener.stdout.readline())["stroke"] for _ in range(4)]
    assert heard == [
        {"Text": "a"},
        {"Text": "B"},
        {"Text": "ж"},
        {"Key": {"key": "a", "modifiers": ["Control"]}},
    ]


def test_a_password_is_not_read_and_a_scaled_control_is_hit(desktop):
    dialog = ask(desktop, "Form", "--hide-text", GDK_SCALE="2")
    desktop.type("hunter2")
    assert desktop.find("Form", tag="input", value="•" * 7)["secret"]
    desktop.click_on("Form", tag="button", name="OK")
    assert dialog.stdout.readline() == b"hunter2\n"


def test_what_is_missing_is_named():
    def says(**env):
        return subprocess.run([DESK, "Form"], env=env, capture_output=True, text=True).stderr

    assert "set DISPLAY" in says()
    assert "Wayland" in says(WAYLAND_DISPLAY="wayland-0")
    with Desktop(bus=False, window_manager=False) as desktop:
        ask(desktop, "Form")
        assert "accessibility is off" in says(**desktop.env)
