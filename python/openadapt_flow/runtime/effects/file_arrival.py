"""A record for each file in a folder."""

from pathlib import Path

from ._configured import ConfiguredVerifier


class FileArrivalVerifier(ConfiguredVerifier):
    substrate = "file"

    def __init__(
        self,
        root: Path | str,
        *,
        pattern: str = "*",
        min_size: int = 1,
        mtime_window_s: float | None = None,
        content_probe: str | None = None,
    ) -> None:
        config = {
            "kind": "file",
            "root": root,
            "file_pattern": pattern,
            "file_min_size": min_size,
            "file_mtime_window_s": mtime_window_s,
            "file_content_probe": content_probe,
        }
        self._open(config)
