"""The clinic's claim, shown and run by a script through the Python API."""

import sqlite3
from contextlib import contextmanager
from types import SimpleNamespace

from openadapt_flow.backends import PlaywrightBackend
from openadapt_flow.runtime.effects import Effect, SqlRecordVerifier, ValueExpr

from .clinic import SHOWN

CLAIMS = "SELECT claims.id, number, amount, note FROM claims JOIN patients ON patients.id = patient_id"


@contextmanager
def opened(url):
    backend, close = PlaywrightBackend.launch(url)
    try:
        yield backend
    finally:
        close()


def centre(page, css):
    box = page.locator(css).first.bounding_box()
    return int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)


def open_patient(recorder, page):
    recorder.click(*centre(page, "#member"))
    recorder.type_text(SHOWN["member"], param="member")
    recorder.press("Enter")
    recorder.click(*centre(page, f"tr:has(:text-is('{SHOWN['member']}')) a.open"))


def add_claim(recorder, page):
    """Ten calls, of which the last saves."""
    open_patient(recorder, page)
    recorder.scroll(0, 40)
    recorder.click(*centre(page, "#amount"))
    recorder.type_text(SHOWN["amount"], param="amount")
    recorder.click(*centre(page, "#note"))
    recorder.type_text(SHOWN["note"], param="note")
    recorder.click(*centre(page, "#save"))


def claims(clinic):
    return [dict(zip(("id", "number", "amount", "note"), row, strict=True)) for row in clinic.sql(CLAIMS)]


def verifier(clinic):
    return SqlRecordVerifier(lambda: sqlite3.connect(clinic.path), CLAIMS)


def claim_effect():
    match = {"number": "member", "amount": "amount", "note": "note"}
    match = {column: ValueExpr(param=name) for column, name in match.items()}
    return Effect(kind="record_written", match=match, count_new_only=True, timeout_s=1)


def authorization(workflow, params):
    return SimpleNamespace(
        execution_profile="standard", bundle_content_digest=workflow.manifest.content_digest, params=params
    )
