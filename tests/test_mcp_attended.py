"""`serve --mode attended`: a person's decision reaches a paused run through the client's form."""

import pytest
from support.agent import (
    DONE,
    FLAGS,
    INTERRUPTED,
    NOT_CONFIRMED,
    REJECTED,
    RUNNING,
    WRONG_RECORD,
    Person,
    decision,
    told,
)
from support.clinic import CLAIM, row
from support.serving import Operator, enter_by_hand

ID = "claim-0001"
TOOLS = {f"{action}_attention" for action in FLAGS}


@pytest.fixture
def operator(user, clinic, claim_task):
    return Operator(user, claim_task)


@pytest.fixture
def person():
    return Person()


def paused(agent, clinic, request_id=ID):
    """A run that stopped for want of its record, which is then there again, and its item."""
    clinic.set_fault("only-look-alike")
    result = agent.run(request_id, CLAIM)
    clinic.set_fault("none")
    assert (told(result), result["mode"]) == (WRONG_RECORD, "attended")
    return result, agent.item(result)


@pytest.mark.parametrize("handshake", ["auto", "legacy"])
def test_continue_saves_once_and_only_after_the_persons_yes(operator, clinic, person, handshake):
    with operator.serve(mode="attended", person=person, handshake=handshake) as agent:
        assert set(agent.tools) >= TOOLS
        result, item = paused(agent, clinic)
        asked = decision("continue", item)
        for wrong in ({"human_completed": False}, {"capability_digest": "sha256:" + "0" * 64}):
            agent.error("continue_attention", **asked | wrong)
        agent.error("continue_attention", **asked | {"attention_id": "0" * 24})
        agent.error("skip_attention", **decision("skip", item))
        assert person.asked == []

        for person.action, person.confirmed in (("decline", True), ("cancel", True), ("accept", False)):
            assert "did not confirm" in agent.error("continue_attention", **asked)["error"]
        assert clinic.is_untouched()

        person.confirmed = True
        decided = agent.decide("continue", item)
        assert (decided["status"], decided["success"]) == ("completed", True)
        assert agent.decide("continue", item) == decided
        assert len(person.asked) == 4
        assert told(agent.follow(result)) == DONE
        again = agent.run(ID, CLAIM)
        assert (told(again), again["run_id"], again["replayed"]) == (DONE, result["run_id"], True)
        assert agent.run(ID, CLAIM | {"amount": "1.00"})["record_changed"] == "unknown"
        assert agent.call("list_needs_attention")["items"] == []
    assert clinic.new_claims() == [row(CLAIM)]
    said = "".join(agent.heard + person.asked) + agent.log()
    assert not any(secret in said for secret in (*CLAIM.values(), str(operator.runs)))
    assert operator.user.live_processes() == []


def test_an_entry_made_by_hand_is_checked_and_not_made_again(operator, clinic, person):
    with operator.serve(mode="attended", person=person) as agent:
        result, item = paused(agent, clinic)
    enter_by_hand(clinic, CLAIM)
    with operator.serve(mode="attended", person=person) as agent:
        assert agent.decide("continue", item)["success"] is True
        assert told(agent.follow(result)) == told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_server_killed_during_a_continued_save_does_not_claim_that_nothing_was_written(
    operator, clinic, relay, person
):
    hold = relay.hold("POST /patients/", "reply")
    with operator.serve("--url", relay.url, mode="attended", person=person) as agent:
        result, item = paused(agent, clinic)
        agent.start("continue_attention", **decision("continue", item))
        hold.wait()
        assert told(agent.follow(result, wait=0)) == told(agent.run(ID, CLAIM, wait=0)) == RUNNING
        agent.kill()
    hold.drop()
    with operator.serve("--url", relay.url) as agent:
        assert told(agent.follow(result)) == INTERRUPTED
        assert told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_teach_and_escalate_keep_the_pause_and_reject_ends_it(operator, clinic, person):
    with operator.serve(mode="attended", person=person) as agent:
        result, item = paused(agent, clinic)
        assert agent.decide("teach", item)["status"] == "needs_demonstration"
        assert agent.decide("escalate", item)["status"] == "escalated"
        assert agent.follow(result) == result
        used_key = {"idempotency_key": decision("teach", item)["idempotency_key"]}
        assert agent.call("reject_attention", **decision("reject", item) | used_key)["status"] == "refused"
        rejected = agent.decide("reject", item)
        assert (rejected["status"], rejected["success"]) == ("rejected", False)
        assert agent.decide("reject", item) == rejected
        assert agent.decide("continue", item)["status"] == "refused"
        assert len(person.asked) == 3
        assert told(agent.follow(result)) == told(agent.run(ID, CLAIM)) == REJECTED
    assert clinic.is_untouched()


def test_reconcile_reads_the_store_again_and_never_saves(operator, clinic, person):
    with operator.serve(mode="attended", person=person) as agent:
        clinic.set_fault("drop-write")
        result = agent.run(ID, CLAIM)
        clinic.set_fault("none")
        item = agent.item(result)
        for action in ("continue", "reject"):
            agent.error(f"{action}_attention", **decision(action, item))
        assert agent.decide("reconcile", item)["success"] is False
        assert told(agent.follow(result)) == NOT_CONFIRMED
        assert clinic.new_claims() == []

        enter_by_hand(clinic, CLAIM)
        once_more = decision("reconcile", agent.item(result)) | {"idempotency_key": "it-has-arrived-by-now"}
        assert agent.call("reconcile_attention", **once_more)["success"] is True
        assert told(agent.follow(result)) == told(agent.run(ID, CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize("handshake", ["auto", "legacy"])
def test_a_client_without_forms_is_offered_no_decision(operator, handshake):
    item = {"id": "0" * 24, "capability": {"digest": "sha256:" + "0" * 64}}
    with operator.serve(mode="attended", handshake=handshake) as agent:
        assert not TOOLS & set(agent.tools)
        assert "elicitation" in agent.error("reject_attention", **decision("reject", item))["error"]
    with operator.serve(person=Person(), handshake=handshake) as agent:
        assert not TOOLS & set(agent.tools)
        assert "no such tool" in agent.error("reject_attention", **decision("reject", item))["error"]
