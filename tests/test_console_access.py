"""Whom the console lets in. Every address here is loopback."""

import hashlib
import json
import ssl
import subprocess

import pytest
from support import guarding
from support.console import Client, Console, pair, pairing_link

READS = ["session", "counts", "waiting", "screenshot", "queue", "runs", "run", "phones"]
WRITES = ["answer", "act", "pairing", "revoke"]
PHONES = ("--phone", "127.0.0.1:0")


@pytest.fixture
def people(user, monkeypatch):
    guarding.move_in(user, monkeypatch)
    return guarding.Approvers(user, monkeypatch)


def test_every_request_needs_the_token_the_host_and_the_origin(user):
    console = Console(user, *PHONES)
    port, phone = console.url.port, pair(pairing_link(console.printed))
    for method, name in [("GET", name) for name in READS] + [("POST", name) for name in WRITES]:
        request = (method, f"/api/{name}")
        for door, other in [(console, phone), (phone, console)]:
            for token in (None, "0" * 48, other.token):
                assert Client(door.origin, token).status(*request) == 401
            assert door.status(*request, Host=f"rebound.example:{door.url.port}") == 403
            assert door.status(*request, Origin=other.origin) == 403
            assert door.status(*request, Sec_Fetch_Site="same-site") == 403
    for origin in (None, "null", f"http://127.0.0.1:{port + 1}", f"http://localhost:{port}"):
        assert console.status("POST", "/api/pairing", Origin=origin) == 403
    assert console.status("GET", "/", Host="rebound.example") == 403
    assert (
        console.status("GET", "/", Origin=None, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe") == 403
    )
    assert console.status("POST", "/api/sign-in", {"code": ""}) == 401
    assert console.status("GET", "/api/run", {"run": "../.."}) == 404
    assert console.status("GET", "/../Cargo.toml") == 404
    assert console.status("POST", "/api/pairing", {"pad": "x" * 17_000}) == 413
    assert console.status("POST", "/api/answer") == 403, "it has no key"

    for reply in (console.send("GET", "/"), Client(console.origin).send("GET", "/api/runs")):
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert (reply.headers["Cache-Control"], reply.headers["Set-Cookie"]) == ("no-store", None)


def test_a_code_pairs_one_phone_which_lasts_until_it_is_revoked(user, people):
    flags = (*PHONES, "--approver-key", people.key)
    first = Console(user, *flags)
    link = pairing_link(first.printed)
    code = {"code": link.split("=")[1]}
    assert Client(first.origin).status("POST", "/api/pair", code) == 401, "only over TLS"
    phone = pair(link, "Ward phone")
    assert Client(link).status("POST", "/api/pair", code) == 401
    assert phone.status("POST", "/api/pairing") == phone.status("GET", "/api/phones") == 403
    certificate = ssl.get_server_certificate(("127.0.0.1", phone.url.port))
    assert hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest().hex(" ").upper() in first.printed
    first.stop()

    second = Console(user, "--phone", phone.url.netloc, "--approver-key", people.key)
    assert phone.api("GET", "session")["person"] == "ann.okafor"
    assert ssl.get_server_certificate(("127.0.0.1", phone.url.port)) == certificate
    assert Client(second.origin, first.token).status("GET", "/api/session") == 401
    stored = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (phone.token, second.token, code["code"]))

    (file,) = user.home.glob(".openadapt/console/phones/*.json")
    forged = json.loads(file.read_text()) | {
        "id": "forged",
        "token_sha256": hashlib.sha256(b"mine").hexdigest(),
    }
    file.with_name("forged.json").write_text(json.dumps(forged))
    assert Client(link, "mine").status("GET", "/api/session") == 401

    assert f"{file.stem}  " in user.succeeds("console", "phones")
    assert user.call("console", "revoke", "../nothing").code == 2
    assert "Ward phone" in user.succeeds("console", "revoke", file.stem)
    assert phone.status("GET", "/api/session") == 401


def test_the_users_own_certificate_is_served(user):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=desk -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=user.cwd, check=True, capture_output=True)
    own = (user.cwd / "cert.pem").read_text()
    (user.cwd / "cert.pem").write_bytes(own.replace("\n", "\r\n").encode("utf-8-sig"))
    console = Console(user, *PHONES, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    assert ssl.get_server_certificate(("127.0.0.1", pair(pairing_link(console.printed)).url.port)) == own


def test_the_references_flags_start_it_even_with_a_locked_key(user, people):
    user.succeeds("approver", "setup", "ann.okafor", "--key", people.key)
    del user.env["OPENADAPT_JIT_KEY_PASSPHRASE"]
    (user.cwd / "deploy.yaml").write_text("{}")
    flags = "--attend --allow-actions --bundles . --runs . --skills . --repair-store . --backend web --headed"
    flags += (
        " --effects-kind rest --allow-model-grounding --api-actuator --config deploy.yaml --config-sha256"
    )
    console = Console(user, *flags.split(), hashlib.sha256(b"{}").hexdigest())
    assert "your key is locked" in console.api("GET", "session")["read_only"]
    assert console.status("POST", "/api/answer") == 403
    assert user.call("console", "--port", 0, *flags.split(), "0" * 64).code == 2


def test_a_key_whose_root_is_only_in_deploy_files_starts_it(user, people):
    del user.env["OPENADAPT_APPROVER_ROOT"]
    assert Console(user, "--approver-key", people.key).api("GET", "session")["read_only"] is None


def test_bad_flags_are_refused_with_the_fix(user, people):
    taken = Console(user, "--attend", "--bundles", ".", "--approver-key", people.key)
    assert "--allow-actions" in taken.api("GET", "session")["read_only"]
    for flags, said in [
        (("--port", taken.url.port), "choose another with --port"),
        (("--port", 0, "--phone", "127.0.0.1/console"), "HOST or HOST:PORT"),
        (("--port", 0, *PHONES, "--tls-cert", people.key, "--tls-key", people.key), "no PEM private key"),
        (("--port", 0, "--approver-key", people.quick_key("stranger")), "roster"),
        (("--port", 0, "--remote-decisions"), "use --phone"),
        (("--port", 0, "--runs", people.key), "takes a folder"),
    ]:
        done = user.call("console", *flags)
        assert (done.code, said in done.output) == (2, True), done.output
