"""Workers on Temporal that share a PostgreSQL ledger. Each save is judged by the app's own store."""

import collections
import itertools
import json
import os
import shutil
import sys
import time
from contextlib import ExitStack

import pytest
from support import fleet, guarding, workers
from support.clinic import CLAIM, row
from support.leaks import forms
from support.paths import COMMAND
from support.user import Task, param_flags
from support.waiting import wait_for
from support.workers import Office, Trouble

pytestmark = pytest.mark.fleet

REQUESTS = int(os.environ.get("FLEET_REQUESTS", "300"))
MARKED = CLAIM | {"note": "Marker-note"}


@pytest.fixture(scope="module")
def database():
    with fleet.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    with fleet.temporal(tmp_path_factory.mktemp("temporal"), "later") as server:
        yield server


@pytest.fixture
def office(database, temporal, new_user, claim_task, relay, user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    with ExitStack() as users:
        yield Office(
            database, temporal, lambda **env: users.enter_context(new_user(**env)), claim_task, relay.url
        )


def tries(events):
    started = [event for event in events if event.HasField("activity_task_started_event_attributes")]
    return started[0].activity_task_started_event_attributes.attempt


def test_a_request_is_saved_once_even_when_temporal_has_forgotten_it(office, clinic, user):
    machine = office.machine()
    user.command, user.env["OPENADAPT_FLOW_LEDGER"] = workers.COMMAND, office.ledger

    def submit(claim=CLAIM, bundle="claim", id="r-1"):
        params = param_flags(f"{name}={value}" for name, value in claim.items())
        where = ("--address", office.address, "--queue", office.queue)
        return user.call("submit", bundle, "--request-id", id, *params, *where)

    done = submit()
    assert (done.code, json.loads(done.stdout)["outcome"]) == (0, "VERIFIED"), done.output + machine.log()
    for refused, words in [
        (submit(CLAIM | {"amount": "1"}), "other inputs"),
        (submit(bundle="../claim"), "path"),
    ]:
        assert (refused.code, words in refused.stderr) == (2, True), refused.output
    [kept] = office.database.sql(
        f"SELECT encode(bytes, 'escape') FROM {office.schema}.baselines WHERE request ~ 'job'"
    )
    assert json.loads(kept)["params"] is None

    # A stop is a result. A request that was refused may be corrected.
    stopped = office.submit({"r-2": CLAIM | {"member": "K-0000"}})
    assert office.results(stopped)["r-2"].outcome == "REJECTED_POLICY"
    assert tries(office.histories(stopped)[0]) == 1
    assert office.run("r-3", {"member": "K-3307"}).outcome == "REFUSED"
    assert office.run("r-3", CLAIM | {"amount": "3"}).outcome == "VERIFIED"

    machine.process.child.terminate()
    assert machine.process.finish().code == 0
    assert machine.user.live_processes() == []
    # In another namespace Temporal knows nothing of the id, as after its retention.
    office.machine(namespace="later")
    assert office.run("r-1", CLAIM, namespace="later").outcome == "VERIFIED"
    assert clinic.new_claims() == [row(CLAIM), row(CLAIM | {"amount": "3"})]


def test_a_worker_that_names_the_app_otherwise_takes_nothing(office, clinic, monkeypatch):
    monkeypatch.setenv("OPENADAPT_BUNDLE_KEY", key := "a key that all machines have")
    first = office.machine(OPENADAPT_BUNDLE_KEY=key)
    assert office.run("r-1", CLAIM).outcome == "VERIFIED"
    first.process.kill()
    other = office.machine(clinic.url, OPENADAPT_BUNDLE_KEY=key)
    waiting = office.submit({"r-2": CLAIM | {"amount": "2"}})
    wait_for(lambda: "give both the same addresses" in other.log(), "its refusal")
    dump = office.database.dump(office.schema).encode()
    assert not any(form in dump for form in forms(CLAIM["note"]))
    assert office.cancel(waiting)["r-2"].outcome == "FAILED_PLATFORM"
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize("fault", ["no run folder", "no bundle"])
def test_a_broken_worker_leaves_its_requests_to_the_others(office, clinic, fault):
    broken = office.machine()
    assert office.run("r-1", CLAIM).outcome == "VERIFIED"
    folder = broken.user.cwd / ("runs" if fault == "no run folder" else "bundles/claim")
    shutil.rmtree(folder)
    folder.touch()
    waiting = office.submit({"Marker-id": MARKED})
    wait_for(lambda: "has no outcome" in broken.log(), "its refusal")
    office.machine()
    assert office.results(waiting)["Marker-id"].outcome == "VERIFIED"
    assert clinic.new_claims() == [row(CLAIM), row(MARKED)]
    office.keeps_private(waiting, CLAIM["member"])


def test_a_request_on_a_mistyped_queue_can_be_moved(office, clinic):
    office.machine()
    waiting = office.submit({"r-1": CLAIM}, queue="frnot-desk")
    with pytest.raises(ValueError, match="frnot-desk"):
        office.submit({"r-1": CLAIM})
    office.on_workflows(waiting, lambda handle: handle.terminate())
    assert office.run("r-1", CLAIM).outcome == "VERIFIED"
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_request_that_is_submitted_again_before_its_workflow_has_closed_runs_again(office, clinic, relay):
    machine, page = office.machine(), relay.hold("GET /", "reply")
    waiting = office.submit({"r-1": CLAIM | {"member": "K-0000"}})
    page.wait()
    # It ends the try that it has, and leaves the workflow open.
    machine.process.child.terminate()
    time.sleep(1)
    page.release()
    assert (machine.process.finish().code, "REJECTED_POLICY" in machine.log()) == (0, True)
    office.submit({"r-1": CLAIM | {"member": "K-0000"}})
    later = office.machine()
    assert office.results(waiting)["r-1"].outcome == "REJECTED_POLICY"
    assert (len(list(later.user.cwd.glob("runs/job-*"))), clinic.new_claims()) == (1, [])


def test_a_request_waits_for_an_app_that_is_down(office, clinic):
    machine = office.machine(clinic.url)
    clinic.stop()
    try:
        waiting = office.submit({"Marker-id": MARKED})
        wait_for(lambda: "has no outcome" in machine.log(), "a failed try")
    finally:
        clinic.start()
    assert office.results(waiting)["Marker-id"].outcome == "VERIFIED"
    assert clinic.new_claims() == [row(MARKED)]
    [events] = office.histories(waiting)
    assert "see the worker's log" in str(events).replace("\\", "")
    office.keeps_private(waiting, CLAIM["member"])


def test_a_worker_with_another_bundle_does_not_call_a_saved_request_refused(office, clinic, relay, user):
    user.succeeds("compile", office.task.recording, "--out", "newer", "--name", "newer", "--accept-checks")
    first, save = office.machine(), relay.hold("POST /patients", "reply")
    waiting = office.submit({"Marker-id": MARKED})
    save.wait()
    first.process.kill()
    save.release()
    other = office.machine(task=Task(office.task.recording, user.cwd / "newer"))
    wait_for(lambda: "give every worker the same bundle" in other.log(), "its refusal")
    result = office.cancel(waiting)["Marker-id"]
    assert (result.outcome, "another program" in result.detail) == ("RECONCILIATION_REQUIRED", True), result
    office.keeps_private(waiting, CLAIM["member"])
    other.process.kill()
    first.start()
    assert office.run("Marker-id", MARKED).outcome == "VERIFIED"
    assert clinic.new_claims() == [row(MARKED)]


def test_without_the_extra_the_command_says_what_to_install(user, temporal):
    hidden = "import runpy, sys; sys.modules['temporalio'] = None; "
    user.command = [
        sys.executable,
        "-c",
        hidden + "runpy.run_module('openadapt_flow.temporal', run_name='__main__')",
    ]
    assert "--bundles" in user.succeeds("worker", "--help")
    done = user.call("worker", "--bundles", ".", "--queue", "desk", "--address", temporal.address)
    assert (done.code, "pip install" in done.stderr, "Traceback" in done.stderr) == (2, True, False), (
        done.output
    )


LISTENING = """
import select, socket, subprocess, sys
subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
with socket.create_server(("192.0.2.1", 7233)) as server:
    command = subprocess.Popen(sys.argv[1:])
    while command.poll() is None and not select.select([server], [], [], 0.1)[0]:
        pass
    command.kill()
    print("reached" if select.select([server], [], [], 0)[0] else "not reached")
"""


@pytest.mark.parametrize(
    "command",
    [
        [
            *workers.COMMAND,
            "worker",
            "--bundles=.",
            "--queue=desk",
            "--ledger=it.db",
            "--address=192.0.2.1:7233",
        ],
        [COMMAND, "reconcile", "r-1", "--ledger=postgresql://clerk@192.0.2.1:7233/flow"],
    ],
    ids=["temporal", "ledger"],
)
def test_no_outbound_mode_covers_both_servers(user, command):
    """In a network namespace of its own, where that address is the test's."""
    user.command = ["unshare", "--net", "--map-root-user", sys.executable, "-c", LISTENING, *command]
    user.env["OPENADAPT_NO_OUTBOUND"] = "1"
    done = user.call()
    assert (done.stdout.endswith("not reached\n"), "no-outbound" in done.output) == (True, True), done.output
    user.env["OPENADAPT_NO_OUTBOUND_ALLOW"] = "192.0.2.1"
    assert user.call().stdout == "reached\n"


def test_three_workers_save_each_request_once_through_kills_freezes_and_restarts(
    office, clinic, relay, user, monkeypatch
):
    members = itertools.cycle(["K-3307", "K-2041", "K-4418", "K-33070"])
    claims = {
        f"Marker-id-{n:04}": {"member": next(members), "amount": f"{n}.25", "note": f"Marker-note-{n:04}"}
        for n in range(1, REQUESTS + 1)
    }
    references = office.submit(claims)
    began, machines = time.monotonic(), [office.machine() for _ in range(3)]
    assert all(machine.is_up() for machine in machines)
    trouble, stride = Trouble(office, relay), max(2, REQUESTS // 29)
    for progress in range(stride, REQUESTS - 2 * stride, stride):
        trouble.tend()
        while office.intents() < progress:
            assert time.monotonic() - began < 300 + 10 * REQUESTS, "".join(it.log() for it in machines)
            trouble.tend()
        trouble.strike()
    wait_for(lambda: trouble.tend() or not trouble.frozen, "the frozen to wake")
    assert {what for what, _ in trouble.done} == {"kill", "freeze", "restart"}

    def saves():
        found = collections.Counter(clinic.new_claims())
        assert set(found) <= {row(claim) for claim in claims.values()}
        return {id: found[row(claim)] for id, claim in claims.items()}

    def judged(results):
        saved = saves()
        print(collections.Counter((result.outcome, saved[id]) for id, result in results.items()))
        for id, result in results.items():
            allowed = {"VERIFIED": {1}, "RECONCILIATION_REQUIRED": {0, 1}}.get(result.outcome, {0})
            assert saved[id] in allowed, (id, result)
        left = {id: claims[id] for id, result in results.items() if result.outcome != "VERIFIED"}
        print(*(f"{id}: {results[id].detail}" for id in left), sep="\n")
        return left

    results = office.results(references)
    print(f"\n{REQUESTS} requests in {time.monotonic() - began:.0f} s, with {dict(trouble.done)}")
    left, retried = judged(results), sum(tries(events) > 1 for events in office.histories(references))
    print(f"Tried again: {retried}")
    assert retried > 0
    assert len(left) <= trouble.done.total()
    office.keeps_private(references, "K-3307", "K-2041", "K-4418")

    # What is left is sent again. Where a save is in doubt and is not in the app, a person says so first.
    user.env["OPENADAPT_FLOW_LEDGER"] = office.ledger
    sign = ("--approver-key", guarding.Approvers(user, monkeypatch).key)
    for id in (id for id in left if results[id].outcome == "RECONCILIATION_REQUIRED"):
        wait_for(
            lambda id=id: not json.loads(user.call("reconcile", id).stdout)["owner_is_alive"], "its owner"
        )
        if saves()[id] == 0:
            user.succeeds("reconcile", id, "--finding", "not-saved", *sign)
    judged(office.results(office.submit(left)))
    assert set(saves().values()) == {1}
