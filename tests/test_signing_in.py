"""Saved sessions, and signing in again when one has ended."""

import shlex

import pytest
from apps.members_only import PASSWORD, MembersOnly
from support import browser
from support.relay import serving

pytestmark = [pytest.mark.web, pytest.mark.xdist_group("signing-in")]

SECRET = {"OPENADAPT_FLOW_SECRET_PASSWORD": PASSWORD}
SHOWN = {"member": "K-2041", "note": "First call"}
ENTRY = {"member": "K-3307", "note": "Second call"}
SESSION = ("--session", "session.json")


def sign_in(page):
    page.click("[name=user]")
    page.keyboard.type("clerk")
    page.click("[name=password]")
    page.keyboard.type(PASSWORD)
    page.click("#enter")
    page.wait_for_selector("#find")


def add_note(page):
    page.click("[name=member]")
    page.keyboard.type(SHOWN["member"])
    page.click("#find")
    page.click("[name=note]")
    page.keyboard.type(SHOWN["note"])
    page.click("#save")
    page.get_by_text("Saved").wait_for()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(MembersOnly(tmp_path_factory.mktemp("app") / "app.db", needs_token=True)) as app:
        yield app


@pytest.fixture(scope="module")
def with_sign_in(server, new_user):
    with new_user() as teacher:
        return teacher.teach(
            server.url, lambda page: (sign_in(page), add_note(page)), server.store.source, SHOWN
        )


@pytest.fixture(scope="module")
def sign_in_program(server, new_user):
    with new_user() as teacher:
        teacher.record(server.url, sign_in)
        return ("--sign-in", teacher.compile().bundle)


@pytest.fixture(scope="module")
def bare_task(server, new_user, tmp_path_factory):
    """Shown after `sign-in`, so the program holds no password step. Both browsers are launched."""
    stand_in, endpoint = browser.with_debugging_port(tmp_path_factory.mktemp("b"))
    with new_user(OPENADAPT_FLOW_BROWSER=stand_in) as teacher:
        flags = ("--url", server.url, "--headless", *SESSION)
        checked = ("--verify", server.store.source, "--param", "member", "--param", "note", "--out", "rec")
        for verb, more, show in [("sign-in", (), sign_in), ("record", checked, add_note)]:
            done = teacher.root / verb
            process = teacher.start(verb, *flags, *more, "--until-cmd", shlex.join(["test", "-e", str(done)]))
            process.expect(server.url)
            with browser.person(endpoint, server.url) as page:
                show(page)
                done.touch()
                ended = process.finish()
            assert ended.code == 0, ended.output
        task = teacher.compile()
        assert teacher.run(task, ENTRY, *SESSION).ends("VERIFIED")
        return task


@pytest.fixture
def app(server, with_sign_in, sign_in_program, bare_task):
    server.store.sql("DELETE FROM notes")
    server.sessions.clear()
    server.tries, server.expires_at = 0, None
    return server


@pytest.fixture
def clerk(new_user):
    with new_user(**SECRET) as user:
        yield user


@pytest.fixture(params=["in the task", "apart"])
def task_and_flags(request, with_sign_in, bare_task, sign_in_program):
    return (with_sign_in, ()) if request.param == "in the task" else (bare_task, sign_in_program)


def outcome(user, task, *flags, note=ENTRY["note"]):
    return user.run(task, {**ENTRY, "note": note}, *flags).report()["transaction_outcome"]


def test_one_sign_in_serves_until_the_session_ends(app, clerk, task_and_flags):
    task, flags = task_and_flags
    assert [outcome(clerk, task, *SESSION, *flags, note=note) for note in "ab"] == ["VERIFIED"] * 2
    assert app.tries == 1
    (token,) = app.sessions
    files = [path for path in clerk.root.rglob("*") if path.is_file()]
    assert not [path for path in files if token.encode() in path.read_bytes()]
    app.sessions.clear()
    assert outcome(clerk, task, *SESSION, *flags, note="c") == "VERIFIED"
    assert (app.tries, app.notes()) == (2, [("K-3307", note) for note in "abc"])


def test_a_session_that_ends_on_the_way_is_renewed(app, clerk, task_and_flags):
    task, flags = task_and_flags
    assert outcome(clerk, task, *SESSION, *flags, note="a") == "VERIFIED"
    app.expires_at = "/member"
    assert outcome(clerk, task, *SESSION, *flags, note="b") == "VERIFIED"
    assert (app.tries, app.notes()) == (2, [("K-3307", "a"), ("K-3307", "b")])


def test_a_save_that_met_an_ended_session_is_not_tried_again(app, clerk, task_and_flags):
    task, flags = task_and_flags
    app.expires_at = "/save"
    assert outcome(clerk, task, *flags) == "RECONCILIATION_REQUIRED"
    assert (app.tries, app.notes()) == (1, [])


def test_a_wrong_password_is_tried_once(app, new_user, task_and_flags):
    task, flags = task_and_flags
    with new_user(OPENADAPT_FLOW_SECRET_PASSWORD="not-the-one") as user:
        report = user.run(task, ENTRY, *flags).ends("HALTED_BEFORE_EFFECT")
    assert (app.tries, app.notes()) == (1, [])
    assert "still asks for a password" in report["summary"]


def test_with_no_way_to_sign_in_the_stop_says_why(app, clerk, bare_task):
    report = clerk.run(bare_task, ENTRY).ends("HALTED_BEFORE_EFFECT")
    assert app.notes() == []
    assert "session may have ended" in report["summary"]


def test_refusals(app, clerk, new_user, with_sign_in, bare_task):
    def refusal(user, task, *flags):
        return user.run(task, ENTRY, *flags).is_refused()

    assert "no session at" in refusal(clerk, bare_task, *SESSION)
    assert "record only the sign-in" in refusal(clerk, bare_task, "--sign-in", with_sign_in.bundle)
    (clerk.cwd / "other.json").write_text('{"mine": 1}')
    assert "not a saved session" in refusal(clerk, with_sign_in, "--session", "other.json")
    assert (app.notes(), (clerk.cwd / "other.json").read_text()) == ([], '{"mine": 1}')
    assert outcome(clerk, with_sign_in, *SESSION) == "VERIFIED"
    with new_user(**SECRET) as stranger:
        assert "another key" in refusal(stranger, with_sign_in, "--session", clerk.cwd / "session.json")


def test_a_probe_signs_in_and_adds_nothing(server, with_sign_in, new_user):
    before = server.store.dump()
    with new_user(**SECRET) as user:
        said = user.succeeds("probe", with_sign_in.bundle, "--param", f"member={ENTRY['member']}")
    assert ("PROBE PASSED" in said, PASSWORD in said) == (True, False)
    assert server.store.dump() == before
