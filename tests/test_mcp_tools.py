"""What `serve` offers in each mode, what it refuses, and what it keeps to itself."""

import json
import shutil

import pytest
from support.agent import DONE, NOT_CONFIRMED, WORKFLOW, WRONG_RECORD, Agent, told
from support.clinic import CLAIM, SHOWN, row
from support.leaks import files_holding
from support.serving import Operator

ID = "claim-0001"
READS = {
    "list_workflows",
    "get_run",
    "get_workflow",
    "get_run_report",
    "list_needs_attention",
    "get_attention_item",
}


@pytest.fixture
def operator(user, clinic, claim_task):
    return Operator(user, claim_task)


def test_without_a_mode_the_server_only_reads(operator, user, clinic):
    with Agent(user, *operator.folders, "--policy", "permissive") as agent:
        assert set(agent.tools) == READS
        listing = agent.call("list_workflows")
        (workflow,) = listing["workflows"]
        assert (listing["mode"], listing["run_tools_enabled"], workflow["name"]) == (
            "production",
            False,
            WORKFLOW,
        )
        assert workflow["inputs"]["required"] == sorted(CLAIM)
        assert agent.call("get_workflow", workflow=workflow["id"])["certification"]["certified"] is True
        assert agent.call("list_needs_attention")["items"] == []
        assert (
            agent.error("run_workflow", workflow=WORKFLOW, inputs=CLAIM, request_id=ID)["reason"]
            == "runs_disabled"
        )
        agent.error(f"run_{workflow['id']}", **CLAIM)
        agent.error("get_run", run_id="run-unknown")
    assert clinic.is_untouched()
    assert not operator.runs.exists()


def test_by_default_a_save_needs_a_yes_so_nothing_is_saved(operator, clinic):
    with operator.serve(gated=True) as agent:
        assert agent.call("get_approval_mode")["approval_mode"] == "each_item"
        result = agent.run(ID, CLAIM)
        assert told(result) == ("needs_review", "approval_needed", False, "no")
        assert result["technical"]["approval_mode"] == "each_item"
        assert (
            agent.call("get_attention_item", attention_id=result["needs_attention_id"])["status"] == "pending"
        )
        assert agent.run(ID, CLAIM) == result | {"replayed": True}
    assert clinic.is_untouched()
    with operator.serve() as agent:
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_card_narrows_the_inputs_and_bad_ones_do_not_use_up_the_id(operator, clinic):
    rules = {"member": {"pattern": r"^(?!K-0)K-\d+$"}, "note": {"maxLength": 20}, "amount": {"maximum": 100}}
    card = {"name": WORKFLOW, "purpose": "Add a claim.", "inputs": rules}
    (operator.bundle / "openadapt-card.json").write_text(
        json.dumps(card, indent=1), "utf-8-sig", newline="\r\n"
    )
    bad = [
        ({"member": "K-0123", "note": "x" * 21, "amount": 101}, ["amount", "member", "note"]),
        ({"member": 3307, "amount": "many", "Ann Lee": "x"}, ["(unknown)", "amount", "member", "note"]),
    ]
    with operator.serve() as agent:
        assert agent.call("list_workflows")["workflows"][0]["purpose"] == "Add a claim."
        for inputs, named in bad:
            result = agent.run(ID, inputs)
            assert told(result) == ("did_not_run", "invalid_input", True, "no")
            assert [problem["input"] for problem in result["invalid_inputs"]] == named
        call = {"workflow": WORKFLOW, "inputs": CLAIM, "request_id": ID}
        for change in (
            {"request_id": "Ann Lee"},
            {"inputs": "Ann Lee"},
            {"wait_seconds": 601},
            {"Ann Lee": 1},
        ):
            agent.error("run_workflow", **call | change)
        assert agent.error("run_workflow", **call | {"workflow": "Ann Lee"})["reason"] == "unknown_workflow"
        agent.error("Ann Lee")
        assert told(agent.run(ID, CLAIM | {"amount": 19.95})) == DONE
    assert "Ann Lee" not in "".join(agent.heard)
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize(
    "wrong", [{"purpose": "As for 555-010-2345"}, {"colour": "red"}, {"inputs": {"x": {}}}]
)
def test_a_faulty_card_is_left_out_and_the_operator_told(operator, wrong):
    operator.card(name=WORKFLOW, **wrong)
    with operator.serve() as agent:
        (workflow,) = agent.call("list_workflows")["workflows"]
    assert workflow["name"] == workflow["id"]
    assert "openadapt-card.json" in agent.log()
    assert "555" not in workflow["purpose"]


def test_bundles_that_are_broken_replaced_or_changed_do_not_run(operator, clinic):
    shutil.copytree(operator.bundle, operator.bundles / "claim.previous-1")
    (operator.bundles / "torn").mkdir()
    (operator.bundles / "torn" / "workflow.json").write_text("{")
    with operator.serve() as agent:
        good, torn = agent.call("list_workflows")["workflows"]
        assert (good["available"], torn["available"]) == (True, False)
        assert told(agent.run(ID, {}, torn["name"])) == ("did_not_run", "workflow_unavailable", True, "no")
        program = operator.bundle / "workflow.json"
        kept = program.read_text()
        program.write_text(kept.replace('"task"', '"other"'))
        changed = agent.run(ID, CLAIM)
        assert told(changed) == ("did_not_run", "not_ready_to_run", True, "no")
        assert changed["failed_checks"] == ["workflow_unloadable"]
        assert "changed after compile" in (operator.runs / changed["run_id"] / "refusal.txt").read_text()
        program.write_text(kept)
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_the_older_tools_tell_the_same_story_and_nothing_protected_leaves(operator, user, clinic):
    with operator.serve() as agent:
        (workflow,) = agent.call("list_workflows")["workflows"]
        older = agent.call(f"run_{workflow['id']}", **CLAIM)
        assert (older["status"], older["success"], told(older)) == ("success", True, DONE)
        assert older["summary"]["steps_ok"] == older["summary"]["steps_total"] == workflow["step_count"]
        clinic.set_fault("twin-rows")
        twins = agent.run(ID, CLAIM)
        clinic.set_fault("drop-note")
        dropped = agent.run("claim-0002", CLAIM)
        assert (told(twins), told(dropped)) == (WRONG_RECORD, NOT_CONFIRMED)
        queue = agent.call("list_needs_attention")
        assert {item["id"] for item in queue["items"]} == {
            one["needs_attention_id"] for one in (twins, dropped)
        }
        for result in (twins, dropped):
            report = agent.call("get_run_report", run_id=result["run_id"])
            assert (report["status"], report["success"], told(report)) == ("halt", False, told(result))
            agent.call("get_attention_item", attention_id=result["needs_attention_id"])
        agent.call("get_workflow", workflow=workflow["id"])
        agent.error("get_run_report", run_id="../claim")
    assert clinic.new_claims() == [row(CLAIM), row(CLAIM | {"note": ""})]
    everything = "".join(agent.heard) + repr(agent.tools) + agent.log()
    ((name,),) = clinic.sql("SELECT name FROM patients WHERE number = ?", CLAIM["member"])
    for private in (*CLAIM.values(), *SHOWN.values(), name, str(user.root), clinic.url):
        assert private not in everything
    for folder in ("runs", "requests"):
        assert files_holding(CLAIM["note"], operator.runs / "openadapt-agent" / folder) == []

    with operator.serve("--allow-protected-export") as agent:
        assert agent.call("get_run", run_id=twins["run_id"])["protected"]["report"]["params"] == CLAIM
        assert agent.call("list_workflows")["workflows"][0]["protected"]["recorded_params"] == SHOWN


def test_the_references_flags_for_each_run_are_honoured(operator, clinic, relay):
    flags = ("--extra-run-arg=--allow-unencrypted", "--extra-run-arg=--profile", "--extra-run-arg=demo")
    hold = relay.hold("GET /")
    hold.release()
    with operator.serve(
        *flags, "--allow-synthetic-recorded-defaults", "--allow-url-override", "--no-ledger"
    ) as agent:
        (workflow,) = agent.call("list_workflows")["workflows"]
        result = agent.call(f"run_{workflow['id']}", member=CLAIM["member"], url=relay.url)
    assert told(result) == ("not_sure_if_saved", "not_checked", False, "unknown")
    assert hold.reached.is_set()
    assert clinic.new_claims() == [row(SHOWN | {"member": CLAIM["member"]})]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--mode attended", "--bundles"),
        ("--authoring", "--authoring needs --url"),
        ("--teach verify.yaml", "--teach is not supported"),
        ("--flow-cli other", "--flow-cli is not supported"),
        ("--approval-mode problems_only", "sandbox"),
        ("--bundles . --delegate-approvals agent:b", "--mode production"),
        ("--bundles . --mode production --delegate-approvals a,b", "--delegate-approvals"),
        ("--bundles . --mode production --delegate-approvals a --started-by b", "--started-by"),
        ("--bundles . --extra-run-arg=--fly", "--fly"),
        ("--mode production", "--bundles"),
        ("--tutorial --bundles .", "--bundles"),
        ("--url http://127.0.0.1/", "--bundles"),
        ("--bundles missing", "missing"),
        ("--bundles . --policy missing", "missing"),
        ("--guard verify.yaml", "--guard-tasks"),
        ("--timeout nan", "--timeout"),
    ],
)
def test_a_start_that_cannot_work_is_refused_by_name(user, flags, named):
    done = user.call("serve", *flags.split())
    assert (done.code, done.stdout) == (2, "")
    assert named in done.stderr
    assert list(user.home.iterdir()) == []


def test_the_help_names_the_flags(user):
    assert "--approval-mode" in user.succeeds("serve", "--help")
