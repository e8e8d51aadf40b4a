"""A claims counter where some members get a warning, a confirmation or one more field."""

import json
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from support.store import Store

NAMES = ["Ada Marsh", "Bo Lind", "Cy Okoro", "Di Vance", "Ed Amaro", "Flo Reyes", "Gus Tan", "Hal Ito"]
FORM = """<main><h1>{name}</h1><dl><dt>Member no.<dd>{number}</dl>
<form method=post action=/claims id=form><input type=hidden name=member_id value={id}>
<label>Amount <input name=amount></label> <label>Note <input name=note></label> {extra}
<button id=save>Save</button> <button formaction=/denials>Deny</button></form></main>
<dialog id=box><p id=says></p><button id=ok type=button></button></dialog><script>
const name = {quoted};
function ask(text, label, then) {{
  says.textContent = text; ok.textContent = label;
  ok.onclick = () => {{ box.close(); then(); }};
  box.showModal();
}}
const noted = () => fetch('/noted', {{method: 'POST', body: 'seen=1'}});
const warn = text => ask(name + text, 'OK', noted);
const habits = {{
  allergy: () => warn(' has an allergy on file.'),
  deceased: () => warn(' is marked as deceased.'),
  longer: () => ask('They have died, so do not bill. ' + name + ' has an allergy on file.', 'OK', noted),
  late: () => form.amount.oninput = () => {{ form.amount.oninput = null; habits.allergy(); }},
  duplicate: () => confirmWith(name + ' already has a claim today. Save another?'),
  lapsed: () => confirmWith('The cover of ' + name + ' has lapsed. Save all the same?'),
  swap: () => {{ habits.duplicate(); ok.onpointerdown = () => form.member_id.value = 101; }},
  native: () => form.onsubmit = () => confirm('The plan of ' + name + ' ends soon. Go on?'),
  other_native: () => form.onsubmit = () => confirm('Bill the estate?'),
}};
function confirmWith(text) {{
  form.onsubmit = event => {{ event.preventDefault(); ask(text, 'Save anyway', () => form.submit()); }};
}}
fetch('/habit').then(reply => reply.text()).then(habit => habits[habit]?.());
</script>"""
LINES = """<div id=lines></div><button type=button id=add>Add line</button><script>
(add.onclick = () => {
  const n = lines.children.length;
  lines.insertAdjacentHTML('beforeend', `<p><label>Code <input name=items-${n}-code></label>
    <label>Units <input name=items-${n}-units></label></p>`);
})();</script>"""
KIND = """<label>Kind <select name=kind><option><option value=r>Routine<option value=u>Urgent</select></label>
<label><input type=checkbox name=call value=1> Call back</label>"""
EXTRAS = {"lines": LINES, "kind": KIND, "permit": "<label>Permit <input name=permit></label>"}


class Counter(ThreadingHTTPServer):
    """`habit` is what the next member's page does, and `fault` what the server does wrong."""

    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.store, self.habit, self.fault, self.saves = Store(path), "", None, 0
        self.store.sql("CREATE TABLE members (id INTEGER PRIMARY KEY, number TEXT, name TEXT)")
        self.store.sql(
            "CREATE TABLE claims (id INTEGER PRIMARY KEY, member_id INTEGER REFERENCES members,"
            " amount TEXT, note TEXT, permit TEXT, kind TEXT, call INT)"
        )
        self.store.sql("CREATE TABLE denials (id INTEGER PRIMARY KEY, member_id REFERENCES members, amount)")
        self.store.sql(
            "CREATE TABLE items (id INTEGER PRIMARY KEY, claim_id REFERENCES claims, code TEXT, units INT)"
        )
        for at, name in enumerate(NAMES, 1):
            self.store.sql("INSERT INTO members VALUES (?, ?, ?)", 100 + at, f"K-200{at}", name)

    def claims(self):
        join = "FROM claims JOIN members ON members.id = member_id ORDER BY claims.id"
        return self.store.sql(f"SELECT number, amount, note, permit {join}")

    def last_items(self):
        return self.store.sql("SELECT code, units FROM items WHERE claim_id = (SELECT max(id) FROM claims)")


class Handler(BaseHTTPRequestHandler):
    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        app = self.server
        members = app.store.sql("SELECT * FROM members")
        if self.path == "/habit":
            time.sleep(1.5 if app.fault == "slow" else 0)
            return self.reply(app.habit)
        for key, number, name in members:
            if self.path == f"/members/{key}":
                extra, quoted = EXTRAS.get(app.habit, ""), json.dumps(name)
                return self.reply(FORM.format(id=key, number=number, name=name, quoted=quoted, extra=extra))
        rows = (
            f"<tr><td>{no}<td>{escape(name)}<td><a href=/members/{key}>Open</a>" for key, no, name in members
        )
        self.reply(f"<main><h1>Members</h1><table><tr><th>Member<th>Name<th>Do{''.join(rows)}</table></main>")

    def do_POST(self):
        app, sql = self.server, self.server.store.sql
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode(), True))
        if self.path == "/denials":
            sql("INSERT INTO denials VALUES (NULL, ?, ?)", int(sent["member_id"]), sent["amount"])
        if self.path == "/claims":
            app.saves += 1
            values = (sent.get(name) for name in ("member_id", "amount", "note", "permit", "kind", "call"))
            ((claim,),) = sql("INSERT INTO claims VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id", *values)
            count = sum(name.endswith("-code") for name in sent) - (app.fault == "last-line")
            for line in range(count):
                values = (sent[f"items-{line}-{name}"] for name in ("code", "units"))
                sql("INSERT INTO items VALUES (NULL, ?, ?, ?)", claim, *values)
        self.reply("<p>Done</p>")

    def log_message(self, *_):
        pass
