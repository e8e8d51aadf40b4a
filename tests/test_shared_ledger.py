"""A PostgreSQL ledger that several machines share, each a user with a home of their own."""

import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import fleet, guarding
from support.clinic import CLAIM, row
from support.fleet import PASSWORD
from support.leaks import files_holding
from support.paths import CHECKOUT
from support.relay import serving
from support.serving import Operator
from support.user import UNGATED

pytestmark = pytest.mark.fleet

NUMBERS = itertools.count()
LEDGER = "OPENADAPT_FLOW_LEDGER"
RUST_HOMES = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}
INTENT = b'"entry":"intent"'


@pytest.fixture(scope="module")
def database():
    with fleet.postgres() as server:
        yield server


@pytest.fixture
def schema():
    return f"ledger_{next(NUMBERS)}"


@pytest.fixture
def machines(user, new_user, database, schema):
    with new_user() as other:
        user.env[LEDGER] = other.env[LEDGER] = database.url(schema)
        yield user, other


def test_the_ledgers_and_the_simulators_own_tests_pass_on_it(database, tmp_path):
    homes = {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in RUST_HOMES.items()}
    env = {**os.environ, **homes, "HOME": str(tmp_path), "TEST_LEDGER_URL": database.url()}
    tests = [
        "--test",
        "ledger",
        "--test",
        "attempts",
        "--test",
        "promises",
        "--",
        "--skip",
        "ten_thousand_seeds",
    ]
    subprocess.run([env.get("CARGO", "cargo"), "test", "--locked", *tests], env=env, cwd=CHECKOUT, check=True)
    assert int(database.sql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'test_%'")[0]) > 300


def test_two_machines_save_one_id_once_and_keep_no_password(machines, claim_task, clinic):
    runs = [machine.run(claim_task, CLAIM, request_id="r-1") for machine in machines]
    assert sorted(run.ends("VERIFIED")["idempotent_replay"] for run in runs) == [False, True]
    refusal = machines[1].run(claim_task, CLAIM | {"amount": "1"}, request_id="r-1").is_refused()
    assert "other inputs" in refusal
    assert clinic.new_claims() == [row(CLAIM)]
    for machine, run in zip(machines, runs, strict=True):
        assert files_holding(PASSWORD, machine.root) == []
        assert PASSWORD not in run.process.finish().output
        assert not list(machine.root.rglob("ledger.db")) + list(machine.cwd.glob("postgres*"))


def test_a_list_a_server_and_a_track_record_use_it(
    machines, claim_task, clinic, database, schema, monkeypatch
):
    one, other = machines
    for machine in machines:
        (machine.cwd / "list.csv").write_text(",".join(CLAIM) + "\n" + ",".join(CLAIM.values()) + "\n")
        machine.succeeds("run", claim_task.bundle, "--worklist", "list.csv", *UNGATED)
    second = CLAIM | {"note": "Second visit"}
    with Operator(other, claim_task).serve("--ledger", other.env.pop(LEDGER)) as agent:
        first = agent.run("claim-0002", second)
        assert first["outcome"] == "done"
        assert agent.run("claim-0002", second) == first | {"replayed": True}
    assert clinic.new_claims() == [row(CLAIM), row(second)]
    assert files_holding(PASSWORD, other.root) == []

    guarding.move_in(one, monkeypatch)
    guarding.Approvers(one, monkeypatch)
    third = CLAIM | {"note": "Third visit"}
    one.run(claim_task, third, "--approval-mode", "problems_only", gated=True).ends("VERIFIED")
    assert database.sql(f"SELECT count(*) FROM {schema}.baselines WHERE request LIKE '%track record%'") == [
        "1"
    ]


@pytest.mark.parametrize("fault", ["commit lost", "answer lost"])
def test_an_intent_whose_commit_goes_unanswered_is_saved_once(
    user, claim_task, clinic, database, schema, fault
):
    with serving(fleet.Wire(database.port, INTENT, fault)) as wire:
        user.run(claim_task, CLAIM, "--ledger", database.url(schema, wire.port)).ends("VERIFIED")
    assert wire.struck.is_set()
    assert clinic.new_claims() == [row(CLAIM)]
    assert database.dump(schema).count(INTENT.decode()) == 1


@pytest.mark.parametrize("fault", ["frozen before its commit", "frozen in a message"])
def test_a_writer_that_freezes_with_the_lock_holds_up_nobody(machines, billing, database, schema, fault):
    with serving(fleet.Wire(database.port, INTENT, fault)) as wire:
        frozen = billing.agent(
            f"saves.ledger = {database.url(schema, wire.port)!r}\n"
            "guard = saves.begin(task, screen_text=SCREEN)\n"
            "guard.commit(); write(); print(guard.confirm().verdict.value)"
        )
        assert wire.struck.wait(90)
        task = guarding.numbered(2, amount="7")
        guard = billing.permitted(task, ledger=database.url(schema))
        wire.thawed.set()
        billing.write(task)
        assert guard.confirm().verdict == "VERIFIED"
        assert frozen.finish().stdout == "VERIFIED\n"
    assert len(billing.written()) == 2


def test_a_frozen_owner_is_never_taken_for_gone(machines, claim_task, clinic, relay, database, monkeypatch):
    owner, other = machines
    guarding.move_in(other, monkeypatch)
    key = guarding.Approvers(other, monkeypatch).key

    def not_saved():
        return other.call("reconcile", "r-1", "--finding", "not-saved", "--approver-key", key)

    save = relay.hold("POST /patients")
    run = owner.run(claim_task, CLAIM, "--url", relay.url, request_id="r-1")
    save.wait()
    run.process.child.send_signal(signal.SIGSTOP)
    database.restart()
    assert "owner_alive" in not_saved().output
    # Once the owner has been silent for long enough, another machine reads back, but saves nothing.
    retry = other.run(claim_task, CLAIM, "--url", relay.url, request_id="r-1")
    retry.ends("RECONCILIATION_REQUIRED")
    assert json.loads(other.call("reconcile", "r-1").stdout)["owner_is_alive"]
    assert "may only be frozen" in not_saved().output

    # Its death is no proof until its own machine says so, or a person does.
    run.process.kill()
    save.drop()
    refusal = not_saved().output
    other.env["OPENADAPT_FLOW_OWNER_GONE"] = re.search(r"add (\w+) to OPENADAPT_FLOW_OWNER_GONE", refusal)[1]
    assert json.loads(not_saved().stdout)["id_is_free"]
    other.run(claim_task, CLAIM, "--url", relay.url, request_id="r-1").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_run_outlasts_a_restart_and_notices_lost_writes(
    machines, claim_task, clinic, relay, database, schema
):
    def run_through(trouble, claim):
        save = relay.hold("POST /patients", "reply")
        run = machines[0].run(claim_task, claim, "--url", relay.url)
        save.wait()
        trouble()
        save.release()
        return run

    def lose_writes():
        database.sql(f"UPDATE {schema}.turns SET writes = 0")
        database.restart()

    run_through(database.restart, CLAIM).ends("VERIFIED")
    run_through(lose_writes, CLAIM | {"amount": "3"}).ends("RECONCILIATION_REQUIRED")
    assert len(clinic.new_claims()) == 2


def test_a_save_is_remembered_through_a_failover(machines, claim_task, clinic, relay):
    with fleet.postgres() as primary:
        primary.add_replica()
        flags, save = ("--url", relay.url, "--ledger", primary.url()), relay.hold("POST /patients", "reply")
        run = machines[0].run(claim_task, CLAIM, *flags, request_id="r-1")
        save.wait()
        primary.fail_over()
        save.release()
        run.ends("VERIFIED")
        assert (
            machines[1].run(claim_task, CLAIM, *flags, request_id="r-1").ends("VERIFIED")["idempotent_replay"]
        )
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_missing_or_wrong_key_stops_and_saves_nothing_again(machines, claim_task, clinic, database, schema):
    one, other = machines
    one.env["OPENADAPT_BUNDLE_KEY"] = "the right key, which is long"
    one.run(claim_task, CLAIM, request_id="r-1").ends("VERIFIED")
    assert "OPENADAPT_BUNDLE_KEY" in other.run(claim_task, CLAIM, request_id="r-1").is_refused()
    other.env["OPENADAPT_BUNDLE_KEY"] = "another key, which is long"
    assert "key" in other.run(claim_task, CLAIM, request_id="r-1").is_refused()
    assert clinic.new_claims() == [row(CLAIM)]
    assert CLAIM["note"] not in database.dump(schema)


def test_a_ledger_that_cannot_keep_the_promise_is_refused(user, claim_task, clinic, database, schema):
    def refusal(url=None):
        said = user.run(claim_task, CLAIM, "--ledger", url or database.url(schema)).is_refused()
        assert PASSWORD not in said
        return said

    database.sql("CREATE SCHEMA app; CREATE TABLE app.claims (id int)")
    assert "holds no ledger" in refusal(database.url("app"))
    assert "`schema` must be" in refusal(database.url('a";b'))
    assert "authentication failed" in refusal(database.url().replace("@", "x@"))
    assert "not known" in refusal(database.url(schema) + "&colour=red")
    assert "postgresql:// URL" in refusal(f"host=127.0.0.1 port={database.port} password={PASSWORD}")
    database.sql("CREATE DATABASE narrow TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    assert "UTF8" in refusal(database.url().removesuffix("postgres") + "narrow")
    user.call("reconcile", "r-1", "--ledger", database.url("newer"))
    database.sql("UPDATE newer.openadapt_ledger SET format = 2")
    assert "upgrade" in refusal(database.url("newer"))

    deploy = user.root / "deploy.yaml"
    deploy.write_text(
        (claim_task.bundle / "deploy.yaml").read_text() + f"runtime:\n  ledger: {database.url()}\n"
    )
    said = user.run(claim_task, CLAIM, "--config", deploy).is_refused()
    assert "holds a password" in said
    assert PASSWORD not in said

    standby = database.data / "standby.signal"
    try:
        database.restart("-c fsync=off")
        assert "fsync" in refusal()
        standby.touch(0o644)
        database.restart()
        assert "standby" in refusal()
    finally:
        standby.unlink(missing_ok=True)
        database.restart()
    assert clinic.is_untouched()
