"""An effect, a read of the store, and a verdict. These hold data; the Rust code gives it meaning."""

from collections.abc import Mapping
from datetime import datetime, timezone
from enum import Enum
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from ... import _cells, _native
from ...verification import VerificationTier


class EffectKind(str, Enum):
    RECORD_WRITTEN = "record_written"
    FIELD_EQUALS = "field_equals"
    EXACT_NEW_SET = "exact_new_set"


class Verdict(str, Enum):
    CONFIRMED = "confirmed"
    REFUTED = "refuted"
    INDETERMINATE = "indeterminate"


class _Claim(BaseModel):
    """A misspelt key would weaken a check without a word, so it is an error."""

    model_config = ConfigDict(extra="forbid")
    _written_only_when_set: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _without_unset(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        optional = self._written_only_when_set
        return {key: value for key, value in handler(self).items() if value or key not in optional}


class ValueExpr(_Claim):
    """A literal, or a parameter of the run. A bare string is a literal."""

    literal: str | None = None
    param: str | None = None
    map: dict[str, str] | None = None
    form: str | None = None
    page: dict[str, Any] | None = None
    lookup: dict[str, Any] | None = None
    date: dict[str, str] | None = None
    parts: list["ValueExpr"] = Field(default_factory=list)
    members: dict[str, "ValueExpr"] = Field(default_factory=dict)
    _written_only_when_set = ("map", "form", "page", "lookup", "date", "parts", "members")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"literal": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_source(self) -> "ValueExpr":
        _native.check_value(self.model_dump_json())
        return self

    def resolve(self, params: Mapping[str, object]) -> str | None:
        """The text, or `None` if its parameter was not given."""
        texts = _cells.texts(params)
        if self._params() - texts.keys():
            return None
        return _native.resolve_value(self.model_dump_json(), texts)

    def resolved(self, params: Mapping[str, object]) -> "ValueExpr":
        text = _native.resolve_value(self.model_dump_json(), _cells.texts(params))
        return ValueExpr(literal=text, form=self.form if self.form == "decimal" else None)

    def _params(self) -> set[str]:
        inner = {name for expr in (*self.parts, *self.members.values()) for name in expr._params()}
        return inner if self.param is None else inner | {self.param}

    def __str__(self) -> str:
        if self.parts:
            return "".join(map(str, self.parts))
        return f"{{{self.param or '...'}}}" if self.literal is None else self.literal

    def __eq__(self, other: object) -> bool:
        return self.literal == other if isinstance(other, str) else super().__eq__(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Effect(_Claim):
    """One claim about the store after a write."""

    kind: EffectKind
    match: dict[str, ValueExpr] = Field(default_factory=dict)
    field: str | None = None
    value: ValueExpr | None = None
    expected_count: int = 1
    new_records: list[dict[str, ValueExpr]] = Field(default_factory=list)
    identity_field: str = "id"
    idempotency_key: ValueExpr | None = None
    key_field: str = "key"
    count_new_only: bool = False
    forbid_collateral_loss: bool = True
    forbid_collateral_change: bool = False
    risk: str = "reversible"
    probe: str | None = None
    timeout_s: float = 5.0
    needs_operator_confirmation: bool = False
    readback: dict[str, Any] | None = None
    table: str = ""
    keyed_by: list[str] = Field(default_factory=list)
    may_change: list[str] = Field(default_factory=list)
    _written_only_when_set = ("forbid_collateral_change", "table", "keyed_by", "may_change")

    @model_validator(mode="after")
    def _has_its_kinds_shape(self) -> "Effect":
        _native.check_effect(self._json())
        return self

    def _json(self) -> str:
        # An edit in place may have left a bare string where a `ValueExpr` was.
        return self.model_dump_json(serialize_as_any=True, warnings=False)

    @property
    def requires_baseline(self) -> bool:
        return self.count_new_only or self.forbid_collateral_change or self.kind == EffectKind.EXACT_NEW_SET

    def resolve(
        self, params: Mapping[str, object], *, opaque_param_sha256: Mapping[str, str] | None = None
    ) -> "Effect":
        """A copy with a literal for each parameter. One that was not given is a `ValueError`."""
        if opaque_param_sha256:
            raise NotImplementedError("a check cannot be made from a parameter's digest; give its value")
        return Effect.model_validate_json(_native.resolve_effect(self._json(), _cells.texts(params)))

    def referenced_params(self) -> set[str]:
        listed = (expr for record in (self.match, *self.new_records) for expr in record.values())
        exprs = (self.value, self.idempotency_key, *listed)
        return {name for expr in exprs if isinstance(expr, ValueExpr) for name in expr._params()}

    def contract_hash(self) -> str:
        return _native.effect_contract_hash(self._json())

    def resolved_contract_hash(self, params: Mapping[str, object]) -> str:
        return self.resolve(params).contract_hash()


class EffectState(BaseModel):
    """One read of the store. When it is not `reachable`, `detail["error"]` says why."""

    substrate: str
    reachable: bool
    records: list[dict[str, Any]] = Field(default_factory=list)
    captured_at: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat())
    detail: dict[str, Any] = Field(default_factory=dict)


class EffectVerdict(BaseModel):
    """What the store says of one effect. It may hold record values."""

    verdict: Verdict
    kind: EffectKind
    substrate: str = ""
    reason: str = ""
    observed_count: int | None = None
    expected_count: int | None = None
    observed_value: str | None = None
    expected_value: str | None = None
    matched_records: list[dict[str, Any]] = Field(default_factory=list)
    unavailable: bool = False
    stale: bool = False
    deferred_check: str | None = None
    assurance: Literal["independent_readback", "screen_readback", "unchecked"] | None = None

    @property
    def confirmed(self) -> bool:
        return self.verdict == Verdict.CONFIRMED

    @property
    def should_halt(self) -> bool:
        return not self.confirmed

    @property
    def observed_effect(self) -> Literal["present", "absent", "conflicting", "unknown"]:
        if self.confirmed:
            return "present"
        if self.verdict != Verdict.REFUTED or self.observed_count is None:
            return "unknown"
        return "conflicting" if self.observed_count else "absent"


@runtime_checkable
class EffectVerifier(Protocol):
    substrate: str
    verification_tier: VerificationTier

    def capture_pre_state(self, context: Any = None) -> EffectState: ...

    def verify(self, expected: Effect, before: EffectState, context: Any = None) -> EffectVerdict: ...


def record_matches(record: dict[str, Any], selector: dict[str, str]) -> bool:
    """Whether the record has each field of `selector`, compared by the type of the stored value."""
    return _native.record_matches(_cells.dumps(record), _cells.texts(selector))
