"""A wrong call gives an error number and a message. The calls are read from the header, so none is missed."""

import ctypes
import json
import os
from ctypes import CFUNCTYPE, byref, c_bool, c_char_p, c_int32, c_size_t, c_void_p

import header
import pytest
from support.clinic import CLAIM
from support.guarding import PICTURE, Approvers, move_in

CALLS = {
    name: header.parameters(statement)
    for name, statement in header.FUNCTIONS.items()
    if "oaf_error **error" in statement
}
WITH_OPTIONS = [name for name in CALLS if ("const char *", "options_json") in CALLS[name]]
MATCH = {"customer": {"param": "customer"}}
GUARD = {
    "verify": {
        "effects": [{"kind": "record_written", "match": MATCH, "count_new_only": True, "timeout_s": 0}]
    },
    "task": {
        "task_id": "task-0001",
        "expected_record": {"customer": "C-7"},
        "intended_fields": {"paid": "1"},
    },
    "screen_text": "Customer C-7",
}
Callback = CFUNCTYPE(c_int32, c_void_p, c_char_p, c_void_p)


class Library:
    def __init__(self, path):
        self.c, self.callbacks = ctypes.CDLL(str(path)), []
        for name, statement in header.FUNCTIONS.items():
            if statement.startswith("const char *"):
                getattr(self.c, name).restype = c_char_p

    def call(self, name, *args):
        """Returns the name of the status. On failure, keeps the message."""
        error = c_void_p()
        args = [json.dumps(arg).encode() if isinstance(arg, dict) else arg for arg in args]
        status = getattr(self.c, name)(*args, byref(error))
        assert bool(status) == bool(error)
        self.message = self.c.oaf_error_message(error).decode()
        assert bool(status) == bool(self.message)
        self.c.oaf_error_free(error)
        word = self.c.oaf_status_name(status).decode()
        assert header.CONSTANTS["OAF_" + word.upper()] == status
        return word

    def make(self, name, *args):
        out = c_void_p()
        assert self.call(name, *args, byref(out)) == "ok", self.message
        return out

    def callback(self, returns, reply=b"[]", first=lambda: None):
        def answer(_user_data, _question, slot):
            first()
            self.c.oaf_reply_set(c_void_p(slot), reply)
            return returns

        self.callbacks.append(Callback(answer))
        return self.callbacks[-1]

    def host(self, read=None, approve=None):
        host = self.make("oaf_host_new")
        assert self.call("oaf_host_set_record_source", host, b"store", read or self.callback(0), None) == "ok"
        approve = approve or self.callback(header.CONSTANTS["OAF_APPROVE"])
        assert self.call("oaf_host_set_approver", host, approve, None) == "ok"
        return host


@pytest.fixture(scope="module")
def oaf(library_dir, new_user):
    user = new_user()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name not in user.env]:
            patch.delenv(name)
        patch.setenv("HOME", str(user.home))
        patch.chdir(user.cwd)
        yield Library(library_dir / "libopenadapt_flow.so")


@pytest.fixture
def engine(oaf, tmp_path):
    return oaf.make("oaf_engine_new", {"state_dir": str(tmp_path), "ledger": str(tmp_path / "ledger.db")})


@pytest.fixture(scope="module")
def good(oaf, shown_bundle, clinic_server):
    """A usable argument of each type."""
    engine = oaf.make("oaf_engine_new", {"state_dir": "state"})
    run = {"bundle": str(shown_bundle), "params": CLAIM, "approval_mode": "not_gated"}
    handles = {
        "engine": engine,
        "host": oaf.host(),
        "guard": oaf.make("oaf_guard_begin", engine, GUARD, oaf.host()),
        "run": oaf.make("oaf_run_new", engine, run, None),
        "recorder": oaf.make(
            "oaf_recorder_start", {"url": clinic_server.url, "out": "rec", "headless": True}
        ),
    }
    yield handles | {
        "options_json": b"{}",
        "name": b"store",
        "user_data": None,
        "screenshot_png": b"x",
        "screenshot_length": c_size_t(1),
        "timeout_ms": 0,
        **dict.fromkeys(["read", "approve", "progress"], oaf.callback(0)),
    }
    for name, handle in handles.items():
        getattr(oaf.c, f"oaf_{name}_free")(handle)


def call_with(oaf, good, name, /, **instead):
    out = c_void_p()
    given = good | dict.fromkeys(["out", "answered", "closed"], byref(out)) | instead
    args = [given[parameter] for _, parameter in CALLS[name][:-1]]
    word = oaf.call(name, *args)
    assert not out
    assert getattr(oaf.c, name)(*args, None) == header.CONSTANTS["OAF_" + word.upper()]
    return word


@pytest.mark.parametrize("name", CALLS)
def test_null_in_each_position(oaf, good, name):
    optional = {"user_data", "error"} | (set() if name.startswith("oaf_host_") else {"host"})
    for kind, parameter in CALLS[name]:
        if kind.endswith(("*", "_fn")) and parameter not in optional:
            assert call_with(oaf, good, name, **{parameter: None}) == "null_argument", parameter


def test_null_for_the_calls_that_take_no_error(oaf):
    for name in header.FUNCTIONS.keys() - CALLS.keys():
        if name.endswith("_free"):
            getattr(oaf.c, name)(None)
        elif name.startswith(("oaf_result_", "oaf_error_")):
            assert getattr(oaf.c, name)(None) == b""
    assert oaf.c.oaf_reply_set(None, b"[]") == header.CONSTANTS["OAF_NULL_ARGUMENT"]
    assert oaf.c.oaf_status_name(-1) == b"unknown"


BAD_OPTIONS = [
    (b'{"url": "\xff"}', "invalid_utf8"),
    (b"", "invalid_json"),
    (b'{"url": ', "invalid_json"),
    (b"[]", "invalid_json"),
    (b"{} {}", "invalid_json"),
    (b'{"a": "\\ud800"}', "invalid_json"),
    (b'{"verify":' * 100_000 + b"1" + b"}" * 100_000, "invalid_json"),
    (b"{}" + b" " * (16 << 20), "invalid_json"),
    (b'{"version": 2}', "unsupported_version"),
    (b'{"no_such_option": 1}', "invalid_input"),
]


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_bad_options(oaf, good, name):
    assert [call_with(oaf, good, name, options_json=text) for text, _ in BAD_OPTIONS] == [
        word for _, word in BAD_OPTIONS
    ]


def test_a_connection_string_is_not_taken_for_a_ledgers_file(oaf, shown_bundle):
    engine = oaf.make("oaf_engine_new", {"ledger": "host=127.0.0.1 password=s3cret"})
    options = {"bundle": str(shown_bundle), "params": CLAIM, "approval_mode": "not_gated"}
    run = oaf.make("oaf_run_new", engine, options, None)
    assert oaf.call("oaf_run_execute", run, byref(c_void_p())) != "ok"
    assert ("postgresql:// URL" in oaf.message, "s3cret" in oaf.message) == (True, False)
    assert [name for name in os.listdir() if "s3cret" in name] == []


def test_a_name_that_is_not_utf8(oaf, good):
    assert call_with(oaf, good, "oaf_host_set_record_source", name=b"\xff") == "invalid_utf8"


def test_a_byte_order_mark_is_passed_over_and_a_repeated_key_is_not(oaf, good):
    oaf.make("oaf_engine_new", b"\xef\xbb\xbf{}")
    twice = b'{"bundle": "b", "params": {"amount": "1", "amount": "2"}}'
    assert call_with(oaf, good, "oaf_run_new", options_json=twice) == "invalid_input"
    assert "twice" in oaf.message


@pytest.mark.parametrize(
    ("returns", "reply"),
    [(1, b"down"), (0, None), (0, b"\xff"), (0, b""), (0, b"[1]"), (0, b"{}"), (0, b'[{"a":' * 100_000)],
    ids=["fails", "NULL", "not UTF-8", "empty", "no records", "no table", "too deep"],
)
def test_a_failing_record_source(oaf, engine, returns, reply):
    host = oaf.host(read=oaf.callback(returns, reply))
    assert oaf.call("oaf_guard_begin", engine, GUARD, host, byref(c_void_p())) == "callback_failed"
    assert "record source" in oaf.message


@pytest.mark.parametrize(
    ("returns", "word"), [(0, "refused"), (1, "callback_failed"), (-1, "callback_failed")]
)
def test_only_oaf_approve_is_a_yes(oaf, engine, returns, word):
    guard = oaf.make("oaf_guard_begin", engine, GUARD, oaf.host(approve=oaf.callback(returns)))
    assert oaf.call("oaf_guard_commit", guard, {}, None, c_size_t(0)) == word
    oaf.c.oaf_guard_free(guard)


def test_a_callback_that_uses_its_own_guard(oaf, engine):
    inner = []
    approve = oaf.callback(100, first=lambda: inner.append(oaf.call("oaf_guard_withdraw", guard)))
    guard = oaf.make("oaf_guard_begin", engine, GUARD, oaf.host(approve=approve))
    assert oaf.call("oaf_guard_confirm", guard, {}, byref(c_void_p())) == "wrong_state"
    assert oaf.call("oaf_guard_commit", guard, {}, None, c_size_t(0)) == "ok"
    assert inner == ["wrong_state"]
    oaf.c.oaf_guard_free(guard)


def test_a_signed_answer_comes_before_the_permit_and_a_finding_after_the_guard(
    oaf, engine, user, monkeypatch
):
    move_in(user, monkeypatch)
    approvers, host, answered = Approvers(user, monkeypatch), oaf.make("oaf_host_new"), c_bool(True)
    assert oaf.call("oaf_host_set_record_source", host, b"store", oaf.callback(0), None) == "ok"
    guard = oaf.make("oaf_guard_begin", engine, GUARD, host)
    seen = {"screen_text": GUARD["screen_text"]}, PICTURE, c_size_t(len(PICTURE))
    for step in ("oaf_guard_prepare", "oaf_guard_commit"):
        assert oaf.call(step, guard, *seen) == "waiting_for_approval"
    assert (oaf.call("oaf_guard_wait", guard, 0, byref(answered)), answered.value) == ("ok", False)
    pending = json.loads(oaf.c.oaf_result_json(oaf.make("oaf_guard_status", guard)))["pending"]
    assert approvers.answer(pending["run_dir"])["ok"]
    assert (oaf.call("oaf_guard_wait", guard, 60_000, byref(answered)), answered.value) == ("ok", True)
    for step in ("oaf_guard_prepare", "oaf_guard_commit"):
        assert oaf.call(step, guard, *seen) == "ok"

    finding = {"task_id": "task-0001", "saved": False, "approver_key": str(approvers.key)}
    assert oaf.call("oaf_guard_settle", engine, finding) == "refused"
    oaf.c.oaf_guard_free(guard)
    assert oaf.call("oaf_guard_settle", engine, finding) == "ok"
    standing = oaf.make("oaf_request_status", engine, {"task_id": "task-0001"})
    assert oaf.c.oaf_result_outcome(standing) == b"FOUND_NOT_SAVED"


def test_a_run_needs_an_approver_and_executes_once(oaf, engine, shown_bundle, clinic):
    options = {"bundle": str(shown_bundle), "params": CLAIM}
    assert oaf.call("oaf_run_new", engine, options, None, byref(c_void_p())) == "invalid_input"
    assert "approver" in oaf.message
    run = oaf.make("oaf_run_new", engine, options | {"approval_mode": "not_gated"}, None)
    assert oaf.call("oaf_run_cancel", run) == "ok"
    assert oaf.c.oaf_result_outcome(oaf.make("oaf_run_execute", run)) == b"CANCELED"
    assert oaf.call("oaf_run_execute", run, byref(c_void_p())) == "wrong_state"
    assert clinic.is_untouched()


def test_a_finished_recorder(oaf, clinic, tmp_path):
    recorder = oaf.make(
        "oaf_recorder_start", {"url": clinic.url, "out": str(tmp_path / "rec"), "headless": True}
    )
    act = {"action": "type", "selector": "#member", "text": "K-2041"}
    assert oaf.call("oaf_recorder_act", recorder, act) == "ok"
    oaf.make("oaf_recorder_finish", recorder)
    assert oaf.call("oaf_recorder_act", recorder, act) == "wrong_state"
    assert oaf.call("oaf_recorder_finish", recorder, byref(c_void_p())) == "wrong_state"
    oaf.c.oaf_recorder_free(recorder)
