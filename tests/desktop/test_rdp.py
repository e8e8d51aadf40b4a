"""A Qt and a GTK app through a real RDP session, of which the product sees only the client's window."""

import signal
from contextlib import contextmanager

import pytest
from remote import MODELS, TITLE, Session
from remote_apps import Accounts, ClosedAccounts, Members
from sitting import teach

pytestmark = pytest.mark.desktop


class Office:
    """An app that has just been started in a session, and someone who runs its task."""

    def __init__(self, session, app, task, user):
        self.session, self.app, self.task, self.user = session, app, task, user

    def run(self, *flags, params=None, **options):
        return self.user.run(self.task, params or self.app.asked, *flags, **options)

    def at_the_save(self):
        """A run that has filled the form and waits for a yes."""
        run = self.run(gated=True, terminal=True)
        run.process.question()
        return run

    def stops(self, run, saying):
        run.ends("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")
        assert saying in run.process.finish().output
        assert self.app.saved() == []


@pytest.fixture(scope="module")
def opened(new_user, tmp_path_factory):
    """Each app's task is shown once, in a session of its own."""
    taught = {}

    @contextmanager
    def opened(kind, session):
        if kind not in taught:
            app = kind(tmp_path_factory.mktemp("rdp"))
            taught[kind] = app, shown(app)
        app, task = taught[kind]
        app.start(session)
        with new_user(**session.env, **MODELS) as user:
            yield Office(session, app, task, user)
            session.picture().save(user.root / "last.png")

    def shown(app):
        def show():
            session.rest()
            app.show(session)
            session.until(app.saved, "the save")

        with Session() as session, new_user(**session.env, **MODELS) as teacher:
            app.start(session)
            flags = ["--backend", "rdp", "--rdp-window-title", TITLE, "--verify", app.source]
            task = teach(teacher, flags, show, app.shown)
        assert app.saved() == [app.shown]
        return task

    return opened


@pytest.fixture(params=[100, 125, 150])
def session(request):
    """One for each test, since a session's clipboard can stop working for good."""
    with Session(scale=request.param / 100) as session:
        yield session


@pytest.fixture(params=[Members, Accounts])
def office(request, opened, session):
    with opened(request.param, session) as office:
        yield office


def test_new_values_for_a_record_beside_its_look_alike_are_verified(office):
    office.run().ends("VERIFIED")
    assert office.app.saved() == [office.app.asked]


def test_a_look_alike_record_is_not_taken(office):
    office.stops(office.run(params=office.app.look_alike), "no row shows exactly")


def test_a_second_matching_window_stops_the_run(office, session):
    # The server takes one client, so another program stands in for the second.
    session.start("zenity", "--info", "--name", "xfreerdp", "--class", "xfreerdp", "--title", TITLE)
    session.until(lambda: len(session.windows(TITLE)) == 2, "a second window")
    office.stops(office.run(), "2 windows")


def test_a_stolen_focus_stops_the_save(office, session):
    run = office.at_the_save()
    session.start("zenity", "--entry", "--title", "Chat")
    thief = session.window("Chat")
    session.xdotool("windowmove", thief, 2000, 800)
    session.focus(thief)
    run.process.press("y\n")
    office.stops(run, "focus")


def test_an_unknown_dialog_stops_the_save(office, session):
    run = office.at_the_save()
    session.start_app("zenity", "--question", "--title", "Notice", "--text", "This record is in use.")
    session.await_window("Notice")
    run.process.press("y\n")
    office.stops(run, "dialog")


def test_a_check_box_is_ticked(opened):
    with Session() as session, opened(ClosedAccounts, session) as office:
        office.run().ends("VERIFIED")
        assert office.app.closed() == [office.app.asked["account"]]


def test_citrix_is_the_same_backend_and_a_deploy_file_may_name_the_models(opened):
    with Session() as session, opened(Accounts, session) as office:
        config = office.user.cwd / "deploy.yaml"
        models = office.user.env.pop("OPENADAPT_FLOW_OCR_MODELS")
        config.write_text(
            (office.task.bundle / "deploy.yaml").read_text() + f"runtime:\n  ocr_models: {models}\n"
        )
        office.run("--backend", "citrix", "--config", config).ends("VERIFIED")
        assert office.app.saved() == [office.app.asked]


def test_a_frozen_session_does_not_pass_for_a_live_one(opened):
    with Session() as session, opened(Members, session) as office:
        run = office.at_the_save()
        session.server.send_signal(signal.SIGSTOP)
        run.process.press("y\n")
        run.process.finish()
        # Whatever was sent meanwhile arrives now.
        session.server.send_signal(signal.SIGCONT)
        session.rest()
        office.stops(run, "does not answer")


def test_without_a_clipboard_no_identifier_is_confirmed(opened):
    with Session(clipboard=False) as session, opened(Members, session) as office:
        office.stops(office.run(), "K-3307_unconfirmed")
