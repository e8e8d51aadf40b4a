"""A run with no terminal waits for a signed answer, and saves only what was approved."""

import json
import shutil
import subprocess

import pytest
from support import browser, guarding, office
from support.approving import asking, open_request
from support.clinic import CLAIM, row
from support.waiting import DEADLINE_S, wait_for

app = office.app


@pytest.fixture
def people(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    return guarding.Approvers(user, monkeypatch)


def test_a_signed_yes_saves_once_and_serves_no_other_run(user, clinic, claim_task, people):
    run, request = asking(user, claim_task)
    assert {field["after"] for field in request["fields"]} == set(CLAIM.values())
    assert (run.folder / request["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert clinic.is_untouched()
    assert people.answer(run.folder)["ok"]
    assert run.ends("VERIFIED")["approval"]["decision"] == "approved"

    again, other = asking(user, claim_task)
    (answer,) = run.folder.glob("item-approval/answer-*.json")
    shutil.copy(answer, user.cwd / "copy")
    (user.cwd / "copy").rename(again.folder / "item-approval" / f"answer-{other['request_id']}.json")
    assert "request_mismatch" in again.ends("HALTED_BEFORE_EFFECT")["summary"]
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_stranger_and_the_starter_cannot_answer_and_a_no_writes_nothing(user, clinic, claim_task, people):
    her_own = user.run(claim_task, CLAIM, "--started-by", "ann.okafor", gated=True)
    assert "nobody could answer" in her_own.is_refused()
    run, _ = asking(user, claim_task)
    stranger = people.quick_key("stranger")
    assert people.answer(run.folder, key=stranger)["code"] == "human_approver_unregistered"
    assert people.answer(run.folder, "decline", "--reason", "wrong_values")["ok"]
    assert run.ends("HALTED_BEFORE_EFFECT")["approval"]["decision"] == "declined"
    assert clinic.is_untouched()


def test_an_unanswered_request_expires(user, clinic, claim_task, people):
    report = user.run(claim_task, CLAIM, "--approval-wait", "0.2", gated=True).ends("HALTED_BEFORE_EFFECT")
    assert report["approval"]["decision"] == "approval_required"
    assert clinic.is_untouched()


def test_a_record_that_changes_after_the_request_is_not_saved(user, clinic, claim_task, people):
    run, _ = asking(user, claim_task)
    clinic.sql("UPDATE patients SET name = 'Someone Else' WHERE number = ?", CLAIM["member"])
    assert people.answer(run.folder)["ok"]
    run.ends("HALTED_BEFORE_EFFECT")
    assert clinic.new_claims() == []


@pytest.mark.parametrize(
    "change",
    [
        "document.querySelector('#amount').value = '199.5'",
        "document.querySelector('#urgent').checked = true",
        "location.href = '/patients/1'",
        "amount.insertAdjacentHTML('afterend', '<input type=hidden name=urgent value=on>')",
    ],
    ids=["our-field", "another-field", "another-record", "a-new-hidden-field"],
)
def test_a_screen_that_changes_after_the_request_is_not_saved(user, clinic, claim_task, people, change):
    with browser.chromium() as endpoint:
        run, _ = asking(user, claim_task, "--browser-cdp-endpoint", endpoint)
        with browser.person(endpoint, clinic.url) as page:
            page.evaluate(change)
        assert people.answer(run.folder)["ok"]
        run.ends("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")
    assert clinic.is_untouched()


@pytest.mark.parametrize(("field", "outcome"), [("folded", "HALTED_BEFORE_EFFECT"), ("nonce", "VERIFIED")])
def test_a_folded_field_is_bound_and_a_token_may_turn_over(
    user, clinic, relay, claim_task, people, field, outcome
):
    relay.added_to_pages = b"<input id=folded name=folded hidden><input id=nonce name=nonce type=hidden>"
    with browser.chromium() as endpoint:
        run, _ = asking(user, claim_task, "--browser-cdp-endpoint", endpoint, "--url", relay.url)
        with browser.person(endpoint, relay.url) as page:
            page.evaluate(f"document.getElementById('{field}').value = 'changed'")
        assert people.answer(run.folder)["ok"]
        run.ends(outcome)
    assert clinic.new_claims() == ([row(CLAIM)] if outcome == "VERIFIED" else [])


def test_a_tampered_request_is_not_saved(user, clinic, claim_task, people):
    run, request = asking(user, claim_task)
    files = run.folder / "item-approval"
    for name, code in [("{}.png", "frame_digest_mismatch"), ("details-{}.json", "request_digest_mismatch")]:
        path = files / name.format(request["request_id"])
        original = path.read_bytes()
        path.write_bytes(original.replace(b"19.95", b"1.00") + b" ")
        assert people.answer(run.folder)["code"] == code
        assert user.call("approver", "answer", run.folder, "--approver-key", people.key).code == 2
        path.unlink()
        assert not people.answer(run.folder)["ok"]
        path.write_bytes(original)
    (path,) = files.glob("request-*.json")
    path.write_text(path.read_text().replace("19.95", "1.00"))
    assert people.answer(run.folder)["ok"]
    assert "request_digest_mismatch" in run.ends("HALTED_BEFORE_EFFECT")["summary"]
    assert clinic.is_untouched()


@pytest.mark.parametrize("code", ["human_approver_unregistered", "self_approval"])
def test_the_run_itself_refuses_a_removed_signer_and_its_starter(user, clinic, claim_task, people, code):
    """The answer is made in a copy of the folder, where nothing speaks against it."""
    key = people.quick_key("ben")
    user.succeeds("approver", "setup", "ben", "--key", key, "--signer-key", people.key)
    run, _ = asking(user, claim_task, *(["--started-by", "user:Ben"] if code == "self_approval" else []))
    copy = shutil.copytree(run.folder, user.cwd / "copy", ignore=shutil.ignore_patterns("*.lock"))
    if code == "self_approval":
        assert people.answer(copy, key=key)["code"] == code
        sign_regardless(user, copy, key)
    else:
        assert people.answer(copy, key=key)["ok"]
        user.succeeds("jit", "approver", "remove", "--principal", "ben", "--signer-key", people.key)
    (run.folder / "item-approval/run-initiator.json").unlink()
    (answer,) = copy.glob("item-approval/answer-*.json")
    answer.rename(run.folder / answer.relative_to(copy))
    assert code in run.ends("HALTED_BEFORE_EFFECT")["summary"]
    assert clinic.is_untouched()


def sign_regardless(user, folder, key):
    """Writes the answer that `--approver-signer stdio` asks to have signed, though the command refuses it."""
    public = guarding.public_key(user.succeeds("jit", "approver", "list").split("ben\t")[1])
    through = ("--approver-signer", "stdio", "--approver-public-key", public)
    command = user.start(
        "item-approval", "approve", *open_request(user, folder), *through, stdin=subprocess.PIPE
    )
    message = bytes.fromhex(json.loads(command.expect("\n"))["message_hex"])
    (user.cwd / "message").write_bytes(message)
    openssl = (
        f"openssl pkeyutl -sign -rawin -in message -passin env:OPENADAPT_JIT_KEY_PASSPHRASE -inkey {key.name}"
    )
    signature = "ed25519:" + subprocess.check_output(openssl.split(), cwd=user.cwd, env=user.env).hex()
    reply = {"schema": "openadapt-flow.approver-sign-response/v1", "signature": signature}
    command.child.communicate(json.dumps(reply).encode(), timeout=DEADLINE_S)
    assert "self_approval" in command.finish().stdout
    answer = json.loads(message.split(b"\0")[1])
    answer["attestation"] = {"signer": "ben", "method": "desktop_key", "signature": signature}
    (folder / f"item-approval/answer-{answer['request_id']}.json").write_text(json.dumps(answer))


def test_problems_only_asks_about_a_repeat_and_not_about_the_first(user, clinic, claim_task, people):
    mode = ("--approval-mode", "problems_only")
    approval = user.run(claim_task, CLAIM, *mode, gated=True).ends("VERIFIED")["approval"]
    assert (approval["mode"], approval["decision"]) == ("problems_only", "no_person")
    run, request = asking(user, claim_task, *mode)
    assert "already there" in request["provenance"]["reason"]
    assert people.answer(run.folder, "decline", "--reason", "wrong_values")["ok"]
    run.ends("HALTED_BEFORE_EFFECT")
    assert clinic.new_claims() == [row(CLAIM)]


def test_each_of_two_saves_has_its_own_answer(user, app, people):
    def claim_then_call(page):
        office.add_claim(page)
        office.save(page, "#log", topic="Wants a receipt")

    task, entry = app.teach(claim_then_call, *office.SHOWN, "topic"), office.ENTRY | {"topic": "Cover"}
    run, first = asking(user, task, claim=entry)
    people.answer(run.folder)
    wait_for(lambda: len(list(run.folder.glob("item-approval/request-*"))) == 2, "the second request")
    files, second = run.folder / "item-approval", open_request(user, run.folder)[2]
    (files / f"answer-{second}.json").hardlink_to(files / f"answer-{first['request_id']}.json")
    assert "request_mismatch" in run.ends("RECONCILIATION_REQUIRED")["summary"]
    assert (app.claims(), app.calls()) == ([office.CLAIM], [])

    # The claim is now a repeat, and the call is not.
    run, _ = asking(user, task, "--approval-mode", "problems_only", claim=entry | {"topic": "Fees"})
    people.answer(run.folder)
    approval = run.ends("VERIFIED")["approval"]
    assert (approval["decision"], approval["needs_person"], len(approval["approvals"])) == (
        "approved",
        True,
        1,
    )
    assert (len(app.claims()), len(app.calls())) == (2, 1)
