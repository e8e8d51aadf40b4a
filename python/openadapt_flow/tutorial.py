"""Record, compile, certify and run one task on the built-in triage app."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import _cells, _native
from .ir import RunReport, Workflow
from .policy import CertifyReport, evaluate_policy, load_policy

__all__ = [
    "TUTORIAL_BREAK_ENTRY_QUERY",
    "TUTORIAL_ENTRY_QUERY",
    "TUTORIAL_NOTE",
    "TUTORIAL_POLICY",
    "TUTORIAL_WORKFLOW_NAME",
    "BreakItResult",
    "TutorialError",
    "TutorialResult",
    "certify_tutorial",
    "record_tutorial",
    "run_tutorial",
    "run_tutorial_workflow",
]

_NAMES = _native.triage_names()
TUTORIAL_WORKFLOW_NAME = _NAMES["workflow"]
TUTORIAL_NOTE = _NAMES["note"]
TUTORIAL_POLICY = _NAMES["policy"]
TUTORIAL_ENTRY_QUERY = _NAMES["entry_query"]
TUTORIAL_BREAK_ENTRY_QUERY = _NAMES["false_banner_query"]


class TutorialError(RuntimeError):
    """A stage of the tutorial failed."""


@dataclass
class BreakItResult:
    """The run on an app that says "saved" and stores nothing."""

    run_dir: Path
    report_path: Path
    execution_outcome: str | None
    transaction_outcome: str | None
    halt_reason: str
    system_of_record_records: int


@dataclass
class TutorialResult:
    recording_dir: Path
    bundle_dir: Path
    run_dir: Path
    execution_outcome: str | None
    transaction_outcome: str | None
    execution_profile: str | None
    model_calls: int
    bundle_digest: str | None
    system_of_record_records: int
    break_it: BreakItResult | None = None


def record_tutorial(base_url: str, recording_dir: Path | str, *, headed: bool = False) -> Path:
    """Records the task on the triage app at `base_url`, and what it changed in the app's store."""
    _native.triage_record(base_url, recording_dir, headed, None)
    return Path(recording_dir)


def certify_tutorial(workflow: Workflow) -> CertifyReport:
    report = evaluate_policy(workflow, load_policy(TUTORIAL_POLICY))
    if not report.passed:
        raise TutorialError(report.render())
    return report


def run_tutorial_workflow(
    *,
    base_url: str,
    workflow: Workflow,
    bundle_dir: Path | str,
    run_dir: Path | str,
    headed: bool = False,
    entry_query: str | None = None,
    params: dict[str, str] | None = None,
) -> RunReport:
    """Runs the bundle, which `workflow` was loaded from, under the standard profile with no approval."""
    bundle = (bundle_dir, workflow.manifest.content_digest if workflow.manifest else "")
    values = {**workflow.params, **_cells.texts(params)}
    query = TUTORIAL_ENTRY_QUERY if entry_query is None else entry_query
    return RunReport.model_validate_json(_native.triage_run(base_url, query, bundle, run_dir, values, headed))


def run_tutorial(
    work_dir: Path | str,
    *,
    headed: bool = False,
    name: str = TUTORIAL_WORKFLOW_NAME,
    emit_receipt: bool = True,
    echo: Callable[[str], None] | None = None,
    break_it: bool = False,
) -> TutorialResult:
    """What `openadapt-flow tutorial` does. `echo` gets each run's summary; no receipt is written."""
    runs = [
        (Path(folder), RunReport.model_validate_json(report), records)
        for folder, report, records in _native.triage_tutorial(work_dir, name, headed, break_it)
    ]
    folder, report, records = runs[0]
    result = TutorialResult(
        recording_dir=Path(work_dir, "recording"),
        bundle_dir=Path(work_dir, "bundle"),
        run_dir=folder,
        execution_outcome=report.execution_outcome,
        transaction_outcome=report.transaction_outcome,
        execution_profile=report.execution_profile,
        model_calls=report.model_calls,
        bundle_digest=report.bundle_content_digest,
        system_of_record_records=records,
    )
    for folder, report, records in runs[1:]:
        result.break_it = BreakItResult(
            run_dir=folder,
            report_path=folder / "report.json",
            execution_outcome=report.execution_outcome,
            transaction_outcome=report.transaction_outcome,
            halt_reason=report.summary,
            system_of_record_records=records,
        )
    for _, report, _ in runs:
        if echo:
            echo(f"{report.transaction_outcome}: {report.summary}")
    return result
