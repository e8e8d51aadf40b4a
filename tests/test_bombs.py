"""Hostile files are refused with their cause and nothing written, in 256 MiB and 10 s of the processor."""

import base64
import hashlib
import json
import os
import shutil
import zipfile

import pytest
from support import bombs
from support.bombs import MIB, refusal, workbook, zip_bomb
from support.paths import CHECKOUT

STORED = CHECKOUT / "tests/stored/format-2"
CHECKS = [{"kind": "record_written", "match": {"note": {"param": "note"}}}]
TYPE = {"id": "note", "intent": "type", "action": "type", "param": "note"}
SAVE = {
    "id": "save",
    "intent": "save",
    "action": "key",
    "key": "Enter",
    "risk": "irreversible",
    "effects": CHECKS,
}


def cases(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def bundle(folder, *steps, **more):
    """In the reference's format, which needs no digest."""
    write(
        folder / "workflow.json",
        {"name": "a", "params": {"note": "a"}, "steps": [*steps, TYPE, SAVE], **more},
    )
    return folder


def click(template, name="click", **anchor):
    return {"id": name, "intent": "click", "action": "click", "anchor": {"template": template, **anchor}}


def list_refusal(user, clinic, name):
    return refusal(user, "replay", bundle(user.cwd / "task"), "--url", clinic.url, "--worklist", name)


def export_refusal(user, clinic, name):
    write(user.cwd / "verify.yaml", {"verifier": {"kind": "export", "root": name}, "effects": CHECKS})
    os.utime(user.cwd / name, (0, 0))
    return refusal(user, "record", "--url", clinic.url, "--out", "rec", "--verify", "verify.yaml")


def rows(cell, count=2000):
    return "".join(f'<row r="{n}">{cell.format(n=n)}</row>' for n in range(2, count))


SHARED = '<c t="s"><v>0</v></c>'
WORKBOOKS = {
    "zip-bomb": (zip_bomb, "unpacks to over"),
    "sizes-after-the-data": (lambda path: zip_bomb(path, flags=8), "unpacks to over"),
    "sizes-that-lie": (lambda path: zip_bomb(path, claims=1000), "not a whole xlsx|malformed"),
    "far-cells": (lambda path: workbook(path, rows('<c r="XFD{n}"><v>1</v></c>')), "cells take over"),
    "cell-off-the-sheet": (lambda path: workbook(path, rows('<c r="ZZZZZZ{n}"><v>1</v></c>')), "malformed"),
    "shared-string": (lambda path: workbook(path, rows(SHARED), "a" * MIB), "cells take over"),
    "merged-cell": (
        lambda path: workbook(
            path,
            rows(SHARED, 3) + "<row><c><v>1</v></c></row>" * 2000,
            "a" * MIB,
            '<mergeCells><mergeCell ref="A2:A1048576"/></mergeCells>',
        ),
        "cells take over",
    ),
}


@cases("case", WORKBOOKS)
def test_a_workbook_as_a_list_and_as_an_export(user, clinic_server, case):
    make, causes = case
    make(user.cwd / "a.xlsx")
    for said in (list_refusal(user, clinic_server, "a.xlsx"), export_refusal(user, clinic_server, "a.xlsx")):
        assert any(cause in said for cause in causes.split("|")), said


def test_a_number_format_of_endless_decimals(user, clinic_server):
    workbook(user.cwd / "a.xlsx", rows('<c s="1"><v>1.5</v></c>', 3), code="0." + "0" * 70_000)
    assert "not a whole xlsx" in list_refusal(user, clinic_server, "a.xlsx")


LISTS = {
    "commas": ("a.csv", "note\n" + "," * 10_000_001 + "a", "cells"),
    "lines": ("a.csv", "note\n" + "a\n" * 2_000_001, "lines"),
    "no-name-twice": ("a.json", [{f"k{n}": 1} for n in range(3000)], "nearly all empty"),
    "deep": ("a.json", '[{"note":' + "[" * 100_000 + "]" * 100_000 + "}]", "nests deeper"),
}


@cases("case", LISTS)
def test_a_list_of_text(user, clinic_server, case):
    name, content, cause = case
    assert cause in list_refusal(user, clinic_server, write(user.cwd / name, content))


def test_a_million_blank_rows_below_a_list_are_no_bomb(user, clinic_server):
    write(user.cwd / "a.csv", "note,other" + "," * 10 + "\r\na,b\r\n,c\r\n" + ",,,,,,,,,,,\r\n" * 1_048_573)
    said = list_refusal(user, clinic_server, "a.csv")
    assert "row 3" in said, said


EXPORTS = {
    "wide-header": (
        "a.csv",
        ",".join(f"k{n}" for n in range(5000)) + "\n" + "1,2\n" * 5000,
        "nearly all empty",
    ),
    "json": ("a.json", [{f"k{n}": 1} for n in range(5000)], "nearly all empty"),
    "xml": ("a.xml", "<all>" + "".join(f"<a k{n}='1'/>" for n in range(5000)) + "</all>", "nearly all empty"),
    "deep-json": ("a.json", "[" * 100_000 + "]" * 100_000, "malformed"),
    "deep-xml": ("a.xml", "<a>" * 100_000, "nested over"),
}


@cases("case", EXPORTS)
def test_an_export_of_text(user, clinic_server, case):
    name, content, cause = case
    assert cause in export_refusal(user, clinic_server, write(user.cwd / name, content).name)


DOCUMENTS = {
    "aliases": (bombs.laughs(), "limit"),
    "aliases-of-a-long-text": (f"a: &a {'a' * 100_000}\nb: [{'*a, ' * 20_000}]", "limit"),
    "merges": (
        "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)),
        "limit",
    ),
    "deep-brackets": ("a: " + "[" * 100_000, "limit"),
    "deep-dashes": ("- " * 100_000, "limit"),
    "deep-json": ('{"a":' * 100_000 + "1" + "}" * 100_000, "nests deeper"),
    "many-objects": ('{"a":[' + '{"":0},' * 500_000 + "0]}", "lists and objects"),
}


@pytest.mark.privacy
@cases("case", DOCUMENTS)
def test_each_kind_of_config(user, clinic_server, case):
    text, cause = case
    task, url = bundle(user.cwd / "task"), clinic_server.url
    write(user.cwd / "bad.yaml", text)
    write(user.cwd / "bad/workflow.json", text)
    write(user.cwd / "params.json", {"note": "a"})
    intent = {"task_id": "task-0001", "expected_record": {"id": "1"}, "intended_fields": {"note": "a"}}
    write(user.cwd / "task.json", {"schema_version": "openadapt.guard-task/v1", **intent})
    for args in [
        ("run", task, "--config", "bad.yaml"),
        ("verify-run", "--verify", "bad.yaml", "--params", "params.json", "--capture-baseline", "out.json"),
        ("guard", "--cdp", url, "--config", "bad.yaml", "--task", "task.json", "--out", "out"),
        ("lint", "bad"),
    ]:
        assert cause in refusal(user, *args), args
    assert cause in refusal(user, "certify", task, "--policy", "bad.yaml", code=1)
    assert "bad.yaml" in refusal(user, "run", task, "--url", url, "--params-file", "bad.yaml")


def test_yaml_aliases_in_a_policy(user):
    """The one case of the table above that every `make test` runs."""
    write(user.cwd / "bad.yaml", bombs.laughs())
    assert "limit" in refusal(user, "certify", bundle(user.cwd / "task"), "--policy", "bad.yaml", code=1)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def composed(folder, second="children/b"):
    children = [{"name": "a", "bundle": "children/a"}, {"name": "b", "bundle": second}]
    plan = {"schema_version": "openadapt.composition/v1", "name": "both", "children": children}
    write(folder / "composition.json", plan)
    return bundle(folder / "children/a").parent


def sparse(path, size):
    os.truncate(write(path, ""), size)


OUT = "leads out of its folder"
# Each is given the folder to fill. Beside it lies `other`, a whole bundle with `templates/a.png`.
BUNDLES = {
    "dots": (lambda it: bundle(it, click("templates/../../other/templates/a.png")), OUT),
    "absolute": (lambda it: bundle(it, click(str(it.parent / "other/templates/a.png"))), OUT),
    "backslashes": (lambda it: bundle(it, click(r"templates\..\..\other\templates\a.png")), OUT),
    "drive": (lambda it: bundle(it, click("", identifier_crop=r"C:\other\a.png")), OUT),
    "manifest": (lambda it: bundle(it, manifest={"file_hashes": {"../other/templates/a.png": ""}}), OUT),
    "linked-file": (lambda it: link(bundle(it) / "templates/a.png", "../../other/templates/a.png"), OUT),
    "linked-folder": (lambda it: link(bundle(it) / "templates", "../other/templates"), OUT),
    "linked-workflow": (lambda it: link(it / "workflow.json", "../other/workflow.json"), OUT),
    "child": (lambda it: composed(it, "../other"), "must be kept in children/"),
    "linked-child": (lambda it: link(composed(it) / "b", "../../other"), OUT),
    "huge-image": (
        lambda it: write(bundle(it, click("templates/a.png")) / "templates/a.png", bombs.png()),
        "pixels",
    ),
    "huge-file": (lambda it: sparse(bundle(it) / "templates/a.png", 4096 * MIB), "limit"),
    "many-steps": (lambda it: bundle(it, *[{}] * 6000), "limit of 5000"),
    "far-place": (lambda it: bundle(it, click("", click_point=[2**63 - 1, 0])), "no place on a screen"),
}


@cases("case", BUNDLES)
def test_a_bundle(user, clinic_server, case):
    make, cause = case
    write(bundle(user.cwd / "other") / "templates/a.png", "private")
    make(user.cwd / "bad")
    for args in [("lint", "bad"), ("run", "bad", "--url", clinic_server.url, "--param", "note=a")]:
        assert cause in refusal(user, *args), args


def test_a_sealed_bundle_that_asks_for_a_costly_key(user):
    cost = {"version": 1, "kdf_n": 2**30, "kdf_r": 8, "kdf_p": 1}
    write(user.cwd / "bad/workflow.json.enc", {**cost, "salt": "AAAA", "nonce": "AAAA", "ciphertext": "AAAA"})
    user.env["OPENADAPT_BUNDLE_KEY"] = "a long passphrase"
    assert "out of bounds" in refusal(user, "lint", "bad")


def test_one_picture_that_every_step_names(user):
    task = bundle(user.cwd / "task", *(click("templates/a.png", f"s{n}") for n in range(4000)))
    sparse(task / "templates/a.png", MIB)
    assert "128 MiB in all" in refusal(user, "lint", task)


def test_a_link_within_a_bundle_is_followed_and_one_that_leaves_is_not_copied(user):
    task = bundle(user.cwd / "task", click("templates/a.png"))
    link(task / "templates/a.png", write(task / "kept/a.png", "a picture"))
    link(task / "templates-of-last-year", user.cwd)
    link(task / "notes.txt", write(user.cwd / "private.txt", "private"))
    assert user.call("lint", task).code in (0, 1)
    assert OUT in refusal(user, "compose", "--child", "a=task", "--child", "b=task", "--out", "both")


def compile_refusal(user):
    return refusal(user, "compile", "rec", "--out", "out", "--name", "a", "--accept-checks")


def test_a_huge_frame_in_a_recording(user):
    write(user.cwd / "rec/meta.json", {"id": "a"})
    write(user.cwd / "rec/events.jsonl", {"i": 0, "kind": "click", "x": 1, "y": 1})
    write(user.cwd / "rec/frames/0000_before.png", bombs.png())
    assert "over the limit of 40000000 pixels" in compile_refusal(user)


LOGS = {
    "deep": (lambda log: write(log, '{"request":{"fields":[["a",' + "[" * 100_000), "recursion limit"),
    "endless": (lambda log: write(log, "{}\n" * 3_000_000), "over 100000 lines"),
    "huge": (lambda log: sparse(log, 4096 * MIB), "larger than the limit"),
}


@cases("case", LOGS)
def test_a_log_in_a_recording(user, case):
    make, cause = case
    make(shutil.copytree(STORED / "recording", user.cwd / "rec") / "requests.jsonl")
    assert cause in compile_refusal(user)


def attached(content):
    head = b"MIME-Version: 1.0\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"
    return head + base64.encodebytes(content)


SCANS = {
    "png": (bombs.png, "pixels"),
    "tiff": (bombs.tiff, "pixels"),
    "jpeg": (bombs.jpeg, "pixels"),
    "png-in-a-mail": (lambda: attached(bombs.png()), "pixels"),
    "picture-in-a-pdf": (
        lambda: bombs.pdf(b"612 0 0 792 0 0 cm /I Do", picture=b"/Width 60000/Height 60000"),
        "pixels",
    ),
    "packed-pdf": (lambda: bombs.pdf(bombs.zlib_zeros(1024), b"/Filter/FlateDecode"), "unpacked"),
}


@cases("case", SCANS)
def test_a_document(user, case):
    make, cause = case
    assert cause in refusal(user, "intake", bundle(user.cwd / "task"), write(user.cwd / "document", make()))


def holding(name):
    def make(path):
        with zipfile.ZipFile(path, "w") as file:
            file.writestr(zipfile.ZipInfo(name), "a")

    return make


ARCHIVES = {
    "zip-bomb": (zip_bomb, "unpacks to over"),
    "sizes-that-lie": (lambda path: zip_bomb(path, claims=1000), "cannot unpack"),
    "dots": (holding("a/../../escaped"), "may not hold"),
    "backslashes": (holding(r"..\escaped"), "may not hold"),
}


@cases("case", ARCHIVES)
def test_an_archive_that_comes_with_its_own_approval(user, case):
    make, cause = case
    make(user.cwd / "a.zip")
    packed = (user.cwd / "a.zip").read_bytes()
    approval = {
        "schema_version": 1,
        "reviewer": "someone",
        "approved_derivative_sha256": hashlib.sha256(packed).hexdigest(),
        "approved_archive_size_bytes": len(packed),
    }
    files = ("--archive", "a.zip", "--approval", write(user.cwd / "approval.json", approval))
    assert cause in refusal(user, "materialize-approved", *files, "--out", "out", code=1)
