"""The unmodified openadapt-agent from PyPI on our engine, driven by the official MCP client."""

import itertools
import json
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from support.clinic import CLAIM, row

CASES = {
    "normal": ("done", "saved_and_checked"),
    "duplicate_record": ("needs_review", "record_not_confirmed"),
    "false_saved_banner": ("not_sure_if_saved", "save_not_confirmed"),
    "timeout_after_save": ("not_sure_if_saved", "save_not_confirmed"),
    "app_offline": ("did_not_run", "app_unreachable"),
}
UNGATED = ("--approval-mode", "not_gated")
# The amount is stored as a number, so the tool's schema asks for one.
INPUTS = {**CLAIM, "amount": float(CLAIM["amount"])}


class Served:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client
        self.ids = (f"request-{number}" for number in itertools.count())

    def call(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result
        return json.loads(result.content[0].text)

    def run(self, inputs, request_id=None):
        (workflow,) = self.call("list_workflows")["workflows"]
        request_id = request_id or next(self.ids)
        return self.call(
            "run_workflow", workflow=workflow["name"], inputs=inputs, request_id=request_id, wait_seconds=300
        )


@contextmanager
def serving(programs, user, *flags):
    server = StdioServerParameters(
        command=str(programs / "openadapt-agent"),
        args=["serve", *map(str, flags)],
        env={name: value for name, value in user.env.items() if name != "PYTHONPATH"},
        cwd=user.cwd,
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, read_timeout_seconds=360)) as client,
    ):
        yield Served(portal, client)


def in_production(programs, user, task, *flags):
    return serving(
        programs, user, "--mode", "production", "--bundles", task.bundle, "--runs-dir", "runs", *flags
    )


def ending(result):
    return result["outcome"], result["reason"]


@pytest.fixture
def production(agent, user, claim_task, clinic):
    with in_production(agent, user, claim_task, *UNGATED) as served:
        yield served


def test_the_sandbox_cases_run_on_our_engine_in_any_order(agent, user):
    def check(served, case):
        # One note for all, so that each case meets the earlier ones' unsettled saves.
        result = served.run({"note": "Knee is less swollen", "sandbox_case": case})
        assert ending(result) == CASES[case], (case, result)
        assert result["sandbox"] == {"case": case, "engine": "flow"}
        assert result["proof"] == ("local" if case == "normal" else "none")

    with serving(agent, user) as served:
        for case in CASES:
            check(served, case)
        for case in ("normal", "timeout_after_save", "duplicate_record"):
            check(served, case)
    # The second server finds the first one's bundle, and serves the app on another port.
    with serving(agent, user) as served:
        served.ids = (f"again-{number}" for number in itertools.count())
        for case in ("false_saved_banner", "normal"):
            check(served, case)


def test_a_new_bundle_is_done_in_production_and_saved_once(production, clinic, user):
    first = production.run(INPUTS, "claim-0001")
    assert (*ending(first), first["proof"]) == ("done", "saved_and_checked", "local"), first
    again = production.run(INPUTS, "claim-0001")
    assert (again["replayed"], again["run_id"]) == (True, first["run_id"])
    assert clinic.new_claims() == [row(CLAIM)]
    assert production.call("list_needs_attention")["items"] == []
    assert production.call("get_run_report", run_id=first["run_id"])["success"] is True
    # The client would fall back to claim files if our ledger class failed.
    assert not (user.cwd / "runs/openadapt-agent/claims").exists()


def test_a_look_alike_needs_review_and_shows_no_value(production, clinic):
    clinic.set_fault("only-look-alike")
    result = production.run(INPUTS)
    assert ending(result) == ("needs_review", "record_not_confirmed"), result
    assert clinic.is_untouched()
    item = production.call("get_attention_item", attention_id=result["needs_attention_id"])
    assert "identity" in json.dumps(item)
    said = json.dumps([result, item, production.call("list_needs_attention")])
    assert not any(value in said for value in (CLAIM["member"], CLAIM["note"], "runs/"))


def test_an_app_that_is_down_can_be_tried_again(production, clinic):
    clinic.stop()
    try:
        down = production.run(INPUTS, "claim-0002")
    finally:
        clinic.start()
    assert (down["outcome"], down["safe_to_retry"], down["next_step"]) == ("did_not_run", True, "retry"), down
    assert production.run(INPUTS, "claim-0002")["outcome"] == "done"
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_lost_save_is_entered_again_only_under_a_new_id(production, clinic):
    clinic.set_fault("drop-write")
    assert ending(production.run(INPUTS, "claim-0003")) == ("not_sure_if_saved", "save_not_confirmed")
    clinic.set_fault("none")
    assert production.run(INPUTS, "claim-0003")["outcome"] == "not_sure_if_saved"
    assert clinic.new_claims() == []
    assert production.run(INPUTS, "claim-0004")["outcome"] == "done"
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize(
    ("flags", "check"),
    [
        ((), "approval_missing"),
        ((*UNGATED, "--policy", "strict.yaml"), "not_certified"),
        ((*UNGATED, "--config", "no-source.yaml"), "record_check_missing"),
    ],
)
def test_a_refusal_reaches_the_caller_by_name(agent, user, claim_task, clinic, flags, check):
    (user.cwd / "strict.yaml").write_text("require_system_effects_for: [click]")
    (user.cwd / "no-source.yaml").write_text(f"backend: {{url: '{clinic.url}'}}")
    with in_production(agent, user, claim_task, *flags) as served:
        result = served.run(INPUTS)
    assert (*ending(result), result["failed_checks"]) == ("did_not_run", "not_ready_to_run", [check])
    assert clinic.is_untouched()


def test_a_request_that_the_reference_reserved_is_still_taken(user, reference_python, tmp_path):
    from openadapt_flow.transaction import DuplicateActuation, IdempotencyLedger

    path = tmp_path / "ledger.sqlite"
    script = (
        "import sys; from openadapt_flow.transaction import IdempotencyLedger as L\n"
        "ledger = L(sys.argv[1], namespace='n'); ledger.reserve('k', run_id='theirs')\n"
        "ledger.record_outcome('k', 'VERIFIED', run_id='theirs')"
    )
    user.command = [reference_python]
    user.succeeds("-I", "-c", script, path)
    ours = IdempotencyLedger(path, namespace="n")
    with pytest.raises(DuplicateActuation):
        ours.reserve("k", run_id="ours")
    assert (ours.lookup("k")["run_id"], ours.lookup("k")["outcome"]) == ("theirs", "VERIFIED")


def test_the_alias_release_starts_and_serves(beside_our_wheel, user, claim_task, clinic):
    alias = beside_our_wheel("openadapt-agent==2.2.1")
    with in_production(alias, user, claim_task, *UNGATED) as served:
        assert served.run(INPUTS)["outcome"] == "done"
    assert clinic.new_claims() == [row(CLAIM)]
