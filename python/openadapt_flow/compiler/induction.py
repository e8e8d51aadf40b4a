"""`induce_program`, which hands several recordings to the Rust code."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .. import _native
from ..ir import Workflow


@dataclass(frozen=True)
class Uncertainty:
    kind: str
    detail: str
    record_next: str


@dataclass(frozen=True)
class InductionResult:
    """`workflow` is `None` while there are `uncertainties`. Its `save` writes the bundle."""

    n_traces: int
    workflow: Workflow | None
    uncertainties: list[Uncertainty]

    @property
    def certified(self) -> bool:
        return self.workflow is not None


def induce_program(traces: Iterable[Path | str], *, name: str = "induced-program") -> InductionResult:
    """`traces` are the folders of recordings. A compiled workflow lacks the screens that this needs."""
    recordings, bundle = [Path(trace) for trace in traces], _scratch()
    doubts = json.loads(_native.induce(recordings, bundle, name))
    uncertainties = [Uncertainty(it["code"], it["reason"], it["record_next"]) for it in doubts]
    return InductionResult(len(recordings), None if doubts else Workflow.load(bundle), uncertainties)


def _scratch() -> Path:
    """A place for a bundle. It lasts as long as the process, since `save` takes `deploy.yaml` from there."""
    folder = tempfile.mkdtemp(prefix="openadapt-flow-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, "bundle")
