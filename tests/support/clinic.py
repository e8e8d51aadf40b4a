"""The clinic app of `core/clinic`, and the tasks that a person shows in it."""

from urllib.parse import urlsplit
from urllib.request import urlopen

from .paths import CLINIC_SERVER
from .process import Process
from .store import Store
from .waiting import DEADLINE_S

LAST_SEEDED_CLAIM = 104
SHOWN = {"member": "K-2041", "amount": "42.50", "note": "Follow-up visit"}
CLAIM = {"member": "K-3307", "amount": "19.95", "note": "Dressing changed"}


class Clinic(Store):
    def __init__(self, path):
        super().__init__(path)
        self.port = 0
        self.start()
        self.reset()

    def start(self):
        self.server = Process([CLINIC_SERVER, self.path, str(self.port)])
        self.url = self.server.expect("\n").strip()
        self.port = urlsplit(self.url).port

    def stop(self):
        self.server.kill()

    def post(self, path, text):
        urlopen(self.url + path, text.encode(), timeout=DEADLINE_S).close()

    def set_fault(self, name):
        self.post("_fault", name)

    def reset(self):
        self.post("_reset", "")
        self.seeded = self.dump()

    def is_untouched(self):
        return self.dump() == self.seeded

    def new_claims(self, columns="number, amount, note"):
        """A browser posts each line break as CRLF; here they read as they were typed."""
        rows = self.sql(
            f"SELECT {columns} FROM claims JOIN patients ON patients.id = patient_id"
            " WHERE claims.id > ? ORDER BY claims.id",
            LAST_SEEDED_CLAIM,
        )
        return [tuple(v.replace("\r\n", "\n") if isinstance(v, str) else v for v in row) for row in rows]


def row(claim):
    """What `new_claims` shows for a claim that was saved as asked."""
    return (claim["member"], float(claim["amount"]), claim["note"])


def open_patient(page, member=SHOWN["member"]):
    page.click("#member")
    page.keyboard.type(member)
    page.click("#search")
    page.get_by_role("row").filter(has=page.get_by_text(member, exact=True)).locator("a.open").click()


def save(page):
    page.click("#save")
    page.get_by_text("Saved", exact=True).wait_for()


def fill_claim(page):
    open_patient(page)
    for field in ("amount", "note"):
        page.click(f"#{field}")
        page.keyboard.type(SHOWN[field])


def add_claim(page):
    fill_claim(page)
    save(page)


def change_remark(page):
    open_patient(page)
    page.click("#edit")
    page.click("#remark")
    page.keyboard.type("Call before noon")
    save(page)
