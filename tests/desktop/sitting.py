"""What the tests do with any desktop app."""

import secrets
import shlex

from support.user import param_flags

TOKEN = secrets.token_hex(32)
# Of someone who reaches a desktop only through its relay.
DRIVER = {"OAFLOW_AGENT_TOKEN": TOKEN, "DISPLAY": ""}


def teach(teacher, flags, show, shown):
    """Records `show()` in the window that `flags` choose, and compiles it."""
    done = teacher.root / "shown"
    until = ["--until-cmd", shlex.join(["test", "-e", str(done)])]
    params = param_flags(f"{name}={value}" for name, value in shown.items())
    recorder = teacher.start("record", "--out", "rec", *flags, *until, *params)
    recorder.expect("Recording")
    show()
    done.touch()
    ended = recorder.finish()
    assert ended.code == 0, ended.output
    return teacher.compile()


def stops(run, app, outcome="HALTED_BEFORE_EFFECT"):
    """Returns what it said."""
    run.ends(outcome)
    assert app.is_untouched()
    return run.process.finish().output
