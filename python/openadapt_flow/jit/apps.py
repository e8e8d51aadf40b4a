"""The app that a task runs in, and how its store is read."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import _native
from ..deployment import BackendConfig, load_deployment


class _App:
    environment_id: str | Callable[[], str] | None

    @property
    def origin(self) -> str:
        raise NotImplementedError

    @property
    def environment(self) -> str:
        version = self._version()
        return self.origin if version is None else f"{self.origin}#{version}"

    def _version(self) -> str | None:
        return str(self.environment_id()) if callable(self.environment_id) else self.environment_id


@dataclass(frozen=True)
class WebApp(_App):
    """`reset` is for a test copy. `record_reader` is not called: the verifier reads the store."""

    url: str
    record_reader: Callable[[], object] | None = None
    reset: Callable[[], object] | None = None
    headless: bool = True
    setup: Callable[[Any], object] | None = None
    record_video_dir: str | None = None
    capture_settle_timeout_s: float | None = None
    environment_id: str | Callable[[], str] | None = None

    def __post_init__(self) -> None:
        if self.setup is not None:
            raise NotImplementedError(
                "`setup` needs a Playwright page, and there is none; let the agent sign in"
            )
        if self.record_video_dir is not None:
            raise NotImplementedError("no video is recorded; leave `record_video_dir` out")

    @property
    def origin(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}".lower()

    def _options(self) -> dict[str, Any]:
        return {"url": self.url, "headless": self.headless}


@dataclass(frozen=True)
class SurfaceApp(_App):
    """A desktop or remote app that is open already. `backend` is that section of a deploy file."""

    backend: BackendConfig | Mapping[str, Any]
    record_reader: Callable[[], object] | None = None
    reset: Callable[[], object] | None = None
    open_backend: Callable[[Any], object] | None = None
    environment_id: str | Callable[[], str] | None = None

    def __post_init__(self) -> None:
        if self.open_backend is not None:
            raise NotImplementedError("the window is driven by this package; leave `open_backend` out")
        object.__setattr__(self, "backend", BackendConfig.model_validate(self.backend))
        self._options()

    @classmethod
    def from_deployment(cls, path: Path | str, **keywords: Any) -> "SurfaceApp":
        return cls(load_deployment(path, allow_unresolved=True).backend, **keywords)

    @property
    def kind(self) -> str:
        return str(self._options()["window"]["backend"])

    @property
    def origin(self) -> str:
        return f"{self.kind}://{self._options()['window']['app'] or ''}".lower()

    def _options(self) -> dict[str, Any]:
        section = BackendConfig.model_validate(self.backend).model_dump_json(exclude_none=True)
        return {"window": json.loads(_native.jit_window(section))}


def _source(verifier: Any, cache_dir: Path) -> str:
    """As `--verify` takes it. A program is run by other processes too, so it cannot call into this one."""
    if isinstance(verifier, (str, os.PathLike)):
        return str(os.fspath(verifier))
    config, *in_this_process = getattr(verifier, "_source", (None,))
    if config is None or any(in_this_process) or not type(verifier).__module__.startswith("openadapt_flow."):
        raise NotImplementedError(
            "a program cannot keep a verifier that calls Python or holds headers;"
            " give `verifier` as 'sqlite:PATH', a URL or the path of a verify.yaml"
        )
    text = json.dumps({"schema_version": "openadapt.verify/v1", "verifier": json.loads(config)})
    path = cache_dir / "sources" / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.yaml"
    _native.write_private(path, text)
    return str(path)
