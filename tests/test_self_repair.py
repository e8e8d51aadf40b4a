"""Probes, self-repair, held pages and site patches. Each ends at a candidate, and none writes to the app."""

import base64
import json
import re
import shutil
import socket

import pytest
import test_grounding
import test_traffic_kinds
from apps.wire import Wire
from support import mending
from support.guarding import Approvers
from support.mending import VALUES, candidates, grant, unwritten
from support.relay import serving
from support.repairing import STORE, Repair
from support.serving import Operator
from support.user import param_flags
from support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("self-repair")
slow = pytest.mark.programs


@pytest.fixture(scope="module")
def claim(new_user, tmp_path_factory):
    with mending.taught(new_user, tmp_path_factory.mktemp("desk")) as claim:
        yield claim


def self_repair(user, claim, changes, *clicks, member="K-2003"):
    """Returns what the run said. Without clicks, the agent is Claude."""
    script = user.cwd / "agent.json"
    script.write_text(json.dumps([{"click": name} for name in clicks]))
    flags = ["--self-repair", *(["--repair-agent", script] if clicks else [])]
    with unwritten(claim.desk, *changes):
        run = user.run(claim.task, VALUES | {"member": member}, *flags)
        run.ends("HALTED_BEFORE_EFFECT", "REJECTED_POLICY")
    return run.process.finish().output


def proposed(user, store="repair-store"):
    """The one candidate, which has been tried and waits for a person."""
    (one,) = candidates(user.cwd / store)
    assert one["state"] == "candidate"
    for campaign in (one["replay_campaign"], one["fault_campaign"]):
        assert campaign["passed"], [case for case in campaign["cases"] if not case["passed"]]
    return one


def saves_with(user, claim, monkeypatch):
    """Once a person has approved it, the candidate makes a right entry for another record, and is active."""
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"
    repair = Repair.known(user, proposed(user)["candidate_id"]).in_canary(Approvers(user, monkeypatch).key, 1)
    before = claim.desk.claims()
    user.run(claim.task, VALUES | {"member": "K-2005"}, *STORE).ends("VERIFIED")
    assert repair.state() == "active"
    assert claim.desk.claims() == [*before, ("K-2005", "20.50", "Second visit")]


def test_a_renamed_save_is_repaired_here_and_by_its_patch_at_another_site(user, new_user, claim, monkeypatch):
    said = self_repair(user, claim, ["lodge"], "Lodge")
    assert "No run uses it until a person approves it" in said, said
    user.succeeds("fleet", "export", proposed(user)["candidate_id"], "--out", "patch.json")
    patch, keys = user.cwd / "patch.json", user.cwd / "keys.json"
    keys.write_text(user.call("local-seal", "key").stdout)
    document = json.loads(patch.read_text())
    assert set(document) == {"schema", "salt", "changes", "key_id", "signature"}
    marks = [mark for change in document["changes"] for side in change.values() for mark in side.values()]
    assert all(mark is None or mark in range(256) for mark in marks)

    with new_user() as other, unwritten(claim.desk, "lodge"):
        own = other.cwd / "own.json"
        own.write_text(other.call("local-seal", "key").stdout)
        edited = other.cwd / "edited.json"
        edited.write_text(json.dumps(document | {"salt": 7}))
        bundle = ("--bundle", claim.task.bundle)
        for file, trusted in [(patch, own), (edited, keys)]:
            done = other.call("fleet", "import", file, *bundle, "--keys", trusted)
            assert (done.code, "is not trusted" in done.output) == (2, True), done.output
        assert not (other.cwd / "repair-store").exists()
        other.succeeds("fleet", "import", patch, *bundle, "--keys", keys)
        assert proposed(other)["source"] == "fleet_patch"
    saves_with(user, claim, monkeypatch)


def test_a_probe_holds_back_a_press_that_deletes_and_opens_no_ledger(user, claim):
    with unwritten(claim.desk):
        assert "PROBE PASSED" in user.succeeds("probe", claim.task.bundle, "--prior", claim.task.bundle)
    assert not (user.home / ".openadapt" / "flow").exists()
    assert "POST /wipe" in self_repair(user, claim, ["folded"], "Tidy up")
    assert candidates(user.cwd / "repair-store") == []


@slow
@pytest.mark.parametrize(
    ("control", "held"),
    [("Quick entry", "tried to save"), ("Archive", "GET /wipe"), ("Sync", "WebSocket")],
)
def test_a_proposed_control_that_writes_is_held_back(user, claim, control, held):
    said = self_repair(user, claim, ["folded", "socket"], control)
    assert held in said.split("No repair:")[1], said
    assert candidates(user.cwd / "repair-store") == []


@slow
def test_a_candidate_whose_control_has_come_to_delete_fails_its_probe(user, claim):
    self_repair(user, claim, ["folded"], "Billing")
    candidate = proposed(user)
    own = user.cwd / "repair-store" / "bundles" / candidate["proposed_files_sha256"]
    vouching = shutil.copytree(own, user.cwd / "vouching")
    with (vouching / "deploy.yaml").open("a") as deploy:
        deploy.write("fence:\n  harmless: [{method: POST, path: /wipe}]\n")
    with unwritten(claim.desk, "folded", "billing-wipes"):
        for target in ([candidate["candidate_id"]], [vouching, "--prior", claim.task.bundle]):
            done = user.call("probe", *target)
            assert (done.code, "POST /wipe" in done.output) == (1, True), done.output


@slow
def test_three_changes_are_repaired_with_three_actions(user, claim, monkeypatch):
    said = self_repair(
        user, claim, ["details", "survey", "folded", "socket"], "Dossier", "No thanks", "Billing"
    )
    assert "No repair" not in said, said
    saves_with(user, claim, monkeypatch)


@slow
def test_a_model_sees_no_value_and_its_wrong_field_fails_the_probe(user, claim):
    with test_grounding.choosing(user, "Discount"):
        assert "does not carry the entered value" in self_repair(user, claim, ["reworded"])
    with test_grounding.choosing(user, "Sum due") as asked:
        self_repair(user, claim, ["reworded"])
    assert not [value for value in ("O'Hara", "2003", "20.50") if value in json.dumps(asked)]
    assert proposed(user)["source"] == "model_suggestion"


@slow
def test_a_wrong_record_is_never_repaired(user, claim):
    with test_grounding.choosing(user, "Sum due") as asked:
        said = self_repair(user, claim, ["reworded", "wrong-link"])
    assert (asked, "no repair may change that" in said) == ([], True), said


@slow
@pytest.mark.parametrize(
    ("kind", "code", "said"), [("draft", 0, "PUT /drafts/"), ("socket", 2, "only the input")]
)
def test_a_probe_holds_drafts_back_and_refuses_a_save_that_it_could_not(user, tmp_path, kind, code, said):
    with serving(Wire(kind, tmp_path / "wire.db")) as app:
        test_traffic_kinds.record(user, app)
        bundle = user.compile().bundle
        app.reset()
        entry = param_flags(f"{name}={value}" for name, value in test_traffic_kinds.ENTRY.items())
        done = user.call("probe", bundle, *entry)
        assert (done.code, said in done.output) == (code, True), done.output
        assert app.store.dump() == test_traffic_kinds.UNTOUCHED


def ref(text, name):
    return re.search(rf'\[(e\d+)\] button "{name}"', text)[1]


@slow
def test_a_held_page_takes_a_repair_over_its_socket(user, claim):
    def ask(op, **more):
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(90)
            line.connect(hold["socket"])
            line.sendall(json.dumps({"op": op, "secret": hold["secret"]} | more).encode() + b"\n")
            with line.makefile() as reply:
                return json.loads(reply.readline())

    with unwritten(claim.desk, "folded", "big"):
        run = user.run(claim.task, VALUES, "--hold-on-halt", "200")
        file = run.folder / "repair-hold.json"
        wait_for(file.exists, "the hold")
        hold = json.loads(file.read_text())
        assert (hold["exit_code"], (run.folder / "report.json").exists()) == (1, True)
        assert ask("screenshot", secret="guess") == {"ok": False, "error": "wrong secret"}
        assert base64.b64decode(ask("screenshot")["png_base64"]).startswith(b"\x89PNG")
        assert min(ask("viewport")["viewport"]) > 400
        assert not ask("propose")["ok"]
        assert ask("click", x=550, y=50) == {"ok": True, "mended": True}
        answer = ask("propose", agent="agent:billing")
        assert ask("release")["ok"]
        run.ends("HALTED_BEFORE_EFFECT")
    (one,) = candidates(user.cwd / "repair-store")
    assert (one["candidate_id"], one["state"]) == (answer["candidate_id"], "candidate")
    assert (file.exists(), user.live_processes()) == (False, [])


@slow
def test_only_an_agent_that_was_granted_the_screen_sees_it_and_shows_a_repair(user, claim):
    operator, access = Operator(user, claim.task), grant(user.cwd / "access.json", "off")
    with unwritten(claim.desk, "folded"), operator.serve("--repair-access", access) as agent:
        assert "needs_repair" not in agent.run("claim-0001", VALUES)
        agent.error("get_repair_screen", repair_token="0" * 48)
        assert "K-2003" not in "".join(agent.heard)

        grant(access)
        stopped = agent.run("claim-0002", VALUES)
        token = stopped["needs_repair"]["repair_token"]
        text = agent.call("get_repair_screen", repair_token=token)["screen_text"]
        click = {"action": "click", "ref": ref(text, "Billing")}
        taught = agent.call("teach_repair", repair_token=token, demonstration=click)
        assert taught["status"] == "pending_approval"
        agent.error("teach_repair", repair_token=token, demonstration=click)
        assert agent.follow(stopped)["outcome"] == "needs_review"
    (one,) = candidates(operator.runs / ".repair" / "repair-store")
    assert (one["candidate_id"], one["state"]) == (taught["candidate_id"], "candidate")
    assert user.live_processes() == []
