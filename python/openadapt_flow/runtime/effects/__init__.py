"""Claims about an app's own store, and the verifiers that check them. See docs/python-effects.md."""

from .adapter import (
    ENTRY_POINT_GROUP,
    ConnectionProbe,
    RedactionPolicy,
    VerifierAdapterBase,
    VerifierFactory,
    register_verifier_factory,
    registered_kinds,
    resolve_verifier_factory,
)
from .auth import AuthRef
from .document_arrival import DocumentArrivalVerifier
from .document_hash import DocumentHashVerifier
from .effect import (
    Effect,
    EffectKind,
    EffectState,
    EffectVerdict,
    EffectVerifier,
    ValueExpr,
    Verdict,
    record_matches,
)
from .email_delivery import MaildirDeliveryVerifier
from .fhir import FhirEffectVerifier
from .file_arrival import FileArrivalVerifier
from .graphql import GraphQLRecordVerifier
from .rest import RestRecordVerifier
from .sql import SqlRecordVerifier, assert_read_only_sql

__all__ = [
    "ENTRY_POINT_GROUP",
    "AuthRef",
    "ConnectionProbe",
    "DocumentArrivalVerifier",
    "DocumentHashVerifier",
    "Effect",
    "EffectKind",
    "EffectState",
    "EffectVerdict",
    "EffectVerifier",
    "FhirEffectVerifier",
    "FileArrivalVerifier",
    "GraphQLRecordVerifier",
    "MaildirDeliveryVerifier",
    "RedactionPolicy",
    "RestRecordVerifier",
    "SqlRecordVerifier",
    "ValueExpr",
    "Verdict",
    "VerifierAdapterBase",
    "VerifierFactory",
    "assert_read_only_sql",
    "record_matches",
    "register_verifier_factory",
    "registered_kinds",
    "resolve_verifier_factory",
]
