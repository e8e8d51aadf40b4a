"""Baselines, receipts and seals, from Python and from the command line."""

import json
import signal
import sys
import threading

import pytest
from openadapt_flow import verify_run as api
from support.paths import CHECKOUT
from support.payments import ADDED, BY, PARAMS, WRITTEN, Payments, outcome, rest
from support.process import Process
from support.waiting import DEADLINE_S

BEFORE = ("verify-run", "--verify", "verify.yaml", "--params", "params.json", "--capture-baseline", "b.json")
AFTER = (
    *BEFORE[:5],
    "--baseline",
    "b.json",
    "--run-record",
    "run.json",
    "--authorization-ref",
    "T-1",
    "--out",
    "out",
)
CHECK = ("verify-run", "--check", "out/effect-receipt.json", "--keys", "keys.json")


@pytest.fixture
def app(user):
    app = Payments(user.cwd)
    for name, content in {
        "verify.yaml": app.settings(),
        "params.json": PARAMS,
        "run.json": BY["run_record"],
    }.items():
        (user.cwd / name).write_text(json.dumps(content))
    return app


@pytest.fixture
def config(app):
    return api.load_verify_config(app.folder / "verify.yaml")


def verdict(app, config, **more):
    return api.verify_run(config, **{"params": PARAMS, "baseline_path": app.folder / "b.json", **BY, **more})


def test_a_sealed_receipt_checks_out_until_it_is_edited(user, app):
    user.succeeds(*BEFORE)
    app.pay()
    assert "outcome: verified" in user.succeeds(*AFTER)
    (user.cwd / "keys.json").write_text("[]")
    assert json.loads(user.call(*CHECK).stdout)["reason"] == "unknown_key"
    user.succeeds("local-seal", "key", "pin", "keys.json")
    assert json.loads(user.succeeds(*CHECK))["reason"] == "verified"
    receipt = user.cwd / "out/effect-receipt.json"
    assert api.check_effect_receipt_file(receipt, user.cwd / "keys.json")["ok"]
    assert {path.stat().st_mode & 0o777 for path in (receipt, user.cwd / "b.json")} == {0o600}
    receipt.write_text(receipt.read_text().replace("unnamed-environment", "other-environment"))
    done = user.call(*CHECK)
    assert (done.code, json.loads(done.stdout)["reason"]) == (1, "receipt_mismatch")


def test_a_stop_says_whether_the_write_is_right_and_its_receipt_holds_no_value(user, app):
    user.succeeds(*BEFORE)
    app.pay()
    app.pay(customer="C-9999")
    done = user.call(*AFTER)
    assert done.code == 1
    assert "intended write: is there, and right" in done.stdout
    written = "".join(path.read_text() for path in (user.cwd / "out").iterdir())
    assert not [value for value in (*PARAMS.values(), "C-9999", "C-3358", "rent-b") if value in written]
    user.succeeds("local-seal", "key", "pin", "keys.json")
    assert user.call(*CHECK).code == 1
    user.succeeds(*CHECK, "--accept-outcome", "reconciliation_required")


def test_sealing_can_be_switched_off(user, app):
    user.env["OPENADAPT_LOCAL_SEAL"] = "off"
    user.succeeds(*BEFORE)
    app.pay()
    user.succeeds(*AFTER)
    assert [path.name for path in (user.cwd / "out").iterdir()] == ["effect-receipt.json"]


def test_a_baseline_serves_one_verdict_and_a_refusal_does_not_spend_it(user, app):
    user.succeeds(*BEFORE)
    app.pay()
    for extra in (["--provenance", "p.json"], ["--correlation-id", "a b"]):
        done = user.call(*AFTER, *extra)
        assert (done.code, done.stderr.startswith("verify-run REFUSED")) == (2, True)
    user.succeeds(*AFTER)
    assert "already used" in user.call(*AFTER).stderr
    user.succeeds(*BEFORE)
    app.pay()
    user.succeeds(*AFTER)


def test_a_baseline_replaces_no_other_file(app, config):
    before = app.dump()
    with pytest.raises(ValueError, match="not a baseline"):
        api.capture_baseline(config, PARAMS, app.path)
    assert app.dump() == before


def test_a_baseline_of_other_records_is_refused(app):
    query = {
        "sql_query": "SELECT * FROM payments WHERE customer = :c",
        "sql_query_params": {"c": {"param": "customer"}},
    }
    config = api.parse_verify_config(app.settings(verifier={**app.verifier, **query}))
    app.pay()
    api.capture_baseline(config, {**PARAMS, "customer": "C-1"}, app.folder / "b.json")
    with pytest.raises(ValueError, match="other parameters"):
        verdict(app, config)
    with pytest.raises(ValueError, match="different verifier"):
        verdict(app, api.parse_verify_config(app.settings()))


def test_a_value_may_be_unknown_until_after_the_write(app, config):
    api.capture_baseline(config, {}, app.folder / "b.json")
    app.pay()
    with pytest.raises(ValueError, match="customer"):
        verdict(app, config, params={})
    assert outcome(verdict(app, config)) == "verified"


@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda text: "[" * 100_000, lambda text: ""])
def test_a_damaged_baseline_is_refused(app, config, damage):
    path = app.folder / "b.json"
    api.capture_baseline(config, PARAMS, path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match="not a whole"):
        verdict(app, config)


def test_nothing_is_verified_with_an_old_baseline_or_none(app, config):
    path = app.folder / "b.json"
    baseline = api.capture_baseline(config, PARAMS, path)
    path.write_text(json.dumps({**baseline, "baseline_read_at": "2020-01-01T00:00:00Z"}))
    app.pay()
    old = verdict(app, config)
    assert "older than" in old.reason
    total = api.parse_verify_config(app.settings(effects=[WRITTEN]))
    for result in (old, verdict(app, total, baseline_path=None, private_dir=app.folder)):
        assert (outcome(result), result.write_is_right) == ("reconciliation_required", None)
        assert result["receipt"]["checked"]["frame"] == "not_checked"
        assert api.evidence_problem(result["evidence"], result["receipt"]) is None


@pytest.mark.parametrize("reads", [[None, [{"id": 1, **PARAMS}]], [[], None]])
def test_a_store_that_is_down_for_either_read_decides_nothing(app, reads):
    ids = []
    with rest(
        lambda headers: (ids.append(headers["X-OpenAdapt-Execution-Id"]), reads[len(ids) > 1])[1]
    ) as verifier:
        config = api.parse_verify_config(app.settings(verifier=verifier))
        baseline = api.capture_baseline(config, PARAMS, app.folder / "b.json")
        receipt = verdict(app, config)["receipt"]
    assert baseline["state"]["reachable"] == (reads[0] is not None)
    assert (receipt["outcome"], receipt["effect_verdict"]) == ("reconciliation_required", "INDETERMINATE")
    assert set(ids) == {receipt["execution_id"]}


def test_a_store_that_has_gone_since_the_baseline_is_no_reason_to_write_again(user, app):
    user.succeeds(*BEFORE)
    app.path.unlink()
    done = user.call(*AFTER)
    assert (done.code, "a second write could make a duplicate" in done.stdout) == (1, True), done.output
    receipt = json.loads((user.cwd / "out/effect-receipt.json").read_text())["receipt"]
    assert (receipt["outcome"], receipt["effect_verdict"]) == ("reconciliation_required", "INDETERMINATE")


def test_a_store_that_is_missing_for_the_baseline_fails_the_command_and_verifies_nothing(user, app):
    away = app.path.rename(app.folder / "away.db")
    done = user.call(*BEFORE)
    assert (done.code, "does not exist" in done.stderr, app.path.exists()) == (2, True, False), done.output
    away.rename(app.path)
    app.pay()
    done = user.call(*AFTER)
    assert (done.code, "INDETERMINATE" in done.stdout) == (1, True), done.output


def test_the_digests_follow_the_published_recipe(app, config):
    for amount in (1e-7, 1e22, 0.0, 3.0):
        app.pay(customer="C-1", amount=amount)
    baseline = api.capture_baseline(config, PARAMS, app.folder / "b.json")
    assert baseline == json.loads((app.folder / "b.json").read_text())
    app.pay()
    result, salt = verdict(app, config), bytes.fromhex(baseline.pop("salt"))
    evidence = result["evidence"]
    assert evidence["readback"]["baseline_sha256"] == api.salted_digest(salt, "baseline", baseline)
    assert evidence["executor"]["run_record_sha256"] == api.salted_digest(
        salt, "run_record", BY["run_record"]
    )
    assert evidence["salting"]["salt_commitment"] == api.salt_commitment(salt)
    assert result["receipt"]["evidence_digest"] == api.sha256_tagged(evidence)


def test_an_executor_cannot_approve_its_own_write(app, config):
    api.capture_baseline(config, PARAMS, app.folder / "b.json")
    app.pay()
    approver = {"kind": "agent", "id": "agent-0001", "policy_ref": "sha256:" + "0" * 64}
    run_record = {"executor_kind": "agent", "executor_id": "agent-0001"}
    assert outcome(verdict(app, config, approver=approver, run_record=run_record)) == "rejected_policy"


def test_what_cannot_be_honoured_is_refused(app, config):
    with pytest.raises(ValueError, match="admission"):
        api.parse_verify_config(app.settings(admission={"coverage": "coverage.json"}))
    with pytest.raises(ValueError, match="effects"):
        api.parse_verify_config(app.settings(effects=[]))
    for name in ("provenance", "second_extractor", "coverage"):
        with pytest.raises(api.VerifyRunError, match=name):
            verdict(app, config, **{name: object()})


WAITS = """
import json
from openadapt_flow import verify_run as api
try:
    api.verify_run(api.load_verify_config("verify.yaml"), params=json.load(open("params.json")),
                   run_record={"executor_kind": "script"}, authorization_ref="T-1", baseline_path="b.json")
except KeyboardInterrupt:
    raise SystemExit(1)
raise SystemExit(3)
"""


@pytest.mark.parametrize("from_python", [True, False])
def test_ctrl_c_ends_the_wait_and_keeps_the_baseline(user, app, from_python):
    records, asked = [], threading.Event()
    with rest(lambda _: (asked.set(), records)[1]) as verifier:
        settings = app.settings(verifier=verifier, effects=[{**ADDED, "timeout_s": 3600}])
        (user.cwd / "verify.yaml").write_text(json.dumps(settings))
        user.succeeds(*BEFORE)
        asked.clear()
        waiting = Process([sys.executable, "-c", WAITS], cwd=user.cwd) if from_python else user.start(*AFTER)
        user.started.append(waiting)
        assert asked.wait(DEADLINE_S)
        waiting.child.send_signal(signal.SIGINT)
        done = waiting.finish()
        assert (done.code, "Traceback" in done.stderr) == (1, False)
        records.append({"id": 1, **PARAMS})
        user.succeeds(*AFTER)


def test_the_example_verifies_its_write(user):
    example = CHECKOUT / "examples" / "verify_run_script.py"
    assert len(example.read_text().splitlines()) < 30
    done = Process([sys.executable, example], cwd=user.cwd, env=user.env).finish()
    assert (done.code, done.stdout.split()[:1]) == (0, ["verified"]), done.output
