"""Plain JSON as docs/json.md defines it, as the values that json.loads would give."""

import base64
import json
import math
import struct
import uuid
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from bson import Decimal128

from harness.raw_bson import Field, Kind, fields_of, integer, string_bytes

_OLD_BINARY, _UUID = 2, 4
_MILLISECONDS_IN_400_YEARS = 146_097 * 86_400_000


def plain_document(document: bytes) -> dict[str, Any]:
    fields = fields_of(document)
    names = [_text(field.name) for field in fields]
    plain: dict[str, Any] = {}
    for name, field in zip(names, fields, strict=True):
        plain[_numbered(name, {*plain, *names}) if name in plain else name] = plain_value(field)
    return plain


def plain_value(field: Field) -> Any:
    value = field.value
    match field.kind:
        case Kind.STRING | Kind.SYMBOL | Kind.CODE:
            return _text(string_bytes(value))
        case Kind.INT32 | Kind.INT64:
            return integer(value)
        case Kind.DOUBLE:
            (number,) = struct.unpack("<d", value)
            return number if math.isfinite(number) else json.dumps(number)
        case Kind.DOCUMENT:
            return plain_document(value)
        case Kind.ARRAY:
            return [plain_value(element) for element in fields_of(value)]
        case Kind.BOOLEAN:
            return bool(value[0])
        case Kind.NULL | Kind.UNDEFINED:
            return None
        case Kind.OBJECT_ID:
            return value.hex()
        case Kind.DATE:
            return _date(integer(value))
        case Kind.DECIMAL:
            return str(Decimal128.from_bid(value))
        case Kind.BINARY if is_uuid(field):
            return str(uuid.UUID(bytes=value[5:]))
        case Kind.BINARY:
            return base64.b64encode(value[9 if value[4] == _OLD_BINARY else 5 :]).decode()
        case Kind.TIMESTAMP:
            increment, seconds = struct.unpack("<II", value)
            return {"t": seconds, "i": increment}
        case Kind.REGEX:
            pattern, options, _ = value.split(b"\0")
            return f"/{_text(pattern)}/{_text(options)}"
        case Kind.DB_POINTER:
            return {"$ref": _text(string_bytes(value[:-12])), "$id": value[-12:].hex()}
        case Kind.CODE_WITH_SCOPE:
            scope = 8 + integer(value[4:8])
            code = _text(string_bytes(value[4:scope]))
            return {"$code": code, "$scope": plain_document(value[scope:])}
        case Kind.MIN_KEY:
            return {"$minKey": 1}
        case Kind.MAX_KEY:
            return {"$maxKey": 1}
    raise ValueError(f"{field.kind} is no BSON type")


def is_uuid(field: Field) -> bool:
    return field.kind == Kind.BINARY and field.value[4] == _UUID and integer(field.value[:4]) == 16


def _text(utf8: bytes) -> str:
    return utf8.decode(errors="backslashreplace")


def _numbered(name: str, taken: set[str]) -> str:
    return next(f"{name}#{n}" for n in count(2) if f"{name}#{n}" not in taken)


def _date(milliseconds: int) -> str:
    # Python's years end at 9999, but the calendar repeats.
    cycles, rest = divmod(milliseconds, _MILLISECONDS_IN_400_YEARS)
    time = datetime(1970, 1, 1) + timedelta(milliseconds=rest)
    year = time.year + 400 * cycles
    spelt = f"{year:04}" if 0 <= year <= 9999 else f"{year:+07}"
    return f"{spelt}{time.isoformat(timespec='milliseconds')[4:]}Z"
