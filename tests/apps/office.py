"""A small app with several kinds of save on one page, sent as form posts or by fetch."""

import json
import sqlite3
from contextlib import closing
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

MEMBERS = [(1, "K-2041", "Ada Marsh"), (2, "K-3307", "Ben Otero"), (3, "K-5120", "Cleo Vance")]
SCHEMA = [
    "members (id INTEGER PRIMARY KEY, number TEXT, name TEXT, remark TEXT)",
    "claims (id INTEGER PRIMARY KEY, member_id INT REFERENCES members, amount REAL, note TEXT, state TEXT)",
    "calls (id INTEGER PRIMARY KEY, member_id INT REFERENCES members, topic TEXT)",
]
SEARCH = """<form action=/><label>Member <input id=member name=member></label>
<button id=find>Find</button></form>"""
MEMBER = """<h1>{name}, <span id=who>{number}</span></h1>
<table><tr><th>Note<th>Amount<th>State<th>Actions</tr>{claims}</table>
<form method=post action=/members/{id}/claims><label>Amount <input id=amount name=amount></label>
<label>Note <input id=note name=note></label><button id=add>Add claim</button></form>
<form method=post action=/members/{id}/calls><label>Topic <input id=topic name=topic></label>
<button id=log>Add call</button></form>
<form method=post action=/members/{id}/edit>
<label>Remark <input id=remark name=remark value="{remark}"></label><button id=keep>Save</button></form>"""
CLAIM = """<tr><td>{note}<td>{amount:.2f}<td>{state}<td>
<form method=post action=/claims/{id}/submit><button class=submit>Submit</button></form>
<form method=post action=/claims/{id}/delete><button class=delete>Delete</button></form></tr>"""
BY_FETCH = """<script>addEventListener('submit', async event => {
  if (event.target.method != 'post') return;
  event.preventDefault();
  const body = JSON.stringify(Object.fromEntries(new FormData(event.target)));
  await fetch(event.target.action, {method: 'POST', body, headers: {'Content-Type': 'application/json'}});
  const page = new DOMParser().parseFromString(await (await fetch(location)).text(), 'text/html');
  document.querySelector('main').replaceWith(page.querySelector('main'));
})</script>"""
SAVES = {
    ("members", "claims"): "INSERT INTO claims VALUES (NULL, :id, :amount, :note, 'open')",
    ("members", "calls"): "INSERT INTO calls VALUES (NULL, :id, :topic)",
    ("members", "edit"): "UPDATE members SET remark = :remark WHERE id = :id",
    ("claims", "submit"): "UPDATE claims SET state = 'submitted' WHERE id = :id",
    ("claims", "delete"): "DELETE FROM claims WHERE id = :id",
}


class Office(ThreadingHTTPServer):
    def __init__(self, path, by_fetch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.store, self.by_fetch = f"http://127.0.0.1:{self.server_port}/", Store(path), by_fetch
        for table in SCHEMA:
            self.store.sql(f"CREATE TABLE {table}")
        self.reset()

    def reset(self):
        self.ignores, self.posts = None, []
        for table in ("claims", "calls", "members"):
            self.store.sql(f"DELETE FROM {table}")
        for member in MEMBERS:
            self.store.sql("INSERT INTO members VALUES (?, ?, ?, 'Prefers mornings')", *member)
        self.store.sql("INSERT INTO claims VALUES (1, 3, 5, 'Flu shot', 'open')")

    def claims(self):
        """Those added since the reset."""
        columns = "number, amount, note, state FROM claims JOIN members m ON m.id = member_id"
        return self.store.sql(f"SELECT {columns} WHERE claims.id > 1 ORDER BY claims.id")

    def calls(self):
        return self.store.sql("SELECT number, topic FROM calls JOIN members m ON m.id = member_id")


class Handler(BaseHTTPRequestHandler):
    def reply(self, main, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        page = f"<nav><a id=home href=/>Members</a></nav><main>{main}</main>"
        self.wfile.write((page + BY_FETCH * self.server.by_fetch).encode())

    def do_GET(self):
        sql, address = self.server.store.sql, urlsplit(self.path)
        match address.path.split("/")[1:]:
            case ["members", key]:
                ((number, name, remark),) = sql("SELECT number, name, remark FROM members WHERE id = ?", key)
                listed = "member_id = ? AND state != 'archived'"
                rows = sql(f"SELECT id, amount, note, state FROM claims WHERE {listed}", key)
                claims = "".join(CLAIM.format(id=i, amount=a, note=escape(n), state=s) for i, a, n, s in rows)
                self.reply(
                    MEMBER.format(id=key, number=number, name=name, remark=escape(remark), claims=claims)
                )
            case _:
                wanted = dict(parse_qsl(address.query)).get("member")
                found = sql("SELECT number, name, id FROM members WHERE number = ?", wanted)
                row = "<tr><td>{}<td>{}<td><a class=open href=/members/{}>Open</a>"
                rows = "".join(row.format(*member) for member in found)
                self.reply(f"{SEARCH}<table><tr><th>Number<th>Name<th>Record</tr>{rows}</table>")

    def do_POST(self):
        app, (kind, key, action) = self.server, self.path.split("/")[1:]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = (json.loads(body) if app.by_fetch else dict(parse_qsl(body, True))) | {"id": key}
        owner = (
            key
            if kind == "members"
            else app.store.sql("SELECT member_id FROM claims WHERE id = ?", key)[0][0]
        )
        app.posts.append(self.path)
        if action != app.ignores:
            with closing(sqlite3.connect(app.store.path, timeout=30)) as db, db:
                db.execute(SAVES[kind, action], fields)
        self.reply("", 200 if app.by_fetch else 303, Location=f"/members/{owner}")

    def log_message(self, *_):
        pass
