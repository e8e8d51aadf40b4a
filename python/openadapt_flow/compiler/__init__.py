"""Compiles a recording into a bundle."""

from .compile import compile_recording
from .induction import InductionResult, induce_program

__all__ = ["InductionResult", "compile_recording", "induce_program"]
