"""All that an agent touches: the page as text, and inputs by ref."""

import json
from dataclasses import dataclass
from pathlib import Path

from .. import _native
from ..jit.request import GateRefused as GateRefused
from ..jit.request import OutOfScope as OutOfScope
from ..jit.request import TaskRequest as TaskRequest


class StaleRef(ValueError):
    """The ref names nothing on the page as it is now."""


class BudgetExceeded(RuntimeError):
    """The model's cost or its turns reached their cap."""


@dataclass(frozen=True)
class GateRequest:
    """A save that has passed the gate's own checks."""

    control: str
    identity: tuple[str, ...]
    url: str
    screenshot: Path | None


@dataclass(frozen=True)
class Control:
    ref: str
    kind: str
    name: str
    context: str


class Observation:
    """The page. After an input, `notes` says what the gate did, and after the save `png` is a picture."""

    def __init__(self, page: str, notes: list[str] | None = None, png: bytes | None = None) -> None:
        read = json.loads(page)
        self.url: str = read["url"]
        self.title: str = read["title"]
        self.text: str = read["text"]
        self.controls = {
            one["ref"]: Control(one["ref"], one["kind"], one["name"], one["context"])
            for one in read["controls"]
        }
        self.notes, self.png, self._page = notes or [], png, page

    def find(self, name: str, *, near: str | None = None) -> Control | None:
        """The one control of this name, with `near` in its row, line or heading."""
        return self.controls.get(_native.FirstRunHarness.find(self._page, name, near) or "")


class Harness:
    def __init__(self, native: _native.FirstRunHarness) -> None:
        self._native = native

    def observe(self) -> Observation:
        return Observation(self._native.observe())

    def screenshot(self, why: str = "requested") -> bytes:
        return self._native.screenshot()

    def click(self, ref: str) -> Observation:
        return Observation(*self._native.click(ref))

    def type_text(self, text: str, ref: str | None = None) -> Observation:
        """Replaces what the field holds. In a select `text` is an option."""
        return Observation(*self._native.type_text(text, ref))

    def press(self, key: str) -> Observation:
        return Observation(*self._native.press(key))
