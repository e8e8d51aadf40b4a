"""The sandbox's five cases, on the real engine and simulated."""

import json
import sys

from support.agent import CONFLICT, DONE, NOT_CONFIRMED, UNREACHABLE, WRONG_RECORD, Agent, told

NAME = "add_triage_note"
NOTE = "Zoë's <b>note</b>"
CASES = {
    "timeout_after_save": NOT_CONFIRMED,
    "false_saved_banner": NOT_CONFIRMED,
    "duplicate_record": WRONG_RECORD,
    "app_offline": UNREACHABLE,
    "normal": DONE,
}


def run_all(agent):
    calls = {
        case: agent.start_run(f"req-{case}", {"note": NOTE, "sandbox_case": case}, NAME) for case in CASES
    }
    results = {case: call.result() for case, call in calls.items()}
    assert {case: told(result) for case, result in results.items()} == CASES
    return results


def test_each_case_runs_for_real_and_disturbs_no_other(user):
    with Agent(user, "--parallel", "2") as agent:
        assert set(agent.tools) == {"list_workflows", "run_workflow", "get_run"}
        cases = agent.call("list_workflows")["sandbox"]["cases"]
        assert {one["case"]: one["outcome"] for one in cases} == {
            case: codes[0] for case, codes in CASES.items()
        }
        results = run_all(agent)
        assert [result["sandbox"] for result in results.values()] == [
            {"case": c, "engine": "flow"} for c in CASES
        ]
        assert results["normal"]["proof"] == "local"
        assert agent.run("req-normal", {"note": NOTE}, NAME) == results["normal"] | {"replayed": True}
        assert told(agent.run("req-normal", {"note": "other"}, NAME)) == CONFLICT
        assert told(agent.run("req-after", {"note": NOTE}, NAME)) == DONE

    def found_in_the_store(case):
        report = user.home / ".openadapt/agent-sandbox" / results[case]["run_id"] / "report.json"
        return json.loads(report.read_text())["record_check"]

    assert NOTE in [
        field["observed"] for one in found_in_the_store("normal")["effects"] for field in one["fields"]
    ]
    assert found_in_the_store("false_saved_banner")["verdict"] == "refuted"
    assert found_in_the_store("timeout_after_save")["unreadable"]


def test_a_browser_that_cannot_start_is_a_failure(new_user):
    with new_user(OPENADAPT_FLOW_BROWSER="/bin/false") as user, Agent(user) as agent:
        result = agent.run("req-normal", {"note": NOTE}, NAME)
    assert (told(result), result["proof"]) == (("did_not_run", "platform_error", True, "no"), "none")


def test_simulated_results_say_so_and_python_starts_the_same_server(new_user):
    command = [sys.executable, "-X", "importtime", "-m", "openadapt_flow.agent", "serve"]
    with (
        new_user(OPENADAPT_FLOW_BROWSER="/bin/false") as user,
        Agent(user, "--sandbox-engine", "simulated", command=command) as agent,
    ):
        results = run_all(agent)
    assert results["normal"]["proof"] == "simulated"
    for result in results.values():
        assert result["sandbox"]["engine"] == "simulated"
        assert "simulated" in result["what_happened"]
    assert "pydantic" not in agent.log()
