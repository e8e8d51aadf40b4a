"""A JSON app that scripts draw. It signs in by JSON, and wants CSRF tokens from a cookie and a meta tag."""

import json
import secrets
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.store import Store

PASSWORD = "pestle-and-mortar-7"
COLUMNS = ("id", "number", "name", "phone", "advice", "refills", "version")
CUSTOMERS = [
    (11, "C-2041", "Ada Okoro", "555-0141", "", 0, 4),
    (12, "C-3307", "Zoë Müller", "555-0107", "With food", 1, 9),
    (13, "C-33070", "Zoë Müller", "555-0170", "", 0, 2),
]
PAGE = """<!doctype html><meta charset=utf-8><meta name=csrf-token content=TOKEN><title>Pharmacy</title>
<main id=app></main><script type=module>
const call = async (method, path, body) => {
  const headers = {
    "Content-Type": "application/json",
    "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
    "X-XSRF-Token": document.cookie.match(/XSRF-TOKEN=(\\w+)/)[1],
  };
  const reply = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  return reply.ok && reply.json();
};
const field = (id, label, more = "") => `<p><label>${label} <input id=${id} ${more}></label>`;
const of = (id) => document.getElementById(id);
function signIn() {
  app.innerHTML = field("user", "User") + field("password", "Password", "type=password");
  app.innerHTML += "<button id=enter>Sign in</button>";
  const given = () => ({ user: of("user").value, password: of("password").value });
  of("enter").onclick = async () =>
    (await call("POST", "/api/session", given())) && search();
}
function search() {
  app.innerHTML = field("number", "Customer number") + "<button id=find>Find</button><table id=hits></table>";
  of("find").onclick = async () => {
    for (const hit of await call("GET", `/api/customers?q=${of("number").value}`)) {
      const row = of("hits").insertRow();
      row.innerHTML = `<td>${hit.number}<td>${hit.name}<td><button>Open</button>`;
      row.querySelector("button").onclick = () => edit(hit.id);
    }
  };
}
async function edit(id) {
  const { number, name, phone, advice, refills, version } = await call("GET", `/api/customers/${id}`);
  app.innerHTML = `<h1>${name} (${number})</h1>` + field("advice", "Advice") + field("refills", "Refills");
  app.innerHTML += "<button id=save>Save</button>";
  [of("advice").value, of("refills").value] = [advice, refills];
  of("save").onclick = async () => {
    const customer = { phone, version, advice: of("advice").value, refills: +of("refills").value };
    if (await call("PUT", `/api/customers/${id}`, { customer, sent_at: Date.now() })) app.innerHTML = "Saved";
  };
}
(await call("GET", "/api/session")) ? search() : signIn();
</script>"""


class Pharmacy(ThreadingHTTPServer):
    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.store = f"http://127.0.0.1:{self.server_port}/", Store(path)
        # `pages` has the meta tag's token for each cookie's, and `issued` every token and session.
        self.pages, self.sessions, self.issued, self.writes = {}, set(), [], []
        self.reset()

    def reset(self):
        self.store.sql("DROP TABLE IF EXISTS customers")
        self.store.sql(
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, number TEXT, name TEXT, phone TEXT,"
            " advice TEXT, refills INTEGER, version INTEGER)"
        )
        for customer in CUSTOMERS:
            self.store.sql("INSERT INTO customers VALUES (?, ?, ?, ?, ?, ?, ?)", *customer)
        self.writes.clear()

    def customers(self):
        return self.store.sql(f"SELECT {', '.join(COLUMNS)} FROM customers ORDER BY id")

    def issue(self):
        self.issued.append(secrets.token_hex(16))
        return self.issued[-1]


class Handler(BaseHTTPRequestHandler):
    def cookie(self, name):
        found = SimpleCookie(self.headers.get("Cookie", "")).get(name)
        return found and found.value

    def do_GET(self):
        app, address = self.server, urlsplit(self.path)
        if address.path == "/":
            token = self.cookie("XSRF-TOKEN") or app.issue()
            app.pages[token] = app.issue()
            return self.reply(PAGE.replace("=TOKEN", f"={app.pages[token]}"), cookie=f"XSRF-TOKEN={token}")
        if self.cookie("sid") not in app.sessions:
            return self.reply({}, 401)
        customers = [dict(zip(COLUMNS, row, strict=True)) for row in app.customers()]
        if address.path == "/api/customers":
            return self.reply(
                [one for one in customers if dict(parse_qsl(address.query))["q"] in one["number"]]
            )
        return self.reply(next((one for one in customers if address.path.endswith(f"/{one['id']}")), {}))

    def write(self):
        app, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        app.writes.append(self.command)
        token = self.cookie("XSRF-TOKEN")
        if not token or (self.headers["X-XSRF-Token"], self.headers["X-CSRF-Token"]) != (
            token,
            app.pages[token],
        ):
            return self.reply({}, 403)
        if self.command == "POST" and body == {"user": "sam", "password": PASSWORD}:
            app.sessions.add(session := app.issue())
            return self.reply({}, cookie=f"sid={session}; HttpOnly")
        if self.command == "POST" or self.cookie("sid") not in app.sessions:
            return self.reply({}, 401)
        sent = [body["customer"][name] for name in ("phone", "advice", "refills", "version")]
        app.store.sql(
            "UPDATE customers SET phone = ?, advice = ?, refills = ?, version = version + 1"
            " WHERE version = ? AND id = ?",
            *sent,
            self.path.split("/")[-1],
        )
        return self.reply({})

    do_POST = do_PUT = write

    def reply(self, body, status=200, cookie=None):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        if cookie:
            self.send_header("Set-Cookie", f"{cookie}; Path=/")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
