"""Markers are planted in a real run, and looked for in all that is made to leave the computer."""

import base64
import hashlib
import json
import re
import shutil
import signal
import subprocess
import zipfile
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from PIL import Image
from support import mending
from support.clinic import SHOWN, Clinic, add_claim, row
from support.leaks import files_holding
from support.paths import BUILT, CHECKOUT
from support.serving import Operator
from support.waiting import DEADLINE_S

pytestmark = pytest.mark.xdist_group("redaction")
slow = pytest.mark.privacy

MODELS = {"OPENADAPT_FLOW_OCR_MODELS": str(CHECKOUT / ".cache" / "ocr")}
NO_MODELS = {"OPENADAPT_FLOW_OCR_MODELS": "nowhere"}
MANIFEST, APPROVAL = ".openadapt-sanitization.json", ".openadapt-approval.json"
ENTRY = {"member": "K-3307", "amount": "7319.46", "note": "seen for zygomycosis"}
# The shown record, the run's record, and a patient who is only listed beside them.
PEOPLE = {
    7: ("Ottoline Fairweather", "1949-06-17"),
    9: ("Quillon Vrabec", "1957-08-23"),
    8: ("ysolde thrupp", "1962-11-29"),
}
MARKERS = [word for person in PEOPLE.values() for word in " ".join(person).split()]
MARKERS += [*SHOWN.values(), *ENTRY.values(), "zygomycosis", "K-33070", "555-0141"]


@pytest.fixture(scope="module")
def planted(new_user, tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("planted") / "clinic.db")
    for key, person in PEOPLE.items():
        clinic.sql("UPDATE patients SET name = ?, born = ? WHERE id = ?", *person, key)
    with new_user() as owner:
        task = owner.teach(clinic.url, add_claim, clinic.source, SHOWN)
        saved = owner.run(task, ENTRY, request_id="claim-0001")
        saved.ends("VERIFIED")
        clinic.set_fault("truncate-note")
        stopped = owner.run(task, ENTRY)
        stopped.ends("HALTED_BEFORE_EFFECT")
        clinic.set_fault("none")
        assert clinic.new_claims() == [row(SHOWN), row(ENTRY)]
        yield SimpleNamespace(
            clinic=clinic, task=task, saved=saved.folder, stopped=stopped.folder, owner=owner
        )
    clinic.stop()


def in_text(text, markers=MARKERS):
    return [marker for marker in markers if marker.lower() in text.lower()]


def in_bytes(folder):
    return {marker: found for marker in MARKERS if (found := files_holding(marker, folder))}


def read(png):
    request = json.dumps({"do": "read", "frame": str(png)})
    done = subprocess.run(
        [BUILT / "examples" / "measure"],
        input=request,
        env=MODELS,
        capture_output=True,
        text=True,
        check=True,
    )
    return "\n".join(text for _, text in json.loads(done.stdout))


def sanitize(user, source, kind, *flags, out="copy"):
    user.succeeds("sanitize", source, "--kind", kind, "--out", out, *flags)
    return user.cwd / out


def fails(user, *args):
    done = user.call(*args)
    assert done.code == 1, done.output
    return done.output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_marker_is_in_a_copy_and_no_copy_runs(user, planted):
    user.env |= NO_MODELS
    task, before = planted.task, planted.clinic.dump()
    sources = {
        "rec": task.recording,
        "bundle": task.bundle,
        "saved": planted.saved,
        "stopped": planted.stopped,
    }
    assert set(MARKERS) == {marker for source in sources.values() for marker in in_bytes(source)}
    for name, source in sources.items():
        original = contents(source)
        copy = sanitize(user, source, {"rec": "recording", "bundle": "bundle"}.get(name, "run"), out=name)
        assert (in_bytes(copy), contents(source)) == ({}, original)
    assert "Save claim" in (user.cwd / "rec" / "screens.jsonl").read_text()
    assert "Save claim" in (user.cwd / "saved" / "report.html").read_text()
    assert json.loads((user.cwd / "saved" / "report.json").read_text())["transaction_outcome"] == "VERIFIED"
    (picture,) = (user.cwd / "stopped").glob("*.png")
    assert len(Image.open(picture).getcolors()) < 30, "without OCR, only flat areas are left"

    for name in ("rec", "bundle"):
        (user.cwd / name / MANIFEST).unlink()
    for command in (
        ["compile", "rec", "--out", "new", "--name", "x"],
        ["replay", "bundle", "--url", planted.clinic.url],
    ):
        done = user.call(*command)
        assert (done.code, "sanitized copy" in done.output) == (2, True), done.output
    assert user.call("resume", "stopped").code != 0
    assert planted.clinic.dump() == before


def test_what_cannot_be_checked_is_left_out_and_a_person_can_hide_more(user, planted):
    source = shutil.copytree(planted.task.recording, user.cwd / "rec")
    (source / "Fairweather.pdf").write_bytes(b"%PDF Fairweather")
    (source / "broken.png").write_bytes(b"Fairweather")
    (source / "link.txt").symlink_to(source / "meta.json")
    (source / "notes.txt").write_text("FAIRWEATHER%2C+ottoline, born 17 June 1949, is a beekeeper")
    (source / "chidi.nowak.csv").write_text("name;remark\r\nMark Page;prefers mornings\r\n")
    copy = sanitize(user, source, "recording")
    assert [path.read_text() for path in copy.glob("redacted-?.csv")] == [
        "name;remark\n[REDACTED];[REDACTED]\n"
    ]
    assert (in_bytes(copy), len(json.loads((copy / MANIFEST).read_text())["left_out"])) == ({}, 3)
    assert (copy / "notes.txt").read_text() == "[REDACTED], born [DATE], is a beekeeper"

    more = user.cwd / "more.json"
    more.write_text(json.dumps({"text": [{"find": "beekeeper", "replacement": "[JOB]"}]}))
    again = ("sanitize", source, "--kind", "recording", "--redactions", more, "--out")
    assert "--overwrite" in fails(user, *again, copy)
    for out in (source, source / "inside", user.cwd, user.home.parent):
        fails(user, *again, out, "--overwrite")
    user.succeeds(*again, copy, "--overwrite")
    assert (copy / "notes.txt").read_text().endswith("is a [JOB]")


def test_an_approval_is_for_exact_bytes(user, planted):
    original = shutil.copytree(planted.task.bundle, user.cwd / "bundle")
    copy, archive = sanitize(user, original, "bundle"), user.cwd / "copy.approved.zip"
    review = user.start("review-sanitized", copy, "--original", original, "--no-open")
    link = re.search(r"http://\S+", review.expect("Ctrl-C"))[0]
    with urlopen(link, timeout=DEADLINE_S) as page:
        assert {"K-2041", "[REDACTED]"} <= set(re.split("[\n<>]", page.read().decode()))
    with pytest.raises(HTTPError, match="404"):
        urlopen(link.rpartition("/")[0], timeout=DEADLINE_S)
    review.child.send_signal(signal.SIGINT)
    assert review.finish().code == 0

    approve = ("approve-sanitized", copy, "--reviewer", "dana", "--original")
    fails(user, *approve, planted.task.recording)
    digest = re.search(r"sha256=(\w+)", user.succeeds(*approve, original))[1]
    assert digest == hashlib.sha256(archive.read_bytes()).hexdigest()
    unpack = ("materialize-approved", "--archive", archive, "--approval", copy / APPROVAL, "--out")
    fails(user, *unpack, "there", "--expect-archive-sha256", "0" * 64)
    user.succeeds(*unpack, "there", "--expect-archive-sha256", digest)
    assert sorted(contents(user.cwd / "there").values()) == sorted(contents(copy).values())

    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr("../escaped.txt", "x")
    assert "not the one" in fails(user, *unpack, "other")
    forged = {"approved_derivative_sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    forged["approved_archive_size_bytes"] = archive.stat().st_size
    (copy / APPROVAL).write_text(json.dumps(json.loads((copy / APPROVAL).read_text()) | forged))
    assert "may not hold" in fails(user, *unpack, "other")
    assert not (user.cwd / "other").exists()
    (copy / "deploy.yaml").write_text("name: K-2041")
    assert "has changed" in fails(user, *approve, original)


def test_a_report_is_redacted_where_it_lies_and_its_original_still_counts(user, planted):
    user.env |= NO_MODELS
    run = shutil.copytree(planted.saved, user.cwd / "run")
    report = json.loads((run / "report.json").read_text())
    ordinary = user.cwd / "ordinary"
    shutil.copytree(run, ordinary, ignore=shutil.ignore_patterns("seal.json"))
    (ordinary / "report.json").write_text(
        json.dumps(report | {"execution_entry_url": "http://emr/?state=NY"})
    )
    user.succeeds("local-seal", "run", ordinary)
    report["execution_entry_url"] += "?token_main=s3ss10n"
    (run / "report.json").write_text(json.dumps(report))
    assert "unredacted" in fails(user, "local-seal", "run", run)

    done = json.loads(user.succeeds("redact-report", run, "--secrets-only", "--json"))
    found = {"pointer": "/execution_entry_url", "reason": "url_param:token_main", "by": "redact-report"}
    assert (done["redactions"], done["moved_seals"]) == ({"report.json": [found]}, ["seal.json"])
    assert "/params/member" in user.succeeds("redact-report", run)
    assert "nothing to redact" in user.succeeds("redact-report", run)
    user.succeeds("local-seal", "run", run)
    for name in ("report.json", "report.html", "seal.json"):
        assert in_text((run / name).read_text(), [*MARKERS, "s3ss10n"]) == []
    assert ENTRY["note"] in user.succeeds("explain", run)
    assert "not redacted" in fails(user, "redact-report", run, "--policy", "missing.json")


@slow
def test_ocr_finds_no_marker_in_a_sanitized_picture(user, planted):
    user.env |= MODELS
    copy = sanitize(user, planted.stopped, "run")
    (picture,) = copy.glob("*.png")
    assert {"Quillon", "Vrabec", "1957-08-23", "7319.46"} <= set(
        in_text(read(planted.stopped / picture.name))
    )
    left = read(picture)
    assert (in_text(left), re.findall(r"\d\d", left), "Amount" in left) == ([], [], True), left
    assert base64.b64encode(picture.read_bytes()).decode() in (copy / "report.html").read_text()
    user.succeeds("approve-sanitized", copy, "--original", planted.stopped, "--reviewer", "dana")


@slow
def test_with_scrubbing_on_a_runs_own_page_and_picture_are_redacted(user, planted):
    user.env |= MODELS | {"OPENADAPT_FLOW_SCRUB": "on"}
    planted.clinic.set_fault("truncate-note")
    run = user.run(planted.task, ENTRY)
    report = run.ends("HALTED_BEFORE_EFFECT")
    planted.clinic.set_fault("none")
    assert in_text((run.folder / "report.html").read_text() + read(run.folder / report["screen_png"])) == []


@slow
def test_no_marker_is_in_mcp_replies_logs_or_seals(user, planted):
    operator, entry = Operator(user, planted.task), ENTRY | {"amount": "7319.48"}
    with operator.serve() as agent:
        for fault, outcome in [
            ("none", "done"),
            ("swap-record", "needs_review"),
            ("drop-write", "not_sure_if_saved"),
        ]:
            planted.clinic.set_fault(fault)
            result = agent.run(f"claim-{fault}", entry)
            assert result["outcome"] == outcome
            if outcome == "needs_review":
                agent.item(result)
        agent.call("list_workflows")
        agent.call("list_needs_attention")
    planted.clinic.set_fault("none")
    seals = [path.read_text() for path in operator.runs.rglob("seal.json")]
    assert (in_text("".join([*agent.heard, agent.log(), *seals]), [*MARKERS, "7319"]), len(seals)) == ([], 3)


@slow
def test_an_agent_repairs_from_a_redacted_screen(user, new_user, tmp_path):
    user.env |= MODELS
    markers, access = ["K-2003", "Hara", "2003"], user.cwd / "access.json"
    with mending.taught(new_user, tmp_path) as claim, mending.unwritten(claim.desk, "folded"):
        operator = Operator(user, claim.task)
        with operator.serve("--repair-access", mending.grant(access, "ask_each_time")) as agent:
            offer = agent.run("claim-0001", mending.VALUES)["needs_repair"]
            token = {"repair_token": offer["repair_token"]}
            assert offer["human_approval_required"]
            agent.error("get_repair_screen", **token)
            agent.error("teach_repair", **token, demonstration={"action": "click", "x": 1, "y": 1})
            approve = ("repair", "approve-screen", offer["token_id"], "--by", "dana")
            approve += ("--repair-dir", operator.runs / ".repair")
            fails(user, *approve)
            person = user.start(*approve, terminal=True)
            person.expect("Type yes")
            person.press("yes\n")
            assert person.finish().code == 0
            approved = agent.call("get_repair_screen", **token)

            mending.grant(access, "scrubbed_only")
            screen = agent.call("get_repair_screen", **token)
            assert (screen["scrubbed"], screen["screen_text"]) == (True, approved["screen_text"])
            (tmp_path / "screen.png").write_bytes(base64.b64decode(screen["screen_png_base64"]))
            seen = read(tmp_path / "screen.png")
            assert (in_text(seen + screen["screen_text"] + agent.log(), markers), "Billing" in seen) == (
                [],
                True,
            )
            click = {
                "action": "click",
                "ref": re.search(r'\[(e\d+)\] button "Billing"', screen["screen_text"])[1],
            }
            assert agent.call("teach_repair", **token, demonstration=click)["status"] == "pending_approval"
        assert list((operator.runs / ".repair" / "screens").iterdir()) == []
