"""Fava: a transaction, with a date field and autocompletes. The store is a text file."""

from support.real_app import RealApp


def entry(date, payee, narration, account, amount):
    return {"date": date, "payee": payee, "narration": narration, "account": account, "amount": amount}


class App(RealApp):
    name = "fava"
    start_path = "/books/journal/"
    shown = entry("2024-03-17", "City Rail", "Return fare", "Expenses:Travel", "18.40 USD")
    cases = {
        "new_values": entry("2024-11-02", "City Rail", "Night train", "Expenses:Travel", "1250.5 USD"),
        "another_record": entry("2024-04-05", "Acme Supply", "Toner", "Expenses:Office", "31.00 USD"),
        "row_above": entry("2024-05-06", "Acme Supplies", "May rent", "Expenses:Office:Rent", "900 USD"),
        "viewport": entry("2024-06-30", "Acme Supply", "Pens", "Expenses:Office", "7.25 USD"),
        "non_ascii": entry("2024-07-01", "Café Zoë", "午餐 <b>&</b> 🙂", "Expenses:Travel", "9.99 USD"),
        "missing": entry("2024-08-01", "Acme Supply", "For nobody", "Expenses:Office:Ren", "5.00 USD"),
    }

    def verify(self):
        return str(self.folder / "books.beancount")

    def show(self, page):
        year, month, day = self.shown["date"].split("-")
        page.get_by_title("Add Journal Entry").click()
        form = page.locator("form").filter(has=page.locator("input[type=date]"))
        form.locator("input[type=date]").click(position={"x": 12, "y": 10})
        page.keyboard.type(month + day + year)
        for name in ("Payee", "Narration"):
            form.get_by_placeholder(name).click()
            page.keyboard.type(self.shown[name.lower()])
        form.get_by_placeholder("Account").first.click()
        page.keyboard.type("Trav")
        form.locator("li", has_text=self.shown["account"]).click()
        form.get_by_placeholder("Amount").first.click()
        page.keyboard.type(self.shown["amount"])
        form.get_by_placeholder("Account").nth(1).click()
        page.keyboard.type("Assets:Bank")
        form.get_by_role("button", name="Save").click()
        page.get_by_text("Stored 1 entries").wait_for()

    def insert_above(self):
        with open(self.verify(), "a") as books:
            books.write("\n2024-01-01 open Expenses:Office:Rent:Garage\n")
            books.write('\n2025-01-01 * "Acme Supplies Ltd" "Garage"\n')
            books.write("  Expenses:Office:Rent:Garage  60.00 USD\n  Assets:Bank\n")

    def stored(self):
        with open(self.verify()) as books:
            return [" ".join(line.split()) for line in books if line.strip()]

    def assert_saved(self, before, after, values):
        lines = ['{date} * "{payee}" "{narration}"', "{account} {amount}", "Assets:Bank"]
        assert after == before + [line.format(**values) for line in lines]
