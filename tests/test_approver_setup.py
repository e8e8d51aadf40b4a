"""`approver setup`, and which root a run then goes by."""

import json
import subprocess

import pytest
from support import guarding
from support.approving import asking
from support.clinic import CLAIM, row
from support.guarding import public_key, quick_key
from support.pausing import stopped
from support.waiting import DEADLINE_S


@pytest.fixture(autouse=True)
def passphrase(user):
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"


def set_up(user, name):
    key = user.cwd / f"{name}.pem"
    return user.call("approver", "setup", name, "--key", key if key.exists() else quick_key(user, name))


def roster(user):
    return [line.split()[0] for line in user.succeeds("jit", "approver", "list").splitlines()]


def test_one_command_sets_up_and_one_answers(user, clinic, claim_task):
    assert "`openadapt-flow approver setup`" in user.run(claim_task, CLAIM, gated=True).is_refused()
    del user.env["OPENADAPT_JIT_KEY_PASSPHRASE"]
    assert "OPENADAPT_JIT_KEY_PASSPHRASE" in user.call("approver", "setup", "ann").stderr
    setup = user.start("approver", "setup", "ann", terminal=True)
    for prompt in ("Choose a passphrase", "Type it again"):
        setup.expect(prompt)
        setup.press("correct horse\n")
    assert setup.finish().code == 0

    claim = CLAIM | {"note": "Long. " * 100 + "The end"}
    run, _ = asking(user, claim_task, claim=claim)
    person = user.start("approver", "answer", run.folder, terminal=True)
    person.expect("Passphrase of")
    person.press("correct horse\n")
    card = person.expect("Save?")
    assert all(value in card for value in claim.values())
    assert clinic.is_untouched()
    person.press("y\n")
    run.ends("VERIFIED")
    assert clinic.new_claims() == [row(claim)]


def test_a_finding_is_signed_with_the_key_from_the_set_up(user, clinic, claim_task):
    assert set_up(user, "ann").code == 0
    paused = stopped(user, clinic, claim_task, fault="drop-note", outcome="RECONCILIATION_REQUIRED")
    user.succeeds("reconcile", paused.folder, "--finding", "saved")
    assert paused.outcome() == "COMPLETED_UNVERIFIED"


def test_doing_it_twice_changes_nothing(user):
    assert set_up(user, "ann").code == 0
    files = {path: path.read_bytes() for path in user.root.rglob("*") if path.is_file()}
    user.succeeds("approver", "setup", "ann")
    assert {path: path.read_bytes() for path in user.root.rglob("*") if path.is_file()} == files
    other_key = user.call("approver", "setup", "ann", "--key", quick_key(user, "new"))
    assert "approver_invalid" in other_key.stderr
    assert "approver_setup_exists" in user.call("approver", "setup", "ann", "--key-dir", "other").stderr


@pytest.mark.parametrize("name", ["../ann", "agent:ann", ""])
def test_a_name_that_no_person_could_have_makes_no_key(user, name):
    assert user.call("approver", "setup", name).code == 2
    assert not list(user.root.rglob("*.pem"))


def test_joining_needs_an_approver(user):
    set_up(user, "ann")
    assert set_up(user, "ben").code == 0
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "not ann's"
    waits = set_up(user, "cy")
    assert (waits.code, roster(user)) == (1, ["ann", "ben"])
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"
    user.succeeds(*waits.stdout.splitlines()[-1].split()[1:])
    user.succeeds("jit", "approver", "remove", "--principal", "ben")
    assert roster(user) == ["ann", "cy"]


def test_a_roster_that_is_there_is_not_trusted_unless_its_root_is_named(user):
    root = public_key(
        user.succeeds("jit", "approver", "init", "--principal", "eve", "--key", quick_key(user, "eve"))
    )
    assert "--approver-root" in set_up(user, "ann").stderr
    user.succeeds(
        "approver", "setup", "ann", "--key", "ann.pem", "--approver-root", root, "--signer-key", "eve.pem"
    )
    assert roster(user) == ["ann", "eve"]


def test_a_lost_roster_names_the_way_out(user):
    set_up(user, "ann")
    (user.home / ".openadapt/jit/approvers.json").unlink()
    assert "approver-setup.json to start anew" in set_up(user, "ben").stderr


def test_a_pasted_key_with_spaces_and_crlf_opens(user):
    key = quick_key(user, "ann")
    key.write_bytes(key.read_bytes().replace(b"\n", b"  \r\n"))
    assert set_up(user, "ann").code == 0


def test_with_no_folder_it_finds_every_save_and_one_can_be_passed_over(user, billing):
    set_up(user, "ann")
    billing.state = user.home / ".openadapt/flow/guard"
    saves = billing.saves("each_item")
    guards = [saves.begin(guarding.numbered(n, memo=f"m{n}"), screen_text=guarding.SCREEN) for n in (1, 2)]

    def commit():
        return [
            one.commit(screenshot_png=guarding.PICTURE, screen_text=guarding.SCREEN).status for one in guards
        ]

    commit()
    person = user.start("approver", "answer", stdin=subprocess.PIPE)
    person.child.communicate(b"\ny\n", timeout=DEADLINE_S)
    assert commit() == ["waiting_for_approval", "go"]


def test_where_nothing_is_pinned_a_named_starter_gives_the_root(user, clinic, claim_task, monkeypatch):
    user.env["OPENADAPT_JIT_KEY_DIR"] = str(user.cwd / "keys")
    people = guarding.Approvers(user, monkeypatch)
    keys, root = (user.env.pop(name) for name in ("OPENADAPT_JIT_KEY_DIR", "OPENADAPT_APPROVER_ROOT"))
    run, _ = asking(
        user, claim_task, "--started-by", "agent:clerk", "--approver-root", root, "--key-dir", keys
    )
    assert people.answer(run.folder, "approve", "--auth-method", "none")["ok"]
    run.ends("VERIFIED")
    assert "which whoever starts a run could set" in run.process.finish().output
    assert clinic.new_claims() == [row(CLAIM)]


def test_an_agent_that_starts_a_run_cannot_set_this_computers_root_aside(
    user, clinic, claim_task, monkeypatch
):
    user.env["OPENADAPT_JIT_KEY_DIR"] = str(user.cwd / "its-own")
    its_own = guarding.Approvers(user, monkeypatch, "made.up")
    started = ("--started-by", "filing-agent")
    chosen = {name: user.env.pop(name) for name in ("OPENADAPT_JIT_KEY_DIR", "OPENADAPT_APPROVER_ROOT")}
    root = public_key(set_up(user, "ann").stdout.split("root is")[1])
    user.env |= chosen
    by_flag = ("--approver-root", chosen["OPENADAPT_APPROVER_ROOT"])
    assert "differs" in user.run(claim_task, CLAIM, *started, *by_flag, gated=True).is_refused()
    run, _ = asking(user, claim_task, *started, terminal=True)
    assert json.loads((run.folder / "item-approval/approver-root.json").read_text())["approver_root"] == root
    assert its_own.answer(run.folder)["code"] == "approver_root_mismatch"

    assert user.call("approver", "answer").code == 2
    assert "Not answered" in user.call("approver", "answer", ".").stdout
    run.process.kill()
    assert "no save in . is waiting" in user.call("approver", "answer", ".").stderr
    assert clinic.is_untouched()
