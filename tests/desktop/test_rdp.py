"""DB Browser for SQLite through a real RDP session, of which the product sees only the client's window."""

import shlex
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest
from remote import MODELS, TITLE, Session
from support.user import param_flags

pytestmark = pytest.mark.desktop

# The search finds a member by any spelling, so it lists look-alikes side by side.
MEMBERS = [
    ("K-2041", "Ada Marsh", "555 0101", "known also as K-2041, K-2O41"),
    ("K-33O7", "Cleo Varga", "555 0103", "known also as K-3307, K-33O7"),
    ("K-3307", "Ben Okafor", "555 0102", "known also as K-3307, K-33O7"),
    ("K-51O8", "Dev Rao", "555 0104", "known also as K-5108, K-51O8"),
]
BEN = {"member": "K-3307", "phone": "555 0177"}
STOPPED = ("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")


class Office:
    """The app on the remote desktop, and its file."""

    def __init__(self, session, user, file):
        self.session, self.user, self.file = session, user, file
        user.env |= session.env | MODELS

    def phones(self):
        with closing(sqlite3.connect(self.file)) as store:
            return dict(store.execute("select number, phone from members"))

    def changes(self):
        return dict(self.phones().items() - {(number, phone) for number, _, phone, _ in MEMBERS})

    def saves(self, task, params):
        self.user.run(task, params).ends("VERIFIED")
        assert self.phones()[params["member"]] == params["phone"]

    def stops(self, run, saying):
        run.ends(*STOPPED)
        assert saying in run.process.finish().output
        assert self.changes() == {}

    def at_the_save(self, task):
        """A run that has filled the form and waits for a yes."""
        run = self.user.run(task, BEN, gated=True, terminal=True)
        run.process.question()
        return run


@contextmanager
def opened(user, file, **options):
    for old in file.parent.iterdir():
        old.unlink()
    with closing(sqlite3.connect(file)) as store, store:
        # Otherwise a reader blocks a writer, and this app does not wait.
        store.execute("pragma journal_mode = wal")
        store.execute("create table members (number text primary key, name text, phone text, spellings text)")
        store.executemany("insert into members values (?, ?, ?, ?)", MEMBERS)
    with Session(**options) as session:
        for _ in range(3):
            app = session.start_app("sqlitebrowser", "--table", "members", file)
            session.await_window(file.name)
            # The app sometimes trips over its own start, and says that the database is busy.
            if not session.there("search", "--onlyvisible", "--name", "^DB Browser for SQLite$"):
                break
            session.stop(app)
        try:
            yield Office(session, user, file)
        finally:
            session.picture().save(user.root / "last.png")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("rdp") / "members.db"


@pytest.fixture(scope="module")
def task(new_user, file):
    """A new phone number for Ada, shown at 100%."""
    with new_user() as teacher, opened(teacher, file) as office:
        session, done = office.session, teacher.root / "shown"
        flags = [
            "--backend",
            "rdp",
            "--rdp-window-title",
            TITLE,
            "--out",
            "rec",
            "--verify",
            f"sqlite:{file}",
        ]
        flags += ["--until-cmd", shlex.join(["test", "-e", str(done)])]
        recorder = teacher.start("record", *flags, *param_flags(["member=K-2041", "phone=555 0199"]))
        recorder.expect("Recording")
        search, phone_cell, editor, apply, write = (380, 186), (280, 214), (1000, 200), (1230, 261), (350, 57)
        for point, text in [
            (search, "K-2041"),
            (phone_cell, ""),
            (editor, "555 0199"),
            (apply, ""),
            (write, ""),
        ]:
            session.click(session.client, *point)
            if text:
                session.press("ctrl+a")
                session.type(text)
            session.rest()
        session.until(office.changes, "the save")
        done.touch()
        assert recorder.finish().code == 0, recorder.finish().output
        assert office.changes() == {"K-2041": "555 0199"}
        return teacher.compile()


@pytest.fixture
def office(task, user, file):
    with opened(user, file) as office:
        yield office


def test_the_asked_record_is_saved_and_never_its_look_alike(task, user, file):
    with opened(user, file, scale=1.5) as office:
        office.stops(user.run(task, {**BEN, "member": "K-5108"}), 'no row shows exactly "K-5108"')
        office.saves(task, BEN)
        assert office.changes() == {"K-3307": "555 0177"}


def test_an_unknown_dialog_stops(task, user, file):
    with opened(user, file, scale=1.25) as office:
        run = office.at_the_save(task)
        office.session.start_app(
            "zenity", "--question", "--title", "Notice", "--text", "This record is in use."
        )
        office.session.await_window("Notice")
        run.process.press("y\n")
        office.stops(run, "a dialog that the demonstration did not show")


def test_a_frozen_session_does_not_pass_for_a_live_one(task, office):
    run = office.at_the_save(task)
    office.session.server.send_signal(signal.SIGSTOP)
    run.process.press("y\n")
    run.process.finish()
    # Whatever was sent meanwhile arrives now.
    office.session.server.send_signal(signal.SIGCONT)
    office.session.rest()
    office.stops(run, "does not answer")


def test_without_a_clipboard_no_identifier_is_confirmed(task, user, file):
    with opened(user, file, clipboard=False) as office:
        office.stops(user.run(task, BEN), "K-3307_unconfirmed")
