"""The reference's real MCP server leaves its requests in a runs folder, and ours takes that folder over."""

import json
import shlex
import shutil
import subprocess

import pytest
from support.agent import CONFLICT, DONE, INTERRUPTED, RUNNING, UNREACHABLE, WORKFLOW, Agent, told
from support.clinic import CLAIM, SHOWN, row
from support.serving import Operator
from support.user import UNGATED
from support.waiting import wait_for

pytestmark = pytest.mark.timeout(1200)

SAVE = "POST /patients/"
WRITE_BUNDLE = """
import json, sys
from openadapt_flow.ir import Workflow
Workflow(name="task", params=json.loads(sys.argv[1]), steps=[]).save("theirs")
"""


@pytest.fixture(scope="session")
def their_server(reference_python):
    pip = [reference_python, "-I", "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "openadapt-flow[agent]===2.4.0"], check=True, timeout=1000)
    return [reference_python, "-I", "-m", "openadapt_flow.agent", "serve"]


def test_sandbox_requests_are_honoured_in_both_directions(user, their_server):
    name, flags = "add_triage_note", ("--sandbox-engine", "simulated")
    note = {"note": 'Zoë "請求" 😀\n\x7f/'}
    offline = note | {"sandbox_case": "app_offline"}
    with Agent(user, *flags, command=their_server) as theirs:
        first = theirs.run("req-1", note, name)
        for _ in range(4):
            theirs.run("req-2", offline, name)
    with Agent(user, *flags) as ours:
        assert ours.run("req-1", note, name) == first | {"replayed": True}
        assert told(ours.run("req-1", {"note": "other"}, name)) == CONFLICT
        assert told(ours.run("req-2", offline, name)) == UNREACHABLE
        assert ours.run("req-2", offline, name)["reason"] == "retry_limit"
        second = ours.run("req-3", note, name)
    with Agent(user, *flags, command=their_server) as theirs:
        assert theirs.run("req-3", note, name) == second | {"replayed": True}


def test_saves_that_the_reference_finished_or_left_open_are_not_made_again(
    user, clinic, relay, claim_task, reference_python, their_server
):
    # Their server lists a bundle of its own with the same card and inputs, and our command makes each save.
    operator = Operator(user, claim_task)
    subprocess.run([reference_python, "-I", "-c", WRITE_BUNDLE, json.dumps(SHOWN)], cwd=user.cwd, check=True)
    shutil.copy(operator.bundle / "openadapt-card.json", user.cwd / "theirs")
    run = shlex.join(map(str, [*user.command, "run", operator.bundle, "--url", relay.url]))
    (user.cwd / "flow.sh").write_text(f'shift 2; exec {run} "$@"')
    flags = ("--mode", "production", "--bundles", "theirs", "--runs-dir", operator.runs, *UNGATED)
    left_open = CLAIM | {"note": "Left open"}
    with Agent(user, *flags, "--flow-cli", f"sh {user.cwd}/flow.sh", command=their_server) as theirs:
        finished = theirs.run("claim-0001", CLAIM)
        assert told(finished) == DONE
        hold = relay.hold(SAVE, "reply")
        assert told(theirs.run("claim-0002", left_open, wait=0)) == RUNNING
        hold.wait()
        theirs.kill()
        hold.release()
    wait_for(lambda: user.live_processes() == [], "the end of their run")

    with operator.serve() as ours:
        assert ours.run("claim-0001", CLAIM) == finished | {"replayed": True}
        assert told(ours.run("claim-0001", left_open)) == CONFLICT
        assert told(ours.run("claim-0002", left_open)) == INTERRUPTED
        # Their ledger alone still knows both requests, first by its claim files and then by its table.
        for folder in ("requests", ".ledger.sqlite.claims"):
            for path in (operator.runs / "openadapt-agent" / folder).iterdir():
                path.unlink()
            assert ours.run("claim-0001", CLAIM)["run_id"] == finished["run_id"]
            assert told(ours.run("claim-0002", left_open)) == INTERRUPTED
        assert ours.call("list_workflows")["workflows"][0]["name"] == WORKFLOW
    assert clinic.new_claims() == [row(CLAIM), row(left_open)]


def test_the_alias_package_starts_our_server(user, beside_our_wheel):
    programs = beside_our_wheel("openadapt-agent==2.2.1")
    with Agent(user, command=[programs / "openadapt-agent", "serve"]) as agent:
        result = agent.run("req-1", {"note": "Call back"}, "add_triage_note")
    assert (told(result), result["proof"]) == (DONE, "local")
