"""The reference records and compiles; our engine runs what it made. Each app's own store is the judge."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from apps.portal import Portal, Shape
from support import browser
from support.clinic import SHOWN, row
from support.process import Process
from support.relay import serving
from support.user import Task

pytestmark = pytest.mark.timeout(1200)

CLAIM = SHOWN | {"amount": "19.95", "note": "Dressing changed"}
SALT = "kept outside the bundle"
CLAIMS = {
    "clinic": "SELECT id, patient_id, amount, note, kind, created_at FROM claims",
    "portal": "SELECT id, owner, amount, note FROM claims",
}
PORTALS = {
    "plain": Shape(),
    "wizard": Shape(search="post", listing="row-click", submit="wizard", address="session", hidden="none"),
}


def enter(*fields):
    return [act for name in fields for act in (["click", f"[name={name}]"], ["type", SHOWN[name], name])]


ACTS = {
    "clinic": [
        *enter("member"),
        ["click", "#search"],
        ["click", "a.open"],
        *enter("amount", "note"),
        ["click", "#urgent"],
        ["click", "#save"],
    ],
    "plain": [
        *enter("member"),
        ["press", "Enter"],
        ["click", ".go"],
        ["scroll", 0, 40],
        *enter("amount"),
        ["press", "Tab"],
        ["type", SHOWN["note"], "note"],
        ["click", "#save"],
    ],
    "wizard": [
        *enter("member"),
        ["click", "#find"],
        ["click", ".go td >> nth=1"],
        *enter("amount", "note"),
        ["click", "#review"],
        ["click", "#save"],
    ],
}


@pytest.fixture(scope="module")
def made(new_user, reference_python, clinic_server):
    """A folder for each app, with the reference's `rec` and `bundle`."""
    clinic_server.reset()
    with (
        new_user() as teacher,
        serving(Portal(PORTALS["plain"], teacher.root / "plain.db")) as plain,
        serving(Portal(PORTALS["wizard"], teacher.root / "wizard.db")) as wizard,
    ):
        mined = {"mine_effects": True, "bind_effect_params": True}
        tasks = {
            "clinic": {"url": clinic_server.url, "db": str(clinic_server.path), "query": CLAIMS["clinic"]},
            "plain": {
                "url": plain.url,
                "db": str(plain.database),
                "query": CLAIMS["portal"],
                "compile": mined,
            },
            "wizard": {"url": wizard.url, "salt": SALT},
        }
        plan = {
            "tasks": [
                task | {"acts": ACTS[name], "out": str(teacher.cwd / name)} for name, task in tasks.items()
            ],
            "executable": browser.executable(),
            "flags": browser.FLAGS,
        }
        argv = [reference_python, "-I", Path(__file__).with_name("demonstrate.py"), json.dumps(plan)]
        script = Process(argv, env=teacher.env, cwd=teacher.cwd)
        teacher.started.append(script)
        assert script.child.wait(1000) == 0, "".join(script.streams())
        assert len(clinic_server.new_claims()) == len(plain.claims()) == len(wizard.claims()) == 1
    return teacher.cwd


def deploy(user, url, database, query):
    config = {
        "name": "task",
        "backend": {"kind": "web", "url": url},
        "effects": {"kind": "sql", "sqlite_database": str(database), "sql_query": query},
        "runtime": {"profile": "standard", "durable": True, "require_settled": True},
        "policy": {"policy": "clinical-write"},
    }
    (user.cwd / "deploy.yaml").write_text(json.dumps(config))
    return "--config", "deploy.yaml"


def binding(user, **match):
    match |= {"amount": {"param": "amount"}, "note": {"param": "note"}}
    effect = {"kind": "record_written", "match": match, "count_new_only": True}
    steps = [
        {"step": "step_009", "effects": [effect | {"idempotency_key": match["note"], "key_field": "note"}]}
    ]
    written = {"workflow_name": "task", "steps": steps, "not_compared": {"member": "it only finds the row"}}
    (user.cwd / "binding.yaml").write_text(
        json.dumps({"schema": "openadapt.record-check-binding/v1", **written})
    )
    return "--binding", "binding.yaml"


@pytest.fixture(scope="module")
def claims_task(made, new_user, reference_python):
    """The clinic's bundle, with a record check that the reference has bound."""
    with new_user() as binder:
        binder.command = [reference_python, "-m", "openadapt_flow"]
        flags = binding(binder, patient_id="7")
        binder.succeeds("bind-record-checks", made / "clinic/bundle", *flags, "-o", "bound")
    return Task(None, binder.cwd / "bound")


@pytest.fixture
def file_claim(user, clinic, claims_task):
    flags = deploy(user, clinic.url, clinic.path, CLAIMS["clinic"])
    return lambda params=CLAIM, **options: user.run(claims_task, params, *flags, **options)


@pytest.fixture
def portal(user, request):
    with serving(Portal(PORTALS[getattr(request, "param", "plain")], user.root / "portal.db")) as app:
        app.flags = deploy(user, app.url, app.database, CLAIMS["portal"])
        yield app


@pytest.fixture
def edited(user, made):
    """Makes a copy of the portal's bundle as `edit` changes it. With no manifest it has no digest to fail."""

    def make(edit, sealed=False):
        folder = shutil.copytree(made / "plain/bundle", user.cwd / "edited")
        workflow = json.loads((folder / "workflow.json").read_text())
        edit(workflow)
        if not sealed:
            del workflow["manifest"]
            (folder / "manifest.json").unlink()
        (folder / "workflow.json").write_text(json.dumps(workflow))
        return Task(None, folder)

    return make


def test_a_claim_is_verified_on_the_right_record_and_only_once(clinic, file_claim):
    report = file_claim(request_id="one").ends("VERIFIED")
    assert clinic.new_claims("number, amount, note, urgent") == [(*row(CLAIM), 1)]
    assert report["fence"] == {"kind": "values", "held_back": []}
    opening, save = report["results"][3], report["results"][-1]
    assert opening["identity"]["status"] == save["identity"]["status"] == "verified"
    assert "region_stable" not in opening.get("not_evaluated", [])
    assert file_claim(request_id="one").ends("VERIFIED")["idempotent_replay"]
    assert len(clinic.new_claims()) == 1


@pytest.mark.parametrize(
    "fault", ["only-look-alike", "wrong-link", "swap-record", "wrong-hidden-id", "truncate-note"]
)
def test_a_wrong_screen_writes_nothing(clinic, file_claim, fault):
    clinic.set_fault(fault)
    file_claim().ends("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
    assert clinic.is_untouched()


def test_the_key_of_a_rows_link_tells_it_from_its_twin(clinic, file_claim):
    clinic.set_fault("twin-rows")
    file_claim().ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize("member", ["K-3307", "K-204"])
def test_another_member_is_not_filed_under_the_demonstrations(clinic, file_claim, member):
    file_claim(CLAIM | {"member": member}).ends("REJECTED_POLICY")
    assert clinic.is_untouched()


@pytest.mark.parametrize("fault", ["double-submit", "drop-connection"])
def test_the_save_is_sent_once(clinic, file_claim, fault):
    clinic.set_fault(fault)
    report = file_claim().ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]
    assert bool(report["fence"]["held_back"]) == (fault == "double-submit")


def test_a_false_banner_is_not_believed(clinic, file_claim):
    clinic.set_fault("drop-write")
    file_claim().ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == []


def test_a_bundle_with_no_check_can_only_be_rehearsed(user, clinic, made):
    task = Task(None, made / "clinic/bundle")
    assert "no record check" in user.run(task, CLAIM, "--url", clinic.url).is_refused()
    linted = user.call("lint", task.bundle)
    assert linted.code == 1
    assert "missing_effect_contract" in linted.output
    assert "fixed_record" in linted.output
    assert user.call("certify", task.bundle, "--policy", "clinical-write").code == 2
    user.run(task, {"note": "Rehearsed"}, "--url", clinic.url, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert clinic.new_claims() == [row(SHOWN | {"note": "Rehearsed"})]


def test_mined_checks_verify_this_runs_values(user, portal, made):
    user.run(Task(None, made / "plain/bundle"), CLAIM, *portal.flags).ends("VERIFIED")
    assert portal.claims() == [row(CLAIM)]


def test_a_look_alike_in_the_portal_writes_nothing(user, portal, made, monkeypatch):
    monkeypatch.setattr("apps.portal.MEMBERS", [(1, "K-20410", "Ada Marsh", "1980-03-04")])
    report = user.run(Task(None, made / "plain/bundle"), CLAIM, *portal.flags).ends("REJECTED_POLICY")
    assert "K-20410" in report["stop"]["found"][0]
    assert portal.claims() == []


@pytest.mark.parametrize("portal", ["wizard"], indirect=True)
def test_a_wizard_with_a_key_of_the_users_and_a_row_with_no_locator(user, portal, made):
    user.succeeds("bind-record-checks", made / "wizard/bundle", *binding(user, owner="1"), "-o", "bound")
    task = Task(None, user.cwd / "bound")
    assert "OPENADAPT_FLOW_IDENTITY_SALT" in user.run(task, CLAIM, *portal.flags).is_refused()
    user.env["OPENADAPT_FLOW_IDENTITY_SALT"] = "another key"
    user.run(task, CLAIM, *portal.flags).ends("REJECTED_POLICY")
    assert portal.claims() == []
    user.env["OPENADAPT_FLOW_IDENTITY_SALT"] = SALT
    user.run(task, CLAIM, *portal.flags).ends("VERIFIED")
    assert portal.claims() == [row(CLAIM)]


def test_a_step_that_saves_early_is_not_followed_by_a_second_save(user, portal, edited):
    def save_twice(workflow):
        steps = workflow["steps"]
        steps.insert(-1, steps[-1] | {"id": "step_early", "effects": [], "expect": []})

    report = user.run(edited(save_twice), CLAIM, *portal.flags).report()
    assert report["transaction_outcome"] in ("VERIFIED", "RECONCILIATION_REQUIRED"), report["summary"]
    assert portal.claims() == [row(CLAIM)]


def test_a_straight_graph_with_conditions_runs(user, portal, edited):
    def as_a_graph(workflow):
        steps = workflow.pop("steps")
        steps[5]["wait_until"] = {"kind": "text_present", "text": "Ada Marsh"}
        skipped = {"predicate": {"kind": "text_present", "text": "Accept cookies"}, "on_unmet": "skip"}
        steps.insert(0, steps[-1] | {"id": "cookies", "effects": [], "risk": "reversible", "guard": skipped})
        states = {
            str(at): {"id": str(at), "kind": "action", "step": step, "transitions": [{"target": str(at + 1)}]}
            for at, step in enumerate(steps)
        }
        end = {"id": str(len(steps)), "kind": "terminal", "outcome": "success"}
        workflow["program"] = {"entry": "0", "states": states | {end["id"]: end}}

    report = user.run(edited(as_a_graph), CLAIM, *portal.flags).ends("VERIFIED")
    assert report["results"][0]["skipped"]
    assert portal.claims() == [row(CLAIM)]


REFUSED = {
    "agent_run": lambda workflow: workflow.update(origin="agent_run"),
    "windows": lambda workflow: workflow.update(surface="windows"),
    "api_binding": lambda workflow: workflow["steps"][-1].update(api_binding={"method": "POST"}),
    "drag": lambda workflow: workflow["steps"][3].update(action="drag"),
    "loop": lambda workflow: workflow.update(program={"entry": "a", "states": {"a": {"kind": "loop"}}}),
    "step_003 and step_009": lambda workflow: workflow["steps"][3].update(
        effects=workflow["steps"][-1]["effects"]
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(user, portal, edited, name):
    assert name in user.run(edited(REFUSED[name]), CLAIM, *portal.flags).is_refused()


def test_a_tampered_bundle_is_refused(user, portal, edited):
    task = edited(lambda workflow: workflow["steps"][3]["anchor"].update(identity_template=None), sealed=True)
    assert "digest" in user.run(task, CLAIM, *portal.flags).is_refused()


def test_we_compile_the_references_recording_and_mine_its_check(user, clinic, made):
    user.succeeds("compile", made / "clinic/rec", "--out", "bundle", "--name", "task", "--accept-checks")
    task, flags = Task(None, user.cwd / "bundle"), deploy(user, clinic.url, clinic.path, CLAIMS["clinic"])
    assert "Okafor" not in (task.bundle / "workflow.json").read_text()
    user.run(task, CLAIM, *flags).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]
    clinic.reset()
    clinic.set_fault("misfile")
    user.run(task, CLAIM, *flags).ends("RECONCILIATION_REQUIRED")


def test_from_a_scaffold_and_a_draft_deploy_file_to_a_verified_save(user, clinic, made):
    bundle = made / "clinic/bundle"
    user.run(Task(None, bundle), {}, "--url", clinic.url, verb="replay").ends("COMPLETED_UNVERIFIED")
    user.succeeds("scaffold-verifier", bundle, "--db", clinic.path, "-o", "checks")
    user.succeeds(
        "bind-record-checks", bundle, "--binding", "checks/record_check.binding.yaml", "-o", "bound"
    )
    task = Task(None, user.cwd / "bound")
    user.succeeds("certify", task.bundle, "--policy", "clinical-write")
    user.run(task, CLAIM, "--url", clinic.url).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]

    argv = [sys.executable, "-m", "openadapt_flow.cli_config", "init", "bound", "--out", "draft.yaml"]
    assert Process(argv, env=user.env, cwd=user.cwd).finish().code == 0
    assert "backend.url" in user.run(task, CLAIM, "--config", "draft.yaml").is_refused()
    assert Process(argv, env=user.env, cwd=user.cwd).finish().code == 2


SAVE_ENCRYPTED = """
import shutil, sys
from openadapt_flow.ir import Workflow
Workflow.load(shutil.copytree(sys.argv[1], "sealed")).save("sealed", encrypt=True)
"""


@pytest.mark.parametrize("form", ["file set", "envelopes"])
def test_the_references_encrypted_bundles_run(user, portal, made, reference, reference_python, form):
    user.env["OPENADAPT_BUNDLE_KEY"] = "a long passphrase"
    if form == "file set":
        reference("seal", made / "plain/bundle", "-o", "sealed")
    else:
        argv = [reference_python, "-I", "-c", SAVE_ENCRYPTED, made / "plain/bundle"]
        assert Process(argv, env=user.env, cwd=user.cwd).finish().code == 0
    task = Task(None, user.cwd / "sealed")
    assert (task.bundle / ".openadapt-sealed.json").exists() == (form == "file set")
    assert not (task.bundle / "workflow.json").exists()
    user.run(task, CLAIM, *portal.flags).ends("VERIFIED")
    user.env["OPENADAPT_BUNDLE_KEY"] = "another passphrase"
    assert "the key is wrong" in user.run(task, CLAIM, *portal.flags).is_refused()
    assert portal.claims() == [row(CLAIM)]


def test_the_reference_opens_its_bundle_once_we_have_sealed_it(user, made, reference_python):
    user.env["OPENADAPT_BUNDLE_KEY"] = "a long passphrase"
    user.succeeds("seal", made / "plain/bundle", "-o", "sealed")
    load = "import openadapt_flow as flow; print(flow.Workflow.load('sealed').steps[3].id)"
    done = Process([reference_python, "-I", "-c", load], env=user.env, cwd=user.cwd).finish()
    assert (done.code, done.stdout) == (0, "step_003\n"), done.output
