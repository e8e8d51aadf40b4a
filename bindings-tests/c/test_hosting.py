"""The library as a guest in a C process: memory, threads and signals."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from conftest import Program
from runner import HERE, build, compiled
from support.clinic import CLAIM, row

VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]
VALGRIND += ["--errors-for-leak-kinds=definite,indirect", "--show-leak-kinds=definite,indirect"]

# Answers the first command, but can be sent no other.
DEAF_BROWSER = """
import json, os, time
first = json.loads(os.read(3, 1 << 16).split(b"\\0")[0])
os.close(3)
os.write(4, json.dumps({"id": first["id"], "result": {}}).encode() + b"\\0")
time.sleep(2)
"""


@pytest.fixture(scope="module")
def own_store(library_dir, tmp_path_factory):
    return Program(*compiled(HERE / "own_store.c", library_dir, tmp_path_factory.mktemp("c")))


@pytest.fixture(scope="module")
def c_runner(library_dir, tmp_path_factory):
    return Program(*build(library_dir, tmp_path_factory.mktemp("c")))


@pytest.fixture
def start(c_runner, user, shown_bundle, relay):
    return lambda: c_runner.start(
        user, "run", "ledger.db", shown_bundle, relay.url, "claim-0001", *CLAIM.values()
    )


def answer(process):
    done = process.finish()
    assert done.code == 0, done.output
    return done.stdout


@pytest.mark.parametrize(
    ("part", "store"), [("guard", "store 1 2 3\n"), ("verify", "store 7\n")], ids=["guard", "verify"]
)
def test_it_is_clean_under_valgrind(own_store, user, new_user, part, store):
    for owner, keys in ((user, "keys.json"), (new_user(), "other.json")):
        owner.succeeds("local-seal", "key", "pin", user.cwd / keys)
    done = Program([*VALGRIND, *own_store.argv], own_store.env).start(user, part).finish()
    assert (done.code, done.stdout, done.stderr) == (0, store, "")


def test_sixteen_threads_share_one_engine(own_store, user):
    output = answer(own_store.start(user, "threads"))
    *lines, store = [line.split() for line in output.splitlines()]
    assert sorted(map(int, store[1:])) == [*range(16), 99], output
    expected = [(number, "VERIFIED") for number in [*range(16), 99]] + [(99, "refused")] * 15
    assert sorted((int(line[0]), line[1]) for line in lines) == expected, output


def test_a_run_reports_progress_and_leaves_the_output_and_signals_alone(start, clinic):
    # The runner itself compares every disposition and its mask, at each step and at the end.
    process = start()
    assert answer(process) == "VERIFIED\n"
    *lines, _summary = process.finish().stderr.splitlines()
    told = {word: [] for word in ("progress", "status", "proposal")}
    for word, text in (line.split(" ", 1) for line in lines):
        told[word].append(json.loads(text))
    assert told["progress"] == told["status"]
    assert (told["progress"][0]["step"], told["progress"][-1]["state"]) == (1, "reading_back")
    (proposal,) = told["proposal"]
    assert CLAIM["note"] in [value["text"] for value in proposal["values"]]
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_runs_failing_approver_is_an_error_and_saves_nothing(start, user, clinic):
    user.env["APPROVER_FAILS"] = "1"
    assert answer(start()) == "error callback_failed\n"
    assert clinic.is_untouched()


def test_writing_to_a_browser_that_has_gone_does_not_end_the_host(start, user, clinic):
    browser = user.cwd / "deaf-browser"
    browser.write_text(f"#!{sys.executable}{DEAF_BROWSER}")
    browser.chmod(0o755)
    user.env["OPENADAPT_FLOW_BROWSER"] = str(browser)
    assert answer(start()) == "FAILED_PLATFORM\n"
    assert clinic.is_untouched()


@pytest.mark.parametrize(
    ("request_line", "outcome", "claims"), [("GET /search", "FAILED_PLATFORM", 0), ("POST /", "VERIFIED", 1)]
)
def test_a_browser_killed_mid_run_does_not_end_the_host(start, relay, clinic, request_line, outcome, claims):
    hold = relay.hold(request_line, "reply")
    process = start()
    hold.wait()
    lists = Path(f"/proc/{process.child.pid}/task").glob("*/children")
    (browser,) = [int(pid) for children in lists for pid in children.read_text().split()]
    os.killpg(browser, signal.SIGKILL)
    hold.release()
    assert answer(process) == outcome + "\n"
    assert clinic.new_claims() == [row(CLAIM)] * claims


def test_a_server_that_hangs_up_on_the_save_does_not_end_the_host(start, relay, clinic):
    hold = relay.hold("POST /")
    process = start()
    hold.wait()
    hold.drop()
    assert answer(process) == "RECONCILIATION_REQUIRED\n"
    assert clinic.is_untouched()
