"""Approvals and attended actions through the unmodified openadapt-agent, on our engine."""

import pytest
from support import guarding
from support.agent import DONE, NOT_CONFIRMED, REJECTED, WRONG_RECORD, Agent, Person, decision, told
from support.clinic import CLAIM, row
from support.serving import enter_by_hand
from support.user import UNGATED

ID = "claim-0001"
# The amount is stored as a number, so the tool's schema asks for one.
INPUTS = CLAIM | {"amount": float(CLAIM["amount"])}


@pytest.fixture
def person():
    return Person()


@pytest.fixture
def serve(agent, user, claim_task, clinic, person):
    """That release asks its questions only in a session that began with `initialize`."""
    user.env.pop("PYTHONPATH", None)
    flags = ("--mode", "attended", "--bundles", claim_task.bundle, "--runs-dir", "runs")
    flags += ("--config", claim_task.bundle / "deploy.yaml")
    command = [agent / "openadapt-agent", "serve"]
    return lambda *more: Agent(user, *flags, *more, command=command, handshake="legacy", person=person)


def run(served, **options):
    (workflow,) = served.call("list_workflows")["workflows"]
    return served.run(ID, INPUTS, workflow=workflow["name"], **options)


def paused(served, clinic):
    clinic.set_fault("only-look-alike")
    result = run(served)
    clinic.set_fault("none")
    assert told(result) == WRONG_RECORD
    return result, served.item(result)


@pytest.mark.parametrize("by_hand", [False, True])
def test_continue_ends_with_one_row_whoever_made_the_entry(serve, clinic, person, by_hand):
    with serve(*UNGATED) as served:
        result, item = paused(served, clinic)
        person.confirmed = False
        served.error("continue_attention", **decision("continue", item))
        assert clinic.is_untouched()
        if by_hand:
            enter_by_hand(clinic, CLAIM)
        person.confirmed = True
        decided = served.decide("continue", item)
        assert (decided["status"], decided["success"]) == ("completed", True), served.log()
        assert told(served.follow(result)) == told(run(served)) == DONE
        served.error("continue_attention", **decision("continue", item))
    assert clinic.new_claims() == [row(CLAIM)]


def test_teach_and_escalate_keep_the_pause_and_reject_ends_it(serve, clinic):
    with serve(*UNGATED) as served:
        result, item = paused(served, clinic)
        served.error("skip_attention", **decision("skip", item))
        assert served.decide("teach", item)["status"] == "needs_demonstration"
        assert served.decide("escalate", item)["status"] == "escalated"
        assert told(served.follow(result)) == WRONG_RECORD
        rejected = served.decide("reject", item)
        assert rejected["status"] == "rejected"
        assert served.decide("reject", item) == rejected
        assert served.decide("continue", item)["status"] == "refused"
        assert told(served.follow(result)) == told(run(served)) == REJECTED
    assert clinic.is_untouched()


def test_a_save_in_doubt_is_neither_continued_nor_rejected(serve, clinic):
    clinic.set_fault("drop-write")
    with serve(*UNGATED) as served:
        result = run(served)
        clinic.set_fault("none")
        item = served.item(result)
        for action in ("continue", "reject"):
            served.error(f"{action}_attention", **decision(action, item))
        assert served.decide("escalate", item)["status"] == "escalated"
        assert told(served.follow(result)) == NOT_CONFIRMED
    assert clinic.new_claims() == []


@pytest.mark.parametrize(
    ("answer", "ending", "rows"),
    [(["approve"], DONE, [row(CLAIM)]), (["decline", "--reason", "wrong_values"], REJECTED, [])],
)
def test_each_item_waits_for_a_signed_answer(serve, user, clinic, monkeypatch, answer, ending, rows):
    guarding.move_in(user, monkeypatch)
    people = guarding.Approvers(user, monkeypatch)
    with serve() as served:
        waiting = served.until_it_waits(run(served, wait=0))
        assert clinic.is_untouched()
        assert people.answer(user.cwd / "runs" / waiting["run_id"], *answer)["ok"]
        assert told(served.follow(waiting)) == ending
    assert clinic.new_claims() == rows
