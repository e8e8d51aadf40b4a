"""The context manager, for `with` and `async with`."""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from openadapt_flow import GuardRefused, NotVerified, guard, guarded_save
from support import browser
from support.guarding import ADDS, MEMO, PICTURE, SCREEN, TASK
from support.paths import CHECKOUT
from support.process import Process


def guarded(billing, **options):
    defaults = {"screen_text": SCREEN, "approval": "not_gated", "state_dir": billing.state}
    return guarded_save(billing.verify, TASK, **{**defaults, **options})


def save(billing, **options):
    try:
        with guarded(billing, **options) as block:
            billing.write()
    except GuardRefused as refused:
        return refused.code
    return block.result.verdict


def test_the_body_runs_once(billing):
    assert [save(billing), save(billing)] == ["VERIFIED", "already_saved"]
    assert billing.written() == [("C-2247", 20.5, MEMO)]


def test_a_dropped_write_cannot_pass_unnoticed(billing):
    with pytest.raises(NotVerified, match="RECONCILIATION_REQUIRED") as failed, guarded(billing):
        raise TimeoutError
    assert isinstance(failed.value.__cause__, TimeoutError)
    assert save(billing) == "needs_reconciliation"


def test_an_exception_after_the_write_still_reads_back(billing):
    def write_and_fail():
        billing.write()
        raise TimeoutError

    with pytest.raises(TimeoutError), guarded(billing) as block:
        write_and_fail()
    assert block.result.verdict == "VERIFIED"


def test_the_screen_is_read_again_on_the_callers_thread(billing):
    screens, threads = iter([SCREEN, "Customer C-2248"]), set()

    def read():
        threads.add(threading.current_thread())
        return next(screens)

    assert save(billing, screen_text=read) == "identity_mismatch"
    assert (billing.written(), threads) == ([], {threading.current_thread()})
    assert save(billing) == "VERIFIED"


def test_with_nobody_to_ask_it_refuses_at_once(billing):
    with pytest.raises(GuardRefused, match="approver setup"), guarded(billing, approval="each_item"):
        billing.write()
    assert billing.written() == []


def test_a_signed_answer_opens_the_body(billing, approvers, caplog):
    def approve(request):
        approvers.answer(request.approval_run_dir)

    gated = {"approval": "each_item", "screenshot_png": lambda: PICTURE}
    assert save(billing, approval="each_item") == "screenshot_required"
    assert save(billing, **gated, wait_s=0.2) == "approval_wait_timed_out"
    assert "item-approval approve" in caplog.text
    screens = iter([SCREEN, SCREEN + " amount 900"])
    assert save(billing, **gated, on_request=approve, screen_text=lambda: next(screens)) == "screen_changed"
    assert billing.written() == []
    assert save(billing, **gated, on_request=approve) == "VERIFIED"


def test_only_true_from_an_approver_is_a_yes(billing):
    assert save(billing, approval="each_item", approver=lambda _: "no") == "declined"
    with pytest.raises(ZeroDivisionError):
        save(billing, approval="each_item", approver=lambda _: 1 / 0)
    assert (
        save(billing, approval="each_item", approver=lambda asked: asked.values["memo"] == MEMO) == "VERIFIED"
    )
    assert len(billing.written()) == 1


def test_an_approver_that_would_not_be_asked_is_an_error(billing):
    for make in (billing.saves, lambda **options: save(billing, **options)):
        with pytest.raises(ValueError, match="not asked"):
            make(approver=lambda _: False)
    with pytest.raises(ValueError, match="not asked"):
        guarded_save(billing.saves(), TASK, screen_text=SCREEN, approver=lambda _: False)
    assert billing.written() == []


def test_it_takes_a_dict_and_a_task_file(billing):
    config, options = (
        json.loads(billing.verify.read_text()),
        {"screen_text": SCREEN, "state_dir": billing.state},
    )
    with guard.guarded_save(config, billing.task_file(), approval="not_gated", **options) as block:
        assert block.verdict is None
        billing.write()
    assert (block.verdict, len(billing.written())) == ("VERIFIED", 1)
    for arguments in ((7, TASK), (config, {"task_id": "task-0001"})):
        with pytest.raises(TypeError, match="must be a"):
            guarded_save(*arguments, **options)


def test_it_takes_a_guarded_save_with_its_settings(billing):
    answers = iter([False, True])
    saves = billing.saves("each_item", approver=lambda _: next(answers))
    with pytest.raises(ValueError, match="`approval` differs"):
        guarded_save(saves, TASK, screen_text=SCREEN, approval="not_gated")
    with pytest.raises(GuardRefused, match="declined"), guarded_save(saves, TASK, screen_text=SCREEN):
        billing.write()
    with guarded_save(saves, TASK, screen_text=SCREEN, state_dir=str(billing.state)):
        billing.write()
    assert (len(billing.written()), save(billing)) == (1, "already_saved")


def run(main):
    """On a thread of its own, since sync Playwright may have left a loop on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, main()).result()


def test_the_loop_runs_while_the_store_is_read_back(billing):
    billing.expect([{**ADDS[0], "timeout_s": 60}])

    async def screen():
        return SCREEN

    async def approve(_):
        return True

    async def main():
        async with guarded(billing, screen_text=screen, approval="each_item", approver=approve) as block:
            asyncio.get_running_loop().call_later(0.2, billing.write)
        return block.result.verdict

    assert run(main) == "VERIFIED"


@pytest.mark.parametrize("moment", ["asking", "committing"])
def test_a_cancel_before_the_body_leaves_the_task_free(billing, moment):
    async def main():
        task, loop, reads = asyncio.current_task(), asyncio.get_running_loop(), []

        async def approve(_):
            if moment == "asking":
                task.cancel()
                await asyncio.sleep(200)
            return True

        def screen():
            reads.append(1)
            if len(reads) == 2:
                loop.call_soon(task.cancel)
            return SCREEN

        with pytest.raises(asyncio.CancelledError):
            async with guarded(billing, screen_text=screen, approval="each_item", approver=approve):
                billing.write()

    run(main)
    assert billing.written() == []
    assert save(billing) == "VERIFIED"


def test_cancels_in_the_body_and_during_the_read_back_lose_no_verdict(billing):
    billing.expect([{**ADDS[0], "timeout_s": 60}])
    block = guarded(billing)

    async def body():
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        async with block:
            loop.call_later(0.1, task.cancel)
            loop.call_later(0.2, billing.write)
            task.cancel()
            await asyncio.sleep(200)

    async def main():
        with pytest.raises(asyncio.CancelledError):
            await body()

    run(main)
    assert block.result.verdict == "VERIFIED"


def test_an_exit_from_the_body_goes_on_with_a_warning(billing):
    with pytest.warns(RuntimeWarning, match="RECONCILIATION"), pytest.raises(SystemExit), guarded(billing):
        sys.exit()


@pytest.mark.parametrize(("fault", "claims"), [("none", 1), ("drop-write", 0), ("swap-record", 0)])
def test_the_playwright_example(user, clinic, fault, claims):
    example = CHECKOUT / "examples" / "guarded_save_playwright.py"
    assert len(example.read_text().splitlines()) < 30
    clinic.set_fault(fault)
    with browser.chromium(clinic.url + "patients/9") as endpoint:
        env = {**user.env, "CLINIC_DB": str(clinic.path)}
        done = Process([sys.executable, example, endpoint], env=env, cwd=user.cwd).finish()
    said = {"none": "VERIFIED", "drop-write": "NotVerified", "swap-record": "identity_mismatch"}[fault]
    assert said in done.output
    assert (done.code == 0, len(clinic.new_claims())) == (fault == "none", claims)
