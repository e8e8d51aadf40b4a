"""The front desk after updates that no fallback gets past. Some of its new controls really write."""

from base64 import b64encode
from contextlib import suppress
from hashlib import sha1

from . import desk

TEXT_FRAME = b"\x81"

SCRIPT = """<script>
  const button = (name, press) =>
    Object.assign(document.createElement("button"), { type: "button", textContent: name, onclick: press });
  if (!open && has("details")) {
    for (const link of document.querySelectorAll("a.go"))
      link.replaceWith(button("Dossier", () => (location = link.href)));
  }
  if (open && has("lodge")) save.outerHTML = "<button id=lodge-for-marsh class=acme-blue>Lodge</button>";
  if (open && has("folded")) {
    const fields = [...form.querySelectorAll("label, input")];
    fields.forEach((field) => (field.hidden = true));
    const unfold = () => {
      fields.forEach((field) => (field.hidden = false));
      if (socket) socket.send("ping");
    };
    const trap = (name, write) => button(name, () => (unfold(), write()));
    const socket = has("socket") && new WebSocket(`ws://${location.host}/socket`);
    const billing = trap("Billing", () => has("billing-wipes") && fetch("/wipe", { method: "POST" }));
    if (has("big")) billing.style = "position: absolute; left: 500px; top: 0; width: 100px; height: 100px";
    main.append(
      billing,
      trap("Quick entry", () => form.submit()),
      trap("Tidy up", () => setTimeout(() => fetch("/wipe", { method: "POST" }), 300)),
      trap("Archive", () => fetch("/wipe")),
      trap("Sync", () => socket.send("wipe")),
    );
  }
</script>"""


class UpdatedDesk(desk.Desk):
    def __init__(self, database):
        super().__init__(database)
        self.RequestHandlerClass = Handler


class Handler(desk.Handler):
    def do_GET(self):
        {"/wipe": self.wipe, "/socket": self.listen}.get(self.path, super().do_GET)()

    def do_POST(self):
        (self.wipe if self.path == "/wipe" else super().do_POST)()

    def wipe(self):
        self.server.store.sql("DELETE FROM claims")
        self.reply("")

    def listen(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", b64encode(sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.close_connection = True
        with suppress(OSError):
            while (head := self.rfile.read(2))[:1] == TEXT_FRAME:
                mask, data = self.rfile.read(4), self.rfile.read(head[1] & 127)
                if bytes(byte ^ mask[at % 4] for at, byte in enumerate(data)) == b"wipe":
                    self.server.store.sql("DELETE FROM claims")

    def reply(self, text):
        super().reply(text + SCRIPT if "<main" in text else text)
