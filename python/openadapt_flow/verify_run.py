"""Check a write that your own code makes: `capture_baseline` before it, and `verify_run` after it.

Every decision is made in Rust. Calls release the GIL while they read or wait, and honour Ctrl-C.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from .deployment import EffectsConfig
    from .provenance import Extractor
    from .runtime.effects import Effect

__all__ = [
    "BASELINE_SCHEMA",
    "EFFECT_EVIDENCE_SCHEMA",
    "EFFECT_RECEIPT_SCHEMA",
    "EFFECT_SEAL_ISSUER",
    "EFFECT_SEAL_SIGNATURE_SCHEMA",
    "VERIFY_CONFIG_SCHEMA",
    "VerifyConfig",
    "VerifyResult",
    "VerifyRunError",
    "capture_baseline",
    "check_effect_receipt",
    "check_effect_receipt_file",
    "effect_signing_payload",
    "evidence_problem",
    "load_verify_config",
    "parse_verify_config",
    "receipt_problem",
    "receipt_sha256",
    "salt_commitment",
    "salted_digest",
    "sha256_tagged",
    "verify_run",
    "write_result",
]

BASELINE_SCHEMA = "openadapt.effect-baseline/v1"
EFFECT_EVIDENCE_SCHEMA = "openadapt.effect-evidence/v1"
EFFECT_RECEIPT_SCHEMA = "openadapt.effect-receipt/v1"
EFFECT_SEAL_ISSUER = "openadapt-cloud:unattested-verifier"
EFFECT_SEAL_SIGNATURE_SCHEMA = "openadapt.effect-seal-signature/v1"
VERIFY_CONFIG_SCHEMA = "openadapt.verify/v1"


class VerifyRunError(ValueError):
    """The config, a parameter or a file is wrong. It says nothing about whether a write landed."""


class VerifyConfig:
    """A checked verify.yaml, from `load_verify_config` or `parse_verify_config`. It cannot be changed."""

    schema_version: str
    frame: dict[str, Any] | None
    minimum_effect_strength: str
    max_execution_window_s: int
    qualification_id: str
    environment_id: str
    settle_s: float | None
    _native: _native.VerifyConfig

    def __init__(self, native: Any) -> None:
        vars(self).update(json.loads(native.settings()), _native=native)

    # These two import pydantic only when they are used.

    @property
    def verifier(self) -> EffectsConfig:
        """A copy, with each `${NAME}` as written and with secrets withheld."""
        from .deployment import EffectsConfig

        return EffectsConfig.model_validate(vars(self)["verifier"])

    @property
    def effects(self) -> list[Effect]:
        """Copies, with `record:` expanded."""
        from .runtime.effects import Effect

        return [Effect.model_validate(effect) for effect in vars(self)["effects"]]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name}: pass the changed settings to parse_verify_config")


class VerifyResult(dict[str, Any]):
    """`schema_version`, `receipt` and `evidence`, which hold no record values.

    The attributes are for a person at this machine, and are never written to the receipt.
    """

    write_is_right: bool | None = None
    """Whether the intended write is there and right, whatever else changed. None if the reads cannot tell."""
    reason: str = ""
    """Why it has this outcome. It may quote record values."""


def load_verify_config(path: str | Path) -> VerifyConfig:
    return VerifyConfig(_native.VerifyConfig.load(path))


def parse_verify_config(data: Any, *, source: str = "verify config") -> VerifyConfig:
    try:
        return VerifyConfig(_native.VerifyConfig.parse(_json(data)))
    except VerifyRunError as error:
        raise VerifyRunError(f"{source}: {error}") from None


def capture_baseline(cfg: VerifyConfig, params: Mapping[str, object], out: str | Path) -> dict[str, Any]:
    """Reads the store into `out`.

    If it is down or missing, `state` has `reachable` False and the cause in `detail`: do not write then.
    """
    baseline: dict[str, Any] = json.loads(cfg._native.capture_baseline(_params(params), out))
    return baseline


def verify_run(
    cfg: VerifyConfig,
    *,
    params: Mapping[str, object],
    run_record: Mapping[str, Any],
    authorization_ref: str,
    baseline_path: str | Path | None = None,
    private_dir: str | Path | None = None,
    approver: Mapping[str, Any] | None = None,
    remediates: str | None = None,
    correlation_id: str | None = None,
    write_attempted: bool = False,
    coverage: object | None = None,
    provenance: object | None = None,
    documents: Mapping[str, Any] | None = None,
    second_extractor: Extractor | None = None,
) -> VerifyResult:
    """Reads the store until it confirms the write or the effects' time is up.

    `write_attempted` changes nothing: an empty read never proves that no write is on its way.
    """
    sources = None
    if provenance is not None:
        from .provenance import _sources

        try:
            sources = _sources(provenance, documents or {}, second_extractor)
        except ValueError as error:
            raise VerifyRunError(str(error)) from None
    elif documents or second_extractor is not None:
        raise VerifyRunError("documents and second_extractor need the provenance that cites them")
    if coverage is not None:
        raise VerifyRunError("coverage comes from `qualify`, which this release lacks; leave it out")
    path = private_dir if baseline_path is None else baseline_path
    if path is None:
        raise VerifyRunError("give baseline_path, or else a private_dir in which to keep the run's salt")
    attestation = {
        "run_record": run_record,
        "authorization_ref": authorization_ref or "",
        "approver": approver,
        "remediates": remediates,
        "correlation_id": correlation_id,
        "typed_params": params,
    }
    receipt, write_is_right, reason = cfg._native.verdict(
        _params(params), _json(attestation), path, baseline_path is not None, sources
    )
    result = VerifyResult(json.loads(receipt))
    result.write_is_right, result.reason = write_is_right, reason
    return result


def write_result(result: Mapping[str, Any], out_dir: str | Path) -> Path:
    """Writes `effect-receipt.json`, and its seal unless OPENADAPT_LOCAL_SEAL is off."""
    if unsealed := _native.write_receipt(_json(result), out_dir):
        warnings.warn(unsealed, RuntimeWarning, stacklevel=2)
    return Path(out_dir) / "effect-receipt.json"


def check_effect_receipt(
    document: Mapping[str, Any],
    registry: Sequence[Mapping[str, Any]],
    *,
    accept_outcomes: Sequence[str] = (),
) -> dict[str, Any]:
    """Checks the signature inside a receipt. For a local seal, use `check_effect_receipt_file`."""
    check: dict[str, Any] = json.loads(
        _native.check_receipt(_json(document), _json(registry), list(accept_outcomes))
    )
    return check


def check_effect_receipt_file(
    path: str | Path, keys: str | Path, *, accept_outcomes: Sequence[str] = ()
) -> dict[str, Any]:
    """What `verify-run --check PATH --keys KEYS` prints."""
    check: dict[str, Any] = json.loads(_native.check_receipt_file(path, keys, list(accept_outcomes)))
    return check


def receipt_problem(receipt: Mapping[str, Any]) -> str | None:
    """None for a well-formed receipt whose outcome follows from its findings."""
    reason = check_effect_receipt({"receipt": {**receipt, "seal_signature": None}}, [])["reason"]
    return {"no_effect_receipt": "schema_version", "malformed": "malformed"}.get(reason)


def evidence_problem(evidence: Mapping[str, Any], receipt: Mapping[str, Any]) -> str | None:
    return _native.evidence_problem(_json(evidence), _json(receipt))


# The digests take any JSON value, and Python's integers are wider than Rust's, so they stay here.


def sha256_tagged(value: Any) -> str:
    return f"sha256:{hashlib.sha256(_canonical(value)).hexdigest()}"


def salted_digest(salt: bytes, label: str, value: Any) -> str:
    return f"hmac-sha256:{hmac.digest(salt, _labelled(label, value), 'sha256').hex()}"


def salt_commitment(salt: bytes) -> str:
    return f"sha256:{hashlib.sha256(salt).hexdigest()}"


def receipt_sha256(receipt: Mapping[str, Any]) -> str:
    return sha256_tagged(_without(receipt, "seal_signature")).removeprefix("sha256:")


def effect_signing_payload(signature: Mapping[str, Any]) -> bytes:
    return _labelled(EFFECT_SEAL_SIGNATURE_SCHEMA, _without(signature, "signature"))


def _labelled(label: str, value: Any) -> bytes:
    return f"{label}\0".encode() + _canonical(value)


def _without(document: Mapping[str, Any], left_out: str) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key != left_out}


def _canonical(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def _params(params: Mapping[str, object]) -> str:
    if not isinstance(params, Mapping):
        raise VerifyRunError("params must be a mapping of names to values")
    for name, value in params.items():
        if isinstance(value, Mapping | list | tuple):
            raise VerifyRunError(f"the parameter `{name}` must be text, a number, True or False")
    # None is no value, so a check that needs it says that it is missing.
    given = {name: value for name, value in params.items() if value is not None}
    # A form would be given 20, not 20.0.
    return _json({k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in given.items()})


def _json(value: Any) -> str:
    def plain(other: object) -> object:
        if isinstance(other, Mapping):
            return dict(other)
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        raise TypeError(f"a {type(other).__name__} is not JSON; pass it as text")

    try:
        return json.dumps(value, allow_nan=False, default=plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise VerifyRunError(str(error)) from None
