"""An app made only of divs: tiles, a side sheet, fields with no name or label, and a JSON PUT."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.store import Store

COLUMNS = ("id", "tag", "name", "care", "meals")
DOGS = [
    (1, "D-410", "Rex", "Bites when woken.", 2),
    (2, "D-520", "Rex", "No chicken.", 3),
    (3, "D-6301", "Mia", "Insulin at noon.", 4),
]


class Kennel(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.changes = []
        self.store = Store(path)
        self.store.sql(
            "CREATE TABLE dogs (id INTEGER PRIMARY KEY, tag TEXT, name TEXT, care TEXT, meals INTEGER)"
        )
        for dog in DOGS:
            self.store.sql("INSERT INTO dogs VALUES (?, ?, ?, ?, ?)", *dog)

    def dogs(self):
        return self.store.sql("SELECT * FROM dogs ORDER BY id")


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.path != "/api/dogs":
            return self.reply(Path(__file__).with_suffix(".html").read_text(), "text/html")
        dogs = [dict(zip(COLUMNS, dog, strict=True)) for dog in self.server.dogs()]
        return self.reply(json.dumps({"dogs": dogs, "changes": self.server.changes}))

    def do_PUT(self):
        dog = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["dog"]
        values = (dog["care"], dog["meals"], self.path.split("/")[-1])
        self.server.store.sql("UPDATE dogs SET care = ?, meals = ? WHERE id = ?", *values)
        self.reply("{}")

    def do_DELETE(self):
        self.server.store.sql("DELETE FROM dogs WHERE id = ?", self.path.split("/")[-1])
        self.reply("{}")

    def log_message(self, *_):
        pass
