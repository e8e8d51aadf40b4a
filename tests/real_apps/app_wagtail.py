"""Wagtail: publishing a notice, with a date picker, rich text, and drafts that save by themselves."""

import html
import re
import subprocess

from support.real_app import RealApp
from support.store import Store
from support.waiting import DEADLINE_S

PASSWORD = "test-pass-123"
# What the editor keeps for itself, and what it derives from a page.
BOOKKEEPING = re.compile(
    "django_session|auth_user$|sqlite_sequence|wagtailadmin_|wagtailsearch_|wagtailusers_"
    "|wagtailcore_(revision|pagelogentry|pagesubscription)"
)


def notice(title, day, body):
    return {"title": title, "day": day, "body": body}


class App(RealApp):
    name = "wagtail"
    start_path = "/admin/pages/3/"
    env = {"OPENADAPT_FLOW_SECRET_PASSWORD": PASSWORD}
    shown = notice("Notice 101", "2026-03-17", "Lifts are closed")
    cases = {
        "new_values": notice("Notice 101", "2026-11-02", "Lifts are open again"),
        "another_record": notice("Notice 107", "2027-01-31", "Fire drill at noon"),
        "row_above": notice("Notice 107", "2026-04-05", "Fire drill is off"),
        "viewport": notice("Canteen hours", "2025-12-24", "Open until three"),
        "non_ascii": notice("Notice 101", "2026-06-30", "Zoë <b>&</b> 李雷 🙂"),
        "missing": notice("Notice 10", "2026-07-01", "For nobody"),
    }

    def __init__(self, folder, port):
        super().__init__(folder, port)
        self.store = Store(folder / "db.sqlite3")

    def verify(self):
        return self.store.source

    def params(self):
        return [f"title={self.shown['title']}", "day", f"body={self.shown['body']}"]

    def show(self, page):
        page.locator("#id_username").press_sequentially("admin")
        page.locator("#id_password").press_sequentially(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name=self.shown["title"], exact=True).click()
        page.click("#id_day")
        # Wagtail takes what the form holds in its first two seconds as unchanged, and would save no draft.
        page.wait_for_timeout(3000)
        page.keyboard.type(self.shown["day"])
        page.click(".public-DraftEditor-content", position={"x": 400, "y": 10})
        with page.expect_response(lambda reply: reply.request.method == "POST" and "/edit/" in reply.url):
            page.keyboard.type(self.shown["body"], delay=20)
        page.locator("footer").get_by_role("button", name="More actions").click()
        page.get_by_role("button", name="Publish").click()
        page.get_by_text("has been published").wait_for()

    def insert_above(self):
        script = (
            "from home.models import HomePage, Notice;"
            "HomePage.objects.get().add_child(instance=Notice(title='Notice 1070')).save_revision().publish()"
        )
        command = [self.folder / "venv/bin/python", "manage.py", "shell", "-c", script]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, timeout=DEADLINE_S)

    def stored(self):
        tables = {name: rows for name, rows in self.store.dump().items() if not BOOKKEEPING.match(name)}
        pages = {row[0]: row for row in tables.pop("wagtailcore_page")}
        del tables["home_notice"]
        notices = self.store.sql(
            "SELECT id, title, day, body, has_unpublished_changes FROM home_notice"
            " JOIN wagtailcore_page ON id = page_ptr_id"
        )
        for key, title, day, body, has_a_draft in notices:
            revisions = self.store.sql("SELECT * FROM wagtailcore_revision WHERE object_id = ?", str(key))
            text = html.unescape(re.sub("<[^>]*>", "", body))
            tables[title] = ((day, text, has_a_draft), pages.pop(key), revisions)
        return tables | {"other pages": pages}

    def assert_saved(self, before, after, values):
        assert after[values["title"]][0] == (values["day"], values["body"], 0)
        assert {name for name in after if after[name] != before[name]} == {values["title"]}
