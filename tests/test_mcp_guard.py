"""The guard's tools, around writes that the test makes as an agent would."""

import base64

import pytest
from support.agent import Agent
from support.guarding import MEMO, PICTURE, SCREEN, TASK

BEGIN = {"task_id": TASK.task_id, "screen_text": SCREEN}
UNGATED = ("--guard-approval", "not_gated")


@pytest.fixture
def serve(user, billing):
    tasks = user.cwd / "tasks"
    tasks.mkdir()
    billing.task_file().rename(tasks / f"{TASK.task_id}.json")
    folders = ("--guard", billing.verify, "--guard-tasks", tasks, "--guard-state", billing.state)
    return lambda *flags: Agent(user, *folders, *flags)


def test_one_save_is_allowed_and_confirmed_even_across_a_restart(serve, user, billing):
    with serve(*UNGATED) as first:
        assert set(first.tools) == {"guard_begin", "guard_commit", "guard_confirm"}
        wrong = first.call("guard_begin", **BEGIN | {"screen_text": "Customer C-22470"})
        assert (wrong["ok"], wrong["refused"], wrong["write_allowed"]) == (False, "identity_mismatch", False)
        assert first.call("guard_begin", **BEGIN | {"task_id": "task-9999"})["refused"] == "task_unreadable"
        first.error("guard_begin", **BEGIN | {"task_id": "../task"})
        first.error("guard_confirm", guard_id="guard-" + "0" * 32)
        guard_id, rival = (first.call("guard_begin", **BEGIN)["guard_id"] for _ in range(2))
        assert first.call("guard_confirm", guard_id=guard_id)["refused"] == "wrong_state"
        assert first.call("guard_commit", guard_id=guard_id)["status"] == "go"
        assert first.call("guard_commit", guard_id=guard_id)["refused"] == "wrong_state"
        assert first.call("guard_commit", guard_id=rival)["refused"] == "already_committed"
        billing.write()
        first.kill()
    with serve(*UNGATED) as second:
        assert second.call("guard_commit", guard_id=guard_id)["write_allowed"] is False
        for _ in range(2):
            assert second.call("guard_confirm", guard_id=guard_id)["verdict"] == "VERIFIED"
        assert second.call("guard_begin", **BEGIN)["refused"] == "already_saved"
    assert billing.written() == [("C-2247", 20.5, MEMO)]
    for private in (str(user.root), "C-2247", "Prüfung"):
        assert private not in "".join(first.heard + second.heard)


def test_a_double_write_is_not_verified_and_its_values_stay_here(serve, billing):
    with serve(*UNGATED) as agent:
        guard_id = agent.call("guard_begin", **BEGIN)["guard_id"]
        agent.call("guard_commit", guard_id=guard_id)
        billing.write()
        billing.write()
        result = agent.call("guard_confirm", guard_id=guard_id)
    assert (result["verdict"], result["retry_allowed"]) == ("REFUTED", False)
    assert "C-2247" not in "".join(agent.heard)


def test_problems_only_lets_a_plain_save_go(serve, billing, approvers):
    with serve("--guard-approval", "problems_only") as agent:
        guard_id = agent.call("guard_begin", **BEGIN)["guard_id"]
        allowed = agent.call("guard_commit", guard_id=guard_id, screen_text=BEGIN["screen_text"])
        assert (allowed.get("status"), allowed["approval_mode"]) == ("go", "problems_only"), allowed
        billing.write()
        assert agent.call("guard_confirm", guard_id=guard_id)["verdict"] == "VERIFIED"


def test_by_default_a_person_must_approve(serve, billing, approvers):
    with serve() as agent:
        guard_id = agent.call("guard_begin", **BEGIN)["guard_id"]
        agent.error("guard_commit", guard_id=guard_id, screenshot_png_base64="not base64")
        picture = base64.b64encode(PICTURE).decode()
        waiting = agent.call("guard_commit", guard_id=guard_id, screenshot_png_base64=picture)
        assert (waiting["status"], waiting["approval_mode"]) == ("waiting_for_approval", "each_item")
        assert str(billing.state) not in "".join(agent.heard)
        assert approvers.answer(billing.state / guard_id)["ok"]
        assert agent.call("guard_commit", guard_id=guard_id)["status"] == "go"
        billing.write()
        assert agent.call("guard_confirm", guard_id=guard_id)["verdict"] == "VERIFIED"
