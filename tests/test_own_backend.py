"""A backend object written in Python: a screen, a mouse and a keyboard round a real page, and no `.page`."""

from types import SimpleNamespace

import pytest
from apps import portal as portals
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.effects import RestRecordVerifier
from playwright.sync_api import sync_playwright
from support import browser
from support.relay import serving

SHOWN = {"amount": "18.75", "note": "Annual check-up"}
ENTRY = {"amount": "240.10", "note": "Zoë's dressing"}


class Pixels:
    viewport = (640, 400)

    def __init__(self, page):
        self._page = page

    def screenshot(self):
        return self._page.screenshot()

    def click(self, x, y, *, double=False):
        self._page.mouse.click(x, y, click_count=1 + double)
        self._page.wait_for_timeout(200)
        self._page.wait_for_load_state()

    def type_text(self, text):
        self._page.keyboard.type(text)

    def press(self, key):
        self._page.keyboard.press(key)

    def scroll(self, dx, dy):
        self._page.mouse.wheel(dx, dy)


class Structured(Pixels):
    def _at(self, x, y, script):
        return self._page.evaluate(
            f"([x, y]) => {{ const it = document.elementFromPoint(x, y); return {script} }}", [x, y]
        )

    def structured_text_at(self, x, y):
        return self._at(x, y, "it.closest('tr')?.innerText")

    def text_value_at(self, x, y):
        return self._at(x, y, "it.matches('input, textarea') ? it.value : null")

    def structural_locator_at(self, x, y):
        selector = self._at(x, y, "it.id && `#${it.id}`")
        return SimpleNamespace(selector=selector) if selector else None

    def locate_structural(self, locator):
        found = self._page.locator(locator.selector)
        return SimpleNamespace(point=middle(found)) if found.count() == 1 else None


def middle(element):
    box = element.bounding_box()
    return int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)


@pytest.fixture(scope="module", params=[Pixels, Structured])
def taught(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backend")
    with (
        pytest.MonkeyPatch.context() as patch,
        serving(portals.Portal(portals.Shape(search="none"), folder / "portal.db")) as app,
        browser.chromium() as endpoint,
        sync_playwright() as playwright,
    ):
        patch.setenv("HOME", str(folder))
        page = playwright.chromium.connect_over_cdp(endpoint).new_page(viewport={"width": 640, "height": 400})
        page.goto(app.url)
        backend = request.param(page)
        recorder = Recorder(
            backend, folder / "rec", system_of_record_reader=lambda: app.sql("SELECT * FROM claims")
        )
        recorder.click(*middle(page.locator("#open-K-3307")))
        for name, text in SHOWN.items():
            recorder.click(*middle(page.locator(f"[name={name}]")))
            recorder.type_text(text, param=name)
        recorder.click(*middle(page.locator("#save")))
        workflow = compile_recording(recorder.finish(), folder / "bundle", name="claim", mine_effects=True)
        assert app.claims() == [("K-3307", 18.75, SHOWN["note"])]
        yield SimpleNamespace(
            app=app, page=page, backend=backend, workflow=workflow, bundle=folder / "bundle"
        )


@pytest.fixture
def replay(taught, tmp_path):
    taught.app.sql("DELETE FROM claims")

    def run():
        taught.page.goto(taught.app.url)
        verifier = RestRecordVerifier(taught.app.url, records_path="/api/rest", records_key=None)
        replayer = Replayer(taught.backend, effect_verifier=verifier)
        return replayer.run(taught.workflow, params=ENTRY, bundle_dir=taught.bundle, run_dir=tmp_path / "run")

    return run


def test_the_entry_is_saved_on_its_record_though_the_rows_have_moved(taught, replay, monkeypatch):
    monkeypatch.setattr(portals, "MEMBERS", portals.MEMBERS[::-1])
    report = replay()
    assert taught.app.claims() == [("K-3307", 240.10, ENTRY["note"])], report.halt
    assert report.results[-1].effect_verified
    assert report.model_dump()["fence"]["kind"] == "input"


def test_a_look_alike_is_not_opened(taught, replay, monkeypatch):
    altered = [(key, number.replace("K-3307", "K-3301"), *rest) for key, number, *rest in portals.MEMBERS]
    monkeypatch.setattr(portals, "MEMBERS", altered)
    assert replay().transaction_outcome in ("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
    assert taught.page.url == taught.app.url
    assert taught.app.claims() == []


def test_an_object_that_is_no_backend_is_refused(tmp_path):
    with pytest.raises(TypeError, match="viewport"):
        Recorder(object(), tmp_path / "rec")
