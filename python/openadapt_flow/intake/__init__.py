"""Fill a workflow's parameters from a PDF, a fax or a mail. Every decision is made in Rust."""

from .document import IntakeDocument, read_document
from .extract import (
    DEFAULT_CONFIRM_THRESHOLD,
    ExtractedField,
    IntakeNotConfirmed,
    IntakeResult,
    apply_agent_response,
    build_agent_request,
    extract_fields,
)

__all__ = [
    "DEFAULT_CONFIRM_THRESHOLD",
    "ExtractedField",
    "IntakeDocument",
    "IntakeNotConfirmed",
    "IntakeResult",
    "apply_agent_response",
    "build_agent_request",
    "extract_fields",
    "read_document",
]
