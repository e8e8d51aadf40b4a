"""A record for each message in a mail folder."""

from pathlib import Path

from ._configured import ConfiguredVerifier
from .adapter import RedactionPolicy


class MaildirDeliveryVerifier(ConfiguredVerifier):
    substrate = "email"

    def __init__(
        self,
        root: Path | str,
        *,
        pattern: str = "*.eml",
        mtime_window_s: float | None = None,
        content_probe: str | None = None,
        redaction: RedactionPolicy | None = None,
        poll_interval_s: float = 0.2,
    ) -> None:
        config = {
            "kind": "email",
            "root": root,
            "mail_pattern": pattern,
            "file_mtime_window_s": mtime_window_s,
            "file_content_probe": content_probe,
            "poll_interval_s": poll_interval_s,
        }
        self._open(config, redaction=redaction)
