"""A GTK app behind the relay. The driver has no display of its own, and the app's file judges."""

import json

import pytest
from apps.office import Office
from homebank import SHOWN
from remote import MODELS
from sitting import DRIVER, TOKEN, teach
from support import office
from support.agent import Agent, Person
from support.relay import serving
from support.user import Task

pytestmark = pytest.mark.desktop


@pytest.fixture
def user(new_user):
    with new_user(**DRIVER) as user:
        yield user


def test_the_id_of_a_claim_made_in_the_browser_is_entered_on_a_desktop(new_user, user, books, tmp_path):
    here = user.call("doctor", "--json", "--require", "desktop")
    assert (here.code, json.loads(here.stdout)["missing"]["desktop"]) == (1, ["display"])
    there = json.loads(user.succeeds("doctor", "--json", "--require", "desktop", "--agent-url", books.url))
    assert there["apps"] == ["homebank"]
    with new_user(**DRIVER) as teacher:
        second = teach(teacher, books.flags, books.show, SHOWN)
    books.close()
    with serving(Office(tmp_path / "office.db", False)) as claims:
        first = user.teach(claims.url, office.add_claim, claims.store.source, office.SHOWN)
        children = ("--child", f"claim={first.bundle}", "--child", f"books={second.bundle}")
        handoffs = ("--handoff", "claim.id=books.number", "--handoff", "claim.member=books.account")
        user.succeeds("compose", *children, *handoffs, "--out", "both")
        task, asked = Task(None, user.cwd / "both"), office.ENTRY | {"institution": "Quay Mutual"}
        claims.reset()
        claims.store.sql("UPDATE claims SET id = 70410")

        report = user.run(task, asked, request_id="r-1").ends("HALTED_BEFORE_EFFECT")
        assert ("books could not follow" in report["summary"], claims.posts) == (True, [])
        books.open()
        for _ in range(2):
            user.run(task, asked, request_id="r-1").ends("VERIFIED")
        assert claims.store.sql("SELECT id FROM claims WHERE note = 'Knee brace'") == [(70411,)]
        assert (books.details(), len(claims.posts)) == ({"K-3307": ("Quay Mutual", "70411")}, 1)
    kept = [path for path in user.cwd.rglob("*") if path.is_file()]
    assert not [path for path in kept if TOKEN.encode() in path.read_bytes()]


def test_an_agent_shows_the_task_and_its_draft_runs_on_another_record(user, books):
    runs = user.cwd / "runs"
    flags = ["--authoring", "--runs-dir", runs, "--param", f"account={SHOWN['account']}", *books.flags]
    with Agent(user, *flags, person=Person()) as agent:

        def node(**wanted):
            tree = agent.call("observe")["tree"]
            found = [node["node_id"] for node in tree if wanted.items() <= node.items()]
            assert found, (wanted, tree)
            return found[-1]

        agent.call("start_record")
        agent.call("click", node_id=node(role="button", name="Account"))
        agent.call("click", node_id=node(class_name="row_shows_account"))
        for name in ("institution", "number"):
            agent.call("type", node_id=node(automation_id=name), text=SHOWN[name], param=name)
        assert agent.error("pause_for_input")["code"] == "pause_unsupported"
        agent.call("click", node_id=node(role="button", name="Close"))
        agent.call("click", node_id=node(role="button", name="Save"))
        folder = runs / "authoring" / agent.call("compile")["workflow_id"]
        agent.call("admit")
    assert books.details() == {"K-2041": (SHOWN["institution"], SHOWN["number"])}
    assert "K-3307" not in "".join(agent.heard)
    books.open()
    asked = {"account": "K-3307", "institution": "Quay Mutual", "number": "0071"}
    user.run(Task(None, folder / "bundle"), asked).ends("VERIFIED")
    assert books.details() == {"K-3307": ("Quay Mutual", "0071")}


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        (["--window", "homebank", "--windows-agent-url"], "Account"),
        # Pixels show no name for that button, which is an icon.
        (["--remote-window", "homebank", "--agent-url"], "Manage"),
        (["--citrix", "--remote-window", "homebank", "--agent-url"], "Manage"),
    ],
)
def test_the_python_packages_flags_choose_the_window(user, books, flags, name):
    user.env |= MODELS
    with Agent(user, "--authoring", "--runs-dir", user.cwd / "runs", *flags, books.url) as agent:
        assert name in [node.get("name") for node in agent.call("observe")["tree"]]
