"""What openadapt-agent says about a repair that its caller has shown."""

from .._model import Model

__all__ = ["RepairProvenance", "ScreenScrubEvidence"]


class ScreenScrubEvidence(Model):
    provider: str
    package_version: str
    policy_sha256: str | None = None


class RepairProvenance(Model):
    agent_id: str
    halted_run_id: str
    halted_step_id: str
    repair_token_sha256: str
    screen_access_enabled_by: str
    screen_share_mode: str
    screens_shared: int = 0
    screens_scrubbed: bool = True
    scrub_evidence: ScreenScrubEvidence | None = None
    screen_share_approved_by: str | None = None
