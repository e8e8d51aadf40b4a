"""`workflow.json`. These hold data; the Rust code seals, checks and runs it."""

import json
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PrivateAttr, ValidationError

from .. import _native
from .._model import Model
from ..bundle_validation import BundleIntegrityError, BundleValidationError
from ..runtime.effects.effect import Effect

Region = tuple[int, int, int, int]
Risk = Literal["reversible", "irreversible"]
Json = dict[str, Any]


class ActionKind(str, Enum):
    CLICK = "click"
    DOUBLE_CLICK = "double_click"
    RIGHT_CLICK = "right_click"
    DRAG = "drag"
    TYPE = "type"
    SELECT_OPTION = "select_option"
    SET_CHECKED = "set_checked"
    KEY = "key"
    HOTKEY = "hotkey"
    WAIT = "wait"
    SCROLL = "scroll"
    READ = "read"
    SWITCH_SURFACE = "switch_surface"


class PostconditionKind(str, Enum):
    TEXT_PRESENT = "text_present"
    TEXT_ABSENT = "text_absent"
    REGION_STABLE = "region_stable"
    URL_CHANGED = "url_changed"
    TITLE_CHANGED = "title_changed"
    NEW_TAB_OPENED = "new_tab_opened"
    LOCAL_EDIT = "local_edit"
    FIELD_VALUE = "field_value"
    NO_DUPLICATE_CANDIDATE = "no_duplicate_candidate"


class ParamKind(str, Enum):
    STRING = "string"
    DATE = "date"
    ENUM = "enum"
    NUMBER = "number"
    BOOLEAN = "boolean"
    ENTITY_REF = "entity_ref"


class Landmark(Model):
    relation: Literal["left_of", "right_of", "above", "below"]
    ocr_text: str
    distance_px: int
    match_mode: Literal["fuzzy", "exact"] = "fuzzy"
    dx_px: int | None = None
    dy_px: int | None = None


class StructuralLocator(Model):
    selector: str | None = None
    frame_path: list[str] | None = None
    role: str | None = None
    name: str | None = None
    automation_id: str | None = None
    window_name: str | None = None


class Anchor(Model):
    """How a step of the Python engine's bundles finds its control. Ours have `Step.target`."""

    template: str
    structural: StructuralLocator | None = None
    region: Region
    click_point: tuple[int, int]
    ocr_text: str | None = None
    context_text: str | None = None
    structured_identity: str | None = None
    record_key: str | None = None
    structured_row: bool | None = None
    identity_template: Json | None = None
    identifier_crop: str | None = None
    identifier_region: Region | None = None
    landmarks: list[Landmark] = Field(default_factory=list)
    search_pad: int = 80


class Postcondition(Model):
    kind: PostconditionKind
    text: str | None = None
    region: Region | None = None
    phash: str | None = None
    phash_tolerance: int = 8
    timeout_s: float = 5.0
    template: str | None = None
    field_selector: str | None = None
    param: str | None = None
    candidate_rows: str | None = None
    candidate_frame_path: tuple[str, ...] | None = None
    candidate_params: tuple[str, ...] | None = None
    _always_written = ("timeout_s",)


class ParamSpec(Model):
    name: str
    type: ParamKind = ParamKind.STRING
    example: str | bool | int | float | None = None
    required: bool = True
    choices: list[str] = Field(default_factory=list)


class ApiIdentityBinding(Model):
    """A parameter that names the record, and so must be in the request."""

    key: str
    param: str


class ApiBinding(Model):
    """The request that stands for the screen steps. `{name}` in a template is that parameter's value."""

    kind: str = "rest"
    on_unavailable: Literal["gui", "halt"] = "gui"
    method: str = "POST"
    url_template: str
    body_template: Json = Field(default_factory=dict)
    query: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    expected_status: list[int] = Field(default_factory=list)
    timeout_s: float | None = None
    effects: list[Effect] = Field(default_factory=list)
    identity: list[ApiIdentityBinding] = Field(default_factory=list)
    recorded: Json | None = None
    admission: Json | None = None


class DialogResponse(Model):
    response: Literal["accept", "dismiss"]
    message: str | None = None
    message_pattern: str | None = None
    text: str | None = None
    param: str | None = None
    others: list[Json] = Field(default_factory=list)
    _never_written_empty = ("param", "others")


class Step(Model):
    id: str
    intent: str
    action: ActionKind
    anchor: Anchor | None = None
    text: str | None = None
    param: str | None = None
    secret: bool = False
    field_label: str | None = None
    selection_commit_key: str | None = None
    selection_region: Region | None = None
    target_param: str | None = None
    key: str | None = None
    modifiers: list[str] = Field(default_factory=list)
    drag_end_anchor: Anchor | None = None
    scroll_dx: int | None = None
    scroll_dy: int | None = None
    expect: list[Postcondition] = Field(default_factory=list)
    effects: list[Effect] = Field(default_factory=list)
    api_binding: ApiBinding | None = None
    risk: Risk = "reversible"
    risk_explanation: str | None = None
    risk_review_required: bool = False
    wait_until: Json | None = None
    guard: Json | None = None
    read: Json | None = None
    read_gate: Json | None = None
    surface: str | None = None
    opens: list[str] = Field(default_factory=list)
    surface_origin: str | None = None
    closes_surface: bool = False
    dialog: DialogResponse | None = None
    timeout_s: float = 10.0
    identity_armed: bool | None = None
    identity_unarmed_reason: str | None = None
    identifier_crop_missing_reason: str | None = None
    hover: Json | list[Json] | None = None
    submit_binding: Json | None = None
    submit_binding_unbound_reason: str | None = None

    target: Json = Field(default_factory=dict)
    shows: list[Json] = Field(default_factory=list)
    audit: Json | None = None
    form: list[str] = Field(default_factory=list)
    append: bool = False
    implied: bool = False
    when: Json | None = None
    otherwise: Json | None = None
    actor: str | None = None
    widget: Json | str | None = None
    traffic: Json | None = None
    adds: list[Json] = Field(default_factory=list)
    undoes: Json | None = None
    then: list[Json] = Field(default_factory=list)
    _always_written = ("timeout_s",)
    _never_written_empty = (
        "hover",
        "target",
        "shows",
        "audit",
        "form",
        "append",
        "implied",
        "when",
        "otherwise",
        "actor",
        "widget",
        "traffic",
        "adds",
        "undoes",
        "then",
    )


class BundleProvenance(Model):
    compiler_version: str = ""
    source_recording_sha256: str | None = None
    compiler_config_sha256: str | None = None
    created_at: str = ""
    policy_name: str | None = None
    certified: bool = False
    certification_status: str | None = None
    certified_at: str | None = None
    expires_at: str | None = None
    certification_invalidated_at: str | None = None
    certification_invalidation_reason: str | None = None
    governed_authorization_template: Json | None = None


class BundleManifest(Model):
    schema_version: int = 2
    content_digest: str = ""
    file_hashes: dict[str, str] = Field(default_factory=dict)
    provenance: BundleProvenance = Field(default_factory=BundleProvenance)
    encrypted: bool = False


class Workflow(Model):
    """A compiled program. Edit it in place, then `save` it or give it to a `Replayer`."""

    schema_version: int = 2
    name: str
    recording_id: str | None = None
    contains_phi: bool = False
    phi_scrubbed: bool = False
    encrypted: bool = False
    created_at: str = ""
    viewport: tuple[int, int] | None = None
    backend_hints: Json | None = None
    surface: str | None = None
    execution_mode: str | None = None
    params: dict[str, str] = Field(default_factory=dict)
    param_specs: dict[str, ParamSpec] = Field(default_factory=dict)
    secret_params: list[str] = Field(default_factory=list)
    steps: list[Step] = Field(default_factory=list)
    interstitials: list[Json] = Field(default_factory=list)
    program: Json | None = None
    subflows: dict[str, Json] = Field(default_factory=dict)
    data_sources: dict[str, Json] = Field(default_factory=dict)
    qualification: Json | None = None
    minimum_readback: str | None = None
    surfaces: list[Json] = Field(default_factory=list)
    origin: str | None = None
    guard_sources: dict[str, Json] = Field(default_factory=dict)
    undo_steps: list[Json] = Field(default_factory=list)
    manifest: BundleManifest | None = None

    program_format: int = 0
    traffic: Json = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    banners: list[Json] = Field(default_factory=list)
    window: Json | None = None
    for_each: Json | None = None
    _always_written = ("schema_version",)
    _never_written_empty = ("program_format", "traffic", "notes", "banners", "window", "for_each")
    _folder: Path | None = PrivateAttr(None)
    _key: str | None = PrivateAttr(None)
    # What the file says for `encrypted`, where that differs from the truth: the digest covers it.
    _as_stored: dict[str, bool] | None = PrivateAttr(None)

    @classmethod
    def load(
        cls,
        bundle_dir: Path | str,
        *,
        validate: bool = True,
        verify_integrity: bool = True,
        key: str | None = None,
    ) -> "Workflow":
        """Reads a bundle. A sealed one opens with `key`, or else with `OPENADAPT_BUNDLE_KEY`."""
        folder = Path(bundle_dir).absolute()
        if not (folder / "workflow.json").exists() and not _native.is_sealed(folder):
            raise FileNotFoundError(f"{bundle_dir} is not a bundle: it has no workflow.json")
        text = _native.with_key(key, lambda: _native.read_workflow(folder))
        if verify_integrity:
            try:
                _native.with_key(key, lambda: _native.check_bundle_digest(folder))
            except ValueError as error:
                raise BundleIntegrityError(str(error)) from None
        if validate:
            _validate(text)
        try:
            workflow = cls.model_validate_json(text)
        except ValidationError as error:
            raise BundleValidationError(f"{bundle_dir}: {error}") from None
        workflow._is_from(folder, key)
        return workflow

    def save(
        self,
        bundle_dir: Path | str,
        *,
        seal_manifest: bool = True,
        encrypt: bool = False,
        key: str | None = None,
    ) -> Path:
        """Writes and reseals `workflow.json`. A new folder also gets the templates and `deploy.yaml`.

        The bundle is encrypted with `encrypt` or a `key`, and whenever this workflow came from one that is.
        """
        folder, text = Path(bundle_dir), self._json()
        _validate(text)
        # A copy of a sealed workflow does not know its folder.
        is_a_sealed_copy = self._folder is None and bool(self.manifest and self.manifest.encrypted)
        encrypt, key = encrypt or key is not None or is_a_sealed_copy, key or self._key
        save = partial(_native.save_workflow, folder, self._folder, text, seal_manifest, encrypt)
        manifest = json.loads(_native.with_key(key, save))
        self.manifest = manifest and BundleManifest.model_validate(manifest)
        self._is_from(folder.absolute(), key)
        written = folder / "workflow.json"
        return written if written.exists() else folder / "workflow.json.enc"

    def _is_from(self, folder: Path, key: str | None) -> None:
        is_sealed = _native.is_sealed(folder)
        self._folder, self._key = folder, key if is_sealed else None
        if self.encrypted != is_sealed and self._as_stored is None:
            self._as_stored = self.model_dump(include={"encrypted"}, exclude_unset=True)
        if self._as_stored is not None:
            self.encrypted = is_sealed
        if self.manifest:
            self.manifest.encrypted = is_sealed

    def _json(self) -> str:
        if self._as_stored is None:
            return super()._json()
        members = json.loads(super()._json())
        members.pop("encrypted", None)
        return json.dumps(members | self._as_stored)

    def __eq__(self, other: object) -> bool:
        """The folder that it came from makes no difference."""
        return isinstance(other, Workflow) and dict(self) == dict(other)


def _validate(text: str) -> None:
    try:
        _native.validate_workflow(text)
    except ValueError as error:
        raise BundleValidationError(str(error)) from None
