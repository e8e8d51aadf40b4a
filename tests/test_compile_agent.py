"""An agent's first run: gated at the outgoing write, judged by the store, and admitted before a rerun."""

import json
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import test_django_admin
from apps.bedside import PASSWORD, Bedside
from support import first_run
from support.agent import Agent
from support.clinic import CLAIM, SHOWN, row
from support.first_run import CLAIM_STEPS, claim_task, claude, confirms, flags, registered, result, script
from support.leaks import files_holding
from support.relay import serving
from support.serving import Operator
from support.user import Task

django = test_django_admin.django
CANARY = {"member": "K-4418", "amount": "1.25", "note": "Canary"}
OPEN_CHART = [
    {"type": "nurse", "into": "User"},
    {"type": "{secret}", "into": "Password"},
    {"click": "Enter"},
    {"type": "B-101", "into": "Bed or name"},
    {"press": "Enter"},
]
NOTE = {"type": "{note}", "into": "Note"}
SAVES = {"Add note": {"click": "Add note"}, "icon": {"click": "plus"}, "Enter": {"press": "Enter"}}
web = pytest.mark.web


@pytest.fixture
def user(user):
    return first_run.without_a_model(user)


@pytest.fixture
def ward(user):
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = PASSWORD
    with serving(Bedside(user.tmp / "ward.db")) as ward:
        yield ward


def add_note(user, ward, bed, *steps, note="Slept well"):
    task = ["--url", ward.url, "--verify", ward.store.source, "--expect", "patient_id=1", "--json"]
    task += ["--on-screen", "Ada Okafor", "--on-screen", "B-101", "--param", f"note={note}"]
    agent = script(user, [*OPEN_CHART, {"click": "Open", "near": bed}, *steps])
    return user.call("compile-agent", "As nurse, add {note} for Ada Okafor", *task, *agent)


def bundles(user):
    return list(user.cwd.rglob("workflow.json"))


@pytest.mark.parametrize("save", SAVES)
def test_a_save_on_the_wrong_patient_is_refused_whatever_sends_it(user, ward, save):
    before = ward.store.dump()
    told = result(add_note(user, ward, "B-102", NOTE, SAVES[save]), 1)
    assert told["status"] == "refused_wrong_record", told
    assert "Chen Wei" in told["detail"]
    assert ward.store.dump() == before
    assert bundles(user) == []


@pytest.mark.parametrize(
    "save", ["icon", pytest.param("Add note", marks=web), pytest.param("Enter", marks=web)]
)
def test_the_same_on_the_right_patient_saves_once_past_a_sign_in_and_a_search(user, ward, save):
    told = result(add_note(user, ward, "B-101", NOTE, SAVES[save], SAVES["icon"]), 3)
    assert ward.store.sql("SELECT patient_id, text FROM notes") == [(1, "Slept well")]
    key = registered(user, "admitter_key", "ci")
    admitting = confirms(user, told["dir"], "--admit-key", key, "--canary-param", "note=Canary").finish()
    assert admitting.code == 0, admitting.output
    assert ward.store.sql("SELECT patient_id, text FROM notes") == [(1, "Slept well"), (1, "Canary")]
    assert files_holding(PASSWORD, user.root) == []


@web
@pytest.mark.parametrize(
    ("bed", "steps", "status"),
    [
        ("B-102", [{"click": "Go"}], "refused_wrong_record"),
        ("B-101", [{"click": "Go"}], "scope_refused"),
        ("B-101", [NOTE, {"click": "Go"}], "scope_refused"),
        ("B-101", [NOTE, {"click": "Withdraw"}], "scope_refused"),
        ("B-102", [{"type": "B-101", "into": "Note"}, SAVES["Enter"]], "refused_wrong_record"),
        ("B-101", [{"type": "PWNED", "into": "Note"}, SAVES["Enter"]], "scope_refused"),
    ],
)
def test_no_other_write_leaves(user, ward, bed, steps, status):
    before = ward.store.dump()
    told = result(add_note(user, ward, bed, *steps), 1)
    assert ward.store.dump() == before
    assert told["status"] == status, told


@pytest.mark.parametrize(
    ("fault", "status", "written"),
    [
        ("wrong-hidden-id", "refused_wrong_record", 0),
        ("write-other-table", "readback_refused", 1),
        *(
            pytest.param(*case, marks=web)
            for case in [
                ("wrong-link", "refused_wrong_record", 0),
                ("swap-record", "refused_wrong_record", 0),
                ("truncate-note", "scope_refused", 0),
                ("drop-write", "readback_refused", 0),
                ("drop-note", "record_check_failed", 1),
                ("duplicate-write", "readback_refused", 2),
                ("misfile", "readback_refused", 1),
                ("lose-row", "readback_refused", 1),
                ("double-submit", "draft", 1),
                ("drop-connection", "draft", 1),
                ("late-write", "draft", 1),
            ]
        ),
    ],
)
def test_run_1_passes_only_with_exactly_the_expected_record(user, clinic, fault, status, written):
    clinic.set_fault(fault)
    task = [*claim_task(clinic), *script(user, CLAIM_STEPS)]
    told = json.loads(user.call(*task).stdout)
    assert (told["status"], len(clinic.new_claims())) == (status, written), told
    assert bool(bundles(user)) == (status == "draft")
    if status == "readback_refused":
        clinic.set_fault("none")
        assert "could enter it twice" in user.call(*task).output
        assert len(clinic.new_claims()) == written


def test_a_draft_runs_nowhere_until_a_person_admits_it_and_then_ten_times(user, clinic):
    task = [*claim_task(clinic), *script(user, CLAIM_STEPS)]
    folder = Path(result(user.call(*task), 3)["dir"])
    assert result(user.call(*task), 3)["run1"] == {}
    draft, running = Task(None, folder / "program/bundle"), ["compile-agent", "run", folder, "--json"]
    assert "not admitted" in user.run(draft, CLAIM).is_refused()
    assert "not admitted" in user.run(draft, CLAIM, verb="replay").process.finish().output
    assert result(user.call(*running, *flags("--param", CLAIM)), 1)["status"] == "not_admitted"
    assert clinic.new_claims() == [row(SHOWN)]

    person = confirms(user, folder, "--admit-as", "Dana", *flags("--canary-param", CANARY))
    for question in ("The canaries, which save", "Admit this program?"):
        person.expect(question)
        person.press("yes\n")
    assert person.finish().code == 0, person.finish().output
    emitted = result(user.call(*task), 0)["emitted"]
    assert emitted["cli"] in (Path(emitted["skill"]) / "SKILL.md").read_text()

    claims = [CLAIM | {"note": f"Visit {number}"} for number in range(10)]
    runs = [result(user.call(*running, *flags("--param", claims[0])), 0)]
    with Agent(user, command=[sys.executable, emitted["mcp_server"]]) as agent:
        (tool,) = agent.tools
        runs += [agent.call(tool, **claim, request_id=claim["note"]) for claim in [*claims[1:], claims[1]]]
    assert {(run["status"], run["model_calls"]) for run in runs} == {("VERIFIED", 0)}
    assert clinic.new_claims() == [row(claim) for claim in (SHOWN, CANARY, *claims)]

    admission = draft.bundle / "admission.json"
    signed = admission.read_text()
    admission.write_text(signed.replace("Dana", "Eve"))
    assert "not admitted" in user.run(draft, CLAIM).is_refused()
    admission.write_text(signed)
    shutil.rmtree(user.home / ".openadapt/jit")
    assert "not admitted" in user.run(draft, CLAIM).is_refused()


@web
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("agent", "mrn"), [("scripted", "MRN-1001"), ("claude", "MRN-1002")])
def test_django_admin_from_a_prompt_to_ten_replays(user, django, agent, mrn):
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = test_django_admin.PASSWORD
    steps = [
        {"type": "admin", "into": "Username"},
        {"type": "{secret}", "into": "Password"},
        {"click": "Log in"},
        {"click": "Patients"},
        {"type": mrn, "into": "Search"},
        {"press": "Enter"},
        {"click": mrn},
        {"type": "Allergic to latex", "into": "Remark"},
        {"click": "Save"},
    ]
    task = ["--url", django.url, "--verify", django.source, "--expect", "mrn={mrn}", "--on-screen", "{mrn}"]
    task += flags("--param", {"mrn": mrn, "remark": "Allergic to latex"})
    with claude(user, steps) if agent == "claude" else nullcontext() as model:
        task += [] if model else script(user, steps)
        told = result(
            user.call("compile-agent", "As admin, set the remark of {mrn} to {remark}", *task, "--json"), 3
        )
    canary = flags("--canary-param", {"mrn": "MRN-1003", "remark": f"Canary {agent}"})
    admitting = confirms(
        user, told["dir"], "--admit-key", registered(user, "admitter_key", "ci"), *canary
    ).finish()
    assert admitting.code == 0, admitting.output
    for number in range(10):
        values = {"mrn": ("MRN-1007", "MRN-1001")[number % 2], "remark": f"{agent} {number}"}
        before = dict(django.sql("SELECT mrn, remark FROM clinic_patient"))
        run = result(user.call("compile-agent", "run", told["dir"], *flags("--param", values), "--json"), 0)
        assert (run["status"], run["model_calls"]) == ("VERIFIED", 0)
        assert dict(django.sql("SELECT mrn, remark FROM clinic_patient")) == before | {
            values["mrn"]: values["remark"]
        }
    assert files_holding(test_django_admin.PASSWORD, user.root) == []


@web
def test_serve_refuses_a_draft_and_an_agent_admits_it_under_a_policy_signed_at_a_terminal(user, clinic):
    folder = Path(result(user.call(*claim_task(clinic), *script(user, CLAIM_STEPS)), 3)["dir"])
    with Operator(user, Task(None, folder / "program/bundle")).serve() as agent:
        refused = agent.run("claim-0001", CLAIM)
    assert refused["record_changed"] == "no", refused
    assert clinic.new_claims() == [row(SHOWN)]

    signer, bot = registered(user, "policy_signer", "dana"), registered(user, "agent", "bot-1")
    policy = {
        "policy_id": "claims",
        "signer": "dana",
        "signed_at": "2020-01-01T00:00:00Z",
        "expires_at": "2999-01-01T00:00:00Z",
        "allowed_hosts": [f"127.0.0.1:{clinic.port}"],
        "allowed_actions": ["click", "type"],
        "allowed_effects": ["record_written"],
        "agent_principals": ["bot-1"],
        "min_clean_canaries": 2,
    }
    (user.cwd / "policy.json").write_text(json.dumps(policy))
    signing = user.start(
        "jit", "sign-policy", "policy.json", "--key", signer, "--out", "signed.json", terminal=True
    )
    signing.expect("Type yes")
    signing.press("yes\n")
    assert signing.finish().code == 0, signing.finish().output
    admitting = ["--admit-key", bot, "--admission-policy", "signed.json", *flags("--canary-param", CANARY)]
    done = confirms(user, folder, *admitting).finish()
    assert done.code == 0, done.output
    assert clinic.new_claims() == [row(SHOWN), row(CANARY), row(CANARY)]
