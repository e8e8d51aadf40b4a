"""One task with two programs: each entry gets exactly one of them, or none."""

import json

import pytest
from apps import office
from PIL import Image
from support.office import CLAIM, ENTRY, SHOWN, add_claim
from support.relay import serving
from support.user import Task


@pytest.fixture(scope="module")
def taught(new_user, tmp_path_factory):
    with (
        serving(office.Office(tmp_path_factory.mktemp("office") / "a.db", False)) as app,
        new_user() as teacher,
    ):
        app.bundle = teacher.teach(app.url, add_claim, app.store.source, SHOWN).bundle
        yield app


@pytest.fixture
def app(taught):
    taught.reset()
    return taught


def variants(user, app, **conditions):
    for name, when in conditions.items():
        user.succeeds("variants", "add", "set", "--variant", f"{name}={app.bundle}", *when)
    return Task(None, user.cwd / "set")


def routed(user, *flags):
    done = user.call("route", "set", *flags)
    decision = json.loads(done.stdout)
    assert done.code == (0 if decision["outcome"] == "ROUTED" else 2)
    return decision.get("variant", decision["reason"])


def test_an_input_chooses_and_no_other_value_runs(user, app):
    when = [{"inputs": {"payer": "north"}}, {"inputs": {"payer": ["south", "west"]}}]
    listed = [
        {"name": name, "bundle": str(app.bundle), "when": it} for name, it in zip("ab", when, strict=True)
    ]
    (user.cwd / "spec.json").write_text(json.dumps({"name": "claim", "variants": listed}))
    user.succeeds("variants", "author", "--spec", "spec.json", "--out", "set")
    task = Task(None, user.cwd / "set")
    assert [routed(user, "--param", f"payer={it}") for it in ("west", "West")] == ["b", "no_variant_matched"]
    assert "no_variant_matched" in user.run(task, ENTRY | {"payer": "east"}).is_refused()
    run = user.run(task, ENTRY | {"payer": "north"}, request_id="r-1")
    run.ends("VERIFIED")
    assert json.loads((run.folder / "variant-report.json").read_text())["decision"]["variant"] == "a"
    assert "other inputs" in user.run(task, ENTRY | {"payer": "south"}, request_id="r-1").is_refused()
    assert app.claims() == [CLAIM]
    shadowed = user.call("variants", "add", "set", "--variant", f"c={app.bundle}", "--when-theme", "dark")
    assert (shadowed.code, "could both fit" in shadowed.output) == (2, True)
    assert len(json.loads(user.succeeds("variants", "show", "set"))["variants"]) == 2


def test_the_screen_chooses_and_a_changed_screen_does_not_save_again(user, app, monkeypatch):
    task = variants(user, app, old=["--when-no-text", "Release 5"], new=["--when-text", "Release 5"])
    assert "The variant was old" in user.run(task, ENTRY, request_id="r-1").ends("VERIFIED")["summary"]
    monkeypatch.setattr(office, "SEARCH", f"<p>Release 5</p>{office.SEARCH}")
    assert routed(user) == "new"
    assert user.run(task, ENTRY, request_id="r-1").ends("VERIFIED")["idempotent_replay"]
    assert (app.claims(), len(app.posts)) == ([CLAIM], 1)


def test_a_picture_is_of_one_theme_or_of_neither(user, app):
    variants(user, app, day=["--when-theme", "light"], night=["--when-theme", "dark"])
    for grey, expected in [(250, "day"), (20, "night"), (128, "no_variant_matched")]:
        Image.new("RGB", (64, 64), (grey,) * 3).save(user.cwd / "first.png")
        assert routed(user, "--first-screen", "first.png") == expected
    assert routed(user, "--first-screen", "none.png") == "first_screen_unavailable"


@pytest.mark.programs
def test_a_stopped_variant_is_resumed_through_its_set(user, app):
    task = variants(user, app, day=["--when-theme", "light"], night=["--when-theme", "dark"])
    app.store.sql("UPDATE members SET number = 'K-33070' WHERE id = 2")
    run = user.run(task, ENTRY, request_id="r-1")
    run.ends("REJECTED_POLICY")
    app.store.sql("UPDATE members SET number = 'K-3307' WHERE id = 2")
    assert user.start("resume", run.folder, terminal=True).answer("y").code == 0
    assert app.claims() == [CLAIM]
