"""A ward's chart: notes with a coded kind, and a bed. Its store is also served as JSON."""

import json
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

TABLES = {"patients": "mrn, name, bed", "notes": "patient_id, kind, body"}
PATIENTS = [(1, "M-100", "Ida Pell", "A1"), (2, "M-200", "Jon Reyes", "B2"), (3, "M-300", "Kim Sato", "C3")]
SEARCH = "<form><label>MRN <input id=mrn name=mrn></label><button id=find>Find</button></form>"
CHART = """<h1>{name} <span>{mrn}</span></h1><ul>{notes}</ul>
<form method=post action=/chart/{id}/note><label>Kind <select id=kind name=kind><option value="">Choose
<option value=n1>Nursing<option value=d2>Diet<option value=p3>Physio</select></label>
<label>Note <input id=body name=body></label><button id=add>Add note</button></form>
<form method=post action=/chart/{id}/bed><label>Bed <input id=bed name=bed value="{bed}"></label>
<button id=move>Save bed</button></form>"""


class Charts(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.store = f"http://127.0.0.1:{self.server_port}/", Store(path)
        self.store.sql("CREATE TABLE patients (id INTEGER PRIMARY KEY, mrn TEXT, name TEXT, bed TEXT)")
        self.store.sql(
            "CREATE TABLE notes (id INTEGER PRIMARY KEY, patient_id INT REFERENCES patients, kind, body)"
        )
        self.reset()

    def reset(self):
        self.is_down, self.closes_after, self.posts = False, None, []
        for table in TABLES:
            self.store.sql(f"DELETE FROM {table}")
        for patient in PATIENTS:
            self.store.sql("INSERT INTO patients VALUES (?, ?, ?, ?)", *patient)
        self.add_note(3, "n1", "Admitted")

    def add_note(self, *note):
        self.store.sql("INSERT INTO notes VALUES (NULL, ?, ?, ?)", *note)

    def move(self, patient, bed):
        self.store.sql("UPDATE patients SET bed = ? WHERE id = ?", bed, patient)

    def notes(self):
        """Those added since the reset."""
        return self.store.sql("SELECT patient_id, kind, body FROM notes WHERE id > 1 ORDER BY id")

    def bed(self, patient):
        return self.store.sql("SELECT bed FROM patients WHERE id = ?", patient)[0][0]


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, kind="text/html", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def records(self, table):
        names = ["id", *TABLES[table].split(", ")]
        return [dict(zip(names, row, strict=True)) for row in self.server.store.sql(f"SELECT * FROM {table}")]

    def do_GET(self):
        address, patients = urlsplit(self.path), self.records("patients")
        match address.path.split("/")[1:]:
            case ["api", "db"]:
                tables = {table: self.records(table) for table in TABLES}
                self.reply(json.dumps(tables), kind="application/json")
            case _ if self.server.is_down:
                self.reply("<main><h1>Closed for maintenance</h1></main>")
            case ["chart", key]:
                own = [note for note in self.records("notes") if note["patient_id"] == int(key)]
                notes = "".join(f"<li>{escape(note['body'])}" for note in own)
                self.reply(f"<main>{CHART.format(notes=notes, **patients[int(key) - 1])}</main>")
            case _:
                wanted = dict(parse_qsl(address.query)).get("mrn")
                row = "<tr><td>{mrn}<td>{name}<td><a class=open href=/chart/{id}>Open</a>"
                rows = "".join(row.format(**one) for one in patients if one["mrn"] == wanted)
                self.reply(f"<main>{SEARCH}<table><tr><th>MRN<th>Name<th>Chart</tr>{rows}</table></main>")

    def do_POST(self):
        app, (_, key, action) = self.server, self.path.split("/")[1:]
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        app.posts.append(action)
        if action == "note":
            app.add_note(key, form["kind"], form["body"])
        else:
            app.move(key, form["bed"])
        app.is_down = action == app.closes_after
        self.reply("", 303, Location=f"/chart/{key}")

    def log_message(self, *_):
        pass
