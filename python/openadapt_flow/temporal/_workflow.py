"""What Temporal runs and records: a reference goes in, and one word comes out."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.api.failure.v1 import Failure
from temporalio.common import RetryPolicy
from temporalio.converter import DataConverter, DefaultFailureConverter, PayloadConverter
from temporalio.exceptions import ActivityError

#: Also every client's identity, which would otherwise be its host's name.
NAME = "openadapt-flow"
PERFORM, GIVE_UP, SUBMITTED = "perform", "give_up", "submitted"

# Giving up needs the ledger, which may be what is down, so that is tried for a day.
_MOST_TRIES = {PERFORM: 10, GIVE_UP: 24 * 60}
_SILENCE = timedelta(seconds=20)
# A run may wait for an approver.
_LONGEST_TRY = timedelta(hours=25)


def id_of(reference: str) -> str:
    return f"{NAME}-{reference}"


@workflow.defn(name="openadapt-flow.request.v1", sandboxed=False)
class Request:
    _is_submitted_again = False

    @workflow.signal(name=SUBMITTED)
    def submitted(self) -> None:
        self._is_submitted_again = True

    @workflow.run
    async def run(self, reference: str) -> str:
        # It may be submitted again after the ledger has its outcome, and before Temporal has.
        while True:
            self._is_submitted_again = False
            try:
                outcome = await _activity(PERFORM, reference)
            except (ActivityError, asyncio.CancelledError):
                outcome = await _activity(GIVE_UP, reference)
            if not self._is_submitted_again:
                return outcome


async def _activity(name: str, reference: str) -> str:
    outcome: str = await workflow.execute_activity(
        name,
        reference,
        result_type=str,
        start_to_close_timeout=_LONGEST_TRY,
        heartbeat_timeout=_SILENCE,
        retry_policy=RetryPolicy(
            initial_interval=timedelta(seconds=2),
            maximum_interval=timedelta(minutes=1),
            maximum_attempts=_MOST_TRIES[name],
        ),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return outcome


class _Wordless(DefaultFailureConverter):
    """Messages and tracebacks hold values and paths."""

    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        super().to_failure(exception, payload_converter, failure)
        failure.message, failure.stack_trace = "see the worker's log", ""
        failure.ClearField("cause")


WORDLESS = replace(DataConverter.default, failure_converter_class=_Wordless)
