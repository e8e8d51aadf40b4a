"""An agent: the official MCP client, on a server that it starts over standard input and output."""

import itertools
import json
import os
import signal
from contextlib import ExitStack

import jsonschema
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.types import ElicitResult

from .waiting import DEADLINE_S, wait_for

NUMBERS = itertools.count(1)
WORKFLOW = "add_claim"


class Person:
    """Fills in the client's forms, and keeps their messages in `asked`."""

    def __init__(self):
        self.asked, self.action, self.confirmed = [], "accept", True

    async def __call__(self, _context, form):
        assert form.requested_schema["required"] == ["confirmed"]
        self.asked.append(form.message)
        content = {"confirmed": self.confirmed} if self.action == "accept" else None
        return ElicitResult(action=self.action, content=content)


FLAGS = {
    "continue": "human_completed",
    "skip": "confirmed_not_applicable",
    "reject": "confirm_run_must_not_proceed",
    "teach": "request_demonstration",
    "escalate": "request_assistance",
    "reconcile": "request_reconciliation",
}


def decision(action, item):
    """The arguments of the tool ACTION_attention."""
    return {
        "attention_id": item["id"],
        "capability_digest": item["capability"]["digest"],
        "idempotency_key": f"{action}-{item['capability']['digest'][-16:]}",
        FLAGS[action]: True,
    }


class Agent:
    """Every result is held to its tool's output schema, and kept in `heard`."""

    def __init__(self, user, *flags, command=None, handshake="auto", person=None):
        self.argv = [str(word) for word in (*(command or [*user.command, "serve"]), *flags)]
        self.user, self.handshake, self.heard = user, handshake, []
        self.person = person
        self.log_path = user.root / f"server-{next(NUMBERS)}.log"

    def __enter__(self):
        pid_file = self.log_path.with_suffix(".pid")
        args = ["-c", 'echo $$ > "$0"; exec "$@"', str(pid_file), *self.argv]
        server = StdioServerParameters(command="sh", args=args, env=self.user.env, cwd=self.user.cwd)
        with ExitStack() as stack:
            log = stack.enter_context(self.log_path.open("w"))
            self.portal = stack.enter_context(start_blocking_portal())
            client = Client(
                stdio_client(server, errlog=log), mode=self.handshake, elicitation_callback=self.person
            )
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(client))
            self.tools = {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}
            self.stack = stack.pop_all()
        self.pid = int(pid_file.read_text())
        return self

    def __exit__(self, *_):
        self.stack.close()

    def log(self):
        return self.log_path.read_text()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        wait_for(lambda: not os.path.exists(f"/proc/{self.pid}/fd/0"), "the server's end")

    async def ask(self, tool, arguments, fails):
        result = await self.client.call_tool(tool, arguments)
        (block,) = result.content
        self.heard.append(block.text)
        answer = json.loads(block.text)
        assert bool(result.is_error) == fails, (answer, self.log())
        if not fails and (schema := self.tools[tool].output_schema):
            assert result.structured_content == answer
            jsonschema.validate(answer, schema)
        return answer

    def start(self, tool, **arguments):
        """Returns a future."""
        return self.portal.start_task_soon(self.ask, tool, arguments, False)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result(2 * DEADLINE_S)

    def error(self, tool, **arguments):
        return self.portal.call(self.ask, tool, arguments, True)

    def item(self, result):
        return self.call("get_attention_item", attention_id=result["needs_attention_id"])

    def decide(self, action, item):
        return self.call(f"{action}_attention", **decision(action, item))

    def follow(self, result, wait=DEADLINE_S):
        return self.call("get_run", run_id=result["run_id"], wait_seconds=wait)

    def until_it_waits(self, result):
        """Returns the result that says so."""

        def waiting():
            now = self.follow(result, wait=0)
            return now if now["reason"] == "waiting_for_approval" else None

        return wait_for(waiting, "the request for approval")

    def start_run(self, request_id, inputs, workflow=WORKFLOW, wait=DEADLINE_S):
        return self.start(
            "run_workflow", workflow=workflow, inputs=inputs, request_id=request_id, wait_seconds=wait
        )

    def run(self, *args, **options):
        return self.start_run(*args, **options).result(2 * DEADLINE_S)


def told(result):
    """The codes that a caller acts on."""
    return tuple(result[name] for name in ("outcome", "reason", "safe_to_retry", "record_changed"))


DONE = ("done", "saved_and_checked", False, "yes")
RUNNING = ("running", "running", False, "unknown")
NOT_CONFIRMED = ("not_sure_if_saved", "save_not_confirmed", False, "unknown")
INTERRUPTED = ("not_sure_if_saved", "interrupted", False, "unknown")
WRONG_RECORD = ("needs_review", "record_not_confirmed", False, "no")
UNREACHABLE = ("did_not_run", "app_unreachable", True, "no")
WAITING = ("needs_review", "waiting_for_approval", False, "unknown")
NOT_APPROVED = ("needs_review", "approval_needed", False, "no")
REJECTED = ("did_not_run", "stopped_by_person", False, "no")
CONFLICT = ("did_not_run", "request_id_conflict", False, "unknown")
