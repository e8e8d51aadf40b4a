"""An agent does a task once, and later runs call no model. See docs/compile-agent.md."""

from .agents import AgentLedger, ClaudeAgent, ModelCall, ScriptedAgent
from .harness import BudgetExceeded, GateRefused, GateRequest, Harness, OutOfScope, StaleRef, TaskRequest
from .pipeline import (
    CompileResult,
    FirstRunCompiler,
    ReplayResult,
    UnsupportedTarget,
    compile_first_run,
    run_compiled,
)

__all__ = [
    "AgentLedger",
    "BudgetExceeded",
    "ClaudeAgent",
    "CompileResult",
    "FirstRunCompiler",
    "GateRefused",
    "GateRequest",
    "Harness",
    "ModelCall",
    "OutOfScope",
    "ReplayResult",
    "ScriptedAgent",
    "StaleRef",
    "TaskRequest",
    "UnsupportedTarget",
    "compile_first_run",
    "run_compiled",
]
