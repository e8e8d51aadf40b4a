"""Programs with branches, judged by the counter's own database."""

import json
import shutil

import pytest
from apps.counter import Counter
from support.relay import serving
from support.user import Task

pytestmark = pytest.mark.xdist_group("branches")
slow = pytest.mark.programs

UNKNOWN = "a dialog that the demonstration did not show"
# What the page does, the member, the amount, and what else the person does. No value is marked.
SHOWN = {
    "plain": ("", "K-2001", "41.25", {}),
    "noted": ("", "K-2002", "18.75", {"note": "Seen twice"}),
    "allergy": ("allergy", "K-2003", "63.15", {"before": "OK"}),
    "denied": ("", "K-2004", "27.35", {"press": "Deny"}),
    "allergy-2": ("allergy", "K-2005", "72.45", {"before": "OK"}),
    "duplicate": ("duplicate", "K-2004", "33.55", {"after": "Save anyway"}),
    "native": ("native", "K-2005", "54.65", {}),
    "permit": ("permit", "K-2006", "86.95", {"permit": "Granted by phone"}),
    "routine": ("kind", "K-2001", "14.15", {"kind": "Routine"}),
    "urgent-2": ("kind", "K-2002", "25.25", {"kind": "Urgent"}),
    "urgent": ("kind", "K-2003", "36.45", {"kind": "Urgent"}),
    "two-lines": ("lines", "K-2001", "12.35", {"lines": [("Swab", "4"), ("Gauze", "7")]}),
    "three-lines": ("lines", "K-2002", "95.85", {"lines": [("Splint", "5"), ("Sling", "5"), ("Tape", "9")]}),
}


class Desk:
    """The app, and recordings of it that are made when they are first asked for."""

    def __init__(self, app, teacher):
        self.app, self.teacher = app, teacher

    def recording(self, name):
        folder = self.teacher.cwd / "recordings" / name
        if not folder.exists():
            self.app.habit, member, amount, more = SHOWN[name]
            self.app.fault = None
            folder.parent.mkdir(exist_ok=True)
            source = self.app.store.source
            made = self.teacher.record(
                self.app.url, lambda page: enter(page, member, amount, **more), "--verify", source
            )
            made.rename(folder)
            (self.teacher.root / "shown").unlink()
        return folder

    def induced(self, *names):
        bundle = self.teacher.cwd / "+".join(names)
        if not bundle.exists():
            self.teacher.succeeds("induce", *map(self.recording, names), "--out", bundle)
        return Task(None, bundle)

    def run(self, user, task, habit, fault=None, **params):
        self.app.habit, self.app.fault, self.app.saves = habit, fault, 0
        return user.run(task, {"member": "K-2007", "amount": "19.95", **params})

    def saves(self, user, task, habit, fault=None, **params):
        before = self.app.claims()
        report = self.run(user, task, habit, fault, **params).ends("VERIFIED")
        row = (params.get("member", "K-2007"), "19.95", params.get("note", ""), params.get("permit"))
        assert (self.app.claims(), self.app.saves) == ([*before, row], 1)
        return report

    def stops(self, user, task, habit, outcome="HALTED_BEFORE_EFFECT", **params):
        run = self.run(user, task, habit, **params)
        run.ends(outcome)
        assert self.app.saves == 0
        return run


def enter(page, member, amount, before=None, press="Save", after=None, lines=(), kind=None, **fields):
    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_response("**/habit"):
        page.get_by_role("row", name=member).get_by_role("link").click()
    if before:
        with page.expect_response("**/noted"):
            click(before)
    for name, value in {"amount": amount, **fields}.items():
        page.fill(f"[name={name}]", value)
    if kind:
        page.select_option("[name=kind]", label=kind)
    if kind == "Urgent":
        page.check("[name=call]")
    for line, (code, units) in enumerate(lines):
        if line:
            click("Add line")
        page.fill(f"[name=items-{line}-code]", code)
        page.fill(f"[name=items-{line}-units]", units)
    click(press)
    if after:
        click(after)
    page.get_by_text("Done").wait_for()


@pytest.fixture(scope="module")
def desk(new_user, tmp_path_factory):
    with serving(Counter(tmp_path_factory.mktemp("counter") / "app.db")) as app, new_user() as teacher:
        yield Desk(app, teacher)


@pytest.fixture(scope="module")
def claim(desk):
    return desk.induced("plain", "noted", "allergy")


def skipped(report):
    return [result["skipped"] for result in report["results"]]


def test_three_demonstrations_give_both_paths_on_new_records(user, desk, claim):
    program = json.loads((claim.bundle / "workflow.json").read_text())
    required = {name: spec["required"] for name, spec in program["param_specs"].items()}
    assert (program["program_format"], required) == (5, {"member": True, "amount": True, "note": False})
    assert skipped(desk.saves(user, claim, "", note="New")) == [False, True, False, False, False]
    report = desk.saves(user, claim, "allergy", member="K-2008")
    assert skipped(report) == [False, False, False, True, False]
    assert report["fence"]["held_back"] == []


def test_a_dialog_with_another_text_is_a_stop(user, desk, claim):
    assert UNKNOWN in desk.stops(user, claim, "deceased").report()["summary"]


def test_contradictory_demonstrations_are_refused(user, desk):
    recordings = map(desk.recording, ["plain", "noted", "denied"])
    done = user.call("induce", *recordings, "--out", "bundle", "--report", "report.json")
    assert done.code == 2, done.output
    assert "Record next:" in done.output, done.output
    report = json.loads((user.cwd / "report.json").read_text())
    assert [doubt["code"] for doubt in report["uncertainties"]] == ["different_saves"]
    assert not (user.cwd / "bundle").exists()


def test_induce_says_what_is_wrong_with_its_arguments(user, desk):
    plain = desk.recording("plain")
    for recordings, said in [([plain], "`compile` takes a single one"), ([plain, "gone"], "no such folder")]:
        done = user.call("induce", *recordings, "--out", "bundle")
        assert done.code == 2, done.output
        assert said in done.output, done.output


@slow
@pytest.mark.parametrize(("habit", "fault"), [("allergy", "slow"), ("late", None)])
def test_a_dialog_that_is_slow_to_come_is_answered(user, desk, claim, habit, fault):
    assert not skipped(desk.saves(user, claim, habit, fault))[1]


@slow
def test_a_dialog_that_says_more_is_another(user, desk, claim):
    desk.stops(user, claim, "longer")


@slow
def test_a_confirmation_is_answered_under_the_one_permit(user, desk):
    task = desk.induced("duplicate", "plain", "native", "allergy")
    for habit in ["", "duplicate", "native"]:
        desk.saves(user, task, habit)
    assert UNKNOWN in desk.stops(user, task, "lapsed").report()["summary"]
    desk.stops(user, task, "other_native")
    desk.stops(user, task, "swap", "REJECTED_POLICY")


@slow
def test_a_field_that_only_some_records_have(user, desk):
    task = desk.induced("plain", "permit")
    desk.saves(user, task, "permit", permit="Granted in writing")
    desk.saves(user, task, "")
    assert "asks for permit" in desk.stops(user, task, "permit").report()["summary"]


@slow
def test_a_choice_decides_a_step(user, desk):
    once = json.loads((desk.induced("routine", "routine", "urgent").bundle / "workflow.json").read_text())
    assert once["steps"][3]["when"] == {"given": ["call_back"]}
    task = desk.induced("routine", "urgent", "urgent-2")
    for kind, stored in [("Urgent", ("u", 1)), ("Routine", ("r", None))]:
        desk.saves(user, task, "kind", kind=kind)
        assert desk.app.store.sql("SELECT kind, call FROM claims")[-1] == stored
    assert "no demonstration had" in desk.run(user, task, "kind", kind="Dental").is_refused()


@slow
def test_every_line_of_a_form_is_entered_and_checked(user, desk):
    task = desk.induced("two-lines", "three-lines")
    assert "No gaps" in user.succeeds("lint", task.bundle)

    def listed(*lines):
        return json.dumps([{"code": code, "units": units} for code, units in lines])

    for lines in [[("Mask", 1)], [("Pad", 2), ("Wrap", 3), ("Pad", 2), ("{line}", 11)]]:
        desk.saves(user, task, "lines", lines=listed(*lines))
        assert desk.app.last_items() == lines
    desk.run(user, task, "lines", "last-line", lines=listed(("Pin", 1), ("Clip", 2))).ends(
        "RECONCILIATION_REQUIRED"
    )
    for bad in ["[]", "Pad", '[{"code": "Pad"}]', listed(("Pad", "two")), listed(*[("Pad", 1)] * 101)]:
        assert "parameter lines" in desk.run(user, task, "lines", lines=bad).is_refused()


@slow
def test_a_stop_and_its_fix_give_a_branch(user, desk):
    task = desk.induced("plain", "noted")
    first, second = (desk.stops(user, task, "allergy", member=member) for member in ["K-2003", "K-2005"])

    def teach(fix):
        return user.call(
            "teach", first.folder, "--fix", desk.recording(fix), "--bundle", task.bundle, "--out", "new"
        )

    for fix, code in [("plain", "nothing_new"), ("duplicate", "another_stop"), ("denied", "different_saves")]:
        done = teach(fix)
        assert done.code == 1, done.output
        assert code in done.output, done.output
        assert not (user.cwd / "new").exists(), done.output
    done = teach("allergy")
    assert done.code == 0, done.output
    assert "POST /noted may be sent" in done.output
    desk.saves(user, Task(None, user.cwd / "new"), "allergy")

    examples = ["--example", first.folder, desk.recording("allergy")]
    examples += ["--example", second.folder, desk.recording("allergy-2")]
    user.succeeds("teach-branch", *examples, "--bundle", task.bundle, "--out", "proposed")
    candidate = json.loads((user.cwd / "proposed/repair/candidate.json").read_text())
    assert candidate["state"] == "candidate"
    user.succeeds("repair", "review", candidate["candidate_id"], "--reviewed-by", "dana")
    for kind in ["replay", "fault"]:
        user.succeeds("repair", "campaign", candidate["candidate_id"], "--kind", kind)


@slow
def test_mining_proposes_what_several_recordings_show(user, desk):
    task = desk.induced("plain", "noted")
    for name in ["plain", "allergy", "allergy-2", "duplicate", "native", "denied"]:
        shutil.copytree(desk.recording(name), user.cwd / "seen" / name)
    before = (task.bundle / "workflow.json").read_bytes()
    user.succeeds("mine", "seen", "--bundle", task.bundle, "--out", "mined")
    mining = json.loads((user.cwd / "mined/mining.json").read_text())
    found = [(len(branch["recordings"]), bool(branch["candidate_id"])) for branch in mining["branches"]]
    assert (mining["covered"], found) == (1, [(2, True), (1, False), (1, False)]), mining
    assert [name for name, _ in mining["set_aside"]] == ["seen/denied"]
    assert (task.bundle / "workflow.json").read_bytes() == before


@slow
def test_answers_make_a_parameter_and_an_optional_dialog(user, desk):
    shutil.copytree(desk.recording("allergy"), user.cwd / "rec")
    task = user.compile()
    asked = user.call("disambiguate", task.bundle)
    assert asked.code == 2, asked.output
    assert "parameter_candidate:step_002 (CONSEQUENTIAL)" in asked.output, asked.output
    answers = {"parameter_candidate:step_002": "param", "optional_dialog:step_001": "sometimes"}
    (user.cwd / "answers.json").write_text(json.dumps(answers))
    user.succeeds("disambiguate", task.bundle, "--answers", "answers.json", "--write")
    user.succeeds("disambiguate", task.bundle)
    desk.app.habit = ""
    user.run(task, {"amount": "19.95"}).ends("VERIFIED")
    assert desk.app.claims()[-1] == ("K-2003", "19.95", "", None)


def test_the_python_names(desk, tmp_path):
    from openadapt_flow.compiler import induce_program
    from openadapt_flow.compiler.disambiguation import apply_answers, detect_ambiguities

    refused = induce_program(map(desk.recording, ["plain", "denied"]))
    assert not refused.certified
    assert refused.uncertainties[0].record_next
    workflow = induce_program(map(desk.recording, ["plain", "allergy"])).workflow
    (question,) = detect_ambiguities(workflow)
    apply_answers(workflow, {question.id: question.default_key}).workflow.save(tmp_path / "bundle")
    saved = json.loads((tmp_path / "bundle/workflow.json").read_text())
    assert saved["steps"][1]["when"] == {"shown": {"says": "* has an allergy on file."}}
    assert (tmp_path / "bundle/deploy.yaml").exists()
