"""Runs a bundle for each row of a list. To run the list again enters only what is left."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from . import _cells, _native
from ._bridge import Bridge, in_thread
from .api import ApprovalMode, Proposal

__all__ = ["ListResult", "Row", "run_worklist"]


class Row(BaseModel):
    number: int
    values: dict[str, str]
    request_id: str
    #: entered, entered_before, already_there, uncertain, stopped, passed_over, conflict, identical or left.
    status: str
    outcome: str | None
    detail: str
    run_dir: Path | None


class ListResult(BaseModel):
    #: Every row is in the app.
    success: bool
    summary: str
    rows: list[Row]


def run_worklist(
    bundle: Path | str,
    worklist: Path | str | None = None,
    *,
    key: Sequence[str] | str = (),
    columns: Mapping[str, str] | None = None,
    params: Mapping[str, object] | None = None,
    request_id: str | None = None,
    workers: int = 1,
    keep_going: bool = False,
    same_task: bool = False,
    allow_identical: bool = False,
    approve: Callable[[Proposal], bool] | None = None,
    approval_mode: ApprovalMode | None = None,
    url: str | None = None,
    config: Path | str | None = None,
    run_dir: Path | str | None = None,
    results: Path | str | None = None,
    date_format: str | None = None,
    decimal_mark: str | None = None,
    as_written: Sequence[str] | str = (),
    footer_rows: int | None = None,
    hidden_rows: bool | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> ListResult:
    """As `run --worklist`; `columns` is its `--map`. A list that cannot be run raises `ValueError`.

    `approve` is asked about one save at a time, on this thread. If it raises, the list is cancelled.
    """
    options = dict(locals())
    failures: list[Exception] = []
    with closing(Bridge()) as bridge:

        def ask(*question: Any) -> bool:
            try:
                return approve is not None and approve(Proposal(*question)) is True
            except Exception as error:
                failures.append(error)
                bridge.canceled.set()
                return False

        options |= {
            "key": [key] if isinstance(key, str) else list(key),
            "as_written": [as_written] if isinstance(as_written, str) else list(as_written),
            "columns": dict(columns or {}),
            "params": _cells.texts(params),
            "approve": approve and bridge.at_home(ask),
            "approval_mode": approval_mode or (approve and "each_item"),
            "warn": bridge.at_home(lambda text: warnings.warn(text, stacklevel=1)),
            "canceled": bridge.canceled.is_set,
        }
        result = bridge.wait(in_thread(lambda: _native.run_worklist(options, options)))
    if failures:
        raise failures[0]
    return ListResult.model_validate_json(result)
