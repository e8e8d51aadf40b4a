"""`local-seal` and `openadapt_flow.offline_seal`, with `openssl ts` as the timestamp authority."""

import hashlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from openadapt_flow import offline_seal
from support.clinic import CLAIM

AUTHORITY = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
[stamping]
extendedKeyUsage = critical,timeStamping
"""


def openssl(folder, arguments):
    subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True, timeout=60)


@pytest.fixture
def run_dir(user):
    folder = user.cwd / "Läufe"
    folder.mkdir()
    (folder / "report.json").write_text('{"execution_outcome": "VERIFIED", "note": "請求"}')
    return folder


@pytest.fixture
def authority(user):
    """Yields its address. Its root is root.pem, and other.pem is a stranger's."""
    folder, key = user.cwd, "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (folder / "tsa.cnf").write_text(AUTHORITY)
    for name in ("root", "other"):
        openssl(folder, f"req -x509 {key} -subj /CN=Root -keyout {name}.key -out {name}.pem")
    openssl(folder, f"req {key} -subj /CN=Stamps -keyout tsa.key -out tsa.csr")
    issue = "x509 -req -in tsa.csr -CA root.pem -CAkey root.key -set_serial 2"
    openssl(folder, f"{issue} -extfile tsa.cnf -extensions stamping -out tsa.pem")

    class Stamper(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            openssl(folder, "ts -reply -config tsa.cnf -queryfile query -out reply")
            self.send_response(200)
            self.end_headers()
            self.wfile.write((folder / "reply").read_bytes())

    with HTTPServer(("127.0.0.1", 0), Stamper) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_seal_holds_until_the_report_changes_or_the_key_is_revoked(user, run_dir):
    def check():
        done = user.call("local-seal", "verify", run_dir, "--keys", "keys.json")
        return done.code, done.stderr.split(": ")[1:2]

    assert check()[0] == 2
    user.succeeds("local-seal", "key", "pin", "keys.json")
    assert check() == (1, ["unsigned"])
    seal = json.loads(user.succeeds("local-seal", "run", run_dir))
    assert (check(), seal["outcome"]) == ((0, []), "VERIFIED")
    user.succeeds("local-seal", "key", "revoke", "keys.json", seal["key_id"])
    assert check() == (1, ["revoked_key"])
    (run_dir / "report.json").write_text("{}")
    assert check() == (1, ["subject_mismatch"])
    assert user.call("local-seal", "run", run_dir).code == 1


def test_a_file_sealed_with_another_key_needs_that_key_pinned(user, run_dir):
    path, key = run_dir / "report.json", ("--key", "file:other.pem")
    (user.cwd / "keys.json").write_text(user.succeeds("local-seal", *key, "key", "create"))
    seal = user.succeeds("local-seal", *key, "file", path, "--kind", "export").strip()
    assert "unknown_key" in user.call("local-seal", "verify", path).stderr
    user.succeeds("local-seal", "verify", path, "--seal", seal, "--keys", "keys.json")


def test_a_timestamp_is_checked_by_us_and_by_openssl(user, run_dir, authority):
    def verify(root):
        return user.call("local-seal", "verify", run_dir, "--require-timestamp", "--tsa-cert", root).code

    user.succeeds("local-seal", "run", run_dir)
    assert verify("root.pem") == 1
    assert user.call("local-seal", "timestamp", run_dir).code == 2, "there is no default authority"
    stamp = ("local-seal", "timestamp", run_dir, "--tsa-url", authority, "--tsa-cert")
    assert user.call(*stamp, "other.pem").code == 1
    user.succeeds(*stamp, "root.pem")
    assert (verify("root.pem"), verify("other.pem")) == (0, 1)
    digest = json.loads((run_dir / "seal.tsa.json").read_text())["seal_sha256"]
    openssl(run_dir, f"ts -verify -token_in -in seal.tsr -digest {digest} -CAfile ../root.pem")


def test_a_run_is_sealed_and_stamped_by_the_authority_that_is_named(user, clinic, claim_task, authority):
    user.env.update(OPENADAPT_FLOW_TSA_URL=authority, OPENADAPT_FLOW_TSA_CERT="root.pem")
    run = user.run(claim_task, CLAIM)
    run.ends("VERIFIED")
    user.succeeds("local-seal", "verify", run.folder, "--require-timestamp", "--tsa-cert", "root.pem")


def test_a_run_that_cannot_be_sealed_only_warns(user, clinic, claim_task):
    user.env["OPENADAPT_SEAL_KEY"] = "file:missing.pem"
    run = user.run(claim_task, CLAIM)
    run.ends("VERIFIED")
    assert "not sealed" in run.process.finish().output


def test_the_python_module(user, run_dir):
    home, report = user.home / "seal", run_dir / "report.json"
    user.succeeds("local-seal", "--home", home, "key", "pin", "keys.json")
    keys = offline_seal.load_registry(user.cwd / "keys.json")
    seal = offline_seal.seal_run(run_dir, home=home)
    assert seal.wire() == json.loads((run_dir / "seal.json").read_text())
    assert offline_seal.verify_run(run_dir, keys).key_id == offline_seal.public_key_entry(home)["key_id"]

    seal, digest = offline_seal.sign_file(report, home=home), hashlib.sha256(report.read_bytes()).hexdigest()
    assert offline_seal.verify_local_seal(seal, digest, keys).ok
    assert (
        offline_seal.verify_local_seal({**seal.wire(), "run_id": "x"}, digest, keys).reason == "bad_signature"
    )
    with pytest.raises(offline_seal.LocalSealError, match="report_unreadable"):
        offline_seal.seal_run(user.cwd, home=home)
    with pytest.raises(ValueError, match="bad_registry"):
        offline_seal.load_registry(report)
