"""Records from a FHIR R4 search."""

from typing import Any, Protocol

from ._configured import ConfiguredVerifier
from .effect import Effect, EffectState, EffectVerdict, Verdict

NO_TOKEN = "the token source gave no access token"


class AccessTokenSource(Protocol):
    def access_token(self) -> str | None: ...

    def invalidate(self) -> None: ...


class FhirEffectVerifier(ConfiguredVerifier):
    substrate = "fhir"
    _token_source: AccessTokenSource | None = None

    def __init__(
        self,
        base_url: str,
        *,
        resource_type: str = "Observation",
        search_params: dict[str, str] | None = None,
        field_paths: dict[str, str] | None = None,
        access_token: str | None = None,
        token_source: AccessTokenSource | None = None,
        session: Any = None,
        timeout_s: float = 5.0,
        verify_tls: bool = True,
        poll_interval_s: float = 0.3,
        drop_fields: tuple[str, ...] = (),
    ) -> None:
        if access_token and token_source:
            raise ValueError("give either `access_token` or `token_source`, not both")
        self._token_source, self._session = token_source, session
        self._config = {
            "kind": "fhir",
            "base_url": base_url,
            "resource_type": resource_type,
            "search_params": search_params,
            "field_paths": field_paths,
            "access_token": access_token,
            "verify_tls": verify_tls,
            "records_drop_fields": drop_fields,
            "timeout_s": timeout_s,
            "poll_interval_s": poll_interval_s,
        }
        self._open(self._config, session=session)

    def capture_pre_state(self, context: Any = None) -> EffectState:
        if not self._renew():
            return EffectState(substrate=self.substrate, reachable=False, detail={"error": NO_TOKEN})
        state = super().capture_pre_state(context)
        if self._token_source and not state.reachable:
            self._token_source.invalidate()
        return state

    def verify(self, expected: Effect, before: EffectState, context: Any = None) -> EffectVerdict:
        if not self._renew():
            return EffectVerdict(
                verdict=Verdict.INDETERMINATE,
                kind=expected.kind,
                substrate=self.substrate,
                reason=NO_TOKEN,
                unavailable=True,
            )
        verdict = super().verify(expected, before, context)
        if self._token_source and verdict.unavailable:
            self._token_source.invalidate()
        return verdict

    def _renew(self) -> bool:
        """Without its token, a server may answer with an empty list."""
        if self._token_source is None:
            return True
        try:
            token = self._token_source.access_token()
        except Exception:
            return False
        if token:
            self._open(self._config | {"access_token": token}, session=self._session)
        return bool(token)
