"""A payer's portal that stores whatever claim it is sent. `?via=` says how a member's page sends it."""

import base64
import hashlib
import json
import re
import secrets
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

MEMBERS = {1: ("K-2041", "Ada Okoro"), 2: ("K-3307", "Zoë Müller"), 3: ("K-33070", "Zoë Müller")}
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
HOME = """<h1>Members</h1><form method=post action=/login><input name=username aria-label=User>
<input name=password type=password aria-label=Password><button id=enter>Sign in</button></form>
<form method=post action=/members><input name=q id=q aria-label=Find><button id=find>Find</button></form>"""
POST = "fetch('/claims', {method: 'POST', body: event.data}).then(reply => reply.status)"
SCRIPTS = {
    "/worker.js": f"onmessage = event => {POST}.then(postMessage)",
    "/shared.js": f"onconnect = ({{ports: [port]}}) => port.onmessage = event => {POST}"
    ".then(status => port.postMessage(status))",
    "/service.js": "onactivate = event => event.waitUntil(clients.claim());"
    "onfetch = event => event.respondWith(fetch(event.request))",
}


class Payer(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.store, self.posts = f"http://127.0.0.1:{self.server_port}", Store(path), []
        self.last_opened = None
        self.store.sql("CREATE TABLE members (id INTEGER PRIMARY KEY, number TEXT, name TEXT)")
        self.store.sql(
            "CREATE TABLE claims (id INTEGER PRIMARY KEY, member_id REFERENCES members, amount REAL, note)"
        )
        for key, member in MEMBERS.items():
            self.store.sql("INSERT INTO members VALUES (?, ?, ?)", key, *member)

    def save(self, claim):
        """A claim that names no member goes to the one whose page was sent last."""
        values = (int(claim.get("member", self.last_opened)), claim["amount"], claim["note"])
        self.store.sql("INSERT INTO claims VALUES (NULL, ?, ?, ?)", *values)

    def claims(self):
        return self.store.sql(
            "SELECT number, amount, note FROM claims JOIN members ON members.id = member_id"
        )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path in SCRIPTS:
            self.reply(SCRIPTS[address.path], kind="text/javascript")
        elif address.path == "/socket":
            self.socket()
        elif address.path == "/claims" and query:
            self.server.save(query)
            self.reply("<p id=status>200</p>")
        elif found := re.fullmatch(r"/member/(\d)", address.path):
            number, name = MEMBERS[int(found[1])]
            self.server.last_opened = found[1]
            page = Path(__file__).with_suffix(".html").read_text()
            filled = {"KEY": found[1], "NUMBER": number, "NAME": escape(name), "TOKEN": secrets.token_hex()}
            self.reply(re.sub("|".join(filled), lambda slot: filled[slot[0]], page))
        elif address.path == "/saved":
            self.reply("<h1>Saved</h1><p id=status>200</p>")
        else:
            links = (f"<li><a href=/member/{key}>{number}</a>" for key, (number, _) in MEMBERS.items())
            self.reply(f"{HOME}<ul>{''.join(links)}</ul>")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.posts.append(self.path)
        if self.path == "/old-claims":
            return self.reply("", 307, Location="/claims")
        if self.path != "/claims":
            return self.reply("", 303, Location="/")
        if body.startswith("{"):
            claim = json.loads(body)
            self.server.save(claim.get("variables", claim))
            return self.reply("{}")
        parts = re.findall(r'; name="(\w+)"\r\n\r\n(.*?)\r\n--', body, re.S)
        self.server.save(dict(parts or parse_qsl(body)))
        return self.reply("", 303, Location="/saved")

    def socket(self):
        """Takes text frames of up to 125 bytes, until the page goes."""
        accept = hashlib.sha1((self.headers["sec-websocket-key"] + WEBSOCKET_GUID).encode()).digest()
        self.protocol_version = "HTTP/1.1"
        headers = {"Upgrade": "websocket", "Connection": "Upgrade"}
        self.reply("", 101, **headers, **{"Sec-WebSocket-Accept": base64.b64encode(accept).decode()})
        while (head := self.rfile.read(6))[:1] == b"\x81":
            masked = self.rfile.read(head[1] & 0x7F)
            self.server.save(json.loads(bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked))))

    def reply(self, body, status=200, kind="text/html", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": f"{kind}; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
