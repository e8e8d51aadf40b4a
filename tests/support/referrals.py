"""Made-up referrals with known values, as a PDF, a fax or a mail. One seed gives one referral."""

import io
import json
import random
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from email.message import EmailMessage
from html import escape
from pathlib import Path

import reportlab
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from .paths import CHECKOUT

MODELS = {"OPENADAPT_FLOW_OCR_MODELS": str(CHECKOUT / ".cache" / "ocr")}
RECORDED = {
    "patient_name": "Ada Marsh",
    "dob": "1975-06-21",
    "member_id": "KB-204173",
    "phone": "555-201-0141",
    "reason": "Follow-up visit",
}
LABELS = {
    "patient_name": ["Patient name", "Patient Name", "PATIENT NAME", "Patient's name"],
    "dob": ["Date of birth", "DOB", "D.O.B.", "Birth date", "Patient DOB"],
    "member_id": ["Member ID", "Member #", "Member No.", "MEMBER ID"],
    "phone": ["Phone", "Patient phone", "Telephone", "Phone number"],
    "reason": ["Reason for referral", "Reason", "Referral reason"],
}
FIRST = [
    "Maria",
    "Ilse",
    "William",
    "Lily",
    "Noor",
    "Oskar",
    "Bill",
    "Chen",
    "Amara",
    "Inigo",
    "Sofia",
    "Liam",
    "Olivia",
    "José",
    "Zoë",
    "Ibrahim",
]
LAST = [
    "Okafor",
    "Illing",
    "O'Neill",
    "Burns",
    "Nguyen",
    "Smith-Lowell",
    "Lindqvist",
    "Barnes",
    "McAllister",
    "Sato",
    "Müller",
    "Hill",
    "Cornell",
]
REASONS = [
    "Chest pain on exertion",
    "Persistent cough",
    "Left knee swelling after a fall",
    "Migraine with aura",
    "Abnormal thyroid panel",
    "Type 2 diabetes review",
    "Hearing loss, right ear",
]
FONTS = {"Helvetica": "_a______.pfb", "Times-Roman": "_er_____.pfb", "Courier": "com_____.pfb"}
LAYOUTS = ["list", "aligned", "columns", "grid", "above", "header"]


def write_bundle(folder, recorded=RECORDED, **more):
    from openadapt_flow.ir import ParamSpec, Workflow

    specs = {
        name: ParamSpec(name=name, type="date" if name == "dob" else "string", example=example)
        for name, example in recorded.items()
    }
    Workflow(name="referral", params=dict(recorded), param_specs=specs, steps=[], **more).save(folder)
    return folder


@dataclass
class Referral:
    """`truth` has None where the document lacks a value or leaves it open, so that any is wrong."""

    rng: random.Random
    layout: str
    truth: dict
    sections: list
    font: str
    size: int
    texts: list = field(default_factory=list)
    rules: list = field(default_factory=list)


def person(rng):
    return f"{rng.choice(FIRST)} {rng.choice(LAST)}"


def phone(rng):
    return f"{rng.randrange(201, 990)}-555-{rng.randrange(10000):04}"


def birthday(rng):
    day = date(1940, 1, 1) + timedelta(rng.randrange(28000))
    written = day.strftime(rng.choice(["%m/%d/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %b %Y", "%B %d, %Y"]))
    reads_both_ways = "/" in written and day.day <= 12 and day.day != day.month
    return written, None if reads_both_ways else day.isoformat()


def referral(seed):
    rng = random.Random(seed)
    letters = "".join(rng.choices("ABDIKLOSZXM", k=2))
    shown = {
        "patient_name": person(rng),
        "member_id": f"{letters}-{rng.randrange(1000000):06}",
        "phone": phone(rng),
        "reason": rng.choice(REASONS),
    }
    truth = dict(shown)
    shown["dob"], truth["dob"] = birthday(rng)
    if rng.random() < 0.15:
        truth[lacking := rng.choice(["phone", "dob", "member_id"])] = None
        del shown[lacking]
    if rng.random() < 0.1:
        shown["reason"] = truth["reason"] = (
            f"{shown['reason']} that has not settled with rest and simple analgesia"
        )
    own = [(rng.choice(LABELS[name]), shown[name]) for name in RECORDED if name in shown]
    others = {
        "Referring physician": [("name", f"Dr. {person(rng)}"), ("phone", phone(rng))],
        "Subscriber": [("name", person(rng)), ("DOB", birthday(rng)[0])],
        "Emergency contact": [("name", person(rng)), ("phone", phone(rng))],
    }
    sections, has_headings = [], rng.random() < 0.5
    for who in rng.sample(sorted(others), rng.randrange(1, 4)):
        if has_headings:
            sections.append((who, [(what[0].upper() + what[1:], value) for what, value in others[who]]))
        else:
            sections.append(("", [(f"{who} {what}", value) for what, value in others[who]]))
    sections.insert(rng.randrange(2), ("Patient information" if has_headings else "", own))
    if rng.random() < 0.05:
        sections.append(("", [("Patient name", f"Tom {rng.choice(LAST)}")]))
        truth = dict.fromkeys(truth)
    made = Referral(
        rng, LAYOUTS[seed % len(LAYOUTS)], truth, sections, rng.choice(sorted(FONTS)), rng.randrange(10, 13)
    )
    lay_out(made)
    return made


def lay_out(it):
    """Fills `texts` with (x, y, text, size) and `rules` with (x, y, x, y), in points from the top left."""
    pitch, y = it.size * it.rng.choice([1.4, 1.7, 2.0]), 110
    it.texts += [(50, 50, "Riverside Family Medicine", 15), (50, 68, f"Phone: {phone(it.rng)}", 9)]

    def put(x, y, text, room):
        lines = textwrap.wrap(text, int(room / stringWidth("n", it.font, it.size)), break_on_hyphens=False)
        it.texts += [(x, y + n * it.size * 1.2, line, it.size) for n, line in enumerate(lines)]
        return (len(lines) - 1) * it.size * 1.2

    for heading, pairs in it.sections:
        if heading:
            it.texts.append((50, y, heading, it.size + 2))
            y += pitch * 1.2
        across = {"columns": 2, "above": 2, "header": 3}.get(it.layout, 1)
        room = 520 / across
        for start in range(0, len(pairs), across):
            top, extra = y - it.size - 2, 0
            for x, (label, value) in zip(
                [50, 50 + room, 50 + 2 * room], pairs[start : start + across], strict=False
            ):
                if it.layout in ("list", "columns"):
                    more = put(x, y, f"{label}: {value}", room - 25)
                elif it.layout in ("aligned", "grid"):
                    put(x, y, label + ":" * (it.layout == "aligned"), 230)
                    more = put(x + 225, y, value, 280)
                else:
                    it.texts.append((x, y, label, it.size - 2))
                    more = it.size * 1.5 + put(x, y + it.size * 1.5, value, room - 20)
                extra = max(extra, more)
            y += extra + max(pitch, it.size + 8)
            if it.layout in ("grid", "header"):
                bottom = y - it.size - 2
                sides = [44, 269, 564] if it.layout == "grid" else [44 + n * room for n in range(4)]
                it.rules += [
                    (44, top, 564, top),
                    (44, bottom, 564, bottom),
                    *((x, top, x, bottom) for x in sides),
                ]
        y += pitch
    it.texts.append((50, 760, "Confidential. If received in error, phone the sender.", 8))


def as_pdf(it):
    out = io.BytesIO()
    canvas = Canvas(out, pagesize=(612, 792), invariant=True)
    for x, y, text, size in it.texts:
        canvas.setFont(it.font, size)
        canvas.drawString(x, 792 - y, text)
    canvas.lines([(a, 792 - b, c, 792 - d) for a, b, c, d in it.rules])
    canvas.save()
    return out.getvalue()


def as_page(it, dpi=200):
    """Clean, in grays."""
    scale = dpi / 72
    page = Image.new("L", (int(612 * scale), int(792 * scale)), 255)
    draw, font = ImageDraw.Draw(page), Path(reportlab.__file__).parent / "fonts" / FONTS[it.font]
    for x, y, text, size in it.texts:
        draw.text((x * scale, y * scale), text, 0, ImageFont.truetype(font, size * scale), anchor="ls")
    for rule in it.rules:
        draw.line([at * scale for at in rule], 0, 2)
    return page


def faxed(page, rng):
    """Up to 3 degrees askew, blurred, black and white, with blots and up to 0.4% of its dots flipped."""
    page = page.rotate(rng.uniform(-3, 3), Image.Resampling.BICUBIC, fillcolor=255)
    level = rng.randrange(140, 190)
    page = page.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.8))).point(
        lambda gray: 255 * (gray > level)
    )
    dots, draw = page.load(), ImageDraw.Draw(page)
    for _ in range(int(page.width * page.height * rng.uniform(0.0005, 0.004))):
        at = rng.randrange(page.width), rng.randrange(page.height)
        dots[at] = 255 - dots[at]
    for _ in range(150):
        x, y = rng.randrange(page.width), rng.randrange(page.height)
        draw.rectangle([x, y, x + rng.randrange(3), y + rng.randrange(3)], 0)
    return page.convert("1")


def saved(page, kind, **options):
    out = io.BytesIO()
    page.save(out, kind, **options)
    return out.getvalue()


def as_fax(it):
    return saved(
        faxed(as_page(it), it.rng), "TIFF", compression=it.rng.choice(["group3", "group4"]), dpi=(200, 200)
    )


def mail(body, *attachments, subject="Referral", html=None, **options):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = (
        "desk@clinic.example",
        "intake@hospital.example",
        subject,
    )
    message.set_content(body, **options)
    if html:
        message.add_alternative(html, subtype="html")
    for content in attachments:
        if isinstance(content, bytes):
            message.add_attachment(content, "application", "octet-stream", filename="attached")
        else:
            message.add_attachment(content)
    return message


def as_mail(it):
    """The referral is attached, or else it is the body, in plain text and HTML, and a note is attached."""
    closing = f"\nKind regards,\n{person(it.rng)}\nPhone: {phone(it.rng)}\n"
    if it.rng.random() < 0.6:
        return mail(f"Hello,\n\nPlease see the attached referral.\n{closing}", as_pdf(it)).as_bytes()
    plain = html = ""
    for heading, pairs in it.sections:
        plain += "\n".join([heading, *(f"{label}: {value}" for label, value in pairs)]) + "\n\n"
        rows = "".join(f"<tr><th>{escape(label)}</th><td>{escape(value)}</td></tr>" for label, value in pairs)
        html += f"<h3>{heading}</h3><table>{rows}</table>"
    return mail(f"Hello,\n\n{plain}{closing}", b"Parking is behind the building.\n", html=html).as_bytes()


FORMS = {"pdf": as_pdf, "fax": as_fax, "mail": as_mail}


def accepted(done, out):
    """The values that `intake` would let through, and why it holds each of the others."""
    if done.code == 0:
        return json.loads(out.read_text()), {}
    assert (done.code, out.exists(), bool(done.stdout)) == (2, False, True), done.output
    report = json.loads(done.stdout)
    held = {it["name"]: it["error"] for it in report["fields"] if it["name"] in report["needs_confirmation"]}
    return {it["name"]: it["value"] for it in report["fields"] if it["name"] not in held}, held


def take_in(user, content, *flags, bundle="bundle"):
    (user.cwd / "document").write_bytes(content.encode() if isinstance(content, str) else content)
    (user.cwd / "params.json").unlink(missing_ok=True)
    return accepted(user.call("intake", bundle, "document", *flags), user.cwd / "params.json")


def tally(user, form, seeds, tell=lambda *_: None):
    """Counts values that are `right`, `wrong`, `held` though clear, and `open` and so rightly held."""
    counts = Counter()
    for seed in seeds:
        it = referral(seed)
        values, held = take_in(user, FORMS[form](it))
        for name, truth in it.truth.items():
            if name in held:
                result = "open" if truth is None else "held"
            else:
                result = "right" if values[name] == truth else "wrong"
            counts[result] += 1
            if result in ("held", "wrong"):
                tell(
                    form,
                    seed,
                    it.layout,
                    it.font,
                    it.size,
                    result,
                    name,
                    truth,
                    held.get(name, values.get(name)),
                )
        counts["untouched"] += not held
    return counts
