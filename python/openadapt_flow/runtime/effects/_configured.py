"""What the built-in verifiers share: each only turns its arguments into a record source's config."""

from collections.abc import Mapping
from typing import Any

from ... import _cells, _native
from ..._hosts import Host, Source, sender
from .adapter import RedactionPolicy, VerifierAdapterBase, _verdict
from .effect import Effect, EffectState, EffectVerdict


class ConfiguredVerifier(VerifierAdapterBase):
    _source: Source
    _reader: _native.EffectReader

    def _open(
        self,
        config: Mapping[str, object],
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        session: Any = None,
        host: Host | None = None,
        redaction: RedactionPolicy | None = None,
    ) -> None:
        # A null `records_key` says that the body is the list.
        keys = {key: value for key, value in config.items() if value is not None or key == "records_key"}
        if redaction is not None:
            keys |= {
                "evidence_redact_fields": redaction.redact_fields,
                "evidence_keep_fields": redaction.keep_fields,
            }
        send = None if session is None else sender(session)
        self._source = (_cells.dumps(keys), _cells.texts(params), dict(headers or {}), send, host)
        self._reader = _native.EffectReader(*self._source)

    def capture_pre_state(self, context: Any = None) -> EffectState:
        """Reads the store once. One that cannot be read is no exception: see `reachable`."""
        return EffectState.model_validate(_cells.loads(self._reader.state()))

    def verify(self, expected: Effect, before: EffectState, context: Any = None) -> EffectVerdict:
        """Reads until the store confirms `expected`, or its `timeout_s` is up."""
        return _verdict(self._reader, expected, before)
