"""`compile` proposes the checks for a person to accept, and `lint` names what they leave out."""

from support.clinic import CLAIM, SHOWN, add_claim, row
from support.user import Task, param_flags

OUT = ("--out", "bundle", "--name", "add-claim")


def test_at_a_terminal_the_checks_are_shown_and_a_yes_accepts_them(user, clinic, claim_task):
    compiler = user.start("compile", claim_task.recording, *OUT, terminal=True)
    shown = compiler.question()
    assert all(word in shown for word in ("claims", "amount", "note", "audit_log")), shown
    assert compiler.answer("y").code == 0
    user.run(Task(None, "bundle"), CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_no_writes_no_bundle(user, claim_task):
    assert user.start("compile", claim_task.recording, *OUT, terminal=True).answer("n").code != 0
    assert not (user.cwd / "bundle").exists()


def test_with_no_terminal_the_checks_must_be_accepted_by_flag(user, claim_task):
    done = user.call("compile", claim_task.recording, *OUT)
    assert done.code == 2
    assert "--accept-checks" in done.output
    assert not (user.cwd / "bundle").exists()


def test_without_the_audit_other_tables_may_change(user, clinic, claim_task):
    user.succeeds("compile", claim_task.recording, *OUT, "--accept-checks", "--no-audit")
    clinic.set_fault("write-other-table")
    assert not user.run(Task(None, "bundle"), CLAIM).ends("VERIFIED")["record_check"]["audited"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_lint_passes_a_bundle_with_no_gap(user, claim_task):
    assert user.call("lint", claim_task.bundle, "--strict").code == 0


def test_lint_names_an_entered_field_that_no_check_compares(user, clinic):
    clinic.set_fault("drop-note")
    task = user.teach(clinic.url, add_claim, clinic.source, SHOWN)
    assert "note" in user.succeeds("lint", task.bundle).lower()
    assert user.call("lint", task.bundle, "--strict").code != 0


def test_a_demonstration_that_stored_nothing_gives_no_check(user, clinic):
    clinic.set_fault("drop-write")
    user.record(clinic.url, add_claim, "--verify", clinic.source, *param_flags(SHOWN))
    done = user.call("compile", "rec", *OUT, "--accept-checks")
    assert done.code == 2, done.output
    assert not (user.cwd / "bundle").exists()


def test_with_no_record_source_a_bundle_can_only_be_rehearsed(user, clinic):
    user.record(clinic.url, add_claim, *param_flags(SHOWN))
    user.succeeds("compile", "rec", *OUT)
    task = Task(None, "bundle")
    assert user.call("lint", "bundle", "--strict").code != 0
    assert "--verify" in user.run(task, CLAIM).is_refused()
    user.run(task, CLAIM, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]
