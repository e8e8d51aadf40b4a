"""A document as lines of text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .. import _native

__all__ = ["IntakeDocument", "read_document"]

_PICTURES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"}


@dataclass
class IntakeDocument:
    """`kind` is `pdf`, `image`, `email` or `text`."""

    source: str
    kind: str
    lines: list[str] = field(default_factory=list)
    _read: _native.Document | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def _laid_out(self) -> _native.Document:
        """With its layout, unless the lines are the caller's own."""
        if self._read is not None and self._read.describe()[2] == self.lines:
            return self._read
        return _native.Document.of_text(self.text)


def read_document(path: Path | str, *, ocr: Callable[[bytes], list[str]] | None = None) -> IntakeDocument:
    """`ocr` reads a picture file in place of our own OCR, and its lines are taken as certain."""
    if ocr is not None and Path(path).suffix.lower() in _PICTURES:
        lines = [line.strip() for line in ocr(Path(path).read_bytes())]
        return IntakeDocument(str(path), "image", [line for line in lines if line])
    read = _native.Document.read(path)
    kind, _, lines = read.describe()
    document = IntakeDocument(str(path), kind, lines)
    document._read = read
    return document
