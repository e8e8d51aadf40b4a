"""Editing a record's own text, in an app with no forms, roles, labels or lasting ids."""

import pytest
from apps.kennel import DOGS, Kennel
from support.relay import serving

pytestmark = pytest.mark.web


@pytest.fixture
def kennel(tmp_path):
    with serving(Kennel(tmp_path / "kennel.db")) as app:
        yield app


def editing(enter):
    def show(page):
        page.locator(".tile", has_text="D-410").get_by_text("Edit").click()
        enter(page)
        page.get_by_text("Save").click()
        page.get_by_text("Done").wait_for()

    return show


def retype(page, field, text):
    page.click(field)
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def fill(page, field, text):
    page.fill(field, text)


@pytest.mark.parametrize("field", ["textarea", "[contenteditable]"])
def test_text_added_to_a_records_own_is_not_compiled(user, kennel, field):
    def add(page):
        page.click(field)
        page.keyboard.press("End")
        page.keyboard.type(" Walked.")

    kennel.changes = [] if field == "textarea" else ["editor"]
    user.record(kennel.url, editing(add), "--verify", kennel.store.source, "--param", "tag=D-410")
    done = user.call("compile", "rec", "--out", "bundle", "--name", "task", "--accept-checks")
    assert done.code != 0
    assert "keeps text that was already in" in done.output
    assert not (user.cwd / "bundle").exists()


@pytest.mark.parametrize("put", [fill, retype])
def test_replaced_text_is_saved_to_the_asked_record_on_changed_screens(user, kennel, put):
    # The new text begins like the old, and is still a replacement.
    care = "Bites when woken. Muzzle."
    show = editing(lambda page: (put(page, "textarea", care), put(page, "input", "5")))
    task = user.teach(kennel.url, show, kennel.store.source, ["tag=D-410", f"care={care}", "meals=5"])

    kennel.changes = ["renamed", "ids", "reordered", "banner"] if put is fill else []
    user.run(task, {"tag": "D-520", "care": "Süß 犬", "meals": "1"}).ends("VERIFIED")
    saved = [(1, "D-410", "Rex", care, 5), (2, "D-520", "Rex", "Süß 犬", 1), DOGS[2]]
    assert kennel.dogs() == saved

    stops = [("D-630", [])] if put is fill else [("D-6301", ["delete"]), ("D-6301", ["modal"])]
    for tag, kennel.changes in stops:
        run = user.run(task, {"tag": tag, "care": "Never", "meals": "6"})
        run.ends("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
        assert kennel.dogs() == saved
        assert "held back" not in run.process.finish().output


def test_a_fixed_1_is_not_the_number_of_the_record_that_was_clicked(user, kennel):
    show = editing(lambda page: fill(page, "input", "1"))
    task = user.teach(kennel.url, show, kennel.store.source, ["id=1"])
    user.run(task, {"id": "2"}).ends("VERIFIED")
    assert kennel.dogs()[1:] == [(2, "D-520", "Rex", "No chicken.", 1), DOGS[2]]
