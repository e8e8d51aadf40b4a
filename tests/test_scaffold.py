"""`scaffold-verifier` writes checks that work as they are, and `bind-record-checks` refuses weak ones."""

import json

import pytest
from support.clinic import CLAIM, SHOWN, add_claim, change_remark, row
from support.user import Task, param_flags

VERIFY, BINDING = "record_check.proposed.yaml", "record_check.binding.yaml"
INSERT = (
    "INSERT INTO claims (patient_id, amount, note, kind, urgent)"
    " SELECT id, 19.95, 'Dressing changed', 'visit', 0 FROM patients WHERE number = ?"
)


@pytest.fixture(scope="module")
def unchecked(new_user, clinic_server):
    """Recorded without --verify."""
    clinic_server.reset()
    with new_user() as teacher:
        teacher.record(clinic_server.url, add_claim, *param_flags(SHOWN))
        return teacher.compile()


def verify_run(user, write):
    (user.cwd / "params.json").write_text(json.dumps(CLAIM))
    (user.cwd / "by.json").write_text('{"executor_kind": "script"}')
    common = ["verify-run", "--verify", VERIFY, "--params", "params.json"]
    user.succeeds(*common, "--capture-baseline", "before.json")
    write()
    flags = ["--run-record", "by.json", "--authorization-ref", "ticket-1", "--out", "receipt"]
    return user.call(*common, "--baseline", "before.json", *flags).code


@pytest.mark.parametrize("part", ["recording", "bundle"])
def test_the_proposal_works_with_verify_run(user, clinic, claim_task, part):
    assert "Nothing is left" in user.succeeds("scaffold-verifier", getattr(claim_task, part), "-o", ".")
    assert verify_run(user, lambda: clinic.sql(INSERT, "K-2041")) == 1
    assert verify_run(user, lambda: clinic.sql(INSERT, "K-3307")) == 0


def test_a_recording_without_a_store_gets_its_check_from_the_database(user, clinic, unchecked):
    clinic.sql(INSERT.replace("19.95, 'Dressing changed'", "42.5, 'Follow-up visit'"), SHOWN["member"])
    flags = ["--bundle", unchecked.bundle, "--db", clinic.path, "-o", "."]
    assert "adds a row to claims" in user.succeeds("scaffold-verifier", unchecked.recording, *flags)
    user.succeeds("bind-record-checks", unchecked.bundle, "--binding", BINDING, "-o", "bound")
    user.succeeds("certify", "bound", "--policy", "clinical-write")
    task = Task(unchecked.recording, user.cwd / "bound")
    user.run(task, CLAIM).ends("VERIFIED")
    clinic.set_fault("drop-note")
    user.run(task, CLAIM).ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM), row(CLAIM | {"note": ""})]
    assert verify_run(user, lambda: clinic.sql(INSERT, "K-3307")) == 0


def test_an_edit_is_told_from_a_new_row(user, clinic):
    user.record(clinic.url, change_remark, *param_flags(["member", "remark"]))
    user.compile()
    said = user.succeeds("scaffold-verifier", "bundle", "--recording", "rec", "--db", clinic.path)
    assert "changes a row of patients" in said
    user.succeeds("bind-record-checks", "bundle", "--binding", f"bundle/{BINDING}", "-o", "bound")
    user.run(Task(None, user.cwd / "bound"), {"member": "K-3307", "remark": "Uses a cane"}).ends("VERIFIED")
    assert clinic.sql("SELECT number FROM patients WHERE remark = 'Uses a cane'") == [("K-3307",)]


def test_without_evidence_the_outline_says_so_and_cannot_be_used(user, clinic, unchecked):
    done = user.call("scaffold-verifier", unchecked.recording, "--db", clinic.path, "-o", ".")
    assert (done.code, "no row there holds" in done.stderr) == (2, True), done.output
    assert "only an outline" in user.succeeds("scaffold-verifier", unchecked.bundle, "-o", ".")
    assert user.call("bind-record-checks", unchecked.bundle, "--binding", BINDING, "--check").code == 2
    assert user.call("verify-run", "--verify", VERIFY, "--capture-baseline", "before.json").code == 2


def test_an_edited_proposal_is_not_written_over(user, claim_task):
    (user.cwd / VERIFY).write_text("mine")
    assert user.call("scaffold-verifier", claim_task.bundle, "-o", ".").code == 2
    assert [(path.name, path.read_text()) for path in user.cwd.iterdir()] == [(VERIFY, "mine")]


def bind(user, task, *flags, effect=(), **keys):
    step = json.loads((task.bundle / "workflow.json").read_text())["steps"][-1]["id"]
    match = {name: {"param": name} for name in SHOWN}
    effects = [{"kind": "record_written", "match": match, "count_new_only": True} | dict(effect)]
    binding = {"workflow_name": "task", "steps": [{"step": step, "effects": effects}]} | keys
    (user.cwd / "binding.json").write_text(json.dumps(binding))
    return user.call("bind-record-checks", task.bundle, "--binding", "binding.json", *flags)


NO_NOTE = {"match": {"member": {"param": "member"}, "amount": {"param": "amount"}}}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"effect": {"mach": {}}}, "did you mean `match`"),
        ({"effect": {"match": {}}}, "any record would pass"),
        ({"effect": {"match": {"note": "x"}}}, "uses no parameter"),
        ({"effect": {"match": {"note": {"param": "memo"}}}}, "uses memo"),
        ({"effect": {"count_new_only": False}}, "count_new_only"),
        ({"effect": {"expected_count": 0}}, "no effect says"),
        ({"effect": NO_NOTE}, "no check compares <note>"),
        ({"effect": NO_NOTE, "not_compared": {"note": " "}}, "no check compares <note>"),
        ({"not_compared": {"notes": "free text"}}, "no parameter"),
        ({"workflow_name": "other"}, "this program is"),
        ({"source_content_digest": "0" * 64}, "not this bundle's"),
        ({"steps": [{"step": "step_000", "effects": []}]}, "must name the save"),
    ],
)
def test_a_weak_or_foreign_binding_is_refused(user, unchecked, change, said):
    done = bind(user, unchecked, "-o", "bound", **change)
    assert (done.code, said in done.stderr) == (2, True), done.output
    assert not (user.cwd / "bound").exists()


def test_an_excused_parameter_is_on_record_and_no_bundle_is_written_over(user, unchecked):
    excused = {"effect": NO_NOTE, "not_compared": {"note": "kept encrypted"}}
    coverage = json.loads(bind(user, unchecked, "--check", "--json", **excused).stdout)
    assert [one["status"] for one in coverage["fields"]] == ["compared", "compared", "not_compared"]
    origin = json.loads(bind(user, unchecked, "-o", "bound", "--json", **excused).stdout)
    assert origin == json.loads((user.cwd / "bound/record-check-binding.json").read_text())
    assert "kept encrypted" in user.succeeds("lint", "bound")
    assert bind(user, unchecked, "-o", "bound").code == 2
