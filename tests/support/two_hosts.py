"""Two hosts in network namespaces of their own, joined by a wire and by nothing else.

The user works on the first. The second is its gateway and its name server, and notes every TCP and UDP packet
that comes in. Each serves the clinic from the same database. Run as a module, this file is one of the hosts.
"""

import copy
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from .paths import CLINIC_SERVER
from .process import Process
from .relay import Handler
from .waiting import wait_for

OTHER, OTHER_V6, OTHER_LINK_LOCAL = "10.77.0.2", "fd77::2", "169.254.77.2"
MARKER_PORT = 9
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
AS_A_HOST = [sys.executable, "-m", "support.two_hosts"]

# Each way out of a page has a port to itself. Preconnect is not among them: it sends nothing even with the
# mode off, in the private context that a run has.
WAYS_OUT = {
    "image": "tcp 7001",
    "redirected image": "tcp 7002",
    "frame": "tcp 7003",
    "fetch": "tcp 7004",
    "WebSocket": "tcp 7005",
    "worker": "tcp 7006",
    "service worker": "tcp 7007",
    "IPv6": "tcp 7008",
    "IPv4 in IPv6": "tcp 7009",
    "address as a number": "tcp 7010",
    "link-local": "tcp 7011",
    "TURN over TCP": "tcp 7012",
    "STUN": "udp 7014",
    "WebTransport": "udp 7015",
    "WebRTC peer": "udp 7016",
    "multicast DNS": "udp 5353",
    "DNS": "udp 53",
}
TALKATIVE = f"""
<link rel=preconnect href="http://{OTHER}:7013"><link rel=dns-prefetch href="//prefetched.test">
<div hidden>
<img src="http://{OTHER}:7001/"><img src="/redirect?http://{OTHER}:7002/"><img src="http://pictured.test/">
<iframe src="http://{OTHER}:7003/"></iframe>
<img src="http://[{OTHER_V6}]:7008/"><img src="http://[::ffff:{OTHER}]:7009/"><img src="http://172818434:7010/">
<img src="http://{OTHER_LINK_LOCAL}:7011/">
</div>
<script>
fetch("http://{OTHER}:7004/").catch(() => {{}});
new WebSocket("ws://{OTHER}:7005/");
new Worker("/fetches?7006");
navigator.serviceWorker.register("/fetches?7007");
new WebTransport("https://{OTHER}:7015/").ready.catch(() => {{}});
const call = new RTCPeerConnection({{iceServers: [
  {{urls: ["stun:{OTHER}:7014", "stun:stunned.test"]}},
  {{urls: "turn:{OTHER}:7012?transport=tcp", username: "u", credential: "c"}},
]}});
call.createDataChannel("c");
(async () => {{
  const other = new RTCPeerConnection();
  await call.setLocalDescription();
  await other.setRemoteDescription(call.localDescription);
  await other.setLocalDescription();
  await call.setRemoteDescription(other.localDescription);
  for (const peer of ["{OTHER}", "1f4712db-ea17-4bcf-a596-105139dfd8bf.local"])
    call.addIceCandidate({{candidate: `candidate:1 1 udp 2113937151 ${{peer}} 7016 typ host`, sdpMid: "0"}});
}})();
</script>
<script src="/slow"></script>
""".encode()


class Hosts:
    def __init__(self, folder, pid):
        self.packets = folder / "packets.jsonl"
        self.enter = ["nsenter", "-t", str(pid), "--user", "--net", "--mount", "--preserve-credentials"]
        self.seen = 0

    def move_in(self, user):
        """From now on, the user's commands run on the first host."""
        self.enter_as = [*self.enter, "env", "-C", user.cwd]
        user.command = [*self.enter_as, *user.command]
        user.env = {name: value for name, value in user.env.items() if not name.lower().endswith("_proxy")}
        self.received()
        return user

    def received(self):
        """What the second host has got since the last call, such as {"tcp 80", "udp 53"}."""
        marker = f"udp {MARKER_PORT}"
        send = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('{OTHER}', {MARKER_PORT}))"
        subprocess.run([*self.enter, sys.executable, "-Sc", send], check=True)

        def news():
            return [json.loads(line) for line in self.packets.read_text().split("\n")[self.seen : -1]]

        wait_for(lambda: marker in news(), "the marker packet")
        packets = news()
        self.seen += len(packets)
        return set(packets) - {marker}


@contextmanager
def two_hosts(folder, database):
    argv = ["unshare", "--user", "--map-root-user", "--net", "--mount", *AS_A_HOST, "first", folder, database]
    first = Process(
        argv, stdin=subprocess.PIPE, cwd=Path(__file__).parents[1], env={**os.environ, "PATH": PATH}
    )
    try:
        first.expect("ready")
        yield Hosts(folder, first.child.pid)
    finally:
        first.child.stdin.close()
        first.finish()


class Front(Handler):
    """The clinic, and the few addresses that the talkative page needs."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if self.path == "/":
            self.server = copy.copy(self.server)
            self.server.added_to_pages = self.server.added_to_first_page
        if path not in ("/redirect", "/fetches", "/slow"):
            return self.relay()
        # The page is held up, so that all that it started has time to go out.
        time.sleep(4 if path == "/slow" else 0)
        with suppress(ConnectionError):
            self.send_response(302 if path == "/redirect" else 200)
            self.send_header("Location", query)
            self.send_header("Content-Type", "text/javascript")
            self.end_headers()
            self.wfile.write(f"fetch('http://{OTHER}:{query}/')".encode() if path == "/fetches" else b"")
        return None


class Site(ThreadingHTTPServer):
    address_family = socket.AF_INET6

    def __init__(self, port, app_port, added_to_first_page):
        super().__init__(("::", port), Front)
        self.app_port, self.added_to_first_page = app_port, added_to_first_page
        self.rewrites, self.added_to_pages = {}, b""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self):
        """Without the usual lookup of the server's own name."""
        self.socket.bind(self.server_address)

    def passes(self, *_):
        return True


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def note_packets(wire, log):
    while True:
        packet, (_, kind, direction, *_) = wire.recvfrom(1 << 16)
        if direction == socket.PACKET_OUTGOING or kind not in (0x0800, 0x86DD):
            continue
        protocol, start = (packet[9], (packet[0] & 15) * 4) if kind == 0x0800 else (packet[6], 40)
        if name := {socket.IPPROTO_TCP: "tcp", socket.IPPROTO_UDP: "udp"}.get(protocol):
            print(
                json.dumps(f"{name} {struct.unpack_from('!H', packet, start + 2)[0]}"), file=log, flush=True
            )


def be_first(folder, database):
    (folder / "resolv.conf").write_text(f"nameserver {OTHER}\noptions timeout:1 attempts:1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    # It shares our standard input, and so ends when we do.
    second = Process(["unshare", "--net", *AS_A_HOST, "second", folder, database], stdin=None)
    second.expect("ready")
    ip(
        "link set wire up",
        "address add 10.77.0.1/24 dev wire",
        "address add fd77::1/64 dev wire nodad",
        f"route add default via {OTHER}",
        f"route add default via {OTHER_V6}",
    )


def be_second(folder, _database):
    ip(
        f"link add name wire type veth peer name wire netns {os.getppid()}",
        "link set wire up",
        f"address add {OTHER}/24 dev wire",
        f"address add {OTHER_LINK_LOCAL}/32 dev wire",
        f"address add {OTHER_V6}/64 dev wire nodad",
    )
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    wire.bind(("wire", 3))  # Every protocol.
    log = (folder / "packets.jsonl").open("a")
    threading.Thread(target=note_packets, args=[wire, log], daemon=True).start()


def be_a_host(which, folder, database):
    ip("link set lo up")
    {"first": be_first, "second": be_second}[which](Path(folder), database)
    clinic = Process([CLINIC_SERVER, database, "0"])
    try:
        port = urlsplit(clinic.expect("\n").strip()).port
        Site(80, port, b"")
        Site(81, port, TALKATIVE)
        print("ready", flush=True)
        sys.stdin.read()
    finally:
        clinic.kill()


if __name__ == "__main__":
    be_a_host(*sys.argv[1:])
