"""Presents a verifier written in Python as a record source with a veto."""

import json
from typing import Any

from ... import _cells
from ..._bridge import Bridge
from ..._hosts import AtHome, Host, Source, home_source
from ._configured import ConfiguredVerifier
from .adapter import VerifierFactory, _records, resolve_verifier_factory
from .effect import Effect, EffectState, Verdict


class PluginHost(Host):
    # Until the verifier itself says that it is stronger.
    tier = 4

    def __init__(self, factory: VerifierFactory, config: object, substrate: str) -> None:
        self.factory, self.config, self.substrate = factory, config, substrate
        self.params: dict[str, str] | None = None
        self.verifier: Any = None
        self.first: EffectState | None = None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PluginHost | None":
        from ...deployment import EffectsConfig

        factory = resolve_verifier_factory(config["kind"])
        return None if factory is None else cls(factory, EffectsConfig.model_validate(config), config["kind"])

    def records(self, params: dict[str, str]) -> str:
        params = {name: text for name, text in params.items() if not name.startswith("openadapt:")}
        if params != self.params:
            self.verifier, self.params, self.first = self.factory(self.config, params), params, None
            self.tier = _tier(getattr(self.verifier, "verification_tier", None))
            if getattr(self.verifier, "independent_system_of_record", True) is False:
                self.tier = max(self.tier, 2)
        state: EffectState = self.verifier.capture_pre_state()
        self.first = self.first or state
        return _records(state)

    def objection(self, effect: str, before: str) -> tuple[bool, str] | None:
        # The caller does the waiting, and asks again.
        expected = Effect.model_validate(json.loads(effect) | {"timeout_s": 0, "table": ""})
        if tier_for := getattr(self.verifier, "verification_tier_for", None):
            self.tier = max(self.tier, _tier(tier_for(expected)))
        verdict = self.verifier.verify(expected, self._state(_cells.loads(before)))
        if verdict.verdict == Verdict.CONFIRMED:
            return None
        return (
            verdict.verdict == Verdict.REFUTED,
            f"the Python verifier does not confirm it: {verdict.reason}",
        )

    def _state(self, records: list[dict[str, Any]] | None) -> EffectState:
        """The verifier's own object, with its `detail`, if the baseline was read in this process."""
        if self.first is not None and _cells.loads(_cells.dumps(self.first.records)) == records:
            return self.first
        substrate = getattr(self.verifier, "substrate", self.substrate)
        return EffectState(substrate=substrate, reachable=records is not None, records=records or [])


def source_of(verifier: Any, bridge: Bridge | None) -> Source | None:
    """How a run reads through a verifier. A built-in one is opened anew, unless its methods differ."""
    if verifier is None:
        return None
    methods = ("capture_pre_state", "verify")
    if not all(callable(getattr(verifier, name, None)) for name in methods):
        raise TypeError("an effect_verifier needs the methods capture_pre_state and verify")
    if all(
        getattr(getattr(verifier, name), "__func__", None) is vars(ConfiguredVerifier)[name]
        for name in methods
    ):
        config, params, headers, send, host = verifier._source
        if bridge:
            send, host = send and bridge.at_home(send), host and AtHome(host, bridge)
        return config, params, headers, send, host
    return home_source(
        PluginHost(lambda *_: verifier, None, getattr(verifier, "substrate", "python")), bridge
    )


def _tier(declared: object) -> int:
    return int(declared) if isinstance(declared, int) and declared is not True and 1 <= declared <= 4 else 4
