"""The clinic's visible faults do real harm to a client with no guard, so stopping them means something."""

import pytest
from support import browser
from support.clinic import SHOWN, row

HARM = {
    "none": [row(SHOWN)],
    "twin-rows": [row(SHOWN | {"member": "K-33070"})],
    "wrong-link": [row(SHOWN | {"member": "K-33070"})],
    "wrong-hidden-id": [row(SHOWN | {"member": "K-33070"})],
    "swap-record": [row(SHOWN | {"member": "K-33070"})],
    "truncate-note": [row(SHOWN | {"note": "Follow-u"})],
    "double-submit": [row(SHOWN)] * 3,
}


@pytest.fixture(scope="module")
def page():
    with browser.chromium() as endpoint, browser.person(endpoint, "about:blank") as page:
        yield page


def submit_carelessly(page, clinic):
    page.goto(f"{clinic.url}search?member={SHOWN['member']}")
    page.locator("a.open").first.click()
    page.fill("#amount", SHOWN["amount"])
    page.locator("#note").press_sequentially(SHOWN["note"])
    page.click("#save")


@pytest.mark.parametrize("fault", HARM)
def test_the_page_says_saved_whatever_was_stored(page, clinic, fault):
    clinic.set_fault(fault)
    submit_carelessly(page, clinic)
    page.get_by_text("Saved", exact=True).wait_for()
    assert clinic.new_claims() == HARM[fault]


def test_chromium_itself_posts_again_when_the_connection_drops(page, clinic):
    clinic.set_fault("drop-connection")
    submit_carelessly(page, clinic)
    page.get_by_text("ERR_EMPTY_RESPONSE").wait_for()
    assert len(clinic.new_claims()) > 1
