"""A save that changes a row, by a form that posts every field."""

import pytest
from support.clinic import change_remark
from support.pausing import stopped

EDIT = {"member": "K-3307", "remark": "Uses a wheelchair"}
COLLEAGUES_EDIT = "UPDATE patients SET phone = '555-0199' WHERE number = 'K-3307'"


@pytest.fixture(scope="module")
def edit_task(new_user, clinic_server):
    clinic_server.reset()
    with new_user() as teacher:
        return teacher.teach(clinic_server.url, change_remark, clinic_server.source, EDIT)


@pytest.mark.parametrize("remark", ["Uses a wheelchair", ""], ids=["replaced", "cleared"])
def test_only_that_field_of_that_row_changes(user, clinic, edit_task, remark):
    user.run(edit_task, EDIT | {"remark": remark}).ends("VERIFIED")
    expected = [(*p[:-1], remark) if p[1] == "K-3307" else p for p in clinic.seeded["patients"]]
    assert clinic.dump()["patients"] == expected


def test_a_change_made_by_hand_is_checked_and_not_made_again(user, clinic, edit_task):
    paused = stopped(user, clinic, edit_task, EDIT, fault="wrong-link")
    clinic.sql(COLLEAGUES_EDIT)
    for member, remark, status in [
        ("K-3307", "Uses a wheelchiar", "halted"),
        ("K-3307", "Prefers mornings", None),
        ("K-33070", EDIT["remark"], "halted"),
        ("K-33070", "", None),
        ("K-3307", EDIT["remark"], "completed"),
    ]:
        clinic.sql("UPDATE patients SET remark = ? WHERE number = ?", remark, member)
        before = clinic.dump()
        if status:
            assert (paused.decide("continue")["status"], clinic.dump()) == (status, before)


def test_a_record_that_already_holds_the_values_is_not_saved(user, clinic, edit_task):
    report = user.run(edit_task, EDIT | {"remark": "Prefers mornings"}).ends("HALTED_BEFORE_EFFECT")
    assert report["stop"]["kind"] == "already_there"
    assert "already" in report["summary"]
    assert clinic.is_untouched()


def test_a_colleagues_edit_during_the_question_is_not_undone(user, clinic, edit_task):
    run = user.run(edit_task, EDIT, gated=True, terminal=True)
    run.process.question()
    clinic.sql(COLLEAGUES_EDIT)
    before = clinic.dump()
    run.process.answer("y")
    assert run.ends("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")["stop"]["kind"] == "record_changed"
    assert clinic.dump() == before


def test_a_colleagues_edit_while_the_form_loads_is_not_undone(user, clinic, relay, edit_task):
    hold = relay.hold("GET /patients/9/edit", "reply")
    run = user.run(edit_task, EDIT, "--url", relay.url)
    hold.wait()
    clinic.sql(COLLEAGUES_EDIT)
    before = clinic.dump()
    hold.release()
    assert run.ends("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")["stop"]["kind"] == "record_changed"
    assert clinic.dump() == before


def test_a_hidden_field_that_names_another_record_is_not_posted(user, clinic, edit_task):
    clinic.set_fault("wrong-hidden-id")
    user.run(edit_task, EDIT).ends("REJECTED_POLICY")
    assert clinic.is_untouched()


@pytest.mark.parametrize(("fault", "holders"), [("drop-write", []), ("misfile", [("K-5120",)])])
def test_an_edit_that_missed_its_row_needs_a_person(user, clinic, edit_task, fault, holders):
    clinic.set_fault(fault)
    user.run(edit_task, EDIT).ends("RECONCILIATION_REQUIRED")
    assert clinic.sql("SELECT number FROM patients WHERE remark = ?", EDIT["remark"]) == holders
