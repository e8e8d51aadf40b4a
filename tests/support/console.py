"""A running `console`, reached as a plain HTTP client or in a real browser."""

import http.client
import json
import re
import ssl
from urllib.parse import urlencode, urlsplit

from .waiting import DEADLINE_S

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


class Client:
    """Sends what the console's own page would send, unless told otherwise."""

    def __init__(self, link, token=None):
        self.url, self.token = urlsplit(link), token
        self.origin = f"{self.url.scheme}://{self.url.netloc}"

    def send(self, method, path, fields=(), **headers):
        if self.url.scheme == "https":
            context = ssl.create_default_context()
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            link = http.client.HTTPSConnection(self.url.netloc, timeout=DEADLINE_S, context=context)
        else:
            link = http.client.HTTPConnection(self.url.netloc, timeout=DEADLINE_S)
        usual = {"Origin": self.origin, "Authorization": self.token and f"Bearer {self.token}"}
        sent = {name.replace("_", "-"): value for name, value in (usual | headers).items() if value}
        form = urlencode(fields)
        link.request(method, *((f"{path}?{form}", None) if method == "GET" else (path, form)), sent)
        reply = link.getresponse()
        reply.body = reply.read()
        link.close()
        return reply

    def status(self, *request, **headers):
        return self.send(*request, **headers).status

    def api(self, method, name, /, **fields):
        reply = self.send(method, f"/api/{name}", fields)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)


class Console(Client):
    def __init__(self, user, *flags):
        self.process = user.start("console", "--port", "0", *flags)
        self.printed = self.process.expect("Ctrl-C stops")
        self.link, token = re.search(r"http://\S+#token=(\w+)", self.printed).group(0, 1)
        super().__init__(self.link, token)

    def stop(self):
        self.process.child.terminate()
        assert self.process.finish().code == 0


def pairing_link(text):
    return re.search(r"https://[\w.:]+/#pair=\w+", text).group()


def pair(link, name="Test phone"):
    phone = Client(link)
    phone.token = phone.api("POST", "pair", code=link.split("=")[1], name=name)["token"]
    return phone


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
