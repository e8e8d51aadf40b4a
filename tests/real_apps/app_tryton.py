"""Tryton: sign in and rename a party. Two rows share a name, and every call is a JSON-RPC POST."""

from support.real_app import RealApp
from support.store import Store

PASSWORD = "test-pass-123"
# What signing in and looking write, and the log of changes.
PASSING = (
    "ir_session",
    "res_user_device",
    "res_user_login_attempt",
    "ir_model_log",
    "ir_cache",
    "sqlite_sequence",
)


class App(RealApp):
    name = "tryton"
    env = {"OPENADAPT_FLOW_SECRET_PASSWORD": PASSWORD}
    shown = {"code": "P-1001", "name": "Maria Ortiz"}
    cases = {
        "new_values": {"code": "P-1001", "name": "Maria Lopez"},
        "another_record": {"code": "P-1007", "name": "Maria Lopez Diaz"},
        "row_above": {"code": "P-1001", "name": "Maria Vega"},
        "viewport": {"code": "P-1002", "name": "Chen Wei Ming"},
        "non_ascii": {"code": "P-1003", "name": "Adaeze Ọkafọ 陈"},
        "missing": {"code": "P-100", "name": "Nobody"},
    }

    @property
    def store(self):
        return Store(self.folder / "data/erp.sqlite")

    def verify(self):
        return self.store.source

    def params(self):
        return [f"code={self.shown['code']}", "name"]

    def show(self, page):
        page.locator("input[name=login]").press_sequentially("admin\n")
        page.locator("input[type=password]:visible").press_sequentially(PASSWORD + "\n")
        parties = page.locator("#menu").get_by_text("Parties", exact=True)
        parties.first.click()
        parties.nth(1).click()
        page.get_by_text(self.shown["code"]).dblclick()
        page.locator("input[name=name]:visible").first.click()
        page.keyboard.press("Control+a")
        page.keyboard.type(self.shown["name"])
        page.locator("button[title=Save]:visible").click()
        page.get_by_text("Record saved").wait_for()

    def insert_above(self):
        self.store.sql("INSERT INTO party_party (active, code, name) VALUES (1, 'P-10010', 'Aaron Lopez')")

    def stored(self):
        parties = self.store.sql("SELECT id, active, code, name, replaced_by FROM party_party")
        return {name: rows for name, rows in self.store.dump().items() if name not in PASSING} | {
            "party_party": parties
        }

    def assert_saved(self, before, after, values):
        parties = [
            (*row[:3], values["name"], row[4]) if row[2] == values["code"] else row
            for row in before["party_party"]
        ]
        assert parties != before["party_party"]
        assert after == before | {"party_party": parties}
