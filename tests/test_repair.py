"""The way from a changed app to a repaired bundle in use, and what keeps a bad repair from it."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest
from openadapt_flow.repair import Proposal, RepairLifecycleError, RepairStore
from support.desk import NOTHING_WRITTEN, Taught, fill_and_save, open_record, taught
from support.guarding import Approvers
from support.long_list import write_csv
from support.repairing import STORE, Repair, edited
from support.user import UNGATED, Task

pytestmark = pytest.mark.xdist_group("repair")

FAULTS = {"ambiguity", "wrong_entity", "stale_target", "unexpected_dialog", "verifier_failure"}


def show(page):
    open_record(page, "K-2001")
    fill_and_save(page)


def show_reworded(page):
    open_record(page, "K-2001")
    for field, text in (("#sum", "18.75"), ("#note", "Annual check-up")):
        page.click(field)
        page.keyboard.type(text)
    page.click("#save")
    page.wait_for_selector("[role=status]")


@pytest.fixture(scope="module")
def claim(new_user, tmp_path_factory):
    """The task, and the bundle that a run wrote after two controls were renamed."""
    with taught(new_user, tmp_path_factory.mktemp("desk"), show) as claim, new_user() as clerk:
        claim.healed = clerk.cwd / "healed"
        claim.saves(clerk, "K-2003", ["renamed"], "--save-healed-to", claim.healed)
        assert "Next: openadapt-flow repair register" in clerk.started[-1].finish().stdout
        yield claim


@pytest.fixture
def ann(user, monkeypatch):
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"
    return Approvers(user, monkeypatch)


def entry(member, note):
    return {"member": member, "amount": "20.50", "note": note}


def digest(bundle):
    return json.loads((bundle / "manifest.json").read_text())["content_digest"]


def pointer(user):
    return json.loads((user.cwd / "repair-store/ACTIVE.json").read_text())


def test_a_changed_app_goes_from_a_stop_to_an_active_repair(user, claim, ann):
    desk, task = claim.desk, claim.task
    desk.changes = ()
    user.run(task, entry("K-2002", "before"), request_id="row-1").ends("VERIFIED")
    assert not (user.cwd / "run-1/observation.json").exists()
    desk.changes = ["reworded"]
    stopped = user.run(task, entry("K-2003", "stopped"), request_id="row-2")
    stopped.ends("HALTED_BEFORE_EFFECT")
    assert "repair register NEW_BUNDLE --evidence" in stopped.process.finish().stdout

    again = user.teach(desk.url, show_reworded, desk.store.source, ["member=K-2001", "amount", "note"])
    fix = Repair(user, again.bundle, "--evidence", stopped.folder, "--evidence", again.recording)
    assert "Sum due" in fix.said
    assert f"Next: openadapt-flow repair review {fix.id}" in fix.said
    fix.in_canary(ann.key, 2)
    assert (pointer(user)["mode"], pointer(user)["active_digest"]) == ("canary", digest(again.bundle))

    before = len(desk.claims())
    repeat = user.run(task, entry("K-2002", "before"), *STORE, request_id="row-1").ends("VERIFIED")
    assert repeat["idempotent_replay"]
    assert fix.shown()["canary_metrics"]["verified_runs"] == 0
    together = [
        user.run(task, entry("K-2003", "stopped"), *STORE, request_id="row-2"),
        user.run(task, entry("K-2004", "after"), *STORE, request_id="row-3"),
    ]
    assert {run.ends("VERIFIED")["bundle_content_digest"] for run in together} == {digest(again.bundle)}
    assert sorted(desk.claims()[before:]) == [("K-2003", "20.50", "stopped"), ("K-2004", "20.50", "after")]
    states = "reviewed replay_passed fault_passed approved staged canary active"
    assert [step["to_state"] for step in fix.shown()["history"]] == states.split()

    user.succeeds("repair", "rollback")
    assert (fix.state(), pointer(user)["active_digest"]) == ("rolled_back", digest(task.bundle))
    repeat = user.run(task, entry("K-2004", "after"), *STORE, request_id="row-3").ends("VERIFIED")
    assert repeat["idempotent_replay"]
    assert len(desk.claims()) == before + 2


def test_a_bad_repair_is_rolled_back_by_its_canary(user, claim, ann):
    bad = edited(claim.healed, user.cwd / "bad", lambda raw: raw["traffic"]["save"].update(path="/other"))
    fix = Repair(user, bad).in_canary(ann.key, 5)
    claim.desk.changes, before = ["renamed"], claim.desk.claims()
    run = user.run(claim.task, entry("K-2002", "x"), *STORE, request_id="row-1")
    assert run.ends(*NOTHING_WRITTEN)["bundle_content_digest"] == digest(bad)
    assert f"ended the canary of {fix.id}" in run.process.finish().output
    assert (fix.state(), pointer(user)["active_digest"]) == ("staged", digest(claim.task.bundle))

    copy = json.loads((run.folder / "run_manifest.json").read_text())["bundle"]
    again = user.run(Task(None, copy), entry("K-2002", "x"), request_id="row-1").ends(*NOTHING_WRITTEN)
    assert "was rolled back" in again["stop"]["reason"]
    assert claim.desk.claims() == before
    report = user.run(claim.task, entry("K-2002", "x"), *STORE, request_id="row-1").ends("VERIFIED")
    assert report["bundle_content_digest"] == digest(claim.task.bundle)
    assert claim.desk.claims() == [*before, ("K-2002", "20.50", "x")]


def test_a_heal_weakens_nothing_and_meets_every_fault(user, claim):
    shown = Repair(user, claim.healed).tried().shown()
    assert (shown["source"], shown["contract_weakenings"]) == ("heal", [])
    assert any("Submit claim" in change["detail"] for change in shown["binding_changes"])
    assert {case["kind"] for case in shown["fault_campaign"]["cases"] if not case["skipped"]} == FAULTS
    assert {"evidence", "shifted", "restyled", "wrapped"} <= {
        case["kind"] for case in shown["replay_campaign"]["cases"]
    }


def save(raw):
    return raw["steps"][-1]


def fix_the_row(raw):
    raw["steps"][0]["target"]["row"]["keys"][0]["value"] = {"literal": "K-2003"}


def forget_the_note(raw):
    save(raw)["effects"][0]["match"].pop("note")


def swap_the_fields(raw):
    amount, note = raw["steps"][1:3]
    amount["target"], note["target"] = note["target"], amount["target"]


OTHER_BUTTON = {"role": "button", "name": "Save and add another", "look_alikes": []}
BAD = {
    "no such control": (lambda raw: save(raw).update(target={"role": "button", "name": "File"}), "evidence"),
    "another control": (lambda raw: save(raw).update(target=OTHER_BUTTON), "evidence"),
    "swapped fields": (swap_the_fields, "evidence"),
    "no identity": (lambda raw: save(raw).pop("shows"), "wrong_entity"),
    "one record only": (fix_the_row, "wrong_entity"),
    "any button": (lambda raw: save(raw)["target"].update(name="S*", look_alikes=[]), "stale_target"),
    "any dialog": (lambda raw: save(raw)["target"].update(modals=3), "unexpected_dialog"),
    "unchecked value": (forget_the_note, "verifier_failure"),
    "no check": (lambda raw: save(raw).update(effects=[]), "verifier_failure"),
}


@pytest.mark.parametrize("what", BAD)
def test_a_campaign_fails_a_bad_repair(user, claim, what):
    edit, kind = BAD[what]
    fix = Repair(user, edited(claim.healed, user.cwd / "bad", edit))
    fix("review")
    said = fix.fails("campaign")
    assert any("[FAIL]" in line and f"{kind}:" in line for line in said.splitlines()), said
    assert "cannot be approved" in fix.fails("approve", "--non-interactive")


def test_a_candidate_without_evidence_does_not_pass(user, claim):
    bare = shutil.copytree(claim.healed, user.cwd / "bare", ignore=shutil.ignore_patterns("repair-*"))
    assert "--prior" in user.call("repair", "register", bare).stderr
    assert not (user.cwd / "repair-store").exists()
    fix = Repair(user, bare, "--prior", claim.task.bundle)
    fix("review")
    assert "--evidence" in fix.fails("campaign")
    fix("campaign", "--evidence", claim.healed.parent / "run-1")
    assert fix.state() == "fault_passed"


def test_no_state_is_skipped(user, claim):
    fix = Repair(user, claim.healed)
    copy = RepairStore(user.cwd / "repair-store").bundle_path(digest(claim.healed))
    assert "not been put in use" in Taught(claim.desk, Task(None, copy)).stops(user, "K-2002", ["renamed"])
    fix("campaign")
    for verb in ("approve", "stage", "canary", "revert"):
        assert f"repair review {fix.id}" in fix.fails(verb)
    assert Repair(user, claim.healed).id == fix.id
    fix("reject", "--reason", "not ours")
    fix.fails("review")
    assert Repair(user, claim.healed).id != fix.id


def test_each_weakening_is_acknowledged_by_someone_on_the_roster(user, claim, ann):
    weaker = edited(claim.healed, user.cwd / "weaker", lambda raw: save(raw).update(invented_later=True))
    with (weaker / "deploy.yaml").open("a") as deploy:
        deploy.write("runtime:\n  approval_mode: not_gated\n")
    fix = Repair(user, weaker).tried()
    assert "invented_later" in fix.said
    assert "not_gated" in fix.said
    both, key = ("--accept-weakening", "w1,w2"), ("--approver-key", ann.key)
    assert "a person's yes" in fix.fails("approve", *both)
    assert "a name alone" in fix.fails("approve", "--non-interactive", "--approved-by", "ann.okafor", *both)
    fix.fails("approve", "--approver-key", ann.quick_key("stranger"), *both)
    assert "--accept-weakening w2" in fix.fails("approve", *key, "--accept-weakening", "w1")
    fix("approve", *key, *both)
    approval = fix.shown()["approval"]
    assert (approval["signer"], len(approval["acknowledged_weakenings"])) == ("ann.okafor", 2)


def test_a_yes_at_the_terminal_counts_only_for_that_account(user, new_user, claim):
    fix = Repair(user, edited(claim.healed, user.cwd / "new", lambda raw: raw.update(later=1))).tried()
    asked = user.start("repair", "approve", fix.id, terminal=True)
    for question in ("Accept this weakening?", "Approve this repair?"):
        asked.expect(question)
        asked.press("yes\n")
    assert asked.finish().code == 0
    with new_user() as other:
        done = other.call("repair", "stage", fix.id, "--store", user.cwd / "repair-store")
    assert done.code == 1
    assert "another account" in done.stderr
    fix("stage")


def rewrite(path, edit, checksum):
    record = json.loads(path.read_text())
    edit(record)
    if checksum:
        del record["record_sha256"]
        text = json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        record["record_sha256"] = hashlib.sha256(text.encode()).hexdigest()
    path.write_text(json.dumps(record))


def approve_something_else(record):
    record["evidence"] = record["approval"]["evidence"] = []


EDITS = {
    "deploy.yaml was": lambda it: (it.copy / "deploy.yaml").write_text("backend: {}"),
    "ACTIVE.json was": lambda it: rewrite(
        it.store / "ACTIVE.json", lambda at: at.update(mode="active"), False
    ),
    "state was": lambda it: rewrite(it.record, lambda one: one.update(state="active"), False),
    "approval was removed": lambda it: rewrite(it.record, lambda one: one.update(approval=None), True),
    "approval was": lambda it: rewrite(it.record, approve_something_else, True),
}


@pytest.mark.parametrize("what", EDITS)
def test_a_run_refuses_an_edited_store(user, claim, ann, what):
    fix, store = Repair(user, claim.healed).in_canary(ann.key, 1), user.cwd / "repair-store"
    user.succeeds("run", claim.task.bundle, *STORE, "--dry-run", *(f"--param={n}=1" for n in entry("", "")))
    copy, record = store / pointer(user)["active_bundle"], store / f"candidates/{fix.id}.json"
    EDITS[what](SimpleNamespace(store=store, copy=copy, record=record))
    said = user.run(claim.task, entry("K-2002", "x"), *STORE).is_refused()
    assert any(word in said for word in ("was edited", "was changed", "is missing")), said


def test_a_weakening_cannot_be_struck_from_the_record(user, claim, ann):
    fix = Repair(user, edited(claim.healed, user.cwd / "new", lambda raw: raw.update(later=1))).tried()
    record = user.cwd / f"repair-store/candidates/{fix.id}.json"
    rewrite(record, lambda one: one.update(contract_weakenings=[]), True)
    assert "does not list" in fix.fails("approve", "--approver-key", ann.key)


def test_python_registers_and_finds_the_bundle_in_use(user, claim, ann):
    store = RepairStore(user.cwd / "repair-store")
    assert store.active_pointer() is None
    with pytest.raises(RepairLifecycleError, match="same as the prior"):
        store.add_candidate(Proposal(claim.task.bundle, prior=claim.task.bundle))
    candidate = store.add_candidate(Proposal(claim.healed))
    assert Repair(user, claim.healed).in_canary(ann.key, 1).id == candidate.candidate_id
    assert store.load_candidate(candidate.candidate_id).state == "canary"
    assert digest(store.bundle_path(store.active_pointer().active_digest)) == digest(claim.healed)


@pytest.mark.programs
def test_a_second_repair_builds_on_the_first(user, claim, ann):
    first = Repair(user, claim.healed).in_canary(ann.key, 1)
    claim.desk.changes = ["renamed"]
    by_hand = user.run(Task(None, claim.healed), entry("K-2002", "by hand"))
    by_hand.ends("VERIFIED")
    first("canary-record", "--run-dir", by_hand.folder)
    assert first.state() == "active"
    claim.saves(user, "K-2003", ["renamed", "ids"], *STORE, "--save-healed-to", user.cwd / "second")
    second = Repair(user, user.cwd / "second").in_canary(ann.key, 1)
    assert second.shown()["follows"] == first.id
    assert claim.saves(user, "K-2004", ["renamed"], *STORE)["bundle_content_digest"] == digest(
        user.cwd / "second"
    )
    assert "roll that back first" in first.fails("revert")
    second("revert")
    assert pointer(user)["active_digest"] == digest(claim.healed)


@pytest.mark.programs
def test_a_list_enters_only_what_is_left_after_a_new_recording(user, claim, ann):
    desk, rows = claim.desk, [entry(f"K-200{n}", f"listed {n}") for n in (2, 3, 4)]

    def run_list(bundle, rows, *flags):
        user.succeeds("run", bundle, "--worklist", write_csv(user.cwd / "list.csv", rows), *UNGATED, *flags)

    desk.changes = ()
    run_list(claim.task.bundle, rows[:1])
    desk.changes = ["reworded"]
    again = user.teach(desk.url, show_reworded, desk.store.source, ["member=K-2001", "amount", "note"])
    fix = Repair(user, again.bundle, "--prior", claim.task.bundle, "--evidence", again.recording)
    fix.in_canary(ann.key, 2)
    run_list(claim.task.bundle, rows[:2], *STORE)
    run_list(again.bundle, rows, *STORE)
    assert [one for one in desk.claims() if "listed" in one[2]] == [tuple(row.values()) for row in rows]
    assert fix.state() == "active"
