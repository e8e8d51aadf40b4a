"""Records a task that a script shows. Each call makes its input, and becomes one step."""

import queue
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from . import _cells, _keywords, _native
from ._bridge import PageBridge, in_thread, settle
from ._hosts import Host, home_source

T = TypeVar("T")
Reader = Callable[[], Iterable[Mapping[str, object]]]


class Recorder:
    """`system_of_record_reader` lists the store's records, for `compile_recording(mine_effects=True)`.

    With `encryption_key` the recording is sealed, and none of it reaches the disk unencrypted.
    """

    def __init__(
        self,
        backend: Any,
        out_dir: Path | str,
        *,
        app_url: str | None = None,
        system_of_record_reader: Reader | None = None,
        settle_interval_s: float = 0.1,
        settle_stable_frames: int = 2,
        settle_timeout_s: float = 3.0,
        encryption_key: str | None = None,
        **others: object,
    ) -> None:
        _keywords.check(
            "Recorder",
            others,
            harmless="network_capture surface_id surface_kind page_backend_factory capture_hover",
            refused={"finalize_on_finish": True},
        )
        self._backend, self._out, self.event_count = backend, Path(out_dir), 0
        self._recorder: Any
        if PageBridge.reaches(getattr(backend, "page", None)):
            pause_s = min(settle_interval_s * (settle_stable_frames - 1), settle_timeout_s)
            self._recorder = _PageRecorder(
                backend, self._out, app_url, system_of_record_reader, pause_s, encryption_key
            )
        else:
            settling = (settle_interval_s, settle_stable_frames, settle_timeout_s)
            start = partial(
                _native.BackendRecorder, backend, out_dir, app_url, system_of_record_reader, *settling
            )
            self._recorder = _native.with_key(encryption_key, start)

    def click(self, x: int, y: int) -> None:
        self._record(self._recorder.click, x, y, False)

    def double_click(self, x: int, y: int) -> None:
        self._record(self._recorder.click, x, y, True)

    def right_click(self, x: int, y: int) -> None:
        self._record(self._on_a_page("a right click").point, "right_click", x, y)

    def drag(self, x: int, y: int, end_x: int, end_y: int) -> None:
        """A run drops it on the place with the same name, so the end point needs one."""
        self._record(self._on_a_page("a drag").point, "drag", x, y, end_x, end_y)

    def type_text(self, text: str, param: str | None = None) -> None:
        """Types where the focus is. With `param`, a run types that parameter's value instead."""
        self._record(self._recorder.type_text, text, param)

    def press(self, key: str) -> None:
        self._record(self._recorder.press, key)

    def hotkey(self, modifiers: Iterable[str], key: str) -> None:
        self.press("+".join([*modifiers, key]))

    def scroll(self, dx: int, dy: int) -> None:
        self._record(self._recorder.scroll, dx, dy)

    def expect_dialog(self, response: Literal["accept", "dismiss"] = "accept") -> None:
        """Answers the next dialog that the page raises. A run gives it the same answer."""
        if response not in ("accept", "dismiss"):
            raise ValueError(f"a dialog's response is accept or dismiss, not {response!r}")
        self._on_a_page("a dialog")
        self._backend.page.once("dialog", lambda dialog: getattr(dialog, response)())

    def finish(self) -> Path:
        """Writes the recording, and leaves the page open."""
        self._recorder.finish()
        return self._out

    def _on_a_page(self, what: str) -> "_PageRecorder":
        if not isinstance(self._recorder, _PageRecorder):
            raise NotImplementedError(f"{what} can be recorded only on a Playwright page in Chromium")
        return self._recorder

    def _record(self, call: Callable[..., object], *arguments: object) -> None:
        call(*arguments)
        self.event_count += 1


class _Records(Host):
    substrate = "python"

    def __init__(self, read: Reader) -> None:
        self.read = read

    def records(self, params: dict[str, str]) -> str:
        return _cells.dumps(list(self.read()))


class _PageRecorder:
    """The backend makes the inputs, and the engine hears them in the page as it would a person's."""

    def __init__(
        self, backend: Any, out: Path, url: str | None, reader: Reader | None, pause_s: float, key: str | None
    ) -> None:
        self._backend, self._pause_s, self._bridge = backend, pause_s, PageBridge(backend.page)
        self._jobs = queue.SimpleQueue[Callable[[], None]]()
        source = reader and home_source(_Records(reader), self._bridge)
        start = partial(_native.ScriptRecorder, self._bridge.relay, url or backend.page.url, out, source)
        try:
            self._native = self._bridge.wait(in_thread(lambda: _native.with_key(key, start)))
        except BaseException:
            self._bridge.close()
            raise
        self._listening = True
        backend.page.on("close", self._stop_listening)
        self._listener = in_thread(self._listen)

    def click(self, x: int, y: int, double: bool) -> None:
        click = partial(self._backend.click, x, y, **({"double": True} if double else {}))
        self._call(click, "double_click" if double else "click")

    def point(self, gesture: str, *place: int) -> None:
        self._call(partial(getattr(self._backend, gesture), *place), "click")

    def type_text(self, text: str, param: str | None) -> None:
        self._call(lambda: self._backend.type_text(text), "type", text, param)

    def press(self, key: str) -> None:
        self._call(lambda: self._backend.press(key), "key", key)

    def scroll(self, dx: int, dy: int) -> None:
        self._call(lambda: self._backend.scroll(dx, dy), "scroll")

    def finish(self) -> None:
        try:
            for warning in self._in_engine(self._native.finish):
                warnings.warn(warning, stacklevel=3)
        finally:
            self._stop_listening()
            with suppress(KeyError):
                self._backend.page.remove_listener("close", self._stop_listening)
            self._bridge.close()

    def _call(self, act: Callable[[], None], action: str, text: str = "", param: str | None = None) -> None:
        self._in_engine(lambda: self._native.begin(action, text, param))
        act()
        # The script will measure the page next, so a scroll or a timer gets a moment.
        self._bridge.wait(in_thread(lambda: time.sleep(max(self._pause_s, 0))))
        self._in_engine(self._native.end)

    def _in_engine(self, work: Callable[[], T]) -> T:
        if not self._listening:
            return self._bridge.wait(in_thread(work))
        done = Future[T]()
        self._jobs.put(lambda: settle(done, work))
        return self._bridge.wait(done)

    def _stop_listening(self, *_: object) -> None:
        self._listening = False

    def _listen(self) -> None:
        is_open = True
        while self._listening or not self._jobs.empty():
            try:
                self._jobs.get(timeout=0 if is_open else 0.05)()
            except queue.Empty:
                is_open = self._native.listen()
