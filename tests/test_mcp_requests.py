"""One request id gives at most one save through `serve`, across repeats, races and crashes."""

import json
import signal
import subprocess

import pytest
from support.agent import CONFLICT, DONE, INTERRUPTED, NOT_CONFIRMED, RUNNING, UNREACHABLE, WORKFLOW, told
from support.clinic import CLAIM, row
from support.serving import Operator
from support.user import UNGATED
from support.waiting import DEADLINE_S, wait_for

ID = "claim-0001"
SAVE = "POST /patients/"
OTHER = CLAIM | {"amount": "7.25"}


@pytest.fixture
def operator(user, clinic, claim_task):
    return Operator(user, claim_task)


def test_a_repeat_gets_the_earlier_result_and_other_inputs_a_conflict(operator, clinic):
    with operator.serve() as agent:
        first = agent.run(ID, CLAIM)
        assert (told(first), first["proof"], first["checked_how"]) == (DONE, "local", "system_of_record")
        assert first["technical"]["approval_mode"] == "not_gated"
        assert agent.run(ID, CLAIM) == first | {"replayed": True}
        assert agent.call("get_run", run_id=first["run_id"]) == first
    with operator.serve(handshake="legacy") as agent:
        assert agent.run(ID, CLAIM) == first | {"replayed": True}
        conflict = agent.run(ID, OTHER)
        assert (told(conflict), conflict["first_run_id"]) == (CONFLICT, first["run_id"])
        assert agent.call("get_run", run_id=conflict["run_id"]) == conflict
    assert clinic.new_claims() == [row(CLAIM)]
    assert operator.user.live_processes() == []


def test_calls_at_once_on_two_servers_save_once_for_each_id(operator, clinic):
    claims = [CLAIM | {"note": f"Visit {number}"} for number in range(3)]
    with operator.serve("--parallel", "2") as one, operator.serve("--parallel", "2") as two:
        same = [agent.start_run(ID, CLAIM) for agent in (one, two) * 3]
        others = [one.start_run(f"other-{number}", claim) for number, claim in enumerate(claims)]
        same, others = ([call.result() for call in calls] for calls in (same, others))
    assert [told(result) for result in same + others] == [DONE] * 9
    assert len({result["run_id"] for result in same}) == 1
    assert sum("replayed" not in result for result in same) == 1
    assert sorted(clinic.new_claims()) == sorted(row(claim) for claim in (CLAIM, *claims))


def test_an_app_that_is_down_can_be_retried_five_times(operator, clinic):
    with operator.serve() as agent:
        clinic.stop()
        try:
            spent = [agent.run("claim-0002", CLAIM) for _ in range(6)]
            down = agent.run(ID, CLAIM)
            assert agent.run(ID, OTHER)["record_changed"] == "no"
        finally:
            clinic.start()
        again = agent.run(ID, CLAIM)
    assert [told(result) for result in spent] == [UNREACHABLE] * 5 + [
        ("did_not_run", "retry_limit", False, "no")
    ]
    assert (told(down), told(again)) == (UNREACHABLE, DONE)
    assert again["run_id"] != down["run_id"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_save_in_doubt_is_not_sent_again(operator, clinic):
    with operator.serve() as agent:
        clinic.set_fault("drop-write")
        first = agent.run(ID, CLAIM)
        clinic.set_fault("none")
        assert told(first) == NOT_CONFIRMED
        assert agent.run(ID, CLAIM) == first | {"replayed": True}
    assert clinic.is_untouched()


def kill_during(hold, operator, relay):
    with operator.serve("--url", relay.url) as agent:
        started = agent.run(ID, CLAIM, wait=0)
        assert told(started) == RUNNING
        hold.wait()
        agent.kill()
    hold.drop()
    return started["run_id"]


def test_a_server_killed_mid_save_is_followed_by_one_that_reads_back(operator, clinic, relay):
    run_id = kill_during(relay.hold(SAVE, "reply"), operator, relay)
    with operator.serve("--url", relay.url) as agent:
        assert told(agent.call("get_run", run_id=run_id)) == INTERRUPTED
        again = agent.run(ID, CLAIM)
    assert (told(again), again["run_id"]) == (DONE, run_id)
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_server_killed_before_the_save_is_followed_by_one_that_saves(operator, clinic, relay):
    run_id = kill_during(relay.hold("GET /"), operator, relay)
    with operator.serve("--url", relay.url) as agent:
        assert told(agent.call("get_run", run_id=run_id)) == ("did_not_run", "platform_error", True, "no")
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_killed_save_stays_in_doubt_while_the_set_up_is_broken_or_its_ledger_gone(operator, clinic, relay):
    kill_during(relay.hold(SAVE, "reply"), operator, relay)
    with operator.serve("--url", relay.url, "--ledger", "another.db") as agent:
        assert told(agent.run(ID, CLAIM)) == INTERRUPTED
    with operator.serve("--url", "not-an-address") as agent:
        assert told(agent.run(ID, CLAIM)) == NOT_CONFIRMED
    with operator.serve("--url", relay.url) as agent:
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_shared_ledger_joins_the_server_to_the_command(operator, user, clinic, claim_task):
    user.env["OPENADAPT_FLOW_LEDGER"] = str(user.root / "ledger.db")
    user.run(claim_task, CLAIM, request_id=ID).ends("VERIFIED")
    user.run(claim_task, OTHER, request_id="claim-0002").ends("VERIFIED")
    with operator.serve() as agent:
        assert told(agent.run(ID, CLAIM)) == DONE
        assert told(agent.run("claim-0002", CLAIM)) == CONFLICT
    assert clinic.new_claims() == [row(CLAIM), row(OTHER)]


def test_a_book_that_fails_during_a_save_leaves_it_in_doubt(operator, clinic, relay):
    hold = relay.hold(SAVE, "reply")
    with operator.serve("--url", relay.url) as agent:
        call = agent.start_run(ID, CLAIM)
        hold.wait()
        lock = operator.runs / "openadapt-agent" / "book.lock"
        lock.with_name("loop").symlink_to(lock.name)
        lock.with_name("loop").replace(lock)
        try:
            assert told(call.result()) == INTERRUPTED
        finally:
            hold.release()
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_damaged_record_of_a_request_starts_nothing(operator, clinic):
    with operator.serve() as agent:
        run_id = agent.run(ID, CLAIM)["run_id"]
        book = operator.runs / "openadapt-agent"
        (book / "runs" / f"{run_id}.json").unlink()
        assert told(agent.run(ID, CLAIM)) == INTERRUPTED
        (request,) = (book / "requests").iterdir()
        request.write_text("{")
        assert (
            "started nothing"
            in agent.error("run_workflow", workflow=WORKFLOW, inputs=CLAIM, request_id=ID)["error"]
        )
        request.unlink()
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_cancelled_call_leaves_its_run_going(operator, clinic, relay):
    hold = relay.hold(SAVE)
    with operator.serve("--url", relay.url) as agent:
        call = agent.start_run(ID, CLAIM)
        hold.wait()
        call.cancel()
        assert told(agent.run(ID, CLAIM, wait=0)) == RUNNING
        hold.release()
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_run_that_is_out_of_time_saves_nothing(operator, clinic):
    with operator.serve("--timeout", "0.000000001") as agent:
        assert told(agent.run(ID, CLAIM)) == ("did_not_run", "canceled", True, "no")
    assert clinic.is_untouched()


@pytest.mark.parametrize(
    ("held", "how", "reason", "rows"),
    [
        (SAVE, "close", "saved_and_checked", [row(CLAIM)]),
        (SAVE, "signal", "saved_and_checked", [row(CLAIM)]),
        ("GET /", "close", "canceled", []),
    ],
)
def test_a_server_that_must_end_finishes_its_save_and_begins_none(
    operator, clinic, relay, held, how, reason, rows
):
    """By hand, since the SDK's client kills a server that is slow to leave."""
    hold = relay.hold(held)
    flags = (*operator.folders, "--mode", "production", *UNGATED, "--url", relay.url)
    server = operator.user.start("serve", *flags, stdin=subprocess.PIPE)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    run = {"name": "run_workflow", "arguments": {"workflow": WORKFLOW, "inputs": CLAIM, "request_id": ID}}

    def send(**message):
        server.child.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.child.stdin.flush()

    send(id=1, method="initialize", params=hello)
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params=run)
    send(id=3, method="tools/call", params=run | {"arguments": run["arguments"] | {"wait_seconds": 0}})
    hold.wait()
    server.expect('"id":3')
    if how == "close":
        server.child.stdin.close()
    else:
        server.child.send_signal(signal.SIGTERM)
    hold.release()
    done = server.finish()
    assert done.code == 0, done.output
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in done.stdout.splitlines())
    (record,) = (operator.runs / "openadapt-agent" / "runs").iterdir()
    assert json.loads(record.read_text())["result"]["reason"] == reason
    assert clinic.new_claims() == rows
    wait_for(lambda: operator.user.live_processes() == [], "the browser's end", DEADLINE_S)
