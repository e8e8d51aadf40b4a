"""An agent does a task on a cache miss, and a checked program on every hit. See docs/jit.md."""

from .apps import SurfaceApp, WebApp
from .authority import (
    AdmissionPolicy,
    AuthorityError,
    Principal,
    SignedAdmissionPolicy,
    load_encrypted_key,
    principal_from_key,
)
from .cache import RECORDING_WARNING, CompiledAgent, ComputerUseAgent, JitResult, Recording, compile_agent
from .computer import (
    DIALECTS,
    CaptureComputer,
    Observation,
    Op,
    UnsupportedAction,
    dialects,
    register_dialect,
    translate,
)
from .keys import CustomerModelKey, MissingModelKey, load_customer_model_key
from .lifecycle import AdmissionError, BundleState
from .request import TaskRequest
from .signature import ParamError, TaskSignature

__all__ = [
    "AdmissionError",
    "AdmissionPolicy",
    "AuthorityError",
    "BundleState",
    "CaptureComputer",
    "CompiledAgent",
    "ComputerUseAgent",
    "CustomerModelKey",
    "DIALECTS",
    "JitResult",
    "MissingModelKey",
    "Observation",
    "Op",
    "ParamError",
    "Principal",
    "RECORDING_WARNING",
    "Recording",
    "SignedAdmissionPolicy",
    "SurfaceApp",
    "TaskRequest",
    "TaskSignature",
    "UnsupportedAction",
    "WebApp",
    "compile_agent",
    "dialects",
    "load_customer_model_key",
    "load_encrypted_key",
    "principal_from_key",
    "register_dialect",
    "translate",
]
