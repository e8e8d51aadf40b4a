"""Small pages that each show one awkward behaviour (apps/pages/*.html), over one real store."""

import hashlib
import json
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PAGES = Path(__file__).with_name("pages")
# The longer look-alike always comes first, so it is what Enter and Tab would take.
NAMES = [
    "MRN-10051 Tom Reed",
    "MRN-10011 Ann Cole",
    "MRN-1001 Maria Lopez",
    "MRN-1007 Maria Lopez",
    "Expenses:Office:Rent",
    "Expenses:Office",
    "Expenses:Travel",
    "Nut M8 long",
    "Washer",
]
SHARED = """<!doctype html><meta charset=utf-8><title>Case</title><script>
const setting = %s;
const post = fields => fetch('/save', {method: 'POST', body: new URLSearchParams(fields)})
  .then(() => document.body.append('Saved'));
const suggest = text => fetch('/names?q=' + encodeURIComponent(text)).then(reply => reply.json());
</script>"""


class Cases(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.store = Store(path)
        self.store.sql("CREATE TABLE entries (id INTEGER PRIMARY KEY, note TEXT, value TEXT)")
        self.store.sql("CREATE TABLE memos (id INTEGER PRIMARY KEY, memo TEXT)")
        self.store.sql("INSERT INTO memos VALUES (1, 'Old memo')")
        # What a page's script reads to behave differently from one run to the next.
        self.setting = None
        self.drops_the_reply = False
        self.uploads = []

    def url(self, page):
        return f"http://127.0.0.1:{self.server_port}/{page}"

    def entries(self):
        return self.store.sql("SELECT note, value FROM entries ORDER BY id")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, body, status=200, kind="text/html; charset=utf-8", **headers):
        self.send_response(status)
        for name, value in {"Content_Type": kind, "Content_Length": len(body.encode()), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        app, address = self.server, urlsplit(self.path)
        page = PAGES / f"{Path(address.path).name}.html"
        if address.path == "/names":
            typed = dict(parse_qsl(address.query)).get("q", "").lower()
            self.reply(json.dumps([name for name in NAMES if typed in name.lower()]), kind="application/json")
        elif address.path == "/export":
            self.reply("a,b\n1,2\n", kind="text/csv", Content_Disposition='attachment; filename="list.csv"')
        elif page.is_file():
            ((memo,),) = app.store.sql("SELECT memo FROM memos")
            html = page.read_text().replace("OTHER_SITE", f"http://localhost:{app.server_port}")
            self.reply(SHARED % json.dumps(app.setting) + html.replace("MEMO", memo))
        else:
            self.reply("", 404)

    def do_POST(self):
        app, fields = self.server, self.fields()
        if "memo" in fields:
            app.store.sql("UPDATE memos SET memo = ?", fields["memo"])
        else:
            values = fields.get("note"), fields.get("value")
            app.store.sql("INSERT INTO entries (note, value) VALUES (?, ?)", *values)
        if app.drops_the_reply:
            self.close_connection = True
        else:
            self.reply("<p>Saved</p>")

    def fields(self):
        body, kind = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Content-Type"]
        if not kind.startswith("multipart/"):
            pairs = parse_qsl(body.decode(), keep_blank_values=True)
            return {name: ",".join(v for n, v in pairs if n == name) for name, _ in pairs}
        fields = {}
        form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=policy.HTTP)
        for part in form.iter_parts():
            content, name = (
                part.get_payload(decode=True),
                part.get_param("name", header="content-disposition"),
            )
            fields[name] = part.get_filename() or content.decode()
            if part.get_filename():
                self.server.uploads.append(hashlib.sha256(content).hexdigest())
        return fields

    def log_message(self, *_):
        pass
