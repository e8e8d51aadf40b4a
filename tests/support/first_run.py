"""Tasks for `compile-agent`, and a stand-in for the Messages API. No test calls a live model."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .clinic import SHOWN
from .guarding import quick_key
from .relay import serving

KEY = "made-up-key-for-tests"
CLAIM_PROMPT = "Add a claim of {amount} for member {member} with the note {note}"
CLAIM_STEPS = [
    {"type": "{member}", "into": "Member number"},
    {"click": "Search"},
    {"click": "Open", "near": "{member}"},
    {"type": "{amount}", "into": "Amount"},
    {"type": "{note}", "into": "Note"},
    {"click": "Save claim"},
]


def flags(flag, values):
    return [word for name, value in values.items() for word in (flag, f"{name}={value}")]


def without_a_model(user):
    user.env = {name: value for name, value in user.env.items() if not name.startswith("ANTHROPIC_")}
    return user


def claim_task(clinic, values=SHOWN):
    task = [
        "--url",
        clinic.url,
        "--verify",
        clinic.source,
        "--expect",
        "patient_id=7",
        "--on-screen",
        "{member}",
    ]
    return ["compile-agent", CLAIM_PROMPT, *task, *flags("--param", values), "--json"]


@contextmanager
def claude(user, steps, failures=()):
    """The stand-in, as the only model that the user can reach."""
    with serving(Model(steps, failures)) as model:
        user.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
        yield model


def script(user, steps):
    path = user.root / "agent.json"
    path.write_text(json.dumps({"steps": steps}), "utf-8-sig")
    return ("--agent", path)


def result(done, code):
    assert done.code == code, done.output
    return json.loads(done.stdout)


def registered(user, role, name):
    """The file of a new key, which the user's key folder knows."""
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "correct horse"
    path = quick_key(user, name)
    show = [
        "openssl",
        "pkey",
        "-in",
        path,
        "-passin",
        "env:OPENADAPT_JIT_KEY_PASSPHRASE",
        "-pubout",
        "-outform",
        "DER",
    ]
    public = subprocess.check_output(show, env=user.env)[-32:].hex()
    file = user.home / ".openadapt/jit/principals.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(known | {f"{role}s": {name: public}}))
    return path


def confirms(user, folder, *flags):
    """A person confirms the checks at a terminal, and leaves the admission to others."""
    asked = user.start("compile-agent", "admit", folder, *flags, terminal=True)
    asked.expect("Your name")
    asked.press("Dana\n")
    asked.expect("Are these checks right?")
    asked.press("yes\n")
    return asked


def latest_page(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    blocks = [inner for block in blocks for inner in block.get("content", [block])]
    return [block["text"] for block in blocks if block.get("text", "").startswith("<page>")][-1]


class Model(ThreadingHTTPServer):
    """Plays `steps` as tool calls, reading each ref from the latest page. `failures` are answered first."""

    def __init__(self, steps, failures=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.failures, self.requests = list(steps), list(failures), []

    def next_call(self, body):
        if not self.steps:
            return "finish", {"summary": "Done"}
        step = self.steps.pop(0)
        if "tool" in step:
            return step["tool"], step.get("input", {})
        if "press" in step:
            return "press_key", {"key": step["press"]}
        page = latest_page(body)
        name = json.dumps(step.get("click") or step["into"])
        lines = [line for line in page.splitlines() if "near" not in step or f"{step['near']} " in line]
        kind = r"\w+" if "click" in step else "(?:textbox|password|select)"
        refs = re.findall(rf"\[(e\d+)\] {kind} {re.escape(name)}", "\n".join(lines))
        if not refs:
            # The page may still be drawing itself.
            self.steps.insert(0, step)
            time.sleep(0.2)
            return "observe", {}
        ref = refs[-1 if step.get("last") else 0]
        return (
            ("click", {"ref": ref, "double": "double" in step})
            if "click" in step
            else ("type_text", {"ref": ref, "text": step["type"]})
        )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append({"path": self.path, "headers": self.headers, "body": body})
        if model.failures:
            status, kind, headers = model.failures.pop(0)
            said = f"no, {self.headers['x-api-key']}"
            return self.reply(status, {"type": "error", "error": {"type": kind, "message": said}}, headers)
        name, given = model.next_call(body)
        call = {"type": "tool_use", "id": f"toolu_{len(model.requests)}", "name": name, "input": given}
        usage = {
            "input_tokens": 100,
            "output_tokens": 50,
            "cache_creation_input_tokens": 200,
            "cache_read_input_tokens": 1000,
        }
        content = [{"type": "thinking", "thinking": "", "signature": "c2ln"}, call]
        self.reply(
            200,
            {
                "type": "message",
                "role": "assistant",
                "content": content,
                "stop_reason": "tool_use",
                "usage": usage,
            },
            {},
        )

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
