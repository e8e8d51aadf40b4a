"""The three commands on an app whose store is a real PostgreSQL."""

import glob
import os
import shutil
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from support.browser import free_port
from support.relay import serving

pytestmark = pytest.mark.servers

SCHEMA = """CREATE TABLE members (id serial PRIMARY KEY, number text UNIQUE);
    INSERT INTO members (number) VALUES ('K-2041'), ('K-3307'), ('K-33070');
    CREATE TABLE claims (id serial PRIMARY KEY, member_id int REFERENCES members,
        amount numeric(10, 2), day date)"""
FORM = """<form method=post>Member <input name=member> Amount <input name=amount>
    Day <input name=day type=date> <button>Save</button></form>"""


@pytest.fixture
def sql():
    """Runs a statement on a new server, whose address is `sql.url`."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    tools, port = Path(initdb).resolve().parent, free_port()
    owner = "postgres" if os.geteuid() == 0 else None

    def tool(name, *args, **options):
        command = [tools / name, *args]
        return subprocess.run(command, user=owner, cwd="/", check=True, text=True, timeout=90, **options)

    def sql(statement, **values):
        variables = [f"--set={name}={value}" for name, value in values.items()]
        return tool("psql", "-At", sql.url, *variables, input=statement, capture_output=True).stdout.split()

    sql.url = f"postgres://clerk@127.0.0.1:{port}/postgres?sslmode=disable"
    with tempfile.TemporaryDirectory() as data:
        if owner:
            shutil.chown(data, owner)
        tool("initdb", "-D", data, "-U", "clerk", "-A", "trust", "--no-sync")
        tool("pg_ctl", "start", "-D", data, "-l", f"{data}/log", "-o", f"-h 127.0.0.1 -p {port} -k {data}")
        try:
            sql(SCHEMA)
            yield sql
        finally:
            tool("pg_ctl", "stop", "-D", data, "-m", "immediate")


def test_a_task_is_taught_and_verified_on_postgresql(user, sql):
    fault = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, page=FORM):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(page.encode())

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())) | fault
            sql(
                """INSERT INTO claims (member_id, amount, day)
                   SELECT id, :'amount', :'day' FROM members WHERE number = :'member'""",
                **form,
            )
            self.do_GET("Saved")

    def show(page):
        for name, value in {"member": "K-2041", "amount": "18.75", "day": "2025-03-04"}.items():
            page.fill(f"[name={name}]", value)
        page.click("button")
        page.get_by_text("Saved").wait_for()

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as app:
        task = user.teach(f"http://127.0.0.1:{app.server_port}/", show, sql.url, ["member", "amount", "day"])
        claim = {"member": "K-3307", "amount": "20.5", "day": "2025-12-31"}
        user.run(task, claim).ends("VERIFIED")
        fault["member"] = "K-33070"
        user.run(task, claim).ends("RECONCILIATION_REQUIRED")
    stored = sql("SELECT member_id, amount, day FROM claims ORDER BY id")
    assert stored == ["1|18.75|2025-03-04", "2|20.50|2025-12-31", "3|20.50|2025-12-31"]
