"""Banners that were taught are dismissed whenever they show. No other dialog is."""

import pytest
from support.desk import fill_and_save, open_record, taught

pytestmark = pytest.mark.web

UNKNOWN = "a dialog that the demonstration did not show"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(scope="module")
def claim(new_user, tmp_path_factory):
    def show(page):
        press(page, "Accept all")
        open_record(page, "K-2001")
        press(page, "No thanks")
        fill_and_save(page)

    with taught(new_user, tmp_path_factory.mktemp("desk"), show, changes=["cookies", "survey"]) as claim:
        yield claim


@pytest.mark.xdist_group("banners")
@pytest.mark.parametrize("showing", [[], ["cookies", "survey"], ["cookies-later", "survey-later"]], ids=str)
def test_a_banner_is_no_step_and_is_dismissed_when_it_shows(user, claim, showing):
    assert len(claim.saves(user, "K-2003", showing)["results"]) == 4


@pytest.mark.xdist_group("banners")
@pytest.mark.parametrize("dialog", ["unknown", "allergy"])
def test_an_unknown_dialog_is_a_stop(user, claim, dialog):
    assert UNKNOWN in claim.stops(user, "K-2003", [dialog])


def test_a_warning_and_a_confirmation_must_say_what_they_said(user, new_user, tmp_path):
    def show(page):
        open_record(page, "K-2001")
        press(page, "OK")
        fill_and_save(page, then=lambda page: press(page, "OK"))

    with taught(new_user, tmp_path, show, changes=["allergy"], listing="confirm") as claim:
        assert len(claim.saves(user, "K-2002", ["allergy"])["results"]) == 6
        assert UNKNOWN in claim.stops(user, "K-2003", ["deceased"])
        assert UNKNOWN in claim.stops(user, "K-2003", ["allergy", "duplicate"])
