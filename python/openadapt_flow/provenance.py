"""Where each value came from, for `verify_run` and the guard to compare a save with its source."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

from . import _native
from .intake import IntakeDocument, IntakeResult, extract_fields, read_document

if TYPE_CHECKING:
    from .ir import ParamSpec

__all__ = [
    "PROVENANCE_SCHEMA",
    "CallableExtractor",
    "CrossCheck",
    "Extractor",
    "FieldCheck",
    "LabelExtractor",
    "ParamProvenance",
    "ProvenanceFile",
    "SourceRef",
    "cross_check",
    "default_extractor",
    "document_sha256",
    "from_intake",
    "load_provenance",
    "read_sources",
    "sha256_bytes",
]

PROVENANCE_SCHEMA: Literal["openadapt.param-provenance/v1"] = "openadapt.param-provenance/v1"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SourceRef(_Strict):
    """A line of a document, a cell of a list, or the instruction itself."""

    kind: Literal["document", "worklist_cell", "instruction"]
    sha256: str | None = None
    line: int | None = None
    label: str | None = None
    row: int | None = None
    column: str | None = None


class ParamProvenance(_Strict):
    value: str
    source: SourceRef
    #: Such as `intake:local`, `intake:agent`, `model:ID` or `person`.
    extractor: str
    value_kind: Literal["text", "code", "date", "currency"] | None = None
    raw_value: str | None = None
    conversion: str | None = None


class ProvenanceFile(_Strict):
    schema_version: Literal["openadapt.param-provenance/v1"] = PROVENANCE_SCHEMA
    params: dict[str, ParamProvenance]

    def documents(self) -> set[str]:
        return {it.source.sha256 for it in self._cited().values() if it.source.sha256}

    def has_documents(self) -> bool:
        return bool(self._cited())

    def matches(self, params: Mapping[str, object]) -> list[str]:
        """The names whose values in `params` are not the ones recorded here."""
        return sorted(name for name, it in self.params.items() if str(params.get(name, it.value)) != it.value)

    def _cited(self) -> dict[str, ParamProvenance]:
        return {name: it for name, it in self.params.items() if it.source.kind != "instruction"}


class Extractor(Protocol):
    """A second way to read a value. Its `name` goes into the receipt."""

    name: str

    def read(self, document: Any, name: str, ref: SourceRef) -> str | None: ...


@dataclass
class CallableExtractor:
    name: str
    fn: Callable[[Any, str, SourceRef], str | None]

    def read(self, document: Any, name: str, ref: SourceRef) -> str | None:
        return self.fn(document, name, ref)


@dataclass
class LabelExtractor:
    """Intake's own label matching, over the whole document."""

    specs: Mapping[str, ParamSpec]
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    name: str = "intake:local"
    date_formats: Mapping[str, str] = field(default_factory=dict)

    def read(self, document: Any, name: str, ref: SourceRef) -> str | None:
        if name not in self.specs:
            return None
        aliases = {name: [*self.aliases.get(name, ()), *filter(None, [ref.label])]}
        found = extract_fields(
            document, {name: self.specs[name]}, aliases=aliases, date_formats=self.date_formats
        )
        return None if found.fields[name].error else found.fields[name].value


class _DefaultExtractor(LabelExtractor):
    """Stands for the reading that Rust makes when it is given none."""


@dataclass
class FieldCheck:
    name: str
    #: `agree`, `disagree`, `missing`, `no_document`, `not_independent` or `instruction`.
    result: str


@dataclass
class CrossCheck:
    #: `agree`, `hold` or `instruction`.
    status: str
    second_extractor: str
    fields: list[FieldCheck] = field(default_factory=list)

    @property
    def disagreements(self) -> list[str]:
        return [check.name for check in self.fields if check.result not in ("agree", "instruction")]

    def summary(self) -> dict[str, Any]:
        counts = dict(Counter(sorted(check.result for check in self.fields)))
        named = {"status": self.status, "second_extractor": self.second_extractor}
        return {**named, "fields": counts, "held_fields": self.disagreements}


def default_extractor(provenance: ProvenanceFile) -> LabelExtractor:
    from .ir import ParamSpec

    return _DefaultExtractor({name: ParamSpec(name=name) for name in provenance.params})


def cross_check(provenance: ProvenanceFile, documents: Mapping[str, Any], second: Extractor) -> CrossCheck:
    """What the guard does before a save: compares each value with a second reading of its document."""
    status, results = _sources(provenance, documents, second).cross_check()
    checks = [FieldCheck(name, results.get(name, "instruction")) for name in sorted(provenance.params)]
    return CrossCheck(status, second.name, checks)


def sha256_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def document_sha256(path: Path | str) -> str:
    return sha256_bytes(Path(path).read_bytes())


def read_sources(paths: Iterable[Path | str]) -> dict[str, IntakeDocument]:
    """Each document by the digest that cites it."""
    return {document_sha256(path): read_document(path) for path in paths}


def load_provenance(path: Path | str) -> ProvenanceFile:
    return ProvenanceFile.model_validate_json(Path(path).read_bytes())


def from_intake(result: IntakeResult, document_sha: str, *, extractor: str | None = None) -> ProvenanceFile:
    provenance = ProvenanceFile.model_validate(json.loads(result._found.provenance()))
    for origin in provenance._cited().values():
        origin.source.sha256 = document_sha
        if extractor and origin.extractor != "person":
            origin.extractor = extractor
    return provenance


def _sources(provenance: object, documents: Mapping[str, Any], second: Extractor | None) -> _native.Sources:
    try:
        cited = ProvenanceFile.model_validate(provenance)
    except ValueError as error:
        raise ValueError(f"the provenance is not valid: {error}") from None
    if second is None or isinstance(second, _DefaultExtractor):
        if not all(isinstance(document, IntakeDocument) for document in documents.values()):
            raise ValueError("documents must map each digest to an IntakeDocument, as read_sources does")
        laid_out = [(sha256, document._laid_out()) for sha256, document in documents.items()]
        return _native.Sources.by_labels(cited.model_dump_json(), laid_out)
    readings = {
        name: second.read(documents[origin.source.sha256], name, origin.source)
        for name, origin in cited._cited().items()
        if origin.source.sha256 is not None and origin.source.sha256 in documents
    }
    return _native.Sources.read_by(cited.model_dump_json(), second.name, readings)
