"""Showing tasks on the office app. Each is taught once for a module."""

import json

import pytest
from apps.office import Office

from .relay import Relay, serving

SHOWN = {"member": "K-2041", "amount": "18.75", "note": "Annual check-up"}
ENTRY = {"member": "K-3307", "amount": "20.50", "note": "Knee brace"}
CLAIM = ("K-3307", 20.5, "Knee brace", "open")


def open_member(page, number="K-2041"):
    fill(page, member=number)
    page.click("#find")
    page.click(".open")


def fill(page, **fields):
    for name, text in fields.items():
        page.click(f"#{name}")
        page.keyboard.press("Control+a")
        page.keyboard.type(text)


def save(page, button, **fields):
    fill(page, **fields)
    page.evaluate("document.querySelector('main').id = 'unsaved'")
    page.click(button)
    page.wait_for_selector("main:not(#unsaved)")


def add_claim(page):
    open_member(page)
    save(page, "#add", amount="18.75", note="Annual check-up")


def save_ids(task):
    steps = json.loads((task.bundle / "workflow.json").read_text())["steps"]
    return [step["id"] for step in steps if step["risk"] == "irreversible"]


@pytest.fixture(scope="module", params=["form", pytest.param("fetch", marks=pytest.mark.web)])
def app(request, new_user, tmp_path_factory):
    """The app, with `teach(show, *params)`, and a relay in front of it."""
    folder, by_fetch = tmp_path_factory.mktemp("office"), request.param == "fetch"
    with serving(Office(folder / "office.db", by_fetch)) as app, serving(Relay(app.server_port)) as app.relay:
        taught = {}

        def teach(show, *params, given=None):
            if show not in taught:
                app.reset()
                if given:
                    app.store.sql(given)
                with new_user() as teacher:
                    taught[show] = teacher.teach(app.url, show, app.store.source, params)
            app.reset()
            return taught[show]

        app.teach = teach
        yield app
