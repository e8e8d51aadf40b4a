"""A notes app behind a password. Its session is a cookie, or a token in the page's storage."""

import json
import secrets
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PASSWORD = "tulip-horse-71"
LOGIN = """<h1>Sign in</h1><form method=post action=/login><label>User <input name=user></label>
    <label>Password <input name=password type=password></label><button id=enter>Sign in</button></form>"""


class MembersOnly(ThreadingHTTPServer):
    def __init__(self, database, needs_token=False):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.store = f"http://127.0.0.1:{self.server_port}/", Store(database)
        self.needs_token = needs_token
        self.sessions, self.tries, self.expires_at = set(), 0, None
        self.store.sql("CREATE TABLE notes (id INTEGER PRIMARY KEY, member TEXT, note TEXT)")

    def notes(self):
        return self.store.sql("SELECT member, note FROM notes ORDER BY id")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        app, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        fields = dict(parse_qsl(url.query or body))
        if url.path == "/login":
            return self.sign_in(fields) if self.command == "POST" else self.reply(LOGIN)
        if url.path == app.expires_at:
            app.expires_at = None
            app.sessions.clear()
        cookie = SimpleCookie(self.headers["Cookie"] or "").get("sid")
        if not cookie or cookie.value not in app.sessions:
            return self.reply("", 303, Location="/login")
        member = escape(fields.get("member", ""))
        if url.path == "/save":
            app.store.sql("INSERT INTO notes (member, note) VALUES (?, ?)", fields["member"], fields["note"])
            return self.reply("<p>Saved</p>")
        if url.path == "/member":
            return self.reply(f"""<h1>Member {member}</h1><form method=post action=/save>
                <input type=hidden name=member value="{member}"><label>Note <input name=note></label>
                <button id=save>Save</button></form>""")
        check = f"if (localStorage.token !== {json.dumps(cookie.value)}) location = '/login'"
        return self.reply(f"""<script>{check * app.needs_token}</script><h1>Members</h1><form action=/member>
            <label>Member <input name=member></label><button id=find>Find</button></form>""")

    do_POST = do_GET

    def sign_in(self, fields):
        self.server.tries += 1
        if fields != {"user": "clerk", "password": PASSWORD}:
            return self.reply("<p>Wrong password</p>" + LOGIN)
        token = secrets.token_hex(16)
        self.server.sessions.add(token)
        cookie = {"Set-Cookie": f"sid={token}; HttpOnly; Path=/"}
        if self.server.needs_token:
            return self.reply(f"<script>localStorage.token = '{token}'; location = '/'</script>", **cookie)
        return self.reply("", 303, Location="/", **cookie)

    def reply(self, html, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(html.encode())

    def log_message(self, *_):
        pass
