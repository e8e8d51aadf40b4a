"""The asked record is found wherever its list keeps it."""

import pytest
from support.desk import fill_and_save, open_record, taught

pytestmark = pytest.mark.web


@pytest.fixture
def teach(new_user, tmp_path):
    def teach(listing, member="K-2001", clicks=(), members=23):
        def show(page):
            for selector in clicks:
                before = page.inner_text("#rows")
                page.click(selector)
                page.wait_for_function("before => window.rows && rows.innerText != before", arg=before)
            open_record(page, member)
            fill_and_save(page)

        return taught(new_user, tmp_path, show, member, listing=listing, members=members)

    return teach


@pytest.mark.parametrize("listing", ["scrolled", "paged", "numbered", "more", "endless", "virtual"])
def test_a_record_that_was_first_is_now_far_down(user, teach, listing):
    members = 300 if listing == "virtual" else 23
    with teach(listing, members=members) as claim:
        claim.saves(user, f"K-{2000 + members - 1}")
        assert 'no row shows exactly "K-2002"' in claim.stops(user, "K-2002", ["unlisted"])


@pytest.mark.parametrize(
    ("listing", "clicks"),
    [("paged", ["#next"] * 2), ("numbered", ["#page3"]), ("more", ["#more"] * 2), ("foreign", ["#next"] * 2)],
)
def test_a_record_that_was_on_page_three_is_now_on_any_page(user, teach, listing, clicks):
    with teach(listing, "K-2012", clicks) as claim:
        assert len(claim.saves(user, "K-2002")["results"]) == 4
        claim.saves(user, "K-2023")
        if listing == "foreign":  # Its pager goes round for ever.
            assert "no row shows exactly" in claim.stops(user, "K-2002", ["unlisted"])


def test_a_list_that_opens_midway_is_searched_both_ways(user, teach):
    with teach("paged") as claim:
        claim.saves(user, "K-2003", [], "--url", f"{claim.desk.url}?page=4")


def test_a_twin_on_this_page_or_another_is_a_stop(user, teach):
    with teach("paged") as claim:
        claim.desk.store.sql("UPDATE members SET number = 'K-2007' WHERE id = 9")
        claim.desk.store.sql("UPDATE members SET number = 'K-2003' WHERE id = 19")
        assert "2 rows" in claim.stops(user, "K-2007")
        assert "2 rows" in claim.stops(user, "K-2003")


def test_the_search_through_pages_is_bounded(user, teach):
    with teach("more", members=1100) as claim:
        assert "too long to look through" in claim.stops(user, "K-3099", ["at-once"])


@pytest.mark.parametrize("listing", ["cards", "inputs"])
def test_records_that_share_a_name_and_a_button(user, teach, listing):
    with teach(listing, "K-2002", members=5) as claim:
        claim.saves(user, "K-2003")
        claim.saves(user, "K-2002", ["rows", "columns", "wrapped"])
        claim.stops(user, "K-2003", ["wrong-link"])
