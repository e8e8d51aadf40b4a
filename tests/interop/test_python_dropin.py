"""Code that was written for the reference runs unchanged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from openadapt_flow import Workflow
from support import browser
from support.clinic import SHOWN, row

SCRIPT = """
import json, sqlite3, sys
from openadapt_flow.backends.playwright_backend import PlaywrightBackend
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.effects import Effect, EffectKind, SqlRecordVerifier, ValueExpr

url, database = sys.argv[1:]
backend, close = PlaywrightBackend.launch(url, headless=True)
recorder = Recorder(backend, "rec", app_url=url)

def click(css):
    box = backend.page.locator(css).first.bounding_box()
    recorder.click(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2))

click("#amount")
recorder.type_text("42.50", param="amount")
click("#note")
recorder.type_text("Follow-up visit", param="note")
click("#save")
recording = recorder.finish()
close()

workflow = compile_recording(recording, "bundle", name="claim", risk_overrides={"step_004": "irreversible"})
match = {"note": ValueExpr(param="note")}
workflow.steps[4].effects = [Effect(kind=EffectKind.RECORD_WRITTEN, match=match, count_new_only=True)]
workflow.save("bundle")

backend, close = PlaywrightBackend.launch(url, headless=True)
verifier = SqlRecordVerifier(lambda: sqlite3.connect(database), "SELECT id, note FROM claims")
report = Replayer(backend, effect_verifier=verifier).run(
    workflow, params={"amount": "19.95", "note": "Dressing changed"}, bundle_dir="bundle", run_dir="run"
)
close()
print(json.dumps({
    "steps": [(step.id, step.action.value, step.param, step.risk) for step in workflow.steps],
    "params": workflow.params,
    "outcome": (report.transaction_outcome, report.success),
    "results": [(one.step_id, one.ok, one.effect_verified, one.error) for one in report.results],
}))
"""

WHERE_PLAYWRIGHT_LOOKS = """
import json, re
from playwright.sync_api import Error, sync_playwright
with sync_playwright() as playwright:
    try:
        playwright.chromium.launch()
    except Error as error:
        print(json.dumps(re.search("doesn't exist at (.*)", error.message)[1]))
"""

# Each module's tier 1 names. Where there is a colon, only the keywords after it are tier 1.
BACKEND = (
    "launch viewport url page_title page_count screenshot click right_click hover drag type_text press scroll"
)
TIER_1 = {
    "": "ActionKind Anchor HealEvent Landmark Postcondition PostconditionKind Resolution RunReport Step"
    " StepResult UnarmedStep Workflow Workflow.load Workflow.save RunReport.save",
    "bundle_validation": "BundleIntegrityError",
    "__main__": "main",
    "api": "record compile replay FlowCommandFailed",
    "backends": "PlaywrightBackend:screenshot_scale,screenshot_mask_selectors "
    + " ".join(f"PlaywrightBackend.{name}" for name in BACKEND.split()),
    "recorder": "Recorder:app_url,system_of_record_reader,settle_interval_s,settle_stable_frames,"
    "settle_timeout_s Recorder.click Recorder.double_click Recorder.type_text Recorder.press Recorder.scroll"
    " Recorder.finish",
    "compiler": "compile_recording:name",
    "runtime": "Replayer:effect_verifier,durable,require_settled,use_structural,governed_authorization,"
    "poll_interval_s Replayer.run:params,worklists,bundle_dir,run_dir,save_healed_to,resume_from,run_id,"
    "idempotency_key,execution_target_kind,execution_origin,execution_entry_url",
    "deployment": "load_deployment build_effect_verifier",
    "runtime.effects": "Effect Effect.resolve Effect.contract_hash EffectKind ValueExpr AuthRef EffectState"
    " Verdict EffectVerdict EffectVerifier.capture_pre_state EffectVerifier.verify RestRecordVerifier"
    " SqlRecordVerifier FhirEffectVerifier",
    "verify_run": "load_verify_config parse_verify_config capture_baseline verify_run write_result"
    " check_effect_receipt VerifyRunError",
    "guard": "GuardTask load_task check_identity GuardedSave GuardedSave.from_file GuardedSave.task_state"
    " GuardedSave.begin Guard.commit Guard.confirm GuardRefused",
}
DESCRIBE = """
import enum, functools, importlib, inspect, json, sys
import pydantic

def describe(thing):
    if isinstance(thing, property):
        return {}
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        return {member.name: member.value for member in thing}
    if inspect.isclass(thing) and issubclass(thing, pydantic.BaseModel):
        return {name: field.is_required() for name, field in thing.model_fields.items()}
    if inspect.isclass(thing) and issubclass(thing, Exception) and not inspect.isfunction(thing.__init__):
        return {"base": thing.__base__.__name__}
    return {
        name: [one.kind.name, at if one.kind is one.POSITIONAL_OR_KEYWORD else None, default(one)]
        for at, (name, one) in enumerate(inspect.signature(thing).parameters.items())
    }

def default(parameter):
    return "required" if parameter.default is parameter.empty else repr(parameter.default)

found = {}
for module, names in json.loads(sys.argv[1]).items():
    loaded = importlib.import_module(f"openadapt_flow.{module}".rstrip("."))
    for name in names.split():
        found[f"{module} {name}"] = describe(functools.reduce(getattr, name.split(":")[0].split("."), loaded))
print(json.dumps(found))
"""
# Their other fields belong to features that are out of scope. A report that has them keeps them.
FEWER_FIELDS = {" RunReport", " StepResult", " Resolution"}
POSITIONAL = "POSITIONAL_OR_KEYWORD"


def output(user, python, script, *args, cwd=None, env=None):
    argv = [str(python), "-c", script, *map(str, args)]
    options = {"env": user.env | (env or {}), "cwd": cwd or user.cwd, "timeout": 400}
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def offer_browser(user, python):
    """The reference has no setting for a browser's path, so ours is put where its Playwright looks."""
    env = {"PLAYWRIGHT_BROWSERS_PATH": str(user.root / "browsers"), "OPENADAPT_FLOW_NO_AUTO_INSTALL": "1"}
    program = Path(output(user, python, WHERE_PLAYWRIGHT_LOOKS, env=env))
    program.parent.mkdir(parents=True)
    program.symlink_to(browser.executable())
    return env


@pytest.mark.timeout(600)
def test_one_script_leaves_the_same_rows_on_both_engines(user, clinic, reference_python):
    ((patient,),) = clinic.sql("SELECT id FROM patients WHERE number = ?", SHOWN["member"])
    seen = {}
    for engine, python in {"reference": reference_python, "ours": sys.executable}.items():
        clinic.reset()
        (user.cwd / engine).mkdir()
        url = f"{clinic.url}patients/{patient}"
        env = offer_browser(user, python) if engine == "reference" else {}
        seen[engine] = (
            output(user, python, SCRIPT, url, clinic.path, cwd=user.cwd / engine, env=env),
            clinic.new_claims(),
        )
    assert seen["ours"] == seen["reference"]
    assert seen["ours"][1] == [row(SHOWN), (SHOWN["member"], 19.95, "Dressing changed")]

    # Their bundle keeps its digest through our models, and they accept what we save after an edit.
    theirs = Workflow.load(user.cwd / "reference/bundle")
    digest = theirs.manifest.content_digest
    theirs.save(user.cwd / "copy")
    assert theirs.manifest.content_digest == digest
    theirs.steps[0].intent = "edited"
    theirs.save(user.cwd / "copy")
    load = "import json, openadapt_flow as f; print(json.dumps(f.Workflow.load('copy').steps[0].intent))"
    assert output(user, reference_python, load) == "edited"


def test_every_tier_1_call_takes_what_the_references_takes(user, reference_python):
    theirs, ours = (
        output(user, python, DESCRIBE, json.dumps(TIER_1)) for python in (reference_python, sys.executable)
    )
    differences = {}
    for name, wanted in theirs.items():
        if ":" in name:
            keywords = name.split(":")[1].split(",")
            assert set(keywords) <= wanted.keys()
            wanted = {key: one for key, one in wanted.items() if key in keywords or one[1] is not None}
        if name in FEWER_FIELDS:
            wanted = {key: required for key, required in wanted.items() if required or key in ours[name]}
        differences |= {
            (name, key): (one, ours[name].get(key))
            for key, one in wanted.items()
            if ours[name].get(key) != one
        }
        # What we add must be optional.
        for key, one in ours[name].items():
            is_required = one is True or (
                isinstance(one, list) and one[2] == "required" and "VAR" not in one[0]
            )
            if is_required and key not in theirs[name]:
                differences[name, key] = (None, one)
    # A desktop app is recorded with no address.
    assert differences == {("api record", "url"): ([POSITIONAL, 0, "required"], [POSITIONAL, 0, "None"])}
