"""A small app behind a sign-in, with no API: only a patient's page shows the visits."""

import secrets
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PASSWORD = 'pa\'ss "wörd"</script>&42'
SIGN_IN = """<form method=post action=/login><label>User <input id=user name=user></label>
<label>Password <input id=password name=password type=password></label>
<button id=enter>Enter</button></form>"""
NEW_VISIT = """<form method=post action=/visits><label>Patient <input id=patient name=patient></label>
<label>Note <input id=note name=note></label><button id=save>Save</button></form>"""
# Every signed-in page tries to write, and a patient's page gets its rows by a post.
SIGNED_IN = "<p id=me>Signed in</p><script>fetch('/seen', {method: 'POST', body: 'user=reader'})</script>"
RECORD = """<h1>Patient <span id=who>{}</span></h1><table id=visits></table><script>
fetch('/rows' + location.search, {{method: 'POST'}}).then(reply => reply.text())
.then(rows => visits.innerHTML = rows)</script>"""


class Visits(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.store, self.fault, self.sessions, self.sign_ins = Store(path), None, set(), 0
        self.store.sql("CREATE TABLE visits (patient, note)")
        self.store.sql("CREATE TABLE seen (who)")


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def answer(self):
        app, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = dict(parse_qsl(f"{address.query}&{body}"))
        patient = "P-2" if app.fault == "other-patient" else fields.get("patient", "")
        match self.command, address.path:
            case "GET", "/":
                self.reply(NEW_VISIT)
            case "POST", "/visits":
                if app.fault != "drop":
                    app.store.sql("INSERT INTO visits VALUES (?, ?)", fields["patient"], fields["note"])
                self.reply("<p>Saved</p>")
            case "POST", "/login" if self.signs_in(fields):
                app.sessions.add(cookie := f"id={secrets.token_hex()}")
                self.reply("", 303, Location="/home", Set_Cookie=cookie)
            case _ if self.headers["Cookie"] not in app.sessions:
                self.reply(SIGN_IN)
            case "POST", "/seen":
                app.store.sql("INSERT INTO seen VALUES (?)", fields["user"])
                self.reply("")
            case "POST", "/rows":
                notes = app.store.sql("SELECT note FROM visits WHERE patient = ?", patient)
                shown = [note[:4] + "…" if app.fault == "shorten" else note for (note,) in notes]
                rows = "".join(f"<tr><td>{escape(note)}<td>VISIT<td>Mar 04, 2025" for note in shown)
                self.reply(rows or "<caption id=none>No visits", 500 if app.fault == "rows-fail" else 200)
            case "GET", "/record":
                pages = {"signed-out": SIGN_IN, "maintenance": "<p>Back soon</p>"}
                self.reply(pages.get(app.fault, SIGNED_IN + RECORD.format(escape(patient))))
            case _:
                self.reply(SIGNED_IN)

    def signs_in(self, fields):
        self.server.sign_ins += 1
        return fields == {"user": "reader", "password": PASSWORD}

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass
