"""Trac: comment on a ticket and change its priority. A preview posts to the address of the save."""

from support.real_app import RealApp
from support.store import Store


class App(RealApp):
    name = "trac"
    start_path = "/report/1"
    shown = {"ticket": "Printer jam room 101", "comment": "Toner replaced", "field_priority": "critical"}
    cases = {
        "new_values": shown | {"comment": "Jammed again", "field_priority": "blocker"},
        "another_record": {"ticket": "Printer jam room 107", "comment": "Cleared", "field_priority": "minor"},
        "row_above": shown | {"comment": "Waiting for a part", "field_priority": "trivial"},
        "viewport": {"ticket": "Order new chairs", "comment": "Six of them", "field_priority": "minor"},
        "non_ascii": shown | {"comment": "Zoë prüft es: 紙詰まり 🙂", "field_priority": "major"},
        "missing": shown | {"ticket": "Printer jam room 10"},
    }

    @property
    def store(self):
        return Store(self.folder / "env/db/trac.db")

    def verify(self):
        return self.store.source

    def params(self):
        return [f"ticket={self.shown['ticket']}", "comment", "field_priority"]

    def show(self, page):
        page.get_by_role("link", name=self.shown["ticket"]).click()
        page.click("#comment")
        page.keyboard.type(self.shown["comment"])
        page.get_by_role("link", name="Modify Ticket").click()
        page.locator("#field-priority").press("ArrowUp")
        page.locator("#ticketchange").get_by_text(self.shown["field_priority"]).wait_for()
        page.get_by_role("button", name="Submit changes").click()
        page.wait_for_url("**#comment*")

    def insert_above(self):
        self.store.sql(
            "INSERT INTO ticket (type, time, changetime, component, priority, reporter, status, summary)"
            " VALUES ('defect', 1, 1, 'component1', 'blocker', 'seed', 'new', 'Printer jam room 1010')"
        )

    def stored(self):
        tables = {name: rows for name, rows in self.store.dump().items() if not name.startswith("session")}
        # The fourth column is the time of the last change.
        return tables | {"ticket": [(*row[:3], *row[4:]) for row in tables["ticket"]]}

    def assert_saved(self, before, after, values):
        (ticket,) = [row for row in before["ticket"] if values["ticket"] in row]
        edited = (*ticket[:5], values["field_priority"], *ticket[6:])
        history = after["ticket_change"][len(before["ticket_change"]) :]
        assert sorted((row[0], row[3], row[5]) for row in history) == [
            (ticket[0], "comment", values["comment"]),
            (ticket[0], "priority", values["field_priority"]),
        ]
        assert after == before | {
            "ticket": [edited if row == ticket else row for row in before["ticket"]],
            "ticket_change": before["ticket_change"] + history,
        }
