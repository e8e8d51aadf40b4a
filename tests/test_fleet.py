"""Workers on Temporal that share a PostgreSQL ledger. Each save is judged by the app's own store."""

import asyncio
import collections
import itertools
import json
import os
import random
import sys
import time
from contextlib import ExitStack

import pytest
from support import fleet, guarding
from support.clinic import CLAIM, row
from support.fleet import PASSWORD, QUEUE, Machine
from support.leaks import files_holding, forms
from support.user import param_flags
from support.waiting import wait_for

pytestmark = pytest.mark.fleet

REQUESTS = int(os.environ.get("FLEET_REQUESTS", "300"))
# Longer than Temporal waits for a heartbeat, and than the ledger waits for an owner.
FROZEN_S = 35
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def database():
    with fleet.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def address():
    with fleet.temporal("later") as address:
        yield address


class Office:
    def __init__(self, database, address, new_machine):
        self.database, self.address, self.new_machine = database, address, new_machine
        self.schema = f"fleet_{next(NUMBERS)}"
        self.ledger, self.queue = database.url(self.schema), f"{QUEUE}-{self.schema}"

    def machine(self, url=None, namespace="default", **env):
        return self.new_machine(url, self.queue, namespace, OPENADAPT_FLOW_LEDGER=self.ledger, **env)

    def call(self, work, namespace="default"):
        from openadapt_flow.temporal import Fleet

        async def connected():
            return await work(await Fleet.connect(self.address, ledger=self.ledger, namespace=namespace))

        return asyncio.run(connected())

    def submit(self, claims, bundle="claim", **options):
        """`claims` is by request id, and so are the references."""

        async def each(client):
            return {
                id: await client.submit(bundle, claim, request_id=id, queue=self.queue)
                for id, claim in claims.items()
            }

        return self.call(each, **options)

    def results(self, references, **options):
        async def each(client):
            return {id: await client.result(reference) for id, reference in references.items()}

        return self.call(each, **options)

    def run(self, id, claim, bundle="claim", **options):
        return self.results(self.submit({id: claim}, bundle, **options), **options)[id]

    def histories(self, references):
        from temporalio.client import Client

        async def each():
            client = await Client.connect(self.address)
            handles = [client.get_workflow_handle(f"openadapt-flow-{it}") for it in references.values()]
            return [(await handle.fetch_history()).events for handle in handles]

        return asyncio.run(each())

    def count(self, words):
        where = f"""entry LIKE '{{"entry":"{words}"%'"""
        return int(
            self.database.sql(f"SELECT count(DISTINCT request) FROM {self.schema}.entries WHERE {where}")[0]
        )


@pytest.fixture
def office(database, address, new_user, claim_task, relay, user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    with ExitStack() as users:

        def new_machine(url, queue, namespace, **env):
            own = users.enter_context(new_user(**env))
            return Machine(own, claim_task, url or relay.url, address, queue, namespace)

        yield Office(database, address, new_machine)


def tries(events):
    started = [event for event in events if event.HasField("activity_task_started_event_attributes")]
    return started[0].activity_task_started_event_attributes.attempt


def test_a_request_is_saved_once_even_when_temporal_has_forgotten_it(office, clinic, user):
    machine = office.machine()
    user.command, user.env["OPENADAPT_FLOW_LEDGER"] = machine.user.command, office.ledger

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

    async def cancel(_):
        from temporalio.client import Client

        client = await Client.connect(office.address)
        await client.get_workflow_handle(f"openadapt-flow-{waiting['r-2']}").cancel()

    office.call(cancel)
    assert office.results(waiting)["r-2"].outcome == "FAILED_PLATFORM"
    assert clinic.new_claims() == [row(CLAIM)]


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


def test_no_outbound_mode_covers_temporals_address(user):
    """In a network namespace of its own, where that address is the test's."""
    inside = ["unshare", "--net", "--map-root-user", sys.executable, "-c", LISTENING]
    user.command = [*inside, sys.executable, "-m", "openadapt_flow.temporal"]
    user.env["OPENADAPT_NO_OUTBOUND"] = "1"
    flags = ("--bundles", ".", "--queue", QUEUE, "--ledger", "ledger.db", "--address", "192.0.2.1:7233")
    done = user.call("worker", *flags)
    assert (done.stdout, "worker REFUSED" in done.stderr) == ("not reached\n", True), done.output
    user.env["OPENADAPT_NO_OUTBOUND_ALLOW"] = "192.0.2.1"
    assert user.call("worker", *flags).stdout == "reached\n"


class Trouble:
    """Kills and freezes workers and crashes the database, at random and at the moment of a save."""

    def __init__(self, office, machines, relay):
        self.office, self.machines, self.relay = office, machines, relay
        self.random, self.frozen, self.done = random.Random(11), {}, collections.Counter()
        self.kinds = itertools.cycle(
            itertools.product(["at a save", "anywhere", "at a reply"], ["kill", "freeze", "restart"])
        )

    def strike(self):
        moment, what = next(self.kinds)
        awake = [machine for machine in self.machines if machine not in self.frozen]
        victim, hold = self.random.choice(awake), None
        if moment != "anywhere":
            hold = self.relay.hold("POST /patients", "request" if moment == "at a save" else "reply")
            if not hold.reached.wait(30):
                return hold.release()
            newest = f"""SELECT entry FROM {self.office.schema}.entries JOIN {self.office.schema}.intents USING (request)
                WHERE entry LIKE '%"reserved"%' AND in_flight = 1 ORDER BY newest DESC, entries.position DESC LIMIT 1"""
            folder = "".join(self.office.database.sql(newest))
            victim = next((it for it in awake if f"{it.user.cwd}/" in folder), victim)
        if what == "restart":
            self.office.database.restart()
        elif what == "kill":
            victim.process.kill()
            victim.start()
        elif len(awake) > 1:
            victim.freeze()
            self.frozen[victim] = time.monotonic() + FROZEN_S
        else:
            what = "spared"
        if hold:
            # Some saves of a killed worker never arrive.
            hold.drop() if (moment, what) == ("at a save", "kill") else hold.release()
        self.done[what] += 1

    def wake(self):
        for machine in [it for it, until in self.frozen.items() if until < time.monotonic()]:
            machine.wake()
            del self.frozen[machine]


def test_three_workers_save_each_request_once_through_kills_freezes_and_restarts(
    office, clinic, relay, user, monkeypatch
):
    began, machines = time.monotonic(), [office.machine() for _ in range(3)]
    assert all(machine.is_up() for machine in machines)
    members = itertools.cycle(["K-3307", "K-2041", "K-4418", "K-33070"])
    claims = {
        f"Marker-id-{n:04}": {"member": next(members), "amount": f"{n}.25", "note": f"Marker-note-{n:04}"}
        for n in range(1, REQUESTS + 1)
    }
    references = office.submit(claims)
    trouble, stride = Trouble(office, machines, relay), max(2, REQUESTS // 28)
    for progress in range(stride, REQUESTS - stride, stride):
        while office.count("intent") < progress:
            assert time.monotonic() - began < 60 + 30 * REQUESTS, "".join(it.log() for it in machines)
            trouble.wake()
            time.sleep(1)
        trouble.strike()
    wait_for(lambda: trouble.wake() or not trouble.frozen, "the frozen to wake")
    assert min(trouble.done[what] for what in ("kill", "freeze", "restart")) > 0

    def saves():
        found = collections.Counter(clinic.new_claims())
        assert set(found) <= {row(claim) for claim in claims.values()}
        return {id: found[row(claim)] for id, claim in claims.items()}

    def judged(results):
        saved = saves()
        for id, result in results.items():
            allowed = {"VERIFIED": {1}, "RECONCILIATION_REQUIRED": {0, 1}}.get(result.outcome, {0})
            assert saved[id] in allowed, (id, result)
        return {id: claims[id] for id, result in results.items() if result.outcome != "VERIFIED"}

    results = office.results(references)
    left, histories = judged(results), office.histories(references)
    print(f"\n{REQUESTS} requests in {time.monotonic() - began:.0f} s, with {dict(trouble.done)}")
    print(f"Tried again: {sum(tries(events) > 1 for events in histories)}")
    print(collections.Counter((result.outcome, saves()[id]) for id, result in results.items()))
    print(*(results[id].detail for id in left), sep="\n")
    assert len(left) <= trouble.done.total()
    assert max(map(tries, histories)) > 1

    recorded = b"".join(event.SerializeToString() for events in histories for event in events)
    private = ["Marker-", PASSWORD, "K-33070", str(user.root.parent), "site-packages", "/claim"]
    assert [text for text in private if any(form and form in recorded for form in forms(text))] == []
    assert references["Marker-id-0001"].encode() in recorded
    for machine in machines:
        assert "Marker-" not in machine.log()
        assert files_holding(PASSWORD, machine.user.root) == []

    # What is left is sent again. Where a save is in doubt and is not in the app, a person says so first.
    user.env["OPENADAPT_FLOW_LEDGER"] = office.ledger
    sign = ("--approver-key", guarding.Approvers(user, monkeypatch).key)
    for id in left:
        if results[id].outcome == "RECONCILIATION_REQUIRED" and saves()[id] == 0:
            user.succeeds("reconcile", id, "--finding", "not-saved", *sign)
    print(f"Still not verified after that: {len(judged(office.results(office.submit(left))))}")
    assert set(saves().values()) == {1}
