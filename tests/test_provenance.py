"""A save is compared with the document that its values came from."""

import json
from dataclasses import replace

import pytest
from openadapt_flow import provenance as cited
from openadapt_flow import verify_run as api
from openadapt_flow.guard import load_task
from support.guarding import MEMO, PICTURE, SCREEN, TASK, refusal
from support.payments import BY, PARAMS, Payments
from support.referrals import take_in, write_bundle

SLIP = "Customer: C-2247\nMemo: Miete März 家賃\nAmount: $18.75\n"
VERIFY = ("verify-run", "--verify", "verify.yaml", "--params", "params.json")
AFTER = (
    *VERIFY,
    "--baseline",
    "b.json",
    "--run-record",
    "run.json",
    "--authorization-ref",
    "T-1",
    "--out",
    "out",
)


def provenance_of(params, document, extractor="model:first"):
    source = {"kind": "document", "sha256": cited.document_sha256(document), "line": 1}
    origins = {
        name: {"value": value, "source": source, "extractor": extractor} for name, value in params.items()
    }
    return {"schema_version": cited.PROVENANCE_SCHEMA, "params": origins}


@pytest.mark.parametrize(
    ("amount", "sources", "status"),
    [
        ("18.75", ["--source", "document"], "held"),
        ("18.57", ["--source", "document"], "refuted"),
        ("18.75", [], "not_checked"),
    ],
)
def test_verify_run_compares_the_stored_record_with_its_source(user, amount, sources, status):
    app = Payments(user.cwd)
    (user.cwd / "verify.yaml").write_text(json.dumps(app.settings()))
    (user.cwd / "run.json").write_text(json.dumps(BY["run_record"]))
    write_bundle(user.cwd / "bundle", {"customer": "C-1000", "memo": "Rent", "amount": "5.50"})
    assert take_in(user, SLIP) == (PARAMS, {})
    for path in user.cwd.glob("params*.json"):  # As if the first reading had gone wrong.
        path.write_text(path.read_text().replace("18.75", amount))
    user.succeeds(*VERIFY, "--capture-baseline", "b.json")
    app.pay(amount=amount)
    done = user.call(*AFTER, "--provenance", "params.provenance.json", *sources)
    written = (user.cwd / "out/effect-receipt.json").read_text()
    receipt = json.loads(written)
    assert (receipt["receipt"]["checked"]["source"], done.code) == (status, int(status != "held")), (
        done.output
    )
    assert receipt["evidence"]["source"]["mismatched_fields"] == ["amount"] * (status == "refuted")
    assert api.receipt_problem(receipt["receipt"]) is None
    assert not [value for value in ("C-2247", "Miete", "18.75", "18.57") if value in written]


def test_a_second_extractor_of_the_callers_own_is_heeded(user):
    app, slip = Payments(user.cwd), user.cwd / "slip.txt"
    slip.write_text(SLIP)
    config = api.parse_verify_config(app.settings())
    api.capture_baseline(config, PARAMS, user.cwd / "b.json")
    app.pay()
    second = cited.CallableExtractor(
        "model:second", lambda document, name, ref: {**PARAMS, "memo": "Rent"}[name]
    )
    result = api.verify_run(
        config,
        params=PARAMS,
        baseline_path=user.cwd / "b.json",
        provenance=cited.ProvenanceFile.model_validate(provenance_of(PARAMS, slip)),
        documents=cited.read_sources([slip]),
        second_extractor=second,
        **BY,
    )
    source = result["evidence"]["source"]
    assert (source["second_extractor"], source["mismatched_fields"]) == ("model:second", ["memo"])
    assert result["receipt"]["outcome"] == "reconciliation_required"


def sourced(billing, amount, extractor="model:first"):
    slip = billing.user.cwd / "slip.txt"
    slip.write_text(f"Customer: C-2247\nAmount: {amount}\nMemo: {MEMO}\n")
    path = billing.task_file()
    more = {"provenance": provenance_of(TASK.params, slip, extractor), "sources": ["slip.txt"]}
    path.write_text(json.dumps({**json.loads(path.read_text()), **more}))
    return load_task(path)


def test_a_guard_needs_nobody_when_a_second_reading_agrees(billing):
    task = sourced(billing, "20.50")
    guard = billing.permitted(task)
    billing.write()
    result = guard.confirm()
    assert (guard.source_check, result.outcome) == ("agree", "verified")
    assert result.receipt["receipt"]["checked"]["source"] == "held"
    assert refusal(replace, task, intended_fields={"amount": "99", "memo": MEMO}) == "task_invalid"


def test_a_guard_holds_what_no_other_method_confirms(billing):
    guard = billing.saves().begin(sourced(billing, "20.50", "intake:local"), screen_text=SCREEN)
    assert not guard.commit(screenshot_png=PICTURE)


def test_a_misread_value_is_not_verified_even_if_it_was_approved(billing):
    asked = []
    guard = billing.permitted(
        sourced(billing, "25.00"), approval="problems_only", approver=lambda it: not asked.append(it)
    )
    assert (len(asked), guard.source_held_fields) == (1, ["amount"])
    billing.write()
    result = guard.confirm()
    assert (result.outcome, result.write_is_right) == ("reconciliation_required", False)
    assert "source document" in result.detail


@pytest.mark.parametrize("form", ["a note", "a note with params", "another schema", "no document"])
def test_provenance_that_cannot_be_checked_waits_for_a_person(billing, form):
    asked, cited = [], provenance_of(TASK.params, billing.verify)
    given = {"a note": {"from": "the fax"}, "a note with params": {"params": {"amount": "page 2"}}}
    given["another schema"] = {"schema_version": "acme.note/v1", "from": "the fax"}
    task = replace(TASK, provenance=given.get(form, cited))
    guard = billing.permitted(task, approval="problems_only", approver=lambda it: not asked.append(it))
    billing.write()
    assert (len(asked), guard.confirm().outcome) == (1, "verified")


def test_a_task_whose_document_has_been_filed_away_waits_for_a_person(billing):
    sourced(billing, "20.50")
    (billing.user.cwd / "slip.txt").unlink()
    [path] = [it for it in billing.user.cwd.rglob("*.json") if "slip.txt" in it.read_text()]
    guard = billing.saves().begin(load_task(path), screen_text=SCREEN)
    assert not guard.commit(screenshot_png=PICTURE)
