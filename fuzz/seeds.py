"""Writes a first corpus for each target, mostly from the checkout's own samples: seeds.py FOLDER."""

import json
import re
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
TESTS = CHECKOUT / "tests"
WORKBOOK = CHECKOUT / "core/records/tests/sources/claims.xlsx"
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
    yield "pname: mine\nrequire_identity_for: &all [write, click]\nrequire_system_effects_for: *all\n"
    yield from ("amember: K-3307\namount: 019.90\n", "a" + json.dumps({**RECORD, "lines": [{"units": 2}]}))


def worklist():
    yield 'cClaims\nmember;amount;note;seen\nK-3307;1.219,50;"a ""b""\nc";25/03/2026\n="007";(5);;2026-03-04\n'
    yield "csep=,\r\nMember,Amount,Note,Seen\r\nK-1,$5,x,3 Mar 2026\r\nTotal,5,,\r\n"
    yield "j" + json.dumps({"rows": [RECORD, {**RECORD, "amount": 1.5e3, "note": [{"code": "a"}]}]})
    yield "l" + json.dumps(RECORD) + "\n" + json.dumps({**RECORD, "note": {"by": None}})
    yield b"z" + WORKBOOK.read_bytes()
    with zipfile.ZipFile(WORKBOOK) as book:
        names = [name for name in book.namelist() if not name.startswith(("docProps", "xl/theme", "["))]
        yield b"w" + b"\0".join(name.encode() + b"\0" + book.read(name) for name in names)


def export():
    yield from worklist()
    yield "x<?xml version='1.0' encoding='latin1'?><all><claim id='1'><amount>5</amount><seen>&#50;</seen></claim></all>"


def main(corpus):
    for target in sorted(it.stem for it in CHECKOUT.glob("fuzz/targets/*.rs")):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(globals()[target]()):
            (corpus / target / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
