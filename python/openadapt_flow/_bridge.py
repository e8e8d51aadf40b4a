"""Lets the engine use objects that belong to the caller's thread: a Playwright page, a database connection.

The engine works on a thread of its own. The caller's thread serves it meanwhile, in `Bridge.wait`.
"""

import json
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from . import _native

T = TypeVar("T")
P = ParamSpec("P")

# Playwright hears the browser only during one of its calls, so an idle bridge makes one this often.
POLL_MS = 3
# The engine holds no request for longer than this without doing something.
QUIET_S = 2.0


def settle(future: "Future[T]", work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def in_thread(work: Callable[[], T]) -> "Future[T]":
    future = Future[T]()
    threading.Thread(target=settle, args=(future, work), name="openadapt-flow", daemon=True).start()
    return future


class Bridge:
    """Runs the engine's calls to Python on the caller's thread."""

    def __init__(self) -> None:
        self.canceled = threading.Event()
        self._errands = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]()
        self._closed = False

    def at_home(self, function: Callable[P, T]) -> Callable[P, T]:
        """`function`, for the engine's thread to call."""

        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            done, heard = Future[T](), threading.Event()
            done.add_done_callback(lambda _: heard.set())
            self._errands.put((done, partial(function, *args, **kwargs)))
            while not heard.wait(0.1):
                if self._closed:
                    raise RuntimeError("the caller has gone")
            return done.result()

        return call

    def wait(self, work: "Future[T]") -> T:
        """After Ctrl-C the engine still ends its run, and reads back a save that has left."""
        try:
            while not work.done():
                self._serve()
        except BaseException:
            self.canceled.set()
            while not work.done():
                self._serve()
            raise
        return work.result()

    def close(self) -> None:
        self._closed = True

    def _serve(self) -> bool:
        return self._run_errand(0.02)

    def _run_errand(self, wait_s: float) -> bool:
        try:
            done, errand = self._errands.get(timeout=wait_s)
        except queue.Empty:
            return False
        try:
            done.set_result(errand())
        except Exception as error:
            done.set_exception(error)
        except BaseException:
            self.canceled.set()
            done.set_exception(RuntimeError("interrupted"))
            raise
        return True


class PageBridge(Bridge):
    """Also carries the engine's CDP messages over a session of Playwright's, so no port is opened."""

    def __init__(self, page: Any) -> None:
        super().__init__()
        own = page.context.new_cdp_session(page)
        self.relay = _native.Relay(own.send("Target.getTargetInfo")["targetInfo"]["targetId"])
        own.detach()
        self._page, self._session = page, page.context.browser.new_browser_cdp_session()
        self._connected, self._waiting, self._lingering = True, False, False
        for event in _native.Relay.events():
            self._session.on(event, self._listener(event))

    @staticmethod
    def reaches(page: Any) -> bool:
        browser = getattr(getattr(page, "context", None), "browser", None)
        if type(page).__module__.startswith("playwright.async_api"):
            raise TypeError("this page is from playwright.async_api; give one from playwright.sync_api")
        return browser is not None and browser.browser_type.name == "chromium"

    def wait(self, work: "Future[T]") -> T:
        self._waiting = True
        try:
            return super().wait(work)
        finally:
            self._waiting = False

    @contextmanager
    def leaving_dialogs_open(self) -> Iterator[None]:
        """Playwright dismisses a dialog that nobody listens for, before the engine can answer it."""

        def ignore(_dialog: object) -> None:
            pass

        self._page.context.on("dialog", ignore)
        try:
            yield
        finally:
            self._page.context.remove_listener("dialog", ignore)

    def close(self) -> None:
        while self._connected and self._send_next(POLL_MS):
            pass
        super().close()
        self.relay.close()
        if self._connected:
            self._connected = False
            with suppress(Exception):
                self._session.detach()

    def _listener(self, event: str) -> Callable[[Any], None]:
        def heard(params: Any) -> None:
            self.relay.heard(event, json.dumps(params))
            if not self._waiting and not self._lingering:
                self._linger()

        return heard

    def _linger(self) -> None:
        """Serves from inside the script's own Playwright call, which may wait on a request that we hold."""
        self._lingering, active = True, time.monotonic()
        try:
            while self._connected and not self._waiting and time.monotonic() - active < QUIET_S:
                began = time.monotonic()
                # A long turn was suspended while the script did something else.
                if self._serve() or time.monotonic() - began > QUIET_S / 4:
                    active = time.monotonic()
        finally:
            self._lingering = False

    def _serve(self) -> bool:
        if not self._connected:
            return super()._serve()
        if self._send_next(0) or self._run_errand(0) or self._send_next(POLL_MS):
            return True
        if not self._send("Browser.getVersion", {})[0]:
            self._disconnect()
        return False

    def _send_next(self, wait_ms: int) -> bool:
        queued = self.relay.next(wait_ms)
        if queued:
            call, method, params = queued
            succeeded, answer = self._send(method, json.loads(params))
            # A browser that has gone must not pass for one that refused.
            if succeeded or self._send("Browser.getVersion", {})[0]:
                self.relay.answered(call, succeeded, answer)
            else:
                self._disconnect()
        return queued is not None

    def _send(self, method: str, params: dict[str, Any]) -> tuple[bool, str]:
        try:
            return True, json.dumps(self._session.send(method, params) or {})
        except Exception as error:
            return False, str(error)
        except BaseException:
            # Playwright does not survive an interrupt inside one of its calls.
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        self._connected = False
        self.relay.close()
