"""One contact form (wire.html) whose save travels in many ways. `kind` says which."""

import base64
import email
import email.policy
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from support.store import Store

COLUMNS = ("id", "code", "name", "phone", "note")
PEOPLE = [(1, "C-101", "Ada Okafor"), (2, "C-107", "Zoë O'Neil/Roy"), (3, "C-1070", "Chen Wei")]
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Wire(ThreadingHTTPServer):
    def __init__(self, kind, database):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.store = kind, Store(database)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.store.sql("CREATE TABLE people (id INTEGER PRIMARY KEY, code, name, phone, note)")
        self.store.sql("CREATE TABLE drafts (person_id INTEGER PRIMARY KEY REFERENCES people, phone, note)")
        self.reset()

    def reset(self):
        self.fault, self.saves, self.previews, self.drafts = None, 0, 0, 0
        self.store.sql("DELETE FROM drafts")
        for person in PEOPLE:
            self.store.sql("REPLACE INTO people VALUES (?, ?, ?, '', '')", *person)

    def people(self):
        return [dict(zip(COLUMNS, row, strict=True)) for row in self.store.sql("SELECT * FROM people")]

    def save(self, key, values):
        self.saves += 1
        self.store.sql(
            "UPDATE people SET phone = coalesce(?, phone), note = coalesce(?, note) WHERE id = ?",
            *(values.get("phone"), values.get("note"), key),
        )

    def archive(self, key):
        self.store.sql("DELETE FROM people WHERE id = ?", key)

    def call(self, call):
        if call["method"] == "people.write":
            self.save(call["params"][0][0], call["params"][1])
        if call["method"] == "people.getAndArchive":
            self.archive(call["params"][0])
        return self.people()

    def graphql(self, query, variables=None):
        if edit := re.search(r'edit\(id: (\d+), phone: (".*"),', query):
            self.save(edit[1], {"phone": json.loads(edit[2]), **variables})
        if archive := re.search(r"archive\(id: (\d+)", query):
            self.archive(archive[1])
        return self.people()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        app = self.server
        if self.path == "/socket":
            return self.socket()
        if self.path == "/people":
            return self.reply(app.people())
        settings = json.dumps({"kind": app.kind, "fault": app.fault})
        page = Path(__file__).with_suffix(".html").read_text().replace("SETTINGS", settings)
        self.reply(page, "text/html")

    def do_POST(self):
        app, body, answer = self.server, self.body(), {}
        _, route, key = [*map(unquote, self.path.split("/")), None][:3]
        if route == "rpc":
            answer = [app.call(call) for call in body] if isinstance(body, list) else app.call(body)
        elif route == "graphql":
            answer = app.graphql(**body)
        elif route == "by-name":
            app.save(next(one["id"] for one in app.people() if f"{one['name']}.json" == key), body)
        elif route == "drafts" and self.command == "DELETE":
            app.store.sql("DELETE FROM drafts WHERE person_id = ?", key)
        elif route == "drafts":
            app.drafts += 1
            app.store.sql("REPLACE INTO drafts VALUES (?, ?, ?)", key, body["phone"], body["note"])
        elif "preview" in body:
            app.previews += 1
        elif route == "people":
            app.save(key, body)
        self.reply(answer)

    do_PUT = do_DELETE = do_POST

    def body(self):
        raw, kind = (
            self.rfile.read(int(self.headers.get("content-length", 0))),
            self.headers.get("content-type", ""),
        )
        if "urlencoded" in kind:
            return dict(parse_qsl(raw.decode(), keep_blank_values=True))
        if "multipart" in kind:
            message = email.message_from_bytes(
                f"content-type: {kind}\r\n\r\n".encode() + raw, policy=email.policy.HTTP
            )
            return {
                part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
                for part in message.iter_parts()
            }
        return json.loads(raw or "{}")

    def socket(self):
        """Takes text frames of up to 125 bytes, until the page goes."""
        accept = hashlib.sha1((self.headers["sec-websocket-key"] + WEBSOCKET_GUID).encode()).digest()
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + base64.b64encode(accept) + b"\r\n\r\n"
        )
        while (head := self.rfile.read(6))[:1] == b"\x81":
            masked = self.rfile.read(head[1] & 0x7F)
            values = json.loads(bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked)))
            self.server.save(values["id"], values)

    def reply(self, content, kind="application/json"):
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(200)
        self.send_header("content-type", f"{kind}; charset=utf-8")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
