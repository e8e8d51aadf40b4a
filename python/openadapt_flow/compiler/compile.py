"""`compile_recording`, which hands its arguments to the Rust compiler."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import _keywords, _native
from ..ir import Workflow


def compile_recording(
    recording_dir: Path | str,
    out_bundle_dir: Path | str,
    *,
    name: str,
    risk_overrides: Mapping[str, str] | None = None,
    param_overrides: Mapping[str, str] | None = None,
    secret_param_steps: Iterable[str] | None = None,
    mine_effects: bool = False,
    bind_effect_params: bool = False,
    **others: object,
) -> Workflow:
    """Writes the bundle and returns its workflow. A recording that cannot be compiled is a `ValueError`.

    `mine_effects` keeps the record checks that the recording suggests. They always refer to the
    parameters, whatever `bind_effect_params` says.
    """
    if others.get("target_surface") == "web":
        del others["target_surface"]
    _keywords.check(
        "compile_recording",
        others,
        harmless="phi_free_identity drop_redundant_keys skill_library_root admission_fixture_url",
        refused={
            **dict.fromkeys(["target_surface", "annotator"]),
            **dict.fromkeys(["pixel_verify_enabled", "annotate", "admit_api_bindings"], False),
        },
    )
    if not Path(recording_dir).is_dir():
        raise FileNotFoundError(f"there is no recording at {recording_dir}")
    overrides = {
        "risk_overrides": dict(risk_overrides or {}),
        "param_overrides": dict(param_overrides or {}),
        "secret_param_steps": list(secret_param_steps or ()),
        "mine_effects": bool(mine_effects),
    }
    _native.compile_recording(recording_dir, out_bundle_dir, name, overrides)
    return Workflow.load(out_bundle_dir)
