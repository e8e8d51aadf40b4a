"""No-outbound mode, judged by what a second host receives. Every address is in namespaces made here."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import browser, first_run
from support.clinic import CLAIM, SHOWN, add_claim, row
from support.process import Process
from support.two_hosts import OTHER, OTHER_V6, WAYS_OUT, two_hosts
from support.waiting import wait_for

pytestmark = pytest.mark.privacy

MODE = "OPENADAPT_NO_OUTBOUND"
ALLOW, ALLOW_FILE, LOG = (f"{MODE}_{name}" for name in ("ALLOW", "ALLOW_FILE", "LOG"))
HERE, TALKATIVE = "http://127.0.0.1/", "http://127.0.0.1:81/"


@pytest.fixture(scope="module")
def hosts(tmp_path_factory, clinic_server):
    with two_hosts(tmp_path_factory.mktemp("hosts"), clinic_server.path) as hosts:
        yield hosts


@pytest.fixture(scope="module")
def rest_task(new_user, clinic_server):
    clinic_server.reset()
    with new_user() as teacher:
        return teacher.teach(clinic_server.url, add_claim, clinic_server.url + "api/claims", SHOWN)


@pytest.fixture
def user(user, hosts, clinic):
    user.env |= {MODE: "1", LOG: "refused.jsonl"}
    return hosts.move_in(user)


def run(user, task, url=HERE, *flags, source=HERE):
    return user.run(task, CLAIM, "--url", url, "--effects-base-url", source, *flags)


def refusals(user):
    lines = (user.cwd / "refused.jsonl").read_text().splitlines()
    return {(line["host"], line["port"]) for line in map(json.loads, lines)}


def allow(user, *words):
    user.env[ALLOW_FILE] = "allow.json"
    return user.succeeds("no-outbound", "allow", *words)


def python(user, hosts, script):
    return Process([*hosts.enter_as, sys.executable, "-c", script], env=user.env).finish()


def test_without_the_mode_the_page_gets_out_in_every_way(user, hosts, rest_task):
    del user.env[MODE]
    run(user, rest_task, TALKATIVE).ends("VERIFIED")
    received = hosts.received()
    assert [way for way, packet in WAYS_OUT.items() if packet not in received] == []


def test_a_page_reaches_the_host_only_once_it_is_allowed(user, hosts, clinic, rest_task):
    run(user, rest_task, TALKATIVE).ends("VERIFIED")
    assert (hosts.received(), clinic.new_claims()) == (set(), [row(CLAIM)])
    assert {(OTHER, 7005), (OTHER_V6, 7008), ("pictured.test", 80)} <= refusals(user)

    clinic.reset()
    allow(user, "add", OTHER)
    run(user, rest_task, TALKATIVE).ends("VERIFIED")
    over_tcp = {packet for packet in WAYS_OUT.values() if packet.startswith("tcp")}
    assert hosts.received() == over_tcp - {WAYS_OUT["IPv6"], WAYS_OUT["link-local"]}


@pytest.mark.parametrize("verb", [("record", "--out", "rec"), ("sign-in", "--session", "session.json")])
def test_the_browsers_of_other_verbs_are_confined_too(user, hosts, verb):
    user.call(*verb, "--url", TALKATIVE, "--headless", "--until-cmd", "sleep 3")
    assert (hosts.received(), (OTHER, 7005) in refusals(user)) == (set(), True)


def test_a_redirect_is_followed_only_once_the_host_is_allowed(user, hosts, clinic, rest_task):
    stopped = run(user, rest_task, f"{HERE}redirect?http://{OTHER}/")
    assert f"no-outbound mode refused {OTHER}" in json.dumps(stopped.ends("FAILED_PLATFORM"))
    assert (hosts.received(), clinic.is_untouched()) == (set(), True)

    user.env[ALLOW] = "10.77.0.0/24"
    run(user, rest_task, f"{HERE}redirect?http://{OTHER}/").process.finish()
    assert hosts.received() == {"tcp 80"}


@pytest.mark.parametrize("what", ["url", "source"])
def test_an_app_or_a_record_source_is_refused_until_it_is_allowed(user, hosts, clinic, rest_task, what):
    # A proxy would carry anything anywhere.
    user.env["http_proxy"] = f"http://{OTHER}:3128"
    for host, fix in [(OTHER, ALLOW), (f"[{OTHER_V6}]", ALLOW), ("clinic.test", "--host")]:
        assert fix in run(user, rest_task, **{what: f"http://{host}/"}).is_refused()
    assert (hosts.received(), clinic.is_untouched()) == (set(), True)

    allow(user, "add", OTHER_V6 if what == "url" else OTHER, "--host", "clinic.test")
    run(user, rest_task, **{what: "http://clinic.test/"}).ends("VERIFIED")
    assert (hosts.received(), clinic.new_claims()) == ({"tcp 80"}, [row(CLAIM)])


def sql_source(driver):
    def command(user, task):
        source = {"kind": "sql", "sql_driver": driver, "sql_query": "SELECT 1 AS id"}
        source["sql_connect_args"] = {"host": "clinic.test", "user": "reader", "database": "app"}
        (user.cwd / "deploy.yaml").write_text(json.dumps({"backend": {"url": HERE}, "effects": source}))
        return user.run(task, CLAIM, "--config", "deploy.yaml").process.finish()

    return command


def timestamp(user, _task):
    (user.cwd / "note.txt").write_text("sealed")
    user.call("local-seal", "key", "create")
    user.call("local-seal", "file", "note.txt", "--kind", "export")
    (seal,) = user.cwd.rglob("*seal.json")
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=tsa -keyout tsa.key -out tsa.pem"
    subprocess.run(make.split(), cwd=user.cwd, check=True, capture_output=True)
    flags = ("--tsa-url", "http://clinic.test:318/", "--tsa-cert", "tsa.pem")
    return user.call("local-seal", "timestamp", seal, *flags)


def relay(user, _task):
    user.env["OAFLOW_AGENT_TOKEN"] = "0123456789abcdef" * 4
    return user.call("doctor", "--agent-url", "clinic.test:5001")


def display(user, _task):
    user.env["DISPLAY"] = "clinic.test:0"
    return user.call("doctor")


@pytest.mark.parametrize(
    ("client", "port"),
    [
        (sql_source("postgres"), 5432),
        (sql_source("mysql"), 3306),
        (timestamp, 318),
        (relay, 5001),
        (display, 6000),
    ],
)
def test_every_other_client_waits_for_the_allow_list(user, hosts, rest_task, client, port):
    assert "no-outbound mode refused" in client(user, rest_task).output
    assert hosts.received() == set()
    allow(user, "add", OTHER, "--host", "clinic.test")
    client(user, rest_task)
    assert hosts.received() == {f"tcp {port}"}


def test_the_model_is_not_asked(user, hosts, clinic):
    user.env |= {"ANTHROPIC_API_KEY": first_run.KEY, "ANTHROPIC_BASE_URL": f"https://{OTHER}"}
    words = [HERE if word == clinic.url else word for word in first_run.claim_task(clinic)]
    assert f"no-outbound mode refused {OTHER}" in user.call(*words).output
    assert hosts.received() == set()


def test_a_browser_of_someone_else_is_watched_but_not_driven(user, hosts, clinic, rest_task):
    attach = ("--browser-cdp-endpoint", "http://127.0.0.1:9222")
    assert f"{MODE}_ATTACH" in run(user, rest_task, HERE, *attach).is_refused()

    profile = user.tmp / "profile"
    flags = [*browser.FLAGS, "--no-sandbox", "--remote-debugging-port=9222", f"--user-data-dir={profile}"]
    theirs = Process([*hosts.enter_as, browser.executable(), *flags, "about:blank"], env=user.env)
    try:
        wait_for(lambda: "DevTools listening" in theirs.streams()[1], "Chromium to listen")
        recorded = user.call("record", "--url", TALKATIVE, "--out", "rec", *attach, "--until-cmd", "true")
        assert "does not confine" in recorded.stderr
        assert {(OTHER, 7001), (OTHER, 7002), (OTHER, 7004)} <= refusals(user)
        assert not hosts.received() & {"tcp 7001", "tcp 7002", "tcp 7004"}
        user.env[f"{MODE}_ATTACH"] = "1"
        run(user, rest_task, HERE, *attach).ends("VERIFIED")
    finally:
        os.killpg(theirs.child.pid, signal.SIGKILL)
        theirs.finish()
    assert clinic.new_claims() == [row(CLAIM)]


PLUGIN = f"""
import socket, urllib.request
import openadapt_flow
from openadapt_flow.no_outbound import OutboundBlocked

for attempt in (
    lambda: urllib.request.urlopen("http://clinic.test/"),
    lambda: socket.socket().connect(("clinic.test", 80)),
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("{OTHER}", 7000)),
    lambda: socket.gethostbyname("other.test"),
    lambda: socket.gethostbyaddr("{OTHER}"),
    lambda: urllib.request.urlopen("http://localhost/"),
):
    try:
        attempt()
        print("sent")
    except OSError as error:
        print("refused" if isinstance(getattr(error, "reason", error), OutboundBlocked) else repr(error))
"""


def test_python_code_in_the_process_is_held_to_the_same_list(user, hosts):
    user.env["http_proxy"] = f"http://{OTHER}:3128"
    assert python(user, hosts, PLUGIN).output.split() == ["refused"] * 5 + ["sent"]
    assert hosts.received() == set()
    allow(user, "add", OTHER, "--host", "clinic.test")
    assert python(user, hosts, PLUGIN).output.split() == ["sent"] * 3 + ["refused"] * 2 + ["sent"]
    assert hosts.received() == {"tcp 80", "udp 7000"}


def test_python_can_turn_the_mode_on_for_the_core(user, hosts):
    del user.env[MODE]
    script = f"""
from openadapt_flow import __main__, no_outbound
no_outbound.enforce({{}})
__main__.main(["record", "--url", "http://{OTHER}/", "--out", "rec", "--headless", "--until-cmd", "true"])
print(no_outbound.installed(), no_outbound.blocked_count())
"""
    done = python(user, hosts, script)
    assert (done.stdout.split(), hosts.received()) == (["True", "1"], set()), done.output
