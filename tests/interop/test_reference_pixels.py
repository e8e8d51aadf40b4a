"""The reference records on a screen with no structure; we run its bundle by pictures and OCR."""

import json
import shutil
from pathlib import Path

import pytest
from apps import portal as portals
from openadapt_flow.ir import Workflow
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.effects import RestRecordVerifier
from playwright.sync_api import sync_playwright
from support import browser
from support.paths import CHECKOUT
from support.process import Process
from support.relay import serving
from test_own_backend import ENTRY, SHOWN, Pixels

pytestmark = pytest.mark.timeout(1200)

SCREEN = {"width": 640, "height": 400}
SAVED = [("K-3307", 240.10, ENTRY["note"])]
ACTS = [
    ["click", "#open-K-3307"],
    *(act for name, text in SHOWN.items() for act in (["click", f"[name={name}]"], ["type", text, name])),
    ["click", "#save"],
]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with serving(portals.Portal(portals.Shape(search="none"), tmp_path_factory.mktemp("app") / "db")) as app:
        yield app


@pytest.fixture(scope="module")
def bundle(app, new_user, reference_python):
    with new_user() as teacher:
        task = {
            "url": app.url,
            "acts": ACTS,
            "out": str(teacher.cwd),
            "pixels": SCREEN,
            "db": str(app.database),
        }
        task["query"] = "SELECT id, owner, amount, note FROM claims"
        task["compile"] = {"mine_effects": True, "bind_effect_params": True}
        plan = {"tasks": [task], "executable": browser.executable(), "flags": browser.FLAGS}
        argv = [reference_python, "-I", Path(__file__).with_name("demonstrate.py"), json.dumps(plan)]
        script = Process(argv, env=teacher.env, cwd=teacher.cwd)
        teacher.started.append(script)
        assert script.child.wait(1000) == 0, "".join(script.streams())
    return teacher.cwd / "bundle"


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as endpoint, sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(endpoint)


@pytest.fixture
def replay(app, bundle, chromium, tmp_path, monkeypatch):
    """`style` and `script` change each page. `on_the_form` leaves out the step that opens the record."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OPENADAPT_FLOW_OCR_MODELS", str(CHECKOUT / ".cache" / "ocr"))
    app.sql("DELETE FROM claims")
    app.fault = None
    page = chromium.new_page(viewport=SCREEN)

    def run(style="", script="", on_the_form=False, edit=lambda steps: None):
        folder = shutil.copytree(bundle, tmp_path / "bundle")
        raw = json.loads((folder / "workflow.json").read_text())
        edit(raw["steps"])
        raw |= {"manifest": None, "steps": raw["steps"][on_the_form:]}
        (folder / "manifest.json").unlink()
        (folder / "workflow.json").write_text(json.dumps(raw))
        restyle = f"document.head.insertAdjacentHTML('beforeend', {f'<style>{style}</style>'!r})"
        page.add_init_script(f"addEventListener('DOMContentLoaded', () => {{ {restyle}; {script} }})")
        page.goto(app.url + "member/2/" * on_the_form)
        verifier = RestRecordVerifier(app.url, records_path="/api/rest", records_key=None)
        replayer = Replayer(Pixels(page), effect_verifier=verifier)
        report = replayer.run(
            Workflow.load(folder), params=ENTRY, bundle_dir=folder, run_dir=tmp_path / "run"
        )
        return report

    yield run
    page.close()


def rungs(report):
    return [result.resolution.rung for result in report.results if result.resolution]


def is_a_stop(report):
    return report.transaction_outcome in ("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")


def test_its_checks_are_evaluated_though_the_rows_have_moved(app, replay, monkeypatch):
    monkeypatch.setattr(portals, "MEMBERS", portals.MEMBERS[::-1])
    report = replay(edit=lambda steps: steps[0]["expect"].append({"kind": "text_present", "text": "Amount"}))
    assert app.claims() == SAVED
    assert rungs(report) == ["template", "geometry", "template", "template"]
    # OCR cannot tell the 0 in the heading from an O.
    (unknown,) = (check for check in report.results[0].not_evaluated if check.startswith(("text", "region")))
    assert "K-3307" in unknown
    assert report.results[1].postconditions_ok


@pytest.mark.parametrize(
    ("style", "of_the_save"),
    [
        ("body { zoom: 1.25 }", "template"),
        (
            "#save { font: bold 20px serif; color: white; background: navy; border: 0; margin: 20px 300px }",
            "ocr",
        ),
    ],
)
def test_a_form_that_is_drawn_differently_is_filled(app, replay, style, of_the_save):
    report = replay(style, on_the_form=True)
    assert app.claims() == SAVED
    assert rungs(report)[-1] == of_the_save


def test_without_models_pictures_are_checked_and_the_stop_names_the_fix(app, replay, monkeypatch):
    monkeypatch.setenv("OPENADAPT_FLOW_OCR_MODELS", "nowhere")
    report = replay()
    assert is_a_stop(report)
    assert "region_stable" not in report.results[0].not_evaluated
    assert "OCR models" in report.results[1].error


@pytest.mark.parametrize(
    "script",
    [
        "save.textContent = 'Save all'",
        "save.after(' ', save.cloneNode(true))",
        "document.querySelector('[name=amount]').previousSibling.textContent = 'Excess '",
    ],
)
def test_another_control_in_the_same_place_is_not_used(app, replay, script):
    assert is_a_stop(replay("body { zoom: 1.25 }", script, on_the_form=True))
    assert app.claims() == []


@pytest.mark.parametrize("style", ["", "body { zoom: 1.25 }"])
def test_a_look_alike_is_not_opened(app, replay, monkeypatch, style):
    altered = [(key, number.replace("K-3307", "K-33O7"), *rest) for key, number, *rest in portals.MEMBERS]
    monkeypatch.setattr(portals, "MEMBERS", altered)
    report = replay(style)
    assert is_a_stop(report)
    assert len(report.results) == 1
    assert app.claims() == []


def test_a_condition_on_a_text_is_read(app, replay):
    def guarded(steps):
        banner = {"predicate": {"kind": "text_present", "text": "Accept cookies"}, "on_unmet": "skip"}
        steps[1]["wait_until"] = {"kind": "text_present", "text": "Amount"}
        steps.insert(1, steps[3] | {"id": "cookies", "guard": banner})

    assert replay(on_the_form=True, edit=guarded).results[0].skipped
    assert app.claims() == SAVED


def test_a_link_to_another_record_is_caught_by_the_text_check(app, replay):
    app.fault = "wrong-link"
    report = replay()
    assert "text_present" in report.results[0].error
    assert app.claims() == []


def test_a_covered_form_is_caught_by_the_picture_check(app, replay):
    stripes = "repeating-linear-gradient(45deg, red, white 30px)"
    report = replay(f"form::after {{ content: ''; position: fixed; inset: 70px 0 0; background: {stripes} }}")
    assert "region_stable" in report.results[0].error
    assert app.claims() == []
