"""`guard --cdp` sees a save whichever way it leaves the browser."""

import pytest
from support.waiting import wait_for
from support.watched import CLAIM, RIGHT, WRONG, agents_browser, watched

pytestmark = pytest.mark.web
WAYS = [
    "xhr",
    "multipart",
    "graphql",
    "beacon",
    "redirect",
    "get",
    "worker",
    "shared_worker",
    "service_worker",
    "socket",
]


@pytest.fixture(scope="module")
def shared_browser():
    with agents_browser() as hold:
        yield hold


@pytest.fixture
def agent(user, shared_browser):
    with watched(user, *shared_browser) as agent:
        yield agent


def is_saved_once(agent):
    agent.ends(0)
    assert agent.app.claims() == [CLAIM]


@pytest.mark.parametrize("opened", ["before", "after"])
@pytest.mark.parametrize("via", WAYS)
def test_each_way_to_send_from_before_and_after_attaching(agent, via, opened):
    if opened == "after":
        agent.guard()
    wrong, right = agent.open(WRONG, via), agent.open(RIGHT, via)
    if opened == "before":
        agent.guard()
    agent.is_refused(wrong, "identity_mismatch")
    agent.save(right)
    is_saved_once(agent)


@pytest.mark.parametrize("opened", ["before", "after"])
@pytest.mark.parametrize("via", ["form", "fetch"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_frame_of_the_same_or_another_site(agent, host, via, opened):
    around = agent.app.url.replace("127.0.0.1", host)
    agent.configure(allow_origins=[around])
    if opened == "after":
        agent.guard()
    page = agent.context.new_page()
    page.goto(f"{around}/saved")
    for member in (WRONG, RIGHT):
        frame = f"<iframe name=m{member} height=300 src='{agent.app.url}/member/{member}?via={via}'></iframe>"
        page.evaluate("frame => document.body.insertAdjacentHTML('beforeend', frame)", frame)
        page.frame_locator(f"[name=m{member}]").locator("form.ready").wait_for()
    wrong, right = (one.content_frame() for one in page.query_selector_all("iframe"))
    if opened == "before":
        agent.guard()
    agent.is_refused(wrong, "identity_mismatch")
    agent.save(right)
    is_saved_once(agent)


@pytest.mark.parametrize("via", ["form", "fetch"])
def test_a_popup_and_a_form_that_answers_in_a_new_tab(agent, via):
    page = agent.open(RIGHT, via)
    agent.guard()
    with page.expect_popup() as popup:
        page.evaluate(f"void open('/member/{WRONG}?via={via}')")
    popup.value.wait_for_selector("form.ready")
    agent.is_refused(popup.value, "identity_mismatch")
    page.evaluate("claim.target = '_blank'")
    agent.save(page)
    is_saved_once(agent)


def test_a_form_whose_post_a_service_worker_passes_on(agent):
    page = agent.open(RIGHT, "service_worker")
    agent.guard()
    agent.is_refused(agent.open(WRONG, "form"), "identity_mismatch")
    agent.save(agent.open(RIGHT, "form", page))
    page.wait_for_url("**/saved")
    is_saved_once(agent)


def test_a_form_in_a_shadow_root(agent):
    page = agent.open(RIGHT, "form")
    agent.guard()
    page.evaluate("document.getElementById('status').attachShadow({mode: 'open'}).append(claim)")
    agent.save(page)
    is_saved_once(agent)


def test_a_store_that_cannot_be_read_blocks_the_save_until_it_can(agent):
    page, store = agent.open(RIGHT, "fetch"), agent.app.store.path
    away = store.rename(store.with_suffix(".away"))
    agent.guard()
    agent.save(page)
    page.wait_for_selector("#status:text('409')")
    away.rename(store)
    agent.save(page)
    is_saved_once(agent)
    assert agent.refused() == ["baseline_unreadable"]


def test_a_form_with_a_file(agent):
    scan = agent.user.cwd / "scan.txt"
    scan.write_text("a scan")
    wrong, right = agent.open(WRONG, "upload"), agent.open(RIGHT, "upload")
    agent.guard()
    for page in (wrong, right):
        page.set_input_files("#scan", scan)
    agent.is_refused(wrong, "identity_mismatch")
    agent.save(right)
    is_saved_once(agent)


def test_a_page_from_before_that_comes_back_from_the_history(agent):
    page = agent.open(WRONG, "fetch")
    agent.open(RIGHT, "fetch", page)
    agent.guard()
    page.evaluate("history.back()")
    wait_for(lambda: page.wait_for_timeout(20) or f"/member/{WRONG}" in page.url, "the earlier page")
    agent.is_refused(page, "identity_mismatch")
    agent.ends(3, stop=True)


def test_a_retry_stays_refused_after_the_guard_has_ended_and_the_next_guard_opens_the_page(agent):
    page = agent.open(RIGHT, "queue")
    agent.guard()
    agent.save(page, amount="5")
    page.wait_for_function("tries > 1")
    agent.ends(3, stop=True)
    page.wait_for_function(f"tries > {page.evaluate('tries') + 5}")
    assert agent.app.posts == []
    agent.guard()
    agent.save(page)
    is_saved_once(agent)


def test_other_origins_are_closed_to_the_app_and_open_to_other_tabs(agent):
    alias = agent.app.url.replace("127.0.0.1", "localhost")
    page, other = agent.open(RIGHT, "fetch"), agent.context.new_page()
    agent.guard()
    page.evaluate(f"fetch('{alias}/saved').then(() => 0, () => 0)")
    other.goto(alias)
    with other.expect_navigation():
        other.click("#enter")
    other.goto(f"{alias}/member/{WRONG}")
    agent.is_refused(other, "other_origin")
    assert agent.refused() == ["egress_origin_not_declared", "other_origin"]
    assert agent.app.posts == ["/login"]


def test_a_selector_says_where_the_record_is_shown(agent):
    agent.configure(screen_selector="#who")
    page = agent.open(RIGHT, "fetch")
    agent.guard()
    page.evaluate("who.hidden = true")
    agent.is_refused(page, "identity_unreadable")
    page.evaluate("who.hidden = false; who.insertAdjacentHTML('beforebegin', '<h1>Twin of K-2041</h1>')")
    agent.save(page)
    is_saved_once(agent)


def test_an_app_that_is_down_leaves_the_task_free(agent):
    page = agent.open(RIGHT, "fetch")
    agent.guard()
    agent.app.shutdown()
    agent.app.server_close()
    agent.is_refused(page, "app_unreachable")
    agent.ends(3, stop=True)
    agent.guard()
    agent.ends(5, stop=True)
    assert "claim-0001" not in agent.process.streams()[1]
