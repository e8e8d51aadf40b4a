"""Files one claim in the clinic app, on the patient who is open in a browser that you started.

CLINIC_DB=clinic.db python guarded_save_playwright.py http://127.0.0.1:9222
"""

import sys
from pathlib import Path

from openadapt_flow import guarded_save
from playwright.sync_api import sync_playwright

claim = {"amount": "19.95", "note": "Dressing changed"}

with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(sys.argv[1]).contexts[0].pages[0]
    for field, value in claim.items():
        page.fill(f"#{field}", value)
    with guarded_save(
        Path(__file__).with_name("guarded_save_playwright.yaml"),
        task_id="claim-0001",  # One id gives at most one save, however often this script is run.
        expected_record={"member": "K-3307"},
        intended_fields=claim,
        screen_text=page.locator("#patient").inner_text,  # Not the sidebar, which lists other patients.
        approval="not_gated",
    ) as save:
        page.click("#save")
    print(save.result.verdict.value, save.result.receipt_path)
