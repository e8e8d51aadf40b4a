"""A record for each file in a folder, with its SHA-256."""

from pathlib import Path

from ._configured import ConfiguredVerifier


class DocumentHashVerifier(ConfiguredVerifier):
    substrate = "fs"

    def __init__(self, root: Path | str, *, glob: str = "*") -> None:
        self._open({"kind": "document-hash", "root": root, "glob": glob})
