"""Scripts on a page that never reloads: it shows one pane at a time, and saves by fetch."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from openadapt_flow.compiler import compile_recording
from openadapt_flow.recorder import Recorder
from openadapt_flow.runtime import Replayer
from support.guarding import move_in
from support.scripting import centre, opened

PAGE = """<!doctype html><title>Kennel</title>
<div id=first><label>Nights <input id=nights></label> <button id=next>Next</button></div>
<div id=second hidden><label>Remark <input id=remark></label> <button id=save>Book</button></div>
<div id=last hidden><button id=again>Another booking</button></div>
<script>
const show = (pane) => [first, second, last].forEach((one) => (one.hidden = one !== pane));
const post = () => fetch('APP/book', {
  method: 'POST', body: new URLSearchParams({nights: nights.value, remark: remark.value})});
next.onclick = () => show(second);
save.onclick = () => post().then(() => show(last));
again.onclick = () => {
  if (window.savesAgain) post();
  nights.value = remark.value = '';
  show(first);
};
</script>"""

BOARD = """<!doctype html><title>Board</title><style>section {height: 120px}</style>
<section id=waiting><h2>Waiting</h2><div id=card draggable=true>Biscuit</div></section>
<section id=housed><h2>Housed</h2></section>
<button id=mark hidden>Mark</button> <button id=save>Save</button>
<script>
housed.ondragover = (event) => event.preventDefault();
housed.ondrop = () => housed.append(card);
card.oncontextmenu = () => (mark.hidden = false);
mark.onclick = () => (window.marked = true);
save.onclick = () => fetch('/book', {method: 'POST', body: `in=${card.parentNode.id}&mark=${window.marked}`});
</script>"""


class Kennel(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(BOARD if self.path == "/board" else PAGE.replace("APP", ""))

    def do_POST(self):
        self.server.saves.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.answer(json.dumps({}))

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def kennel(user, monkeypatch, tmp_path):
    move_in(user, monkeypatch)
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Kennel) as server:
        server.saves, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def replay(backend, workflow, **params):
    report = Replayer(backend).run(workflow, params=params, bundle_dir="bundle", run_dir="run")
    assert report.success, report.summary
    return report


def show_a_booking(backend):
    recorder = Recorder(backend, "rec")
    for field, text, button in [("nights", "120", "#next"), ("remark", "Shown", "#save")]:
        recorder.click(*centre(backend.page, f"#{field}"))
        recorder.type_text(text, param=field)
        recorder.click(*centre(backend.page, button))
    backend.page.wait_for_selector("#again")
    recorder.click(*centre(backend.page, "#again"))
    return compile_recording(recorder.finish(), "bundle", name="book")


def test_the_click_after_the_save_readies_the_page_and_cannot_save_again(kennel):
    with opened(kennel.url) as backend:
        workflow = show_a_booking(backend)
        report = replay(backend, workflow, nights="3", remark="First")
        assert [(one.step_id, one.ok) for one in report.results] == [(one.id, True) for one in workflow.steps]
        backend.page.evaluate("window.savesAgain = true")
        replay(backend, workflow, nights="4", remark="Second")
    assert kennel.saves == ["nights=120&remark=Shown", "nights=3&remark=First", "nights=4&remark=Second"]


def test_a_page_from_a_file(kennel, tmp_path):
    (tmp_path / "app.html").write_text(PAGE.replace("APP", kennel.url))
    with opened((tmp_path / "app.html").as_uri()) as backend:
        replay(backend, show_a_booking(backend), nights="3", remark="First")
    assert kennel.saves == ["nights=120&remark=Shown", "nights=3&remark=First"]


def test_a_drag_and_a_right_click(kennel):
    with opened(f"{kennel.url}/board") as backend:
        recorder, page = Recorder(backend, "rec"), backend.page
        recorder.drag(*centre(page, "#card"), *centre(page, "#housed"))
        recorder.right_click(*centre(page, "#card"))
        recorder.click(*centre(page, "#mark"))
        recorder.click(*centre(page, "#save"))
        workflow = compile_recording(recorder.finish(), "bundle", name="house")
        assert [step.id for step in workflow.steps] == [f"step_00{number}" for number in range(4)]
        page.reload()
        replay(backend, workflow)
    assert kennel.saves == ["in=housed&mark=true"] * 2
