"""Checks a plain script's write against the app's own database. Run it in an empty folder."""

import sqlite3

from openadapt_flow.verify_run import capture_baseline, parse_verify_config, verify_run, write_result

app = sqlite3.connect("payments.db", isolation_level=None)
app.execute("CREATE TABLE IF NOT EXISTS payments (id INTEGER PRIMARY KEY, invoice TEXT, amount REAL)")

config = parse_verify_config(
    {
        "verifier": {"kind": "sql", "sqlite_database": "payments.db", "sql_query": "SELECT * FROM payments"},
        "record": {"match": ["invoice"], "fields": {"invoice": "invoice", "amount": "amount"}},
    }
)
params = {"invoice": "INV-2247", "amount": "20.50"}
if not capture_baseline(config, params, "run/baseline.json")["state"]["reachable"]:
    raise SystemExit("The store cannot be read, so nothing was written.")

app.execute("INSERT INTO payments (invoice, amount) VALUES (:invoice, :amount)", params)  # Your write.

by = {"run_record": {"executor_kind": "script"}, "authorization_ref": "ticket-4711"}
result = verify_run(config, params=params, baseline_path="run/baseline.json", **by)
print(result["receipt"]["outcome"], f"({result.reason})", write_result(result, "run"))
raise SystemExit(result["receipt"]["outcome"] != "verified")
