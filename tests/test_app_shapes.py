"""The same task on one portal built in many ways, so that nothing is fitted to a single app."""

import pytest
from apps.portal import Portal, Shape
from support.relay import serving

pytestmark = pytest.mark.shapes

NOTHING_WRITTEN = ("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
SHAPES = {
    "plain": Shape(),
    "natural-keys": Shape(address="number", hidden="number", stored="number", amount="TEXT", listing="bare"),
    "list-items": Shape(listing="items", banner="terms", stored="undeclared", extras=("sidebar",)),
    "cards": Shape(search="live", listing="cards", submit="json", amount="cents", banner="lines"),
    "number-link": Shape(listing="number-link", address="query", banner="cells", submit="multipart"),
    "name-link": Shape(listing="name-link", address="slug", banner="readonly", submit="confirm"),
    "row-click": Shape(listing="row-click", address="uuid", extras=("late", "balance")),
    "row-form": Shape(search="post", listing="row-form", address="session", extras=("access-log",)),
    "no-search": Shape(search="none", hidden="number", extras=("sidebar",)),
    "straight-to-record": Shape(search="redirect", banner="lines", extras=("sidebar", "access-log")),
    "review-page": Shape(submit="review", stored="number", source="rest"),
    "wizard": Shape(submit="wizard", address="session", hidden="none"),
    "save-by-get": Shape(submit="get", address="number", hidden="number"),
    "record-on-an-earlier-page": Shape(extras=("summary",), source="rest-all", stored="undeclared"),
    "claims-list-only": Shape(source="rest", stored="undeclared"),
    "no-banner": Shape(banner="none"),
    "head-and-lines": Shape(extras=("lines", "spinner")),
    "in-a-frame": Shape(extras=("frame",)),
}


def show(shape):
    def task(page):
        page.on("dialog", lambda dialog: dialog.accept())
        if shape.search != "none":
            page.locator("[name=member]").press_sequentially("K-2041")
        if shape.search in ("get", "redirect"):
            page.keyboard.press("Enter")
        if shape.search == "post":
            page.click("#find")
        if shape.search != "redirect":
            page.locator(".go").first.click()
        if "summary" in shape.extras:
            page.click("#new")
        form = page.frame_locator("iframe") if "frame" in shape.extras else page
        form.locator("[name=amount]").click()
        page.keyboard.type("18.75")
        page.keyboard.press("Tab")
        page.keyboard.type("Annual check-up")
        if shape.submit in ("review", "wizard"):
            page.click("#review")
        with page.expect_response(lambda response: "/save" in response.url):
            form.locator("#save").click()

    return task


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SHAPES]
)
def taught(request, new_user, tmp_path_factory):
    shape = SHAPES[request.param]
    with serving(Portal(shape, tmp_path_factory.mktemp("portal") / "portal.db")) as portal:
        with new_user() as teacher:
            task = teacher.teach(portal.url, show(shape), portal.source, ["member", "amount", "note"])
        assert portal.claims() == [("K-2041", 18.75, "Annual check-up")]
        yield portal, task


@pytest.fixture
def run(user, taught):
    """Runs the task and returns its report and the claims that it added."""
    portal, task = taught

    def run(member, outcomes, fault=None, amount="20.50", note="Follow-up"):
        portal.fault, before = fault, len(portal.claims())
        values = {"member": member, "amount": amount, "note": note}
        user.run(task, values, request_id=f"{member}-{amount}-{fault}").ends(*outcomes)
        return portal.claims()[before:]

    return run


def test_other_records_are_saved_and_verified(run):
    assert run("K-3307", ["VERIFIED"]) == [("K-3307", 20.5, "Follow-up")]
    assert run("K-3307", ["VERIFIED"], amount="7.5", note="") == [("K-3307", 7.5, "")]
    note = "Zoë <b>& K-3307</b> 🙂"
    assert run("K-3307-B", ["VERIFIED"], amount="1200", note=note) == [("K-3307-B", 1200, note)]
    assert run("M-77", ["VERIFIED"], amount="1", note="1") == [("M-77", 1, "1")]


@pytest.mark.parametrize("fault", ["look-alike", "wrong-link"])
def test_another_record_is_never_saved_to(run, fault):
    assert run("K-3307", NOTHING_WRITTEN, fault) == []


def test_a_hidden_field_cannot_redirect_the_save(run, taught):
    if taught[0].shape.hidden == "none":
        assert run("K-3307", ["VERIFIED"], "wrong-hidden") == [("K-3307", 20.5, "Follow-up")]
    else:
        assert run("K-3307", NOTHING_WRITTEN, "wrong-hidden") == []


def test_a_misfiled_save_is_not_verified(run, taught):
    assert run("K-3307", ["RECONCILIATION_REQUIRED"], "misfile") == [("K-33070", 20.5, "Follow-up")]
    if "balance" in taught[0].shape.extras:
        assert run("K-3307", ["RECONCILIATION_REQUIRED"], "charge-another") == [("K-3307", 20.5, "Follow-up")]
