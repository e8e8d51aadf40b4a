"""Proposing a repair, and finding the one in use. People move it on with `openadapt-flow repair`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _native
from .._model import Model

__all__ = ["ActivePointer", "Proposal", "RepairCandidate", "RepairLifecycleError", "RepairStore"]


class RepairLifecycleError(ValueError):
    """The store refused, and is as it was."""


@dataclass(frozen=True)
class Proposal:
    """A bundle folder that is to take the place of `prior`."""

    proposed: Path | str
    prior: Path | str | None = None
    source: str = "manual"
    #: Folders of runs that stopped or healed, and of recordings.
    evidence: Sequence[Path | str] = ()
    note: str = ""


class RepairCandidate(Model):
    candidate_id: str
    state: str
    source: str
    workflow_name: str
    prior_content_digest: str
    proposed_content_digest: str
    binding_changes: list[dict[str, Any]]
    contract_weakenings: list[dict[str, Any]]
    history: list[dict[str, Any]]
    rejection_reason: str | None = None


class ActivePointer(Model):
    workflow_name: str
    candidate_id: str
    active_digest: str
    active_bundle: str
    prior_digest: str | None = None
    prior_bundle: str | None = None
    mode: str
    activated_at: str
    note: str = ""


class RepairStore:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)

    def add_candidate(self, candidate: Proposal) -> RepairCandidate:
        """Registers it. The same two bundles give the same candidate again."""
        with _refusals():
            return RepairCandidate.model_validate_json(_native.repair_register(self.root, candidate))

    def list_candidates(self) -> list[RepairCandidate]:
        with _refusals():
            return [RepairCandidate(**one) for one in json.loads(_native.repair_candidates(self.root))]

    def load_candidate(self, candidate_id: str) -> RepairCandidate:
        for one in self.list_candidates():
            if one.candidate_id == candidate_id:
                return one
        raise RepairLifecycleError(f"{self.root} has no candidate {candidate_id!r}")

    def active_pointer(self) -> ActivePointer | None:
        """None until a repair has been put in use."""
        with _refusals():
            pointer = json.loads(_native.repair_pointer(self.root))
        return ActivePointer(**pointer) if pointer else None

    def bundle_path(self, content_digest: str) -> Path:
        """The store's copy of that bundle. If there is none, the path does not exist."""
        with _refusals():
            return _native.repair_bundle_path(self.root, content_digest) or self.root / "bundles" / "unknown"


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ValueError as why:
        raise RepairLifecycleError(str(why)) from None
