"""`intake` on text, mail and text PDFs: what it takes, what it holds, and what it refuses."""

import hashlib
import io
import json
import struct
import zlib

import pytest
from openadapt_flow.intake import IntakeDocument, IntakeNotConfirmed, extract_fields
from openadapt_flow.ir import ParamSpec
from reportlab.pdfgen.canvas import Canvas
from support.referrals import RECORDED, as_fax, mail, referral, take_in, tally, write_bundle

WANTED = {
    "patient_name": "Zoë O'Neill",
    "dob": "1980-12-25",
    "member_id": "XL-330712",
    "phone": "415-555-0172",
    "reason": "Knee pain",
}
TEXT = """Patient name: Zoë O'Neill
Date of birth: 12/25/1980
Member ID: XL-330712
Phone: 415-555-0172
Reason for referral: Knee pain
"""
SPECS = {
    name: ParamSpec(name=name, type="date" if name == "dob" else "string", example=example)
    for name, example in RECORDED.items()
}


@pytest.fixture
def desk(user):
    write_bundle(user.cwd / "bundle")
    return user


def pdf(*pages):
    out = io.BytesIO()
    canvas = Canvas(out)
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def lines(canvas, text=TEXT):
    for number, line in enumerate(text.splitlines()):
        canvas.drawString(50, 700 - 20 * number, line)


def without(*names):
    return {name: value for name, value in WANTED.items() if name not in names}


@pytest.mark.parametrize("form", ["pdf", "mail"])
def test_no_wrong_value_is_taken_from_generated_referrals(desk, form):
    counts = tally(desk, form, range(12), print)
    assert counts["wrong"] == 0
    assert counts["held"] < counts["right"] / 5


def test_the_files_are_private_and_cite_the_line(desk):
    assert take_in(desk, TEXT) == (WANTED, {})
    files = [desk.cwd / "params.json", desk.cwd / "params.provenance.json"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    cited = json.loads(files[1].read_text())["params"]["dob"]
    digest = f"sha256:{hashlib.sha256(TEXT.encode()).hexdigest()}"
    assert (cited["source"]["sha256"], cited["source"]["line"], cited["raw_value"]) == (
        digest,
        2,
        "12/25/1980",
    )


def test_a_date_that_reads_both_ways_needs_a_format(desk):
    text = TEXT.replace("12/25/1980", "03/04/1980")
    values, held = take_in(desk, text)
    assert (values, "--date-format" in held["dob"]) == (without("dob"), True)
    assert desk.call("intake", "bundle", "document", "--accept", "dob").code == 2
    assert take_in(desk, text, "--date-format", "dob=MM/DD/YYYY")[0]["dob"] == "1980-03-04"
    assert take_in(desk, text, "--date-format", "dob=DD/MM/YYYY")[0]["dob"] == "1980-04-03"
    assert "dob" in take_in(desk, TEXT, "--date-format", "dob=DD/MM/YYYY")[1]


def test_values_take_the_form_that_the_program_types_and_no_secret_is_read(user):
    write_bundle(
        user.cwd / "bundle", {"visit_date": "21.06.2024", "amount": "42,50"}, secret_params=["password"]
    )
    text = "Visit date: March 4, 2025\nAmount: $1,234.50\nPassword: hunter2\n"
    assert take_in(user, text) == ({"visit_date": "04.03.2025", "amount": "1234,50"}, {})


@pytest.mark.parametrize(
    ("old", "new", "held"),
    [
        ("Patient name", "Referring physician name", ["patient_name", "phone"]),
        ("Date of birth", "Subscriber DOB", ["dob"]),
        ("Phone", "Emergency contact phone", ["phone"]),
        ("Phone", "\nEmergency contact\nPhone", ["phone"]),
        ("Phone", "Referring physician: Dr. Hill\nPhone", ["phone"]),
        ("Phone", "Caseworker\nPhone", ["phone"]),
        ("Knee pain", "Knee pain\nafter a fall", ["reason"]),
        ("Knee pain", "Knee pain\nMember ID: XL-330713", ["member_id"]),
        ("Knee pain", "Knee pain\n\nSorry, the DOB should be 12/26/1980.", ["dob"]),
        ("Knee pain", "Knee pain\n\nPatient name: Tom Hill", list(WANTED)),
        ("Knee pain", "see attached", ["reason"]),
        ("Knee pain", "[enter reason]", ["reason"]),
        ("Knee pain", "Chest pain in this\npatient 3 weeks after a stent", ["patient_name", "reason"]),
        ("Knee pain", "Evaluate for suspected\nType 2 diabetes", ["reason"]),
        ("Knee pain", "Please rule out\nMI. History: stent in 2019", ["reason"]),
        ("Reason for referral", "\nAllergies\nDrug: Penicillin\nReason", ["reason"]),
        ("Phone", "Referred to: Cardiology\nPhone", ["phone"]),
        ("415-555-0172", "000-000-0000", ["phone"]),
        ("Patient name", "Salem Orthopedics\nPhone: 415-555-0000\n\nName", []),
        ("O'Neill", "O'Neill\nGarcia", ["patient_name", "dob", "phone"]),
        ("Zoë O'Neill", "O'Neill, Zoë", ["patient_name"]),
        ("XL-330712", "pending", ["member_id"]),
        ("XL-330712", "", ["member_id"]),
        ("12/25/1980", "12/25/80", ["dob"]),
        ("12/25/1980", "02/30/1980", ["dob"]),
        ("0172", "0172 or 415-555-0173", ["phone"]),
        ("\nDate of birth", "  D.O.B.", []),
        ("\nDate of birth", " DOB", []),
        ("Date of birth: 12/25/1980", "Born:\n25th Dec 1980 (45 y)", []),
        ("Member ID:", "Member #", []),
        ("Knee pain", "Knee pain\nSubscriber DOB: 01/15/1950\nEmergency contact phone: 415-555-0000", []),
        ("Patient name", "Clinic\nPhone: 415-555-0000\n\nPatient\nName", []),
    ],
)
def test_a_doubt_holds_only_the_values_that_it_touches(old, new, held):
    found = extract_fields(IntakeDocument("typed", "text", TEXT.replace(old, new).split("\n")), SPECS)
    assert found.needs_confirmation() == held, found.to_dict()
    assert {name: found.fields[name].value for name in without(*held)} == without(*held)
    if held:
        with pytest.raises(IntakeNotConfirmed):
            found.to_params()


def test_a_person_settles_what_is_held(desk):
    (desk.cwd / "document").write_text(
        TEXT.replace("12/25", "03/04").replace("Patient name", "Preferred name")
    )
    asking = desk.start("intake", "bundle", "document", terminal=True)
    for prompt, answer in [
        ("dob [03/04/1980]", "soon"),
        ("is not a date", "1980-04-03"),
        ("patient_name [", ""),
    ]:
        asking.expect(prompt)
        asking.press(f"{answer}\n")
    assert asking.finish().code == 0
    assert json.loads((desk.cwd / "params.json").read_text()) == {**WANTED, "dob": "1980-04-03"}
    cited = json.loads((desk.cwd / "params.provenance.json").read_text())["params"]
    assert [cited[name]["extractor"] for name in ("dob", "patient_name", "phone")] == [
        "person",
        "person",
        "intake:local",
    ]


def test_an_agent_sees_no_value_and_cannot_point_at_someone_elses(desk):
    text = (
        TEXT.replace("Member ID", "Card")
        + "\nSubscriber DOB: 01/15/1950\nZoë lives with Hope Baker at 12 Elm Road.\n"
    )
    (desk.cwd / "document").write_text(text)
    request = desk.succeeds("intake", "bundle", "document", "--agent-request")
    shown = "\n".join(json.loads(request)["document"])
    assert "2: Date of birth: " in shown
    assert not [
        it
        for it in ["Zoë", "Neill", "1980", "330712", "0172", "Knee", "1950", "Hope", "Baker", "Elm"]
        if it in shown
    ]
    labels = [line.split(":")[0] for line in text.splitlines()]
    fields = {
        name: {"line": at + 1, "label": labels[at], "confidence": 0.99} for at, name in enumerate(WANTED)
    }
    (desk.cwd / "answer.json").write_text(json.dumps({"fields": fields}))
    assert take_in(desk, text, "--agent-response", "answer.json") == (WANTED, {})
    fields["dob"] = {"line": 6, "label": "Subscriber DOB", "confidence": 1}
    (desk.cwd / "answer.json").write_text(json.dumps({"fields": fields}))
    assert take_in(desk, text.replace("Date of birth", "Age"), "--agent-response", "answer.json")[
        0
    ] == without("dob")


def test_mail_is_read_in_any_charset_and_when_forwarded(desk):
    inner = mail(TEXT, charset="iso-8859-1", cte="quoted-printable")
    assert take_in(desk, mail("See below.", inner, subject="Fwd: Referral").as_bytes()) == (WANTED, {})
    hidden = "<p style='display: none'>Member ID: XL-999999</p>"
    html = hidden + "".join(f"<div><b>{line.replace(':', ':</b>')}</div>" for line in TEXT.splitlines())
    assert take_in(desk, mail(html, subtype="html").as_bytes()) == (WANTED, {})


def test_a_quoted_mail_or_an_unread_attachment_holds_everything(desk):
    quoted = "That was last year's.\n\n" + "".join(f"> {line}\n" for line in TEXT.splitlines())
    assert take_in(desk, mail(quoted, subject="Re: Referral").as_bytes())[0] == {}
    assert take_in(desk, mail(TEXT, b"PK\3\4\0\0 a Word file").as_bytes())[0] == {}


def test_only_what_a_pdf_shows_is_read(desk):
    def unseen(canvas):
        lines(canvas, "\n\nMember ID: XL-111111")
        canvas.setFillGray(1)
        canvas.rect(40, 650, 300, 25, stroke=0, fill=1)
        canvas.drawString(50, 500, "Member ID: XL-222222")
        canvas.setFillGray(0)
        canvas.drawString(50, -50, "Member ID: XL-333333")
        lines(canvas)
        canvas.drawString(50, 400, "Member ID: XL-444444", mode=3)

    assert take_in(desk, pdf(unseen)) == (WANTED, {})
    struck = pdf(lambda canvas: (lines(canvas), canvas.line(110, 664, 180, 664)))
    assert take_in(desk, struck) == (without("member_id"), {"member_id": "it is struck out"})


def test_filled_fields_are_read_on_every_page(desk):
    def form(rows):
        def draw(canvas):
            for number, (label, value) in enumerate(row.split(": ") for row in rows):
                canvas.drawString(50, 700 - 30 * number, f"{label}:")
                canvas.acroForm.textfield(
                    name=label, value=value, x=200, y=694 - 30 * number, width=200, height=20
                )

        return draw

    rows = TEXT.replace("ë", "e").splitlines()
    filled, wanted = pdf(form(rows[:4]), form(rows[4:])), {**WANTED, "patient_name": "Zoe O'Neill"}
    assert take_in(desk, filled) == (wanted, {})
    assert take_in(desk, filled.replace(b"/AP ", b"/XX ")) == (wanted, {})


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def nested(depth):
    return mail("On it goes.", nested(depth - 1)) if depth else mail(TEXT)


def bomb():
    packer = zlib.compressobj(1)
    once = b"".join(packer.compress(bytes(1 << 20)) for _ in range(300)) + packer.flush()
    return (
        b"%PDF-1.5\n1 0 obj <</Filter [/Fl /Fl]>> stream\n"
        + zlib.compress(once)
        + b"\nendstream endobj\n%%EOF"
    )


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"", "empty"),
        (lambda: b"x" * (21 << 20), "cannot read"),
        (lambda: b"GIF89a\0\0", "no PDF"),
        (lambda: pdf(lines)[:900], "not a whole PDF"),
        (lambda: pdf(*[lines] * 51), "50 pages"),
        (
            lambda: b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">2I5B", 90000, 90000, 8, 0, 0, 0, 0)),
            "pixels",
        ),
        (lambda: nested(12).as_bytes(), "levels"),
        (bomb, "unpacked"),
        (lambda: as_fax(referral(1)), "OCR models"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(desk, make, said):
    (desk.cwd / "document").write_bytes(make())
    done = desk.call("intake", "bundle", "document")
    assert (done.code, done.stdout, said in done.stderr) == (2, "", True), done.output
    assert not list(desk.cwd.glob("params*"))
