"""`record` keeps up with a fast person, in a browser that it launches or attaches to."""

import shlex
import signal
import sys

import pytest
from support import browser
from support.clinic import CLAIM, LAST_SEEDED_CLAIM, SHOWN, add_claim, fill_claim, row, save
from support.user import param_flags
from support.waiting import wait_for


def assert_recording_works(user, clinic, recorder):
    done = recorder.finish()
    assert done.code == 0, done.output
    user.run(user.compile(), CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]


def test_a_launched_browser_ends_with_the_recording(user, clinic):
    user.env["OPENADAPT_FLOW_BROWSER"], endpoint = browser.with_debugging_port(user.root)
    recorder = user.start_recording(clinic.url, "--headless", "--verify", clinic.source, *param_flags(SHOWN))
    with browser.person(endpoint, clinic.url) as page:
        add_claim(page)
    recorder.child.send_signal(signal.SIGINT)
    recorder.finish()
    wait_for(lambda: not user.live_processes(), "the browser to end", deadline_s=30)
    del user.env["OPENADAPT_FLOW_BROWSER"]
    assert_recording_works(user, clinic, recorder)


@pytest.mark.parametrize("ending", ["sigterm", "tab closed", "row appears"])
def test_a_tab_that_is_already_open_is_adopted(user, clinic, ending):
    flags = ["--verify", clinic.source, *param_flags(SHOWN)]
    if ending == "row appears":
        query = f"SELECT max(id) <= {LAST_SEEDED_CLAIM} FROM claims"
        script = (
            "import sqlite3, sys; sys.exit(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone()[0])"
        )
        flags += ["--until-cmd", shlex.join([sys.executable, "-c", script, str(clinic.path), query])]
    with browser.chromium(clinic.url) as endpoint:
        recorder = user.start_recording(clinic.url, "--browser-cdp-endpoint", endpoint, *flags)
        with browser.person(endpoint, clinic.url) as page:
            add_claim(page)
            if ending == "tab closed":
                page.close()
        if ending == "sigterm":
            recorder.child.terminate()
        recorder.finish()
        assert len(browser.tabs(endpoint)) == (0 if ending == "tab closed" else 1)
    assert_recording_works(user, clinic, recorder)


def test_keys_corrections_pasted_text_selects_and_checkboxes(user, clinic):
    def show(page):
        keys = page.keyboard
        page.click("#member")
        keys.type("K-2049")
        keys.press("Backspace")
        keys.type("1\n")
        page.click("a.open")
        page.click("#amount")
        keys.type("42.50")
        for key in ("Tab", "L", "Tab"):  # "L" picks "Lab work" in the select.
            keys.press(key)
        keys.insert_text("Pasted from\nan e-mail")
        page.click("#urgent")
        save(page)

    task = user.teach(clinic.url, show, clinic.source, [*SHOWN, "kind", "urgent"])
    user.run(task, CLAIM | {"kind": "Pharmacy", "urgent": "false"}).ends("VERIFIED")
    user.run(task, CLAIM | {"kind": "Office visit", "urgent": "true"}).ends("VERIFIED")
    assert clinic.new_claims("number, note, kind, urgent") == [
        ("K-2041", "Pasted from\nan e-mail", "lab", 1),
        ("K-3307", CLAIM["note"], "pharmacy", 0),
        ("K-3307", CLAIM["note"], "visit", 1),
    ]


def test_a_save_by_the_enter_key_and_fixed_choices(user, clinic):
    def show(page):
        fill_claim(page)
        page.select_option("#kind", "lab")
        page.check("#urgent")
        page.press("#amount", "Enter")
        page.get_by_text("Saved", exact=True).wait_for()

    user.run(user.teach(clinic.url, show, clinic.source, SHOWN), CLAIM).ends("VERIFIED")
    assert clinic.new_claims("number, kind, urgent") == [("K-2041", "lab", 1), ("K-3307", "lab", 1)]


def test_a_named_value_that_is_chosen_from_a_list_is_a_parameter(user, clinic):
    def show(page):
        fill_claim(page)
        page.press("#kind", "ArrowDown")
        save(page)

    task = user.teach(clinic.url, show, clinic.source, [*SHOWN, "service=Lab work"])
    user.run(task, CLAIM | {"service": "Pharmacy"}).ends("VERIFIED")
    assert clinic.new_claims("kind") == [("lab",), ("pharmacy",)]
