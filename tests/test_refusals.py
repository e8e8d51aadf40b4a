"""A mistake gets a message that names its cause, and nothing is written."""

import json
import shutil

import pytest
from support.clinic import CLAIM
from support.user import Task


@pytest.fixture
def task(user, claim_task):
    """A copy that a test may damage."""
    return Task(claim_task.recording, shutil.copytree(claim_task.bundle, user.cwd / "bundle"))


@pytest.fixture(autouse=True)
def nothing_is_written(claim_task, clinic):
    yield
    assert clinic.is_untouched()


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def refused_recording(user, clinic, *flags):
    done = user.call(
        "record", "--url", clinic.url, "--out", "rec", "--headless", "--until-cmd", "true", *flags
    )
    assert done.code == 2, done.output
    assert not (user.cwd / "rec").exists()
    return done.output


def test_a_missing_parameter(user, task):
    assert "amount" in user.run(task, {"member": "K-3307", "note": "x"}).is_refused()


def test_an_unknown_parameter(user, task):
    assert "amuont" in user.run(task, CLAIM | {"amuont": "1"}).is_refused()


@pytest.mark.parametrize("text", [None, "{not json", "[1, 2]"], ids=["missing", "broken", "a list"])
def test_a_bad_params_file(user, task, text):
    if text:
        (user.cwd / "claim.json").write_text(text)
    assert "claim.json" in user.run(task, {}, "--params-file", "claim.json").is_refused()


def test_a_missing_bundle(user):
    assert "nowhere" in user.run(Task(None, "nowhere"), CLAIM).is_refused()


def test_a_tampered_bundle(user, task):
    path = task.bundle / "workflow.json"
    workflow = json.loads(path.read_text())
    (save,) = [step for step in workflow["steps"] if step["effects"]]
    save["effects"][0]["expected_count"] = 2
    path.write_text(json.dumps(workflow))
    message = user.run(task, CLAIM).is_refused()
    assert any(word in message for word in ("digest", "changed")), message


def test_a_misspelt_key_in_a_bundles_check(user, task):
    replace_in(task.bundle / "workflow.json", '"count_new_only"', '"count_new_olny"')
    assert "count_new_olny" in user.run(task, CLAIM).is_refused()


def test_a_misspelt_key_in_the_record_source(user, task):
    replace_in(task.bundle / "deploy.yaml", "sqlite_database", "sqlite_databse")
    assert "sqlite_databse" in user.run(task, CLAIM).is_refused()


def test_a_misspelt_key_in_a_verify_files_check(user, clinic):
    (user.cwd / "verify.yaml").write_text(
        f"verifier: {{kind: sql, sqlite_database: '{clinic.path}', sql_query: SELECT * FROM claims}}\n"
        "effects:\n"
        "  - {kind: record_written, match: {note: {param: note}}, expected_cuont: 1}\n"
    )
    assert "expected_cuont" in refused_recording(user, clinic, "--verify", "verify.yaml")


def test_a_wrong_database_path_when_recording(user, clinic):
    assert "clinci.db" in refused_recording(user, clinic, "--verify", "sqlite:clinci.db")
    assert not (user.cwd / "clinci.db").exists()


def test_a_wrong_database_path_when_running(user, clinic, task):
    replace_in(task.bundle / "deploy.yaml", "clinic.db", "clinci.db")
    done = user.run(task, CLAIM).process.finish()
    assert done.code in (1, 2)
    assert "clinci.db" in done.output
    assert not clinic.path.with_name("clinci.db").exists()


def test_a_browser_setting_that_names_no_file(user, clinic, task):
    user.env["OPENADAPT_FLOW_BROWSER"] = str(user.root / "no-such-browser")
    done = user.run(task, CLAIM).process.finish()
    assert done.code in (1, 2)
    for message in (done.output, refused_recording(user, clinic)):
        assert "no-such-browser" in message
        assert "OPENADAPT_FLOW_BROWSER" in message


def test_compiling_a_folder_that_is_no_recording(user):
    (user.cwd / "empty").mkdir()
    done = user.call("compile", "empty", "--out", "bundle", "--name", "task", "--accept-checks")
    assert done.code == 2
    assert "empty" in done.output
    assert not (user.cwd / "bundle").exists()
