"""An app's own database, which is the judge of every test."""

import sqlite3
from contextlib import closing


class Store:
    def __init__(self, path):
        self.path = path
        self.source = f"sqlite:{path}"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path, timeout=30)) as db, db:
            return db.execute(statement, values).fetchall()

    def dump(self):
        tables = self.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {table: self.sql(f'SELECT * FROM "{table}"') for (table,) in tables}
