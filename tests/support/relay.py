"""A relay in front of an app, so that a test can act at an exact moment of a run."""

import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .waiting import DEADLINE_S


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class Hold:
    """Keeps one request, or its reply, waiting until the test lets it go or drops it."""

    def __init__(self, request, side):
        self.request, self.side = request, side
        self.reached, self.decided = threading.Event(), threading.Event()
        self.passes, self.body = False, b""

    def wait(self):
        assert self.reached.wait(DEADLINE_S), f"the run never came to {self.request}"

    def release(self):
        self.passes = True
        self.decided.set()

    def drop(self):
        self.decided.set()


class Relay(ThreadingHTTPServer):
    def __init__(self, app_port):
        super().__init__(("127.0.0.1", 0), Handler)
        self.app_port = app_port
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.holds = []
        self.added_to_pages = b""
        self.rewrites = {}

    def hold(self, request, side="request"):
        """`request` is the start of a request line, such as "POST /patients"."""
        self.holds.append(Hold(request, side))
        return self.holds[-1]

    def passes(self, request_line, side, body):
        for hold in self.holds:
            if hold.side == side and request_line.startswith(hold.request) and not hold.reached.is_set():
                hold.body = body
                hold.reached.set()
                return hold.decided.wait(DEADLINE_S) and hold.passes
        return True


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.passes(self.requestline, "request", body):
            return
        with closing(HTTPConnection("127.0.0.1", self.server.app_port, timeout=DEADLINE_S)) as app:
            app.request(self.command, self.path, body or None, dict(self.headers))
            reply = app.getresponse()
            content = reply.read().replace(b"</body>", self.server.added_to_pages + b"</body>")
        for old, new in self.server.rewrites.items():
            content = content.replace(old, new)
        if not self.server.passes(self.requestline, "reply", body):
            return
        with suppress(ConnectionError):  # The test may have killed the client meanwhile.
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, len(content) if name.lower() == "content-length" else value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = relay

    def log_message(self, *_):
        pass
