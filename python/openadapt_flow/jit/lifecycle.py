"""The states of a program that an agent showed."""

from enum import Enum


class AdmissionError(RuntimeError, ValueError):
    """A stage on the way to admission was refused."""


class BundleState(str, Enum):
    DRAFT = "DRAFT"
    ADMITTED = "ADMITTED"
    REJECTED = "REJECTED"
