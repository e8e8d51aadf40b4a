"""A small SQLite app, with `verify_run` around writes to it."""

import itertools
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openadapt_flow import verify_run as api

from .store import Store

PARAMS = {"customer": "C-2247", "memo": "Miete März 家賃", "amount": "18.75"}
MATCH = {"customer": {"param": "customer"}, "memo": {"param": "memo"}}
BY = {"run_record": {"executor_kind": "script", "executor_id": "rent-böt"}, "authorization_ref": "Auftrag №7"}
QUICK = {"timeout_s": 0}
WRITTEN = {"kind": "record_written", "match": MATCH, **QUICK}
ADDED = {**WRITTEN, "count_new_only": True}
AMOUNT = {"kind": "field_equals", "match": MATCH, "field": "amount", "value": {"param": "amount"}, **QUICK}


class Payments(Store):
    def __init__(self, folder):
        super().__init__(folder / "payments.db")
        self.folder = folder
        self.numbers = itertools.count()
        self.verifier = {
            "kind": "sql",
            "sqlite_database": str(self.path),
            "sql_query": "SELECT * FROM payments",
        }
        self.sql(
            "CREATE TABLE payments (id INTEGER PRIMARY KEY, customer TEXT, memo TEXT, amount REAL,"
            " author TEXT DEFAULT 'bot', version INTEGER DEFAULT 1)"
        )
        self.pay(customer="C-3358", memo="Zoë's opening balance", amount=5.5, author="ann")

    def pay(self, **changes):
        row = {**PARAMS, **changes}
        self.sql(
            f"INSERT INTO payments ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values()
        )

    def settings(self, **sections):
        effects = {} if "record" in sections else {"effects": [ADDED, AMOUNT]}
        return {"verifier": self.verifier, **effects, **sections}

    def around(self, write, params=PARAMS, **sections):
        config = api.parse_verify_config(self.settings(**sections))
        baseline = self.folder / f"baseline-{next(self.numbers)}.json"
        assert api.capture_baseline(config, params, baseline)["state"]["reachable"]
        write()
        return api.verify_run(config, params=params, baseline_path=baseline, **BY)


def outcome(result):
    return result["receipt"]["outcome"]


@contextmanager
def rest(answer):
    """A `verifier:` section for a server whose records are `answer(headers)`, or a 503 if that is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            records = answer(self.headers)
            body = json.dumps({"records": records}).encode()
            self.send_response(503 if records is None else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"kind": "rest", "base_url": f"http://127.0.0.1:{server.server_port}"}
        finally:
            server.shutdown()
