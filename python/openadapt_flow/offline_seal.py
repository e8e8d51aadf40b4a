"""Ed25519 seals on run reports and files, made and checked offline. See docs/seals.md."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from . import _native

LOCAL_SEAL_SCHEMA = "openadapt.local-seal/v1"
LOCAL_SEAL_ISSUER = "local"
SEAL_FILE = "seal.json"
ENV_HOME = "OPENADAPT_SEAL_HOME"
ENV_MODE = "OPENADAPT_LOCAL_SEAL"


class LocalSealError(RuntimeError):
    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}" if self.detail else self.code


class RegistryError(LocalSealError, ValueError):
    """The registry of trusted keys cannot be used."""


@dataclass(frozen=True)
class LocalSealV1:
    schema: str
    issuer: str
    algorithm: str
    key_id: str
    public_key: str
    subject_kind: str
    subject_sha256: str
    run_id: str
    outcome: str | None
    issued_at: str
    signature: str
    authorization_sha256: str | None = None
    scope_item: str | None = None

    def wire(self) -> dict[str, Any]:
        """The seal as its file holds it."""
        return {name: value for name, value in asdict(self).items() if value is not None or name == "outcome"}


@dataclass(frozen=True)
class SealPublicKey:
    key_id: str
    public_key: str
    status: Literal["active", "revoked"] = "active"
    revoked_at: str | None = None


@dataclass(frozen=True)
class LocalSealVerification:
    ok: bool
    key_id: str | None = None
    reason: str | None = None
    subject_file: str | None = None

    def __bool__(self) -> bool:
        return self.ok


_Registry = Sequence[SealPublicKey | Mapping[str, Any]]


def public_key_entry(home: Path | None = None) -> dict[str, str]:
    """This computer's key as an entry for a registry. The key is made on first use."""
    return dict(json.loads(_native.seal_keys(home))["keys"][0])


def seal_run(run_dir: Path, *, home: Path | None = None, enqueue: bool = True) -> LocalSealV1:
    """Writes `seal.json` for a run's report. There are no batches, so `enqueue` changes nothing."""
    return LocalSealV1(**json.loads(_native.seal_run(run_dir, home)))


def sign_file(
    path: Path,
    *,
    subject_kind: Literal["run-report", "record", "export", "file"] = "file",
    run_id: str | None = None,
    home: Path | None = None,
) -> LocalSealV1:
    """Returns a file's seal, and writes nothing."""
    return LocalSealV1(**json.loads(_native.sign_file(path, subject_kind, run_id, home)))


def load_registry(path: Path) -> list[SealPublicKey]:
    names = [member.name for member in fields(SealPublicKey)]
    keys = json.loads(_native.load_registry(path))["keys"]
    return [SealPublicKey(*(key.get(name) for name in names)) for key in keys]


def verify_local_seal(seal: Any, subject_sha256: str, registry: _Registry) -> LocalSealVerification:
    """Checks a seal, or its JSON object, against the SHA-256 of what it should cover."""
    if seal is None:
        return LocalSealVerification(False, reason="unsigned")
    text = json.dumps(seal.wire() if isinstance(seal, LocalSealV1) else seal, default=str)
    key_id, reason = _native.verify_seal(_json(registry), text, subject_sha256)
    return LocalSealVerification(reason is None, key_id, reason)


def verify_run(run_dir: Path, registry: _Registry, *, strict: bool = False) -> LocalSealVerification:
    """Checks a run folder's seal against its `report.json`. The check is always strict."""
    key_id, reason = _native.verify_sealed_run(_json(registry), run_dir)
    return LocalSealVerification(reason is None, key_id, reason, None if reason else "report.json")


def _json(registry: _Registry) -> str:
    return json.dumps([asdict(key) if isinstance(key, SealPublicKey) else dict(key) for key in registry])
