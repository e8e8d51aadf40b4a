"""A program with several saves: each has its own permit and check, and none is made twice."""

import json
import sqlite3

import pytest
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.effects import Effect, SqlRecordVerifier, ValueExpr
from support import guarding, office, scripting
from support.office import CLAIM, ENTRY, SHOWN, add_claim, open_member, save

WITH_A_CALL = ENTRY | {"topic": "Asked about cover"}
CALL = ("K-3307", "Asked about cover")
app, web = office.app, pytest.mark.web


def claim_then_call(page):
    add_claim(page)
    save(page, "#log", topic="Wants a receipt")


@pytest.fixture
def task(app):
    return app.teach(claim_then_call, *SHOWN, "topic")


def statuses(report):
    return [entry["status"] for entry in report["change_ledger"]]


def test_saves_of_two_kinds_each_ask_and_are_verified(user, app, task):
    run = user.run(task, WITH_A_CALL, gated=True, terminal=True)
    run.process.expect("Note: Knee brace")
    assert app.posts == []
    run.process.press("y\n")
    run.process.expect("Topic: Asked about cover")
    assert (app.claims(), app.calls()) == ([CLAIM], [])
    run.process.press("y\n")
    assert statuses(run.ends("VERIFIED")) == ["confirmed", "confirmed"]
    assert (app.claims(), app.calls()) == ([CLAIM], [CALL])


def test_each_save_is_linted_and_an_earlier_release_cannot_read_the_bundle(user, task):
    assert "No gaps" in user.succeeds("lint", task.bundle, "--strict")
    user.succeeds("certify", task.bundle, "--policy", "clinical-write")
    assert json.loads((task.bundle / "workflow.json").read_text())["program_format"] == 3
    summary = user.succeeds("compile", task.recording, "--out", "b", "--name", "n", "--accept-checks")
    assert summary.count("(this saves)") == 2
    assert "save 2" in summary


@web
def test_a_stop_between_the_saves_lists_each(user, app, task):
    run = user.run(task, WITH_A_CALL, gated=True, terminal=True, request_id="r-1")
    run.process.expect("Note: Knee brace")
    run.process.press("y\n")
    run.process.expect("Topic: Asked about cover")
    run.process.press("n\n")
    assert statuses(run.ends("RECONCILIATION_REQUIRED")) == ["confirmed", "refuted"]
    assert (app.claims(), app.calls()) == ([CLAIM], [])


@pytest.mark.parametrize("again", ["resume", "same-id"])
def test_killed_between_its_saves_it_makes_only_the_second(user, app, task, again):
    run = user.run(task, WITH_A_CALL, gated=True, terminal=True, request_id="r-1")
    run.process.expect("Note: Knee brace")
    run.process.press("y\n")
    run.process.expect("Topic: Asked about cover")
    run.process.kill()
    assert json.loads(user.call("reconcile", "r-1").stdout)["outcome"] == "RECONCILIATION_REQUIRED"
    if again == "resume":
        resumed = user.start("resume", run.folder, terminal=True)
        resumed.expect("Topic: Asked about cover")
        assert resumed.answer("y").code == 0
    else:
        user.run(task, WITH_A_CALL, request_id="r-1").ends("VERIFIED")
    assert (app.claims(), app.calls()) == ([CLAIM], [CALL])
    assert len(app.posts) == 2
    assert json.loads(user.succeeds("reconcile", "r-1"))["outcome"] == "VERIFIED"


def test_killed_during_the_second_save_nothing_is_doubled(user, app, task):
    hold = app.relay.hold("POST /members/2/calls", "reply")
    flags = ("--url", app.relay.url)
    run = user.run(task, WITH_A_CALL, *flags, request_id="r-1")
    hold.wait()
    run.process.kill()
    hold.drop()
    report = user.run(task, WITH_A_CALL, *flags, request_id="r-1").ends("VERIFIED")
    assert statuses(report) == ["confirmed", "confirmed"]
    assert (app.claims(), app.calls(), len(app.posts)) == ([CLAIM], [CALL], 2)


@web
def test_a_second_save_that_the_app_drops_is_made_only_after_a_finding(user, app, task, monkeypatch):
    guarding.move_in(user, monkeypatch)
    key = guarding.Approvers(user, monkeypatch).key
    app.ignores = "calls"
    report = user.run(task, WITH_A_CALL, request_id="r-1").ends("RECONCILIATION_REQUIRED")
    assert (statuses(report)[0], app.claims(), app.calls()) == ("confirmed", [CLAIM], [])
    app.ignores = None
    assert user.call("reconcile", "r-1").code == 1
    user.succeeds("reconcile", "r-1", "--finding", "not-saved", "--approver-key", key)
    user.run(task, WITH_A_CALL, request_id="r-1").ends("VERIFIED")
    assert (app.claims(), app.calls()) == ([CLAIM], [CALL])


def two_claims(page):
    add_claim(page)
    save(page, "#add", amount="7.25", note="Blood test")


@web
@pytest.mark.parametrize("second", [("9.10", "Crutches"), ("20.50", "Knee brace")], ids=["other", "equal"])
def test_two_saves_to_one_address_take_their_own_parameters(user, app, second):
    task = app.teach(two_claims, *SHOWN)
    user.run(task, ENTRY | {"amount_2": second[0], "note_2": second[1]}).ends("VERIFIED")
    assert app.claims() == [CLAIM, ("K-3307", float(second[0]), second[1], "open")]


def two_members(page):
    add_claim(page)
    page.click("#home")
    open_member(page, "K-3307")
    save(page, "#add", amount="18.75", note="Blood test")


@web
def test_saves_on_two_records(user, app):
    task = app.teach(two_members, *SHOWN, "other=K-3307")
    assert "No gaps" in user.succeeds("lint", task.bundle, "--strict")
    report = user.run(task, ENTRY | {"other": "K-0000", "note_2": "Crutches"}).ends("RECONCILIATION_REQUIRED")
    assert (statuses(report), app.claims()) == (["confirmed", "refuted"], [CLAIM])
    app.reset()
    user.run(task, ENTRY | {"other": "K-5120", "note_2": "Crutches"}).ends("VERIFIED")
    assert app.claims() == [CLAIM, ("K-5120", 20.5, "Crutches", "open")]


def add_then_submit(page):
    add_claim(page)
    save(page, ".submit")


def test_a_second_save_works_on_the_row_that_the_first_made(user, app):
    task = app.teach(add_then_submit, *SHOWN)
    app.store.sql("INSERT INTO claims VALUES (2, 2, 20.5, 'Knee brace', 'open')")
    user.run(task, ENTRY).ends("VERIFIED")
    assert app.claims() == [CLAIM, (*CLAIM[:3], "submitted")]


@web
def test_a_save_that_was_made_twice_by_mistake_is_refused(user, app):
    def twice(page):
        add_claim(page)
        save(page, "#add", amount="18.75", note="Annual check-up")

    app.reset()
    user.record(app.url, twice, "--verify", app.store.source, "--param", "member", "--param", "note")
    done = user.call("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks")
    assert (done.code, "same save twice" in done.output) == (2, True)


@web
def test_with_no_record_source_both_saves_can_be_rehearsed(user, app):
    app.reset()
    user.record(app.url, two_claims, "--param", "member", "--param", "amount", "--param", "note")
    app.reset()
    report = user.run(user.compile(), ENTRY, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert len(report["change_ledger"]) == 2
    assert app.claims() == [CLAIM, ("K-3307", 7.25, "Blood test", "open")]


@web
def test_a_script_puts_checks_on_two_steps(user, app, monkeypatch):
    guarding.move_in(user, monkeypatch)
    app.reset()
    with scripting.opened(app.url + "members/1") as backend:
        recorder = Recorder(backend, user.cwd / "rec")
        for name, topic in [("first", "Wants a receipt"), ("second", "Moved house")]:
            recorder.click(*scripting.centre(backend.page, "#topic"))
            recorder.type_text(topic, param=name)
            recorder.click(*scripting.centre(backend.page, "#log"))
        workflow = compile_recording(recorder.finish(), user.cwd / "bundle", name="calls")
        for step, name in [(workflow.steps[2], "first"), (workflow.steps[5], "second")]:
            step.effects = [Effect(kind="record_written", match={"topic": ValueExpr(param=name)})]
        app.reset()
        verifier = SqlRecordVerifier(lambda: sqlite3.connect(app.store.path), "SELECT * FROM calls")
        params = {"first": "Asked about cover", "second": "Lost a card"}
        report = Replayer(backend, effect_verifier=verifier).run(
            workflow, params=params, bundle_dir=user.cwd / "bundle", run_dir=user.cwd / "run"
        )
    assert [result.effect_verified for result in report.results[2::3]] == [True, True], report.summary
    assert app.calls() == [("K-2041", topic) for topic in params.values()]


@web
def test_a_second_save_that_a_person_made_is_checked_and_not_repeated(user, app, task):
    run = user.run(task, WITH_A_CALL, gated=True, terminal=True)
    for question, answer in [("Note: Knee brace", "y\n"), ("Topic: Asked about cover", "n\n")]:
        run.process.expect(question)
        run.process.press(answer)
    run.ends("RECONCILIATION_REQUIRED")
    app.store.sql("INSERT INTO calls VALUES (NULL, 2, 'Asked about cover')")
    user.succeeds("attend", run.folder, "continue")
    assert statuses(run.report()) == ["confirmed", "confirmed"]
    assert (app.claims(), app.calls(), len(app.posts)) == ([CLAIM], [CALL], 1)
