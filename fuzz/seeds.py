"""Writes a first corpus for each target, mostly from the checkout's own samples: seeds.py FOLDER."""

import base64
import hashlib
import json
import re
import sys
import zipfile
import zlib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
TESTS = CHECKOUT / "tests"
WORKBOOK = CHECKOUT / "core/records/tests/sources/claims.xlsx"
SCANS = CHECKOUT / "fuzz/scans"
REFERRAL = (
    "Patient\nName: Okafor, Ada   DOB: 25/03/1980\nMember ID: K-3307\nPhone: (617) 555-0141\n"
    "Amount: $1,219.50\nUrgent: yes\nNote: Zoë said no,\n  twice\n\nReferring provider\nName: Lee Park MD\n"
)
RECORD = {"member": "K-3307", "amount": "1,219.50", "note": 'Zoë said "no"', "seen": "25/03/2026"}


def found(pattern):
    return sorted(TESTS.glob(f"stored*/**/{pattern}"))


def anchored_workflow():
    """In the format of the Python openadapt-flow."""
    anchor = {
        "template": "templates/a.png",
        "region": [4, 4, 96, 28],
        "click_point": [20, 10],
        "structural": {"selector": "#open", "role": "link", "name": "Open"},
        "landmarks": [{"ocr_text": "Amount", "dx_px": 40, "dy_px": 0}],
        "identity_template": {"salt": "01", "structured": "ab", "structured_params": ["member"]},
    }
    check = {"kind": "record_written", "match": {"member": "K-2041", "amount": {"param": "amount"}}}
    shown = {"kind": "not", "operands": [{"kind": "anchor_resolves", "anchor": anchor}]}
    steps = [
        {"action": "click", "anchor": anchor, "expect": [{"kind": "region_stable", "region": [0, 0, 9, 9]}]},
        {"action": "type", "param": "amount", "guard": {"predicate": shown, "on_unmet": "skip"}},
        {
            "action": "hotkey",
            "key": "ctrl+a",
            "dialog": {"response": "accept", "message_pattern": r"Pay \d+"},
        },
        {"action": "scroll", "scroll_dy": 40},
        {"action": "click", "anchor": anchor, "risk": "irreversible", "effects": [check]},
    ]
    steps = [{"id": f"s{at}", "intent": "do it", **step} for at, step in enumerate(steps)]
    return {"name": "claim", "params": {"member": "K-2041", "amount": "42.50"}, "steps": steps}


def looped(workflow):
    states = {
        step["id"]: {"kind": "action", "step": step, "transitions": [{"target": f"s{at + 1}"}]}
        for at, step in enumerate(workflow["steps"])
    }
    states[f"s{len(states)}"] = {"kind": "terminal"}
    loop = {"kind": "loop", "loop": {"relation": "rows", "body": "body", "max_iterations": 9}}
    graphs = {
        "program": {"entry": "each", "states": {"each": loop}},
        "subflows": {"body": {"entry": "s0", "states": states}},
    }
    return {**workflow, "steps": [], **graphs}


def bundle():
    theirs = anchored_workflow()
    for workflow in [theirs, looped(theirs), *(json.loads(it.read_text()) for it in found("workflow.json"))]:
        yield json.dumps({"workflow.json": workflow})
    plan = {
        "schema_version": "openadapt.composition/v1",
        "name": "both",
        "children": [
            {"name": "a", "bundle": "children/a"},
            {"name": "b", "bundle": "children/b", "after": ["a"]},
        ],
        "handoffs": [{"from_child": "a", "source": "amount", "to_child": "b", "target": "amount"}],
    }
    yield json.dumps({"composition.json": plan, "children/a": theirs, "children/b": theirs})


def recording():
    for meta in found("meta.json"):
        files = {it.name: json.loads(it.read_text()) for it in meta.parent.glob("*.json")}
        for log in meta.parent.glob("*.jsonl"):
            files[log.name] = [json.loads(line) for line in log.read_text().splitlines()]
        yield json.dumps(files)
    saved = {"sor_before": [], "sor_after": [{"id": 1, "member": "K-2041", "amount": 42.5}]}
    events = [
        {"kind": "click", "x": 20, "y": 10, "structured_identity": "K-2041 Open", "record_key": "7"},
        {"kind": "click", "x": 60, "y": 34, "url_before": "/", "url_after": "/K-2041"},
        {
            "kind": "type",
            "text": "42.50",
            "param": "amount",
            "dialog": {"response": "accept", "message": "42.50?"},
        },
        {"kind": "click", "x": 16, "y": 58, "structural": {"role": "button", "name": "Save"}, **saved},
    ]
    yield json.dumps({"meta.json": {"id": "a", "params": {"member": "K-2041"}}, "events.jsonl": events})


def config():
    """Each example in the manual is tried as each kind of file."""
    pages = "".join(page.read_text() for page in sorted(CHECKOUT.glob("docs/*.md")))
    examples = re.findall(r"^```yaml\n(.*?)^```", pages, re.M | re.S)
    examples += [it.read_text() for it in [*found("deploy.yaml"), *CHECKOUT.glob("examples/*.yaml")]]
    checks = "effects: [{kind: record_written, match: {id: {param: member}}}]\n"
    for text in examples:
        nested = "".join(f"  {line}\n" for line in text.splitlines())
        yield from (f"deffects:\n{nested}", f"vverifier:\n{nested}{checks}", *(kind + text for kind in "dvg"))
    entry = {"network": "10.1.2.3/32", "host": "ehr.example", "port": 443, "origin": "manual"}
    entries = [entry, {**entry, "network": "fd00::/64", "host": "[::ffff:10.0.0.1]"}]
    yield "n" + json.dumps({"schema": "openadapt.no-outbound-allow/v1", "entries": entries})
    yield "pname: mine\nrequire_identity_for: &all [write, click]\nrequire_system_effects_for: *all\n"
    yield from ("amember: K-3307\namount: 019.90\n", "a" + json.dumps({**RECORD, "lines": [{"units": 2}]}))


def worklist():
    yield 'cAll\nmember;amount;note;seen\nK-3307;1.219,50;"a ""b""\nc";25/03/2026\n="007";(5);;2026-03-04\n'
    yield "csep=,\r\nMember,Amount,Note,Seen\r\nK-1,$5,x,3 Mar 2026\r\nTotal,5,,\r\n"
    yield "j" + json.dumps({"rows": [RECORD, {**RECORD, "amount": 1.5e3, "note": [{"code": "a"}]}]})
    yield "l" + json.dumps(RECORD) + "\n" + json.dumps({**RECORD, "note": {"by": None}})
    yield b"z" + WORKBOOK.read_bytes()
    with zipfile.ZipFile(WORKBOOK) as book:
        names = [name for name in book.namelist() if not name.startswith(("docProps", "xl/theme", "["))]
        yield b"w" + b"\0".join(name.encode() + b"\0" + book.read(name) for name in names)


def export():
    yield from worklist()
    claim = "<claim id='1'><amount>5</amount><seen>&#50;</seen></claim>"
    yield f"x<?xml version='1.0' encoding='latin1'?><all>{claim}</all>"


def intake():
    yield REFERRAL
    yield "Patient name\tMember ID\tDOB\nAda Okafor\tK-3307\t3 Mar 1980\n\n| Amount | 5 |\n> Note: x".encode(
        "utf-16"
    )
    cells = "".join(f"<tr><th>{line.replace(':', '</th><td>')}</td></tr>" for line in REFERRAL.splitlines())
    page = f"<html><style>p{{}}</style><table>{cells}</table><p hidden>a&nbsp;<s>b</s></p><br></html>"
    yield page
    head = "From: a@example.org\nSubject: =?utf-8?Q?Fwd:_Zo=C3=AB?=\nMIME-Version: 1.0\n"
    plain = "Content-Type: text/plain; charset=latin1; format=flowed\n"
    plain += f"Content-Transfer-Encoding: quoted-printable\n\n{REFERRAL}"
    attached = "Content-Disposition: attachment; filename*=utf-8''a\nContent-Transfer-Encoding: base64\n\n"
    parts = [
        plain,
        f"Content-Type: text/html\n\n{page}",
        f"Content-Type: message/rfc822\n\n{head}{plain}",
        f"Content-Type: application/octet-stream\n{attached}{base64.b64encode(b'Amount: 5').decode()}",
    ]
    yield head + plain
    yield (
        head
        + "Content-Type: multipart/mixed; boundary=b\n"
        + "".join(f"\n--b\n{it}" for it in parts)
        + "\n--b--"
    )


def pdf():
    """With no table of offsets, which any change of a length would break."""

    def stream(entries, data):
        return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (entries, len(data), data)

    def file(content, page=b"", other=b"null", coding=b""):
        font = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[65/a/fi]>>>>>>"
        resources = b"<<%s/XObject<</X 5 0 R>>/ExtGState<</G<</ca 0.5>>>>>>" % font
        objects = [
            b"<</Type/Catalog/Pages 2 0 R>>",
            b"<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 200 200]>>",
            b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources%s%s>>" % (resources, page),
            stream(coding, content),
            other,
        ]
        body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
        return b"%PDF-1.5\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n"

    text = b"BT /F 9 Tf 12 TL 10 180 Td (Member ID: K-3307) Tj T* [(DOB:) -900 (25/03/1980)] TJ ET "
    yield file(text + b"q /G gs 1 g 9 170 50 9 re f 0 0 m 90 181 l S 0 0 9 9 re W n Q", b"/Rotate 90")
    yield file(
        text, b"/Annots[<</Subtype/Widget/FT/Tx/V(5)/Rect[60 90 99 99]>><</Subtype/Ink/Rect[0 0 9 9]>>]"
    )
    yield file(b"/X Do", other=stream(b"/Subtype/Form/BBox[0 0 200 200]/Matrix[1 0 0 1 0 0]", text))
    yield file(base64.a85encode(zlib.compress(text)) + b"~>", coding=b"/Filter[/A85/Fl]")
    gray = b"/Subtype/Image/Width 32/Height 16/ColorSpace/DeviceGray/BitsPerComponent "
    for coding, data in [
        (b"1/Decode[1 0]", bytes(range(64))),
        (b"8/Filter/DCTDecode", (SCANS / "gray.jpg").read_bytes()),
        (b"1/Filter/CCITTFaxDecode/DecodeParms<</K -1/Columns 32>>", b"\xff\xff\0\x10\x01"),
    ]:
        yield file(b"200 0 0 200 0 0 cm /X Do", other=stream(gray + coding, data))


def scan():
    yield from (it.read_bytes() for it in sorted(SCANS.iterdir()))


def sealed():
    """The salt and the cost are those that src/sealed.rs encrypts with."""
    cost = {"version": 1, "kdf_n": 2, "kdf_r": 1, "kdf_p": 1, "salt": base64.b64encode(b"salt").decode()}
    empty = {"codec": "plain", "sha256": hashlib.sha256().hexdigest()}
    index = {"files": {"manifest.json": empty, "workflow.json": {**empty, "codec": "set", "was": ""}}}
    yield json.dumps(
        {"header": {"format": "openadapt-flow-sealed-set", "kind": "bundle", **cost}, "index": index}
    )
    yield json.dumps({"envelope": {**cost, "nonce": "A" * 16, "ciphertext": "A" * 32}})


def redact():
    yield "Ada Okafor\n" + REFERRAL
    yield 'Zoë\nDr. ZO%C3%8B &amp; Zo\\u00eb, 12 Elm St, MA 02139, a@example.org, "123-45-6789" password=x\n'
    yield "K-3307\n" + json.dumps({"params": RECORD, "steps": [{"text": "k 3307", "url": "/p/7?token=a"}]})


def main(corpus):
    for target in sorted(it.stem for it in CHECKOUT.glob("fuzz/targets/*.rs")):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(globals()[target]()):
            (corpus / target / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
