"""Django's stock admin pages: an app that we did not write."""

import socket

import pytest
from support.browser import free_port
from support.direct import admitted, ends_directly
from support.leaks import files_holding
from support.paths import CHECKOUT
from support.process import Process
from support.store import Store
from support.waiting import wait_for

PASSWORD = "test-pass-123"

# The first run installs Django.
pytestmark = pytest.mark.timeout(600)


def change_remark(page):
    page.locator("#id_username").press_sequentially("admin")
    page.locator("#id_password").press_sequentially(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Patients", exact=True).click()
    page.locator("#searchbar").press_sequentially("MRN-1001")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**/?q=MRN-1001")
    page.get_by_role("link", name="MRN-1001", exact=True).click()
    page.click("#id_remark")
    page.keyboard.type("Allergic to latex")
    page.click("[name=_save]")
    page.get_by_text("was changed successfully").wait_for()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def django(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("django"), free_port()
    server = Process(["bash", CHECKOUT / "tests/apps/django.sh", folder, str(port)])
    try:
        wait_for(lambda: listens(port) or server.child.poll() is not None, "Django", deadline_s=400)
        assert server.child.poll() is None, server.streams()
        store = Store(folder / "db.sqlite3")
        store.url = f"http://127.0.0.1:{port}/admin/"
        yield store
    finally:
        server.kill()


@pytest.fixture(scope="module")
def remark_task(new_user, django):
    with new_user() as teacher:
        task = teacher.teach(django.url, change_remark, django.source, ["q", "remark"])
    assert files_holding(PASSWORD, teacher.root) == []
    return task


@pytest.fixture
def user(user):
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = PASSWORD
    return user


def records(django):
    """Every table but the two that signing in writes."""
    return {name: rows for name, rows in django.dump().items() if name not in ("django_session", "auth_user")}


def test_a_namesake_of_the_recorded_patient_is_changed_and_no_one_else(user, django, remark_task):
    before = records(django)
    user.run(remark_task, {"q": "MRN-1007", "remark": "Prefers mornings"}).ends("VERIFIED")
    after = records(django)
    assert after["clinic_patient"] == [
        (*p[:-1], "Prefers mornings") if p[1] == "MRN-1007" else p for p in before["clinic_patient"]
    ]
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"clinic_patient", "django_admin_log", "sqlite_sequence"}


def test_a_number_that_matches_several_and_is_nobodys_writes_nothing(user, django, remark_task):
    before = records(django)
    user.run(remark_task, {"q": "MRN-100", "remark": "For nobody"}).ends("REJECTED_POLICY")
    assert records(django) == before


def test_a_direct_request_signs_in_and_changes_only_the_remark(user, django, remark_task):
    task, before, session = admitted(user, remark_task), records(django), ("--session", "session.json")
    ends_directly(user.run(task, {"q": "MRN-1007", "remark": "<b>Zoë & co</b>"}, *session), "VERIFIED")
    sessions = django.dump()["django_session"]
    ends_directly(user.run(task, {"q": "MRN-1002", "remark": "a=1&name=x"}, *session), "VERIFIED")
    remarks = {"MRN-1007": "<b>Zoë & co</b>", "MRN-1002": "a=1&name=x"}
    expected = [(*p[:-1], remarks.get(p[1], p[-1])) for p in before["clinic_patient"]]
    assert records(django)["clinic_patient"] == expected
    assert django.dump()["django_session"] == sessions
    for secret in (PASSWORD, *(key for key, *_ in sessions)):
        assert files_holding(secret, user.root) == []

    user.run(task, {"q": "MRN-100", "remark": "For nobody"}, *session).ends("REJECTED_POLICY")
    assert records(django)["clinic_patient"] == expected
