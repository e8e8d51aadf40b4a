"""The commands as functions. `record`, `compile` and `replay` print what the command prints."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from . import _cells, _native
from .__main__ import main
from ._bridge import Bridge, in_thread
from .ir import RunReport
from .runtime.effects._plugins import source_of

__all__ = ["FlowCommandFailed", "Proposal", "compile", "record", "replay", "run", "run_async"]

ApprovalMode = Literal["each_item", "problems_only", "not_gated"]


class FlowCommandFailed(RuntimeError):
    """The command has printed why."""

    def __init__(self, verb: str, exit_code: int) -> None:
        super().__init__(f"openadapt-flow {verb} ended with exit status {exit_code}")
        self.verb, self.exit_code = verb, exit_code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verb, self.exit_code)


@dataclass(frozen=True)
class Proposal:
    """A save that waits for a yes. `record` and `values` are pairs of a label and a text."""

    workflow_name: str
    request_id: str
    record: list[tuple[str, str]]
    values: list[tuple[str, str]]
    notes: list[str]
    #: Why a person should look, even under `problems_only`.
    problems: list[str] = field(default_factory=list)
    #: What the store holds now, for the values that would be replaced.
    replaced: list[tuple[str, str]] = field(default_factory=list)


def record(
    url: str | None = None,
    *,
    out: Path | str = "rec",
    headless: bool = False,
    backend: str | None = None,
    window: str | None = None,
    window_title: str | None = None,
) -> Path:
    """Records until the person closes the browser, or the window of a desktop `backend`."""
    given = {"url": url, "out": out, "backend": backend, "window": window, "window-title": window_title}
    flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
    _command("record", *flags, *(["--headless"] if headless else []))
    return Path(out)


def compile(
    recording: Path | str,
    *,
    out: Path | str = "bundle",
    name: str = "my-task",
    accept_params: Sequence[str] | None = None,
) -> Path:
    """Never asks, and accepts the proposed record checks. `accept_params` makes typed values parameters."""
    names = [accept_params] if isinstance(accept_params, str) else accept_params or ()
    accepted = [f"--accept-params={one}" for one in names]
    _command("compile", f"--out={out}", f"--name={name}", "--accept-checks", *accepted, "--", str(recording))
    return Path(out)


def replay(
    bundle: Path | str,
    url: str | None = None,
    *,
    params: Mapping[str, object] | None = None,
    run_dir: Path | str = "run",
) -> RunReport:
    """A rehearsal: it saves, but reads nothing back. A run that stops is a report, not an exception."""
    if not Path(bundle).exists():
        raise FileNotFoundError(f"there is no bundle at {bundle}")
    values = [f"--param={name}={value}" for name, value in _cells.texts(params).items()]
    flags = [f"--run-dir={run_dir}", *values, *([f"--url={url}"] if url else [])]
    # A refusal writes no report, and an earlier run's must not pass for this one's.
    _command("replay", *flags, "--", str(bundle), fine=(0, 1))
    return RunReport.model_validate_json(_native.read_private(Path(run_dir, "report.json")))


def run(
    bundle: Path | str,
    *,
    params: Mapping[str, object],
    request_id: str,
    approve: Callable[[Proposal], bool] | None = None,
    approval_mode: ApprovalMode | None = None,
    url: str | None = None,
    config: Path | str | None = None,
    policy: Path | str | None = None,
    effect_verifier: Any = None,
    run_dir: Path | str | None = None,
    headed: bool = False,
) -> RunReport:
    """One checked save. Read `transaction_outcome`. After any exception but Ctrl-C, it saved nothing.

    The save waits for `approve` to return `True`, or without one for a signed answer in `run_dir`.
    `problems_only` asks only when something is unusual, and `not_gated` never.
    """
    options = dict(locals())
    with closing(Bridge()) as bridge:
        return _run(bridge, **options)


async def run_async(
    bundle: Path | str,
    *,
    params: Mapping[str, object],
    request_id: str,
    approve: Callable[[Proposal], bool | Awaitable[bool]] | None = None,
    approval_mode: ApprovalMode | None = None,
    url: str | None = None,
    config: Path | str | None = None,
    policy: Path | str | None = None,
    effect_verifier: Any = None,
    run_dir: Path | str | None = None,
    headed: bool = False,
) -> RunReport:
    """`run`, off the event loop. Cancelling it stops the run, and waits while a save that has left is
    read back; the same `request_id` then gives the outcome."""
    options = dict(locals())
    loop, bridge = asyncio.get_running_loop(), Bridge()

    def ask(proposal: Proposal) -> object:
        answer = approve and approve(proposal)
        if not inspect.isawaitable(answer):
            return answer
        asking = asyncio.run_coroutine_threadsafe(_awaited(answer), loop)
        while not wait([asking], 0.05).done and not bridge.canceled.is_set():
            pass
        asking.cancel()
        with suppress(CancelledError):
            return asking.result()
        return False

    running = asyncio.wrap_future(in_thread(lambda: _run(bridge, **options | {"approve": approve and ask})))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        bridge.canceled.set()
        while not running.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(running)
        raise


async def _awaited(answer: Awaitable[bool]) -> bool:
    return await answer


def _run(bridge: Bridge, approve: Callable[[Proposal], object] | None, **options: Any) -> RunReport:
    failures: list[Exception] = []

    def ask(*question: Any) -> bool:
        try:
            return approve is not None and approve(Proposal(*question)) is True
        except Exception as error:
            failures.append(error)
            return False

    options |= {
        "params": _cells.texts(options["params"]),
        "policy": options["policy"] and str(options["policy"]),
        "approve": approve and bridge.at_home(ask),
        "canceled": bridge.canceled.is_set,
    }
    # Whoever gives an approver wants to be asked, whatever the deploy file says.
    if approve and options["approval_mode"] is None:
        options["approval_mode"] = "each_item"
    source = source_of(options["effect_verifier"], bridge)
    report = bridge.wait(in_thread(lambda: _native.run_bundle(options, options, source)))
    if failures:
        raise failures[0]
    return RunReport.model_validate_json(report)


def _command(verb: str, *arguments: str, fine: tuple[int, ...] = (0,)) -> None:
    status = main([verb, *arguments])
    if status not in fine:
        raise FlowCommandFailed(verb, status)
