"""Workers that share a queue and a ledger, and what goes wrong for them."""

import asyncio
import collections
import itertools
import random
import re
import shutil
import signal
import socket
import sys
import time

from .fleet import PASSWORD
from .leaks import files_holding, forms
from .user import UNGATED
from .waiting import wait_for

COMMAND = [sys.executable, "-m", "openadapt_flow.temporal"]
# Longer than Temporal waits for a heartbeat, and than the ledger waits for an owner.
FROZEN_S = 35
NUMBERS = itertools.count()


class Machine:
    """A worker with a home, a working folder and a copy of the bundle of its own."""

    def __init__(self, user, task, app_url, address, queue, namespace):
        self.user, self.flags = user, ("--address", address, "--queue", queue, "--namespace", namespace)
        deploy = shutil.copytree(task.bundle, user.cwd / "bundles" / "claim") / "deploy.yaml"
        taught = next(word.strip("\"'") for word in deploy.read_text().split() if "http://" in word)
        deploy.write_text(deploy.read_text().replace(taught, app_url))
        user.command = COMMAND
        self.start()

    def start(self):
        self.process = self.user.start("worker", "--bundles", "bundles", *UNGATED, *self.flags)

    def is_up(self):
        wait_for(lambda: "Working on" in self.log() or self.process.child.poll() is not None, "a worker")
        return "Working on" in self.log()

    def log(self):
        return "".join(text for process in self.user.started for text in process.streams())

    def freeze(self):
        self.process.child.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.child.send_signal(signal.SIGCONT)


class Office:
    """A ledger and a queue of its own."""

    def __init__(self, database, temporal, new_user, task, app_url):
        self.database, self.temporal, self.address = database, temporal, temporal.address
        self.new_user, self.task, self.app_url = new_user, task, app_url
        self.schema, self.machines = f"fleet_{next(NUMBERS)}", []
        self.ledger, self.queue = database.url(self.schema), f"front-desk-{self.schema}"

    def machine(self, url=None, namespace="default", task=None, **env):
        user = self.new_user(OPENADAPT_FLOW_LEDGER=self.ledger, **env)
        machine = Machine(user, task or self.task, url or self.app_url, self.address, self.queue, namespace)
        self.machines.append(machine)
        return machine

    def call(self, work, namespace="default"):
        from openadapt_flow.temporal import Fleet

        async def connected():
            return await work(await Fleet.connect(self.address, ledger=self.ledger, namespace=namespace))

        return asyncio.run(connected())

    def submit(self, claims, queue=None, **options):
        """`claims` is by request id, and so are the references."""

        async def each(client):
            return {
                id: await client.submit("claim", claim, request_id=id, queue=queue or self.queue)
                for id, claim in claims.items()
            }

        return self.call(each, **options)

    def results(self, references, **options):
        async def each(client):
            return {id: await client.result(reference) for id, reference in references.items()}

        return self.call(each, **options)

    def run(self, id, claim, **options):
        return self.results(self.submit({id: claim}, **options), **options)[id]

    def on_workflows(self, references, work):
        from temporalio.client import Client

        async def each():
            client = await Client.connect(self.address, identity="an operator")
            return [
                await work(client.get_workflow_handle(f"openadapt-flow-{it}")) for it in references.values()
            ]

        return asyncio.run(each())

    def histories(self, references):
        return [it.events for it in self.on_workflows(references, lambda handle: handle.fetch_history())]

    def cancel(self, references):
        self.on_workflows(references, lambda handle: handle.cancel())
        return self.results(references)

    def intents(self):
        return int(self.database.sql(f"SELECT count(*) FROM {self.schema}.intents")[0])

    def keeps_private(self, references, *planted):
        """Looks for `Marker-` and `planted` in all that Temporal has, and in what the workers log."""
        events = [event for history in self.histories(references) for event in history]
        # Serialized, a payload or a failure is its own plain bytes.
        history, kept = b"".join(event.SerializeToString() for event in events), self.temporal.kept()
        logs = "".join(machine.log() for machine in self.machines).encode()
        for reference in references.values():
            assert (reference.encode() in history, reference[:16].encode() in logs) == (True, True)
        assert any(reference.encode() in kept for reference in references.values())

        def found(texts, place):
            return [text for text in texts if any(it in place for it in forms(text))]

        values = ["Marker-", PASSWORD, *planted]
        local = [str(self.machines[0].user.root), self.app_url, "site-packages", "bundles/claim"]
        assert found(values + local, history) == found(values + local, kept) == found(values, logs) == []
        assert f"@{socket.gethostname()}" not in "".join(map(str, events))
        for machine in self.machines:
            assert files_holding(PASSWORD, machine.user.root) == []


class Trouble:
    """Kills and freezes workers and crashes the database, at random and at the moment of a save."""

    def __init__(self, office, relay):
        self.office, self.relay = office, relay
        self.random, self.frozen, self.done = random.Random(11), {}, collections.Counter()
        self.kinds = itertools.cycle(
            itertools.product(["at a save", "anywhere", "at a reply"], ["kill", "freeze", "restart"])
        )

    def strike(self):
        moment, what = next(self.kinds)
        while what == "freeze" and len(self.frozen) == len(self.office.machines) - 1:
            self.tend()
        awake = [machine for machine in self.office.machines if machine not in self.frozen]
        victim, hold = self.random.choice(awake), None
        if moment != "anywhere":
            hold = self.relay.hold("POST /patients", "request" if moment == "at a save" else "reply")
            if not hold.reached.wait(30):
                return hold.release()
            folder = self.folder_of("Marker-id-" + re.search(r"Marker-note-(\d+)", hold.body.decode())[1])
            victim = next((it for it in awake if f"{it.user.cwd}/" in folder), victim)
        if what == "restart":
            self.office.database.restart()
        elif what == "kill":
            victim.process.kill()
            victim.start()
        else:
            victim.freeze()
            self.frozen[victim] = time.monotonic() + FROZEN_S
        if hold:
            # Some saves of a killed worker never arrive.
            hold.drop() if (moment, what) == ("at a save", "kill") else hold.release()
        self.done[what, moment] += 1

    def folder_of(self, id):
        reserved = (
            f"""FROM {self.office.schema}.entries WHERE request = '{id}' AND entry LIKE '%"reserved"%'"""
        )
        return self.office.database.sql(f"SELECT entry {reserved} ORDER BY position")[-1]

    def tend(self):
        """Waits a moment. Wakes workers whose time is up, and restarts those that began in a restart."""
        time.sleep(0.5)
        for machine in self.office.machines:
            if machine in self.frozen and self.frozen[machine] < time.monotonic():
                machine.wake()
                del self.frozen[machine]
            if machine.process.child.poll() is not None:
                assert "worker REFUSED: cannot use the ledger" in machine.process.finish().stderr
                machine.start()
