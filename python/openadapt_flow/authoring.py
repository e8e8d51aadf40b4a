"""An agent shows a task call by call on a Playwright page. See docs/authoring.md."""

import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from . import _keywords, _native
from ._bridge import PageBridge, in_thread

NEEDS_HUMAN_ADMIT = "needs_human_admit"
COACH_ONLY = "COACH_ONLY"

Answer = dict[str, Any]


class AuthoringError(RuntimeError):
    """Its text holds nothing of the screen. `detail` may."""

    def __init__(self, message: str, *, code: str, detail: str | None = None) -> None:
        super().__init__(message)
        self.code, self.detail = code, detail


class CoachOnlyError(AuthoringError):
    def __init__(self, backend_kind: str) -> None:
        super().__init__(f"an agent can work a web page, but not {backend_kind}", code=COACH_ONLY)


class AuthoringSession:
    """Use it on the page's thread. `verify` names the app's store, as `record --verify` does."""

    def __init__(
        self,
        backend: Any,
        out_dir: Path | str,
        *,
        backend_kind: str,
        app_url: str | None = None,
        verify: str | None = None,
        **others: object,
    ) -> None:
        _keywords.check(
            "AuthoringSession",
            others,
            harmless="settle_interval_s settle_stable_frames settle_timeout_s backend_hints",
            refused={"system_of_record_reader": None},
        )
        if backend_kind.strip().lower() != "web":
            raise CoachOnlyError(backend_kind)
        if not PageBridge.reaches(getattr(backend, "page", None)):
            raise AuthoringError("authoring needs a Playwright page in Chromium", code="unknown_backend")
        self.backend, self.backend_kind = backend, "web"
        self.recording_dir: Path | None = None
        bridge = PageBridge(backend.page)
        url = app_url or backend.page.url
        try:
            start = partial(_native.AuthoringSession, bridge.relay, url, Path(out_dir).absolute(), verify)
            self._native = bridge.wait(in_thread(start))
        except BaseException:
            bridge.close()
            raise
        self._bridge: PageBridge | None = bridge

    def observe(self) -> Answer:
        return self._call("observe", opens=True)

    def start_record(self) -> None:
        self._call("start_record", opens=True)

    def click(self, x: int | None = None, y: int | None = None, *, node_id: str | None = None) -> None:
        if node_id is None and (x is None or y is None):
            raise AuthoringError("click takes a node_id, or both x and y", code="invalid_click")
        self._call("click", x=x, y=y, node_id=node_id)

    def type_text(self, text: str, param: str | None = None, *, node_id: str | None = None) -> None:
        """Replaces what the field holds."""
        self._call("type", text=text, param=param, node_id=node_id)

    def pause_for_input(
        self, *, param: str | None = None, secret: bool = False, node_id: str | None = None
    ) -> Answer:
        self._call("pause_for_input", param=param, secret=secret, node_id=node_id)
        return {"paused": True, "param": param, "secret": secret}

    def continue_input(self, *, operator_confirmed: bool = True) -> Answer:
        """The page tells whether a field was filled in, so `operator_confirmed` is not needed."""
        return self._call("continue_input")

    def stop_record(self) -> Path | None:
        self._call("stop_record")
        return self._kept()

    def halt(self) -> Path | None:
        self._call("halt")
        return self._kept()

    def compile(self, bundle_dir: Path | str | None = None, *, name: str = "authoring") -> Answer:
        """The draft runs only once it is admitted."""
        draft = self._call("compile", bundle=None if bundle_dir is None else str(bundle_dir), text=name)
        self._kept()
        return draft

    def admit(self, confirm: object = None, *, confirmation_channel: str = "python") -> Answer:
        """Call it only after a person's yes."""
        word = str("" if confirm is None else confirm).strip().lower()
        if confirm is not True and word not in ("", "ok", "yes"):
            raise AuthoringError("admit takes ok, yes, True or nothing", code="admit_refused")
        return self._call("admit", text=confirmation_channel) | {"status": "accepted"}

    def _kept(self) -> Path | None:
        recording = Path(self._native.folder(), "recording")
        self.recording_dir = recording if recording.is_absolute() and recording.exists() else None
        return self.recording_dir

    def _call(self, name: str, opens: bool = False, **arguments: object) -> Answer:
        if opens and self._bridge is None:
            self._bridge = PageBridge(self.backend.page)
            self._native.lend(self._bridge.relay)
        call = partial(self._native.call, name, json.dumps(arguments))
        with self._bridge.leaving_dialogs_open() if self._bridge else nullcontext():
            answer: Answer = json.loads(self._bridge.wait(in_thread(call)) if self._bridge else call())
        if self._bridge and not self._native.has_a_page():
            self._bridge.close()
            self._bridge = None
        if "refused" in answer:
            message, code, detail = answer["refused"]
            raise AuthoringError(message, code=code, detail=detail)
        return answer


open_session = AuthoringSession
