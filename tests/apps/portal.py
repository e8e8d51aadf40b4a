"""One claims portal, built in many ways. A `Shape` picks the way; `fault` makes it misbehave."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from email import message_from_bytes
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

# The demonstration uses the first, whose key of 1 also stands in other fields and columns.
MEMBERS = [
    (1, "K-2041", "Ada Marsh", "1980-03-04"),
    (2, "K-3307", "Ben O'Hara", "1975-11-20"),
    (3, "K-33070", "Ben O'Hara", "1975-11-21"),
    (4, "K-3307-B", "Zoë Müller-Díaz", "1991-07-09"),
    (15, "M-77", "Li", "2001-01-31"),
]


@dataclass(frozen=True)
class Shape:
    search: str = "get"  # get, post, live, redirect, none
    listing: str = "table"  # table, bare, items, cards, number-link, name-link, row-click, row-form
    address: str = "path"  # path, number, query, slug, uuid, session
    banner: str = "heading"  # heading, terms, cells, lines, readonly, none
    hidden: str = "key"  # key, number, none
    submit: str = "form"  # form, json, multipart, review, wizard, get, confirm
    stored: str = "foreign"  # foreign, undeclared, number
    amount: str = "REAL"  # REAL, TEXT, cents
    source: str = "sqlite"  # sqlite, rest, rest-all
    extras: tuple = ()  # access-log, balance, summary, frame, late, sidebar, lines, spinner


class Portal(ThreadingHTTPServer):
    def __init__(self, shape, database):
        super().__init__(("127.0.0.1", 0), Handler)
        self.shape, self.database, self.fault, self.session = shape, database, None, {}
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.source = f"sqlite:{database}" if shape.source == "sqlite" else f"{self.url}api/{shape.source}"
        owner = {"foreign": "owner INTEGER REFERENCES members", "undeclared": "member_id INTEGER"}
        self.sql("CREATE TABLE members (id INTEGER PRIMARY KEY, number TEXT, name, born, balance DEFAULT 0)")
        self.sql("CREATE TABLE access_log (id INTEGER PRIMARY KEY, path, asked)")
        self.sql(f"""CREATE TABLE claims (id INTEGER PRIMARY KEY, {owner.get(shape.stored, "member TEXT")},
            amount {shape.amount.replace("cents", "INTEGER")}, note TEXT,
            clinic_id DEFAULT 1, open DEFAULT 1)""")
        self.sql("CREATE TABLE lines (id INTEGER PRIMARY KEY, claim_id, amount REAL, note TEXT)")
        for member in MEMBERS:
            self.sql("INSERT INTO members (id, number, name, born) VALUES (?, ?, ?, ?)", *member)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.database)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(statement, values)]

    def claims(self):
        """Each as member number, amount and note, however they are stored."""
        numbers = {key: number for key, number, *_ in MEMBERS}
        rows = [list(row.values()) for row in self.sql("SELECT * FROM claims")]
        for line in self.sql("SELECT * FROM lines"):
            rows[line["claim_id"] - 1][2:4] = line["amount"], line["note"]
        scale = 100 if self.shape.amount == "cents" else 1
        return [(numbers.get(row[1], row[1]), float(row[2]) / scale, row[3]) for row in rows]

    def token(self, member):
        key, number, name, _ = member
        slug = "-".join(name.lower().split()) + ("-jr" if key == 3 else "")
        ways = {"number": number, "slug": slug, "uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, number))}
        return ways.get(self.shape.address, str(key))

    def link(self, member, page=""):
        token = quote(self.token(member))
        if self.shape.address == "session":
            return f"/current/{page}" if page else f"/pick?id={token}"
        if self.shape.address == "query":
            return f"/member/{page}?id={token}"
        return f"/member/{token}/{page}"


def another(member):
    return MEMBERS[(MEMBERS.index(member) + 1) % len(MEMBERS)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        app, shape, url = self.server, self.server.shape, urlsplit(self.path)
        fields = dict(parse_qsl(url.query, keep_blank_values=True)) | self.body()
        parts = [unquote(part) for part in url.path.split("/")[1:]]
        if parts[0] == "api":
            tables = {name: app.sql(f"SELECT * FROM {name}") for name in ("claims", "members")}
            return self.reply(json.dumps(tables if shape.source == "rest-all" else tables["claims"]))
        if "access-log" in shape.extras and parts[0] != "favicon.ico":
            app.sql("INSERT INTO access_log (path, asked) VALUES (?, ?)", url.path, fields.get("member"))
        if parts[0] in ("", "rows"):
            return self.search(fields.get("member"), parts[0] == "rows")
        token = parts[1] if len(parts) > 2 else fields.get("id")
        member = next((one for one in MEMBERS if app.token(one) == token), None)
        if parts[0] == "pick":
            app.session["member"] = member
            return self.reply("", 303, Location="/current/")
        member = app.session.get("member") if parts[0] == "current" else member
        if member is None:
            return self.reply("No such page", 404)
        return self.member_page(member, parts[-1], fields)

    do_POST = do_GET

    def body(self):
        raw, kind = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.headers["Content-Type"]
        if "json" in (kind or ""):
            return json.loads(raw)["claim"]
        if "multipart" in (kind or ""):
            parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + raw).get_payload()
            name = {"param": "name", "header": "content-disposition"}
            return {part.get_param(**name): part.get_payload(decode=True).decode() for part in parts}
        return dict(parse_qsl(raw.decode(), keep_blank_values=True))

    def search(self, asked, rows_only):
        app, shape = self.server, self.server.shape
        found = [one for one in MEMBERS if shape.search == "none" or (asked and asked in one[1])]
        if app.fault == "look-alike":
            found = [one for one in found if one[1] != "K-3307"]
        if shape.search == "redirect" and found:
            return self.reply("", 303, Location=app.link(self.opened(found[0])))
        rows = "".join(self.row(one) for one in found)
        heads = "<tr><th>Number<th>Name<th>Born<th></tr>" * (shape.listing != "bare")
        wrap = {"items": "<ul>{}</ul>", "cards": "<div>{}</div>"}.get(
            shape.listing, f"<table>{heads}{{}}</table>"
        )
        results = f"<h2>Results for {escape(asked or 'all')}</h2>{wrap.format(rows)}" if found else ""
        if rows_only:
            return self.reply(results)
        live = """oninput="clearTimeout(this.t); this.t = setTimeout(async () => results.innerHTML =
            await (await fetch('/rows?member=' + encodeURIComponent(value))).text(), 300)" """
        form = f"""<form action=/ method={"post" if shape.search == "post" else "get"}>Member
            <input name=member value="{escape(asked or "")}" {live * (shape.search == "live")}>
            <button id=find>Find</button></form>"""
        return self.page(f"<h1>Members</h1>{form * (shape.search != 'none')}<div id=results>{results}</div>")

    def opened(self, member):
        return another(member) if self.server.fault == "wrong-link" else member

    def row(self, member):
        _, number, name, born = member
        name, href = escape(name), self.server.link(self.opened(member))
        cells = f"<td>{number}<td>{name}<td>{born}"
        link = f'<a class=go href="{href}">'
        return {
            "items": f"<li>{link}{name} ({number})</a>, born {born}</li>",
            "cards": f"<div class=card><div><b>{name}</b> <span>{number}</span></div><p>{link}View</a></div>",
            "number-link": f"<tr><td>{link}{number}</a><td>{name}<td>{born}<td>",
            "name-link": f"<tr><td>{number}<td>{link}{name}</a><td>{born}<td>",
            "row-click": f"""<tr class=go onclick="location = '{href}'">{cells}<td>""",
            "row-form": f"""<tr>{cells}<td><form method=post action="{href}">
                <button class=go>Choose</button></form>""",
        }.get(self.server.shape.listing, f"<tr>{cells}<td>{link.replace('>', f' id=open-{number}>')}Open</a>")

    def member_page(self, member, page, fields):
        app, shape = self.server, self.server.shape
        if page == "save":
            return self.save(member, app.session.pop("draft", {}) | fields)
        if page == "done":
            return self.page(f"{self.banner(member)}<p role=status>Saved</p>")
        if page == "" and "summary" in shape.extras:
            return self.page(f'{self.banner(member)}<a id=new href="{app.link(member, "new")}">New claim</a>')
        if page == "" and "frame" in shape.extras:
            frame = f'<iframe width=700 height=400 src="{app.link(member, "new")}"></iframe>'
            return self.page(self.banner(member) + frame)
        owner = another(member) if app.fault == "wrong-hidden" else member
        hidden = {"key": ("member_id", owner[0]), "number": ("member", owner[1])}.get(shape.hidden)
        sent = dict([hidden] if hidden else [], clinic_id=1, version=1, csrf=uuid.uuid4().hex)
        if shape.address == "query":
            sent["id"] = member[0]
        entry = "<p><label>Amount <input name=amount></label><p>Note<br><textarea name=note></textarea>"
        has_review = shape.submit in ("review", "wizard")
        if page == "review":
            entry = f"<p>Please confirm {float(fields['amount']):,.2f} for: {escape(fields['note'])}"
            app.session["draft"], sent = (fields, {}) if shape.submit == "wizard" else ({}, fields)
        entry += "".join(f'<input type=hidden name={k} value="{escape(str(v))}">' for k, v in sent.items())
        target = "review" if has_review and page != "review" else "save"
        how = {
            "get": "method=get",
            "multipart": "method=post enctype=multipart/form-data",
            "confirm": f"""method=post
                onsubmit="return confirm(`File ${{amount.value}} for {escape(member[2])}?`)" """,
            "json": """onsubmit="const claim = Object.fromEntries(new FormData(this)); claim.amount *= 1;
                fetch(this.action, {method: 'PUT', headers: {'Content-Type': 'application/json'},
                body: JSON.stringify({claim})}).then(() => this.reset()); return false" """,
        }.get(shape.submit, "method=post")
        form = f"""<form action="{app.link(member, target)}" {how}>{entry}
            <p><button id={target}>{target.title()}</button></form>"""
        if "spinner" in shape.extras:
            form += """<div id=veil hidden style="position: fixed; inset: 0"></div><script>
                document.forms[0].note.oninput = () => { veil.hidden = false; clearTimeout(veil.t);
                veil.t = setTimeout(() => veil.hidden = true, 700) }</script>"""
        if "late" in shape.extras:
            form = f"""<template id=later>{form}</template>
                <script>setTimeout(() => later.after(later.content), 900)</script>"""
        return self.page(self.banner(member) * (page != "new") + form)

    do_PUT = do_GET

    def banner(self, member):
        _, number, name, born = member
        name = escape(name)
        return {
            "heading": f"<h1>{name} {number}</h1>",
            "terms": f"<h1>{name}</h1><dl><dt>Born<dd>{born}<dt>Number<dd>{number}</dl>",
            "cells": f"<table><tr><td>Name<td>{name}<tr><td>Number<td>{number}</table>",
            "lines": f"<h1>Claim</h1><p>Patient: <b>{name}</b><p>Member no. <b>{number}</b><p>Born {born}",
            "readonly": f"<h1>Claim</h1><label>Member <input readonly value={number}></label>",
            "none": "<h1>New claim</h1>",
        }[self.server.shape.banner]

    def save(self, member, fields):
        app, shape = self.server, self.server.shape
        named = (
            one for one in MEMBERS if str(one[0]) == fields.get("member_id") or one[1] == fields.get("member")
        )
        owner = next(named, member)
        owner = another(owner) if app.fault == "misfile" else owner
        amount = round(float(fields["amount"]) * 100) if shape.amount == "cents" else fields["amount"]
        key = owner[1] if shape.stored == "number" else owner[0]
        if "lines" in shape.extras:
            (head,) = app.sql("INSERT INTO claims VALUES (NULL, ?, NULL, NULL, 1, 1) RETURNING id", key)
            app.sql("INSERT INTO lines VALUES (NULL, ?, ?, ?)", head["id"], amount, fields["note"])
        else:
            app.sql("INSERT INTO claims VALUES (NULL, ?, ?, ?, 1, 1)", key, amount, fields["note"])
        if "balance" in shape.extras:
            charged = another(owner) if app.fault == "charge-another" else owner
            app.sql("UPDATE members SET balance = balance + ? WHERE id = ?", fields["amount"], charged[0])
        if shape.submit == "json":
            return self.reply("{}")
        return self.reply("", 303, Location=app.link(member, "done"))

    def page(self, content):
        recent = "".join(f'<li><a href="{self.server.link(one)}">{one[1]}</a>' for one in MEMBERS)
        side = f"<div><h3>Recent</h3><ul>{recent}</ul></div>" * ("sidebar" in self.server.shape.extras)
        self.reply(f"<!doctype html><meta charset=utf-8><title>Portal</title><main>{side}{content}</main>")

    def reply(self, text, status=200, **headers):
        self.send_response(status)
        kind = "application/json" if text[:1] in ("[", "{") else "text/html; charset=utf-8"
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
