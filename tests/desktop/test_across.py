"""A GTK app behind the relay. The driver has no display of its own, and the app's file judges."""

import json
import secrets
import shlex
import subprocess

import pytest
from apps.office import Office
from homebank import SHOWN, HomeBank
from support import office
from support.agent import Agent, Person
from support.paths import COMMAND
from support.relay import serving
from support.user import Task, param_flags

pytestmark = pytest.mark.desktop

TOKEN = secrets.token_hex(32)
DRIVER = {"OAFLOW_AGENT_TOKEN": TOKEN, "DISPLAY": ""}


@pytest.fixture
def books(desktop, tmp_path):
    """The open app, with the `url` of its relay and the `flags` that choose its window."""
    listen = ["--listen", "127.0.0.1:0", "--app", "homebank"]
    relay = desktop.start(COMMAND, "relay", *listen, stdout=subprocess.PIPE, OAFLOW_AGENT_TOKEN=TOKEN)
    books = HomeBank(desktop, tmp_path)
    books.url = "https://" + relay.stdout.readline().decode().split()[-1]
    books.flags = ["--backend", "linux", "--window", "homebank", "--agent-url", books.url]
    books.flags += ["--verify", books.source]
    books.open()
    return books


@pytest.fixture
def user(new_user):
    with new_user(**DRIVER) as user:
        yield user


def teach(new_user, books):
    with new_user(**DRIVER) as teacher:
        done = teacher.root / "shown"
        flags = ["--until-cmd", shlex.join(["test", "-e", str(done)]), *books.flags]
        flags += param_flags(f"{name}={value}" for name, value in SHOWN.items())
        recorder = teacher.start("record", "--out", "rec", *flags)
        recorder.expect("Recording")
        books.show()
        done.touch()
        ended = recorder.finish()
        assert ended.code == 0, ended.output
        return teacher.compile()


def test_the_id_of_a_claim_made_in_the_browser_is_entered_on_a_desktop(new_user, user, books, tmp_path):
    here = user.call("doctor", "--json", "--require", "desktop")
    assert (here.code, json.loads(here.stdout)["missing"]["desktop"]) == (1, ["display"])
    there = json.loads(user.succeeds("doctor", "--json", "--require", "desktop", "--agent-url", books.url))
    assert there["apps"] == ["homebank"]
    second = teach(new_user, books)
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
