"""Python values to and from the JSON that the Rust judge compares."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

# A number that JSON cannot keep exactly is an object with this one member.
LONG_NUMBER = "$number"


def dumps(value: object) -> str:
    return json.dumps(_plain(value))


def loads(text: str) -> Any:
    def exact(members: dict[str, Any]) -> object:
        return Decimal(members[LONG_NUMBER]) if members.keys() == {LONG_NUMBER} else members

    return json.loads(text, object_hook=exact)


def texts(params: Mapping[str, object] | None) -> dict[str, str]:
    """Parameters as they would be typed. One that is `None` was not given."""
    return {name: _text(value) for name, value in (params or {}).items() if value is not None}


def _text(value: object) -> str:
    match value:
        case Enum():
            return _text(value.value)
        case bool():
            return json.dumps(value)
        case float():
            return repr(value).removesuffix(".0")
        case _:
            return str(value)


def _plain(value: object) -> object:
    match value:
        case Enum():
            return _plain(value.value)
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) < 2**63 else {LONG_NUMBER: str(value)}
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
        case Decimal():
            return {LONG_NUMBER: str(value)} if value.is_finite() else {"float": str(value)}
        case bytes() | bytearray() | memoryview():
            return "0x" + value.hex()
        case date() | time():
            return value.isoformat()
        case Mapping():
            return {str(key): _plain(member) for key, member in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case _:
            return str(value)
