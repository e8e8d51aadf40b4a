"""The console in Chromium, at phone and desktop widths. The clinic's database judges each answer."""

import json
import shutil
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect, sync_playwright
from support import browser, guarding
from support.clinic import CLAIM, row
from support.console import DESKTOP, PHONE, Console, fits_the_width, pairing_link
from support.pausing import stopped
from support.waiting import DEADLINE_S, wait_for

MARKUP = "<img src=x onerror=document.title=1><b>bold</b> " + "W" * 120
POST_A_FORM = """([action, fields]) => {
    const make = (tag, members) => Object.assign(document.createElement(tag), members);
    const form = document.body.appendChild(make("form", { action, method: "post" }));
    form.append(...fields.map(([name, value]) => make("input", { name, value })));
    form.submit();
}"""

expect.set_options(timeout=DEADLINE_S * 1000)


@pytest.fixture(scope="module")
def chromium(claim_task):
    """The task is recorded first, since Playwright cannot be started twice in one thread."""
    with browser.chromium() as endpoint, sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(endpoint)


@pytest.fixture
def visit(chromium):
    """Opens a link in a new profile. A script error or a breach of the page's policy fails the test."""
    contexts, errors = [], []

    def visit(link, device):
        contexts.append(chromium.new_context(ignore_https_errors=True, **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(DEADLINE_S * 1000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.goto(link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def console(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    key = guarding.Approvers(user, monkeypatch).key
    return Console(user, "--runs", ".", "--approver-key", key, "--phone", "127.0.0.1:0")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def choose(page, name):
    button(page.locator("#view"), name).click()
    button(page.get_by_role("dialog"), name).click()


def answers(run):
    return [json.loads(path.read_text()) for path in run.folder.glob("item-approval/answer-*.json")]


def test_a_paired_phone_approves_and_declines_until_it_is_revoked(user, clinic, claim_task, console, visit):
    computer = visit(console.link, DESKTOP)
    computer.get_by_role("link", name="Phones").click()
    button(computer, "Pair a phone").click()
    expect(computer.get_by_role("img", name="QR code")).to_be_visible()
    phone = visit(pairing_link(computer.locator(".pairing").text_content()), PHONE)
    button(computer, "Go back").click()
    phone.get_by_label("Name this phone").fill("<i>Ward phone</i>")
    button(phone, "Pair").click()
    expect(phone.get_by_text("Nothing is waiting")).to_be_visible()

    claim = {**CLAIM, "note": MARKUP}
    refused = user.run(claim_task, {**CLAIM, "member": "K-2041"}, gated=True)
    first, second = phone.locator(".card").nth(0), phone.locator(".card").nth(1)
    expect(first).to_contain_text("K-2041")
    wanted = user.run(claim_task, claim, gated=True)
    expect(button(second, "Approve")).to_be_enabled()
    expect(second.locator("ins").filter(has_text="bold")).to_have_text(MARKUP)
    assert second.locator("ins img, ins b").count() == 0
    assert fits_the_width(phone)
    assert button(second, "Approve").bounding_box()["height"] >= 48
    assert clinic.is_untouched()

    def place():
        return button(second, "Approve").evaluate("button => button.getBoundingClientRect().top + scrollY")

    before = place()
    button(first, "Decline").click()
    button(phone, "It is the wrong record").click()
    assert refused.ends("HALTED_BEFORE_EFFECT")["approval"]["decision"] == "declined"
    expect(phone.locator("#count-waiting")).to_have_text("1")
    assert place() == before
    assert clinic.is_untouched()

    second.locator(".shot").click()
    assert phone.locator("#zoom img").bounding_box()["width"] > 2 * PHONE["viewport"]["width"]
    button(phone, "Close").click()
    button(second, "Approve").dblclick()
    wanted.ends("VERIFIED")
    assert clinic.new_claims() == [row(claim)]
    assert [answer["route"] for answer in answers(wanted)] == ["decision_portal"]
    assert [answer["decline_reason"] for answer in answers(refused)] == ["wrong_record"]
    second.get_by_role("link", name="See how it ended").click()
    expect(phone.get_by_role("heading", name="Saved and checked")).to_be_visible()
    assert fits_the_width(phone)

    expect(computer.get_by_text("<i>Ward phone</i>")).to_be_visible()
    choose(computer, "Revoke")
    expect(phone.get_by_text("This phone is not paired")).to_be_visible()
    assert CLAIM["member"] not in phone.content()


def test_a_stopped_run_is_continued_and_approved_at_the_computer(user, clinic, claim_task, console, visit):
    clinic.set_fault("only-look-alike")
    run = user.run(claim_task, CLAIM, gated=True)
    run.ends("REJECTED_POLICY")
    clinic.set_fault("none")
    page = visit(console.link, DESKTOP)
    page.get_by_role("link", name="Needs attention").click()
    choose(page, "Escalate")
    expect(page.locator(".stopped").get_by_role("status")).to_contain_text("The pause stays")
    choose(page, "Check and continue")
    page.get_by_role("navigation").get_by_role("link", name="Approvals").click()
    expect(button(page, "Approve")).to_be_enabled()
    assert clinic.is_untouched()
    button(page, "Approve").click()
    page.get_by_role("link", name="Past runs").click()
    expect(page.locator(".row")).to_contain_text("Saved and checked")
    assert run.report()["transaction_outcome"] == "VERIFIED"
    assert clinic.new_claims() == [row(CLAIM)]


def test_with_no_key_allow_actions_attends_but_signs_nothing(user, clinic, claim_task, visit):
    clinic.set_fault("only-look-alike")
    user.run(claim_task, CLAIM).ends("REJECTED_POLICY")
    clinic.set_fault("none")
    console = Console(user, "--attend", "--allow-actions", "--runs", ".")
    page = visit(console.link, PHONE)
    fields = page.locator(".buttons template").first.evaluate(
        "it => it.content.lastElementChild.dataset.fields"
    )
    assert console.status("POST", "/api/act", dict(parse_qsl(fields)) | {"finding": "not_saved"}) == 403
    choose(page, "Check and continue")
    expect(page.locator(".stopped")).to_contain_text("Saved and checked")
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_save_in_doubt_is_settled_by_a_signed_finding(user, clinic, claim_task, console, visit):
    clinic.set_fault("drop-note")
    user.run(claim_task, CLAIM, request_id="claim-0001").ends("RECONCILIATION_REQUIRED")
    page = visit(console.link, PHONE)
    page.get_by_role("link", name="Needs attention").click()
    expect(button(page, "Read the records again")).to_be_visible()
    assert button(page, "Reject").count() == button(page, "Check and continue").count() == 0
    assert fits_the_width(page)
    choose(page, "I looked: it is saved")
    expect(page.locator("#count-queue")).to_be_empty()
    standing = wait_for(
        lambda: json.loads(user.call("reconcile", "claim-0001").stdout)["finding"], "the finding"
    )
    assert standing["saved"]
    assert len(clinic.new_claims()) == 1


def test_a_lost_save_is_read_again_found_missing_marked_and_rejected(
    user, clinic, claim_task, console, visit
):
    paused = stopped(user, clinic, claim_task, fault="drop-write", outcome="RECONCILIATION_REQUIRED")
    page = visit(console.link, PHONE)
    page.get_by_role("link", name="Needs attention").click()
    status = page.locator(".stopped").get_by_role("status")
    choose(page, "Read the records again")
    expect(status).to_contain_text("needs a person again")
    assert button(page, "Reject").count() == 0
    choose(page, "I looked: it is not saved")
    expect(button(page, "Reject")).to_be_visible()
    assert paused.outcome() == "HALTED_BEFORE_EFFECT"
    choose(page, "Mark for teaching")
    expect(status).to_contain_text("new demonstration")
    choose(page, "Reject")
    expect(status).to_contain_text("The run is over")
    expect(page.locator("#count-queue")).to_be_empty()
    assert (paused.outcome(), clinic.is_untouched()) == ("CANCELED", True)


def test_after_the_set_up_it_needs_no_flag_and_finds_a_guards_request(user, billing, visit):
    user.succeeds("approver", "setup", "front-desk")
    opener, opened = user.cwd / "xdg-open", user.cwd / "opened"
    opener.write_text('#!/bin/sh\necho "$1" > opening && mv opening opened\n')
    opener.chmod(0o755)
    user.env["PATH"] = f"{user.cwd}:{user.env['PATH']}"
    user.start("console", "--port", "0", terminal=True).expect("You answer as front-desk")
    link = wait_for(lambda: opened.exists() and opened.read_text().strip(), "the browser to be opened")
    page = visit(link, DESKTOP)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(visit(link, DESKTOP).get_by_text("This code has been used")).to_be_visible()

    billing.state = user.home / ".openadapt/flow/guard"
    billing.expect(guarding.CHANGES)
    billing.write(memo="An older memo")
    guard = billing.saves("each_item").begin(guarding.TASK, screen_text=guarding.SCREEN)
    assert not guard.commit(screenshot_png=page.screenshot(), screen_text=guarding.SCREEN)
    expect(page.locator(".card .record")).to_contain_text("C-2247")
    expect(page.locator(".card del")).to_contain_text(["An older memo"])
    expect(page.locator(".card ins")).to_contain_text([guarding.MEMO])
    button(page, "Approve").click()
    page.get_by_role("link", name="See how it ended").click()
    assert guard.commit(screen_text=guarding.SCREEN).status == "go"
    billing.sql("UPDATE bills SET memo = ? WHERE id > 1", guarding.MEMO)
    assert guard.confirm().verdict == "VERIFIED"
    expect(page.get_by_role("heading", name="Saved and checked")).to_be_visible()


def test_an_answer_is_bound_to_what_was_shown_and_no_other_page_can_send_it(
    user, clinic, claim_task, console, visit
):
    run = user.run(claim_task, CLAIM, gated=True)
    (path,) = wait_for(lambda: list(run.folder.glob("item-approval/request-*.json")), "the request")
    request = json.loads(path.read_text())
    picture = run.folder / request["screenshot"]
    taken = picture.read_bytes()
    picture.write_bytes(taken + b"\0")
    page = visit(console.link, DESKTOP)
    expect(page.get_by_text("No screenshot, so this cannot be approved")).to_be_visible()
    expect(button(page, "Decline")).to_be_enabled()
    expect(button(page, "Approve")).to_be_disabled()

    picture.write_bytes(taken)
    shown = page.locator(".card").get_attribute("data-fields")
    app, target = visit(clinic.url, DESKTOP), f"{console.origin}/api/answer"
    with app.expect_response(target) as crossing:
        app.evaluate(POST_A_FORM, [target, parse_qsl(shown)])
    assert crossing.value.status == 403

    path.write_text(json.dumps({**request, "step_intent": "Something else"}))
    assert b"not the request that was shown" in console.send("POST", "/api/answer", parse_qsl(shown)).body
    assert answers(run) == []
    assert clinic.is_untouched()


def test_many_past_runs_are_paged_and_a_broken_or_linked_one_does_no_harm(user, visit):
    runs = user.cwd / "runs"

    def write(folder, **report):
        folder.mkdir(parents=True)
        usual = {"report_format": 1, "workflow_name": "task", "transaction_outcome": "VERIFIED"}
        (folder / "report.json").write_text(json.dumps(usual | report))

    for n in range(2000):
        write(runs / f"run-{n}", started_at=f"{2000 - n:04}-01-01T00:00:00Z", params={"member": f"M-{n}."})
    saves = [{"intent": "Save claim", "status": "confirmed"}, {"intent": MARKUP, "status": "unknown"}]
    two = {"change_ledger": saves, "transaction_outcome": "RECONCILIATION_REQUIRED", "screen_png": "last.png"}
    write(user.home / ".openadapt/runs/served", started_at="2001-01-01T00:00:00Z", **two)
    write(user.root / "outside", started_at="2002-01-01T00:00:00Z", workflow_name="outside")
    (user.home / ".openadapt/runs/served/last.png").symlink_to(user.root / "outside/report.json")
    (runs / "link").symlink_to(user.root / "outside")
    shutil.copytree(runs / "run-0", runs / "broken")
    (runs / "broken/report.json").write_text("{")

    page = visit(Console(user).link, PHONE)
    expect(page.get_by_text("openadapt-flow approver setup")).to_be_visible()
    page.get_by_role("link", name="Past runs").click()
    rows = page.locator(".row")
    expect(rows).to_have_count(25)
    expect(rows.nth(0)).to_contain_text("Unreadable report")
    expect(rows.nth(1).locator("li .tag")).to_have_text(["confirmed", "unknown"])
    assert "outside" not in page.content()
    assert fits_the_width(page)
    page.get_by_role("link", name="Older").click()
    expect(rows.first).to_contain_text("M-23.")
    page.get_by_role("searchbox").fill("m-1999.")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="Needs attention").click()
    expect(page.locator(".stopped")).to_have_count(2)
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", name="Each save")).to_be_visible()
    assert page.locator("#view img").count() == 0
