"""PostgreSQL and Temporal on loopback."""

import glob
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .browser import free_port
from .paths import CHECKOUT
from .process import Process
from .waiting import wait_for

PASSWORD = "Marker-pass-7f3a9c"


class Postgres:
    def __init__(self, folder):
        initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        self.tools, self.folder, self.port = Path(initdb).resolve().parent, Path(folder), free_port()
        self.owner, self.data = "postgres" if os.geteuid() == 0 else None, self.folder / "data"
        (self.folder / "password").write_text(PASSWORD)
        if self.owner:
            shutil.chown(folder, self.owner)
        sign_in = ("-U", "clerk", "-A", "password", f"--pwfile={folder}/password")
        self.tool("initdb", "-D", self.data, *sign_in, "-E", "UTF8", "--no-sync")

    def tool(self, name, *args):
        command = [self.tools / name, *args]
        done = subprocess.run(command, user=self.owner, cwd="/", capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, options=""):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} {options}"
        self.tool("pg_ctl", "start", "-D", self.data, "-l", self.folder / "log", "-o", options)

    def crash(self):
        self.tool("pg_ctl", "stop", "-D", self.data, "-m", "immediate")

    def restart(self, options=""):
        self.crash()
        self.start(options)

    def add_replica(self):
        """A synchronous one."""
        replica = self.folder / "replica"
        self.tool("pg_basebackup", "-d", self.url(), "-D", replica, "-R", "-c", "fast", "--no-sync")
        options = f"-h '' -p {free_port()} -k {self.folder}"
        self.tool("pg_ctl", "start", "-D", replica, "-l", self.folder / "replica.log", "-o", options)
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        wait_for(lambda: self.sql("SELECT sync_state FROM pg_stat_replication") == ["sync"], "the replica")

    def fail_over(self):
        """The replica takes the primary's address."""
        self.crash()
        self.data = self.folder / "replica"
        self.tool("pg_ctl", "promote", "-D", self.data)
        self.restart()

    def url(self, schema=None, port=None):
        return f"postgresql://clerk:{PASSWORD}@127.0.0.1:{port or self.port}/postgres" + (
            f"?schema={schema}" if schema else ""
        )

    def sql(self, statement):
        return self.tool("psql", "-At", self.url(), "-c", statement).splitlines()

    def dump(self, schema):
        return self.tool("pg_dump", "-n", schema, self.url())


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            for running in server.folder.glob("*/postmaster.pid"):
                server.tool("pg_ctl", "stop", "-D", running.parent, "-m", "immediate")


class Wire(socketserver.ThreadingTCPServer):
    """In front of PostgreSQL. `fault` says how it spoils the first transaction that sends `mark`."""

    daemon_threads = True

    def __init__(self, port, mark, fault):
        super().__init__(("127.0.0.1", 0), _Line)
        self.to, self.port, self.mark, self.fault = port, self.server_address[1], mark, fault
        self.struck, self.thawed = threading.Event(), threading.Event()


class _Line(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.to)) as database:
            self.is_deaf = False
            answering = threading.Thread(target=self.answer, args=[database], daemon=True)
            answering.start()
            self.ask(database, answering)
            database.shutdown(socket.SHUT_RDWR)

    def ask(self, database, answering):
        wire, is_marked = self.server, False
        while sent := self.request.recv(1 << 20):
            is_marked |= wire.mark in sent
            moment = wire.mark if wire.fault == "frozen in a message" else b"COMMIT"
            if is_marked and moment in sent and not wire.struck.is_set():
                wire.struck.set()
                if wire.fault == "commit lost":
                    return
                if wire.fault == "answer lost":
                    self.is_deaf = True
                    database.sendall(sent)
                    return answering.join()
                cut = sent.index(moment) if moment == wire.mark else 0
                database.sendall(sent[:cut])
                wire.thawed.wait()
                sent = sent[cut:]
            database.sendall(sent)

    def answer(self, database):
        with suppress(OSError):
            while (answer := database.recv(1 << 20)) and not self.is_deaf:
                self.request.sendall(answer)
            self.request.shutdown(socket.SHUT_RDWR)


@dataclass
class Temporal:
    address: str
    folder: Path
    process: Process

    def kept(self):
        """Its database's files and its log."""
        files = [path.read_bytes() for path in self.folder.iterdir()]
        return b"".join(files) + "".join(self.process.streams()).encode()


@contextmanager
def temporal(folder, *namespaces):
    command, port = shutil.which("temporal") or CHECKOUT / ".cache/temporal/bin/temporal", free_port()
    flags = ["--headless", "--ip", "127.0.0.1", "--port", str(port), "--db-filename", folder / "temporal.db"]
    # With a write-ahead log, no file comes and goes while it is being read.
    flags += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
    flags += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    flags += [word for name in namespaces for word in ("--namespace", name)]
    server = Process([command, "server", "start-dev", *flags])
    try:
        server.expect("Server:")
        yield Temporal(f"127.0.0.1:{port}", folder, server)
    finally:
        server.kill()
