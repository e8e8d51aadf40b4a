"""A record for each document in a folder, with fields read from its content."""

from pathlib import Path
from typing import Literal

from ._configured import ConfiguredVerifier
from .adapter import RedactionPolicy


class DocumentArrivalVerifier(ConfiguredVerifier):
    substrate = "document"

    def __init__(
        self,
        root: Path | str,
        *,
        pattern: str = "*",
        format: Literal["json", "text"] = "json",
        field_paths: dict[str, str] | None = None,
        text_pattern: str | None = None,
        mtime_window_s: float | None = None,
        redaction: RedactionPolicy | None = None,
        poll_interval_s: float = 0.2,
    ) -> None:
        config = {
            "kind": "document",
            "root": root,
            "file_pattern": pattern,
            "document_format": format,
            "document_field_paths": field_paths,
            "document_text_pattern": text_pattern,
            "file_mtime_window_s": mtime_window_s,
            "poll_interval_s": poll_interval_s,
        }
        self._open(config, redaction=redaction)
