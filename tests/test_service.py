"""`service`: jobs from an inbox, judged by the clinic's database."""

import json
import shutil
import signal

import pytest
from support.clinic import CLAIM, row
from support.leaks import files_holding
from support.user import UNGATED
from support.waiting import wait_for

SAVE = "POST /patients"
REFERRAL = "Referral\n\nMember: {member}\nAmount: {amount}\nNote: {note}\n"


class Site:
    def __init__(self, user, bundle, url=None):
        self.user, self.root = user, user.cwd / "site"
        shutil.copytree(bundle, self.root / "bundles" / "claim")
        if url:
            deploy = self.root / "bundles" / "claim" / "deploy.yaml"
            lines = deploy.read_text().splitlines()
            deploy.write_text("\n".join(f"  url: {url}" if "url: " in line else line for line in lines))

    def put(self, name, content):
        path = self.root / "jobs" / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def submit(self, request_id, params, name=None, bundle="claim"):
        job = {"bundle": bundle, "request_id": request_id, "params": params}
        self.put(name or f"{request_id}.json", json.dumps(job))

    def start(self, *flags):
        return self.user.start("service", "run", "--root", "site", "--poll-seconds", "0.2", *UNGATED, *flags)

    def cycle(self):
        done = self.start("--max-cycles", "1").finish()
        assert done.code == 0, done.output
        return done.output

    def jobs(self, state):
        found = (json.loads(path.read_text()) for path in self.root.glob(f"jobs/{state}/*/status.json"))
        return {status["file"]: status for status in found}

    def count(self, state):
        return len(list(self.root.glob(f"jobs/{state}/*")))

    def outcomes(self, state):
        return {name: status["outcome"] for name, status in self.jobs(state).items()}

    def health(self, *flags):
        done = self.user.call("service", "health", "--root", "site", *flags)
        report = json.loads(done.stdout)
        assert done.code == (0 if report["healthy"] else 1)
        return {check["name"]: check["status"] for check in report["checks"] if check["status"] != "pass"}


@pytest.fixture
def site(user, clinic, claim_task):
    return Site(user, claim_task.bundle)


@pytest.fixture
def relayed(user, relay, claim_task):
    return Site(user, claim_task.bundle, relay.url)


def stop(service):
    service.child.send_signal(signal.SIGTERM)
    done = service.finish()
    assert done.code == 0, done.output
    return done.output


def test_each_job_is_entered_once_or_put_aside_and_the_log_has_no_value(site, clinic):
    claim = {**CLAIM, "note": "Qzmarker note"}
    site.submit("id-Qzmarker", claim, "1 Qzmarker.json")
    again = json.dumps({"bundle": "claim", "request_id": "id-Qzmarker", "params": claim}, indent=1)
    site.put("2.JSON", again.replace("\n", "\r\n").encode("utf-8-sig"))
    site.submit("id-Qzmarker", CLAIM, "3.json")
    site.submit("4", CLAIM, bundle="../bundles/claim")
    site.submit("5", {"Qzmarker": "x"})
    site.put("6.json", again[:-20])
    site.put("7.yaml", "bundle: claim\nrequest_id: Qzmarker\n")
    site.put("8.json.part", again)

    log = site.cycle()

    assert clinic.new_claims() == [row(claim)]
    assert site.outcomes("done") == {"1 Qzmarker.json": "VERIFIED", "2.JSON": "VERIFIED"}
    assert site.outcomes("failed") == dict.fromkeys(
        ["3.json", "4.json", "5.json", "6.json", "7.yaml"], "REFUSED"
    )
    assert "a job file is JSON" in site.jobs("failed")["7.yaml"]["message"]
    assert [path.name for path in site.root.glob("jobs/inbox/*")] == ["8.json.part"]
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert events == ["started", *["job_taken", "job_ended"] * 7, "stopped"]
    public = log + (site.root / "service" / "heartbeat.json").read_text()
    assert not [value for value in ("Qzmarker", claim["member"]) if value in public]
    assert site.health() == {"running": "fail", "failed_jobs": "warn"}


def test_health_follows_the_service_and_a_second_one_is_refused(site):
    assert site.health() == {"heartbeat": "fail"}
    service = site.start()
    service.expect('"started"')
    assert site.health() == {}
    assert site.health("--max-age", "0") == {"fresh": "fail"}
    audit = json.loads(site.user.succeeds("service", "egress-audit", "--root", "site", "--samples", "1"))
    assert (audit["verdict"], audit["pids_seen"]) == ("clean", [service.child.pid])
    second = site.start().finish()
    assert (second.code, "another service" in second.output) == (2, True)
    service.kill()
    assert site.health() == {"running": "fail"}


def test_it_does_not_start_with_no_outbound_mode_turned_off(site):
    site.user.env["OPENADAPT_NO_OUTBOUND"] = "0"
    refused = site.start().finish()
    assert (refused.code, "--allow-outbound" in refused.output) == (2, True)
    assert not (site.root / "jobs").exists()
    assert site.start("--allow-outbound", "--max-cycles", "1").finish().code == 0
    assert site.health()["no_outbound"] == "warn"


def test_a_queue_script_runs_in_no_outbound_mode_and_stays_out_of_the_log(site):
    script = site.user.cwd / "queue.sh"
    script.write_text(
        'echo Qzmarker; echo "$1 $OPENADAPT_NO_OUTBOUND" > "$OPENADAPT_ONPREM_ROOT/ran"; exit 3'
    )
    done = site.start("--queue-script", script, "--max-cycles", "1").finish()
    assert (done.code, "Qzmarker" in done.output) == (0, False)
    assert (site.root / "ran").read_text() == "once 1\n"
    assert site.health()["last_cycle"] == "warn"


@pytest.mark.privacy
def test_a_stop_after_the_save_has_left_still_reads_it_back(relayed, relay, clinic):
    hold = relay.hold(SAVE, "reply")
    relayed.submit("a", CLAIM)
    relayed.submit("b", {**CLAIM, "amount": "2.50"})
    service = relayed.start()
    hold.wait()
    assert relayed.health("--stuck-after", "0") == {"stuck_jobs": "fail"}
    audit = json.loads(relayed.user.succeeds("service", "egress-audit", "--root", "site", "--samples", "1"))
    assert f"127.0.0.1:{relay.server_port}" in audit["local_peers"]
    service.child.send_signal(signal.SIGTERM)
    hold.release()
    assert service.finish().code == 0
    assert relayed.outcomes("done") == {"a.json": "VERIFIED"}
    assert [path.name for path in relayed.root.glob("jobs/inbox/*")] == ["b.json"]
    assert clinic.new_claims() == [row(CLAIM)]
    assert wait_for(lambda: not relayed.user.live_processes(), "the browser to end")


@pytest.mark.privacy
def test_a_job_that_is_stopped_before_its_save_runs_at_the_next_start(relayed, relay, clinic):
    hold = relay.hold("GET /patients/")
    relayed.submit("a", CLAIM)
    service = relayed.start()
    hold.wait()
    service.child.send_signal(signal.SIGTERM)
    hold.release()
    assert service.finish().code == 0
    assert (relayed.outcomes("processing"), clinic.is_untouched()) == ({"a.json": "CANCELED"}, True)
    relayed.cycle()
    assert (relayed.outcomes("done"), clinic.new_claims()) == ({"a.json": "VERIFIED"}, [row(CLAIM)])


@pytest.mark.privacy
@pytest.mark.parametrize(
    ("side", "state", "outcome", "rows"),
    [("reply", "done", "VERIFIED", [row(CLAIM)]), ("request", "failed", "RECONCILIATION_REQUIRED", [])],
)
def test_a_kill_during_the_save_never_sends_it_again(relayed, relay, clinic, side, state, outcome, rows):
    hold = relay.hold(SAVE, side)
    relayed.submit("a", CLAIM)
    service = relayed.start()
    hold.wait()
    service.kill()
    hold.drop()
    relayed.cycle()
    assert (relayed.outcomes(state), clinic.new_claims()) == ({"a.json": outcome}, rows)


@pytest.mark.privacy
def test_jobs_wait_in_order_while_the_app_is_down(site, clinic):
    claims = [{**CLAIM, "amount": f"{n}.25"} for n in (1, 2)]
    for number, claim in enumerate(claims):
        site.submit(f"job-{number}", claim)
    clinic.stop()
    try:
        site.cycle()
    finally:
        clinic.start()
    assert site.outcomes("processing") == {"job-0.json": "FAILED_PLATFORM", "job-1.json": None}
    assert site.health()["waiting_jobs"] == "warn"
    service = site.start()
    wait_for(lambda: site.count("done") == 2, "both jobs")
    stop(service)
    assert clinic.new_claims() == [row(claim) for claim in claims]


@pytest.mark.privacy
def test_a_document_is_entered_once_and_an_unclear_one_is_held(site, clinic):
    rules = site.root / "bundles" / "claim.intake.yaml"
    rules.write_text("aliases: {member: [Policy no]}\n")
    site.put("claim/1.txt", REFERRAL.format(**CLAIM).replace("Member", "Policy no"))
    site.put("claim/2.txt", "Sent again\n" + REFERRAL.format(**CLAIM).upper().replace("19.95", "19.9500"))
    site.put("claim/3.txt", REFERRAL.format(**CLAIM) + "Amount: 91.95\n")
    site.cycle()
    assert clinic.new_claims() == [row(CLAIM)]
    assert site.outcomes("done") == {"1.txt": "VERIFIED"}
    failed = site.jobs("failed")
    assert "same values" in failed["2.txt"]["message"]
    assert "must read amount" in failed["3.txt"]["message"]


@pytest.mark.privacy
def test_with_a_key_nothing_of_a_job_stays_readable(site, clinic, claim_task):
    site.user.env["OPENADAPT_BUNDLE_KEY"] = "a long passphrase for this test"
    site.user.succeeds("seal", claim_task.bundle, "-o", "site/bundles/sealed")
    claims = [{**CLAIM, "note": f"Qzmarker-{n}-for-the-service"} for n in (1, 2)]
    site.submit("a", claims[0], "Qzmarker-1-for-the-service.json", bundle="sealed")
    site.put("sealed/referral.txt", REFERRAL.format(**claims[1]))
    site.cycle()
    assert sorted(clinic.new_claims()) == [row(claim) for claim in claims]
    assert site.count("done") == 2
    assert [path for claim in claims for path in files_holding(claim["note"], site.user.root)] == []
    assert list(site.user.root.rglob("*Qzmarker*")) == []


@pytest.mark.privacy
def test_a_job_waits_until_its_app_is_in_the_roots_allow_file(user, clinic, claim_task):
    site = Site(user, claim_task.bundle, clinic.url.replace("127.0.0.1", "emr.example"))
    user.env["OPENADAPT_NO_OUTBOUND"] = "1"
    site.submit("a", CLAIM)
    site.cycle()
    assert (site.outcomes("processing"), site.health()["blocked_outbound"]) == ({"a.json": "REFUSED"}, "warn")
    allowed = ("--file", site.root / "no-outbound-allow.json", "add", "127.0.0.1", "--host", "emr.example")
    user.succeeds("no-outbound", "allow", *allowed)
    site.cycle()
    assert (site.outcomes("done"), clinic.new_claims()) == ({"a.json": "VERIFIED"}, [row(CLAIM)])


@pytest.mark.privacy
def test_a_job_that_was_cut_off_is_never_called_refused(relayed, relay, clinic):
    hold = relay.hold(SAVE, "reply")
    relayed.submit("a", CLAIM)
    service = relayed.start()
    hold.wait()
    service.kill()
    hold.drop()
    shutil.rmtree(relayed.root / "bundles/claim")
    relayed.cycle()
    assert relayed.outcomes("failed") == {"a.json": "RECONCILIATION_REQUIRED"}
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_strange_folder_among_the_jobs_fails_the_health_and_is_kept(site):
    (stray := site.root / "jobs/processing/mine").mkdir(parents=True)
    (stray / "notes.txt").touch()
    site.cycle()
    assert (site.health()["last_cycle"], (stray / "notes.txt").exists()) == ("fail", True)
