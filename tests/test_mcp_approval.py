"""A save through `serve` waits for a signed yes, from a person or from an agent under their grant."""

import pytest
from support import guarding
from support.agent import DONE, NOT_APPROVED, REJECTED, WAITING, Person, decision, told
from support.approving import Signer
from support.clinic import CLAIM, row
from support.serving import Operator

ID = "claim-0001"
OTHER = CLAIM | {"amount": "7.25"}


@pytest.fixture
def operator(user, clinic, claim_task):
    return Operator(user, claim_task)


def appoint(operator, monkeypatch):
    guarding.move_in(operator.user, monkeypatch)
    people = guarding.Approvers(operator.user, monkeypatch)
    with (operator.bundle / "deploy.yaml").open("a") as deploy:
        deploy.write(f"\napprovers: {{root_public_key: '{operator.user.env['OPENADAPT_APPROVER_ROOT']}'}}\n")
    return people


@pytest.fixture
def people(operator, monkeypatch):
    return appoint(operator, monkeypatch)


def waiting(agent, request_id=ID, claim=CLAIM):
    return agent.until_it_waits(agent.run(request_id, claim, wait=0))


def test_a_waiting_run_holds_up_no_other_and_follows_the_answer(operator, clinic, people):
    with operator.serve("--parallel", "1", gated=True) as agent:
        first, second = waiting(agent), waiting(agent, "claim-0002", OTHER)
        assert told(first) == WAITING
        assert agent.run(ID, CLAIM, wait=0) == first | {"replayed": True}
        assert clinic.is_untouched()
        assert people.answer(operator.runs / second["run_id"], "decline", "--reason", "wrong_values")["ok"]
        assert people.answer(operator.runs / first["run_id"])["ok"]
        assert (told(agent.follow(first)), told(agent.follow(second))) == (DONE, REJECTED)
    assert not any(value in "".join(agent.heard) + agent.log() for value in CLAIM.values())
    with operator.serve() as ungated:
        assert told(ungated.run("claim-0002", OTHER)) == REJECTED
    assert clinic.new_claims() == [row(CLAIM)]
    assert operator.user.live_processes() == []


def test_a_lapsed_request_pauses_and_continue_asks_again(operator, clinic, people):
    with operator.serve("--approval-wait", "0.1", gated=True) as agent:
        result = agent.run(ID, CLAIM)
        assert told(result) == NOT_APPROVED
        assert agent.run(ID, CLAIM) == result | {"replayed": True}
    with operator.serve("--approval-wait", "900", gated=True, mode="attended", person=Person()) as agent:
        continued = agent.start("continue_attention", **decision("continue", agent.item(result)))
        agent.until_it_waits(result)
        assert clinic.is_untouched()
        assert people.answer(operator.runs / result["run_id"])["ok"]
        assert told(agent.follow(result)) == DONE
        assert continued.result()["success"] is True
    assert clinic.new_claims() == [row(CLAIM)]


def test_with_nobody_to_ask_it_says_so_and_asks_once_there_is_somebody(operator, clinic, monkeypatch):
    with operator.serve(gated=True) as agent:
        assert "approver setup" in agent.log()
        assert told(agent.run(ID, CLAIM)) == NOT_APPROVED
        appoint(operator, monkeypatch)
        cut_short = waiting(agent)
    with operator.serve(gated=True) as agent:
        assert told(agent.follow(cut_short)) == ("did_not_run", "canceled", True, "no")
    assert clinic.is_untouched()


def test_where_nothing_is_pinned_the_operator_names_the_root(operator, clinic, monkeypatch):
    guarding.move_in(operator.user, monkeypatch)
    people = guarding.Approvers(operator.user, monkeypatch)
    root = operator.user.env.pop("OPENADAPT_APPROVER_ROOT")
    flags = ("--approver-root", root, "--key-dir", "~/.openadapt/jit")
    with operator.serve(*flags, gated=True) as agent:
        assert "pin it with" in agent.log()
        result = waiting(agent)
        assert people.answer(operator.runs / result["run_id"])["ok"]
        assert told(agent.follow(result)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_problems_only_asks_about_a_repeat_and_not_about_the_first(operator, clinic, people):
    with operator.serve("--approval-mode", "problems_only", gated=True) as agent:
        result = agent.run(ID, CLAIM)
        assert (told(result), result["technical"]["approval_mode"]) == (DONE, "problems_only")
        waiting(agent, "claim-0002")
    assert clinic.new_claims() == [row(CLAIM)]


def test_an_agent_answers_under_a_grant_but_never_its_own_run(operator, clinic, people):
    granted = ("--approver-policy", Signer(operator.user).grant(delegates=["agent:clerk", "agent:checker"]))

    def serve(name):
        return operator.serve(*granted, *(("--delegate-approvals", name) if name else ()), gated=True)

    def answer(agent, result):
        (request,) = agent.call("list_approval_requests", run_id=result["run_id"])["requests"]
        ids = {"run_id": result["run_id"]} | {
            name: request[name] for name in ("request_id", "request_sha256")
        }
        agent.error("answer_approval_request", **ids, decision="decline")
        return agent.call("answer_approval_request", **ids, decision="approve")

    with serve("agent:clerk") as clerk, serve("agent:checker") as checker:
        assert checker.call("get_approval_mode")["delegate_id"] == "agent:checker"
        result = waiting(clerk)
        assert "self_approval" in answer(clerk, result)["code"]
        with serve("agent:stranger") as stranger:
            assert answer(stranger, result)["code"] == "delegate_not_in_grant"
        with serve(None) as unnamed:
            assert "answer_approval_request" not in unnamed.tools
            assert (
                answer(checker, waiting(unnamed, "claim-0002", OTHER))["code"] == "self_approval_unprovable"
            )
        assert clinic.is_untouched()
        assert answer(checker, result)["ok"]
        assert told(clerk.follow(result)) == DONE
        checker.error("list_approval_requests", run_id="run-unknown")
    assert clinic.new_claims() == [row(CLAIM)]
    assert not any(value in "".join(checker.heard) for value in (*CLAIM.values(), str(operator.runs)))
