"""`tutorial`, `demo-record` and their Python forms, on the built-in triage app."""

import json

import pytest
from openadapt_flow import tutorial
from openadapt_flow.compiler import compile_recording
from openadapt_flow.mockmed.fault_server import serve
from support.user import Task


def outcome(folder):
    return json.loads((folder / "report.json").read_text())["transaction_outcome"]


def test_the_tutorial_verifies_a_save_and_catches_a_false_banner(user):
    said = user.succeeds("tutorial", "--out", "t", "--break-it")
    assert [line[-1] for line in said.splitlines() if line.startswith("Records in")] == ["1", "0"]
    assert outcome(user.cwd / "t/run") == "VERIFIED"
    assert outcome(user.cwd / "t/run-broken") == "RECONCILIATION_REQUIRED"

    task = Task(user.cwd / "t/recording", user.cwd / "t/bundle")
    user.run(task, {"note": "Another day"}).ends("VERIFIED")
    assert "is not empty" in user.call("tutorial", "--out", "t").output


def test_a_demo_recording_replays_with_no_address(user):
    user.succeeds("demo-record", "--out", "rec", "--note-text", "Seen today", "--param-name", "remark")
    report = user.run(user.compile(), {}, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert report["params"] == {"remark": "Seen today"}


@pytest.fixture
def app():
    url, db, stop = serve()
    yield url, db
    stop()


def test_each_fault_of_the_app_ends_as_its_store_says(app, tmp_path):
    url, db = app
    recording = tutorial.record_tutorial(url, tmp_path / "rec")
    workflow = compile_recording(recording, tmp_path / "bundle", name="triage", mine_effects=True)
    assert tutorial.certify_tutorial(workflow).passed
    for number, (query, expected, stored) in enumerate(
        [
            ("?fault=timeout#tasks", "RECONCILIATION_REQUIRED", 1),
            ("?drift=ambiguous#tasks", "REJECTED_POLICY", 0),
            (None, "VERIFIED", 1),
        ]
    ):
        db.reset()
        report = tutorial.run_tutorial_workflow(
            base_url=url,
            workflow=workflow,
            bundle_dir=tmp_path / "bundle",
            run_dir=tmp_path / f"run-{number}",
            entry_query=query,
            params={"note": "<b>Ice & rest</b>"},
        )
        assert report.transaction_outcome == expected
        rows = [(row["patient_id"], row["type"], row["note"]) for row in db.snapshot()["records"]]
        assert rows == [("p1", "Triage", "<b>Ice & rest</b>")] * stored


def test_the_python_tutorial_reports_both_runs(tmp_path):
    result = tutorial.run_tutorial(tmp_path, break_it=True)
    assert (result.transaction_outcome, result.system_of_record_records) == ("VERIFIED", 1)
    broken = result.break_it
    assert (outcome(broken.run_dir), broken.system_of_record_records) == ("RECONCILIATION_REQUIRED", 0)
