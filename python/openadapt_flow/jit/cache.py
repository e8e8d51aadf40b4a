"""An agent behind a cache of programs."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, Protocol

from .. import _keywords, _native
from ..ir import RunReport
from .apps import SurfaceApp, WebApp, _source
from .authority import Principal
from .computer import CaptureComputer, UnsupportedAction, _known
from .keys import CustomerModelKey, MissingModelKey
from .lifecycle import AdmissionError, BundleState
from .request import GateRefused, OutOfScope, TaskRequest
from .signature import TaskSignature, _dumps

Json = dict[str, Any]

RECORDING_WARNING = (
    "The agent's first run is a real write. Its model sees the app's screens,"
    " and the cache folder keeps what it typed. Use a test record."
)


class ComputerUseAgent(Protocol):
    dialect: str

    def run(self, request: TaskRequest, computer: CaptureComputer) -> object: ...


@dataclass
class JitResult:
    """The statuses are in docs/jit.md."""

    status: str
    task_key: str
    cache: str
    agent_called: bool
    model_calls: int | None = None
    run_dir: Path | None = None
    report: RunReport | None = None
    candidate: Json | None = None
    inbox_item: Path | None = None
    detail: str | None = None
    halt_reason: str | None = None

    @property
    def verified(self) -> bool:
        return self.status == "VERIFIED"


def _result(text: str) -> JitResult:
    read = json.loads(text)
    result = JitResult(**read | {name: Path(read[name]) for name in ("run_dir", "inbox_item") if read[name]})
    if result.run_dir and (report := result.run_dir / "report.json").is_file():
        result.report = RunReport.model_validate_json(_native.read_private(report))
    return result


def _who(principal: str | Principal) -> tuple[str, _native.AdmitterKey | None, str | None]:
    if not isinstance(principal, Principal):
        return principal, None, None
    return (
        principal.principal_id,
        principal._key,
        principal.policy.model_dump_json() if principal.policy else None,
    )


def _require(confirm: object) -> None:
    says_yes = isinstance(confirm, str) and confirm.strip().lower() in ("", "y", "yes", "ok")
    if not (confirm is None or confirm is True or says_yes):
        raise AdmissionError("it was not confirmed")


def _texts(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(text) for text in given]


class Recording:
    """One first run. `result` is set as the block ends."""

    request: TaskRequest
    computer: CaptureComputer

    def __init__(self, owner: "CompiledAgent", params: Mapping[str, Any]) -> None:
        self._owner, self._params = owner, params
        self.result: JitResult | None = None

    def __enter__(self) -> "Recording":
        self._begin(None, may_run=False)
        if self.result is not None:
            raise AdmissionError(self.result.detail)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self.result = _result(self.computer.session.finish(error))
        return isinstance(error, (UnsupportedAction, OutOfScope, GateRefused))

    def _begin(self, request_id: str | None, *, may_run: bool) -> None:
        owner, values = self._owner, _dumps(self._params)
        recorder = getattr(owner.agent, "principal_id", None)
        if not owner.bundle_dir.exists():
            owner._before_a_miss(may_run)
        found, session = owner._native.lookup(values, owner.app._version(), request_id, recorder, may_run)
        if session is None:
            self.result = _result(found)
            return
        self.request = TaskRequest(
            **json.loads(found) | {"inputs": dict(self._params)}, model_key=owner.model_key
        )
        self.computer = CaptureComputer(session, dialect=owner.dialect)


class CompiledAgent:
    """One task. Its state is on disk, so each stage can be taken by another process."""

    def __init__(
        self,
        agent: ComputerUseAgent | None = None,
        *,
        task: TaskSignature,
        app: WebApp | SurfaceApp,
        verifier: Any,
        policy: str = "clinical-write",
        cache_dir: Path | str = ".openadapt-jit",
        on_halt: Callable[[JitResult], object] | None = None,
        dialect: str | None = None,
        model_key: CustomerModelKey | None = None,
        key_dir: Path | str | None = None,
        on_warning: Callable[[str], object] | None = None,
        require_distinct_reviewer_and_admitter: bool = False,
        expect: Mapping[str, Any] | None = None,
        on_screen: Sequence[str] | None = None,
        constants: Sequence[str] = (),
        allow_origins: Sequence[str] = (),
        allow_posts: Sequence[str] = (),
        **rare: object,
    ) -> None:
        _keywords.check("compile_agent", rare, harmless="", refused={"teach_scope": None})
        if agent is not None and not callable(getattr(agent, "run", None)):
            raise TypeError("an agent needs a method run(request, computer)")
        self.agent, self.task, self.app, self.on_halt, self.on_warning = agent, task, app, on_halt, on_warning
        self.dialect = _known(getattr(agent, "dialect", None) or dialect or "generic")
        self.model_key, self.cache_dir = model_key, Path(cache_dir).absolute()
        self.task_dir, self.inbox_dir = self.cache_dir / task.key, self.cache_dir / "inbox"
        self.program_dir, self.runs_dir = self.task_dir / "program", self.task_dir / "runs"
        self.bundle_dir, self._distinct = self.program_dir / "bundle", require_distinct_reviewer_and_admitter
        options = {
            "prompt": task.instruction,
            **app._options(),
            "verify": _source(verifier, self.cache_dir),
            "expect": {
                name: json.dumps(value) if isinstance(value, bool) else str(value)
                for name, value in (expect or {}).items()
            },
            "on_screen": _texts(on_screen or ()),
            "policy": os.fspath(policy),
            "cache_dir": os.fspath(self.cache_dir),
            "key_dir": key_dir and os.fspath(key_dir),
            "constants": _texts(constants),
            "allow_origins": _texts(allow_origins),
            "allow_posts": _texts(allow_posts),
        }
        self._native = _native.JitCache(task._json(), json.dumps(options), on_screen is None, app.reset)

    def run(self, /, *, request_id: str | None = None, **params: Any) -> JitResult:
        """Calls the agent only on a miss. One `request_id` saves at most once."""
        self.task.validate(params)
        first = Recording(self, params)
        first._begin(request_id, may_run=True)
        if first.result is not None:
            return self._told(first.result)
        error: BaseException | None = None
        try:
            self._agent().run(first.request, first.computer)
        except BaseException as raised:
            error = raised
        result = _result(first.computer.session.finish(error))
        if error is not None and not isinstance(error, Exception):
            raise error
        return result

    def recording(self, /, **params: Any) -> Recording:
        """For a loop of your own: `with jit.recording(note="x") as first: first.computer.execute(...)`."""
        self.task.validate(params)
        return Recording(self, params)

    @property
    def admitted(self) -> bool:
        try:
            return self.state() is BundleState.ADMITTED
        except AdmissionError:
            return False

    def state(self) -> BundleState | None:
        state = json.loads(self._native.state())
        return None if state is None else BundleState(state)

    def status(self) -> Json:
        return dict(json.loads(self._native.status()))

    def candidate(self) -> Json | None:
        return self.status() if self.bundle_dir.exists() else None

    def confirm_params(
        self,
        *,
        principal_id: str | Principal,
        accept_params: Sequence[str],
        confirm: object = None,
        idempotency_key: str | None = None,
    ) -> Json:
        _require(confirm)
        if idempotency_key is not None:
            raise NotImplementedError("`idempotency_key` is not supported; give each run a `request_id`")
        return dict(json.loads(self._native.confirm_params(_who(principal_id), _texts(accept_params))))

    def review(self, *, principal_id: str, reviewed_steps: Sequence[str], confirm: object = None) -> Json:
        _require(confirm)
        return dict(json.loads(self._native.review(principal_id, _texts(reviewed_steps))))

    def canary(self, /, *, principal_id: str | Principal, **params: Any) -> JitResult:
        """Runs the draft once, which is a real save."""
        self.task.validate(params)
        return self._told(
            _result(self._native.canary(_who(principal_id), _dumps(params), self.app._version()))
        )

    def admit(self, *, principal_id: str, confirm: object = None) -> Json:
        """By a person at a terminal."""
        _require(confirm)
        return dict(json.loads(self._native.admit((principal_id, None, None), self._distinct)))

    def admit_with_key(self, principal: Principal) -> Json:
        """Its `outcome` is `admitted`, or for an agent outside its policy `needs_person`."""
        if not isinstance(principal, Principal):
            raise AdmissionError("this takes a Principal, from principal_from_key")
        return dict(json.loads(self._native.admit(_who(principal), self._distinct)))

    def reject(self, *, principal_id: str | Principal, reason: str = "") -> Path:
        """Sets the program aside, so that the next run calls the agent. Returns its new folder."""
        return Path(json.loads(self._native.reject(_who(principal_id), reason)))

    def _agent(self) -> ComputerUseAgent:
        if self.agent is None:
            raise ValueError("this task has no program and no agent; give one, or use recording()")
        return self.agent

    def _before_a_miss(self, needs_an_agent: bool) -> None:
        if needs_an_agent and getattr(self._agent(), "requires_model_key", False) and self.model_key is None:
            raise MissingModelKey("this agent needs `model_key`, from load_customer_model_key")
        print(RECORDING_WARNING, file=sys.stderr)
        if self.on_warning is not None:
            self.on_warning(RECORDING_WARNING)

    def _told(self, result: JitResult) -> JitResult:
        if self.on_halt is not None and result.cache in ("hit", "canary") and not result.verified:
            self.on_halt(result)
        return result


def compile_agent(agent: ComputerUseAgent | None = None, **keywords: Any) -> CompiledAgent:
    """Wraps `agent`, so that it does a task once and a program does it from then on. See `CompiledAgent`."""
    return CompiledAgent(agent, **keywords)
