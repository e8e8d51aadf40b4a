"""`openadapt_flow.jit`: scripted agents in each dialect, judged by the clinic's database."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from apps import bedside
from openadapt_flow import jit
from openadapt_flow.jit import Op, TaskSignature, UnsupportedAction, authority, translate
from openadapt_flow.runtime.effects import RestRecordVerifier
from support import first_run, guarding, scripting
from support.clinic import CLAIM, SHOWN, open_patient, row
from support.leaks import files_holding
from support.relay import serving
from support.user import Task
from support.waiting import DEADLINE_S

TASK = TaskSignature("clinic.claim", first_run.CLAIM_PROMPT, {"member": str, "amount": str, "note": str})
CANARY = {"member": "K-2041", "amount": "1.50", "note": "Canary"}


class Agent:
    """Plays `script(inputs)`, and counts its calls."""

    def __init__(self, dialect, script):
        self.dialect, self.script, self.calls = dialect, script, 0

    def run(self, request, computer):
        self.calls += 1
        self.seen = [computer.execute(action) for action in self.script(request.inputs)]


@pytest.fixture(scope="module")
def points(clinic_server):
    """Where a model would see each control."""
    clinic_server.reset()
    with scripting.opened(clinic_server.url) as backend:
        page = backend.page
        found = {"member": scripting.centre(page, "#member")}
        open_patient(page)
        found |= {name: scripting.centre(page, f"#{name}") for name in ("amount", "note", "kind", "save")}
        page.go_back()
        return found | {"open": scripting.centre(page, "a.open")}


@pytest.fixture
def cached(user, clinic, monkeypatch):
    guarding.move_in(user, monkeypatch)
    usual = {"task": TASK, "app": jit.WebApp(clinic.url), "verifier": clinic.source, "cache_dir": user.cwd}
    return lambda agent=None, **given: jit.compile_agent(agent, policy="clinical-write", **usual | given)


def by_selector(inputs, member=None):
    yield {"kind": "type", "target": "#member", "text": member or inputs["member"]}
    yield {"kind": "click", "target": "#search"}
    yield {"kind": "click", "target": "a.open"}
    for name in ("amount", "note"):
        yield {"kind": "click", "target": f"#{name}"}
        yield {"kind": "type", "text": inputs[name]}
    yield {"kind": "click", "target": "#save"}


def anthropic(points, inputs):
    def click(name):
        return {"action": "left_click", "coordinate": points[name]}

    yield from [
        {"action": "screenshot"},
        click("member"),
        {"action": "type", "text": inputs["member"] + "\n"},
    ]
    yield from [click("open"), click("amount"), {"action": "type", "text": inputs["member"]}]
    yield from [{"action": "key", "text": "ctrl+a"}, {"action": "type", "text": inputs["amount"]}]
    yield from [click("kind"), {"action": "type", "text": "Lab work"}, {"action": "key", "text": "Return"}]
    yield from [click("note"), {"action": "type", "text": inputs["note"]}]
    yield {"type": "tool_use", "name": "computer", "input": click("save")}


def openai(points, inputs):
    def click(name):
        return {"type": "click", "button": "left", "x": points[name][0], "y": points[name][1]}

    search = [
        click("member"),
        {"type": "type", "text": inputs["member"]},
        {"type": "keypress", "keys": ["ENTER"]},
    ]
    yield {"type": "computer_call", "actions": search, "pending_safety_checks": []}
    yield {"type": "computer_call", "action": click("open")}
    yield from [click("kind"), {"type": "type", "text": "Lab work"}]
    for name in ("amount", "note"):
        yield from [click(name), {"type": "type", "text": inputs[name]}]
    yield click("save")


def playwright_mcp(_points, inputs):
    fields = [{"target": f"#{name}", "type": "textbox", "value": inputs[name]} for name in ("amount", "note")]
    yield {
        "name": "browser_type",
        "arguments": {"target": "#member", "text": inputs["member"], "submit": True},
    }
    yield {"name": "browser_click", "arguments": {"element": "Open", "target": "a.open"}}
    yield {"name": "browser_fill_form", "arguments": {"fields": fields}}
    yield {"name": "browser_select_option", "arguments": {"target": "#kind", "values": ["lab"]}}
    yield {"name": "browser_click", "arguments": {"target": "#save"}}


@pytest.mark.parametrize("script", [anthropic, openai, playwright_mcp])
def test_each_makers_dialect_gives_a_program(user, clinic, cached, points, script):
    agent = Agent(script.__name__, lambda inputs: script(points, inputs))
    task = cached(agent, constants=["Lab work"])
    first = task.run(**SHOWN)
    assert (first.status, first.cache, first.agent_called) == ("needs_human_admit", "miss", True), first
    assert agent.seen[-1].png.startswith(b"\x89PNG")
    task.confirm_params(principal_id="dana", accept_params=list(SHOWN))
    task.review(principal_id="dana", reviewed_steps=[step["id"] for step in task.status()["steps"]])
    canary = task.canary(principal_id="dana", **CLAIM)
    assert canary.verified, canary
    assert clinic.new_claims("number, amount, note, kind") == [(*row(SHOWN), "lab"), (*row(CLAIM), "lab")]


def test_the_agent_is_called_on_a_miss_only(user, clinic, cached):
    agent, halts = Agent("generic", by_selector), []
    task = cached(agent, on_halt=halts.append)
    assert task.run(request_id="claim-0000", **SHOWN).status == "needs_human_admit"
    assert task.status()["on_screen"] == ["{member}"]
    waits = task.run(**CLAIM)
    assert (waits.status, waits.cache, waits.agent_called) == ("needs_human_admit", "pending", False)

    key = authority.load_encrypted_key(first_run.registered(user, "admitter_key", "ci"))
    ci = authority.principal_from_key(key, user.home / ".openadapt/jit")
    with pytest.raises(jit.AdmissionError, match="parameters must be confirmed"):
        task.canary(principal_id=ci, **CANARY)
    task.confirm_params(principal_id=ci, accept_params=list(SHOWN))
    with pytest.raises(jit.AdmissionError, match="review"):
        task.canary(principal_id="dana", **CANARY)
    with pytest.raises(jit.AdmissionError, match="0 of 1 verified canaries"):
        task.admit_with_key(ci)
    assert task.canary(principal_id=ci, **CANARY).verified
    with pytest.raises(jit.AdmissionError, match="terminal"):
        task.admit(principal_id="dana")
    assert (task.admit_with_key(ci)["outcome"], task.admitted) == ("admitted", True)

    assert task.run(request_id="claim-0000", **SHOWN).status == "refused"
    for _ in range(2):
        hit = task.run(request_id="claim-0001", **CLAIM)
        assert (hit.verified, hit.cache, hit.model_calls) == (True, "hit", 0), hit
    clinic.set_fault("wrong-hidden-id")
    stopped = task.run(**CLAIM | {"note": "Stopped"})
    assert (stopped.verified, halts) == (False, [stopped])
    assert json.loads(stopped.inbox_item.read_text())["status"] == stopped.status
    clinic.set_fault("none")
    assert task.run(**CLAIM | {"note": "Next"}).verified

    elsewhere = cached(agent, app=jit.WebApp(clinic.url + "patients/9"))
    assert elsewhere.run(**CLAIM).status == "refused"
    (task.bundle_dir / "admission.json").write_text("{}")
    assert (task.run(**CLAIM).status, task.admitted) == ("refused", False)
    assert agent.calls == 1
    assert clinic.new_claims() == [row(SHOWN), row(CANARY), row(CLAIM), row(CLAIM | {"note": "Next"})]


def test_two_callers_miss_together_and_a_person_takes_the_draft_on(user, clinic, cached):
    answered = threading.Event()

    def slow(inputs):
        assert answered.wait(DEADLINE_S)
        yield from by_selector(inputs)

    def call(_):
        result = cached(agent).run(**SHOWN)
        answered.set()
        return result.status

    agent = Agent("generic", slow)
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(call, range(2))) == ["needs_human_admit", "refused"]
    assert (agent.calls, clinic.new_claims()) == (1, [row(SHOWN)])

    task = cached(agent)
    accepted = [word for name in SHOWN for word in ("--accept-param", name)]
    user.succeeds("jit", "review", task.program_dir, "--principal", "dana", *accepted, "--all-steps-shown")
    assert task.canary(principal_id="dana", **CANARY).verified
    assert user.call("jit", "admit", task.task_dir, "--principal", "dana").code != 0
    user.start("jit", "admit", task.task_dir, "--principal", "dana", terminal=True).expect(
        '"outcome": "admitted"'
    )
    assert json.loads(user.call("jit", "status", task.task_dir).stdout)["state"] == "ADMITTED"
    assert task.admitted
    user.succeeds("jit", "reject", task.task_dir, "--principal", "dana")
    assert task.state() is None


@pytest.mark.privacy
def test_with_a_key_an_agents_program_is_sealed(user, clinic, cached, monkeypatch):
    monkeypatch.setenv("OPENADAPT_BUNDLE_KEY", user.env.setdefault("OPENADAPT_BUNDLE_KEY", "a passphrase"))
    task = cached(Agent("generic", by_selector))
    assert task.run(**SHOWN).status == "needs_human_admit"
    key = authority.load_encrypted_key(first_run.registered(user, "admitter_key", "ci"))
    ci = authority.principal_from_key(key, user.home / ".openadapt/jit")
    task.confirm_params(principal_id=ci, accept_params=list(SHOWN))
    assert task.canary(principal_id=ci, **CANARY).verified
    assert (task.admit_with_key(ci)["outcome"], task.admitted) == ("admitted", True)
    assert task.run(request_id="claim-0001", **CLAIM).verified
    assert (task.bundle_dir / "workflow.json.enc").exists()
    assert files_holding(CLAIM["note"], user.root) == files_holding("Okafor", user.root) == []
    user.succeeds("jit", "reject", task.task_dir, "--principal", "dana")
    (rejected,) = user.cwd.rglob("rejected-*/bundle")
    user.run(Task(None, rejected), CLAIM).is_refused()
    assert clinic.new_claims() == [row(SHOWN), row(CANARY), row(CLAIM)]


def test_a_first_run_that_stops(clinic, cached):
    def on_another_patient(inputs):
        yield from by_selector(inputs, "K-33070")

    wrong = cached(Agent("generic", on_another_patient), constants=["K-33070"]).run(**CLAIM)
    assert wrong.status == "scope_refused", wrong
    assert "K-33070" in wrong.detail
    with cached().recording(**SHOWN) as first:
        assert "Not done" in first.computer.execute({"kind": "click", "x": 5000, "y": 5}).notes[0]
        first.computer.execute({"kind": "drag", "x": 1, "y": 1, "end_x": 9, "end_y": 9})
    assert first.result.status == "unsupported"
    assert clinic.is_untouched()


@pytest.mark.web
def test_a_first_run_whose_save_went_wrong_waits_for_a_person(clinic, cached):
    agent = Agent("generic", by_selector)
    task = cached(agent)
    clinic.set_fault("drop-note")
    assert task.run(**SHOWN).status == "readback_refused"
    clinic.set_fault("none")
    assert (task.run(**CLAIM).status, agent.calls) == ("refused", 1)
    task.reject(principal_id="dana", reason="The app lost the note")
    assert (task.run(**SHOWN).status, agent.calls) == ("refused", 1)
    rest = RestRecordVerifier(clinic.url, records_path="/api/claims")
    again = cached(agent, verifier=rest).run(**SHOWN | {"note": "Again"})
    assert (again.status, agent.calls) == ("needs_human_admit", 2), again
    assert clinic.new_claims() == [row(SHOWN | {"note": ""}), row(SHOWN | {"note": "Again"})]


@pytest.mark.web
def test_an_agent_admits_after_as_many_canaries_as_its_policy_asks(user, clinic, cached):
    signer = authority.load_encrypted_key(first_run.registered(user, "policy_signer", "dana"))
    bot = authority.load_encrypted_key(first_run.registered(user, "agent", "bot-1"))
    now = datetime.now(timezone.utc)
    policy = {
        "policy_id": "claims",
        "signer": "dana",
        "signed_at": now.isoformat(),
        "expires_at": (now + timedelta(1)).isoformat(),
        "allowed_actions": ["click", "type"],
        "allowed_effects": ["record_written"],
        "agent_principals": ["bot-1"],
        "min_clean_canaries": 2,
    }

    def allowed_on(host):
        signed = authority.sign_policy(policy | {"allowed_hosts": [host]}, signer)
        return authority.principal_from_key(bot, user.home / ".openadapt/jit", policy=signed)

    task, admitter = cached(Agent("generic", by_selector)), allowed_on(f"127.0.0.1:{clinic.port}")
    task.run(**SHOWN)
    task.confirm_params(principal_id=admitter, accept_params=list(SHOWN))
    with pytest.raises(jit.AdmissionError, match="does not allow"):
        task.canary(principal_id=allowed_on("app.test"), **CANARY)
    for values, outcome in [(CANARY, "needs_person"), (CLAIM, "admitted")]:
        assert task.canary(principal_id=admitter, **values).verified
        assert task.admit_with_key(admitter)["outcome"] == outcome
    assert clinic.new_claims() == [row(SHOWN), row(CANARY), row(CLAIM)]


def test_a_signature_has_the_python_engines_key():
    typed = TaskSignature("a.b", "x {n}", {"n": int, "s": "string", "b": bool, "f": float})
    assert typed.key == "a.b-8533388cfdbc"
    assert TaskSignature("a", "x", record_check="a" * 64, environment="https://é#1").key == "a-7028b40c9afe"
    values = {"n": 1, "s": "", "b": True, "f": 1.5}
    assert typed.validate(values) == {"n": "1", "s": "", "b": "true", "f": "1.5"}
    for wrong in ({"n": True}, {"n": "1"}, {"s": 3}, {"f": float("nan")}, {"other": 1}):
        with pytest.raises(jit.ParamError):
            typed.validate(values | wrong)
    with pytest.raises(ValueError, match="task id"):
        TaskSignature("../a", "x")
    assert jit.SurfaceApp({"kind": "macos", "macos_app": "Ledger"}).origin == "macos://ledger"
    for backend in ({"kind": "web"}, {"kind": "windows", "agent_url": "http://me:secret@desk:5001"}):
        with pytest.raises(ValueError, match="which desktop|HOST:PORT"):
            jit.SurfaceApp(backend)


@pytest.mark.parametrize(
    ("dialect", "action"),
    [
        ("anthropic", {"action": "triple_click", "coordinate": [1, 2]}),
        ("anthropic", {"action": "left_click", "coordinate": [1, 2], "text": "shift"}),
        ("anthropic", {"action": "left_click", "coordinate": [1]}),
        ("anthropic", {"action": "key", "text": "a+b"}),
        ("openai", {"type": "click", "button": "back", "x": 1, "y": 2}),
        ("openai", {"type": "drag", "path": [{"x": 1, "y": 2}] * 3}),
        ("openai", {"action": {"type": "wait"}, "pending_safety_checks": [{"id": "1"}]}),
        ("playwright_mcp", {"name": "browser_click", "arguments": {"ref": "f1e3"}}),
        ("playwright_mcp", {"name": "browser_evaluate", "arguments": {"function": "() => 1"}}),
        ("generic", {"kind": "click", "x": 1}),
        ("generic", {"kind": "wait", "seconds": -1}),
        ("generic", []),
    ],
)
def test_what_cannot_be_recorded_is_refused(dialect, action):
    with pytest.raises(UnsupportedAction):
        translate(dialect, action)


def test_dialects_meet_in_the_same_steps():
    select_all = [Op("hotkey", key="a", modifiers=("Control",))]
    assert translate("openai", {"type": "keypress", "keys": ["CTRL", "A"]}) == select_all
    assert translate("anthropic", {"name": "key", "input": {"text": "ctrl+a"}}) == select_all
    jit.register_dialect("own", lambda action: [Op("click", target=action["tap"])])
    assert translate("own", {"tap": "#a"}) == translate("generic", {"kind": "click", "target": "#a"})
    with pytest.raises(ValueError, match="built in"):
        jit.register_dialect("openai", list)


LONG_PAGE = """<h1>Ada Okafor (B-101)</h1><canvas width=99 height=99></canvas>
<div style="height: 1500px"></div>
<iframe style="position: absolute; left: 100px; top: 1700px; border: 9px solid" srcdoc="
<form method=post action=/charts/1/notes>
<label style='display: block; height: 50px'>Note <input name=text></label>
<button>Add note</button></form>"></iframe><div style="height: 1500px"></div>"""


@pytest.mark.web
def test_a_sign_in_a_scroll_and_a_point_in_a_frame(user, cached, monkeypatch):
    monkeypatch.setattr(bedside, "CHART", LONG_PAGE)
    monkeypatch.setenv("OPENADAPT_FLOW_SECRET_PASSWORD", bedside.PASSWORD)
    signature = TaskSignature("ward.note", "As nurse, add a note for bed B-101", {"note": str})
    with serving(bedside.Bedside(user.root / "ward.db")) as ward:
        task = cached(task=signature, app=jit.WebApp(ward.url), verifier=ward.store.source)
        with task.recording(note="Slept well") as first:
            do = first.computer.execute
            do({"kind": "type", "target": "[name=user]", "text": "nurse"})
            do({"kind": "press", "key": "Tab"})
            do({"kind": "type", "text": "{secret}\n"})
            listed = do({"kind": "type", "target": "[name=who]", "text": "B-101\n"}).text
            for target in ("a", "a[[", "#none"):
                with pytest.raises(UnsupportedAction):
                    do({"kind": "click", "target": target})
            do({"kind": "click", "target": "aria-ref=" + re.findall(r'\[(e\d+)\] link "Open"', listed)[0]})
            with pytest.raises(UnsupportedAction, match="drawing"):
                do({"kind": "click", "target": "canvas"})
            do({"kind": "scroll", "x": 600, "y": 300, "dy": 1500})
            do({"kind": "click", "x": 125, "y": 255})
            do({"kind": "type", "text": first.request.inputs["note"]})
            with pytest.raises(UnsupportedAction, match="entered whole"):
                do({"kind": "press", "key": "Backspace"})
            do({"kind": "press", "key": "Enter"})
        assert first.result.status == "needs_human_admit", first.result.detail
        assert task.status()["on_screen"] == ["B-101"]
        task.confirm_params(principal_id="dana", accept_params=["note"])
        task.review(principal_id="dana", reviewed_steps=[step["id"] for step in task.status()["steps"]])
        assert task.canary(principal_id="dana", note="Canary").verified
        assert ward.store.sql("SELECT patient_id, text FROM notes") == [(1, "Slept well"), (1, "Canary")]
