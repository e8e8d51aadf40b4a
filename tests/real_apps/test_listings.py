"""What an agent reads of each app's form. `-s` prints the sizes that docs/compile-agent.md states."""

import re

import pytest
from support import first_run

pytestmark = [pytest.mark.apps, pytest.mark.timeout(900)]

LOOK = {"tool": "observe"}
PASSWORD = {"type": "{secret}", "into": "Password"}
SIGN_IN = [{"type": "admin", "into": "Username"}, PASSWORD]
# The way to the form, and one of its controls.
FORMS = {
    "django": ([*SIGN_IN, {"click": "Log in"}, {"click": "Patients"}, {"click": "MRN-1001"}], '"Remark"'),
    "fava": ([{"click": "+"}], '"Narration"'),
    "panel": ([{"click": "Note"}], '"Count"'),
    "tiddlywiki": ([{"click": "Edit this tiddler"}], '"tag name"'),
    "trac": ([{"click": "Printer jam room 101"}, {"click": "Modify Ticket"}], '"Priority"'),
    "tryton": (
        [
            {"type": "admin", "into": "User name"},
            {"press": "Enter"},
            {"type": "{secret}", "into": "Password for admin"},
            {"press": "Enter"},
            {"click": "Parties"},
            {"click": "Parties", "last": True},
            {"click": "P-1001", "double": True},
        ],
        '"Name"',
    ),
    "wagtail": ([*SIGN_IN, {"click": "Sign in"}, {"click": "Notice 101"}], '"Title"'),
}


def test_the_form_is_listed_whole_and_nothing_is_written(app, user):
    steps, control = FORMS[app.name]
    first_run.without_a_model(user).env |= app.env
    task = ["--url", app.url, "--verify", app.verify(), "--expect", "id=1", "--on-screen", "nobody", "--json"]
    task += ["--allow-post", "model.res.user.device.renew", "--allow-post", "model.*.resources"]
    before = app.stored()
    with first_run.claude(user, [*steps, LOOK]) as model:
        done = user.call("compile-agent", "As admin, look at the form", *task)
    page = first_run.latest_page(model.requests[-1]["body"])
    lines, controls = len(page.splitlines()) - 2, len(re.findall(r"\[e\d+\]", page))
    print(f"\n{app.name}: {lines} lines, {controls} controls, {len(page.encode())} bytes")
    assert control in page, done.output
    assert "left out" not in page
    assert app.stored() == before
