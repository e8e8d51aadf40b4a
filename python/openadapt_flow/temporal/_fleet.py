"""The client: it submits requests, waits for them and runs workers."""

from __future__ import annotations

import asyncio
import functools
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from temporalio.client import Client, TLSConfig, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from .. import _native, no_outbound
from ..api import ApprovalMode
from . import _worker, _workflow

_CONNECT_S = 20


@dataclass(frozen=True)
class Result:
    #: A run's outcome, or `REFUSED`.
    outcome: str
    #: Why it is not a success. It may quote the request's values.
    detail: str
    machine: str
    #: On that machine.
    run_dir: str | None


class Fleet:
    """A Temporal server and a shared ledger. Make one with `connect`."""

    def __init__(self, client: Client, ledger: str | Path | None, jobs: _native.Jobs) -> None:
        self._client, self._ledger, self._jobs = client, ledger, jobs

    @classmethod
    async def connect(
        cls,
        address: str = "localhost:7233",
        *,
        ledger: str | Path | None = None,
        namespace: str = "default",
        tls: bool | TLSConfig = False,
        api_key: str | None = None,
    ) -> Fleet:
        """`ledger` defaults to `OPENADAPT_FLOW_LEDGER`. An `api_key` turns TLS on."""
        host, port = _host_and_port(address)
        # Temporal's client is native code, so no-outbound mode cannot see it connect.
        peer = await asyncio.to_thread(no_outbound.resolve, host, port)
        if tls or api_key:
            tls = tls if isinstance(tls, TLSConfig) else TLSConfig()
            tls = replace(tls, domain=tls.domain or host)
        jobs = await asyncio.to_thread(_native.Jobs, ledger)
        connecting = Client.connect(
            f"[{peer}]:{port}" if ":" in peer else f"{peer}:{port}",
            namespace=namespace,
            tls=tls,
            api_key=api_key,
            identity=_workflow.NAME,
            data_converter=_workflow.WORDLESS,
            runtime=_runtime(),
        )
        try:
            return cls(await asyncio.wait_for(connecting, _CONNECT_S), ledger, jobs)
        except (RuntimeError, asyncio.TimeoutError) as error:
            raise RuntimeError(
                f"Temporal cannot be reached at {address}: {str(error) or 'no answer'}"
            ) from None

    async def submit(self, bundle: str, params: Mapping[str, str], *, request_id: str, queue: str) -> str:
        """Returns a reference for `result`. It is safe to repeat.

        `bundle` names a folder in the `bundles` of the workers on `queue`. A used id with other values
        raises `ValueError`.
        """
        _check_queue(queue)
        reference = await asyncio.to_thread(self._jobs.submit, bundle, request_id, dict(params))
        handle = await self._client.start_workflow(
            _workflow.Request.run,
            reference,
            id=_workflow.id_of(reference),
            task_queue=queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            start_signal=_workflow.SUBMITTED,
        )
        if (earlier := (await handle.describe()).task_queue) != queue:
            raise ValueError(
                f"this request already waits on the queue {earlier!r}; to move it, terminate the "
                f"workflow {handle.id} in Temporal, and submit it again"
            )
        return reference

    async def result(self, reference: str) -> Result:
        """Waits for as long as the request does, which is until a worker on its queue has taken it."""
        # Twice, since another may submit it again just as it ends.
        for _ in range(2):
            try:
                await self._client.get_workflow_handle(_workflow.id_of(reference)).result()
            except WorkflowFailureError:
                pass
            except RPCError as error:
                # The ledger remembers what Temporal's retention has dropped.
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
            if ended := json.loads(await asyncio.to_thread(self._jobs.ended, reference)):
                return Result(**ended)
        raise RuntimeError("the request has no outcome, and Temporal is not running it; submit it again")

    async def work(
        self,
        queue: str,
        bundles: str | Path,
        *,
        runs_dir: str | Path = "runs",
        approval_mode: ApprovalMode | None = None,
    ) -> None:
        """Runs the requests of `queue` one at a time. When cancelled, it first ends the one that it has."""
        _check_queue(queue)
        if not Path(bundles).is_dir():
            raise ValueError(f"{bundles} is not a folder; give the one that holds the bundles")
        own = _native.JobWorker(queue, bundles, runs_dir, approval_mode)
        jobs = await asyncio.to_thread(_native.Jobs, self._ledger)
        await _worker.serve(self._client, queue, jobs, own)


@functools.cache
def _runtime() -> Runtime:
    # By default a worker reports its host's name and load to the server.
    return Runtime(telemetry=TelemetryConfig(), worker_heartbeat_interval=None)


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and "@" not in address:
            return parts.hostname, parts.port or 7233
    raise ValueError("Temporal's address must be HOST:PORT, such as localhost:7233")


def _check_queue(queue: str) -> None:
    if not 0 < len(queue) <= 200 or not queue.isprintable() or queue != queue.strip():
        raise ValueError(
            "a queue's name must be 1 to 200 characters on one line, with no space at either end"
        )
