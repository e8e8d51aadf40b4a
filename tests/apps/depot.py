"""A parts depot, unlike the clinic on purpose: one page, JSON over fetch, natural keys, a sign-in.

The preview and the save are posted to the same URL, and prices are kept in cents.
To try it by hand: python depot.py DB PORT
"""

import json
import secrets
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal, InvalidOperation
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

USER = "dana"
PASSWORD = 'pä ss&"Zq7xKv93LmTw'
BADGE = "Bd58nRw2Yc4H"
EXPORT_TOKEN = "Ex41uPq8Vs6JkN"

SEED = """
DROP TABLE IF EXISTS parts;
DROP TABLE IF EXISTS orders;
DROP TABLE IF EXISTS sign_ins;
CREATE TABLE parts (sku TEXT PRIMARY KEY, title TEXT, shelf TEXT) WITHOUT ROWID;
CREATE TABLE orders (ref TEXT PRIMARY KEY, sku TEXT, price_cents INTEGER, memo TEXT);
CREATE TABLE sign_ins (who TEXT, at TEXT DEFAULT CURRENT_TIMESTAMP);
INSERT INTO parts VALUES ('AX-10', 'Axle pin', 'North 3'), ('BR-700', 'Brake pad', 'East 1'),
    ('BR-70', 'Brake pad', 'East 2'), ('BR-70/L', 'Brake pad, left', 'East 4');
INSERT INTO orders VALUES ('PO-5e1f09', 'BR-700', 1250, 'Spring stock');
"""


class Depot(ThreadingHTTPServer):
    """`fault` is "none", "wrong-sku" (the page posts another part) or "whole-units" (cents are lost)."""

    def __init__(self, database, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.database = database
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.reset()

    def reset(self):
        self.fault = "none"
        self.sessions = set()
        with closing(sqlite3.connect(self.database)) as db:
            db.executescript(SEED)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.database)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(statement, values)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/":
            page = Path(__file__).with_name("depot.html").read_text().replace("{fault}", self.server.fault)
            self.send(200, page.encode(), "text/html; charset=utf-8")
        elif url.path == "/api/parts" and self.bearer() in self.server.sessions:
            text = parse_qs(url.query).get("like", [""])[0]
            self.json(200, self.server.sql("SELECT * FROM parts WHERE instr(sku, ?) ORDER BY shelf", text))
        elif url.path == "/api/export" and self.bearer() == EXPORT_TOKEN:
            self.json(200, {"orders": self.server.sql("SELECT * FROM orders")})
        else:
            self.json(401, {"error": "Sign in first"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/session":
            self.sign_in(body)
        elif self.path == "/api/orders" and self.bearer() in self.server.sessions:
            self.order(body["action"], body["order"])
        else:
            self.json(401, {"error": "Sign in first"})

    def sign_in(self, body):
        if body != {"user": USER, "password": PASSWORD, "badge": BADGE}:
            return self.json(401, {"error": "Those details are not right"})
        token = "session-" + secrets.token_hex(12)
        self.server.sessions.add(token)
        self.server.sql("INSERT INTO sign_ins (who) VALUES (?)", USER)
        return self.json(200, {"token": token})

    def order(self, action, order):
        try:
            cents = int(Decimal(order["price"]) * 100)
        except InvalidOperation:
            return self.json(422, {"error": "The price must be a number"})
        if action == "preview":
            return self.json(200, {"with_tax": f"{cents * 1.2 / 100:.2f}"})
        if self.server.fault == "whole-units":
            cents -= cents % 100
        ref = "PO-" + secrets.token_hex(3)
        self.server.sql("INSERT INTO orders VALUES (?, ?, ?, ?)", ref, order["sku"], cents, order["memo"])
        return self.json(201, {"ref": ref})

    def bearer(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def json(self, status, value):
        self.send(status, json.dumps(value).encode(), "application/json")

    def send(self, status, body, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    depot = Depot(sys.argv[1], int(sys.argv[2]))
    print(depot.url, flush=True)
    depot.serve_forever()
