"""DB Browser for SQLite, a Qt app whose grid edits a database. The task changes a member's phone number."""

import sqlite3
import time
from contextlib import closing

from support.waiting import wait_for

TITLE = "clinic.db"
MEMBERS = ["K-2041", "K-33070", "K-3307-B", "K-3307"]
SHOWN = {"member": "K-2041", "phone": "020 7946 0018"}
ASKED = {"member": "K-3307", "phone": "+44 (0)20 7946 0958 Zoë"}


class DbBrowser:
    asked = ASKED

    def __init__(self, desktop, folder):
        self.desktop = desktop
        self.file = folder / TITLE
        self.flags = ["--backend", "linux", "--window", "sqlitebrowser", "--verify", f"sqlite:{self.file}"]
        self.apps = []

    def open(self, members=MEMBERS):
        """Starts afresh, with only these members."""
        self.close()
        for leftover in self.file.parent.glob(f"{TITLE}*"):
            leftover.unlink()
        self.seeded = {number: f"555-{key:04}" for key, number in enumerate(members, 101)}
        with closing(sqlite3.connect(self.file)) as store, store:
            store.execute("create table members(id integer primary key, number text, phone text)")
            store.executemany("insert into members(number, phone) values (?, ?)", self.seeded.items())
        self.open_another()
        self.desktop.find(TITLE, name="Browse Data")

    def open_another(self):
        self.apps.append(self.desktop.start("sqlitebrowser", "-o", "checkversion/enabled=false", self.file))

    def close(self):
        while self.apps:
            self.desktop.stop(self.apps.pop())
        self.desktop.gone(TITLE)

    def changes(self):
        with closing(sqlite3.connect(f"file:{self.file}?mode=ro", uri=True)) as store:
            phones = dict(store.execute("select number, phone from members"))
        assert phones.keys() == self.seeded.keys()
        return {number: phone for number, phone in phones.items() if phone != self.seeded[number]}

    def is_untouched(self):
        return not self.changes()

    def edit_in_the_pane(self, member, phone):
        """The app then holds the change, but has not written it."""
        desktop = self.desktop
        desktop.click_on(TITLE, name="Browse Data")
        desktop.click_on(TITLE, says=self.seeded[member])
        desktop.click_on(TITLE, tag="textarea")
        desktop.press("ctrl+a")
        desktop.type(phone)
        desktop.click_on(TITLE, name="Apply")

    def show_with_the_mouse(self):
        self.edit_in_the_pane(**SHOWN)
        self.desktop.click_on(TITLE, name="Write Changes")
        wait_for(self.changes, "the save")

    def show_with_keys(self):
        """In the cell itself, with no pause between the last keys."""
        desktop = self.desktop
        desktop.click_on(TITLE, name="Browse Data")
        desktop.click_on(TITLE, says=self.seeded[SHOWN["member"]])
        desktop.find(TITLE, tag="textarea", value=self.seeded[SHOWN["member"]])
        desktop.type(SHOWN["phone"])
        # A person looks at what they typed, and only the recorder can see a cell's editor.
        time.sleep(5)
        desktop.press("Return", "ctrl+s")
        wait_for(self.changes, "the save")
