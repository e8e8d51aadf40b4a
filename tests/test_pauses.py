"""A run that stops or is killed can be resumed, by whoever may, and saves at most once."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support import guarding
from support.clinic import CLAIM, row
from support.paths import CHECKOUT
from support.pausing import ID, Paused, enter_by_hand, stopped
from support.user import Task
from support.waiting import wait_for


@pytest.fixture
def people(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    return guarding.Approvers(user, monkeypatch)


def approve(paused, key, *flags):
    return paused.user.call("approve", paused.folder, "--approver-key", key, *flags)


def edit(path, **changes):
    before = path.read_text()
    path.write_text(json.dumps(json.loads(before) | changes))
    return lambda: path.write_text(before)


def test_resume_needs_a_signed_approval_of_this_very_run(user, clinic, claim_task, people):
    task = Task(claim_task.recording, shutil.copytree(claim_task.bundle, user.cwd / "bundle"))
    paused = stopped(user, clinic, task)

    def is_refused(code, *flags):
        done = paused.resume(*flags)
        return done.code == 3 and done.stdout.startswith("Resume REFUSED") and f"({code})" in done.stdout

    assert is_refused("approval_required")
    assert approve(paused, people.quick_key("stranger")).code == 1
    edit(paused.folder / "pending_escalation.json", status="approved")
    assert is_refused("approval_required")
    assert approve(paused, people.key, "--resolution", "the form is mended").code == 0
    assert is_refused("inputs_changed", "--param", "amount=1.00")
    for file, changes, code in [
        (paused.folder / "approval.json", {"resolution": "another"}, "approval_required"),
        (paused.folder / "run_manifest.json", {"url": "http://127.0.0.1:1/"}, "approval_required"),
        (paused.folder / "pending_escalation.json", {"created_at": "2020-01-01T00:00:00Z"}, "pause_expired"),
        (task.bundle / "workflow.json", {"name": "another"}, "bundle_mismatch"),
    ]:
        restore = edit(file, **changes)
        assert is_refused(code), file
        restore()
    assert clinic.is_untouched()

    assert paused.resume("--param", "amount=19.95").code == 0
    assert (paused.outcome(), paused.resume().code) == ("VERIFIED", 1)
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_yes_at_the_terminal_resumes(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task)
    for answer, code, claims in [("n", 3, []), ("y", 0, [row(CLAIM)])]:
        terminal = user.start("resume", paused.folder, terminal=True)
        terminal.answer(answer)
        assert (terminal.finish().code, clinic.new_claims()) == (code, claims)


def test_a_resumed_save_asks_again_under_the_same_mode(user, clinic, claim_task, people):
    run = user.run(claim_task, CLAIM, "--approval-wait", "0.1", gated=True)
    run.ends("HALTED_BEFORE_EFFECT")
    paused = Paused(user, run.folder)
    assert approve(paused, people.key).code == 0
    assert "approval_weakened" in paused.resume("--approval-mode", "not_gated").stdout
    resumed = user.start("resume", paused.folder, "--approval-wait", "60")
    wait_for(lambda: len(list(run.folder.glob("item-approval/request-*.json"))) == 2, "a second request")
    assert clinic.is_untouched()
    assert people.answer(run.folder)["ok"]
    assert resumed.finish().code == 0
    assert clinic.new_claims() == [row(CLAIM)]


def test_only_a_signed_finding_lets_a_save_in_doubt_be_made_again(user, clinic, claim_task, people):
    paused = stopped(user, clinic, claim_task, fault="drop-write", outcome="RECONCILIATION_REQUIRED")
    refused = approve(paused, people.key)
    assert (refused.code, "--authorize-uncertain-retry" in refused.output) == (1, True)
    assert (paused.resume().code, clinic.is_untouched()) == (3, True)
    assert approve(paused, people.key, "--authorize-uncertain-retry").code == 0
    assert (paused.outcome(), paused.item()["status"]) == ("HALTED_BEFORE_EFFECT", "approved")
    assert paused.resume().code == 0
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_finding_about_an_earlier_try_does_not_free_a_later_one(user, clinic, claim_task, people):
    lost = {"fault": "drop-write", "outcome": "RECONCILIATION_REQUIRED"}
    earlier, not_saved = stopped(user, clinic, claim_task, **lost), ("--finding", "not-saved")
    user.succeeds("reconcile", ID, *not_saved, "--approver-key", people.key)
    stopped(user, clinic, claim_task, **lost)
    assert earlier.is_refused("capability_mismatch", "reconcile", *not_saved, "--approver-key", people.key)
    assert json.loads(user.call("reconcile", ID).stdout)["id_is_free"] is False


def test_a_signed_finding_tells_a_colleagues_entry_from_this_one(user, clinic, claim_task, people):
    paused, other = stopped(user, clinic, claim_task), CLAIM | {"amount": "5.00", "note": "Bandage"}
    enter_by_hand(clinic, other)
    assert paused.decide("continue")["status"] == "halted"
    user.succeeds("reconcile", paused.folder, "--finding", "not-saved", "--approver-key", people.key)
    assert paused.decide("continue")["report_success"]
    assert clinic.new_claims() == [row(other), row(CLAIM)]


@pytest.mark.parametrize(
    ("request_line", "side"), [("GET /patients/", "request"), ("POST /patients/", "reply")]
)
def test_a_killed_run_is_queued_and_resumes_with_no_approval(
    user, clinic, relay, claim_task, request_line, side
):
    hold = relay.hold(request_line, side)
    run = user.run(claim_task, CLAIM, "--url", relay.url)
    paused = Paused(user, run.folder)
    hold.wait()
    assert paused.item() is None
    run.process.kill()
    hold.drop()
    assert paused.item()["durably_paused"]
    assert ("reject" in paused.actions()) == (side == "request")
    assert paused.resume().code == 0
    assert (paused.outcome(), paused.item(), clinic.new_claims()) == ("VERIFIED", None, [row(CLAIM)])


def test_a_lost_ledger_and_a_folder_of_an_earlier_release_are_refused(user, clinic, claim_task):
    paused = stopped(user, clinic, claim_task)
    (user.home / ".openadapt/flow/ledger.db").unlink()
    assert paused.is_refused("cannot_resume", "continue")
    assert clinic.is_untouched()

    earlier = user.cwd / "earlier"
    earlier.mkdir()
    shutil.copy(CHECKOUT / "tests/stored/format-2/report.json", earlier)
    done = Paused(user, earlier).resume()
    assert (done.code, "earlier release" in done.output) == (1, True)
    assert os.listdir(earlier) == ["report.json"]


def at_the_form(user, relay, task, *flags):
    """A run that has its request id and its browser, and has yet to commit its intent."""
    hold = relay.hold("GET /patients/")
    run = user.run(task, CLAIM, "--url", relay.url, *flags, request_id=ID)
    hold.wait()
    return run, hold


def test_a_ledger_that_stops_taking_writes_means_no_save(user, clinic, relay, claim_task):
    ledger = user.root / "ledger.db"
    run, hold = at_the_form(user, relay, claim_task, "--ledger", ledger)
    with sqlite3.connect(ledger) as db:
        db.execute("CREATE TRIGGER worn BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'read-only'); END")
    hold.release()
    assert "ledger could not be written" in run.ends("FAILED_PLATFORM")["summary"]
    user.run(claim_task, CLAIM, "--ledger", ledger, request_id=ID).is_refused()
    assert clinic.is_untouched()


def test_a_process_that_can_write_no_more_bytes_does_not_save(user, clinic, relay, claim_task):
    run, hold = at_the_form(user, relay, claim_task)
    resource.prlimit(run.process.child.pid, resource.RLIMIT_FSIZE, (0, 0))
    hold.release()
    assert run.process.finish().code != 0
    assert clinic.is_untouched()
    assert Paused(user, run.folder).resume().code == 0
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.servers
def test_a_full_disk_means_no_save(user, clinic, relay, claim_task):
    disk = user.root / "disk"
    disk.mkdir()
    # The small file system exists only in the run's own mount namespace.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && exec "$@"', disk]
    tried = subprocess.run([*mounted, "true"], capture_output=True, text=True)
    assert tried.returncode == 0, f"this test needs a machine that lets a user mount a tmpfs: {tried.stderr}"
    user.command = [*mounted, *user.command]
    run, hold = at_the_form(user, relay, claim_task, "--ledger", disk / "ledger.db")
    with pytest.raises(OSError, match="No space"):
        Path(f"/proc/{run.process.child.pid}/root{disk}/filler").write_bytes(bytes(2 << 20))
    hold.release()
    assert "disk is full" in run.ends("FAILED_PLATFORM")["summary"]
    assert clinic.is_untouched()


def test_a_finding_of_saved_ends_the_pause_and_is_never_verified(user, clinic, claim_task, people):
    paused = stopped(user, clinic, claim_task, fault="drop-note", outcome="RECONCILIATION_REQUIRED")
    user.succeeds("reconcile", paused.folder, "--finding", "saved", "--approver-key", people.key)
    assert (paused.outcome(), paused.item()["capability"]) == ("COMPLETED_UNVERIFIED", None)
    assert paused.resume().code == 1
    user.run(claim_task, CLAIM, request_id=ID).report()
    assert len(clinic.new_claims()) == 1
