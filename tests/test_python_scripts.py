"""A script records, compiles and replays on its own Playwright page. The clinic's database is the judge."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from openadapt_flow import ActionKind, RunReport, Workflow
from openadapt_flow.backends import PlaywrightBackend
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.effects import EffectState, VerifierAdapterBase
from openadapt_flow.transaction import IdempotencyLedger
from playwright.sync_api import sync_playwright
from support import browser, scripting
from support.clinic import CLAIM, SHOWN, row
from support.guarding import move_in
from support.scripting import centre, opened
from support.user import Task


@pytest.fixture(autouse=True)
def _home(user, monkeypatch):
    move_in(user, monkeypatch)


@pytest.fixture(scope="module")
def shown(clinic_server, tmp_path_factory):
    """The claim, recorded with a reader and compiled with the checks that it suggests."""
    clinic_server.reset()
    folder = tmp_path_factory.mktemp("script")
    with opened(clinic_server.url) as backend:
        reader = lambda: scripting.claims(clinic_server)  # noqa: E731
        recorder = Recorder(backend, folder / "rec", system_of_record_reader=reader)
        scripting.add_claim(recorder, backend.page)
        task = Task(recorder.finish(), folder / "bundle")
    assert clinic_server.new_claims() == [row(SHOWN)]
    compile_recording(task.recording, task.bundle, name="claim", mine_effects=True)
    return task


@pytest.fixture
def replay(clinic, shown, tmp_path):
    """Runs the claim on a backend, checked and authorized unless the keywords say otherwise."""

    def run(backend, params=CLAIM, key=None, **keywords):
        workflow = Workflow.load(shown.bundle)
        checked = {
            "effect_verifier": scripting.verifier(clinic),
            "governed_authorization": scripting.authorization(workflow, params),
        }
        return Replayer(backend, **checked | keywords).run(
            workflow, params=params, bundle_dir=shown.bundle, run_dir=tmp_path / "run", idempotency_key=key
        )

    return run


def test_each_call_is_one_step_and_the_last_one_saves(shown):
    steps = Workflow.load(shown.bundle).steps
    assert [step.id for step in steps] == [f"step_{number:03}" for number in range(10)]
    actions = "click type key click scroll click type click type click"
    assert [step.action for step in steps] == [ActionKind(word) for word in actions.split()]
    assert [step.param for step in steps if step.param] == ["member", "amount", "note"]
    assert [step.risk for step in steps] == ["reversible"] * 9 + ["irreversible"]
    assert steps[-1].effects[0].referenced_params() == set(CLAIM)


def test_a_checked_run_is_verified_and_leaves_the_page_usable(clinic, replay, tmp_path):
    with opened(clinic.url) as backend:
        backend.page.evaluate("sessionStorage.kept = 'yes'")
        report = replay(backend)
        assert report.transaction_outcome == "VERIFIED", report.summary
        assert report.fence == {"kind": "request", "held_back": []}
        assert backend.page.get_by_text("Saved", exact=True).is_visible()
        assert backend.page.evaluate("sessionStorage.kept") == "yes"
        assert clinic.new_claims() == [row(CLAIM)]
        # The fence has gone with the run.
        assert backend.page.evaluate("fetch('/_fault', {method: 'POST', body: 'none'}).then(r => r.ok)")
    assert RunReport.model_validate_json((tmp_path / "run" / "report.json").read_text()) == report
    assert [result.ok for result in report.results] == [True] * 10


def test_a_bare_replayer_keeps_the_recorded_values_and_verifies_nothing(clinic, shown, tmp_path):
    workflow = compile_recording(shown.recording, tmp_path / "bare", name="claim")
    assert workflow.steps[-1].effects == []

    def on_another_thread():
        with opened(clinic.url) as backend:
            places = {"bundle_dir": tmp_path / "bare", "run_dir": tmp_path / "run"}
            return Replayer(backend).run(workflow, params={"note": "Other"}, **places)

    with ThreadPoolExecutor() as pool:
        report = pool.submit(on_another_thread).result()
    assert (report.transaction_outcome, report.success) == ("COMPLETED_UNVERIFIED", True)
    assert clinic.new_claims() == [row(SHOWN | {"note": "Other"})]


@pytest.mark.parametrize(
    ("fault", "outcome", "stored", "discarded"),
    [
        ("double-submit", "VERIFIED", [row(CLAIM)], True),
        ("wrong-link", "REJECTED_POLICY", [], False),
        ("only-look-alike", "REJECTED_POLICY", [], False),
        ("drop-write", "RECONCILIATION_REQUIRED", [], False),
        ("drop-connection", "VERIFIED", [row(CLAIM)], True),
    ],
)
def test_faults(clinic, replay, fault, outcome, stored, discarded):
    clinic.set_fault(fault)
    with opened(clinic.url) as backend:
        report = replay(backend)
        assert report.transaction_outcome == outcome, report.summary
        assert (backend.page.evaluate("location.href") == "about:blank") == discarded
    assert clinic.new_claims() == stored


def test_checks_that_a_script_assigns_are_read_back_on_its_own_thread(clinic, shown, tmp_path):
    class OwnVerifier(VerifierAdapterBase):
        substrate = "own"
        connection = sqlite3.connect(clinic.path)

        def capture_pre_state(self, context=None):
            self.connection.row_factory = sqlite3.Row
            records = [dict(found) for found in self.connection.execute(scripting.CLAIMS)]
            return EffectState(substrate="own", reachable=True, records=records)

    bundle = tmp_path / "bundle"
    workflow = compile_recording(
        shown.recording, bundle, name="claim", risk_overrides={"step_003": "irreversible"}
    )
    workflow.steps[9].effects = [scripting.claim_effect()]
    with opened(clinic.url) as backend:
        replayer = Replayer(backend, effect_verifier=OwnVerifier())
        report = replayer.run(workflow, params=CLAIM, bundle_dir=bundle, run_dir=tmp_path / "run")
        assert (report.success, report.results[-1].effect_verified) == (True, True), report.summary

        clinic.set_fault("drop-write")
        backend.page.goto(clinic.url)
        report = replayer.run(workflow, params=SHOWN, bundle_dir=bundle, run_dir=tmp_path / "run")
    OwnVerifier.connection.close()
    assert (report.success, report.transaction_outcome) == (False, "RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == [row(CLAIM)]


def test_refusals_and_repeats_never_reach_the_app(clinic, shown, replay, tmp_path):
    workflow = Workflow.load(shown.bundle)
    for_other_values = scripting.authorization(workflow, SHOWN)
    for_another_program = scripting.authorization(workflow, CLAIM)
    for_another_program.bundle_content_digest = "0" * 64
    ledger = IdempotencyLedger(tmp_path / "keys.db", namespace="claims")
    ledger.reserve("used-before", run_id="earlier")
    with opened(clinic.url) as backend:
        refusals = [
            replay(backend, governed_authorization=for_other_values),
            replay(backend, governed_authorization=for_another_program),
            replay(backend, CLAIM | {"ntoe": "misspelt"}),
            replay(backend, effect_verifier=None),
            replay(backend, key="used-before", idempotency_ledger=ledger),
        ]
        ids = ["<authorization>", "<authorization>", "<params>", "<profile>", "<idempotency>"]
        assert [report.results[0].step_id for report in refusals] == ids
        assert {(report.transaction_outcome, report.success) for report in refusals} == {
            ("REJECTED_POLICY", False)
        }
        assert clinic.is_untouched()

        assert not replay(backend, key="claim-1", idempotency_ledger=ledger).idempotent_replay
        assert ledger.lookup("claim-1")["outcome"] == "VERIFIED"
        backend.page.goto(clinic.url)
        assert replay(backend, key="claim-1").idempotent_replay
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_keyword_that_cannot_be_honoured_is_an_error():
    assert Replayer(object(), vision=object(), approval_gate=None, interstitials=[])
    with pytest.raises(NotImplementedError, match="approval_gate"):
        Replayer(object(), approval_gate=object())
    with pytest.raises(TypeError, match="efect_verifier"):
        Replayer(object(), efect_verifier=object())


@pytest.mark.parametrize("how", ["persistent", "attached"])
def test_a_page_that_the_caller_made_is_fenced(clinic, replay, tmp_path, how):
    clinic.set_fault("double-submit")
    with sync_playwright() as playwright:
        if how == "persistent":
            launch = {"executable_path": browser.executable(), "args": browser.FLAGS[1:]}
            with playwright.chromium.launch_persistent_context(tmp_path / "profile", **launch) as context:
                context.pages[0].goto(clinic.url)
                report = replay(PlaywrightBackend(context.pages[0]))
        else:
            with browser.chromium(clinic.url) as endpoint:
                (page,) = playwright.chromium.connect_over_cdp(endpoint).contexts[0].pages
                report = replay(PlaywrightBackend(page))
    assert report.transaction_outcome == "VERIFIED", report.summary
    assert clinic.new_claims() == [row(CLAIM)]


def test_typing_adds_to_what_the_field_holds(clinic, tmp_path):
    def remarks():
        return dict(clinic.sql("SELECT number, remark FROM patients"))

    clinic.sql("UPDATE patients SET remark = 'Of ' || name || '.'")
    before = remarks()
    with opened(clinic.url) as backend:
        recorder, page = Recorder(backend, tmp_path / "rec"), backend.page
        scripting.open_patient(recorder, page)
        recorder.click(*centre(page, "#edit"))
        recorder.click(*centre(page, "#remark"))
        recorder.press("End")
        recorder.type_text(" Note: ")
        recorder.type_text("call first", param="remark")
        recorder.click(*centre(page, "#save"))
        workflow = compile_recording(recorder.finish(), tmp_path / "bundle", name="remark")
        page.goto(clinic.url)
        params = {"member": "K-3307", "remark": "no calls"}
        report = Replayer(backend).run(
            workflow, params=params, bundle_dir=tmp_path / "bundle", run_dir=tmp_path
        )
    assert report.success, report.summary
    added = {"K-2041": " Note: call first", "K-3307": " Note: no calls"}
    assert remarks() == {number: remark + added.get(number, "") for number, remark in before.items()}


# The page saves by fetch, after a dialog, and what the script has set up in it must survive.
SINGLE_PAGE = """async () => {
    const form = document.querySelector('#save').form;
    form.onsubmit = (event) => {
        event.preventDefault();
        if (!confirm('Save this claim?')) return;
        const body = new URLSearchParams(new FormData(form));
        const post = () => fetch(form.action, {method: 'POST', body});
        post().then(() => (document.title = 'Done'));
        if (window.twice) post();
    };
}"""


def test_a_page_that_was_loaded_before_the_run_is_fenced_and_its_dialog_answered(clinic, tmp_path):
    def prepare(page):
        page.goto(clinic.url)
        page.fill("#member", "K-3307")
        page.click("#search")
        page.click("tr:has(:text-is('K-3307')) a.open")
        page.wait_for_selector("#save")
        page.evaluate(SINGLE_PAGE)

    with opened(clinic.url) as backend:
        page = backend.page
        prepare(page)
        recorder = Recorder(backend, tmp_path / "rec")
        # The script's own requests pass while no call of the recorder's is under way.
        assert page.evaluate("fetch('/?q=1').then(r => r.ok)")
        recorder.click(*centre(page, "#amount"))
        recorder.type_text("7.50")
        recorder.press("Tab")
        recorder.click(*centre(page, "#note"))
        recorder.type_text("Shown")
        recorder.expect_dialog()
        recorder.click(*centre(page, "#save"))
        page.wait_for_function("document.title == 'Done'")
        bundle = tmp_path / "bundle"
        workflow = compile_recording(
            recorder.finish(), bundle, name="claim", param_overrides={"step_004": "note"}
        )
        assert len(workflow.steps) == 6

        prepare(page)
        page.evaluate("window.twice = true")
        report = Replayer(backend).run(workflow, params={"note": "Run"}, bundle_dir=bundle, run_dir=tmp_path)
    assert report.success, report.summary
    assert report.fence["held_back"]
    assert clinic.new_claims() == [("K-3307", 7.5, "Shown"), ("K-3307", 7.5, "Run")]


def test_a_tab_that_the_page_opens_is_followed(clinic, shown, replay):
    with opened(clinic.url) as backend:
        backend.page.context.add_init_script(
            "addEventListener('DOMContentLoaded', () =>"
            " document.querySelectorAll('a.open').forEach((link) => (link.target = '_blank')))"
        )
        report = replay(backend)
        assert (report.transaction_outcome, backend.page_count) == ("VERIFIED", 2), report.summary
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_scripts_bundle_runs_from_the_command_line(user, clinic, shown):
    user.run(shown, CLAIM, verb="replay").ends("COMPLETED_UNVERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"risk_overrides": {"step_042": "irreversible"}}, "no step has the id"),
        ({"risk_overrides": {"step_009": "reversible"}}, "sent the save"),
        ({"param_overrides": {"step_000": "x"}}, "does not type a fixed text"),
    ],
)
def test_a_wrong_override_writes_no_bundle(shown, tmp_path, keywords, words):
    with pytest.raises(ValueError, match=words):
        compile_recording(shown.recording, tmp_path / "bundle", name="claim", **keywords)
    assert not (tmp_path / "bundle").exists()
