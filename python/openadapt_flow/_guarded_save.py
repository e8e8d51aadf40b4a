"""`guarded_save`: the guard as a context manager, for `with` and for `async with`."""

from __future__ import annotations

import asyncio
import inspect
import logging
import os
import shlex
import time
import warnings
from collections.abc import Awaitable, Callable, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .guard import (
    _TURN_S,
    CommitResult,
    Guard,
    GuardedSave,
    GuardRefused,
    GuardResult,
    GuardTask,
    GuardVerdict,
    Proposal,
    _check_approver,
    load_task,
)
from .verify_run import VerifyConfig, load_verify_config, parse_verify_config


class NotVerified(Exception):
    """The write may have happened, and the store did not confirm it. Do not write again."""

    def __init__(self, result: GuardResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        return f"task {result.task_id} is {result.verdict.value}: {result.detail}. {result.what_to_do}"


class _Step(NamedTuple):
    call: Callable[[], Any]
    #: The caller's code runs on the caller's thread, since a sync Playwright page is bound to it.
    is_callers: bool = False


def _callers(given: object, *args: object) -> _Step:
    return _Step(lambda: given(*args) if callable(given) else given, is_callers=True)


def _log_request(request: CommitResult) -> None:
    logging.getLogger("openadapt_flow").warning(
        "Waiting for approval. A person runs:\nopenadapt-flow approver answer %(dir)s\nor, from a script:\n"
        "openadapt-flow item-approval approve %(dir)s --request-id %(approval_request_id)s"
        " --request-sha256 %(approval_request_sha256)s --decided-by human --route desktop_run_it"
        " --approver-key KEY.pem",
        {**request.to_dict(), "dir": shlex.quote(request.approval_run_dir or "")},
    )


def _not_awaitable(value: Any) -> Any:
    if inspect.isawaitable(value):
        getattr(value, "close", lambda: None)()
        raise TypeError("guarded_save was given an async function; use `async with`")
    return value


def _check_agrees(saves: GuardedSave, options: Mapping[str, Any]) -> None:
    def plain(name: str, value: Any) -> object:
        is_a_path = name in ("state_dir", "ledger", "key_dir", "approver_policy")
        return os.path.abspath(value) if value and is_a_path else value

    for name, value in options.items():
        if plain(name, value) != plain(name, getattr(saves, name)):
            raise ValueError(f"`{name}` differs from the GuardedSave's; set it there, and leave it out here")


class guarded_save:
    """Runs its body, which makes one write, only with a permit; then reads the store back.

    Entering raises `GuardRefused` if the write may not happen. Leaving raises `NotVerified` unless the
    store confirms it, even after an exception in the body. `result` holds the verdict afterwards.

    `verify` is a verify.yaml's path, its content, a `VerifyConfig`, or a `GuardedSave` with its settings.
    `approval` is `each_item` unless set here or there.

    Give either `task` (or its file), or `task_id`, `expected_record` and `intended_fields`. Give
    `screen_text` as a function, so that the screen is read again just before the permit. See docs/guard.md.
    """

    def __init__(
        self,
        verify: str | Path | Mapping[str, Any] | VerifyConfig | GuardedSave,
        task: GuardTask | str | Path | None = None,
        *,
        screen_text: str | Callable[[], str | Awaitable[str]],
        task_id: str | None = None,
        expected_record: Mapping[str, str] | None = None,
        intended_fields: Mapping[str, Any] | None = None,
        identity_scope: str | None = None,
        approval: Literal["each_item", "problems_only", "not_gated"] | None = None,
        approver: Callable[[Proposal], bool | Awaitable[bool]] | None = None,
        screenshot_png: bytes | Callable[[], bytes | Awaitable[bytes]] | None = None,
        on_request: Callable[[CommitResult], object] = _log_request,
        wait_s: float = 900.0,
        reason: str | None = None,
        agent_id: str = "unidentified-agent",
        state_dir: str | Path | None = None,
        ledger: str | Path | None = None,
        key_dir: str | Path | None = None,
        approver_root: str | None = None,
        approver_policy: str | Path | None = None,
    ) -> None:
        if not isinstance(verify, str | Path | Mapping | VerifyConfig | GuardedSave):
            raise TypeError(
                "`verify` must be a verify.yaml's path, a dict, a VerifyConfig or a GuardedSave,"
                f" not {type(verify).__name__}"
            )
        if isinstance(task, str | Path):
            task = load_task(task)
        elif not isinstance(task, GuardTask | None):
            raise TypeError(f"`task` must be a GuardTask or a task file's path, not {type(task).__name__}")
        if task is None and task_id is not None and expected_record is not None:
            task = GuardTask(task_id, expected_record, intended_fields or {})
        elif task is None or (task_id, expected_record, intended_fields) != (None, None, None):
            raise ValueError("give either a task, or its task_id, expected_record and intended_fields")
        self.task = task
        self.guard: Guard | None = None
        self.result: GuardResult | None = None
        self._verify, self._agent_id, self._reason, self._wait_s = verify, agent_id, reason, wait_s
        self._screen_text, self._screenshot_png = screen_text, screenshot_png
        options = {
            "state_dir": state_dir,
            "approval": approval,
            "identity_scope": identity_scope,
            "ledger": ledger,
            "key_dir": key_dir,
            "approver_root": approver_root,
            "approver_policy": approver_policy,
        }
        self._options: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        if isinstance(verify, GuardedSave):
            if approver is not None and verify.approver not in (None, approver):
                raise ValueError("the GuardedSave has an approver already; leave out `approver`")
            _check_agrees(verify, self._options)
            approval, approver = verify.approval, verify.approver if approver is None else approver
        _check_approver(approval or "each_item", approver)
        self._approver, self._on_request = approver, on_request
        self._entered = False
        self._question: Future[bool] | None = None

    @property
    def verdict(self) -> GuardVerdict | None:
        """None until the store has been read back."""
        return None if self.result is None else self.result.verdict

    def __enter__(self) -> guarded_save:
        approver = self._approver
        steps = self._start(None if approver is None else lambda asked: _not_awaitable(approver(asked)))
        try:
            value = None
            while step := _advance(steps, value):
                value = _not_awaitable(step.call())
        except BaseException:
            self._withdraw()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._read_back(error)
        self._insist(error)

    async def __aenter__(self) -> guarded_save:
        loop, approver = asyncio.get_running_loop(), self._approver

        async def wait(answer: Awaitable[bool]) -> bool:
            return await answer

        def ask(proposal: Proposal) -> bool:
            answer = approver is not None and approver(proposal)
            if not inspect.isawaitable(answer):
                return answer
            self._question = asyncio.run_coroutine_threadsafe(wait(answer), loop)
            return self._question.result()

        steps = self._start(None if approver is None else ask)
        try:
            value = None
            while step := _advance(steps, value):
                value = step.call() if step.is_callers else self._in_thread(step.call)
                if inspect.isawaitable(value):
                    value = await value
        except BaseException:
            await self._in_thread(self._withdraw)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            await self._in_thread(lambda: self._read_back(error))
        except asyncio.CancelledError as cancel:
            self._insist(cancel)
            raise
        self._insist(error)

    def _start(self, approver: Callable[[Proposal], bool] | None) -> Generator[_Step, Any, None]:
        if self._entered:
            raise GuardRefused("wrong_state", "a guarded_save can be entered only once")
        self._entered = True
        return self._steps(approver)

    def _steps(self, approver: Callable[[Proposal], bool] | None) -> Generator[_Step, Any, None]:
        """The way to the permit, written once for both kinds of `with`."""
        saves = yield _Step(lambda: replace(self._open(), approver=approver))
        signed = yield _Step(lambda: saves._saves().needs_signed_answer(self.task._given()))
        if signed and self._screenshot_png is None:
            raise GuardRefused("screenshot_required", "a person approves this save; give screenshot_png")
        text = (yield _callers(self._screen_text)) or ""
        guard = self.guard = yield _Step(
            lambda: saves.begin(self.task, screen_text=text, agent_id=self._agent_id)
        )
        picture = (yield _callers(self._screenshot_png)) if signed else None

        prepare = _Step(lambda: guard._ask(text, picture, self._reason, commit=False))
        deadline = time.monotonic() + self._wait_s
        answer = yield prepare
        if not answer:
            yield _callers(self._on_request, answer)
        while not answer:
            if not time.monotonic() < deadline:
                raise GuardRefused("approval_wait_timed_out", f"nobody answered within {self._wait_s:g} s")
            yield _Step(lambda: guard._live().wait_for_answer(_TURN_S))
            answer = yield prepare

        now = (yield _callers(self._screen_text)) or ""
        if not (yield _Step(lambda: guard.commit(screen_text=now))):
            raise GuardRefused("approval_wait_timed_out", "the answer was taken away before it was used")

    def _open(self) -> GuardedSave:
        verify = self._verify
        if isinstance(verify, GuardedSave):
            return verify
        if isinstance(verify, str | Path):
            verify = load_verify_config(verify)
        elif isinstance(verify, Mapping):
            verify = parse_verify_config(verify)
        # Not under the working folder: a task must stay saved wherever the script is started.
        options = dict(self._options)
        state_dir = (
            options.pop("state_dir") if "state_dir" in options else Path.home() / ".openadapt/flow/guard"
        )
        return GuardedSave(verify, state_dir, **options)

    def _withdraw(self) -> None:
        """The body never ran, so a permit that came just too late can be handed back."""
        if self.guard is not None:
            with suppress(GuardRefused):
                self.guard._live().withdraw()
            self.guard._refresh()

    def _read_back(self, error: BaseException | None) -> None:
        if self.guard is not None:
            self.result = self.guard._confirm(write_failed=error is not None)

    def _insist(self, error: BaseException | None) -> None:
        if self.result is None or self.result.verdict is GuardVerdict.VERIFIED:
            return
        if error is None or isinstance(error, Exception):
            raise NotVerified(self.result) from error
        # A cancel or an exit must go on its way. Warnings reach logs, so this one quotes no record.
        message = f"task {self.task.task_id} is {self.result.verdict.value}. {self.result.what_to_do}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)

    async def _in_thread(self, call: Callable[[], Any]) -> Any:
        """A cancel takes effect once the call has ended, so that no permit or verdict is lost."""
        # A thread of its own: slow approvers must not use up the loop's shared pool.
        pool = ThreadPoolExecutor(1)
        work = asyncio.wrap_future(pool.submit(call))
        pool.shutdown(wait=False)
        cancel = None
        while not work.done():
            try:
                await asyncio.wait([work], timeout=_TURN_S)
            except asyncio.CancelledError as error:
                cancel = error
            if cancel and self._question:
                self._question.cancel()
        if cancel:
            raise cancel from (None if work.cancelled() else work.exception())
        return work.result()


def _advance(steps: Generator[_Step, Any, None], value: object) -> _Step | None:
    try:
        return steps.send(value)
    except StopIteration:
        return None
