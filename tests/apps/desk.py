"""A front desk whose pages can change. `listing` picks its list, and `changes` what is different today."""

import json
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PAGE = (Path(__file__).parent / "desk.html").read_text()
NAMES = ["Ada Marsh", "Ben O'Hara", "Ben O'Hara", "Zoë Müller", "Sam Okafor"]


class Desk(ThreadingHTTPServer):
    """Member N has the number K-(2000 + N)."""

    def __init__(self, database, listing="table", members=5):
        super().__init__(("127.0.0.1", 0), Handler)
        self.listing, self.changes, self.store = listing, (), Store(database)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.store.sql("CREATE TABLE members (id INTEGER PRIMARY KEY, number TEXT, name TEXT)")
        self.store.sql(
            "CREATE TABLE claims (id INTEGER PRIMARY KEY, member_id REFERENCES members, amount, note)"
        )
        rows = json.dumps([[f"K-{2000 + n}", NAMES[(n - 1) % len(NAMES)]] for n in range(1, members + 1)])
        self.store.sql(
            "INSERT INTO members (number, name) SELECT value->>0, value->>1 FROM json_each(?)", rows
        )

    def claims(self):
        return self.store.sql(
            "SELECT number, amount, note FROM claims c JOIN members m ON m.id = member_id ORDER BY c.id"
        )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        app, url = self.server, urlsplit(self.path)
        if "slow" in app.changes:
            time.sleep(1.2)
        members = app.store.sql("SELECT id, number, name FROM members")
        state = {"listing": app.listing, "changes": app.changes, "members": members}
        state["page"] = int(dict(parse_qsl(url.query)).get("page", 1))
        if url.path.startswith("/members/"):
            key = int(url.path.split("/")[2]) + ("wrong-link" in app.changes)
            state["open"] = next(member for member in members if member[0] == key)
        self.reply(PAGE.replace("STATE", json.dumps(state).replace("<", "\\u003c")))

    def do_POST(self):
        fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        values = self.path.split("/")[2], fields.get("amount"), fields.get("note")
        self.server.store.sql("INSERT INTO claims VALUES (NULL, CAST(? AS INTEGER), ?, ?)", *values)
        self.reply(f"<p role=status>Saved {escape(values[1] or '')}")

    def reply(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
