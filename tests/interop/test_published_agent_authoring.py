"""`serve --authoring` of the unmodified openadapt-agent, on our engine."""

import json

from support import browser
from support.agent import Agent, Person
from support.clinic import CLAIM, SHOWN, row
from support.user import Task


def test_its_tools_show_a_task_that_then_replays(agent, user, clinic):
    # That release asks for a window, and there may be no display.
    headless = user.root / "chromium-headless"
    headless.write_text(f'#!/bin/sh\nexec "{browser.executable()}" --headless "$@"\n')
    headless.chmod(0o755)
    user.env["OPENADAPT_FLOW_BROWSER"] = str(headless)
    user.env.pop("PYTHONPATH", None)
    flags = ("--authoring", "--url", clinic.url, "--headed", "--runs-dir", "runs")
    command = [agent / "openadapt-agent", "serve"]

    with Agent(user, *flags, command=command, handshake="legacy", person=Person()) as served:

        def node(value):
            (found,) = [one["node_id"] for one in served.call("observe")["tree"] if value in one.values()]
            return found

        served.call("start_record")
        served.call("type", node_id=node("member"), text=SHOWN["member"], param="member")
        search = node("search")
        served.call("click", node_id=search)
        served.call("click", node_id=node("row_shows_member"))
        assert served.call("click", node_id=search) == {"status": "error", "error": "stale_node"}
        for field in ("amount", "note"):
            served.call("type", node_id=node(field), text=SHOWN[field], param=field)
        served.call("click", node_id=node("save"))
        assert served.call("compile")["status"] == "needs_human_admit"
        bundle = user.cwd / "runs" / "authoring" / "bundle"
        assert "not admitted" in user.call("replay", bundle).output
        assert served.call("admit")["status"] == "admitted"

    steps = json.loads((bundle / "workflow.json").read_text())["steps"]
    assert {step["actor"] for step in steps} == {"agent"}
    assert user.run(Task(bundle, bundle), CLAIM, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]
