"""Baselines, receipts and seals pass both ways between this implementation and the Python one."""

import inspect
import json
import subprocess

import pytest
from openadapt_flow import verify_run as api
from support.payments import ADDED, AMOUNT, BY, PARAMS, Payments, rest

COMMON = ("verify-run", "--verify", "verify.yaml", "--params", "params.json")
RECEIPT = "out/effect-receipt.json"


@pytest.fixture
def theirs(reference_python, user):
    def run(*args):
        done = subprocess.run(
            [reference_python, *args], cwd=user.cwd, env=user.env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode in (0, 1), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def commands(theirs, user):
    return {
        "ours": lambda *args: user.call(*args).code,
        "theirs": lambda *args: theirs("-m", "openadapt_flow", *args).returncode,
    }


@pytest.fixture
def app(user):
    app = Payments(user.cwd)
    prepare(app)
    return app


def prepare(app, **sections):
    files = {"verify.yaml": app.settings(**sections), "params.json": PARAMS, "run.json": BY["run_record"]}
    for name, content in files.items():
        (app.folder / name).write_text(json.dumps(content, ensure_ascii=False))


def judge(app, command):
    (app.folder / "b.json.used").unlink(missing_ok=True)
    by = ("--run-record", "run.json", "--authorization-ref", BY["authorization_ref"])
    assert command(*COMMON, "--baseline", "b.json", *by, "--out", "out") in (0, 1)
    return json.loads((app.folder / RECEIPT).read_text())


def lasting(document):
    """Without what differs from one run to the next."""
    for key in ("receipt_id", "nonce", "issued_at", "evidence_digest"):
        del document["receipt"][key]
    del document["evidence"]["readback"]["read_at"]
    return document


@pytest.mark.parametrize("captures", ["ours", "theirs"])
@pytest.mark.parametrize("case", ["sql", "stray change", "nested rest", "surfaces", "attribution"])
def test_one_baseline_gives_the_same_receipt_in_both(app, commands, captures, case):
    records = [{"id": 1, "payer": {"name": "Zoë", "share": 1e-7}}]
    rule = {"kind": "record_field", "actor_field": "author", "self": ["bot", "böt"], "server_set": ["author"]}
    with rest(lambda _: records) as nested:
        sections = {
            "nested rest": {"verifier": nested},
            "attribution": {"frame": {"attribution": rule}},
            "surfaces": {
                "verifier": {"kind": "surfaces", "surfaces": {"db": app.verifier, "api": nested}},
                "effects": [{**ADDED, "probe": "surface=db"}, {**AMOUNT, "probe": "surface=db|Beträge"}],
            },
        }
        prepare(app, **sections.get(case, {}))
        assert commands[captures](*COMMON, "--capture-baseline", "b.json") == 0
        app.pay()
        if case == "nested rest":
            records.append({"id": 2, **PARAMS})
        if case in ("stray change", "attribution"):
            app.sql("UPDATE payments SET memo = 'ß', author = 'eve' WHERE id = 1")
        ours, theirs = (lasting(judge(app, command)) for command in commands.values())
    assert ours == theirs
    assert ours["receipt"]["outcome"] == ("reconciliation_required" if case == "stray change" else "verified")


THEIR_CHECK = f"""
import json
from openadapt_flow import verify_run as api
document = json.load(open("{RECEIPT}"))
receipt, evidence = document["receipt"], document["evidence"]
print(api.receipt_problem(receipt), api.evidence_problem(evidence, receipt))
"""


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_they_accept_our_receipt_and_its_seal(user, app, commands, theirs, writes):
    user.succeeds(*COMMON, "--capture-baseline", "b.json")
    for _ in range(writes):
        app.pay()
    judge(app, commands["ours"])
    assert theirs("-c", THEIR_CHECK).stdout.split() == ["None", "None"]
    user.succeeds("local-seal", "key", "pin", "keys.json")
    verify = ("local-seal", "verify", RECEIPT, "--seal", f"{RECEIPT}.seal.json", "--keys", "keys.json")
    assert commands["theirs"](*verify) == 0
    with (user.cwd / RECEIPT).open("a") as receipt:
        receipt.write(" ")
    assert commands["theirs"](*verify) == 1


def test_we_accept_their_receipt_and_its_seal(user, app, commands):
    assert commands["theirs"](*COMMON, "--capture-baseline", "b.json") == 0
    app.pay()
    judge(app, commands["theirs"])
    assert commands["theirs"]("local-seal", "file", RECEIPT, "--kind", "record") == 0
    assert commands["theirs"]("local-seal", "key", "pin", "keys.json") == 0
    check = json.loads(user.succeeds("verify-run", "--check", RECEIPT, "--keys", "keys.json"))
    assert (check["reason"], check["evidence_bound"]) == ("verified", True)


def test_each_function_takes_their_arguments(theirs):
    names = [name for name in api.__all__ if name.islower() and name != "check_effect_receipt_file"]
    shape = "[[p.name, p.kind.name, repr(p.default)] for p in inspect.signature(f).parameters.values()]"
    script = (
        "import inspect, json; from openadapt_flow import verify_run as api;"
        f"print(json.dumps([{shape} for f in map(vars(api).get, {names})]))"
    )
    signatures = [inspect.signature(getattr(api, name)).parameters.values() for name in names]
    ours = [[[p.name, p.kind.name, repr(p.default)] for p in signature] for signature in signatures]
    assert ours == json.loads(theirs("-c", script).stdout)
