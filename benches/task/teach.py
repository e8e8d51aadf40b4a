"""Shows the nine-step task once and compiles it, with whichever `openadapt_flow` the interpreter finds.

The Python openadapt-flow opens only the record that it was shown, so every run is for that record.
"""

import json
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Error, sync_playwright

TYPED = {"member": "K-2041", "amount": "42.50", "note": "Follow-up visit"}
CLICKED = ["#member", "#search", "a.open", "#amount", "#note", "#save"]
CLAIMS = "SELECT claims.id, number, amount, note FROM claims JOIN patients ON patients.id = patient_id"


def show(page, click, type_text):
    for selector in CLICKED:
        box = page.locator(selector).first.bounding_box()
        click(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))
        if selector[1:] in TYPED:
            type_text(TYPED[selector[1:]], selector[1:])
    page.wait_for_selector(".saved")


def teach_ours(executable, browser_path, url, database):
    """Through the command, which proposes the record check and the audit of the other tables."""
    command = [str(executable)]
    with sync_playwright() as playwright:
        flags = ["--remote-debugging-port=0"]
        page = playwright.chromium.launch_persistent_context(
            "profile", executable_path=browser_path, args=flags
        ).pages[0]
        page.goto(url)
        port = Path("profile/DevToolsActivePort").read_text().split()[0]
        record = ["record", "--url", url, "--out", "rec", "--verify", f"sqlite:{database}"]
        record += [
            "--browser-cdp-endpoint",
            f"http://127.0.0.1:{port}",
            *(f"--param={name}" for name in TYPED),
        ]
        with subprocess.Popen(command + record, stdout=subprocess.PIPE) as recorder:
            recorder.stdout.readline()
            show(page, page.mouse.click, lambda text, _: page.keyboard.type(text))
            recorder.terminate()
            recorder.communicate(timeout=60)
    subprocess.run(
        [*command, "compile", "rec", "--out", "bundle", "--name", "claim", "--accept-checks"], check=True
    )


def with_patience(page):
    """The reference's recorder ends if its screenshot meets a page load. Teaching is not timed."""
    take = page.screenshot

    def screenshot(**options):
        for _ in range(5):
            try:
                return take(**options)
            except Error:
                page.wait_for_timeout(300)
        return take(**options)

    page.screenshot = screenshot


def teach_reference(url, database, loops):
    from openadapt_flow.backends import PlaywrightBackend
    from openadapt_flow.compiler import compile_recording
    from openadapt_flow.recorder import Recorder
    from openadapt_flow.runtime.effects import Effect

    backend, close = PlaywrightBackend.launch(url)
    with_patience(backend.page)
    recorder = Recorder(backend, "rec", app_url=url)
    show(backend.page, recorder.click, lambda text, name: recorder.type_text(text, param=name))
    if loops:
        box = backend.page.locator("nav a").bounding_box()
        recorder.click(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))
        backend.page.wait_for_selector("#member")
    recording = recorder.finish()
    close()
    workflow = compile_recording(recording, "bundle", name="claim")
    match = {"number": {"param": "member"}, "note": {"param": "note"}}
    workflow.steps[-2 if loops else -1].effects = [
        Effect(kind="record_written", match=match, count_new_only=True),
        Effect(kind="field_equals", match=match, field="amount", value={"param": "amount"}),
    ]
    workflow.save("bundle")
    source = {"kind": "sql", "sqlite_database": database, "sql_query": CLAIMS}
    deploy = {
        "backend": {"kind": "web", "url": url},
        "effects": source,
        "runtime": {"approval_mode": "not_gated"},
    }
    Path("deploy.yaml").write_text(json.dumps(deploy))


if __name__ == "__main__":
    engine, browser_path, url, database = sys.argv[1:]
    if engine in ("reference", "reference-loop"):
        teach_reference(url, database, loops=engine == "reference-loop")
    else:
        beside = Path(sys.executable).with_name("openadapt-flow")
        teach_ours(beside if engine == "ours" else engine, browser_path, url, database)
