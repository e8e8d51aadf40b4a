"""Saving by the app's own request. The app's database is the judge."""

import json
import sqlite3

import pytest
from apps import pharmacy
from apps.payer import Payer
from openadapt_flow import Workflow
from openadapt_flow.ir import ApiBinding
from openadapt_flow.runtime import Replayer
from openadapt_flow.runtime.actuators import ApiActuator
from openadapt_flow.runtime.effects import Effect, SqlRecordVerifier
from support import scripting
from support.clinic import CLAIM, SHOWN, change_remark, row
from support.direct import admitted, copied, ends_directly, way
from support.guarding import move_in
from support.leaks import files_holding
from support.relay import serving

ADVICE = {"number": "C-3307", "advice": 'Say "no" to \\ and </script>', "refills": "3"}


@pytest.fixture
def task(user, claim_task):
    return admitted(user, claim_task)


def test_only_what_a_person_admits_is_sent_directly(user, clinic, claim_task):
    task = copied(user, claim_task)
    (step,) = json.loads(user.succeeds("api", "show", task.bundle, "--json"))["api_steps"]
    assert (step["status"], step["url_template"]) == ("proposed", "/patients/{member.id}/claims")
    assert "terminal" in user.call("api", "admit", task.bundle).output
    assert user.start("api", "admit", task.bundle, terminal=True).answer("n").code == 1
    assert "api_binding" not in (task.bundle / "workflow.json").read_text()

    proposal = task.bundle / "api_proposal.json"
    proposal.write_text(proposal.read_text().replace('"urgent"', '"other"'))
    done = user.start("api", "admit", task.bundle, terminal=True).finish()
    assert (done.code, "was changed" in done.output) == (2, True)

    user.succeeds("api", "propose", task.bundle, "--recording", task.recording)
    assert (
        user.start("api", "admit", task.bundle, "--identity", "id=member", terminal=True).answer("y").code
        == 0
    )
    workflow = Workflow.load(task.bundle)
    workflow.steps[-1].api_binding.recorded["filled"] = []
    workflow.save(task.bundle)
    report = user.run(task, CLAIM).ends("VERIFIED")
    assert (way(report), "nobody has admitted" in report["summary"]) == ("screen", True)


def test_a_form_is_saved_once_and_values_stay_text(user, clinic, task):
    claim = {**CLAIM, "note": 'Zoë said "a&patient_id=1"\n<b>100%</b> + more'}
    report = ends_directly(user.run(task, claim, request_id="one"), "VERIFIED")
    assert report["results"][-1]["actuation"] == "api"
    assert claim["member"] in report["results"][-1]["identity"]["observed"]
    assert user.run(task, claim, request_id="one").ends("VERIFIED")["idempotent_replay"]
    assert clinic.new_claims() == [row(claim)]


def test_a_form_that_has_gained_a_field_falls_back_to_the_screen(user, clinic, relay, task):
    relay.rewrites = {b"<textarea": b"<input name=referral aria-label=Referral><textarea"}
    report = user.run(task, CLAIM, "--url", relay.url).ends("VERIFIED")
    assert report["direct"] == {
        "way": "screen",
        "reason": 'the form has gained the field "referral"',
        "request": None,
    }
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.parametrize(
    ("fault", "outcome", "saved"),
    [
        ("drop-connection", "VERIFIED", 1),
        ("bad-gateway", "VERIFIED", 1),
        ("server-error", "RECONCILIATION_REQUIRED", 0),
    ],
)
def test_after_sending_there_is_no_second_try(user, clinic, relay, task, fault, outcome, saved):
    clinic.set_fault(fault)
    relay.hold("POST").release()
    second = relay.hold("POST")
    ends_directly(user.run(task, CLAIM, "--url", relay.url), outcome)
    assert not second.reached.is_set()
    assert clinic.new_claims() == [row(CLAIM)] * saved


@pytest.mark.parametrize(
    "fault",
    [
        "wrong-hidden-id",
        *(
            pytest.param(name, marks=pytest.mark.programs)
            for name in ("only-look-alike", "twin-rows", "wrong-link")
        ),
    ],
)
def test_another_record_is_never_saved_to(user, clinic, task, fault):
    clinic.set_fault(fault)
    assert way(user.run(task, CLAIM).ends("REJECTED_POLICY")) == "screen"
    assert clinic.is_untouched()


def test_an_approval_is_for_the_exact_request(user, clinic, relay, task):
    run = user.run(task, CLAIM, "--url", relay.url, gated=True, terminal=True)
    assert all(text in run.process.question() for text in [*CLAIM.values(), "Maria Lopez"])
    relay.rewrites = {b'name="urgent"': b'name="urgent" checked'}
    run.process.answer("y")
    assert ends_directly(run, "HALTED_BEFORE_EFFECT")["stop"]["kind"] == "record_changed"
    assert clinic.is_untouched()

    run = user.run(task, CLAIM, gated=True, terminal=True)
    run.process.answer("y")
    assert ends_directly(run, "VERIFIED")["approval"]["decision"] == "approved"
    assert clinic.new_claims() == [row(CLAIM)]


@pytest.mark.programs
def test_an_edit_sends_back_the_fresh_forms_other_fields(user, clinic):
    task = admitted(user, user.teach(clinic.url, change_remark, clinic.source, ["member", "remark"]))
    patient = "SELECT name, born, phone, remark FROM patients WHERE number = 'K-3307'"
    (before,) = clinic.sql(patient)
    ends_directly(user.run(task, {"member": "K-3307", "remark": "Ring twice"}), "VERIFIED")
    assert clinic.sql(patient) == [(*before[:3], "Ring twice")]


def give_advice(page):
    page.locator("#user").press_sequentially("sam")
    page.locator("#password").press_sequentially(pharmacy.PASSWORD)
    page.click("#enter")
    page.locator("#number").press_sequentially("C-2041")
    page.click("#find")
    page.get_by_role("button", name="Open").click()
    for field, text in (("#advice", "Avoid grapefruit"), ("#refills", "2")):
        page.click(field)
        page.keyboard.press("Control+a")
        page.keyboard.type(text)
    page.click("#save")
    page.get_by_text("Saved").wait_for()


@pytest.fixture(scope="module")
def shown_advice(new_user, tmp_path_factory):
    with serving(pharmacy.Pharmacy(tmp_path_factory.mktemp("pharmacy") / "app.db")) as app:
        with new_user() as teacher:
            task = teacher.teach(app.url, give_advice, app.store.source, list(ADVICE))
        yield app, task


@pytest.fixture
def advice(user, shown_advice):
    app, task = shown_advice
    app.reset()
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = pharmacy.PASSWORD
    return app, admitted(user, task)


def test_a_json_app_is_saved_to_with_fresh_tokens(user, advice):
    app, task = advice
    report = ends_directly(user.run(task, ADVICE), "VERIFIED")
    assert "Zoë Müller" in report["results"][-1]["identity"]["observed"]
    ada, zoe, namesake = pharmacy.CUSTOMERS
    assert app.customers() == [ada, (*zoe[:4], ADVICE["advice"], 3, 10), namesake]
    assert app.writes == ["POST", "PUT"]
    user.run(task, {**ADVICE, "number": "C-330"}).ends("REJECTED_POLICY")
    assert app.writes == ["POST", "PUT"]
    for secret in (pharmacy.PASSWORD, *app.issued):
        assert files_holding(secret, user.root) + files_holding(secret, task.recording) == []


def test_a_wrong_password_is_tried_once(user, advice):
    app, task = advice
    user.env["OPENADAPT_FLOW_SECRET_PASSWORD"] = "not-the-password"
    assert user.run(task, ADVICE).ends("HALTED_BEFORE_EFFECT")["stop"]["cause"] == "sign_in"
    assert app.writes == ["POST"]


def test_an_expired_session_falls_back_to_the_screen_which_renews_it(user, advice):
    app, task = advice
    ways = []
    for refills in "345":
        report = user.run(task, {**ADVICE, "refills": refills}, "--session", "session.json").ends("VERIFIED")
        ways.append(way(report))
        if refills == "3":
            app.sessions.clear()
    assert ways == ["direct", "screen", "direct"]
    assert app.writes == ["POST", "PUT", "POST", "PUT", "PUT"]


@pytest.mark.programs
def test_a_table_that_has_gained_a_column_falls_back_to_the_screen(user, advice):
    app, task = advice
    app.store.sql("ALTER TABLE customers ADD allergy TEXT")
    assert "gained the column allergy" in user.run(task, ADVICE).ends("VERIFIED")["summary"]


@pytest.fixture
def payer(tmp_path):
    with serving(Payer(tmp_path / "payer.db")) as app:
        yield app


def teach_payer(user, payer, via):
    def add_claim(page):
        page.locator("#claim.ready").wait_for()
        for field in ("amount", "note"):
            page.locator(f"#{field}").press_sequentially(SHOWN[field])
        page.click("#save")
        page.get_by_text("200", exact=True).wait_for()

    return user.teach(f"{payer.url}/member/2?via={via}", add_claim, payer.store.source, ["amount", "note"])


@pytest.mark.programs
@pytest.mark.parametrize("via", ["fetch", "multipart", "graphql"])
def test_a_scripts_request_from_a_served_page(user, payer, via):
    task, claim = admitted(user, teach_payer(user, payer, via)), {"amount": "19.95", "note": '--x "é"'}
    ends_directly(user.run(task, claim), "VERIFIED")
    assert payer.claims()[1:] == [("K-3307", 19.95, claim["note"])]


@pytest.mark.programs
def test_what_cannot_be_proposed_says_why(user, payer):
    listing = json.loads(user.succeeds("api", "show", teach_payer(user, payer, "get").bundle, "--json"))
    assert listing == {"api_steps": [], "not_proposed_because": ["the app saves by loading an address"]}


@pytest.fixture
def written(user, claim_task, payer):
    """The clinic's task, bound by hand to the payer's API, whose claims are checked in their place."""
    task = copied(user, claim_task)

    def bind(**changes):
        match = {"note": {"param": "note"}, "amount": {"param": "amount"}}
        lookup = {"table": "members", "by": "number", "column": "id"}
        match["member_id"] = {"param": "member", "lookup": lookup}
        effect = {"kind": "record_written", "table": "claims", "match": match, "count_new_only": True}
        body = {"member": "{member.id}", "amount": "{amount}", "note": "{note}"}
        workflow = Workflow.load(task.bundle)
        save = workflow.steps[-1]
        save.effects, save.audit, workflow.traffic = [], None, {}
        given = {
            "url_template": "/claims",
            "body_template": body,
            "effects": [effect],
            "on_unavailable": "halt",
        }
        save.api_binding = ApiBinding(**given | changes)
        workflow.save(task.bundle)
        effects = {"kind": "sql", "sqlite_database": str(payer.store.path)}
        (task.bundle / "deploy.yaml").write_text(
            json.dumps({"backend": {"url": payer.url}, "effects": effects})
        )
        return task

    return bind


def test_a_hand_written_binding_needs_the_actuator_and_the_record(user, payer, written):
    api = ("--api-actuator", "--api-base-url", payer.url)
    assert "--api-actuator" in user.run(written(), CLAIM).ends("HALTED_BEFORE_EFFECT")["summary"]
    fixed = written(body_template={"member": 1, "amount": "{amount}", "note": "{note}"})
    assert "put {member} in the request" in user.run(fixed, CLAIM, *api).is_refused()
    assert payer.posts == []
    ends_directly(user.run(written(), CLAIM, *api), "VERIFIED")
    assert payer.claims() == [row(CLAIM)]


def test_a_redirect_is_not_posted_again(user, payer, written):
    ends_directly(
        user.run(written(url_template="/old-claims"), CLAIM, "--api-actuator"), "RECONCILIATION_REQUIRED"
    )
    assert payer.posts == ["/old-claims"]


def test_a_script_gives_its_replayer_an_actuator(user, payer, monkeypatch):
    move_in(user, monkeypatch)
    match = {"note": {"param": "note"}}
    binding = ApiBinding(
        url_template="/claims",
        body_template={"member": 2, "amount": 5, "note": "{note}"},
        effects=[Effect(kind="record_written", match=match, count_new_only=True)],
    )
    step = {"id": "save", "intent": "add a claim", "action": "key", "key": "Enter", "api_binding": binding}
    workflow, params = Workflow(name="claim", params={"note": "x"}, steps=[step]), {"note": "By hand"}
    workflow.save(user.cwd / "bundle")
    with scripting.opened(payer.url) as backend:
        report = Replayer(
            backend,
            effect_verifier=SqlRecordVerifier(
                lambda: sqlite3.connect(payer.store.path), "SELECT * FROM claims"
            ),
            governed_authorization=scripting.authorization(workflow, params),
            api_actuator=ApiActuator(payer.url),
        ).run(workflow, params=params, bundle_dir=user.cwd / "bundle", run_dir=user.cwd / "run")
    assert (report.transaction_outcome, report.results[-1].actuation) == ("VERIFIED", "api")
    assert payer.claims() == [("K-3307", 5, "By hand")]
