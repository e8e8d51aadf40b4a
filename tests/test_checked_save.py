"""Record, compile, run: a healthy app gives VERIFIED, and its database agrees."""

import json

import pytest
from support import browser
from support.clinic import CLAIM, SHOWN, add_claim, row


def test_three_commands_and_no_hand_written_file(user, clinic):
    user.record(clinic.url, add_claim, "--verify", clinic.source, "--param", "member", "--param", "amount")
    user.succeeds("compile", "rec", "--out", "bundle", "--name", "add-claim", "--accept-checks")
    values = ["--param", "member=K-3307", "--param", "amount=19.95"]
    run = user.start("run", "bundle", *values, "--request-id", "claim-0001", terminal=True)
    done = run.answer("y")
    assert done.code == 0, done.output
    assert "VERIFIED" in done.output
    assert clinic.new_claims() == [row(SHOWN), ("K-3307", 19.95, SHOWN["note"])]
    (report,) = user.cwd.rglob("report.json")
    assert json.loads(report.read_text())["transaction_outcome"] == "VERIFIED"


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"member": "K-2041"}, id="the recorded record"),
        pytest.param({"member": "K-3307"}, id="listed between its look-alikes"),
        pytest.param({"member": "K-33070"}, id="a number that extends another"),
        pytest.param({"member": "K-3307-B"}, id="a number with a suffix"),
        pytest.param({"member": "K-5120", "amount": "20"}, id="a namesake and a whole amount"),
        pytest.param({"member": "K-6652", "note": "Zoë’s café, naïve 日本語 🩹👩‍⚕️"}, id="accents and emoji"),
        pytest.param({"note": "<b>&amp;</b> \"q\" 'r' \\ a=b&c+d 100% {member} ${x}"}, id="markup"),
        pytest.param({"note": "First line\n\nThird\tline"}, id="line breaks"),
        pytest.param({"note": "Not K-2041, nor K-33070"}, id="other numbers in the note"),
        pytest.param({"note": ""}, id="an empty value"),
        pytest.param({"amount": "80.00", "note": "First consultation"}, id="equal to an old claim"),
    ],
)
def test_new_values_are_saved_once_and_verified(user, clinic, claim_task, change):
    claim = CLAIM | change
    user.run(claim_task, claim, request_id="claim-0001").ends("VERIFIED")
    assert clinic.new_claims() == [row(claim)]
    assert clinic.dump()["patients"] == clinic.seeded["patients"]


def test_values_come_from_a_params_file_as_windows_saves_it(user, clinic, claim_task):
    text = json.dumps(CLAIM | {"amount": 19.95}, indent=2).replace("\n", "\r\n")
    (user.cwd / "claim.json").write_bytes(text.encode("utf-8-sig"))
    user.run(claim_task, {}, "--params-file", "claim.json").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_dry_run_writes_nothing_and_leaves_the_id_free(user, clinic, claim_task):
    done = user.run(claim_task, CLAIM, "--dry-run", request_id="claim-0001").process.finish()
    assert done.code == 0, done.output
    assert clinic.is_untouched()
    other = CLAIM | {"amount": "7.25"}
    user.run(claim_task, other, request_id="claim-0001").ends("VERIFIED")
    assert clinic.new_claims() == [row(other)]


def test_a_dry_run_refuses_what_a_run_would(user, clinic, claim_task):
    assert "amount" in user.run(claim_task, {"member": "K-3307", "note": "x"}, "--dry-run").is_refused()


def test_a_run_in_an_attached_browser_leaves_it_open(user, clinic, claim_task):
    own_tab = "data:text/plain,mine"
    with browser.chromium(own_tab) as endpoint:
        user.run(claim_task, CLAIM, "--browser-cdp-endpoint", endpoint).ends("VERIFIED")
        assert own_tab in browser.tabs(endpoint)
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_run_uses_a_tab_that_was_already_loaded(user, clinic, claim_task):
    clinic.set_fault("double-submit")
    with browser.chromium(clinic.url) as endpoint:
        user.run(claim_task, CLAIM, "--browser-cdp-endpoint", endpoint).ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_replay_keeps_the_recorded_values_and_claims_no_check(user, clinic, claim_task):
    user.run(claim_task, {"member": "K-4418"}, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert clinic.new_claims() == [row(SHOWN | {"member": "K-4418"})]


def test_replay_still_stops_on_the_wrong_record(user, clinic, claim_task):
    clinic.set_fault("wrong-link")
    user.run(claim_task, CLAIM, verb="replay").ends("REJECTED_POLICY")
    assert clinic.is_untouched()


def test_the_demo_shows_an_honest_app_and_one_that_drops_the_note(user):
    user.succeeds("demo", "--out", "demo", "--no-open")
    demo = user.cwd / "demo"
    page = (demo / "index.html").read_text()
    for name, outcome in [("honest", "VERIFIED"), ("dropped-note", "RECONCILIATION_REQUIRED")]:
        report = json.loads((demo / name / "report.json").read_text())
        assert report["transaction_outcome"] == outcome
        assert outcome in page
    assert [f["field"] for f in failed_fields(report)] == ["note"]


def failed_fields(report):
    return [f for effect in report["record_check"]["effects"] for f in effect["fields"] if not f["matched"]]
