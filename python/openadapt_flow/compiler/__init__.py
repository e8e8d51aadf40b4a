"""Compiles a recording into a bundle."""

from .compile import compile_recording

__all__ = ["compile_recording"]
