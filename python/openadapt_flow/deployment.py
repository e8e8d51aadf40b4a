"""A deploy file, and the verifier that its record source describes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from . import _native
from .runtime import effects
from .runtime.effects._configured import ConfiguredVerifier
from .runtime.effects.auth import AuthRef
from .runtime.effects.effect import ValueExpr
from .verification import VerificationTier

__all__ = [
    "ActuationConfig",
    "BackendConfig",
    "DeploymentConfig",
    "EffectsConfig",
    "PolicySection",
    "RuntimeSection",
    "build_effect_verifier",
    "load_deployment",
]

_CLASSES: dict[str, type[ConfiguredVerifier]] = {
    "sql": effects.SqlRecordVerifier,
    "rest": effects.RestRecordVerifier,
    "fhir": effects.FhirEffectVerifier,
    "graphql": effects.GraphQLRecordVerifier,
    "file": effects.FileArrivalVerifier,
    "document": effects.DocumentArrivalVerifier,
    "document-hash": effects.DocumentHashVerifier,
    "email": effects.MaildirDeliveryVerifier,
}


class EffectsConfig(BaseModel):
    """`effects:` in a deploy file, or `verifier:` in a verify.yaml. docs/record-sources.md has each key."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    kind: str = "none"
    timeout_s: float = 5.0
    poll_interval_s: float = 0.2
    settle_s: float | None = None
    records_drop_fields: list[str] = []
    evidence_redact_fields: list[str] = []
    evidence_keep_fields: list[str] | None = None
    verify_tls: bool = True
    ca_file: str | None = None

    sqlite_database: str | None = None
    sql_driver: str | None = None
    sql_connect_args: dict[str, Any] = Field(default={}, repr=False)
    sql_password_env: str | None = None
    sql_query: str | None = None
    sql_query_params: dict[str, ValueExpr] = {}

    base_url: str | None = None
    auth: AuthRef | None = None
    records_path: str = "/api/db"
    records_key: str | None = "records"
    records_next_path: str | None = None
    records_total_path: str | None = None
    absent_status: int | None = None
    path_params: dict[str, ValueExpr] = {}

    resource_type: str = "Observation"
    search_params: dict[str, str] = {}
    search_param_exprs: dict[str, ValueExpr] = {}
    field_paths: dict[str, str] | None = None
    access_token: str | None = Field(default=None, repr=False)
    access_token_env: str | None = None
    smart_backend: dict[str, Any] | None = None

    graphql_query: str | None = None
    graphql_variables: dict[str, ValueExpr] = {}
    graphql_records_path: str = "data"
    graphql_freshness_field: str | None = None
    graphql_freshness_window_s: float | None = None

    root: str | None = None
    glob: str = "*"
    file_pattern: str = "*"
    file_min_size: int = 1
    file_mtime_window_s: float | None = None
    file_content_probe: str | None = None
    mail_pattern: str = "*.eml"
    document_format: str = "json"
    document_field_paths: dict[str, str] = {}
    document_text_pattern: str | None = None
    export: dict[str, Any] = {}

    surfaces: dict[str, "EffectsConfig"] = {}
    ui_readback: dict[str, Any] | None = None

    options: dict[str, Any] = {}
    option_params: dict[str, ValueExpr] = {}
    secret_env: dict[str, str] = {}


class _Section(BaseModel):
    """Keeps the keys that it does not name, since the reference's files carry many."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, keys: Any) -> Any:
        return (
            {key: value for key, value in keys.items() if value is not None}
            if isinstance(keys, dict)
            else keys
        )


class BackendConfig(_Section):
    kind: str = "web"
    url: str | None = None
    headed: bool = False
    browser_cdp_endpoint: str | None = None
    browser_page_url: str | None = None


class ActuationConfig(_Section):
    api: bool = False
    base_url: str = ""
    timeout_s: float = 5.0


class RuntimeSection(_Section):
    profile: Literal["demo", "standard", "regulated"] | None = None
    approval_mode: Literal["each_item", "problems_only", "not_gated"] | None = None
    ledger: str | None = None
    ocr_models: str | None = None
    durable: bool = False
    require_settled: bool = False
    allow_model_grounding: bool = False


class PolicySection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    policy: str | None = None


class DeploymentConfig(_Section):
    """Where a bundle runs, and under which rules. docs/formats.md has each key."""

    name: str = "deployment"
    bundle_digest: str | None = None
    unresolved: list[str] = []
    backend: BackendConfig = Field(default_factory=BackendConfig)
    actuation: ActuationConfig = Field(default_factory=ActuationConfig)
    effects: EffectsConfig = Field(default_factory=EffectsConfig)
    runtime: RuntimeSection = Field(default_factory=RuntimeSection)
    policy: PolicySection = Field(default_factory=PolicySection)
    # Where `load_deployment` read it.
    _file: Path | None = PrivateAttr(default=None)

    def __eq__(self, other: object) -> bool:
        """Where it was read is no part of what it says."""
        return isinstance(other, DeploymentConfig) and dict(self) == dict(other)


def load_deployment(source: str | Path, *, allow_unresolved: bool = False) -> DeploymentConfig:
    """Reads a deploy file. One that a run would refuse is a `ValueError`, unless it may be a draft."""
    if not Path(source).is_file():
        raise FileNotFoundError(f"there is no deploy file {source}")
    deployment = DeploymentConfig.model_validate_json(_native.read_deployment(source, not allow_unresolved))
    deployment._file = Path(source).absolute()
    return deployment


def build_effect_verifier(cfg: EffectsConfig, params: Mapping[str, object] | None = None) -> Any:
    """The verifier for one run's `params`, or `None` for the kind `none`. A bad config is a `ValueError`."""
    kind = cfg.kind.strip().lower()
    if kind in ("", "none"):
        return None
    if factory := effects.resolve_verifier_factory(kind):
        return factory(cfg, params)
    config = cfg.model_dump(mode="json", exclude_defaults=True)
    # The source reads these only later, and a run should not begin without them.
    for exprs in (cfg.sql_query_params, cfg.path_params, cfg.search_param_exprs, cfg.graphql_variables):
        for expr in exprs.values():
            expr.resolved(params or {})
    verifier = object.__new__(_CLASSES.get(kind, ConfiguredVerifier))
    verifier._open(config, params=params)
    verifier.substrate, tier = verifier._reader.describe()
    verifier.verification_tier, verifier.independent_system_of_record = VerificationTier(tier), tier == 1
    return verifier
