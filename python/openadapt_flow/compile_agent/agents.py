"""The built-in agents. Any object with `drive(request, harness)` is an agent too."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from ..jit.keys import CustomerModelKey, load_customer_model_key
from .harness import Harness, TaskRequest

DEFAULT_MODEL = "claude-opus-5-5"


@dataclass
class ModelCall:
    turn: int
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    seconds: float = 0.0
    stop_reason: str | None = None
    images_in_request: int = 0


@dataclass
class AgentLedger:
    """What an agent spent. The totals are in the result's `run1["agent"]`."""

    agent: str
    model: str | None = None
    vision: str | None = None
    calls: list[ModelCall] = field(default_factory=list)
    finished: bool = False
    summary: str | None = None
    tool_errors: int = 0
    prices: dict[str, float] | None = None

    @property
    def model_calls(self) -> int:
        return len(self.calls)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class _BuiltIn:
    dialect: ClassVar[str] = "generic"

    def _settings(self, model_key: CustomerModelKey | None) -> str:
        raise NotImplementedError

    def drive(self, request: TaskRequest, harness: Harness) -> AgentLedger:
        spent = json.loads(harness._native.drive(self._settings(request.model_key)))
        spent["calls"] = [ModelCall(**call) for call in spent["calls"]]
        return AgentLedger(**{one.name: spent[one.name] for one in fields(AgentLedger)})


@dataclass
class ScriptedAgent(_BuiltIn):
    """Each step is `{"click": NAME, "near": TEXT}`, `{"type": TEXT, "into": NAME}` or `{"press": KEY}`."""

    steps: Sequence[Mapping[str, Any]]
    principal_id: str | None = "agent:scripted"
    requires_model_key: ClassVar[bool] = False

    def _settings(self, model_key: CustomerModelKey | None) -> str:
        return json.dumps({"steps": [dict(step) for step in self.steps]})


@dataclass
class ClaudeAgent(_BuiltIn):
    """A Claude model on your own key. Of a `client`, only its `base_url` and `api_key` are used."""

    vision: str = "selective"
    model: str = DEFAULT_MODEL
    effort: str | None = "medium"
    max_turns: int = 40
    max_cost_usd: float = 2.0
    max_tokens: int = 8000
    client: Any = field(default=None, repr=False)
    principal_id: str | None = None
    prices: dict[str, float] | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    requires_model_key: ClassVar[bool] = True

    def _settings(self, model_key: CustomerModelKey | None) -> str:
        settings = {one.name: getattr(self, one.name) for one in fields(ClaudeAgent) if one.name != "client"}
        if self.client is not None:
            if not hasattr(self.client, "base_url"):
                raise NotImplementedError("a client is never called; give the API's address as `base_url`")
            settings["base_url"] = self.base_url or str(self.client.base_url)
            settings["api_key"] = self.api_key or getattr(self.client, "api_key", None)
        if not settings["api_key"]:
            settings["api_key"] = (model_key or load_customer_model_key("anthropic")).secret()
        return json.dumps(settings)
