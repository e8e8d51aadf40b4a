"""What a `Recorder` and a `Replayer` act through."""

from .playwright_backend import PlaywrightBackend

__all__ = ["PlaywrightBackend"]
