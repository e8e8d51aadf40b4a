"""Reading the record's page in a second browser, judged by the app's database."""

import json

import pytest
from apps.visits import PASSWORD, Visits
from openadapt_flow.deployment import EffectsConfig, build_effect_verifier
from openadapt_flow.runtime.effects import Effect
from support.leaks import files_holding
from support.relay import serving

VISIT = {"patient": "P-1 &x=/#'é", "note": "Dressing <b>changed</b>"}
CREDENTIALS = {"READER": "reader", "READER_PASSWORD": PASSWORD}
WRITTEN = {
    "kind": "record_written",
    "match": {name: {"param": name} for name in VISIT},
    "count_new_only": True,
    "timeout_s": 0,
}


@pytest.fixture
def app(tmp_path, monkeypatch):
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    with serving(Visits(tmp_path / "visits.db")) as app:
        yield app


def config(app, **changes):
    page = {
        "record_url": app.url + "record?patient={patient}",
        "url_params": {"patient": {"param": "patient"}},
        "sign_in": {
            "url": app.url + "login",
            "username_selector": "#user",
            "password_selector": "input[name='password']",
            "submit_selector": "#enter",
            "signed_in_selector": "#me",
            "username_env": "READER",
            "password_env": "READER_PASSWORD",
        },
        "ready_selector": "#visits",
        "row_selector": "#visits tr",
        "empty_selector": "#none",
        "fields": {
            "note": {"selector": "td:nth-child(1)"},
            "kind": {"selector": "td:nth-child(2)", "casefold": True},
            "day": {"selector": "td:nth-child(3)", "date_format": "%b %d, %Y"},
        },
        "identity": {"reader": {"selector": "#who"}, "value": {"param": "patient"}, "field": "patient"},
        "read_post_paths": ["/rows"],
        "navigation_timeout_s": 8,
    }
    return {"kind": "ui_readback", "ui_readback": page | changes}


def reader(app, **changes):
    return build_effect_verifier(EffectsConfig(**config(app, **changes)), VISIT)


def add_visit(app):
    app.store.sql("INSERT INTO visits VALUES (?, ?)", *VISIT.values())


def test_it_follows_the_database_and_writes_nothing(app):
    verifier = reader(app)
    effect = Effect(**WRITTEN | {"match": WRITTEN["match"] | {"kind": "Visit", "day": "2025-03-04"}})
    before = verifier.capture_pre_state()
    assert (before.reachable, before.records, verifier.verification_tier) == (True, [], 2), before
    assert verifier.verify(effect, before).observed_effect == "absent"
    add_visit(app)
    assert verifier.verify(effect, before).observed_effect == "present"
    add_visit(app)
    app.sessions.clear()
    assert verifier.verify(effect, before).observed_effect == "conflicting"
    assert (app.sign_ins, app.store.dump()["seen"]) == (2, [])


def test_a_page_that_proves_nothing_is_unreadable_and_never_absent(app):
    verifier = reader(app)
    before = verifier.capture_pre_state()
    add_visit(app)
    faults = {
        "shorten": "cuts `note` short",
        "other-patient": "not that of the record",
        "maintenance": "ready_selector",
        "rows-fail": "requests failed",
        "signed-out": "sign in again",
    }
    for app.fault, said in faults.items():
        verdict = verifier.verify(Effect(**WRITTEN), before)
        assert (verdict.observed_effect, said in verdict.reason) == ("unknown", True), verdict.reason


def test_a_list_that_needs_an_unlisted_post_is_not_taken_for_empty(app):
    state = reader(app, read_post_paths=[], empty_selector=None).capture_pre_state()
    assert (state.reachable, "read_post_paths" in state.detail["error"]) == (False, True), state


def test_a_wrong_password_is_tried_once(app, monkeypatch):
    monkeypatch.setenv("READER_PASSWORD", "not the password")
    verifier = reader(app)
    assert [verifier.capture_pre_state().reachable for _ in range(3)] == [False] * 3
    assert app.sign_ins == 1


def test_a_selector_is_never_run_as_script(app):
    state = reader(app, row_selector="\"]);fetch('/seen');//").capture_pre_state()
    assert ("not a CSS selector" in state.detail["error"], app.sign_ins) == (True, 0), state


def test_a_config_that_cannot_work_is_refused(app, monkeypatch):
    for change in ({"url_params": {}}, {"fields": {}}, {"record_url": "http://{patient}/"}, {"row": "tr"}):
        with pytest.raises(ValueError, match="ui_readback"):
            reader(app, **change)
    monkeypatch.delenv("READER_PASSWORD")
    with pytest.raises(ValueError, match="password_env"):
        reader(app)


def first_visit(page):
    page.fill("#patient", "P-77")
    page.fill("#note", "First visit")
    page.click("#save")
    page.get_by_text("Saved").wait_for()


def test_a_run_is_verified_by_it_and_says_that_it_is_the_weaker_check(app, new_user):
    with new_user() as user:
        user.record(app.url, first_visit, "--param", "patient", "--param", "note")
        task = user.compile()
        save = json.loads((task.bundle / "workflow.json").read_text())["steps"][-1]["id"]
        steps = [{"step": save, "effects": [WRITTEN]}]
        (user.cwd / "b.json").write_text(
            json.dumps({"workflow_name": "task", "steps": steps, "verifier": config(app)})
        )
        user.succeeds("bind-record-checks", task.bundle, "--binding", "b.json", "-o", "bound")
        task.bundle = user.cwd / "bound"
        report = user.run(task, VISIT).ends("VERIFIED")
        assert report["readback"]["checked_how"] == "separate_session"
        assert report["results"][-1]["effect_evidence"][0]["verification_tier"] == 2
        assert "weaker check" in report["summary"]
        app.fault = "drop"
        user.run(task, VISIT).ends("RECONCILIATION_REQUIRED")
        assert files_holding(PASSWORD, user.root) == []
    assert app.store.dump() == {"visits": [("P-77", "First visit"), tuple(VISIT.values())], "seen": []}


def test_verify_run_confirms_by_it_but_does_not_verify(app, user):
    files = {
        "verify.json": {
            "verifier": config(app),
            "effects": [WRITTEN],
            "minimum_effect_strength": "independent_session",
        },
        "params.json": VISIT,
        "by.json": {"executor_kind": "script"},
    }
    for name, content in files.items():
        (user.cwd / name).write_text(json.dumps(content))
    common = ["verify-run", "--verify", "verify.json", "--params", "params.json"]
    user.succeeds(*common, "--capture-baseline", "before.json")
    add_visit(app)
    flags = ["--run-record", "by.json", "--authorization-ref", "ticket-1", "--out", "out"]
    assert user.call(*common, "--baseline", "before.json", *flags).code == 1
    receipt = json.loads((user.cwd / "out/effect-receipt.json").read_text())["receipt"]
    found = [receipt[key] for key in ("effect_verdict", "checked_how", "outcome")]
    assert found == ["CONFIRMED", "separate_session", "reconciliation_required"]


def test_the_check_can_be_learned_from_the_page_while_recording(app, user):
    (user.cwd / "verify.yaml").write_text(json.dumps({"verifier": config(app)}))
    task = user.teach(app.url, first_visit, "verify.yaml", ["patient=P-77", "note"])
    assert user.run(task, VISIT).ends("VERIFIED")["readback"]["checked_how"] == "separate_session"
    assert app.store.dump()["visits"] == [("P-77", "First visit"), tuple(VISIT.values())]
