"""Django admin: a visit, with an autocomplete, a select, a date picker and an attachment."""

from support.real_app import RealApp
from support.store import Store

PASSWORD = "test-pass-123"


def visit(patient, clinic, day, note, attachment="scan.txt"):
    return {"patient": patient, "clinic": clinic, "day": day, "note": note, "attachment": attachment}


def sign_in(page):
    page.locator("#id_username").press_sequentially("admin")
    page.keyboard.press("Tab")
    page.keyboard.type(PASSWORD)
    page.keyboard.press("Enter")


class App(RealApp):
    name = "django"
    start_path = "/admin/"
    env = {"OPENADAPT_FLOW_SECRET_PASSWORD": PASSWORD}
    shown = visit("MRN-1001", "North", "2026-03-17", "First visit")
    cases = {
        "new_values": visit("MRN-1001", "South", "2026-11-02", "Blood test", "lab report.txt"),
        # The same name again, which Django keeps apart with a random ending.
        "another_record": visit("MRN-1007", "North", "2027-01-31", "Namesake"),
        "row_above": visit("MRN-1002", "South", "2026-04-05", "After MRN-10021 was added"),
        "viewport": visit("MRN-1003", "North", "2025-12-24", "Small window"),
        "non_ascii": visit("MRN-1007", "South", "2026-06-30", "Zoë <b>&</b> 李雷 🙂", "résumé.txt"),
        "missing": visit("MRN-1005", "North", "2026-07-01", "For nobody"),
    }

    def __init__(self, folder, port):
        super().__init__(folder, port)
        self.store = Store(folder / "db.sqlite3")
        self.add_patient(50, "MRN-10051")

    def add_patient(self, key, mrn):
        self.store.sql("INSERT INTO clinic_patient VALUES (?, ?, 'Chen Wei', '1975-11-20', '', '')", key, mrn)

    def verify(self):
        return self.store.source

    def params(self):
        return [f"patient={self.shown['patient']}", "clinic", "day", "note", "attachment"]

    def values(self, case):
        values = super().values(case)
        path = self.folder / values["attachment"]
        path.write_text(values["note"])
        return values | {"attachment": str(path)}

    def show(self, page):
        values = self.values("shown")
        sign_in(page)
        page.get_by_role("link", name="Visits", exact=True).click()
        page.get_by_role("link", name="Add visit").last.click()
        page.click(".field-patient .select2-selection")
        page.keyboard.type(values["patient"])
        page.get_by_role("option", name="Chen Wei").first.wait_for(state="detached")
        page.get_by_role("option", name="Maria Lopez (MRN-1001)").click()
        page.focus("#id_clinic")
        page.keyboard.type(values["clinic"])
        self.pick_day(page, values["day"])
        page.click("#id_note")
        page.keyboard.type(values["note"])
        page.set_input_files("#id_attachment", values["attachment"])
        page.click("[name=_save]")
        page.get_by_text("was added successfully").wait_for()

    def pick_day(self, page, day):
        """The calendar opens at the month that the field holds."""
        page.click("#id_day")
        page.keyboard.type(day[:8] + "01")
        page.click("#calendarlink0")
        page.locator("#calendarin0").get_by_text(day[8:], exact=True).click()

    def insert_above(self):
        self.add_patient(0, "MRN-10021")
        self.store.sql(
            "INSERT INTO clinic_visit (patient_id, kind, day, note, attachment)"
            " VALUES (0, 'review', '2026-01-01', '', '')"
        )

    def stored(self):
        tables = self.store.dump()
        for name in ("django_session", "auth_user", "sqlite_sequence"):
            del tables[name]
        visits = self.store.sql(
            "SELECT mrn, clinic_clinic.name, day, note, kind, attachment FROM clinic_visit"
            " JOIN clinic_patient ON clinic_patient.id = patient_id"
            " LEFT JOIN clinic_clinic ON clinic_clinic.id = clinic_id ORDER BY clinic_visit.id"
        )
        files = {path.name: path.read_text() for path in (self.folder / "media").glob("*")}
        return tables | {"visits": visits, "files": files}

    def assert_saved(self, before, after, values):
        *earlier, (*entry, attachment) = after["visits"]
        assert entry == [values["patient"], values["clinic"], values["day"], values["note"], "triage"]
        assert earlier == before["visits"]
        assert after["files"] == before["files"] | {attachment: values["note"]}
        changed = {name for name in after if after[name] != before[name]}
        assert changed == {"clinic_visit", "django_admin_log", "visits", "files"}
