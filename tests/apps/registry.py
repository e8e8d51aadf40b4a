"""A search page and one form, with the form and its save left to each test's `Habit`."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PEOPLE = [(1, "P-100", "Ana Ruiz"), (2, "P-200", "Bo Lind"), (3, "P-2001", "Bo Lind")]
NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, person_id INTEGER, body TEXT)"
ADD_NOTE = "INSERT INTO notes VALUES (NULL, :ref, :value)"


@dataclass
class Habit:
    schema: list = field(default_factory=lambda: [NOTES])
    save: list = field(default_factory=lambda: [ADD_NOTE])
    # More of the form, drawn from the person's row.
    fields: Callable = lambda person: ""
    shown: str | None = "first text"
    # Run when a first page is posted; a review page then follows.
    draft: str | None = None


class Registry(ThreadingHTTPServer):
    def __init__(self, habit, database):
        super().__init__(("127.0.0.1", 0), Handler)
        self.habit, self.store, self.url = habit, Store(database), f"http://127.0.0.1:{self.server_port}/"
        self.store.sql("CREATE TABLE people (id INTEGER PRIMARY KEY, no TEXT, name TEXT)")
        for person in PEOPLE:
            self.store.sql("INSERT INTO people VALUES (?, ?, ?)", *person)
        for statement in habit.schema:
            self.store.sql(statement)
        # Faults: what the page becomes on its way out, and the form on its way in.
        self.bend_page, self.bend_form = str, dict
        self.kept, self.saves = {}, []

    def write(self, statement, form):
        with closing(sqlite3.connect(self.store.path)) as db, db:
            db.execute(statement, defaultdict(lambda: None, form))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        app, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path != "/view":
            found = app.store.sql("SELECT no, name FROM people WHERE no LIKE ?", query.get("q", "?") + "%")
            rows = "".join(
                f"<tr><td>{no}<td>{name}<td><a href='/view?no={no}'>Open</a>" for no, name in found
            )
            return self.page(f"<form>Find <input name=q></form><table><tr><th>No<th>Name<th>{rows}</table>")
        (person,) = app.store.sql("SELECT * FROM people WHERE no = ?", query["no"])
        entry = "<label>Value <input name=value></label>" * (app.habit.shown is not None)
        action = "/review" if app.habit.draft else "/save"
        return self.page(f"""<h1>{person[2]}</h1><form method=post action={action}>{entry}
            <input type=hidden name=ref value={person[0]}>{app.habit.fields(person)}<button>Go on</button>""")

    def do_POST(self):
        app, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = app.bend_form(app.kept | dict(parse_qsl(body, keep_blank_values=True)))
        if self.path == "/review":
            app.kept = form
            app.write(app.habit.draft, form)
            return self.page(f"""<dl><dt>Value<dd>{form["value"]}</dl><form method=post action=/save>
                <input type=hidden name=draft value=1><button id=confirm>Confirm</button>""")
        app.kept = {}
        app.saves.append(form)
        for statement in app.habit.save:
            app.write(statement, form)
        return self.page("<p>Saved")

    def page(self, html):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(self.server.bend_page(f"<!doctype html>{html}").encode())

    def log_message(self, *_):
        pass
