"""What a person sees: the terminal, report.json, report.html and `explain`."""

from html.parser import HTMLParser

from support.clinic import CLAIM


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.text, self.elements = "", []
        self.feed((run.folder / "report.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def loads(self):
        """The address of each thing that opening the page would load."""
        return [a.get("src") or a["href"] for tag, a in self.elements if "src" in a or tag == "link"]


def test_a_verified_run_is_told_the_same_way_everywhere(user, clinic, claim_task):
    run = user.run(claim_task, CLAIM, request_id="claim-0001")
    report = run.ends("VERIFIED")
    expected = {
        "workflow_name": "task",
        "success": True,
        "params": CLAIM,
        "idempotency_key": "claim-0001",
        "execution_profile": "standard",
        "model_calls": 0,
    }
    assert {key: report[key] for key in expected} == expected
    assert report["approval"]["mode"] == "not_gated"
    assert report["readback"]["checked_how"] == "system_of_record"
    assert [step["ok"] for step in report["results"]] == [True] * 6

    printed, page = run.process.finish().output, Page(run)
    for text in (printed, page.text, user.succeeds("explain", run.folder)):
        assert "VERIFIED" in text
        assert report["summary"] in text
    for step in report["results"]:
        assert step["intent"] in printed
        assert step["intent"] in page.text
    assert CLAIM["note"] in page.text


def test_a_stop_shows_the_screen_and_what_was_expected_and_found(user, clinic, claim_task):
    clinic.set_fault("only-look-alike")
    run = user.run(claim_task, CLAIM)
    report = run.ends("REJECTED_POLICY")
    assert "K-3307" in report["stop"]["expected"]
    assert any("K-33070" in found for found in report["stop"]["found"])
    assert report["next_step"]

    page = Page(run)
    assert "K-33070" in page.text
    assert any(address.startswith("data:image/") for address in page.loads())
    assert all(address.startswith("data:") for address in page.loads())
    for text in (run.process.finish().output, page.text, user.call("explain", run.folder).output):
        assert report["summary"] in text
        assert report["next_step"] in text


def test_a_failed_check_shows_the_field_and_markup_stays_text(user, clinic, claim_task):
    note = '"><planted id="planted"></td><script>planted()</script>'
    clinic.set_fault("drop-note")
    run = user.run(claim_task, CLAIM | {"note": note})
    effects = run.ends("RECONCILIATION_REQUIRED")["record_check"]["effects"]
    wrong = {
        (f["field"], f["expected"], f["observed"]) for e in effects for f in e["fields"] if not f["matched"]
    }
    assert wrong == {("note", note, "")}
    page = Page(run)
    assert note in page.text
    assert not {"planted", "script"} & {tag for tag, _ in page.elements}


def test_explain_names_a_folder_that_holds_no_run(user):
    done = user.call("explain", "nowhere")
    assert done.code != 0
    assert "nowhere" in done.output
