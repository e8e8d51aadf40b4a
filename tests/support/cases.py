"""Teaching and running one of the small pages in apps/pages."""

import json

import pytest
from apps.cases import Cases

from .relay import serving


class Case:
    def __init__(self, user, app):
        self.user, self.app, self.task, self.shown = user, app, None, []

    def teach(self, page, show, *params):
        """`show` ends with the input that saves."""

        def until_saved(tab):
            with tab.expect_response("**/save"):
                show(tab)

        self.task = self.user.teach(self.app.url(page), until_saved, self.app.store.source, params)
        self.shown = self.app.entries()

    def steps(self):
        program = json.loads((self.task.bundle / "workflow.json").read_text())
        return [step["action"] for step in program["steps"]]

    def start(self, **params):
        return self.user.run(self.task, params)

    def saves(self, **params):
        """Runs the task, and returns the rows that it added."""
        before = len(self.app.entries())
        self.start(**params).ends("VERIFIED")
        return self.app.entries()[before:]

    def stops(self, **params):
        """Checks that the run writes nothing, and returns what it said."""
        before, run = self.app.store.dump(), self.start(**params)
        run.ends("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
        assert self.app.store.dump() == before
        return run.process.finish().output


@pytest.fixture
def case(user, tmp_path):
    with serving(Cases(tmp_path / "cases.db")) as app:
        yield Case(user, app)


def note(page, text="First note"):
    page.locator("[name=note]").click()
    page.keyboard.type(text)


def note_and_save(page):
    note(page)
    page.click("#save")
