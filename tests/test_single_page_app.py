"""An app of another kind (see apps/depot.py), and the secrets that it asks for."""

import signal

import pytest
from apps.depot import BADGE, EXPORT_TOKEN, PASSWORD, USER, Depot
from support import browser
from support.leaks import files_holding
from support.relay import serving
from support.store import Store
from support.user import param_flags

ORDER = {"sku": "BR-70", "price": "19.95", "memo": 'Rush "job" \\ café'}
SECRETS = {"OPENADAPT_FLOW_SECRET_PASSWORD": PASSWORD, "OPENADAPT_FLOW_SECRET_BADGE": BADGE}
# The password's letters and digits, which URL and JSON escaping leave as they are.
PASSWORD_CORE = PASSWORD[-12:]


def place_order(page):
    page.on("dialog", lambda dialog: dialog.accept())
    for field, text in {"user": USER, "password": PASSWORD, "badge": BADGE}.items():
        page.locator(f"[name={field}]").press_sequentially(text)
    page.click("text=Enter")
    page.locator("[name=sku]").press_sequentially("AX-10\n")
    page.click(".card button")
    page.locator("[name=price]").press_sequentially("42.50")
    page.locator("[name=memo]").press_sequentially("For the workshop")
    page.click(".preview")
    page.click(".place")
    page.get_by_text("Placed PO-").wait_for()


def new_orders(depot):
    query = "SELECT sku, price_cents, memo FROM orders WHERE rowid > 1 ORDER BY rowid"
    return Store(depot.database).sql(query)


def assert_no_secret(user, depot, *more):
    for secret in (PASSWORD_CORE, BADGE, *depot.sessions, *more):
        assert files_holding(secret, user.root) == []
        assert not any(secret in text for process in user.started for text in process.streams())


@pytest.fixture(scope="module")
def depot_server(tmp_path_factory):
    with serving(Depot(tmp_path_factory.mktemp("depot") / "depot.db")) as depot:
        yield depot


@pytest.fixture
def depot(depot_server):
    depot_server.reset()
    return depot_server


@pytest.fixture(scope="module")
def order_task(new_user, depot_server):
    depot_server.reset()
    with new_user() as teacher:
        source = Store(depot_server.database).source
        return teacher.teach(depot_server.url, place_order, source, ORDER, "--secret", "badge")


@pytest.fixture
def user(user):
    user.env |= SECRETS
    return user


@pytest.mark.parametrize(("sku", "price", "cents"), [("BR-70", "19.95", 1995), ("BR-70/L", "7", 700)])
def test_the_preview_passes_and_the_order_is_saved_once(user, depot, order_task, sku, price, cents):
    user.run(order_task, ORDER | {"sku": sku, "price": price}).ends("VERIFIED")
    assert new_orders(depot) == [(sku, cents, ORDER["memo"])]


def test_a_code_that_only_starts_others_stops_the_run(user, depot, order_task):
    user.run(order_task, ORDER | {"sku": "BR-7"}).ends("REJECTED_POLICY")
    assert new_orders(depot) == []


def test_a_request_for_another_part_than_the_one_on_screen_never_leaves(user, depot, order_task):
    depot.fault = "wrong-sku"
    user.run(order_task, ORDER).ends("REJECTED_POLICY")
    assert new_orders(depot) == []


def test_lost_cents_are_noticed(user, depot, order_task):
    depot.fault = "whole-units"
    user.run(order_task, ORDER).ends("RECONCILIATION_REQUIRED")
    assert new_orders(depot) == [("BR-70", 1900, ORDER["memo"])]


def test_a_missing_secret_is_named(user, depot, order_task):
    del user.env["OPENADAPT_FLOW_SECRET_PASSWORD"]
    assert "OPENADAPT_FLOW_SECRET_PASSWORD" in user.run(order_task, ORDER).is_refused()
    assert not depot.sessions


def test_a_failed_sign_in_stops_the_run_and_reports_no_secret(user, depot, order_task):
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = PASSWORD + "x"
    user.run(order_task, ORDER).ends("HALTED_BEFORE_EFFECT")
    assert new_orders(depot) == []
    assert_no_secret(user, depot)


def test_secrets_never_reach_disk(user, depot):
    """The search covers the working folder, HOME and TMPDIR, also while each browser is still open."""
    (user.cwd / "verify.yaml").write_text(
        f"verifier:\n  kind: rest\n  base_url: {depot.url.rstrip('/')}\n  records_path: /api/export\n"
        "  records_key: orders\n  auth: {bearer_env: DEPOT_TOKEN}\n"
    )
    user.env["DEPOT_TOKEN"] = EXPORT_TOKEN
    user.env["OPENADAPT_FLOW_BROWSER"], endpoint = browser.with_debugging_port(user.root)
    flags = ["--headless", "--verify", "verify.yaml", "--secret", "badge", *param_flags(ORDER)]
    recorder = user.start_recording(depot.url, *flags)
    with browser.person(endpoint, depot.url) as page:
        place_order(page)
    assert_no_secret(user, depot, EXPORT_TOKEN)
    recorder.child.send_signal(signal.SIGINT)
    assert recorder.finish().code == 0
    del user.env["OPENADAPT_FLOW_BROWSER"]

    run = user.run(user.compile(), ORDER, gated=True, terminal=True)
    run.process.question()
    assert_no_secret(user, depot, EXPORT_TOKEN)
    run.process.answer("y")
    run.ends("VERIFIED")
    assert new_orders(depot) == [("AX-10", 4250, "For the workshop"), ("BR-70", 1995, ORDER["memo"])]
    assert_no_secret(user, depot, EXPORT_TOKEN)
    assert files_holding("For the workshop", user.root), "the search should find what is no secret"
