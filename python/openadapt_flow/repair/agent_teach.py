"""A repair from the clicks that an agent made on the page which `run --hold-on-halt` holds."""

import json
import socket
from dataclasses import dataclass
from pathlib import Path

from . import Proposal, RepairLifecycleError
from .candidate import RepairProvenance

__all__ = ["AgentTeachResult", "teach_from_calling_agent"]

_PROBE_LIMIT_S = 600


@dataclass(frozen=True)
class AgentTeachResult:
    candidate: Proposal


def teach_from_calling_agent(
    run_dir: Path | str,
    recording: Path | str,
    out_dir: Path | str,
    *,
    bundle: Path | str,
    provenance: RepairProvenance,
) -> AgentTeachResult:
    """The run that holds the page has seen the clicks, so `recording` is not read. It probes the repair."""
    request = {"op": "propose", "out": str(Path(out_dir).absolute()), "agent": provenance.agent_id}
    try:
        hold = json.loads((Path(run_dir) / "repair-hold.json").read_text())
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(_PROBE_LIMIT_S)
            line.connect(hold["socket"])
            line.sendall(json.dumps(request | {"secret": hold["secret"]}).encode() + b"\n")
            with line.makefile("rb") as reply:
                answer = json.loads(reply.readline())
    except (OSError, ValueError, KeyError) as why:
        raise RepairLifecycleError(f"the page of {run_dir} is not held any more") from why
    if not answer["ok"]:
        raise RepairLifecycleError(answer["error"])
    return AgentTeachResult(Proposal(answer["proposed"], bundle, "teach", answer["evidence"], answer["note"]))
