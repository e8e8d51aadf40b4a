"""For verifiers written in Python: a base class, and the registry that gives one a `kind`."""

from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any

from pydantic import BaseModel, Field

from ... import _cells, _native
from ..._hosts import Host, Unreadable
from ...verification import VerificationTier
from .effect import Effect, EffectState, EffectVerdict

ENTRY_POINT_GROUP = "openadapt_flow.effect_verifiers"
# Takes the `EffectsConfig` and the run's parameters, and returns a verifier.
VerifierFactory = Callable[[Any, Mapping[str, object] | None], Any]

_BUILT_IN = {
    *("", "none", "sql", "rest", "fhir", "graphql", "file", "document", "email", "export", "surfaces"),
    *("document-hash", "document_hash", "doc-hash", "ui_readback", "ui-readback", "onscreen"),
}
_factories: dict[str, VerifierFactory] = {}


class ConnectionProbe(BaseModel):
    ok: bool
    substrate: str = ""
    reason: str = ""
    detail: dict[str, Any] = Field(default_factory=dict)


class RedactionPolicy(BaseModel):
    """The fields to mask in a verdict. With `keep_fields`, all others are masked."""

    redact_fields: list[str] = Field(default_factory=list)
    keep_fields: list[str] | None = None


class VerifierAdapterBase:
    """Implement `capture_pre_state` as one fresh, whole read, and the rest follows."""

    substrate: str = ""
    verification_tier: VerificationTier = VerificationTier.INDEPENDENT_SYSTEM
    independent_system_of_record: bool = True

    def capture_pre_state(self, context: Any = None) -> EffectState:
        raise NotImplementedError

    def capture_post_state(self, context: Any = None) -> EffectState:
        return self.capture_pre_state(context)

    def test_connection(self, context: Any = None) -> ConnectionProbe:
        """Reads once, and never raises."""
        try:
            state = self.capture_pre_state(context)
        except Exception as error:
            return ConnectionProbe(ok=False, substrate=self.substrate, reason=type(error).__name__)
        reason = "the store was read" if state.reachable else str(state.detail.get("error", "unreachable"))
        return ConnectionProbe(ok=state.reachable, substrate=self.substrate, reason=reason)

    def verify(self, expected: Effect, before: EffectState, context: Any = None) -> EffectVerdict:
        """Reads until the store confirms `expected`, or its `timeout_s` is up."""
        host = _Reads(self.substrate, lambda: self.capture_post_state(context))
        return _verdict(_native.EffectReader('{"kind": "python"}', {}, {}, None, host), expected, before)


class _Reads(Host):
    def __init__(self, substrate: str, read: Callable[[], EffectState]) -> None:
        self.substrate, self.read = substrate, read

    def records(self, params: dict[str, str]) -> str:
        return _records(self.read())


def _records(state: EffectState) -> str:
    if state.reachable is not True:
        raise Unreadable("the Python verifier could not reach its store")
    return _cells.dumps(state.records)


def _verdict(reader: _native.EffectReader, expected: Effect, before: EffectState) -> EffectVerdict:
    return EffectVerdict.model_validate(
        _cells.loads(reader.verify(expected._json(), _cells.dumps(vars(before))))
    )


def register_verifier_factory(kind: str, factory: VerifierFactory, *, replace: bool = False) -> None:
    """Makes `kind` usable in this process wherever a record source is configured."""
    kind = kind.strip().lower()
    if kind in _BUILT_IN:
        raise ValueError(f"the kind {kind!r} is empty or built in; choose another name")
    if not replace and _factories.get(kind, factory) is not factory:
        raise ValueError(f"the kind {kind!r} is already registered; pass replace=True to replace it")
    _factories[kind] = factory


def registered_kinds() -> tuple[str, ...]:
    installed = {point.name.lower() for point in entry_points(group=ENTRY_POINT_GROUP)}
    return tuple(sorted((installed | _factories.keys()) - _BUILT_IN))


def resolve_verifier_factory(kind: str) -> VerifierFactory | None:
    """Imports only the plugin that is asked for, so a broken one cannot stop the others."""
    kind = kind.strip().lower()
    if kind in _BUILT_IN or kind in _factories:
        return _factories.get(kind)
    points = {one.value: one for one in entry_points(group=ENTRY_POINT_GROUP) if one.name.lower() == kind}
    if len(points) > 1:
        raise ValueError(f"several installed plugins claim the kind {kind!r}: {', '.join(sorted(points))}")
    for point in points.values():
        try:
            _factories[kind] = point.load()
        except Exception as error:
            raise ValueError(
                f"the plugin {point.value} could not be loaded ({type(error).__name__})"
            ) from error
    return _factories.get(kind)
