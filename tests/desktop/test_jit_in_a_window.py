"""`jit` around a scripted agent in HomeBank, behind the relay. The app's file judges."""

import re

import pytest
from homebank import SHOWN, TITLE
from openadapt_flow import jit
from openadapt_flow.jit import authority
from sitting import DRIVER
from support import first_run, guarding

pytestmark = pytest.mark.desktop

PROMPT = "Give account {account} the institution {institution} and the number {number}"
TASK = jit.TaskSignature("books.details", PROMPT, dict.fromkeys(SHOWN, str))
DIALOG = "Manage Accounts"


class Agent:
    """Points at what the window shows. Each act is a control's fields, and perhaps a text to type there."""

    dialect = "generic"

    def __init__(self, desktop, *acts):
        self.desktop, self.acts, self.notes = desktop, acts, []

    def run(self, _request, computer):
        corner = self.desktop.find(TITLE, tag="main")["box"]
        for wanted, *text in self.acts:
            box = self.desktop.find(TITLE, **wanted)["box"]
            x, y = (box[at] - corner[at] + box[side] // 2 for at, side in (("x", "width"), ("y", "height")))
            for action in [{"kind": "click", "x": x, "y": y}, *({"kind": "type", "text": it} for it in text)]:
                self.notes += computer.execute(action).notes


def button(name):
    return ({"tag": "button", "name": name},)


def row(account):
    return ({"says": account},)


def entry(name):
    return {"tag": "input", "label": f"{name.title()}:"}, SHOWN[name]


@pytest.fixture
def cached(user, books, monkeypatch):
    guarding.move_in(user, monkeypatch)
    for name, value in DRIVER.items():
        monkeypatch.setenv(name, value)
    app = jit.SurfaceApp({"kind": "linux", "linux_app": "homebank", "agent_url": books.url})
    usual = {"task": TASK, "app": app, "verifier": books.source, "cache_dir": user.cwd}
    return lambda agent: jit.compile_agent(agent, on_screen=["{account}"], **usual)


def test_the_first_run_saves_once_and_its_program_answers_the_next_call(user, desktop, books, cached):
    too_soon, again = button("Close"), button("Save")
    acts = [button("Account"), row("K-2041"), entry("institution"), too_soon, entry("number")]
    agent = Agent(desktop, *acts, button("Close"), button("Save"), again)
    task = cached(agent)
    first = task.run(**SHOWN)
    assert first.status == "needs_human_admit", (first.detail, agent.notes)
    assert re.search("number was not entered.*That was the save.*one save only", " ".join(agent.notes))
    assert books.details() == {"K-2041": (SHOWN["institution"], SHOWN["number"])}

    key = authority.load_encrypted_key(first_run.registered(user, "admitter_key", "ci"))
    ci = authority.principal_from_key(key, user.home / ".openadapt/jit")
    task.confirm_params(principal_id=ci, accept_params=list(SHOWN))
    canary = task.canary(principal_id=ci, account="K-33070", institution="Canary", number="1")
    assert canary.verified, canary
    assert task.admit_with_key(ci)["outcome"] == "admitted"
    hit = task.run(account="K-3307", institution="Quay Mutual", number="0071")
    assert (hit.status, hit.agent_called) == ("VERIFIED", False), hit
    assert books.details()["K-3307"] == ("Quay Mutual", "0071")


def test_nothing_is_entered_for_a_look_alike(desktop, books, cached):
    acts = [button("Account"), row("K-33070"), entry("institution"), entry("number"), button("Close")]
    first = cached(Agent(desktop, *acts, button("Save"))).run(**SHOWN | {"account": "K-3307"})
    assert first.status == "scope_refused", first.detail
    assert "K-33070" in first.detail
    desktop.gone(DIALOG)
    desktop.focus(desktop.window(TITLE))
    desktop.press("ctrl+s")
    desktop.gone(r"^\*books")
    assert books.details() == {}
