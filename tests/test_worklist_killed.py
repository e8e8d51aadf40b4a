"""A long list on two workers, killed twice. `benches/worklist.py` runs the same at any length."""

import pytest
from support import guarding
from support.long_list import claims, run_killed


@pytest.mark.programs
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("count", [20, 1000])
def test_a_list_that_is_killed_twice_enters_each_row_once(user, clinic, claim_task, monkeypatch, count):
    guarding.move_in(user, monkeypatch)
    people = guarding.Approvers(user, monkeypatch)
    run_killed(user, clinic, claim_task.bundle, claims(count), people.key)
    assert len(clinic.new_claims()) == count
