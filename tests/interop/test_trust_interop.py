"""Seals, grants, answers and guard state folders, made by one program and used by the other."""

import json
import subprocess

import pytest
from support.approving import Signer, delegate_flags, open_request
from support.guarding import PICTURE, SCREEN, TASK, numbered, public_key, refusal
from support.process import Terminal

BEGIN = "guard = saves.begin(task, screen_text=SCREEN, agent_id='Bürobot')\n"
SIGNATURES = """
import inspect, json, openadapt_flow.guard as module
def shape(call):
    plain = lambda value: repr(value) if isinstance(value, (str, bool, float, type(None))) else ""
    parameters = inspect.signature(call).parameters.values()
    return [[p.name, p.kind.name, plain(p.default)] for p in parameters if not p.name.startswith("_")]
found = {}
for name in module.__all__:
    thing = getattr(module, name)
    found[name] = shape(thing) if callable(thing) and name != "GuardVerdict" else []
    for member in vars(thing) if inspect.isclass(thing) else ():
        if not member.startswith("_"):
            value = getattr(thing, member)
            found[name + "." + member] = shape(value) if inspect.isroutine(value) else []
"""


def test_every_name_and_argument_of_the_guard_is_there(reference_python, tmp_path):
    script = SIGNATURES + "print(json.dumps(found))"
    theirs = json.loads(subprocess.check_output([reference_python, "-I", "-c", script], timeout=120))
    exec(SIGNATURES, scope := {})
    for name, parameters in theirs.items():
        ours = scope["found"][name]
        assert ours[: len(parameters)] == parameters, name
        assert all(kind == "KEYWORD_ONLY" for _, kind, _ in ours[len(parameters) :]), name


@pytest.mark.parametrize("we_seal", [True, False])
def test_each_checks_the_others_seals(user, reference, we_seal):
    seal, check = (user.succeeds, reference) if we_seal else (reference, user.succeeds)
    (user.cwd / "Läufe").mkdir()
    (user.cwd / "Läufe" / "report.json").write_text('{"execution_outcome": "VERIFIED", "note": "請求 😀"}')
    (user.cwd / "Übersicht.csv").write_text("Zoë;20,50")
    seal("local-seal", "key", "pin", "keys.json")
    seal("local-seal", "run", "Läufe")
    seal("local-seal", "file", "Übersicht.csv")
    check("local-seal", "verify", "Läufe", "--keys", "keys.json")
    of_file = (
        "local-seal",
        "verify",
        "Übersicht.csv",
        "--seal",
        "Übersicht.csv.seal.json",
        "--keys",
        "keys.json",
    )
    check(*of_file)
    (user.cwd / "Übersicht.csv").write_text("Zoe;20,50")
    assert "subject_mismatch" in user.call(*of_file).output
    assert "subject_mismatch" in reference(*of_file, code=1)


@pytest.mark.parametrize(
    ("rest", "code"), [("", "needs_reconciliation"), ("write(); guard.confirm()", "already_saved")]
)
def test_a_task_that_the_reference_took_never_saves_again(billing, approvers, reference_python, rest, code):
    billing.task_file(numbered(1, amount="20.5"))  # It compares numbers as text.
    early = billing.saves().begin(TASK, screen_text=SCREEN)
    done = billing.agent(BEGIN + "guard.commit()\n" + rest, reference_python).finish()
    assert done.code == 0, done.output
    assert refusal(early.commit) == "already_committed"
    assert refusal(billing.permitted) == refusal(billing.saves().resume, TASK) == code
    settle = billing.saves().settle
    assert refusal(settle, TASK.task_id, saved=False, approver_key=approvers.key) == "nothing_to_reconcile"
    billing.permitted(numbered(2))


def test_the_reference_sees_our_tasks_as_taken(billing, reference_python):
    def theirs():
        script = f"try:\n    {BEGIN}except GuardRefused as refused:\n    print(refused.code)"
        return billing.agent(script, reference_python).finish().output.strip()

    guard = billing.permitted()
    assert theirs() == "needs_reconciliation"
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"
    assert theirs() == "already_saved"


def test_the_references_guard_accepts_our_answer(billing, approvers, reference_python):
    billing.task_file(numbered(1, amount="20.5"))
    ask = "guard.commit(screenshot_png=b'png', screen_text=SCREEN, reason='für Zoë')\nprint(guard.dir)\n"
    go = "assert guard.commit(wait_s=80).status == 'go'\nwrite()\nprint(guard.confirm().verdict.value)"
    agent = billing.agent(BEGIN + ask + go, reference_python, "each_item")
    assert approvers.answer(agent.expect("\n").strip())["ok"]
    assert agent.finish().stdout.split()[-1] == "VERIFIED"
    assert len(billing.written()) == 1


def test_our_guard_accepts_the_references_answer(billing, approvers, reference):
    guard = billing.saves("each_item").begin(TASK, screen_text=SCREEN, agent_id="Bürobot")
    assert not guard.commit(screenshot_png=PICTURE, screen_text=SCREEN, reason="für Zoë")
    reference("item-approval", "approve", *approvers.flags(guard.dir))
    assert guard.commit(screen_text=SCREEN)
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"


@pytest.mark.parametrize("we_sign", [True, False])
def test_grants_and_delegates_answers_pass_both_ways(billing, reference, reference_python, we_sign):
    user = billing.user

    def theirs(*args):
        argv = [reference_python, "-m", "openadapt_flow", *args]
        user.started.append(Terminal([str(arg) for arg in argv], env=user.env, cwd=user.cwd))
        return user.started[-1]

    grant = Signer(user, None if we_sign else theirs).grant(workflows=["guarded-save", "Prüfung"])
    verify = ("approver-grant", "verify", grant)
    assert json.loads(user.succeeds(*verify)) == json.loads(reference(*verify))

    guard = billing.saves("each_item", approver_policy=grant).begin(
        TASK, screen_text=SCREEN, agent_id="filer-01"
    )
    assert not guard.commit(screenshot_png=PICTURE, screen_text=SCREEN)
    answer = reference if we_sign else user.succeeds
    answer("item-approval", "approve", *open_request(user, guard.dir), *delegate_flags())
    ours, shown = (
        json.loads(show("item-approval", "show", guard.dir)) for show in (user.succeeds, reference)
    )
    assert ours == shown
    assert shown["requests"][0]["status"] == "approved"
    assert guard.commit(screen_text=SCREEN)
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"


def test_the_reference_answers_with_the_key_and_roster_of_our_set_up(billing, reference):
    root = public_key(billing.user.succeeds("approver", "setup", "ann.okafor").split("root is")[1])
    guard = billing.saves("each_item").begin(TASK, screen_text=SCREEN)
    assert not guard.commit(screenshot_png=PICTURE, screen_text=SCREEN)
    key = billing.user.home / ".openadapt/jit/keys/ann.okafor.pem"
    by = ("--decided-by", "human", "--route", "desktop_run_it", "--unauthenticated", "--approver-key", key)
    reference(
        "item-approval", "approve", *open_request(billing.user, guard.dir), *by, "--approver-root", root
    )
    assert guard.commit(screen_text=SCREEN)
