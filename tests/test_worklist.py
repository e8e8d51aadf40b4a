"""Lists of claims, run and run again. The clinic's database is the judge."""

import csv
import json
import signal

import pytest
from openadapt_flow import Workflow
from openadapt_flow.runtime import Replayer
from openadapt_flow.worklist import run_worklist
from support import guarding, scripting
from support.clinic import CLAIM, row
from support.long_list import claims, write_csv
from support.user import UNGATED

A, B, C = claims(3)
programs = pytest.mark.programs


@pytest.fixture
def start(user, clinic, claim_task):
    def start(rows, *flags, bundle=claim_task.bundle, name="claims.csv", gated=False, **options):
        listed = ("--worklist", write_csv(user.cwd / name, rows)) if rows else ()
        mode = () if gated else UNGATED
        return user.start("run", bundle, *listed, "--run-dir", "list", *flags, *mode, **options)

    return start


@pytest.fixture
def run(user, start):
    def run(rows, *flags, **options):
        """What it printed, and each row's result."""
        done = start(rows, *flags, **options).finish()
        assert done.code in (0, 1), done.output
        report = json.loads((user.cwd / "list" / "report.json").read_text())
        assert (report["transaction_outcome"] == "VERIFIED") == (done.code == 0), done.output
        return done.output, [one["result"] for one in results(user)]

    return run


def results(user):
    with (user.cwd / "list" / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def entered(clinic, *rows):
    return sorted(clinic.new_claims()) == sorted(map(row, rows))


def test_a_list_is_entered_once_however_it_comes_back(user, clinic, claim_task, start, run):
    formula = B | {"note": "=1+1;@SUM(A1)"}
    assert run([A, formula], "--workers", 2)[1] == ["entered"] * 2
    assert results(user)[1]["note"] == "'=1+1;'@SUM(A1)"

    respelt = {"Note": f" {A['note']} ", "Member": A["member"], "Amount": "10"}
    assert run([respelt], name="renamed.csv")[1] == ["entered_before"]
    said, became = run([formula, A, A])
    assert (became, "row 4 is identical to row 3" in said) == (["entered_before"] * 2 + ["identical"], True)
    said, _ = run([A])
    assert "row 2 of" in said
    assert "vanished" in said

    keyed = [A | {"ref": "1"}, formula | {"ref": "2"}]
    assert run(keyed, "--key", "ref")[1] == ["entered_before"] * 2
    user.succeeds("for-each", claim_task.bundle, "--records", "claims.csv", "--key", "ref", "--out", "each")
    assert run(None, bundle="each")[1] == ["entered_before"] * 2
    assert run([keyed[0] | {"amount": "99"}, keyed[1]], "--key", "ref")[1] == ["conflict", "entered_before"]

    for flags in (("--results", "claims.csv"), ("--url", clinic.url.replace("127.0.0.1", "localhost"))):
        assert start([A], *flags).finish().code == 2
    assert user.call("run", claim_task.bundle, "--worklist", "list/results.csv", *UNGATED).code == 2
    assert (user.cwd / "claims.csv").read_text().startswith("member,")
    assert entered(clinic, A, formula)

    # The same values under a new key are a new entry.
    assert run([*keyed, A | {"ref": "3"}], "--key", "ref")[1] == ["entered_before"] * 2 + ["entered"]
    assert entered(clinic, A, formula, A)


def test_one_bad_row_refuses_the_whole_list(user, clinic, start):
    done = start([A, B | {"amount": "ten"}]).finish()
    assert (done.code, "row 3" in done.stdout) == (2, True)
    assert start([A], gated=True).finish().code == 2
    assert clinic.is_untouched()
    assert not (user.cwd / "list").exists()


def test_a_stop_ends_the_list_and_a_corrected_row_goes_in(user, clinic, run):
    rows = [A | {"member": "K-0000", "ref": "1"}, B | {"ref": "2"}]
    assert run(rows, "--key", "ref")[1] == ["stopped", "left"]
    assert len(json.loads(user.succeeds("attend", "list", "--json"))) == 1
    assert run(rows, "--key", "ref", "--keep-going")[1] == ["stopped", "entered"]
    assert run([A | {"ref": "1"}, rows[1]], "--key", "ref")[1] == ["entered", "entered_before"]
    assert entered(clinic, A, B)


@programs
def test_an_uncertain_row_ends_the_list_and_is_never_sent_again(clinic, run):
    clinic.set_fault("drop-write")
    assert run([A, B], "--keep-going")[1] == ["uncertain", "left"]
    clinic.set_fault("none")
    assert run([A, B])[1] == ["uncertain", "entered"]
    assert entered(clinic, B)


@programs
def test_ctrl_c_reads_back_the_save_that_has_left(user, clinic, relay, start):
    hold = relay.hold("POST /patients/", "reply")
    process = start([A, B], "--url", relay.url)
    hold.wait()
    process.child.send_signal(signal.SIGINT)
    hold.release()
    assert process.finish().code == 1
    assert [one["result"] for one in results(user)] == ["entered", "left"]
    assert entered(clinic, A)


@programs
def test_another_recording_of_the_task_must_be_owned_to(user, clinic, claim_task, start, run):
    run([A])
    workflow = Workflow.load(claim_task.bundle)
    workflow.recording_id = "shown-again"
    workflow.save(user.cwd / "again")
    done = start([A, B], bundle="again").finish()
    assert (done.code, "--same-task" in done.stdout) == (2, True)
    assert run([A, B], "--same-task", bundle="again")[1] == ["entered_before", "entered"]
    program = (user.cwd / "again" / "workflow.json").read_text()
    renamed = Workflow.model_validate_json(program.replace('"param": "note"', '"param": "text"'))
    renamed.params["text"], renamed.param_specs["text"] = (
        renamed.params.pop("note"),
        renamed.param_specs.pop("note"),
    )
    renamed.save(user.cwd / "again")
    done = start([A, B], "--map", "note=text", bundle="again").finish()
    assert (done.code, "other parameters" in done.stdout) == (2, True), done.output
    assert run([A], "--request-id", "april")[1] == ["entered"]
    assert entered(clinic, A, B, A)


@programs
def test_workers_wait_for_their_own_signed_answers(user, clinic, start, monkeypatch):
    guarding.move_in(user, monkeypatch)
    people = guarding.Approvers(user, monkeypatch)
    process = start([A, B], "--workers", 2, gated=True)
    for number in (2, 3):
        process.expect(f"row {number}: waiting")
    first, second = (user.cwd / "list" / one["request_id"] for one in results(user))
    assert people.answer(second)["ok"]
    assert people.answer(first, "decline", "--reason", "wrong_values")["ok"]
    assert process.finish().code == 1
    assert entered(clinic, B)


@programs
def test_a_terminal_shows_a_bar_and_asks_about_each_row(clinic, start):
    assert "1/1 rows" in start([A], gated=True, terminal=True).answer("y").output
    assert entered(clinic, A)


@programs
def test_a_composed_bundle_takes_a_list(user, clinic, claim_task, run):
    children = [word for name in "ab" for word in ("--child", f"{name}={claim_task.bundle}")]
    user.succeeds(
        "compose", *children, "--allow-halt", "a=HALTED", "--allow-halt", "b=HALTED", "--out", "both"
    )
    rows = [A, B | {"member": "K-0000"}]
    assert run(rows, bundle="both")[1] == ["entered", "passed_over"]
    assert run(rows, bundle="both")[1] == ["entered_before", "passed_over"]
    assert entered(clinic, A, A)


def test_python_asks_about_one_save_at_a_time(user, clinic, claim_task, monkeypatch):
    guarding.move_in(user, monkeypatch)
    result = run_worklist(
        claim_task.bundle,
        write_csv(user.cwd / "claims.csv", [A, B]),
        workers=2,
        keep_going=True,
        run_dir=user.cwd / "list",
        approve=lambda proposal: any(text == B["note"] for _, text in proposal.values),
    )
    assert ([one.status for one in result.rows], result.success) == (["stopped", "entered"], False)
    assert entered(clinic, B)


@programs
def test_a_replayer_runs_rows_on_the_callers_page(user, clinic, claim_task, monkeypatch):
    guarding.move_in(user, monkeypatch)
    folders = {"bundle_dir": claim_task.bundle, "run_dir": user.cwd / "list"}
    with scripting.opened(clinic.url) as backend:
        report = Replayer(backend).run(
            Workflow.load(claim_task.bundle), worklists={"rows": [CLAIM, C]}, **folders
        )
    assert (report.success, report.transaction_outcome) == (True, "COMPLETED_UNVERIFIED"), report.summary
    assert entered(clinic, CLAIM, C)
