"""The user's own key for a model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

PROVIDER_ENV = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


class MissingModelKey(RuntimeError):
    """No key was given, and none stands in for it."""


@dataclass(frozen=True)
class CustomerModelKey:
    provider: str
    source: str
    _secret: str = field(repr=False)

    def secret(self) -> str:
        return self._secret


def load_customer_model_key(provider: str, *, env: Mapping[str, str] | None = None) -> CustomerModelKey:
    if provider not in PROVIDER_ENV:
        raise ValueError(f"the provider is one of {', '.join(PROVIDER_ENV)}")
    variable = PROVIDER_ENV[provider]
    secret = (os.environ if env is None else env).get(variable, "").strip()
    if not secret:
        raise MissingModelKey(f"the agent needs your key; set {variable}")
    return CustomerModelKey(provider, f"env:{variable}", secret)
