"""Admitting a direct request."""

import shutil

from .user import Task


def copied(user, task):
    return Task(task.recording, shutil.copytree(task.bundle, user.cwd / "direct"))


def admitted(user, task):
    """A copy of the task, whose proposed request a person has said yes to."""
    copy = copied(user, task)
    done = user.start("api", "admit", copy.bundle, "--by", "Pat", terminal=True).answer("y")
    assert done.code == 0, done.output
    return copy


def way(report):
    return report["direct"]["way"]


def ends_directly(run, *outcomes):
    report = run.ends(*outcomes)
    assert way(report) == "direct", report["direct"]
    return report
