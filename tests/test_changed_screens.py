"""A task that was taught once, on screens that have changed since."""

import json

import pytest
from support.desk import Taught, fill_and_save, open_record, taught
from support.user import Task

pytestmark = [pytest.mark.web, pytest.mark.xdist_group("changed-screens")]

LOOKS = ["theme", "zoom", "font", "moved", "wrapped", "ids", "rows", "columns", "fields", "renamed"]


def show(page):
    open_record(page, "K-2001")
    fill_and_save(page)


@pytest.fixture(scope="module")
def claim(new_user, tmp_path_factory):
    with taught(new_user, tmp_path_factory.mktemp("desk"), show) as claim:
        yield claim


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("change", [*LOOKS, "slow", "late"])
def test_a_changed_screen_finishes(user, claim, change):
    report = claim.saves(user, "K-2003", [change])
    assert (report["heal_count"] > 0) == (change in ("ids", "renamed"))


def test_every_change_at_once_finishes(user, claim):
    assert "K-2002" in claim.saves(user, "K-2002", LOOKS)["results"][-1]["identity"]["observed"]


@pytest.mark.parametrize("size", ["400x700", "2400x1300"])
def test_another_viewport_finishes(user, claim, size):
    claim.saves(user, "K-2004", [], "--viewport", size)


def test_a_changed_screen_still_shows_a_wrong_record(user, claim):
    assert "the open record is not" in claim.stops(user, "K-2002", [*LOOKS, "wrong-link"])


@pytest.mark.parametrize(
    ("change", "name"), [("removed", "Save"), ("delete", "Save"), ("other-field", "Amount")]
)
def test_no_other_control_is_taken_for_one_that_has_gone(user, claim, change, name):
    assert f'"{name}"' in claim.stops(user, "K-2003", [change])


def test_a_button_that_only_some_records_have(user, claim):
    assert 'the row with "K-2002" lacks' in claim.stops(user, "K-2002", ["closed"])
    claim.saves(user, "K-2003", ["closed"])


def test_a_look_alike_inserted_on_top_is_another_record(user, claim):
    claim.desk.store.sql("INSERT INTO members VALUES (0, 'K-20091', 'Ada Marsh')")
    claim.saves(user, "K-2001")
    claim.stops(user, "K-2009")


def test_a_repair_is_proposed_and_written_only_to_a_new_bundle(user, claim):
    before, healed = files(claim.task.bundle), user.cwd / "healed"
    report = claim.saves(user, "K-2003", ["renamed"], "--save-healed-to", healed)
    heal = report["results"][-1]["heal"]
    assert (heal["old_anchor"]["name"], heal["new_anchor"]["name"]) == ("Save", "Submit claim")
    assert (heal["kind"], heal["applied"], report["heal_count"]) == ("anchor_refresh", True, 2)
    assert files(claim.task.bundle) == before
    assert "K-2003" not in json.dumps(json.loads((healed / "workflow.json").read_text()))
    repaired = Taught(claim.desk, Task(claim.task.recording, healed))
    assert repaired.saves(user, "K-2004", ["renamed"])["heal_count"] == 0


def test_a_run_that_stops_writes_no_bundle(user, claim):
    claim.stops(user, "K-2003", ["renamed", "removed"], "--save-healed-to", user.cwd / "healed")
    assert not (user.cwd / "healed").exists()


def test_a_bundle_is_never_repaired_in_place(user, claim):
    values = {"member": "K-2003", "amount": "1", "note": "x"}
    assert (
        "folder of its own"
        in user.run(claim.task, values, "--save-healed-to", claim.task.bundle).is_refused()
    )
