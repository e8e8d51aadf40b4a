"""A real RDP session on loopback: xrdp with its own X server, and FreeRDP's client on another."""

import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from support.desktop import Desktop
from support.paths import CHECKOUT
from support.waiting import wait_for

MODELS = {"OPENADAPT_FLOW_OCR_MODELS": str(CHECKOUT / ".cache" / "ocr")}
TITLE = "Accounts office"
# Built into xrdp's clipboard server.
SOCKETS = Path("/run/xrdp/sockdir")
CONFIG = """[Globals]
ini_version=1
fork=false
port=tcp://127.0.0.1:{port}
tcp_nodelay=true
security_layer=tls
certificate={root}/cert.pem
key_file={root}/key.pem
autorun=Xorg
allow_channels=true
max_bpp=32
use_fastpath=both
new_cursors=true
[Logging]
LogFile={root}/xrdp.log
EnableSyslog=false
[Channels]
cliprdr={clipboard}
[Xorg]
name=Xorg
lib=libxup.so
ip=127.0.0.1
port={sockets}/xrdp_display_{number}
chansrvport=DISPLAY({number})
code=20
username=x
password=x
"""


MAXIMIZED = """<openbox_config xmlns="http://openbox.org/3.4/rc"><applications>
<application type="normal"><maximized>yes</maximized></application></applications></openbox_config>"""


class Session(Desktop):
    """The local desktop, with the client's window. `start_app` starts a program on the remote one."""

    def __init__(self, scale=1.0, clipboard=True):
        super().__init__(size="2300x1100", bus=False)
        self.scale, self.servers = scale, []
        try:
            self.serve(clipboard)
            self.connect()
        except BaseException:
            self.close()
            raise

    def close(self):
        # Asked nicely, they remove their sockets and shared memory.
        for server in reversed(getattr(self, "servers", [])):
            server.send_signal(signal.SIGCONT)
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(5)
        super().close()

    def serve(self, clipboard):
        SOCKETS.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.remote = f":{self.port}"
        xorg = (
            "/usr/lib/xorg/Xorg",
            self.remote,
            "-config",
            "xrdp/xorg.conf",
            "-logfile",
            self.home / "xorg.log",
        )
        self.servers.append(self.start(*xorg, "-noreset", "-nolisten", "tcp", XRDP_SOCKET_PATH=str(SOCKETS)))
        key = (
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            self.home / "key.pem",
            "-out",
            self.home / "cert.pem",
        )
        self.run("openssl", "req", "-x509", "-subj", "/CN=localhost", *key).check_returncode()
        fields = {"root": self.home, "port": self.port, "number": self.port, "sockets": SOCKETS}
        (self.home / "xrdp.ini").write_text(CONFIG.format(clipboard=str(clipboard).lower(), **fields))
        self.until(lambda: self.there("getmouselocation"), "the remote X server")
        self.servers.append(self.start_app("xrdp-chansrv"))
        self.server = self.start("xrdp", "--nodaemon", "--config", self.home / "xrdp.ini")
        self.servers.append(self.server)
        self.until(self.listens, "xrdp")

    def connect(self):
        size = (int(1280 * self.scale), int(680 * self.scale))
        login = (f"/v:127.0.0.1:{self.port}", "/cert:ignore", "/sec:tls", "/u:x", "/p:x", "-grab-keyboard")
        # RemoteFX loses detail, as the codecs of a real deployment do.
        picture = ("/rfx", "/bpp:32", "/network:lan", "/size:{}x{}".format(*size))
        self.start("xfreerdp", *login, *picture, f"/t:{TITLE}")
        self.client = self.window(TITLE)
        self.xdotool("windowmove", self.client, 0, 0)
        self.until(lambda: self.there("getdisplaygeometry") == "{} {}".format(*size), "the session")
        (self.home / "rc.xml").write_text(MAXIMIZED)
        self.start_app("openbox", "--sm-disable", "--config-file", self.home / "rc.xml")
        self.until(lambda: self.there("get_desktop"), "the remote window manager")

    def start_app(self, *argv):
        """It draws at the session's scale, as an app on a remote desktop does."""
        scales = {"QT_SCALE_FACTOR": str(self.scale), "QT_FONT_DPI": "96", "GDK_DPI_SCALE": str(self.scale)}
        return self.start(*argv, DISPLAY=self.remote, NO_AT_BRIDGE="1", **scales)

    def show(self, *acts):
        """A person's inputs, each with a look afterwards: a point to click, and a text to put there."""
        for x, y, *text in acts:
            self.click(self.client, x, y)
            if text:
                self.rest()
                self.press("ctrl+a")
                self.type(*text)
            self.rest()

    def until(self, condition, what):
        return wait_for(lambda: condition() or time.sleep(0.2), what)

    def listens(self):
        rows = (row.split() for row in Path("/proc/net/tcp").read_text().splitlines())
        return any(row[1].endswith(f":{self.port:04X}") and row[3] == "0A" for row in rows)

    def there(self, *words):
        """Asks xdotool about the remote desktop."""
        return self.run("env", f"DISPLAY={self.remote}", "xdotool", *words).stdout.strip()

    def picture(self):
        """What the client's window shows."""
        from PIL import ImageGrab

        facts = dict(
            line.strip().partition(":")[::2]
            for line in self.run("xwininfo", "-id", self.client).stdout.splitlines()
        )
        x, y, width, height = (
            int(facts[name]) for name in ("Absolute upper-left X", "Absolute upper-left Y", "Width", "Height")
        )
        return ImageGrab.grab((x, y, x + width, y + height), xdisplay=self.env["DISPLAY"])

    def await_window(self, title):
        """Waits for a remote window, and then for the picture to come to rest."""
        self.until(
            lambda: self.there("search", "--onlyvisible", "--name", title), f"a remote window called {title}"
        )
        self.rest()

    def rest(self):
        """As a person looks before the next input. A caret may go on blinking."""
        from PIL import ImageChops

        def is_still():
            before = self.picture()
            time.sleep(0.7)
            moved = (
                ImageChops.difference(before, self.picture())
                .convert("L")
                .point(lambda gray: gray > 32)
                .getbbox()
            )
            return not moved or moved[2] - moved[0] < 5

        wait_for(is_still, "the picture to rest")
