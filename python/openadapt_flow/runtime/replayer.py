"""Runs a workflow on the caller's own page."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from .. import _cells, _keywords, _native
from .._bridge import PageBridge, in_thread
from ..ir import RunReport, Workflow
from ..transaction import DuplicateActuation
from .actuators import ApiActuator
from .effects._plugins import source_of

# Ways of finding and waiting that this engine does not use. Without them it can only stop sooner.
HARMLESS = """vision grounder allow_model_grounding api_steps settle_readiness_timeout_s control_overlay
    layout_drift_advisor layout_drift_tolerances readback_pipeline render_scale read_clipboard identity_copy
    deployment_surface"""
REFUSED = {
    **dict.fromkeys(
        """identity_vlm known_ids state_verifier effect_compensator web_form_actuator
        remote_delivery_run_id managed_dispatch_binding production_qualification_guard
        qualification_campaign_guard interstitials qualification_fault_driver
        qualification_environment_observer approval_gate surface_backends attended_draft_by draft_key_dir
        layout_drift secret_env_overrides""".split()  # noqa: SIM905
    ),
    "pixel_verify_enabled": False,
    "governed_continuation": False,
    "delivery_authority_kind": "customer_local",
}


class Replayer:
    """Saves with no approval. With `effect_verifier` it reads the save back, and with
    `governed_authorization` as well the outcome can be `VERIFIED`.

    Every run is durable, waits for a settled page and uses its structure, whatever the keywords say.
    """

    def __init__(
        self,
        backend: Any,
        *,
        effect_verifier: Any = None,
        durable: bool = False,
        poll_interval_s: float = 0.05,
        use_structural: bool = True,
        governed_authorization: Any = None,
        require_settled: bool = False,
        idempotency_ledger: Any = None,
        api_actuator: ApiActuator | None = None,
        checkpoint_key: str | None = None,
        **others: object,
    ) -> None:
        _keywords.check("Replayer", others, harmless=HARMLESS, refused=REFUSED)
        if not isinstance(api_actuator, ApiActuator | None):
            raise TypeError("api_actuator must be an ApiActuator, since the engine itself sends the save")
        self.api_actuator, self._key = api_actuator, checkpoint_key
        self.backend, self.effect_verifier = backend, effect_verifier
        self.governed_authorization, self.idempotency_ledger = governed_authorization, idempotency_ledger

    def run(
        self,
        workflow: Workflow,
        *,
        params: Mapping[str, object] | None = None,
        worklists: Mapping[str, Sequence[Mapping[str, object]]] | None = None,
        bundle_dir: Path | str,
        run_dir: Path | str,
        save_healed_to: Path | str | None = None,
        resume_from: int | None = None,
        run_id: str | None = None,
        idempotency_key: str | None = None,
        execution_target_kind: str | None = None,
        execution_origin: str | None = None,
        execution_entry_url: str | None = None,
        **others: object,
    ) -> RunReport:
        """Runs `workflow` as it is in memory, from the page as it is. A stop or a refusal is a report.

        One `idempotency_key` gives at most one save. Without one, an authorization is good for one save.
        With `worklists`, or a `for-each` workflow, that holds for each row, and the report is the list's.
        """
        kind = None if execution_target_kind == "web" else execution_target_kind
        _keywords.check(
            "Replayer.run",
            {"resume_from": resume_from, "execution_target_kind": kind, **others},
            harmless="surface_override prior_screenshots_may_leave_box prior_model_calls"
            " prior_external_network_calls",
            refused=dict.fromkeys(
                [
                    "resume_from",
                    "resume_program",
                    "execution_target_kind",
                    "execution_target_origin",
                ]
            ),
        )
        if self._key and not _native.is_sealed(bundle_dir):
            raise ValueError(
                "checkpoint_key needs a sealed bundle, whose runs are encrypted; save it with `key`"
            )
        leave = self.governed_authorization
        request_id = getattr(leave, "authorization_id", None) if idempotency_key is None else idempotency_key
        request = {
            "bundle": bundle_dir,
            "params": _cells.texts(params),
            "request_id": request_id,
            "url": self._start_url(execution_origin, execution_entry_url),
            "run_dir": run_dir,
            "key": workflow._key or self._key,
            "policy": None,
            "refusal": None,
            "save_healed_to": save_healed_to,
            "api_actuator": self.api_actuator._settings() if self.api_actuator else None,
        }
        # The engine's own ledger needs no help, but the caller's may hold keys that were used elsewhere.
        ledger = None if idempotency_key is None else self.idempotency_ledger
        run_id = run_id or uuid.uuid4().hex
        if ledger is not None:
            try:
                ledger.reserve(idempotency_key, run_id=run_id)
            except DuplicateActuation:
                request["refusal"] = ("<idempotency>", "the idempotency_ledger has this key already")
        is_a_list = (worklists or workflow.for_each or workflow.data_sources) and request["refusal"] is None
        of_rows = self._run_rows(request, workflow, worklists or {}) if is_a_list else None
        report = RunReport.model_validate_json(of_rows or self._run(request, workflow._json()))
        if ledger is not None and request["refusal"] is None:
            ledger.record_outcome(idempotency_key, report.transaction_outcome, run_id=run_id)
        return report

    def _run_rows(
        self,
        request: dict[str, Any],
        workflow: Workflow,
        worklists: Mapping[str, Sequence[Mapping[str, object]]],
    ) -> str | None:
        program, page, begun = workflow._json(), getattr(self.backend, "page", None), False
        # An authorization names the bundle's digest, and so covers the rows that the bundle holds.
        allowed = getattr(self.governed_authorization, "params", None)
        is_covered = not worklists and allowed == {**workflow.params, **request["params"]}

        def run_row(request_id: str, params: dict[str, str], run_dir: Path) -> None:
            nonlocal begun
            if begun and request["url"] and page is not None and PageBridge.reaches(page):
                page.goto(request["url"])
            begun = True
            own = {"request_id": request_id, "params": request["params"] | params, "run_dir": run_dir}
            self._run(request | own, program, params if is_covered else None)

        rows = {name: [_cells.texts(row) for row in rows] for name, rows in worklists.items()}
        return _native.with_key(request["key"], lambda: _native.replay_rows(request, program, rows, run_row))

    def _run(self, request: dict[str, Any], workflow: str, row: Mapping[str, str] | None = None) -> str:
        leave, authorization = self.governed_authorization, None
        if leave is not None:
            profile = getattr(leave.execution_profile, "value", leave.execution_profile) or "demo"
            authorization = (
                profile,
                leave.bundle_content_digest,
                {**_cells.texts(leave.params), **(row or {})},
            )
        page = getattr(self.backend, "page", None)
        if not PageBridge.reaches(page):
            request["canceled"] = lambda: False
            source = source_of(self.effect_verifier, None)
            return _native.with_key(
                request["key"],
                lambda: _native.replay_workflow(request, workflow, self.backend, source, authorization),
            )
        with closing(PageBridge(page)) as bridge, bridge.leaving_dialogs_open():
            request["canceled"] = bridge.canceled.is_set
            arguments = (
                request,
                workflow,
                bridge.relay,
                source_of(self.effect_verifier, bridge),
                authorization,
            )
            return bridge.wait(
                in_thread(
                    lambda: _native.with_key(request["key"], lambda: _native.replay_workflow(*arguments))
                )
            )

    def _start_url(self, origin: str | None, entry_url: str | None) -> str | None:
        """The page's own address, unless it is blank, as after a run that had to discard it."""
        shown = getattr(getattr(self.backend, "page", self.backend), "url", None)
        if not (isinstance(shown, str) and shown.startswith(("http", "file:"))):
            return entry_url
        if origin and not f"{shown}/".startswith(origin.rstrip("/") + "/"):
            raise ValueError(f"the page is not at the execution_origin {origin}; open the app there first")
        return shown
