"""Each save waits for a yes from a person at a terminal."""

import pytest
from support.clinic import CLAIM, row


def test_the_question_shows_the_record_and_values_and_a_yes_saves(user, clinic, claim_task):
    run = user.run(claim_task, CLAIM, gated=True, terminal=True)
    shown = run.process.question()
    assert all(text in shown for text in [*CLAIM.values(), "Maria Lopez"]), shown
    assert clinic.is_untouched()
    run.process.answer("y")
    approval = run.ends("VERIFIED")["approval"]
    assert (approval["mode"], approval["decision"]) == ("each_item", "approved")
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize("keys", ["n\n", "\n", "\x04", "\x03"], ids=["no", "enter", "ctrl-d", "ctrl-c"])
def test_anything_but_a_yes_writes_nothing(user, clinic, claim_task, keys):
    run = user.run(claim_task, CLAIM, gated=True, terminal=True)
    run.process.question()
    run.process.press(keys)
    report = run.ends("HALTED_BEFORE_EFFECT", "CANCELED")
    assert report["stop"]["kind"] in ("declined", "canceled")
    assert clinic.is_untouched()


def test_with_no_terminal_the_run_is_refused_at_the_start(user, clinic, claim_task):
    assert "--approval-mode" in user.run(claim_task, CLAIM, gated=True).is_refused()
    assert clinic.is_untouched()


def test_a_yes_from_a_file_is_not_a_person(user, clinic, claim_task):
    answers = user.cwd / "answers"
    answers.write_text("y\n")
    with answers.open() as stdin:
        user.run(claim_task, CLAIM, gated=True, stdin=stdin).is_refused()
    assert clinic.is_untouched()
