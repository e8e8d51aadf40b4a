"""Two apps on a remote desktop. Each is shown at 100%, and `saved` reads its own file."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

from homebank import HomeBank


class Members:
    """DB Browser for SQLite. A member is searched for by number, and gets a new phone number."""

    # The search finds a member by any spelling, so it lists look-alikes side by side.
    rows = (
        ("K-2041", "Ada Marsh", "555 0101", "known also as K-2041, K-2O41"),
        ("K-33O7", "Cleo Varga", "555 0103", "known also as K-3307, K-33O7"),
        ("K-3307", "Ben Okafor", "555 0102", "known also as K-3307, K-33O7"),
        ("K-51O8", "Dev Rao", "555 0104", "known also as K-5108, K-51O8"),
    )

    def __init__(self, folder):
        self.file = folder / "members.db"
        self.source = f"sqlite:{self.file}"
        self.shown = {"member": "K-2041", "phone": "555 0199"}
        self.asked = {"member": "K-3307", "phone": "555 0177"}
        self.look_alike = self.asked | {"member": "K-5108"}

    def start(self, session):
        for old in self.file.parent.iterdir():
            old.unlink()
        with closing(sqlite3.connect(self.file)) as store, store:
            store.execute(
                "create table members (number text primary key, name text, phone text, spellings text)"
            )
            store.executemany("insert into members values (?, ?, ?, ?)", self.rows)
        for _ in range(3):
            app = session.start_app("sqlitebrowser", "--table", "members", self.file)
            session.await_window(self.file.name)
            # The app sometimes trips over its own start, and says that the database is busy.
            if not session.there("search", "--onlyvisible", "--name", "^DB Browser for SQLite$"):
                break
            session.stop(app)

    def show(self, session):
        search, phone_cell, editor, apply, write = (380, 186), (280, 214), (1000, 200), (1230, 261), (350, 57)
        session.show(
            (*search, self.shown["member"]), phone_cell, (*editor, self.shown["phone"]), apply, write
        )

    def saved(self):
        with closing(sqlite3.connect(self.file)) as store:
            phones = set(store.execute("select number, phone from members"))
        changed = phones - {(number, phone) for number, _, phone, _ in self.rows}
        return [{"member": number, "phone": phone} for number, phone in changed]


class Accounts:
    """HomeBank. An icon opens a dialog, where an account is picked from a list by its holder's name."""

    also = ()

    def __init__(self, folder):
        self.books = HomeBank(None, folder)
        self.source = self.books.source
        self.shown = {"account": "Ada Marsh", "institution": "Harbour Savings", "number": "NL-4471"}
        self.asked = {"account": "Ben Okafor", "institution": "Quay Mutual", "number": "0071-X"}
        self.look_alike = self.asked | {"account": "Dev Rao"}

    def start(self, session):
        self.books.seed(["Ben Okafar", "Ada Marsh", "Ben Okafor", "Dev Roa"])
        session.start_app("homebank", self.books.file)
        session.await_window("HomeBank")

    def show(self, session):
        icon, ada, institution, number, close = (203, 63), (430, 174), (780, 261), (780, 301), (868, 618)
        session.show(icon)
        session.await_window("Manage Accounts")
        session.show(ada, (*institution, self.shown["institution"]), (*number, self.shown["number"]))
        session.show(*self.also, close)
        session.press("ctrl+s")

    def saved(self):
        details = self.books.details().items()
        return [{"account": name, "institution": bank, "number": number} for name, (bank, number) in details]


class ClosedAccounts(Accounts):
    """The account also gets a tick at "this account was closed"."""

    also = ((690, 414),)

    def closed(self):
        accounts = ElementTree.parse(self.books.file).iter("account")
        closed = 2
        return [one.get("name") for one in accounts if int(one.get("flags", 0)) & closed]
