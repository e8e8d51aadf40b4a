"""A program made of two, each with its own app and store. desktop/test_across.py ends one on a desktop."""

import json
import shutil

import pytest
from apps.office import Office
from support import guarding
from support.office import CLAIM, ENTRY, SHOWN, add_claim, open_member, save
from support.relay import serving
from support.user import Task

web = pytest.mark.web
CALL = ("K-3307", "2")


def log_call(page):
    open_member(page)
    save(page, "#log", topic="Wants a receipt")


@pytest.fixture(scope="module")
def taught(new_user, tmp_path_factory):
    folder = tmp_path_factory.mktemp("offices")
    with serving(Office(folder / "a.db", False)) as claims, serving(Office(folder / "b.db", False)) as calls:
        for app, show, params in [(claims, add_claim, SHOWN), (calls, log_call, ["member", "topic"])]:
            with new_user() as teacher:
                app.bundle = teacher.teach(app.url, show, app.store.source, params).bundle
        yield claims, calls


@pytest.fixture
def apps(taught):
    for app in taught:
        app.reset()
    return taught


def compose(user, apps, handoff="claim.id=call.topic"):
    children = ("--child", f"claim={apps[0].bundle}", "--child", f"call={apps[1].bundle}")
    return user.call("compose", *children, "--handoff", handoff, "--out", "both")


@pytest.fixture
def task(user, apps):
    assert "--param member goes to claim and call" in compose(user, apps).stdout
    return Task(None, user.cwd / "both")


def statuses(report):
    return [entry["status"] for entry in report["change_ledger"]]


def killed_between_the_saves(user, task):
    run = user.run(task, ENTRY, gated=True, terminal=True, request_id="r-1")
    run.process.expect("Note: Knee brace")
    run.process.press("y\n")
    run.process.expect("Topic: 2")
    run.process.kill()
    return run


def test_killed_between_the_apps_it_resumes_with_the_new_rows_id(user, apps, task):
    claims, calls = apps
    run = killed_between_the_saves(user, task)
    assert (claims.claims(), calls.posts) == ([CLAIM], [])
    assert json.loads(user.call("reconcile", "r-1").stdout)["outcome"] == "RECONCILIATION_REQUIRED"
    resumed = user.start("resume", run.folder, terminal=True)
    resumed.expect("Topic: 2")
    assert resumed.answer("y").code == 0
    report = run.report()
    assert (statuses(report), report["params"]["call.topic"]) == (["confirmed", "confirmed"], "2")
    # The result stands, though the row that gave the id has gone since.
    claims.store.sql("DELETE FROM claims")
    assert user.run(task, ENTRY, request_id="r-1").ends("VERIFIED")["idempotent_replay"]
    assert (calls.calls(), len(claims.posts), len(calls.posts)) == ([CALL], 1, 1)


def test_an_uncertain_first_save_never_starts_the_second(user, apps, task):
    claims, calls = apps
    claims.ignores = "claims"
    for _ in range(2):
        report = user.run(task, ENTRY, request_id="r-1").ends("RECONCILIATION_REQUIRED")
        assert "confirmed" not in statuses(report)
    assert (len(claims.posts), calls.posts) == (1, [])


@web
def test_a_save_that_only_a_person_vouches_for_hands_nothing_on(user, apps, task, monkeypatch):
    claims, calls = apps
    guarding.move_in(user, monkeypatch)
    key = guarding.Approvers(user, monkeypatch).key
    claims.ignores = "claims"
    user.run(task, ENTRY, request_id="r-1").ends("RECONCILIATION_REQUIRED")
    user.call("reconcile", "r-1", "--finding", "saved", "--approver-key", key)
    report = user.run(task, ENTRY, request_id="r-1").ends("RECONCILIATION_REQUIRED")
    assert "no record check confirmed it" in report["summary"]
    assert (len(claims.posts), calls.posts) == (1, [])


@web
def test_an_id_that_has_passed_to_another_row_is_not_handed_on(user, apps, task):
    claims, calls = apps
    killed_between_the_saves(user, task)
    claims.store.sql("UPDATE claims SET note = 'Crutches', amount = 70 WHERE id = 2")
    assert "has changed" in user.run(task, ENTRY, request_id="r-1").ends("RECONCILIATION_REQUIRED")["summary"]
    assert calls.posts == []
    claims.store.sql("UPDATE claims SET note = 'Knee brace', amount = 20.5, state = 'paid' WHERE id = 2")
    user.run(task, ENTRY, request_id="r-1").ends("VERIFIED")
    assert (calls.calls(), len(claims.posts)) == ([CALL], 1)


@web
def test_the_record_is_checked_in_each_app_and_a_persons_entry_is_not_made_again(user, apps, task):
    claims, calls = apps
    calls.store.sql("UPDATE members SET number = 'K-33070' WHERE id = 2")
    report = user.run(task, ENTRY, request_id="r-1").ends("RECONCILIATION_REQUIRED")
    assert (statuses(report), report["stop"]["kind"]) == (["confirmed", "refuted"], "wrong_record")
    assert report["summary"].startswith("1 of 2 saves made, and call stopped")
    calls.store.sql("UPDATE members SET number = 'K-3307' WHERE id = 2")
    calls.store.sql("INSERT INTO calls VALUES (NULL, 2, '2')")
    user.run(task, ENTRY, request_id="r-1").ends("VERIFIED", "RECONCILIATION_REQUIRED")
    assert (calls.calls(), calls.posts) == ([CALL], [])


def test_a_faulty_plan_is_refused_before_any_save(user, apps):
    for handoff, why in [
        ("call.topic=claim.note", "only to a later child"),
        ("claim.id=call.subject", "no parameter"),
        ("claim.id=nobody.topic", "not one of the children"),
    ]:
        done = compose(user, apps, handoff)
        assert (done.code, why in done.output, (user.cwd / "both").exists()) == (2, True, False), done.output
    assert compose(user, apps, "claim.number=call.topic").code == 0
    task = Task(None, user.cwd / "both")
    assert "has no column" in user.run(task, ENTRY).is_refused()
    assert "unknown parameter" in user.run(task, ENTRY | {"topic": "7"}).is_refused()
    assert "for one app" in user.run(task, ENTRY, "--url", apps[0].url).is_refused()
    assert [app.posts for app in apps] == [[], []]


@pytest.mark.programs
def test_a_process_runs_its_pinned_children_in_the_order_that_after_gives(user, apps):
    claims, calls = apps
    shutil.copytree(calls.bundle, user.cwd / "call")
    children = (
        "--child",
        "call=call",
        "--child",
        f"claim={claims.bundle}",
        "--handoff",
        "claim.id=call.topic",
    )
    circle = user.call(
        "process", *children, "--after", "call=claim", "--after", "claim=call", "--out", "both"
    )
    assert (circle.code, "can never begin" in circle.output) == (2, True)
    assert "claim, then call" in user.succeeds("process", *children, "--after", "call=claim", "--out", "both")
    task = Task(None, user.cwd / "both")
    assert [path.name for path in task.bundle.iterdir()] == ["process-contract.json"]
    user.run(task, ENTRY).ends("VERIFIED")
    assert (claims.claims(), calls.calls()) == ([CLAIM], [CALL])
    shutil.copytree(claims.bundle, user.cwd / "call", dirs_exist_ok=True)
    assert "no longer the bundle that was pinned" in user.run(task, ENTRY).is_refused()


@pytest.fixture
def lenient(user, apps):
    children = ("--child", f"claim={apps[0].bundle}", "--child", f"call={apps[1].bundle}")
    doubt = user.call("compose", *children, "--allow-halt", "claim=RECONCILIATION_REQUIRED", "--out", "both")
    assert doubt.code == 2
    user.succeeds("compose", *children, "--allow-halt", "claim=HALTED", "--out", "both")
    return Task(None, user.cwd / "both")


@pytest.mark.programs
def test_an_allowed_stop_is_passed_over_for_good(user, apps, lenient):
    claims, calls = apps
    claims.store.sql("UPDATE members SET number = 'K-33070' WHERE id = 2")
    for _ in range(2):
        run = user.run(lenient, ENTRY | {"topic": "2"}, request_id="r-1")
        report = run.ends("COMPLETED_UNVERIFIED")
        assert report["summary"].startswith("1 of 2 saves made. claim was passed over")
        assert statuses(report) == ["refuted", "confirmed"]
        claims.store.sql("UPDATE members SET number = 'K-3307' WHERE id = 2")
    assert (claims.posts, calls.calls()) == ([], [CALL])


def test_an_uncertain_save_is_not_an_allowed_stop(user, apps, lenient):
    claims, calls = apps
    claims.ignores = "claims"
    user.run(lenient, ENTRY | {"topic": "2"}).ends("RECONCILIATION_REQUIRED")
    assert (len(claims.posts), calls.posts) == (1, [])
