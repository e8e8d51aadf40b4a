"""HomeBank, a GTK 3 app that keeps its books in one XML file. The task gives an account its bank details."""

import json
from xml.etree import ElementTree

TITLE = "HomeBank"
ACCOUNTS = ["K-2041", "K-33070", "K-3307-B", "K-3307"]
SHOWN = {"account": "K-2041", "institution": "Harbour Savings", "number": "NL-4471"}
ASKED = {"account": "K-3307", "institution": "Crédit Zoë & <Søn> 銀行", "number": "0071-X"}

BOOKS = """<?xml version="1.0"?>
<homebank v="1.4" d="050602">
<properties title="Trust accounts" curr="1" auto_smode="1" auto_weekday="1" auto_nbmonths="1"/>
<cur key="1" flags="0" iso="EUR" name="Euro" symb="€" syprf="0" dchar="." gchar="," frac="2" rate="0"/>
{}
</homebank>
"""
ACCOUNT = '<account key="{0}" pos="{0}" type="1" curr="1" name="{1}" initial="{0}0" minimum="0" maximum="0"/>'


class HomeBank:
    asked = ASKED

    def __init__(self, desktop, folder):
        self.desktop = desktop
        self.file = folder / "books.xhb"
        self.source = folder / "verify.yaml"
        source = {
            "kind": "export",
            "root": str(self.file),
            "records_key": "account",
            "export": {"format": "xml"},
        }
        self.source.write_text(json.dumps({"verifier": source}))
        self.flags = ["--backend", "linux", "--linux-app", "homebank", "--verify", self.source]
        self.apps = []

    def open(self, accounts=ACCOUNTS):
        """Starts afresh, with only these accounts."""
        self.close()
        self.seed(accounts)
        self.open_another()
        self.desktop.find(TITLE, says=accounts[0])

    def seed(self, accounts):
        rows = "\n".join(ACCOUNT.format(key, name) for key, name in enumerate(accounts, 1))
        self.file.write_text(BOOKS.format(rows))
        self.seeded = self.file.read_bytes()

    def open_another(self):
        self.apps.append(self.desktop.start("homebank", self.file))

    def close(self):
        while self.apps:
            self.desktop.stop(self.apps.pop())
        self.desktop.gone(TITLE)

    def is_untouched(self):
        return self.file.read_bytes() == self.seeded

    def details(self):
        """Of each account that has any."""
        accounts = ElementTree.parse(self.file).iter("account")
        found = {one.get("name"): (one.get("bankname"), one.get("number")) for one in accounts}
        return {name: details for name, details in found.items() if any(details)}

    def show(self, values=SHOWN):
        desktop = self.desktop
        desktop.click_on(TITLE, tag="button", name="Account")
        desktop.window("Manage Accounts")
        desktop.click_on("Manage Accounts", says=values["account"])
        for name in ("institution", "number"):
            desktop.click_on("Manage Accounts", tag="input", label=f"{name.title()}:")
            desktop.type(values[name])
        desktop.click_on("Manage Accounts", tag="button", name="Close")
        desktop.gone("Manage Accounts")
        desktop.click_on(TITLE, tag="button", name="Save")
        desktop.gone(r"^\*books")
