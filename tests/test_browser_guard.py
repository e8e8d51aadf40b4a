"""`guard --cdp` beside a careless agent, on an app that posts forms and on one that fetches."""

import json

import pytest
from support.guarding import Approvers, move_in
from support.watched import CLAIM, LONGER, NOTE, RIGHT, WRONG, agents_browser, watched

both = pytest.mark.parametrize("via", ["form", "fetch"])


@pytest.fixture(scope="module")
def shared_browser():
    with agents_browser() as hold:
        yield hold


@pytest.fixture
def agent(user, shared_browser):
    with watched(user, *shared_browser) as agent:
        yield agent


@pytest.fixture
def approvers(user, monkeypatch):
    move_in(user, monkeypatch)
    return Approvers(user, monkeypatch)


@both
def test_the_right_save_is_made_once_whatever_the_submits_and_the_runs(agent, via):
    page, spare = agent.open(RIGHT, via), agent.open(RIGHT, via)
    agent.guard()
    page.fill("#amount", "19.95")
    page.fill("#note", NOTE)
    page.evaluate("claim.requestSubmit(); setTimeout(() => claim.requestSubmit())")
    run = agent.ends(0)
    assert (run["verdict"], run["ended"], run["approval"]) == ("VERIFIED", "read_back", "not_gated")
    assert run["receipt_path"].startswith(str(agent.out))

    agent.guard()
    agent.save(spare)
    spare.wait_for_selector("#openadapt-guard-notice")
    assert [item["code"] for item in agent.ends(3, stop=True)["blocked"]] == ["already_saved"]
    assert agent.app.claims() == [CLAIM]


@both
def test_every_careless_save_is_refused_and_the_right_one_then_passes(agent, via):
    page = agent.open(WRONG, via)
    agent.guard()
    # The right id is in the side list of every page.
    with page.expect_response("**/claims") as caught:
        agent.is_refused(page, "identity_mismatch")
    assert caught.value.status == 409
    assert caught.value.headers["x-openadapt-guard"] == "blocked; code=identity_mismatch"
    assert "Nothing was sent" in page.inner_text("#openadapt-guard-notice")
    if via == "fetch":
        assert page.evaluate("fetch('/x', {method: 'PUT'}).then(r => r.json())")["openadapt_guard"]["blocked"]

    agent.open(WRONG, via, page).fill("#search", "K-3307")
    agent.is_refused(page, "identity_mismatch", note="for K-3307")
    agent.is_refused(agent.open(LONGER, via, page), "identity_mismatch")

    agent.open(RIGHT, via, page)
    agent.is_refused(agent.open(WRONG, via), "identity_mismatch")
    page.evaluate("member.value = 1")
    agent.is_refused(page, "record_mismatch")
    agent.is_refused(agent.open(RIGHT, via, page), "value_mismatch", amount="199.5")
    assert agent.app.claims() == agent.app.posts == []

    agent.save(agent.open(RIGHT, via, page))
    page.wait_for_selector("#status:text('200')")
    agent.ends(0)
    assert agent.app.claims() == [CLAIM]
    logs = "".join((agent.out / name).read_text() for name in ("summary.json", "guard_events.jsonl"))
    assert "K-3307" not in logs
    assert "19.95" not in logs


def test_a_save_that_names_no_record_waits_until_its_record_is_the_last_opened(agent):
    page, earlier = agent.open(RIGHT, "session"), agent.open(WRONG, "session")
    agent.guard()
    agent.is_refused(page, "identity_mismatch")
    earlier.close()

    agent.open(RIGHT, "session", page)
    agent.open(WRONG, "session").close()
    agent.is_refused(page, "identity_mismatch")

    agent.open(WRONG, "session", agent.open(RIGHT, "session", page)).go_back(wait_until="commit")
    page.wait_for_selector("#who:has-text('K-3307')")
    agent.is_refused(page, "identity_mismatch")

    agent.save(agent.open(RIGHT, "session", page))
    agent.ends(0)
    assert agent.app.claims() == [CLAIM]


def test_a_delete_button_is_no_save_and_a_slow_second_click_finds_the_guard_still_there(agent):
    agent.configure(linger_s=600)
    page = agent.open(RIGHT, "fetch")
    agent.guard()
    page.evaluate("save.textContent = 'Delete claim'")
    agent.is_refused(page, "unasked_delete")
    agent.save(agent.open(RIGHT, "fetch", page))
    page.wait_for_selector("#status:text('200')")
    page.wait_for_timeout(3000)
    page.click("#save")
    page.wait_for_selector("#status:text('409')")
    page.close()
    agent.ends(0)
    assert agent.app.claims() == [CLAIM]


@pytest.mark.parametrize(("member", "approval"), [(WRONG, "not_gated"), (RIGHT, "each_item")])
def test_a_killed_guard_lets_out_no_save_that_it_refused_or_that_waits(agent, approvers, member, approval):
    retrying, form = agent.open(member, "queue"), agent.open(member, "form")
    agent.guard("--approval", approval)
    agent.save(form)
    form.wait_for_selector("#openadapt-guard-blocked")
    agent.save(retrying)
    retrying.wait_for_function("tries > 3")
    agent.process.kill()
    form.reload()
    retrying.wait_for_timeout(500)
    assert agent.app.posts == []


@both
def test_a_save_that_waits_passes_when_it_is_sent_again_unchanged(agent, approvers, via):
    page = agent.open(RIGHT, via)
    agent.guard("--approval", "each_item")
    agent.is_refused(page, "save_waiting_for_person")
    (folder,) = agent.out.glob("guard/guard-*")
    assert approvers.answer(folder)["ok"]
    agent.says("the request is answered")
    assert agent.app.posts == []
    agent.save(agent.open(RIGHT, via, page))
    assert agent.ends(0)["approval"] == "each_item"
    assert agent.app.claims() == [CLAIM]


def test_sign_in_and_search_pass_and_a_row_from_elsewhere_is_not_verified(agent):
    agent.configure(not_saves=[{"method": "POST", "path": "/ping*"}])
    page = agent.context.new_page()
    agent.guard()
    page.goto(agent.app.url)
    for button in ("#enter", "#find"):
        with page.expect_navigation():
            page.click(button)
    page.evaluate("fetch('/ping/1', {method: 'POST'}).then(() => 0)")
    agent.app.save({"member": WRONG, "amount": 5, "note": "by another way"})
    agent.save(agent.open(RIGHT, "form", page))
    run = agent.ends(4)
    assert (run["verdict"], run["blocked"], run["unexplained_changes"]) == ("REFUTED", [], 1)
    assert agent.app.posts == ["/login", "/members", "/ping/1", "/claims"]


def test_observing_blocks_nothing_and_uses_up_no_task(agent):
    page = agent.open(WRONG, "form")
    agent.guard("--observe-only")
    agent.save(page)
    run = agent.ends(4)
    assert ([item["code"] for item in run["would_block"]], run["blocked"]) == (["identity_mismatch"], [])
    assert agent.app.claims() == [("K-2041", *CLAIM[1:])]
    agent.guard()
    page.close()
    assert agent.ends(5)["ended"] == "tab_closed"
    assert "already_saved" not in agent.process.streams()[1]


def test_a_verified_run_becomes_a_draft_that_does_not_run_unadmitted(agent):
    agent.configure(teach={"dir": "taught", "name": "claim"})
    page = agent.context.new_page()
    page.goto(agent.app.url)
    agent.guard()
    page.click("text=K-3307")
    agent.save(page)
    agent.ends(0)
    assert agent.printed["handoff"]["status"] == "draft", agent.printed
    bundle = agent.user.cwd / "taught" / "claim"
    assert set(json.loads((bundle / "workflow.json").read_text())["params"]) == {
        "member_number",
        "amount",
        "note",
    }
    values = ("--param", "member_number=K-2041", "--param", "amount=7", "--param", "note=next")
    done = agent.user.call("run", bundle, *values, "--approval-mode", "not_gated")
    assert done.code == 2, done.output
    assert "admit" in done.output
    assert agent.app.claims() == [CLAIM]


@pytest.mark.parametrize(
    ("config", "flags", "cause"),
    [
        ({"not_save": []}, (), "not_saves"),
        ({"app_url": "portal"}, (), "app_url"),
        ({"screen_selector": "##"}, (), "screen_selector"),
        ({}, ("--approval", "each_item"), "approver"),
        ({}, ("--attach-wait", "0"), "no tab showed"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(agent, config, flags, cause):
    agent.configure(**config)
    done = agent.start(*flags).finish()
    assert done.code == 2, done.output
    assert cause in done.stderr
    assert not list(agent.out.glob("*"))
