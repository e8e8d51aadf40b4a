"""With a key, no record value is readable on disk, and everything still works."""

import json
import os
import shutil
from types import SimpleNamespace

import pytest
from openadapt_flow import Workflow
from support import cases, guarding
from support.approving import asking
from support.clinic import SHOWN, Clinic, add_claim, row
from support.console import Console
from support.leaks import files_holding
from support.long_list import write_csv
from support.paths import CHECKOUT
from support.pausing import stopped
from support.serving import Operator
from support.user import UNGATED, Task

pytestmark = pytest.mark.xdist_group("encryption")
slow, case = pytest.mark.privacy, cases.case

PASSPHRASE = "a long passphrase for the tests"
KEY = {"OPENADAPT_BUNDLE_KEY": PASSPHRASE}
ENTRY = {"member": "K-3307", "amount": "7319.46", "note": "seen for zygomycosis"}
NAMES = {7: "Ottoline Fairweather", 9: "Quillon Vrabec"}
MARKERS = [*NAMES.values(), SHOWN["note"], "zygomycosis", "7319.46", PASSPHRASE]
PNG = b"\x89PNG\r\n"


@pytest.fixture(scope="module")
def taught(new_user, tmp_path_factory):
    """Recorded and compiled with the key set."""
    app = Clinic(tmp_path_factory.mktemp("sealed") / "clinic.db")
    plant(app)
    with new_user(**KEY) as teacher:
        task = teacher.teach(app.url, add_claim, app.source, SHOWN)
    yield SimpleNamespace(app=app, task=task, teacher=teacher)
    app.stop()


def plant(app):
    app.reset()
    for key, name in NAMES.items():
        app.sql("UPDATE patients SET name = ? WHERE id = ?", name, key)
    app.seeded = app.dump()


@pytest.fixture
def app(taught, user):
    plant(taught.app)
    user.env |= KEY
    return taught.app


def readable(root):
    """The files that hold a marker or are a picture, and the names that hold a marker."""
    found = {path for marker in MARKERS for path in files_holding(marker, root)}
    for path in root.rglob("*"):
        if "zygomycosis" in path.name or (path.is_file() and path.read_bytes().startswith(PNG)):
            found.add(path)
    return sorted(found)


def test_nothing_is_readable_from_the_recording_to_the_ledger(user, app, taught):
    saved = user.run(taught.task, ENTRY, "--profile", "regulated", request_id="claim-0001")
    saved.ends("VERIFIED")
    # A save in doubt keeps its baseline in the ledger.
    app.set_fault("drop-write")
    doubted = user.run(taught.task, ENTRY | {"amount": "1"}, request_id="claim-0002")
    doubted.ends("RECONCILIATION_REQUIRED")
    paused = stopped(user, app, taught.task, ENTRY, request_id="claim-0003")
    assert app.new_claims() == [row(ENTRY)]
    assert readable(taught.teacher.root) == readable(user.root) == []

    assert ENTRY["note"] in user.succeeds("explain", saved.folder)
    user.succeeds("local-seal", "verify", saved.folder)
    for name, folder in {"rec": taught.task.recording, "run": paused.folder}.items():
        user.succeeds("unseal", folder, "-o", name)
    assert files_holding(NAMES[7], user.cwd / "rec") != []
    assert files_holding(NAMES[9], user.cwd / "run") != []
    assert next((user.cwd / "run").glob("*.png")).read_bytes().startswith(PNG)


def test_without_its_key_nothing_runs_and_a_used_id_stays_used(user, app, taught):
    user.succeeds("unseal", taught.task.bundle, "-o", "plain")
    plain = Task(None, user.cwd / "plain")
    assert "requires encrypted bundles" in user.run(plain, ENTRY, "--profile", "regulated").is_refused()
    saved = user.run(taught.task, ENTRY, request_id="claim-0001")
    saved.ends("VERIFIED")
    for key, words in [("another passphrase", "the key is wrong"), ("", "set OPENADAPT_BUNDLE_KEY")]:
        user.env["OPENADAPT_BUNDLE_KEY"] = key
        assert words in user.run(taught.task, ENTRY).is_refused()
        assert words in user.run(plain, ENTRY, request_id="claim-0001").is_refused()
        assert words in user.call("unseal", saved.folder, "-o", "out").output
    assert (app.new_claims(), (user.cwd / "out").exists()) == ([row(ENTRY)], False)


def flip(path):
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content)


CHANGES = {
    "changed": lambda it: flip(it / "workflow.json.enc"),
    "removed": lambda it: (it / "deploy.yaml.enc").unlink(),
    "added": lambda it: (it / "deploy.yaml").write_text("backend: {url: 'http://127.0.0.1:1/'}"),
    "swapped": lambda it: shutil.copy(it / "workflow.json.enc", it / "deploy.yaml.enc"),
    "no header": lambda it: (it / ".openadapt-sealed.json").unlink(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_bundle_that_was_altered_is_refused(user, app, taught, change):
    change(copy := shutil.copytree(taught.task.bundle, user.cwd / "bundle"))
    assert "after it was sealed" in user.run(Task(None, copy), ENTRY).is_refused()
    assert app.is_untouched()


def test_a_report_cannot_be_made_to_say_another_outcome(user, app, taught):
    paused = stopped(user, app, taught.task, ENTRY)
    report = paused.folder / "report.json"
    report.write_text(report.read_text().replace("REJECTED_POLICY", "VERIFIED"))
    done = user.call("explain", paused.folder)
    assert (done.code, "after it was sealed" in done.output) == (2, True), done.output


def test_sealing_keeps_the_digest_and_so_the_request_ids(user, clinic, claim_task):
    first = user.run(claim_task, ENTRY, request_id="claim-0001")
    digest = first.ends("VERIFIED")["bundle_content_digest"]
    assert "set OPENADAPT_BUNDLE_KEY" in user.call("seal", claim_task.bundle, "-o", "sealed").output
    user.env |= KEY
    sources = {"bundle": claim_task.bundle, "recording": claim_task.recording, "run": first.folder}
    for kind, source in sources.items():
        assert f"Sealed {kind}" in user.succeeds("seal", source, "-o", kind)
        assert user.call("seal", source, "-o", kind).code == 2
        assert readable(user.cwd / kind) == []
        user.succeeds("unseal", kind, "-o", f"plain-{kind}")
        for path in filter(lambda path: path.is_file() and path.name != ".lock", source.rglob("*")):
            assert (user.cwd / f"plain-{kind}" / path.relative_to(source)).read_bytes() == path.read_bytes()
    again = user.run(Task(None, user.cwd / "bundle"), ENTRY, request_id="claim-0001").ends("VERIFIED")
    assert (again["bundle_content_digest"], again["idempotent_replay"]) == (digest, True)
    assert clinic.new_claims() == [row(ENTRY)]


def test_after_a_change_of_key_the_old_one_only_reads(user, app, taught):
    user.run(taught.task, ENTRY, request_id="claim-0001").ends("VERIFIED")
    user.env |= {"OPENADAPT_BUNDLE_KEY": "the new passphrase", "OPENADAPT_OLD_KEY": PASSPHRASE}
    user.succeeds("seal", taught.task.bundle, "-o", "anew")
    again = user.run(Task(None, user.cwd / "anew"), ENTRY, request_id="claim-0001")
    assert (again.ends("VERIFIED")["idempotent_replay"], app.new_claims()) == (True, [row(ENTRY)])
    del user.env["OPENADAPT_OLD_KEY"]
    user.succeeds("explain", again.folder)
    user.succeeds("lint", "anew")


def test_python_keeps_an_edited_bundle_sealed(user, taught, monkeypatch):
    guarding.move_in(user, monkeypatch)
    with pytest.raises(ValueError, match="OPENADAPT_BUNDLE_KEY"):
        Workflow.load(taught.task.bundle)
    workflow = Workflow.load(taught.task.bundle, key=PASSPHRASE)
    workflow.name = "renamed"
    workflow.save(user.cwd / "edited")
    assert (workflow.encrypted, readable(user.cwd)) == (True, [])
    assert Workflow.load(user.cwd / "edited", key=PASSPHRASE).name == "renamed"


def test_a_guard_and_a_baseline_file_are_encrypted(billing, monkeypatch):
    monkeypatch.setenv("OPENADAPT_BUNDLE_KEY", PASSPHRASE)
    billing.user.env |= KEY
    billing.sql("UPDATE bills SET memo = ?", NAMES[7])
    task = guarding.numbered(1, memo=ENTRY["note"])
    guard = billing.permitted(task)
    billing.write(task)
    assert guard.confirm().outcome == "verified"
    (billing.user.tmp / "params.json").write_text(json.dumps(task.params))
    files = ("--verify", billing.verify, "--params", billing.user.tmp / "params.json")
    billing.user.succeeds("verify-run", *files, "--capture-baseline", "baseline.json")
    assert readable(billing.user.cwd) == [billing.path]


@slow
def test_a_sealed_run_is_approved_shown_and_resumed(user, app, taught, monkeypatch):
    guarding.move_in(user, monkeypatch)
    people = guarding.Approvers(user, monkeypatch)
    run, _ = asking(user, taught.task, claim=ENTRY)
    assert readable(run.folder) == []
    assert people.answer(run.folder)["ok"]
    run.ends("VERIFIED")

    second = ENTRY | {"amount": "2"}
    paused = stopped(user, app, taught.task, second)
    console = Console(user, "--runs", user.cwd)
    queue = json.dumps(console.api("GET", "queue"))
    assert ("Open the report" in queue, "encrypted" in queue) == (True, False)
    console.stop()
    user.succeeds("approve", paused.folder, "--approver-key", people.key)
    assert (paused.resume().code, paused.outcome()) == (0, "VERIFIED")
    assert (app.new_claims(), readable(user.root)) == ([row(ENTRY), row(second)], [])


@slow
def test_a_list_and_an_agents_runs_are_sealed(user, app, taught, tmp_path):
    rows = [ENTRY | {"amount": str(amount)} for amount in (1, 2, 3)]
    listed = ("run", taught.task.bundle, "--worklist", write_csv(tmp_path / "claims.csv", rows[:2]), *UNGATED)
    user.succeeds(*listed, "--workers", 2, "--run-dir", "list")
    user.succeeds(*listed)
    user.succeeds("unseal", taught.task.bundle, "-o", tmp_path / "plain")
    operator = Operator(user, Task(None, tmp_path / "plain"))
    user.succeeds("seal", operator.bundle.rename(tmp_path / "with-card"), "-o", operator.bundle)
    with operator.serve() as agent:
        assert agent.run("claim-0001", rows[2])["outcome"] == "done"
        app.set_fault("swap-record")
        agent.item(agent.run("claim-0002", ENTRY))
    assert (sorted(app.new_claims()), readable(user.root)) == ([row(it) for it in rows], [])
    user.succeeds("unseal", "list/results.csv", "-o", "results.csv")
    assert (user.cwd / "results.csv").read_text().count("entered") == 2


@slow
def test_a_download_is_sealed_with_its_name(case):
    def show(page):
        with page.expect_download():
            page.click("#export")
        cases.note_and_save(page)

    case.user.env |= KEY
    case.teach("download", show, "note")
    run = case.start(note="Second")
    run.ends("VERIFIED")
    (kept,) = (run.folder / "downloads").iterdir()
    assert ("list" in kept.name, b"a,b\n1,2" in kept.read_bytes()) == (False, False)
    case.user.succeeds("unseal", run.folder, "-o", "plain")
    assert (case.user.cwd / "plain/downloads/list.csv").read_text() == "a,b\n1,2\n"


@slow
def test_a_sanitized_copy_of_a_sealed_folder_needs_no_key(user, app, taught):
    user.succeeds("sanitize", taught.task.recording, "--kind", "recording", "--out", "copy")
    assert "Save claim" in (user.cwd / "copy/screens.jsonl").read_text()
    assert [path for marker in MARKERS for path in files_holding(marker, user.cwd)] == []


def test_every_file_is_its_owners_alone_whatever_the_umask(user, clinic):
    before = os.umask(0)
    try:
        user.succeeds("demo", "--out", "demo", "--no-open")
        (bundle,) = (path.parent for path in user.cwd.rglob("workflow.json"))
        user.succeeds("sanitize", bundle, "--kind", "bundle", "--out", "shared/copy")
        user.env |= KEY
        user.succeeds("seal", bundle, "-o", "sealed/bundle")
        user.succeeds("unseal", "sealed/bundle", "-o", "plain/bundle")
    finally:
        os.umask(before)
    made = [*user.cwd.rglob("*"), *user.home.glob(".openadapt/**/*")]
    assert len(made) > 20
    assert [path for path in made if path.stat().st_mode & 0o077 and path.name != "clinic.db"] == []


def test_what_a_release_sealed_still_opens(user, clinic):
    """Never edit that folder."""
    stored = shutil.copytree(CHECKOUT / "tests/stored-sealed/format-1", user.cwd / "stored")
    user.env |= KEY
    effects = {"kind": "sql", "sqlite_database": str(clinic.path)}
    (user.cwd / "here.json").write_text(json.dumps({"backend": {"url": clinic.url}, "effects": effects}))
    user.run(Task(None, stored / "bundle"), ENTRY, "--config", "here.json").ends("VERIFIED")
    assert clinic.new_claims() == [row(ENTRY)]
    user.succeeds("compile", stored / "recording", "--out", "again", "--name", "again", "--accept-checks")
    assert "note is empty" in user.succeeds("explain", stored / "run")
    standing = json.loads(user.call("reconcile", "dropped-note", "--ledger", stored / "ledger.db").stdout)
    assert (standing["outcome"], standing["id_is_free"]) == ("RECONCILIATION_REQUIRED", False)
