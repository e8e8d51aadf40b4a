"""Performs a computer-use agent's actions, in its maker's dialect, and records them."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from .. import _native

DIALECTS = ("anthropic", "openai", "playwright_mcp", "generic")


class UnsupportedAction(ValueError):
    """A program could not repeat this action exactly, so it was not performed."""

    def __init__(self, dialect: str, action: str, reason: str) -> None:
        super().__init__(dialect, action, reason)
        self.dialect, self.action, self.reason = dialect, action, reason

    def __str__(self) -> str:
        return f"the {self.dialect} action {self.action!r} is not supported: {self.reason}"


@dataclass(frozen=True)
class Op:
    """One step. Its kinds and fields are those of the `generic` dialect."""

    kind: str
    x: int | None = None
    y: int | None = None
    end_x: int | None = None
    end_y: int | None = None
    text: str | None = None
    key: str | None = None
    modifiers: tuple[str, ...] = ()
    dx: int = 0
    dy: int = 0
    seconds: float = 0.0
    target: str | None = None
    fill: bool = False
    note: str | None = None


@dataclass
class Observation:
    """The screen, the page as text, and notes on what the gate did or what was not done."""

    png: bytes
    text: str | None = None
    notes: list[str] = field(default_factory=list)

    def png_base64(self) -> str:
        return base64.b64encode(self.png).decode()


Translator = Callable[[Mapping[str, Any]], list[Op]]
_registered: dict[str, Translator] = {}


def dialects() -> tuple[str, ...]:
    return (*DIALECTS, *_registered)


def register_dialect(name: str, translator: Translator) -> None:
    """`translator` turns one action into steps, or raises `UnsupportedAction`. It performs nothing."""
    if name in DIALECTS:
        raise ValueError(f"the dialect {name} is built in, and cannot be replaced")
    if not name or not callable(translator):
        raise ValueError("a dialect needs a name and a function")
    _registered[name] = translator


def _known(dialect: str) -> str:
    if dialect not in dialects():
        raise ValueError(f"unknown dialect {dialect!r}; use one of {', '.join(dialects())}")
    return dialect


def _plain(value: Any) -> object:
    """The makers' SDKs give actions as pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    return dict(value) if isinstance(value, Mapping) else None


def translate(dialect: str, native: Mapping[str, Any]) -> list[Op]:
    if _known(dialect) in _registered:
        return list(_registered[dialect](native))
    ops = json.loads(_native.jit_translate(dialect, json.dumps(native, default=_plain)))
    return [Op(**op | {"modifiers": tuple(op["modifiers"])}) for op in ops]


class CaptureComputer:
    """Comes from `CompiledAgent.run` or `.recording`. `page` is None: the browser is not Playwright's."""

    page = None

    def __init__(self, session: "_native.JitCapture", *, dialect: str) -> None:
        self.session, self.dialect = session, _known(dialect)

    @property
    def pointer(self) -> tuple[int, int] | None:
        return self.session.pointer()

    def screenshot(self) -> bytes:
        return self.session.screenshot()

    def execute(self, native: Mapping[str, Any]) -> Observation:
        ops = [asdict(op) for op in translate(self.dialect, native)]
        return Observation(*self.session.perform(self.dialect, json.dumps(ops)))
