"""`openadapt_flow.compile_agent`, with an agent of the user's own and one that admits under a policy."""

import json
import os
from datetime import datetime, timedelta, timezone

import pytest
from openadapt_flow.compile_agent import (
    ClaudeAgent,
    FirstRunCompiler,
    GateRefused,
    ScriptedAgent,
    StaleRef,
    compile_first_run,
    run_compiled,
)
from openadapt_flow.ir import Workflow
from openadapt_flow.jit import authority
from openadapt_flow.jit.lifecycle import AdmissionError
from openadapt_flow.mockmed import fault_server
from openadapt_flow.runtime import Replayer
from support import first_run, guarding, scripting
from support.relay import serving

PROMPT = "Add a claim of {amount} for K-2041 with the note {note}"
VALUES = {"amount": "42.50", "note": "Follow-up visit"}
STEPS = [
    {name: text.replace("{member}", "K-2041") for name, text in step.items()}
    for step in first_run.CLAIM_STEPS
]


@pytest.fixture
def task(user, clinic, monkeypatch):
    guarding.move_in(user, monkeypatch)
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    places = {
        "url": clinic.url,
        "verify": clinic.source,
        "cache_dir": user.cwd,
        "key_dir": user.root / "keys",
    }
    return places | {"expect": {"patient_id": 7}, "on_screen": ["Ada Okafor", "K-2041"]}


def key(user, task, role, name):
    made = authority.load_encrypted_key(guarding.quick_key(user, name))
    authority.register_principal(
        task["key_dir"], role=role, principal_id=name, public_key_hex=authority.public_hex(made)
    )
    return made


class OwnAgent:
    dialect = "generic"

    def drive(self, request, harness):
        search = harness.observe().find("Member number").ref
        harness.type_text("K-2041", search)
        page = harness.click(harness.press("Enter").find("Open", near="K-2041").ref)
        with pytest.raises(StaleRef):
            harness.click(search)
        for name, value in request.inputs.items():
            harness.type_text(value, page.find(name).ref)
        try:
            self.after = harness.click(page.find("Save claim").ref)
        except GateRefused:
            self.after = None


def test_an_own_agent_a_hold_and_an_admitter_key(user, clinic, task):
    agent, asked = OwnAgent(), []
    refused = compile_first_run(
        PROMPT, params=VALUES, agent=agent, hold=lambda save: asked.append(save), **task
    )
    assert (refused.status, agent.after, asked[0].control) == ("refused_by_hold", None, "Save claim"), refused
    assert asked[0].screenshot.read_bytes().startswith(b"\x89PNG")
    assert clinic.is_untouched()

    admitter = authority.principal_from_key(key(user, task, "admitter_key", "ci"), task["key_dir"])
    stages = {
        "params": VALUES,
        "agent": agent,
        "confirm_checks": lambda _: "dana",
        "admitter": admitter,
        **task,
    }
    draft = compile_first_run(PROMPT, canary_params=[VALUES], hold=lambda _: True, **stages)
    assert (draft.status, draft.record_check["created"]) == ("draft", 1), draft
    assert agent.after.png.startswith(b"\x89PNG")
    assert run_compiled(draft.dir, **VALUES).status == "not_admitted"
    with pytest.raises(AdmissionError, match="terminal"):
        FirstRunCompiler.load(draft.dir).admit(person="dana", review=lambda *_: True, canary_params=[VALUES])
    with pytest.raises(AdmissionError, match="cannot be dropped"):
        FirstRunCompiler.load(draft.dir).confirm_checks(principal_id="dana", drop_fields=["note"])

    admitted = compile_first_run(PROMPT, canary_params=[{"amount": 1.5, "note": "Canary"}], **stages)
    assert admitted.admitted, admitted
    run = run_compiled(admitted.dir, amount="3", note="Later")
    assert (run.verified, run.model_calls) == (True, 0), run
    assert clinic.new_claims() == [
        ("K-2041", 42.5, "Follow-up visit"),
        ("K-2041", 1.5, "Canary"),
        ("K-2041", 3, "Later"),
    ]
    with pytest.raises(ValueError, match="another prompt, app or record"):
        compile_first_run(PROMPT, **stages | {"expect": {"patient_id": 9}})

    bundle = admitted.dir / "program/bundle"
    edited = Workflow.load(bundle)
    edited.steps[0].intent = "Edited"
    edited.save(bundle)
    assert run_compiled(admitted.dir, amount="4", note="Edited").status == "not_admitted"


@pytest.mark.web
def test_an_agent_admits_only_within_its_signed_policy(user, clinic, task):
    signer, bot = key(user, task, "policy_signer", "dana"), key(user, task, "agent", "bot-1")
    compiler = FirstRunCompiler(PROMPT, params=list(VALUES), **task)
    assert compiler.record(ScriptedAgent(STEPS, principal_id="bot-1"), VALUES).status == "draft"
    with pytest.raises(AdmissionError, match="takes a person"):
        compiler.confirm_checks(principal_id="bot-1")
    compiler.confirm_checks(principal_id="dana")
    now = datetime.now(timezone.utc)
    policy = {
        "policy_id": "claims",
        "signer": "dana",
        "signed_at": (now - timedelta(2)).isoformat(),
        "expires_at": (now + timedelta(1)).isoformat(),
        "allowed_hosts": [f"127.0.0.1:{clinic.port}"],
        "allowed_actions": ["click", "type"],
        "allowed_effects": ["record_written"],
        "agent_principals": ["bot-1"],
        "allow_self_admission": True,
    }

    def admit(by=signer, **changes):
        signed = authority.sign_policy(authority.AdmissionPolicy(**policy | changes), by)
        admitter = authority.principal_from_key(bot, task["key_dir"], policy=signed)
        return compiler.admit(admitter=admitter, canary_params=[{"amount": "1", "note": "Canary"}])

    for changes in (
        {"allow_self_admission": False},
        {"allowed_hosts": ["app.test"]},
        {"allowed_effects": []},
    ):
        assert admit(**changes).status == "needs_person"
    for changes in (
        {"by": bot},
        {"expires_at": (now - timedelta(1)).isoformat()},
        {"agent_principals": ["bot-2"]},
    ):
        with pytest.raises(AdmissionError, match="admission policy"):
            admit(**changes)
    assert len(clinic.new_claims()) == 1
    assert admit().admission["mode"] == "agent_policy"
    assert len(clinic.new_claims()) == 4


@pytest.mark.web
def test_claude_makes_a_draft_that_a_replayer_refuses(clinic, task):
    steps = [{name: text.format(**VALUES) for name, text in step.items()} for step in STEPS]
    with serving(first_run.Model(steps)) as model:
        agent = ClaudeAgent(base_url=model.url, api_key=first_run.KEY)
        draft = compile_first_run(PROMPT, params=VALUES, agent=agent, **task)
    assert (draft.status, draft.run1["agent"]["model_calls"]) == ("draft", len(steps) + 1), draft
    bundle = draft.dir / "program/bundle"
    with scripting.opened(clinic.url) as backend:
        report = Replayer(backend).run(Workflow.load(bundle), bundle_dir=bundle, run_dir=draft.dir / "run")
    assert not report.success
    assert "not admitted" in report.model_dump_json()
    assert len(clinic.new_claims()) == 1


@pytest.mark.web
@pytest.mark.parametrize(
    ("row", "status"), [("Jane Sample", "admitted"), ("Omar Example", "refused_wrong_record")]
)
def test_a_single_page_app_with_a_rest_store(user, task, row, status):
    url, store, stop = fault_server.serve()
    verify = user.root / "verify.yaml"
    source = {"kind": "rest", "base_url": url, "records_path": "/api/db", "records_key": "records"}
    verify.write_text(json.dumps({"schema_version": "openadapt.verify/v1", "verifier": source}))
    clicks = [
        {"click": "Sign In"},
        {"click": "Open", "near": row},
        {"click": "New Encounter"},
        {"click": "Triage"},
    ]
    task |= {
        "url": url,
        "verify": verify,
        "expect": {"patient_id": "p1"},
        "on_screen": ["Jane Sample", "MRN P1"],
    }
    try:
        done = compile_first_run(
            "Save the note {note} for Jane Sample",
            params={"note": "First"},
            agent=ScriptedAgent([*clicks, {"type": "{note}", "into": "Note"}, {"click": "Save Encounter"}]),
            confirm_checks="dana",
            admitter=authority.principal_from_key(key(user, task, "admitter_key", "ci"), task["key_dir"]),
            canary_params=[{"note": "Canary"}],
            **task,
        )
        assert done.status == status, done
        saved = [(one["patient_id"], one["note"]) for one in store.snapshot()["records"]]
        assert saved == ([("p1", "First"), ("p1", "Canary")] if done.admitted else [])
    finally:
        stop()
