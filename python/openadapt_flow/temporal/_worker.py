"""Hands Temporal's tasks to the engine, and says meanwhile that this worker is alive."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from .. import _native
from . import _workflow

log = logging.getLogger("openadapt_flow.temporal")

_BEAT_S = 1
# After a longer gap this process has been frozen, and its try may have been given to another.
_STALL_S = 8
_LONGEST_REST_S = 60


class _Pulse:
    def __init__(self) -> None:
        self.last, self.is_canceled = time.monotonic(), False

    def is_over(self) -> bool:
        self.is_canceled = self.is_canceled or time.monotonic() - self.last > _STALL_S
        return self.is_canceled

    def beat(self) -> None:
        self.is_over()
        self.last = time.monotonic()
        activity.heartbeat()


async def _rest(seconds: int) -> None:
    with suppress(asyncio.CancelledError):
        for _ in range(seconds):
            if activity.is_worker_shutdown():
                return
            activity.heartbeat()
            await asyncio.sleep(1)


async def serve(client: Client, queue: str, jobs: _native.Jobs, own: _native.JobWorker) -> None:
    engine, rest_s = ThreadPoolExecutor(1), 0

    async def attend(reference: str, call: Callable[[_Pulse], str]) -> str:
        nonlocal rest_s
        pulse = _Pulse()
        running = asyncio.wrap_future(engine.submit(call, pulse))
        while not running.done():
            try:
                pulse.beat()
                await asyncio.wait([running], timeout=_BEAT_S)
            except asyncio.CancelledError:
                # The engine decides: once a save has left, it still reads back.
                pulse.is_canceled = True
        try:
            outcome = running.result()
        except (RuntimeError, ValueError) as error:
            log.warning("%.16s try %d has no outcome: %s", reference, activity.info().attempt, error)
            if not pulse.is_canceled:
                # A broken worker fails faster than the others work, and would use up the whole queue's tries.
                await _rest(rest_s)
                rest_s = min(2 * rest_s + 1, _LONGEST_REST_S)
            raise ApplicationError("no outcome", type="TryAgain") from None
        rest_s = 0
        log.info("%.16s %s", reference, outcome)
        return outcome

    @activity.defn(name=_workflow.PERFORM)
    async def perform(reference: str) -> str:
        return await attend(reference, lambda pulse: jobs.perform(reference, own, pulse.is_over))

    @activity.defn(name=_workflow.GIVE_UP)
    async def give_up(reference: str) -> str:
        return await attend(reference, lambda _: jobs.give_up(reference))

    worker = Worker(
        client,
        task_queue=queue,
        workflows=[_workflow.Request],
        activities=[perform, give_up],
        max_concurrent_activities=1,
        # So that no request waits for the one worker that remembers it.
        max_cached_workflows=0,
        disable_eager_activity_execution=True,
        max_heartbeat_throttle_interval=timedelta(seconds=3),
        graceful_shutdown_timeout=timedelta(seconds=30),
    )
    try:
        log.info("Working on %s", queue)
        await worker.run()
    finally:
        await asyncio.wrap_future(engine.submit(own.close))
        engine.shutdown()
