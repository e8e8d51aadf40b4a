"""`begin`, `commit` and `confirm`, judged by the database."""

import json
import pickle

import pytest
from openadapt_flow.guard import GuardRefused, GuardTask, check_identity, load_task
from support.guarding import ADDS, CHANGES, MEMO, SCREEN, TASK, numbered, refusal
from support.leaks import files_holding


def test_a_write_is_verified_sealed_and_never_allowed_again(billing):
    guard = billing.permitted()
    billing.write()
    result = guard.confirm()
    assert (result.verdict, result.outcome, result.retry_allowed) == ("VERIFIED", "verified", False)
    assert guard.confirm() is result
    billing.user.succeeds("local-seal", "verify", result.receipt_path)
    state = {"guard_id": guard.guard_id, "state": "confirmed", "verdict": "VERIFIED"}
    assert billing.saves().task_state(TASK.task_id) == state
    assert refusal(guard.commit) == "wrong_state"
    assert refusal(billing.permitted) == "already_saved"
    (billing.state / "tasks" / "task-0001.json").unlink()
    assert refusal(billing.permitted) == "already_saved"


@pytest.mark.parametrize(
    ("writes", "verdict", "is_right"),
    [
        ([], "RECONCILIATION_REQUIRED", False),
        ([{"customer": "C-2247-B"}], "RECONCILIATION_REQUIRED", False),
        ([{"amount": "20.05"}], "RECONCILIATION_REQUIRED", False),
        ([{}, {}], "REFUTED", False),
        ([{}, {"customer": "C-9"}], "REFUTED", True),
    ],
)
def test_anything_else_blocks_the_task_and_leaves_no_values_on_disk(billing, writes, verdict, is_right):
    guard = billing.permitted()
    for instead in writes:
        billing.write(**instead)
    result = guard.confirm()
    assert (result.verdict, result.write_is_right) == (verdict, is_right), result.detail
    assert ("itself is right" in result.what_to_do) == is_right
    assert refusal(billing.permitted) == "needs_reconciliation"
    assert files_holding(MEMO, billing.state) == []
    assert not any(b"C-2247" in path.read_bytes() for path in billing.state.rglob("*") if path.is_file())


@pytest.mark.parametrize("other", ["C-2247-2", "C-2247.1", "C-2247-B", "C-22470", "XC-2247", "C-2247_a"])
def test_an_id_that_extends_ours_is_another_record(billing, other):
    assert check_identity(TASK.expected_record, f"Customer {other}") == ("mismatch", ["customer"])
    assert refusal(billing.saves().begin, TASK, screen_text=other) == "identity_mismatch"


def test_identity_ignores_case_spacing_and_unicode_form():
    assert check_identity({"name": "Zoë  Strauß"}, "(ZOE\u0308\nSTRAUSS).") == ("verified", [])
    assert check_identity({"b": "1", "a": "2"}, None) == ("unreadable", ["a", "b"])


def test_with_a_scope_an_id_in_the_sidebar_proves_nothing(billing):
    saves = billing.saves(identity_scope=r"Open: (.*)")
    assert refusal(saves.begin, TASK, screen_text="Recent: C-2247\nOpen: C-9") == "identity_mismatch"
    guard = saves.begin(TASK, screen_text="Recent: C-9\nOpen: C-2247")
    assert refusal(guard.commit, screen_text="Recent: C-2247\nOpen: C-9") == "identity_mismatch"
    assert refusal(guard.commit) == "wrong_state"
    assert saves.task_state(TASK.task_id) is None


def test_an_unreadable_store_is_refused_at_the_start_and_not_created(billing):
    billing.path.unlink()
    assert refusal(billing.saves().begin, TASK, screen_text=SCREEN) == "baseline_unreadable"
    assert not billing.path.exists()


def test_a_check_on_a_column_that_is_not_there_is_refused_before_the_write(billing):
    billing.expect([{**CHANGES[0], "field": "remark"}])
    with pytest.raises(GuardRefused, match=r"baseline_unreadable.*remark"):
        billing.permitted()


def test_a_store_that_is_away_at_commit_can_be_tried_again(billing):
    guard = billing.saves().begin(TASK, screen_text=SCREEN)
    billing.sql("ALTER TABLE bills RENAME TO away")
    assert refusal(guard.commit) == "baseline_unreadable"
    billing.sql("ALTER TABLE away RENAME TO bills")
    assert guard.commit()
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"


def test_a_change_to_another_record_before_commit_is_no_stop(billing):
    guard = billing.saves().begin(TASK, screen_text=SCREEN)
    billing.write(customer="C-9")
    assert guard.commit()
    billing.write()
    assert guard.confirm().verdict == "VERIFIED"


def test_a_change_to_the_record_before_commit_is_a_stop(billing):
    billing.expect(CHANGES)
    billing.write(memo="before")
    guard = billing.saves().begin(TASK, screen_text=SCREEN)
    billing.sql("UPDATE bills SET amount = 99 WHERE id = 2")
    assert refusal(guard.commit) == "record_changed"

    guard = billing.permitted()
    billing.sql("UPDATE bills SET memo = ? WHERE id = 2", MEMO)
    assert guard.confirm().verdict == "VERIFIED"


def test_a_write_made_before_the_permit_is_not_made_again(billing):
    guard = billing.saves().begin(TASK, screen_text=SCREEN)
    billing.write()
    assert refusal(guard.commit) == "record_changed"


def test_a_row_that_was_already_there_verifies_nothing(billing):
    billing.write()
    assert billing.permitted().confirm().verdict == "RECONCILIATION_REQUIRED"
    billing.expect([{**ADDS[0], "count_new_only": False}])
    assert refusal(billing.permitted, numbered(2)) == "already_there"


@pytest.mark.parametrize("amount", ["20.50", "31"])
@pytest.mark.parametrize("order", ["AB ab", "AB ba", "Aa Bb"])
def test_two_guards_at_once_are_both_verified(billing, amount, order):
    tasks = {"a": TASK, "b": numbered(2, amount=amount)}
    guards = {name: billing.saves().begin(task, screen_text=SCREEN) for name, task in tasks.items()}
    for move in order.replace(" ", ""):
        assert guards[move.lower()].commit() if move.isupper() else billing.write(tasks[move]) is None
    assert [guard.confirm().verdict for guard in guards.values()] == ["VERIFIED", "VERIFIED"]


def test_one_row_verifies_only_one_of_two_equal_tasks(billing):
    guards = [billing.permitted(), billing.permitted(numbered(2))]
    billing.write()
    assert [guard.confirm().verdict for guard in guards] == ["VERIFIED", "RECONCILIATION_REQUIRED"]
    assert billing.saves().reconcile(numbered(2)).verdict == "RECONCILIATION_REQUIRED"


def test_of_two_guards_on_one_task_only_one_commits(billing):
    first, second = (billing.saves().begin(TASK, screen_text=SCREEN) for _ in range(2))
    assert second.commit()
    assert refusal(first.commit) == "already_committed"


def test_racing_processes_save_once(billing):
    script = """
guard = saves.begin(task, screen_text=SCREEN)
print("begun")
while not os.path.exists("go"):
    time.sleep(0.002)
try:
    assert guard.commit()
    write()
    print(guard.confirm().verdict.value)
except GuardRefused as refused:
    print(refused.code)
"""
    agents = [billing.agent(script) for _ in range(6)]
    for agent in agents:
        agent.expect("begun")
    (billing.user.cwd / "go").touch()
    assert sorted(agent.finish().output.split()[-1] for agent in agents) == ["VERIFIED"] + 5 * [
        "already_committed"
    ]
    assert len(billing.written()) == 1


def test_state_folders_are_independent_unless_they_share_a_ledger(billing):
    shared = billing.user.cwd / "shared.db"
    billing.permitted(ledger=shared)
    billing.state = billing.user.cwd / "another"
    assert refusal(billing.permitted, ledger=shared) == "needs_reconciliation"
    billing.permitted()


def test_a_damaged_task_file_counts_as_taken(billing):
    (billing.state / "tasks").mkdir(parents=True)
    (billing.state / "tasks" / "task-0001.json").write_text("")
    assert billing.saves().task_state(TASK.task_id) == {"state": "unknown"}
    assert refusal(billing.permitted) == "needs_reconciliation"


@pytest.mark.parametrize(
    "task",
    [
        ("short", {"id": "1"}, {}),
        ("../../task-0001", {"id": "1"}, {}),
        ("task-0001", {}, {}),
        ("task-0001", {"id": 7}, {}),
        ("task-0001", {"id": " "}, {}),
        ("task-0001", {"id": "1"}, {"id": "2"}),
        ("task-0001", {"id": "1"}, {"amount": float("nan")}),
        ("task-0001", {"id": "1"}, {"account": 10**25}),
    ],
)
def test_an_invalid_task_is_refused(task):
    assert refusal(GuardTask, *task) == "task_invalid"


def test_task_files_are_read_as_users_save_them(billing):
    path = billing.task_file()
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert load_task(path) == TASK
    path.write_text(text.replace("intended_fields", "intended"))
    assert refusal(load_task, path) == "task_invalid"
    assert refusal(load_task, path.with_name("none.json")) == "task_unreadable"


def test_faults_in_the_set_up_are_value_errors(billing):
    with pytest.raises(ValueError, match="each_item"):
        billing.saves("sometimes")
    with pytest.raises(ValueError, match="regular expression"):
        billing.saves(identity_scope="(")
    assert refusal(billing.permitted, GuardTask("task-0001", TASK.expected_record, {})) == "task_invalid"


def test_a_refusal_survives_a_process_pool():
    assert pickle.loads(pickle.dumps(GuardRefused("declined", "no"))).code == "declined"
