"""What happened to a record, and a ledger in which a client keeps its own request ids."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from .ir import RunReport

__all__ = ["DuplicateActuation", "IdempotencyLedger", "TransactionOutcome", "classify_transaction_outcome"]


class TransactionOutcome(str, Enum):
    VERIFIED = "VERIFIED"
    HALTED_BEFORE_EFFECT = "HALTED_BEFORE_EFFECT"
    RECONCILIATION_REQUIRED = "RECONCILIATION_REQUIRED"
    FAILED_PLATFORM = "FAILED_PLATFORM"
    CANCELED = "CANCELED"
    REJECTED_POLICY = "REJECTED_POLICY"
    COMPLETED_UNVERIFIED = "COMPLETED_UNVERIFIED"
    # Only the reference's reports have these two.
    ROLLED_BACK = "ROLLED_BACK"
    SAVED_AWAITING_CHECK = "SAVED_AWAITING_CHECK"

    @property
    def is_production_success(self) -> bool:
        return self is TransactionOutcome.VERIFIED

    @property
    def is_platform_fault(self) -> bool:
        return self is TransactionOutcome.FAILED_PLATFORM


def classify_transaction_outcome(report: "RunReport") -> TransactionOutcome:
    """The outcome that the report states. One that states none proves nothing."""
    return TransactionOutcome(report.transaction_outcome or "RECONCILIATION_REQUIRED")


class DuplicateActuation(Exception):
    """The key was already reserved."""


class IdempotencyLedger:
    """Keys that can each be reserved once, across processes. With no `path` they are kept in memory."""

    def __init__(
        self, path: Path | str | None = None, *, namespace: str = "openadapt-flow-runtime/v1"
    ) -> None:
        if not namespace:
            raise ValueError("the ledger's namespace is empty")
        self.path = None if path is None else Path(path)
        self.namespace = namespace
        self._keys = _native.Reservations(path, namespace)

    def reserve(self, key: str, *, run_id: str) -> None:
        if not self._keys.reserve(key, run_id):
            raise DuplicateActuation(f"the key {key!r} is already reserved")

    def lookup(self, key: str) -> dict[str, str | None] | None:
        found = self._keys.lookup(key)
        return None if found is None else dict(zip(("run_id", "reserved_at", "outcome"), found, strict=True))

    def seen(self, key: str) -> bool:
        return self.lookup(key) is not None

    def record_outcome(self, key: str, outcome: TransactionOutcome | str | None, *, run_id: str) -> None:
        """Only the run that reserved the key may give it an outcome, and only one."""
        self._keys.record_outcome(key, None if outcome is None else TransactionOutcome(outcome).value, run_id)

    def close(self) -> None:
        """Nothing is pending: each call is on disk when it returns."""
