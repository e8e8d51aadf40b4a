"""Fields that take several inputs for one value: the exact value is saved, or nothing is."""

# ruff: noqa: F811

import pytest
from support.cases import case, note_and_save  # noqa: F401

pytestmark = pytest.mark.web


@pytest.mark.parametrize("by", ["click", "keys"])
def test_an_autocomplete_that_offers_only_a_longer_number_is_a_stop(case, by):
    def show(page):
        page.click("#box")
        page.keyboard.insert_text("MRN-1001")
        option = page.get_by_text("MRN-1001 Maria Lopez")
        option.wait_for()
        option.click() if by == "click" else [page.keyboard.press(key) for key in ("ArrowDown", "Enter")]
        note_and_save(page)

    case.teach("combobox", show, "patient", "note")
    assert case.saves(patient="MRN-1007", note="Second") == [("Second", "MRN-1007")]
    assert "MRN-10051" in case.stops(patient="MRN-1005", note="For nobody")


@pytest.mark.parametrize("by", ["tab", "click"])
def test_completing_an_account_never_takes_the_longer_one(case, by):
    def show(page):
        page.click("#account")
        page.keyboard.insert_text("Trav")
        option = page.get_by_text("Expenses:Travel")
        option.wait_for()
        page.keyboard.press("Tab") if by == "tab" else option.click()
        note_and_save(page)

    case.teach("suggestions", show, "account", "note")
    for account in ("Expenses:Office", "Washer"):
        assert case.saves(account=account, note="Second") == [("Second", account)]
    assert "Nut M8 long" in case.stops(account="Nut M8", note="For nothing")


def test_a_datalist_field_that_proposes_an_ending_keeps_the_exact_text(case):
    def show(page):
        page.locator("#item").press_sequentially("Wa")
        note_and_save(page)

    case.teach("datalist", show, "item", "note")
    assert case.shown == [("First note", "Washer")]
    assert case.saves(item="Bolt M6", note="Second") == [("Second", "Bolt M6")]


def pick_a_day(page):
    page.click("#day")
    page.click("#on")
    page.locator("#grid").get_by_text("15", exact=True).click()
    note_and_save(page)


def test_a_day_picked_in_a_calendar_works_for_other_months(case):
    case.teach("calendar", pick_a_day, "value", "note")
    assert case.steps() == ["type", "type", "click"]
    for day in ("2031-07-31", "2030-11-01"):
        assert case.saves(value=day, note="Second") == [("Second", day)]
    assert "does not offer that day" in case.stops(value="2031-05-04", note="A Sunday")
    assert "must be a date" in case.start(value="2031-02-30", note="No day").is_refused()


def test_a_date_is_typed_where_the_calendars_field_allows_it(case):
    case.teach("calendar?typed", pick_a_day, "day", "note")
    for day, stored in {"01.12.1961": "1961-12-01", "2040-02-29": "2040-02-29"}.items():
        assert case.saves(day=day, note="Second") == [("Second", stored)]


def test_a_mask_that_swallows_keys_and_shows_1234_5_as_1_234_50(case):
    def show(page):
        page.click("#amount")
        page.keyboard.press("Backspace")
        page.keyboard.type("1234.5")
        assert page.input_value("#amount") == "1.234,50"
        note_and_save(page)

    case.teach("mask", show, "amount", "note")
    for amount, stored in {"98765.4": "98765.40", "2.000,75": "2000.75"}.items():
        assert case.saves(amount=amount, note="Second") == [("Second", stored)]


def test_a_mask_that_adds_punctuation_takes_the_value_with_or_without(case):
    def show(page):
        page.locator("#phone").press_sequentially("5550141")
        note_and_save(page)

    case.teach("phone", show, "phone", "note")
    for phone, stored in {"5559876": "(555) 9876", "(020) 1234": "(020) 1234"}.items():
        assert case.saves(phone=phone, note="Second") == [("Second", stored)]
