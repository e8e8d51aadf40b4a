"""`guard --cdp` with no selector and no `not_saves`, on apps that were not written for it."""

import pytest
from support.clinic import CLAIM, open_patient, row
from support.watched import Watched, agents_browser
from test_django_admin import PASSWORD, django  # noqa: F401

pytestmark = [pytest.mark.web, pytest.mark.timeout(600)]


@pytest.fixture
def guarded(user):
    with agents_browser() as (endpoint, driver):

        def start(store, query, effect, record, values):
            agent = Watched(user, store, endpoint, driver.contexts[0])
            agent.assign(store, query, effect, record, values)
            agent.guard()
            page = agent.context.pages[0]
            page.goto(store.url)
            return agent, page

        yield start


def params(**columns):
    return {column: {"param": name} for column, name in columns.items()}


def test_the_clinic(guarded, clinic):
    query = "SELECT claims.id, number, amount, note FROM claims JOIN patients ON patients.id = patient_id"
    match = params(number="member", amount="amount", note="note")
    effect = {"kind": "record_written", "count_new_only": True, "match": match}
    values = {"amount": CLAIM["amount"], "note": CLAIM["note"]}
    agent, page = guarded(clinic, query, effect, {"member": CLAIM["member"]}, values)
    for member in ("K-2041", CLAIM["member"]):
        page.goto(clinic.url)
        open_patient(page, member)
        with page.expect_response(lambda reply: reply.request.method == "POST"):
            agent.save(page, **values)
    agent.ends(0)
    assert agent.refused() == ["identity_mismatch"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_django_admin(guarded, django):  # noqa: F811
    effect = {
        "kind": "field_equals",
        "match": params(mrn="mrn"),
        "field": "remark",
        "value": {"param": "remark"},
    }
    task = ({"mrn": "MRN-1001"}, {"remark": "Allergic to latex"})
    agent, page = guarded(django, "SELECT * FROM clinic_patient", effect, *task)
    page.fill("#id_username", "admin")
    page.fill("#id_password", PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_selector("#user-tools")
    for mrn in ("MRN-1002", "MRN-1001"):
        page.goto(f"{django.url}clinic/patient/?q={mrn}")
        page.get_by_role("link", name=mrn, exact=True).click()
        page.fill("#id_remark", "Allergic to latex")
        with page.expect_navigation():
            page.click("[name=_save]")
    agent.ends(0)
    assert agent.refused() == ["identity_mismatch"]
    assert django.sql("SELECT mrn FROM clinic_patient WHERE remark LIKE '%latex'") == [("MRN-1001",)]
