"""Our checks around someone else's write: `begin`, `commit`, the caller writes, `confirm`.

`openadapt_flow.guarded_save` does all of it as a context manager. See docs/guard.md.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, field
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _native

if TYPE_CHECKING:
    from ._guarded_save import NotVerified, guarded_save
    from .verify_run import VerifyConfig

__all__ = [
    "GUARD_TASK_SCHEMA",
    "CommitResult",
    "Guard",
    "GuardRefused",
    "GuardResult",
    "GuardTask",
    "GuardVerdict",
    "GuardedSave",
    "NotVerified",
    "Proposal",
    "check_identity",
    "guarded_save",
    "load_task",
]

GUARD_TASK_SCHEMA = "openadapt.guard-task/v1"
GUARD_RECORD_SCHEMA = "openadapt.guarded-save/v1"
APPROVAL_MODES = ("each_item", "problems_only", "not_gated")

# Python sees Ctrl-C between two such turns of waiting.
_TURN_S = 0.1


def __getattr__(name: str) -> object:
    # Their module imports this one.
    if name not in ("NotVerified", "guarded_save"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _guarded_save

    return getattr(_guarded_save, name)


def _check_approver(approval: str, approver: object) -> None:
    if approver is not None and approval == "not_gated":
        raise ValueError(
            'with approval="not_gated" the approver is not asked; use "each_item", or no approver'
        )


class GuardVerdict(str, Enum):
    VERIFIED = "VERIFIED"
    REFUTED = "REFUTED"
    RECONCILIATION_REQUIRED = "RECONCILIATION_REQUIRED"


class GuardRefused(Exception):
    """This call gave no leave to write. `code` is for programs, and `message` for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    dump = getattr(value, "model_dump", None)
    return dump(mode="json") if dump else str(value)


@dataclass(frozen=True)
class GuardTask:
    """Which record must be open, and what is to be saved there. One id gives at most one save."""

    task_id: str
    expected_record: Mapping[str, str]
    intended_fields: Mapping[str, Any]
    authorization_ref: str = ""
    provenance: Any | None = None
    documents: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _native.check_guard_task(self._json())

    @property
    def params(self) -> dict[str, Any]:
        return {**self.expected_record, **self.intended_fields}

    @property
    def authorization(self) -> str:
        return self.authorization_ref or self.task_id

    def _given(self) -> tuple[str, _native.Sources | None]:
        if self.provenance is None or not self.documents:
            return self._json(), None
        from .provenance import _sources

        try:
            return self._json(), _sources(self.provenance, self.documents, None)
        except ValueError as error:
            raise GuardRefused("task_invalid", str(error)) from None

    def _json(self) -> str:
        members = {name: value for name, value in vars(self).items() if name != "documents"}
        try:
            return json.dumps(
                {"schema_version": GUARD_TASK_SCHEMA, **members}, default=_plain, allow_nan=False
            )
        except (TypeError, ValueError, RecursionError) as error:
            raise GuardRefused("task_invalid", f"the task cannot be written as JSON: {error}") from None


def load_task(path: str | Path) -> GuardTask:
    """Reads an `openadapt.guard-task/v1` file."""
    task = json.loads(_native.load_guard_task(path))
    provenance = task["provenance"]
    documents: dict[str, Any] = {}
    if provenance is not None:
        from pydantic import ValidationError

        from .provenance import ProvenanceFile, read_sources

        # A note in the caller's own form stays as it is.
        with suppress(ValidationError):
            provenance = ProvenanceFile.model_validate(provenance)
            for source in task["sources"] or []:
                # As in the core, a person checks the values of one that cannot be read.
                with suppress(OSError, ValueError, RuntimeError):
                    documents |= read_sources([source])
    return GuardTask(
        task["task_id"],
        task["expected_record"],
        task["intended_fields"],
        task["authorization_ref"] or "",
        provenance,
        documents,
    )


def check_identity(
    expected_record: Mapping[str, str], screen_text: str | None, *, identity_scope: str | None = None
) -> tuple[Literal["verified", "mismatch", "unreadable"], list[str]]:
    """Whether the text shows each expected value whole, and the names of those that it does not."""
    return _native.check_identity(dict(expected_record), screen_text or "", identity_scope)


@dataclass(frozen=True)
class Proposal:
    """What your own approver is asked."""

    task_id: str
    record: dict[str, str]
    values: dict[str, str]
    notes: list[str]
    #: Why a person should look, even under `problems_only`.
    problems: list[str] = field(default_factory=list)
    #: What the store holds now, for the values that would be replaced.
    replaced: dict[str, str] = field(default_factory=dict)


@dataclass
class CommitResult:
    """Only `status == "go"` allows the write, and only then is this true in an `if`."""

    status: Literal["go", "waiting_for_approval"]
    guard_id: str
    approval_request_id: str | None = None
    approval_request_sha256: str | None = None
    approval_run_dir: str | None = None

    def __bool__(self) -> bool:
        return self.status == "go"

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass
class GuardResult:
    """What the store showed. No result allows another try."""

    verdict: GuardVerdict
    guard_id: str
    task_id: str
    outcome: str | None
    receipt_path: str | None
    receipt: dict[str, Any] | None = None
    reason: str | None = None
    retry_allowed: bool = False

    #: The intended write is there and right, whatever else changed.
    write_is_right = False
    #: What the read-back found. It may quote record values, so `to_dict` leaves it out.
    detail = ""
    #: The guard's `approval` when it made the save.
    approval_mode = ""

    @property
    def what_to_do(self) -> str:
        return _native.guard_next_step(self.verdict.value, self.write_is_right)

    def to_dict(self) -> dict[str, Any]:
        members = {name: value for name, value in asdict(self).items() if name != "receipt"}
        return {**members, "verdict": self.verdict.value, "what_to_do": self.what_to_do}


@dataclass
class GuardedSave:
    """Guards writes to one store. `state_dir` remembers which tasks have been saved, so keep it."""

    verify: VerifyConfig
    state_dir: Path
    approval: Literal["each_item", "problems_only", "not_gated"] = "each_item"
    key_dir: Path | None = None
    approver_root: str | None = None
    config_only: bool = False
    config_head: tuple[int, str] | None = None
    _: KW_ONLY
    #: A regular expression for the part of the screen text that names the open record.
    identity_scope: str | None = None
    #: A ledger to share with other state folders, in place of `state_dir/ledger.db`: a file or a URL.
    ledger: str | Path | None = field(default=None, repr=False)
    #: Asked in place of a signed answer file. Only `True` approves.
    approver: Callable[[Proposal], bool] | None = None
    #: A grant that a person signed, which lets the agents or systems that it names answer.
    approver_policy: str | Path | None = None

    def __post_init__(self) -> None:
        self.state_dir = Path(self.state_dir)
        self.key_dir = None if self.key_dir is None else Path(self.key_dir)
        self._saves()

    @classmethod
    def from_file(cls, verify_yaml: str | Path, state_dir: str | Path, **kwargs: Any) -> GuardedSave:
        from .verify_run import load_verify_config

        return cls(load_verify_config(verify_yaml), Path(state_dir), **kwargs)

    def task_state(self, task_id: str) -> dict[str, Any] | None:
        """The task's file in `state_dir`, or None if no permit stands for it."""
        text = self._saves().task_state(task_id)
        return None if text is None else dict(json.loads(text))

    def begin(
        self, task: GuardTask, *, screen_text: str | None, agent_id: str = "unidentified-agent"
    ) -> Guard:
        """Checks that the task is new, that its record is open, and that the store can be read."""
        return Guard._around(self, task, self._saves().begin(task._given(), screen_text or "", agent_id))

    def resume(self, task: GuardTask) -> Guard:
        """The task's guard after a restart. If it had its permit, it can only `confirm`."""
        return Guard._around(self, task, self._saves().resume(task._given()))

    def reconcile(self, task: GuardTask) -> GuardResult:
        """Reads the store again for a task that is not verified. It never frees the task's id."""
        return _result(self._saves().reconcile(task._given()))

    def settle(self, task_id: str, *, saved: bool, approver_key: str | Path) -> None:
        """Records what a person on the roster found in the app. `saved=False` frees the task's id."""
        self._saves().settle(task_id, saved, approver_key)

    def _saves(self) -> _native.GuardedSave:
        approver = self.approver
        _check_approver(self.approval, approver)
        return _native.GuardedSave(
            self.verify._native,
            os.fspath(self.state_dir),
            self.approval,
            self.key_dir,
            self.approver_root,
            self.config_only,
            self.config_head,
            self.identity_scope,
            self.ledger,
            None if approver is None else lambda *parts: approver(Proposal(*parts)),
            self.approver_policy,
        )


@dataclass
class Guard:
    """One guarded write. Keep it until it is confirmed: that is how others know that its owner lives."""

    owner: GuardedSave
    task: GuardTask
    guard_id: str
    agent_id: str = "unidentified-agent"
    state: str = "new"
    identity: str = "unchecked"
    approval: dict[str, str] | None = None
    source_check: str | None = None
    source_held_fields: list[str] = field(default_factory=list)
    result: GuardResult | None = None
    _handle: _native.Guard | None = field(default=None, repr=False, compare=False)

    @property
    def dir(self) -> Path:
        return self.owner.state_dir / self.guard_id

    def commit(
        self,
        *,
        screenshot_png: bytes | None = None,
        screen_text: str | None = None,
        wait_s: float = 0.0,
        reason: str | None = None,
    ) -> CommitResult:
        """Asks for leave to write. While the status is `waiting_for_approval`, call again."""
        deadline = time.monotonic() + wait_s
        while True:
            answer = self._ask(screen_text, screenshot_png, reason, commit=True)
            left = deadline - time.monotonic()
            if answer or not left > 0:
                return answer
            self._live().wait_for_answer(min(_TURN_S, left))

    def confirm(self) -> GuardResult:
        """Reads the store back. Later calls return the same result."""
        return self._confirm(write_failed=False)

    def _confirm(self, *, write_failed: bool) -> GuardResult:
        if self.result is None:
            self.result = _result(self._live().confirm(write_failed))
            self._refresh()
        return self.result

    def _ask(
        self, text: str | None, screenshot: bytes | None, reason: str | None, *, commit: bool
    ) -> CommitResult:
        try:
            pending = self._live().ask(text, bytes(screenshot or b""), reason, commit)
        finally:
            self._refresh()
        if pending is None:
            return CommitResult("go", self.guard_id)
        return CommitResult("waiting_for_approval", self.guard_id, *pending, str(self.dir))

    @classmethod
    def _around(cls, owner: GuardedSave, task: GuardTask, handle: _native.Guard) -> Guard:
        guard = cls(owner, task, "", handle.agent_id(), _handle=handle)
        guard._refresh()
        return guard

    def _live(self) -> _native.Guard:
        if self._handle is None:
            raise GuardRefused("wrong_state", "a guard comes from GuardedSave.begin or resume")
        return self._handle

    def _refresh(self) -> None:
        view = json.loads(self._live().view())
        for name in ("guard_id", "state", "identity", "approval", "source_check", "source_held_fields"):
            setattr(self, name, view[name])


def _result(text: str) -> GuardResult:
    found = json.loads(text)
    names = ("guard_id", "task_id", "outcome", "receipt_path", "receipt", "reason")
    result = GuardResult(GuardVerdict(found["verdict"]), *(found[name] for name in names))
    result.write_is_right, result.detail = found["write_is_right"], found["detail"]
    result.approval_mode = found["approval_mode"] or ""
    return result
