"""Page behaviour that breaks record and replay. Each test is named after one, and judged by the store.

Autocompletes, calendars and masks are in test_web_cases_widgets.py.
"""

# ruff: noqa: F811

import hashlib

import pytest
from support.cases import case, note, note_and_save  # noqa: F401

pytestmark = pytest.mark.web


@pytest.mark.parametrize("by", ["click", "key"])
def test_one_press_that_raises_click_and_submit_is_one_step_and_one_row(case, by):
    def show(page):
        note(page)
        page.click("#save") if by == "click" else page.keyboard.press("Enter")

    case.teach("submit", show, "note")
    assert case.steps() == ["type", by]
    assert case.saves(note="Second") == [("Second", None)]


def test_a_checkbox_inside_its_label_ends_checked_however_it_starts(case):
    def show(page):
        page.click("text=Urgent")
        note_and_save(page)

    case.teach("checkbox", show, "note")
    for start in ("off", "on"):
        case.app.setting = start
        assert case.saves(note=f"Starts {start}") == [(f"Starts {start}", "true")]


@pytest.mark.parametrize("pressed", ["#urgent", "label"])
def test_a_switch_that_the_page_draws_ends_on_however_it_starts(case, pressed):
    case.teach("switch", lambda page: (page.click(pressed), note_and_save(page)), "note")
    for start in ("off", "on"):
        case.app.setting = start
        assert case.saves(note=f"Starts {start}") == [(f"Starts {start}", "true")]


def test_an_empty_parameter_empties_a_field_that_heeds_only_real_edits(case):
    def show(page):
        page.click("#memo", click_count=3)
        page.keyboard.type("New memo")
        page.click("#save")

    case.teach("prefilled", show, "memo")
    case.saves(memo="")
    assert case.app.store.sql("SELECT memo FROM memos") == [("",)]


def test_text_arrives_in_an_editor_that_redraws_from_its_own_model(case):
    def show(page):
        page.click("#body")
        page.keyboard.press("Control+a")
        page.keyboard.type("First text")
        page.get_by_text("First text").wait_for()
        page.click("#save")

    case.teach("editor", show, "body")
    assert case.saves(body="Grüße 日本") == [("Grüße 日本", None)]
    assert case.saves(body="One\nTwo") == [("One\nTwo", None)]


def test_a_form_that_appears_3_s_after_its_click_is_waited_for(case):
    case.teach("late", lambda page: (page.click("#add"), note_and_save(page)), "note")
    case.app.setting = 3000
    assert case.saves(note="Late") == [("Late", None)]


def test_a_field_that_is_drawn_anew_at_each_key_is_one_step(case):
    case.teach("redrawn", note_and_save, "note")
    assert case.steps() == ["type", "click"]
    assert case.saves(note="Second") == [("Second", None)]


def test_a_field_inside_nested_shadow_roots_is_recorded(case):
    case.teach("shadow", note_and_save, "note")
    assert case.saves(note="Second") == [("Second", None)]


@pytest.mark.parametrize(("page_name", "param"), [("upload", "value"), ("upload_by_script", "file")])
def test_the_file_of_a_hidden_input_is_a_parameter_and_goes_out_once(case, tmp_path, page_name, param):
    shown, content = tmp_path / "first.txt", bytes(range(256)) * 4096
    shown.write_text("first")
    for name in ("second scan.pdf", "third.pdf"):
        (tmp_path / name).write_bytes(content)

    def show(page):
        note(page)
        with page.expect_file_chooser() as opened:
            page.click("#attach")
        opened.value.set_files(shown)
        page.click("#save")

    case.teach(page_name, show, "note")
    assert case.saves(note="Second", **{param: tmp_path / "second scan.pdf"}) == [
        ("Second", "second scan.pdf")
    ]
    # The browser would send it again when a connection that it had used before closes with no reply.
    case.app.drops_the_reply = True
    assert case.saves(note="Third", **{param: tmp_path / "third.pdf"}) == [("Third", "third.pdf")]
    assert case.app.uploads[1:] == [hashlib.sha256(content).hexdigest()] * 2
    assert "path of a file" in case.start(note="Fourth", **{param: "missing.pdf"}).is_refused()


def test_a_download_is_kept_in_the_run_folder(case):
    def show(page):
        with page.expect_download():
            page.click("#export")
        note_and_save(page)

    case.teach("download", show, "note")
    run = case.start(note="Second")
    run.ends("VERIFIED")
    assert (run.folder / "downloads/list.csv").read_text() == "a,b\n1,2\n"


def test_save_in_a_menu_that_shows_only_on_hover(case):
    def show(page):
        note(page)
        page.hover("#actions")
        page.hover("#file")
        page.click("#save")

    case.teach("hover", show, "note")
    assert case.saves(note="Second") == [("Second", None)]


def test_a_button_that_shows_only_while_its_row_is_hovered(case):
    def show(page):
        note(page)
        page.hover("text=Ada")
        page.get_by_role("button", name="Assign").click()

    case.teach("row_hover", show, "note", "code=K-100")
    assert case.saves(note="Second", code="K-200") == [("Second", "K-200")]


def test_a_lazy_cross_site_frame_below_the_fold_does_not_hold_the_page_up(case):
    case.teach("lazy_frame", note_and_save, "note")
    assert case.saves(note="Second") == [("Second", None)]


def test_a_form_in_a_cross_site_frame(case):
    def show(page):
        page.locator("#desk").press_sequentially("North")
        frame = page.frame_locator("iframe")
        frame.locator("#note").press_sequentially("First note")
        frame.locator("#kind").press("L")
        frame.locator("#save").click()

    case.teach("other_site", show, "note", "kind")
    assert case.saves(note="Second", kind="Lab") == [("Second", "Lab")]


def test_a_value_that_comes_from_a_popup_window(case):
    def show(page):
        with page.expect_popup() as opened:
            page.click("#look")
        opened.value.locator("#wanted").press_sequentially("Blue")
        with opened.value.expect_event("close"):
            opened.value.press("#use", "Enter")
        note_and_save(page)

    case.teach("popup", show, "note", "wanted")
    assert case.saves(note="Second", wanted="Green") == [("Second", "Green")]


def test_text_typed_into_a_prompt_is_a_parameter(case):
    def show(page):
        page.on("dialog", lambda dialog: dialog.accept("Asked by phone"))
        note_and_save(page)

    case.teach("prompt", show, "note", "reason=Asked by phone")
    assert case.saves(note="Second", reason="Walk-in *") == [("Second", "Walk-in *")]


def test_a_click_by_the_pages_own_script_is_no_step(case):
    case.teach("own_click", note_and_save, "note")
    assert case.steps() == ["type", "click"]
    assert case.saves(note="Second") == [("Second", "1")]


def test_enter_in_a_search_box_and_a_native_select_at_full_speed(case):
    def show(page):
        page.click("#q")
        page.keyboard.type("open\n")
        note(page)
        for key in ("Tab", "L", "Tab", "Enter"):
            page.keyboard.press(key)

    case.teach("search", show, "note", "kind")
    assert case.steps() == ["type", "key", "type", "select_option", "click"]
    assert case.saves(note="Second", kind="Lab") == [("Second", "Lab")]


def test_a_select_that_takes_several_gets_exactly_those_listed(case):
    def show(page):
        page.click("text=Tue")
        page.click("text=Wed", modifiers=["Control"])
        note_and_save(page)

    case.teach("several", show, "note", "days")
    assert case.saves(note="Second", days="Thu, Tue") == [("Second", "Tue,Thu")]
    assert '"Sun"' in case.stops(note="Third", days="Mon,Sun")


def test_save_in_the_menu_of_a_right_click(case):
    def show(page):
        note(page)
        page.click("#sheet", button="right")
        page.click("#save")

    case.teach("right_click", show, "note")
    assert case.saves(note="Second") == [("Second", None)]


@pytest.mark.parametrize("by", ["browser", "script"])
def test_a_card_is_dragged_to_the_column_that_is_named(case, by):
    def show(page):
        page.get_by_text("T-100").drag_to(page.get_by_text("T-300"))

    case.teach(f"drag?{by}", show, "card=T-100", "column=Done")
    assert case.saves(card="T-200", column="Doing") == [("T-200", "Doing")]
    case.stops(card="T-200", column="Do")
