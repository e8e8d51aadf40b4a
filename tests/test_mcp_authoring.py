"""`serve --authoring`: an agent shows a task, a person helps and admits, and the app's database judges."""

import asyncio
import json
from pathlib import Path

import pytest
from apps.desk import Desk
from apps.members_only import PASSWORD, MembersOnly
from support import browser
from support.agent import Agent, Person
from support.clinic import CLAIM, SHOWN, row
from support.leaks import files_holding
from support.relay import serving
from support.user import Task

STALE = {"status": "error", "error": "stale_node"}


class Author(Agent):
    def __init__(self, user, url, *flags, **options):
        self.runs = user.cwd / "runs"
        super().__init__(user, "--authoring", "--url", url, "--runs-dir", self.runs, *flags, **options)

    def node(self, **wanted):
        tree = self.call("observe")["tree"]
        found = [node["node_id"] for node in tree if wanted.items() <= node.items()]
        assert len(found) == 1, (wanted, tree)
        return found[0]

    def click(self, **wanted):
        assert self.call("click", node_id=self.node(**wanted))["status"] == "ok"

    def enter(self, param, text):
        typed = self.call("type", node_id=self.node(automation_id=param), text=text, param=param)
        assert typed == {"status": "ok", "recorded": True, "param": param}

    def show_claim(self, claim):
        self.call("start_record")
        self.enter("member", claim["member"])
        self.click(automation_id="search")
        self.click(class_name="row_shows_member")
        self.enter("amount", claim["amount"])
        self.enter("note", claim["note"])
        self.click(automation_id="save")

    def compile(self):
        draft = self.call("compile")
        assert draft["status"] == "needs_human_admit"
        folder = self.runs / "authoring" / draft["workflow_id"]
        return Task(folder / "recording", folder / "bundle")


def read(path: Path):
    return json.loads(path.read_text())


@pytest.fixture
def members(user):
    with serving(MembersOnly(user.cwd / "notes.db")) as app:
        yield app


def test_a_draft_runs_only_after_the_persons_yes(user, clinic):
    person = Person()
    with Author(user, clinic.url, "--verify", clinic.source, person=person) as agent:
        first_page = agent.node(automation_id="search")
        assert agent.error("click", node_id=first_page)["code"] == "not_recording"
        assert agent.error("admit")["code"] == "not_compiled"
        agent.show_claim(SHOWN)
        for stale in (first_page, "n_00000001", "e1"):
            assert agent.call("click", node_id=stale) == STALE
            assert agent.call("type", node_id=stale, text="x") == STALE
        task = agent.compile()
        assert clinic.new_claims() == [row(SHOWN)]
        workflow = read(task.bundle / "workflow.json")
        assert workflow["origin"] == "agent_run"
        assert {step["actor"] for step in workflow["steps"]} == {"agent"}

        agent.error("admit", confirm="ok")
        for person.action, person.confirmed in (("decline", True), ("accept", False)):
            assert "did not confirm" in agent.error("admit")["error"]
        user.succeeds("compile", task.recording, "--out", "again", "--name", "again", "--accept-checks")
        for bundle, verb in ((task.bundle, "run"), (task.bundle, "replay"), (user.cwd / "again", "run")):
            refused = user.run(Task(task.recording, bundle), CLAIM, verb=verb).process.finish()
            assert (refused.code, "not admitted" in refused.output) == (2, True), refused.output

        person.confirmed = True
        assert agent.call("admit")["status"] == agent.call("admit")["status"] == "admitted"
        assert len(person.asked) == 3
        assert workflow["manifest"]["content_digest"] in person.asked[-1]

    told = "".join(agent.heard + person.asked)
    names = [name for (name,) in clinic.sql("SELECT name FROM patients")]
    assert [value for value in (*SHOWN.values(), *names, str(user.root)) if value in told] == []
    assert user.run(task, CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]
    assert user.live_processes() == []


def test_a_yes_is_for_the_draft_that_the_form_named(user, clinic):
    class Slow(Person):
        """While the form is open, the agent makes another draft."""

        async def __call__(self, context, form):
            if not self.asked:
                await asyncio.to_thread(agent.show_claim, CLAIM)
                await asyncio.to_thread(agent.compile)
            return await super().__call__(context, form)

    with Author(user, clinic.url, "--verify", clinic.source, person=Slow(), handshake="legacy") as agent:
        agent.show_claim(SHOWN)
        agent.compile()
        assert agent.error("admit")["code"] == "draft_changed"
    assert len(list(agent.runs.rglob("workflow.json"))) == 2
    assert list(agent.runs.rglob("admission.json")) == []


def test_a_person_signs_in_and_no_password_is_kept(new_user, user, members):
    source = f"sqlite:{user.cwd / 'notes.db'}"
    flags = ("--verify", source, "--allow-protected-export", "--browser-cdp-endpoint")
    with (
        browser.chromium() as endpoint,
        Author(user, members.url, *flags, endpoint, person=Person()) as agent,
        browser.person(endpoint, members.url) as page,
    ):
        agent.call("start_record")
        password = agent.node(control_type="password")
        agent.call("pause_for_input", node_id=password, param="login_secret", secret=True)
        assert agent.call("continue_input")["reason"] == "empty_secret_field"
        assert agent.error("click", node_id=password)["code"] == agent.error("compile")["code"] == "paused"
        page.fill("[name=user]", "clerk")
        page.fill("[name=password]", PASSWORD)
        assert agent.call("continue_input") == {"recorded": True, "param": "login_secret"}
        agent.click(name="Sign in")
        agent.enter("member", "K-2041")
        agent.click(name="Find")
        assert "# Member K-2041" in agent.call("observe")["protected"]["page"]

        # The person overwrites what the agent began, in the same field.
        agent.call("type", node_id=agent.node(name="Note"), text="A guess")
        agent.call("pause_for_input", param="note")
        page.fill("[name=note]", "First call")
        assert agent.call("continue_input") == {"recorded": True, "param": "note"}
        agent.click(name="Save")
        assert agent.call("stop_record") == {"status": "stopped", "compiled": False}
        task = agent.compile()
        agent.call("admit")

    steps = read(task.bundle / "workflow.json")["steps"]
    assert [(step["actor"], step["param"]) for step in steps] == [
        ("person", None),
        ("person", "login_secret"),
        ("agent", None),
        ("agent", "member"),
        ("agent", None),
        ("person", "note"),
        ("agent", None),
    ]
    events = [json.loads(line) for line in (task.recording / "events.jsonl").read_text().splitlines()]
    assert {event["actor"] for event in events} == {"agent", "person"}
    assert read(task.recording / "meta.json")["demonstrated_by"] == "agent_and_person"
    user.env["OPENADAPT_FLOW_SECRET_LOGIN_SECRET"] = PASSWORD
    assert user.run(task, {"member": "K-3307", "note": "Second call"}).ends("VERIFIED")
    assert members.notes() == [("K-2041", "First call"), ("K-3307", "Second call")]
    assert files_holding(PASSWORD, user.root) == []
    assert PASSWORD not in "".join(agent.heard)


def test_a_secret_in_a_plain_field_is_withheld_and_halt_is_final(user, clinic):
    pin = "quince-4471"
    with (
        browser.chromium() as endpoint,
        Author(user, clinic.url, "--allow-protected-export", "--browser-cdp-endpoint", endpoint) as agent,
        browser.person(endpoint, clinic.url) as page,
    ):
        agent.call("start_record")
        assert agent.error("start_record")["code"] == "already_recording"
        assert agent.error("continue_input")["code"] == "not_paused"
        assert agent.error("type", text="x", param="Not a name")["code"] == "invalid_param"
        assert (
            agent.error("type", text="x", node_id=agent.node(automation_id="search"))["code"]
            == "input_missed"
        )
        agent.error("click", x=1)
        box = page.locator("#member").bounding_box()
        agent.call("click", x=int(box["x"]) + 5, y=int(box["y"]) + 5)
        agent.call("type", text="K")
        agent.call("pause_for_input", param="pin", secret=True)
        page.fill("#member", pin)
        assert "protected" not in agent.call("observe")
        assert agent.call("continue_input")["recorded"]
        agent.click(automation_id="search")
        assert "(secret)" in agent.call("observe")["protected"]["page"]

        agent.error("set_coach", hint="Call 555 010 0199")
        agent.call("set_coach", hint="Press Search")
        assert (
            agent.call("get_coach") == agent.call("get_command_result")["result"] == {"hint": "Press Search"}
        )
        assert "form elicitation" in agent.error("admit")["error"]
        assert agent.call("halt") == agent.call("halt") == {"status": "halted", "compiled": False}
        assert {agent.error(tool)["code"] for tool in ("observe", "start_record", "compile")} == {"halted"}

    assert len(list(agent.runs.rglob("events.jsonl"))) == 1
    assert list(agent.runs.rglob("workflow.json")) == []
    assert files_holding(pin, user.root) == []
    assert pin not in "".join(agent.heard)
    assert clinic.is_untouched()


def test_the_operator_names_a_record_that_is_only_clicked(user):
    with serving(Desk(user.cwd / "desk.db", "laid-out")) as desk:
        flags = ("--verify", desk.store.source, "--param", "member=K-2002")
        with Author(user, desk.url, *flags, person=Person()) as agent:
            agent.call("start_record")
            agent.click(class_name="row_shows_member")
            agent.enter("amount", "42.5")
            agent.click(automation_id="save")
            task = agent.compile()
            agent.call("admit")
        assert "Gaps: none" in (task.bundle.parent / "review.txt").read_text()
        assert user.run(task, {"member": "K-2004", "amount": "7"}).ends("VERIFIED")
        assert desk.claims() == [("K-2002", "42.5", None), ("K-2004", "7", None)]
