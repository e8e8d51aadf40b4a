"""Hands Temporal's tasks to the engine, and says meanwhile that this worker is alive."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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


async def serve(client: Client, queue: str, jobs: _native.Jobs, own: _native.JobWorker) -> None:
    engine = ThreadPoolExecutor(1)

    async def attend(reference: str, call: Callable[[_Pulse], str]) -> str:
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
            raise ApplicationError("no outcome", type="TryAgain") from None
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
