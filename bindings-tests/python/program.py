"""The runner of ../README.md, on the public `openadapt_flow` package."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from openadapt_flow import GuardRefused, NotVerified, guarded_save
from openadapt_flow.__main__ import main
from openadapt_flow.runtime.effects import EffectState, VerifierAdapterBase, register_verifier_factory


def cancel_on_input():
    if os.read(0, 1):
        signal.raise_signal(signal.SIGTERM)
        print("canceling", file=sys.stderr, flush=True)


def run(ledger, bundle, url, request_id, member, amount, note):
    threading.Thread(target=cancel_on_input, daemon=True).start()
    folder = Path(tempfile.mkdtemp(), "run")
    argv = ["run", bundle, "--ledger", ledger, "--url", url, "--request-id", request_id]
    for param in (f"member={member}", f"amount={amount}", f"note={note}"):
        argv += ["--param", param]
    main([*argv, "--run-dir", str(folder), "--approval-mode", "not_gated"])
    return json.loads((folder / "report.json").read_text())["transaction_outcome"]


def guard(state_dir, verify, task_id, member, amount, note, screen_text, read, write):
    class Clinic(VerifierAdapterBase):
        substrate = "clinic"

        def __init__(self, cfg, params):
            pass

        def capture_pre_state(self, context=None):
            records = json.loads(subprocess.check_output([read]))
            return EffectState(substrate="clinic", reachable=True, records=records)

    register_verifier_factory("custom", Clinic)
    try:
        with guarded_save(
            verify,
            task_id=task_id,
            expected_record={"member": member},
            intended_fields={"amount": amount, "note": note},
            screen_text=screen_text,
            approver=lambda proposal: True,
            state_dir=state_dir,
        ) as save:
            subprocess.run([write], check=True)
    except GuardRefused as refused:
        return f"error {refused.code}"
    except NotVerified as doubt:
        return doubt.result.verdict.value
    return save.result.verdict.value


if __name__ == "__main__":
    # `main` is the command, so it prints. Only the answer belongs on standard output.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        verbs = {"teach": lambda *words: "unsupported", "run": run, "guard": guard}
        print(verbs[sys.argv[1]](*sys.argv[2:]), file=answer)
