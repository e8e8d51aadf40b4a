"""`openadapt_flow.authoring` on a Playwright page."""

import pytest
from openadapt_flow.authoring import AuthoringError, open_session
from openadapt_flow.backends.playwright_backend import PlaywrightBackend
from support import guarding
from support.clinic import CLAIM, SHOWN, row
from support.user import Task


@pytest.fixture
def backend(user, clinic, monkeypatch):
    guarding.move_in(user, monkeypatch)
    backend, close = PlaywrightBackend.launch(clinic.url)
    yield backend
    close()


def test_a_session_leads_to_a_verified_run(user, clinic, backend):
    session = open_session(backend, user.cwd / "out", backend_kind="web", verify=clinic.source)

    def node(value):
        (found,) = [one["node_id"] for one in session.observe()["tree"] if value in one.values()]
        return found

    session.start_record()
    session.stop_record()
    session.start_record()
    session.type_text(SHOWN["member"], "member", node_id=node("member"))
    search = node("search")
    session.click(node_id=search)
    session.click(node_id=node("row_shows_member"))
    with pytest.raises(AuthoringError) as stale:
        session.click(node_id=search)
    assert stale.value.code == "stale_node"
    session.type_text(SHOWN["amount"], "amount", node_id=node("amount"))
    session.pause_for_input(param="note", node_id=node("note"))
    backend.page.fill("#note", SHOWN["note"])
    assert session.continue_input() == {"recorded": True, "param": "note"}
    session.click(node_id=node("save"))
    task = Task(session.stop_record(), user.cwd / "bundle")
    assert session.compile(task.bundle)["status"] == "needs_human_admit"
    assert "not admitted" in user.run(task, CLAIM).is_refused()

    assert session.admit("ok")["status"] == "accepted"
    assert user.run(task, CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]
