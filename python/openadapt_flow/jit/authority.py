"""Who may admit a program: registered keys, and agents under a signed policy."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from .. import _native
from .lifecycle import AdmissionError

KEY_PASSPHRASE_ENV = "OPENADAPT_JIT_KEY_PASSPHRASE"


class AuthorityError(AdmissionError):
    """A key or a policy does not give the right that is claimed."""


class AdmissionPolicy(BaseModel):
    """Its fields are in docs/compile-agent.md. They are checked when it is signed, and when it is used."""

    model_config = ConfigDict(extra="allow", frozen=True)


class SignedAdmissionPolicy(BaseModel):
    policy: AdmissionPolicy
    signer_public_key: str
    signature: str

    @classmethod
    def load(cls, path: Path | str) -> "SignedAdmissionPolicy":
        try:
            return cls.model_validate_json(Path(path).read_text("utf-8-sig"))
        except ValueError as why:
            raise AuthorityError(f"{path} is no signed admission policy: {why}") from None

    def save(self, path: Path | str) -> Path:
        _native.write_private(path, self.model_dump_json(indent=2) + "\n")
        return Path(path)


@dataclass(frozen=True)
class Principal:
    """From `principal_from_key`. Its registration and its policy are checked again when it admits."""

    principal_id: str
    kind: str
    public_key: str
    policy: SignedAdmissionPolicy | None
    _key: _native.AdmitterKey = field(repr=False, compare=False)


def _passphrase(env: Mapping[str, str] | None) -> str | None:
    return None if env is None else env.get(KEY_PASSPHRASE_ENV, "")


def generate_encrypted_key(path: Path | str, *, env: Mapping[str, str] | None = None) -> str:
    """Returns the public key in hex. It never replaces a file."""
    return _native.AdmitterKey(Path(path), _passphrase(env), True).public_key()


def load_encrypted_key(path: Path | str, *, env: Mapping[str, str] | None = None) -> _native.AdmitterKey:
    return _native.AdmitterKey(Path(path), _passphrase(env), False)


def public_hex(key: _native.AdmitterKey) -> str:
    return key.public_key()


def register_principal(key_dir: Path | str, *, role: str, principal_id: str, public_key_hex: str) -> None:
    _native.register_principal(Path(key_dir), role, principal_id, public_key_hex)


def sign_policy(
    policy: AdmissionPolicy | Mapping[str, Any], key: _native.AdmitterKey
) -> SignedAdmissionPolicy:
    return SignedAdmissionPolicy.model_validate_json(key.sign_policy(json.dumps(dict(policy))))


def principal_from_key(
    key: _native.AdmitterKey, key_dir: Path | str, *, policy: SignedAdmissionPolicy | None = None
) -> Principal:
    kind, name = key.holder(Path(key_dir))
    return Principal(name, kind, key.public_key(), policy, key)
