"""The base of the models in `ir`."""

import json
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python


class Model(BaseModel):
    """Keeps the keys that it does not declare, so that a file of any release survives an edit."""

    model_config = ConfigDict(extra="allow")
    # Fields whose default differs from what the engine takes their absence to mean.
    _always_written: ClassVar[tuple[str, ...]] = ()
    # Fields that only one of the two bundle formats has, or has in this shape.
    _never_written_empty: ClassVar[tuple[str, ...]] = ()

    def _json(self) -> str:
        """As it goes to disk. A default that was never in the file stays out, which keeps the digest."""
        return json.dumps(_written(self), allow_nan=False)

    def _is_written(self, name: str, value: object) -> bool:
        if name in self._never_written_empty:
            return bool(value)
        field = type(self).model_fields.get(name)
        if field is None or name in self.model_fields_set or name in self._always_written:
            return True
        return bool(value != field.get_default(call_default_factory=True))


def _written(value: Any) -> Any:
    match value:
        case Model():
            return {name: _written(member) for name, member in value if value._is_written(name, member)}
        case BaseModel():
            return value.model_dump(mode="json", serialize_as_any=True, warnings=False)
        case dict():
            return {name: _written(member) for name, member in value.items()}
        case list() | tuple():
            return [_written(item) for item in value]
        case _:
            return to_jsonable_python(value)
