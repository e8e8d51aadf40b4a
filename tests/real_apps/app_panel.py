"""Panel: enter a stock count. Every field is in nested shadow roots, and the save goes over a WebSocket."""

import datetime

from support.real_app import RealApp
from support.store import Store

# The calendar opens on this month.
DAY = datetime.date.today().replace(day=14)


class App(RealApp):
    name = "panel"
    start_path = "/stock"
    shown = {"item": "Bolt M6", "count": "12", "day": str(DAY), "note": "Top shelf"}
    cases = {
        "new_values": shown | {"count": "340", "day": str(DAY + datetime.timedelta(50)), "note": "Back room"},
        "another_record": shown | {"item": "Bolt M6 long", "count": "7"},
        "row_above": shown | {"count": "58", "day": str(DAY.replace(day=2))},
        "viewport": shown | {"item": "Washer", "count": "900"},
        "non_ascii": shown | {"count": "3", "note": "Größe geprüft, 棚 🙂"},
        "missing": shown | {"item": "Bolt M"},
    }

    @property
    def store(self):
        return Store(self.folder / "stock.db")

    def verify(self):
        return self.store.source

    def show(self, page):
        page.get_by_label("Item").click()
        page.keyboard.type("Bolt")
        page.get_by_text(self.shown["item"], exact=True).click()
        page.get_by_label("Count").click()
        page.keyboard.press("Control+a")
        page.keyboard.type(self.shown["count"])
        page.locator(".flatpickr-input + input").click()
        page.locator(f".flatpickr-day[aria-label='{DAY:%B} 14, {DAY.year}']").click()
        page.get_by_label("Note").click()
        page.keyboard.type(self.shown["note"])
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Count saved").wait_for()

    def insert_above(self):
        self.store.sql("INSERT INTO items (rowid, name) VALUES (0, 'Bolt M6 black')")

    def stored(self):
        return self.store.dump()

    def assert_saved(self, before, after, values):
        count = (values["item"], int(values["count"]), values["day"], values["note"])
        assert after == before | {"counts": [*before["counts"], count]}
