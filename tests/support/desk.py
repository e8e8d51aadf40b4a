"""Teaching the front desk's one task, and running it on a desk that has changed."""

from contextlib import contextmanager

from apps.desk import Desk

from .relay import serving

NOTHING_WRITTEN = ("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")


def open_record(page, number):
    page.locator("tr, [role=row], #main div div:has(> h3)", has=_showing(page, number)).locator(".go").click()


def _showing(page, number):
    return page.locator(f'input[value="{number}"], :text-is("{number}")')


def fill_and_save(page, then=None):
    page.click("#amount")
    page.keyboard.type("18.75")
    page.click("#note")
    page.keyboard.type("Annual check-up")
    page.click("#save")
    if then:
        then(page)
    page.wait_for_selector("[role=status]")


class Taught:
    def __init__(self, desk, task):
        self.desk, self.task = desk, task

    def run(self, user, member, outcomes, changes=(), flags=(), **options):
        """Returns the report, and the claims that were added."""
        self.desk.changes, before = changes, len(self.desk.claims())
        values = {"member": member, "amount": "20.50", "note": f"Visit {before}"}
        report = user.run(self.task, values, *flags, **options).ends(*outcomes)
        return report, self.desk.claims()[before:]

    def saves(self, user, member, changes=(), *flags):
        note = f"Visit {len(self.desk.claims())}"
        report, added = self.run(user, member, ["VERIFIED"], changes, flags)
        assert added == [(member, "20.50", note)]
        return report

    def stops(self, user, member, changes=(), *flags):
        report, added = self.run(user, member, NOTHING_WRITTEN, changes, flags)
        assert added == []
        return report["stop"]["reason"]


@contextmanager
def taught(new_user, folder, show, member="K-2001", changes=(), **desk):
    with serving(Desk(folder / "desk.db", **desk)) as app:
        app.changes = changes
        with new_user() as teacher:
            task = teacher.teach(app.url, show, app.store.source, [f"member={member}", "amount", "note"])
        assert app.claims() == [(member, "18.75", "Annual check-up")]
        yield Taught(app, task)
