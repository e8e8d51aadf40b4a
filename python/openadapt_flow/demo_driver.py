"""A scripted demonstration on the triage app."""

from pathlib import Path

from . import _native

__all__ = ["record_triage_demo"]


def record_triage_demo(
    url: str,
    out_dir: Path | str,
    *,
    note_text: str,
    param_name: str = "note",
    headed: bool = False,
    record_video_dir: Path | str | None = None,
) -> Path:
    """Records signing in to the app at `url` and adding `note_text` to the first referral."""
    if record_video_dir is not None:
        raise ValueError("record_video_dir is not supported; leave it out")
    _native.triage_record(url, out_dir, headed, (param_name, note_text))
    return Path(out_dir)
