"""The Needs Attention queue of a runs folder. An item holds no value, path or screen text."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from .. import _native

__all__ = ["AttentionItem", "attention_item", "list_attention", "resolve_attention"]


class AttentionItem(BaseModel):
    id: str
    created_at: str | None = None
    category: str
    headline: str
    next_action: str
    status: str
    human_required: bool = False
    durably_paused: bool = False
    encrypted_pause: bool = False
    observed_text_count: int = 0
    completed_intent_count: int = 0
    before_artifact_id: str | None = None
    after_artifact_id: str | None = None
    capability: dict[str, Any] | None = None


def list_attention(root: Path | str) -> list[AttentionItem]:
    """An item for each run under `root` that did not end VERIFIED, newest first."""
    return [AttentionItem.model_validate_json(item) for item in _native.attention_list(root)]


def attention_item(root: Path | str, path: Path | str) -> AttentionItem | None:
    """The item of the run folder `path`, which lies in `root`."""
    item = _native.attention_item(root, path)
    return None if item is None else AttentionItem.model_validate_json(item)


def resolve_attention(root: Path | str, attention_id: str) -> tuple[Path, AttentionItem] | None:
    """The run folder and the item that have this id."""
    found = _native.attention_resolve(root, attention_id)
    return None if found is None else (Path(found[0]), AttentionItem.model_validate_json(found[1]))
