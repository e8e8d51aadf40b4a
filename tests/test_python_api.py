"""`openadapt_flow.api` and the models of `ir`, on a task that a person showed."""

import asyncio
import json
import re
import shutil
import sys

import pytest
from openadapt_flow import RunReport, Workflow, api, ir
from openadapt_flow.bundle_validation import BundleIntegrityError, BundleValidationError
from openadapt_flow.runtime.effects import Effect, ValueExpr
from support.clinic import CLAIM, SHOWN, add_claim, row
from support.guarding import move_in
from support.paths import CHECKOUT
from support.user import Task


@pytest.fixture(autouse=True)
def _home(user, monkeypatch):
    move_in(user, monkeypatch)
    monkeypatch.chdir(user.cwd)


def rust_fields(file, struct):
    source = (CHECKOUT / "core/model/src" / file).read_text()
    body = re.search(rf"pub struct {struct} {{(.*?)\n}}", source, re.S)[1]
    fields = re.findall(r"((?:#\[serde[^\n]*\n\s*)*)pub (\w+):", body)
    renamed = lambda serde, name: (re.findall(r'rename = "(\w+)"', serde) or [name])[0]  # noqa: E731
    return {renamed(serde, name) for serde, name in fields if "(skip)" not in serde}


@pytest.mark.parametrize(
    ("file", "struct", "model"),
    [
        ("workflow.rs", "Workflow", ir.Workflow),
        ("workflow.rs", "Step", ir.Step),
        ("workflow.rs", "ParamSpec", ir.ParamSpec),
        ("workflow.rs", "Dialog", ir.DialogResponse),
        ("workflow.rs", "Manifest", ir.BundleManifest),
        ("check.rs", "Effect", Effect),
        ("check.rs", "ValueExpr", ValueExpr),
        ("report.rs", "Report", ir.RunReport),
        ("report.rs", "StepResult", ir.StepResult),
        ("report.rs", "Identity", ir.IdentityCheck),
        ("report.rs", "Halt", ir.HaltObservation),
        ("report.rs", "Envelope", ir.ExecutionOutcomeEnvelope),
    ],
)
def test_the_models_declare_every_field_of_the_rust_types(file, struct, model):
    assert rust_fields(file, struct) - model.model_fields.keys() == set()


@pytest.mark.parametrize(("name", "model"), [("Action", ir.ActionKind), ("ParamKind", ir.ParamKind)])
def test_the_enums_have_every_rust_variant(name, model):
    source = (CHECKOUT / "core/model/src/workflow.rs").read_text()
    variants = re.findall(r"^    (\w+),", re.search(rf"pub enum {name} {{(.*?)\n}}", source, re.S)[1], re.M)
    assert variants
    assert {re.sub(r"\B([A-Z])", r"_\1", variant).upper() for variant in variants} <= model.__members__.keys()


def test_a_bundle_survives_a_load_and_a_save_whole(claim_task, tmp_path):
    for number, bundle in enumerate([claim_task.bundle, *(CHECKOUT / "tests/stored").glob("*/*bundle*")]):
        workflow = Workflow.load(bundle)
        saved = workflow.model_copy(deep=True).save(tmp_path / str(number))
        assert json.loads(saved.read_text()) == json.loads((bundle / "workflow.json").read_text())
        assert Workflow.load(saved.parent) == workflow


def test_an_edited_workflow_is_resealed_and_runs(user, clinic, claim_task, tmp_path):
    workflow = Workflow.model_validate(Workflow.load(claim_task.bundle).model_dump(mode="json"))
    workflow.steps[-1].effects[0].match["kind"] = ValueExpr(literal="not what the app stores")
    workflow.steps[-1].effects[0].timeout_s = 0.5
    workflow.steps[0].from_a_later_release = {"kept": True}
    shutil.copytree(claim_task.bundle, tmp_path / "first")
    (tmp_path / "first/templates").mkdir()
    (tmp_path / "first/templates/step.png").write_bytes(b"picture")
    workflow.save(tmp_path / "first")
    Workflow.load(tmp_path / "first").save(tmp_path / "second")

    again = Workflow.load(tmp_path / "second")
    assert again.manifest.content_digest == workflow.manifest.content_digest
    assert list(again.manifest.file_hashes) == ["templates/step.png"]
    assert again.steps[0].from_a_later_release == {"kept": True}
    user.run(Task(None, tmp_path / "second"), CLAIM).ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_bad_bundle_is_refused(claim_task, tmp_path):
    with pytest.raises(FileNotFoundError):
        Workflow.load(tmp_path / "missing")
    path = shutil.copytree(claim_task.bundle, tmp_path / "bundle") / "workflow.json"
    path.write_text(path.read_text().replace('"name": "task"', '"name": "other"'))
    with pytest.raises(BundleIntegrityError):
        Workflow.load(path.parent)
    workflow = Workflow.load(path.parent, verify_integrity=False)
    workflow.steps[1].id = workflow.steps[0].id
    with pytest.raises(BundleValidationError, match="two steps"):
        workflow.save(tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_run_asks_then_saves_once(clinic, claim_task):
    def run(**keywords):
        return api.run(claim_task.bundle, params=CLAIM | {"amount": 19.95}, request_id="claim-1", **keywords)

    with pytest.raises(ValueError, match="needs a yes"):
        run()
    with pytest.raises(ZeroDivisionError):
        run(approve=lambda _: 1 / 0)
    assert run(approve=lambda _: "no").transaction_outcome == "HALTED_BEFORE_EFFECT"
    assert clinic.is_untouched()

    report = run(approve=lambda proposal: CLAIM["note"] in dict(proposal.values).values())
    assert report.transaction_outcome == "VERIFIED"
    assert run(approval_mode="not_gated").idempotent_replay
    assert clinic.new_claims() == [row(CLAIM)]
    assert RunReport.model_validate_json(report.save("kept").read_text()) == report


def test_a_cancelled_async_run_saves_nothing_and_can_be_asked_again(user, clinic, claim_task):
    def start(approve):
        return api.run_async(
            claim_task.bundle, params=CLAIM, request_id="claim-1", approve=approve, run_dir="run"
        )

    async def scenario():
        asked = asyncio.Event()

        async def never(_proposal):
            asked.set()
            await asyncio.Event().wait()

        async def yes(_proposal):
            return True

        task = asyncio.create_task(start(never))
        await asked.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert json.loads((user.cwd / "run/report.json").read_text())["transaction_outcome"] == "CANCELED"
        assert clinic.is_untouched()
        return await start(yes)

    assert asyncio.run(scenario()).transaction_outcome == "VERIFIED"
    assert clinic.new_claims() == [row(CLAIM)]


def test_compile_makes_parameters_of_typed_values_and_replay_uses_them(user, clinic, capfd):
    recording = user.record(clinic.url, add_claim, "--param", "member")
    clinic.reset()
    with pytest.raises(api.FlowCommandFailed) as failed:
        api.compile(recording, accept_params=["nope"])
    assert failed.value.exit_code == 2
    assert "amount, note" in "".join(capfd.readouterr())

    bundle = api.compile(recording, accept_params=["note"])
    assert Workflow.load(bundle).params == {"member": SHOWN["member"], "note": SHOWN["note"]}
    values = {"member": "K-3307", "note": "-a=b, c"}
    assert api.replay(bundle, clinic.url, params=values).success
    # The earlier report is still in the run folder.
    with pytest.raises(api.FlowCommandFailed):
        api.replay(bundle, clinic.url, params={"amount": "1"})
    assert clinic.new_claims() == [row(SHOWN | values)]

    decisions = {"amount": {"action": "rename", "name": "total"}, "note": {"action": "secret"}}
    (user.cwd / "decisions.json").write_text(json.dumps(decisions))
    workflow = Workflow.load(user.compile("--params-from", "decisions.json").bundle)
    assert (list(workflow.params), workflow.secret_params) == (["member", "total"], ["note"])
    assert SHOWN["note"] not in workflow.model_dump_json()


def test_the_command_starts_without_pydantic_or_playwright(user):
    script = (
        "import sys, openadapt_flow.__main__ as command; command.main(['--version']);"
        "print(sorted({'pydantic', 'playwright'} & sys.modules.keys()));"
        "import openadapt_flow.api, openadapt_flow.backends, openadapt_flow.recorder;"
        "print('playwright' in sys.modules)"
    )
    user.command = [sys.executable, "-c", script]
    assert user.succeeds().splitlines()[-2:] == ["[]", "False"]


def test_contracts_is_the_published_package():
    import importlib
    import pkgutil

    import openadapt_types
    from openadapt_flow import contracts

    assert contracts is openadapt_types
    name = next(found.name for found in pkgutil.iter_modules(contracts.__path__) if found.name[0] != "_")
    real = importlib.import_module(f"openadapt_types.{name}")
    assert importlib.import_module(f"openadapt_flow.contracts.{name}") is real
    assert real.__spec__.name == f"openadapt_types.{name}"
