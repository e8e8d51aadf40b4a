"""From a prompt to an admitted program, in one call or stage by stage."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _keywords, _native
from ..jit.authority import Principal
from ..jit.keys import CustomerModelKey
from .agents import AgentLedger, _BuiltIn
from .harness import GateRequest, Harness, TaskRequest

Json = dict[str, Any]
Hold = Callable[[GateRequest], bool]
Review = Callable[[str, Json], bool]


class UnsupportedTarget(ValueError):
    """The app is no web app."""


def _with_paths(result: str, *names: str) -> Json:
    read: Json = json.loads(result)
    return read | {name: Path(read[name]) for name in names if read[name]}


def _plain(result: object) -> Json:
    return {name: str(value) if isinstance(value, Path) else value for name, value in vars(result).items()}


@dataclass
class CompileResult:
    status: str
    dir: Path
    task_key: str
    detail: str | None = None
    run1: Json = field(default_factory=dict)
    record_check: Json | None = None
    proposed_checks: Path | None = None
    confirmed_checks: Path | None = None
    admission: Json | None = None
    emitted: Json = field(default_factory=dict)

    @property
    def admitted(self) -> bool:
        return self.status == "admitted"

    def to_dict(self) -> Json:
        return _plain(self)


@dataclass
class ReplayResult:
    status: str
    verified: bool
    model_calls: int | None
    seconds: float
    run_dir: Path | None
    receipt_outcome: str | None = None
    receipt: Path | None = None
    halt_reason: str | None = None
    detail: str | None = None
    inbox_item: Path | None = None
    request_id: str | None = None
    approval_mode: str | None = None

    def to_dict(self) -> Json:
        return _plain(self)


def _compiled(result: str) -> CompileResult:
    return CompileResult(**_with_paths(result, "dir", "proposed_checks", "confirmed_checks"))


def _values(params: Mapping[str, Any]) -> str:
    return json.dumps(dict(params), default=str)


def _holding(hold: Hold | None) -> Callable[[str, str], bool] | None:
    if hold is None:
        return None

    def ask(_stage: str, shown: str) -> bool:
        save = _with_paths(shown, "screenshot")
        save["identity"] = tuple(save["identity"])
        return hold(GateRequest(**save)) is True

    return ask


def _texts(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(text) for text in given]


class FirstRunCompiler:
    """One task. Its state is on disk, so a person can take the later stages on another day."""

    _model_key: CustomerModelKey | None = None

    def __init__(
        self,
        prompt: str,
        *,
        params: Sequence[str],
        url: str,
        verify: str | Path,
        expect: Mapping[str, Any],
        on_screen: Sequence[str],
        task_id: str | None = None,
        policy: str = "clinical-write",
        cache_dir: str | Path = ".openadapt-compile-agent",
        key_dir: str | Path | None = None,
        reset: Callable[[], object] | None = None,
        headless: bool = True,
        model_key: CustomerModelKey | None = None,
        backend: str = "web",
        allow_origins: Sequence[str] = (),
        constants: Sequence[str] = (),
        allow_posts: Sequence[str] = (),
        **rare: object,
    ) -> None:
        refused = dict.fromkeys(("surface", "open_backend", "write_adapter"))
        _keywords.check("FirstRunCompiler", rare, harmless="on_warning", refused=refused)
        if backend != "web" or not url.lower().startswith(("http://", "https://")):
            raise UnsupportedTarget("only a web app at an http:// or https:// address is supported")
        task = {
            "prompt": prompt,
            "url": url,
            "verify": os.fspath(verify),
            "expect": {
                name: str(value).lower() if isinstance(value, bool) else str(value)
                for name, value in expect.items()
            },
            "on_screen": _texts(on_screen),
            "task_id": task_id,
            "policy": os.fspath(policy),
            "cache_dir": os.fspath(cache_dir),
            "key_dir": key_dir and os.fspath(key_dir),
            "headless": headless,
            "allow_origins": _texts(allow_origins),
            "constants": _texts(constants),
            "allow_posts": _texts(allow_posts),
        }
        self._native, self._model_key = _native.FirstRun(json.dumps(task), reset), model_key
        if (named := self._view("params")) != sorted(params):
            raise ValueError(f"the prompt's placeholders {named} must be the parameters {sorted(params)}")

    @classmethod
    def load(cls, task_dir: str | Path, *, reset: Callable[[], object] | None = None) -> "FirstRunCompiler":
        compiler = cls.__new__(cls)
        compiler._native = _native.FirstRun.load(Path(task_dir), reset)
        return compiler

    @property
    def dir(self) -> Path:
        return Path(self._view("dir"))

    @property
    def out_dir(self) -> Path:
        return self.dir / "compiled"

    def record(
        self,
        agent: Any,
        params: Mapping[str, Any],
        *,
        hold: Hold | None = None,
        principal_id: str | None = None,
    ) -> CompileResult:
        """Run 1, which writes to the app."""
        principal = principal_id or getattr(agent, "principal_id", None)
        return _compiled(
            self._native.record(self._driving(agent), principal, _values(params), _holding(hold))
        )

    def proposed(self) -> Json:
        return dict(json.loads(self._native.proposed()))

    def confirm_checks(self, *, principal_id: str, drop_fields: Sequence[str] = ()) -> Path:
        return Path(json.loads(self._native.confirm_checks(principal_id, _texts(drop_fields))))

    def admit(
        self,
        *,
        admitter: Principal | None = None,
        person: str | None = None,
        review: Review | None = None,
        canary_params: Sequence[Mapping[str, Any]] | None = None,
    ) -> CompileResult:
        """Each canary is a real save."""
        return self._admit(admitter, person, review, canary_params, None)

    def cli_line(self) -> str:
        return str(self._view("cli"))

    def emit(self) -> Json:
        return dict(json.loads(self._native.emit()))

    def run(self, /, *, request_id: str | None = None, **params: Any) -> ReplayResult:
        return ReplayResult(
            **_with_paths(self._native.run(_values(params), request_id), "run_dir", "receipt")
        )

    def _view(self, name: str) -> Any:
        return json.loads(self._native.view())[name]

    def _admit(
        self,
        admitter: Principal | None,
        person: str | None,
        review: Review | None,
        canaries: Sequence[Mapping[str, Any]] | None,
        first: tuple[Any, ...] | None,
    ) -> CompileResult:
        key = (
            None
            if admitter is None
            else (admitter._key, admitter.policy.model_dump_json() if admitter.policy else None)
        )
        asking = None
        if person is not None and review is not None:
            asking = (person, lambda stage, shown: review(stage, json.loads(shown)) is True)
        return _compiled(self._native.admit(key, asking, [_values(row) for row in canaries or ()], first))

    def _driving(self, agent: Any) -> Callable[[str, _native.FirstRunHarness], str | None]:
        if not callable(getattr(agent, "drive", None)):
            raise TypeError("an agent needs a method drive(request, harness)")
        if isinstance(agent, _BuiltIn) and not self._view("has_a_draft"):
            _native.check_agent(agent._settings(self._model_key))

        def drive(request: str, harness: _native.FirstRunHarness) -> str | None:
            spent = agent.drive(
                TaskRequest(**json.loads(request), model_key=self._model_key), Harness(harness)
            )
            return json.dumps(spent.to_dict()) if isinstance(spent, AgentLedger) else None

        return drive


def compile_first_run(
    prompt: str,
    *,
    params: Mapping[str, Any],
    agent: Any,
    confirm_checks: str | Callable[[Json], str | None] | None = None,
    drop_fields: Sequence[str] = (),
    admitter: Principal | None = None,
    person: str | None = None,
    review: Review | None = None,
    hold: Hold | None = None,
    canary_params: Sequence[Mapping[str, Any]] | None = None,
    **task: Any,
) -> CompileResult:
    """Takes every stage that is still to do. `task` has the keywords of `FirstRunCompiler`.

    `confirm_checks` is the person who confirms the checks, or gets them and returns that person's name.
    """

    def confirm(proposed: str) -> str | None:
        return confirm_checks(json.loads(proposed)) if callable(confirm_checks) else confirm_checks

    compiler = FirstRunCompiler(prompt, params=list(params), **task)
    principal = getattr(agent, "principal_id", None)
    first = (
        compiler._driving(agent),
        principal,
        _values(params),
        _holding(hold),
        confirm,
        _texts(drop_fields),
    )
    return compiler._admit(admitter, person, review, canary_params, first)


def run_compiled(
    task_dir: str | Path, *, reset: Callable[[], object] | None = None, **params: Any
) -> ReplayResult:
    """Runs the admitted program. With `request_id=`, a repeat saves nothing more."""
    return FirstRunCompiler.load(task_dir, reset=reset).run(**params)
