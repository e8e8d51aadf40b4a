"""An undo is declared, approved by a person, run once on the run's own row, and read back."""

import json
import shutil

import pytest
from support import guarding, office
from support.office import CLAIM, ENTRY, SHOWN, add_claim, open_member, save, save_ids
from support.user import Task

OLDER_TWIN = "INSERT INTO claims VALUES (2, 2, 20.5, 'Knee brace', 'open')"
app, web = office.app, pytest.mark.web


def delete_claim(page):
    open_member(page)
    save(page, ".delete")


def change_remark(page):
    open_member(page)
    save(page, "#keep", remark="Hard of hearing")


def own_copy(user, task):
    return Task(task.recording, shutil.copytree(task.bundle, user.cwd / "task"))


class Desk:
    """Has the claim task, and knows how to declare and work its undo."""

    def __init__(self, user, app):
        self.user, self.app = user, app
        given = "INSERT INTO claims VALUES (7, 1, 18.75, 'Annual check-up', 'open')"
        self.deleting = app.teach(delete_claim, "member", "note=Annual check-up", given=given)
        self.task = own_copy(user, app.teach(add_claim, *SHOWN))

    def declare(self, *source, name="remove"):
        what = ("--id", name, "--undoes", *save_ids(self.task), "--intent", "Delete the claim")
        source = source or ("--from-bundle", self.deleting.bundle)
        return self.user.call("undo", "declare", self.task.bundle, *what, *source)

    def saves(self, *flags, outcome="VERIFIED"):
        run = self.user.run(self.task, ENTRY, *flags, request_id="r-1")
        run.ends(outcome)
        self.folder = run.folder

    def start(self, verb, *flags, name="remove", **options):
        where = (self.folder, "--bundle", self.task.bundle, *(() if verb == "list" else ("--undo", name)))
        return self.user.start("undo", verb, *where, *flags, **options)

    def undo(self, verb, *flags, **options):
        return self.start(verb, *flags, **options).finish()

    def approve(self, name="remove"):
        done = self.start("approve", name=name, terminal=True).answer("y")
        assert done.code == 0, done.output

    def is_ready(self, *flags):
        self.saves(*flags)
        assert self.declare().code == 0
        self.approve()


@pytest.fixture
def desk(user, app):
    return Desk(user, app)


def ids(app):
    return [key for (key,) in app.store.sql("SELECT id FROM claims WHERE id > 1")]


def test_it_needs_a_yes_runs_once_and_spares_an_equal_older_row(user, app, desk):
    app.store.sql(OLDER_TWIN)
    desk.saves()
    assert "has no undo" in desk.undo("list").output
    assert desk.declare().code == 0
    (offer,) = json.loads(desk.undo("list", "--json").stdout)
    assert (offer["ledger_entry"]["status"], offer["result"]) == ("confirmed", None)
    assert (desk.undo("run").code, desk.undo("approve").code) == (3, 2)
    assert desk.start("approve", terminal=True).answer("n").code == 1
    assert (desk.undo("run").code, ids(app)) == (3, [2, 3])

    desk.approve()
    rivals = [desk.start("run"), desk.start("run")]
    assert sorted(rival.finish().code for rival in rivals) == [0, 3], [one.finish().output for one in rivals]
    assert ids(app) == [2]
    files = desk.folder / "undo" / "remove"
    assert json.loads((files / "result.json").read_text())["status"] == "verified"
    assert json.loads((files / "claim.json").read_text())["offer_digest"] == offer["offer_digest"]

    assert "already run" in desk.undo("run").output
    user.run(desk.task, ENTRY, request_id="r-1").ends("VERIFIED")
    assert (ids(app), app.posts) == ([2], ["/members/2/claims", "/claims/3/delete"])


def test_a_row_that_has_changed_since_is_left_alone(app, desk):
    desk.is_ready("--url", app.relay.url)
    hold = app.relay.hold("GET /members/2")
    undoing = desk.start("run")
    hold.wait()
    assert "under way" in desk.undo("list").output
    app.store.sql("UPDATE claims SET state = 'paid' WHERE id = 2")
    hold.release()
    for done, code in [(undoing.finish(), 1), (desk.undo("run"), 3)]:
        assert (done.code, "changed or removed since" in done.output) == (code, True), done.output
    assert len(app.posts) == 1


def test_killed_during_its_save_it_only_reads_back(app, desk):
    desk.is_ready("--url", app.relay.url)
    hold = app.relay.hold("POST /claims", "reply")
    undoing = desk.start("run")
    hold.wait()
    undoing.kill()
    hold.drop()
    done = desk.undo("run")
    assert (done.code, ids(app), len(app.posts)) == (0, [], 2), done.output


@web
def test_an_undo_that_the_app_drops_is_not_verified_and_not_repeated(app, desk):
    desk.is_ready()
    app.ignores = "delete"
    for _ in range(2):
        done = desk.undo("run")
        assert (done.code, "not_verified" in done.output) == (1, True), done.output
    assert (app.claims(), len(app.posts)) == ([CLAIM], 2)
    app.store.sql("DELETE FROM claims WHERE id = 2")
    assert (desk.undo("run").code, len(app.posts)) == (0, 2)


@web
def test_an_undo_that_was_lost_runs_again_after_a_signed_finding(user, app, desk, monkeypatch):
    guarding.move_in(user, monkeypatch)
    key = guarding.Approvers(user, monkeypatch).key
    desk.is_ready()
    app.ignores = "delete"
    assert desk.undo("run").code == 1
    app.ignores = None
    user.succeeds(
        "reconcile", desk.folder / "undo/remove/run", "--finding", "not-saved", "--approver-key", key
    )
    assert (desk.undo("run").code, app.claims()) == (0, [])


@web
def test_a_save_in_doubt_is_not_offered(app, desk):
    app.ignores = "claims"
    desk.saves(outcome="RECONCILIATION_REQUIRED")
    desk.declare()
    done = desk.undo("list", "--json")
    assert (json.loads(done.stdout), "reconcile" in done.output) == ([], True)
    assert desk.undo("run").code == 3


def test_a_signed_yes_counts_for_its_own_offer_alone(user, app, desk, monkeypatch):
    guarding.move_in(user, monkeypatch)
    approvers = guarding.Approvers(user, monkeypatch)
    desk.saves()
    desk.declare()
    assert desk.undo("approve", "--approver-key", approvers.quick_key("a.stranger")).code == 1
    assert desk.undo("approve", "--approver-key", approvers.key).code == 0
    desk.declare(name="again")
    assert "has changed since" in desk.undo("run").output
    (offer, _) = json.loads(desk.undo("list", "--json").stdout)
    path = desk.folder / "undo" / "remove" / "approval.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"offer_digest": offer["offer_digest"]}))
    assert ("edited" in desk.undo("run").output, app.claims()) == (True, [CLAIM])

    for name in ("remove", "again"):
        assert desk.undo("approve", "--approver-key", approvers.key, name=name).code == 0
    assert (desk.undo("run").code, desk.undo("run", name="again").code, app.claims()) == (0, 3, [])


@web
def test_steps_from_a_file(user, app, desk):
    taught = json.loads((desk.deleting.bundle / "workflow.json").read_text())
    steps, checks = user.cwd / "steps.json", user.cwd / "checks.json"
    sound = json.dumps(taught["steps"][-1].pop("effects"))
    taught["steps"][-1]["traffic"] = taught["traffic"]
    steps.write_text(json.dumps(taught["steps"]))
    assert "no record check" in desk.declare("--from-file", steps).output
    checks.write_text(sound.replace('"member"', '"Member"'))
    assert "needs <Member>" in desk.declare("--from-file", steps, "--effects-file", checks).output
    checks.write_text(sound)
    assert desk.declare("--from-file", steps, "--effects-file", checks).code == 0
    desk.saves()
    desk.approve()
    assert (desk.undo("run").code, app.claims()) == (0, [])


@web
def test_a_task_that_deletes_a_row_is_verified(user, app, desk):
    app.store.sql(OLDER_TWIN)
    app.store.sql("INSERT INTO claims VALUES (3, 1, 20.5, 'Knee brace', 'open')")
    user.run(desk.deleting, {"member": "K-3307", "note": "Knee brace"}).ends("VERIFIED")
    assert ids(app) == [3]


@pytest.mark.parametrize("state", [pytest.param("open", marks=web), "archived"])
def test_a_task_deletes_neither_of_two_matching_rows_even_if_only_one_is_listed(user, app, desk, state):
    app.store.sql(OLDER_TWIN)
    app.store.sql("INSERT INTO claims VALUES (3, 2, 20.5, 'Knee brace', ?)", state)
    user.run(desk.deleting, {"member": "K-3307", "note": "Knee brace"}).ends("REJECTED_POLICY")
    assert (ids(app), app.posts) == ([2, 3], [])


def test_a_stopped_run_goes_on_after_its_bundle_has_gained_an_undo(user, app, desk):
    app.store.sql("UPDATE members SET number = 'new' WHERE id = 2")
    desk.saves(outcome="REJECTED_POLICY")
    app.reset()
    assert desk.declare().code == 0
    user.succeeds("attend", desk.folder, "continue")
    assert app.claims() == [CLAIM]


@web
def test_a_keys_passphrase_is_asked_for(user, desk, monkeypatch):
    guarding.move_in(user, monkeypatch)
    key = guarding.Approvers(user, monkeypatch).key
    desk.saves()
    desk.declare()
    passphrase = user.env.pop("OPENADAPT_JIT_KEY_PASSPHRASE")
    approving = desk.start("approve", "--approver-key", key, terminal=True)
    approving.expect("Passphrase of")
    approving.press(passphrase + "\n")
    assert "Approved by ann.okafor" in approving.finish().output


def test_a_proposed_undo_puts_the_earlier_value_back(user, app, desk):
    desk.task = Task(
        None, shutil.copytree(app.teach(change_remark, "member", "remark").bundle, user.cwd / "edit")
    )
    before = app.store.dump()
    run = user.run(desk.task, {"member": "K-3307", "remark": "Uses a wheelchair"})
    run.ends("VERIFIED")
    desk.folder = run.folder
    ((name, _),) = json.loads(user.succeeds("undo", "propose", desk.task.bundle, "--json"))["undos"]
    assert "only proposed" in desk.undo("list").output
    user.succeeds("undo", "accept", desk.task.bundle, "--undo", name)
    assert "remark: Prefers mornings" in desk.undo("list").output
    desk.approve(name)
    done = desk.undo("run", name=name)
    assert (done.code, app.store.dump()) == (0, before), done.output
