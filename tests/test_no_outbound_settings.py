"""No-outbound mode's allow file, and start-up with a broken setting. Nothing here opens a connection."""

import json
import sys

import pytest

MODE = "OPENADAPT_NO_OUTBOUND"


def test_the_allow_file_is_made_listed_and_changed(user):
    def allow(*words):
        return user.call("no-outbound", "allow", *words)

    assert allow("list").code == 2
    user.env |= {MODE: "1", f"{MODE}_ALLOW_FILE": "site/allow.json"}
    assert [allow("add", wrong).code for wrong in ("0.0.0.0/0", "emr.test")] == [2, 2]
    assert list(user.cwd.iterdir()) == []

    (user.cwd / "desk.rdp").write_text("full address:s:10.77.0.2\n")
    assert allow("add", "10.77.1.9/24", "--port", "443").stdout.startswith("added: 10.77.1.0/24 port 443")
    assert [allow("derive", "desk.rdp").stdout.split(":")[0] for _ in range(2)] == [
        "added",
        "already allowed",
    ]
    assert [allow("remove", "10.77.1.0/24").code for _ in range(2)] == [0, 1]

    stored = json.loads((user.cwd / "site/allow.json").read_text())
    assert stored["schema"] == "openadapt.no-outbound-allow/v1"
    assert stored["entries"] == json.loads(allow("list", "--json").stdout)
    kept = [(entry["network"], entry["port"], entry["origin"]) for entry in stored["entries"]]
    assert kept == [("10.77.0.2/32", 3389, "derived")]


@pytest.mark.parametrize(
    ("name", "value"), [(MODE, "ture"), (f"{MODE}_ALLOW", "emr.test"), (f"{MODE}_ALLOW_FILE", "missing.json")]
)
def test_a_broken_setting_stops_start_up(user, name, value):
    user.env |= {MODE: "1", name: value}
    for command in (user.command, [sys.executable, "-m", "openadapt_flow"]):
        user.command = command
        done = user.call("serve")
        assert (done.code, done.stdout, value in done.stderr) == (2, "", True), done.output
    user.command = [sys.executable, "-c", "import openadapt_flow"]
    assert user.call().stderr.splitlines()[-1].startswith("ValueError")


def test_a_browser_that_cannot_be_confined_is_not_launched(user):
    user.env[MODE] = "1"
    script = "from openadapt_flow.backends.playwright_backend import PlaywrightBackend"
    user.command = [sys.executable, "-c", f"{script}; PlaywrightBackend.launch('about:blank')"]
    assert "OutboundBlocked" in user.call().stderr.splitlines()[-1]
