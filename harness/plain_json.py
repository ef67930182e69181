"""Plain JSON and keys as docs/json.md defines them, as the values that json.loads would give."""

import base64
import math
import struct
import uuid
from datetime import datetime, timedelta
from typing import Any

from bson import Decimal128
from harness.raw_bson import Field, Kind, fields_of, integer, string_bytes


def plain_document(document: bytes) -> dict[str, Any]:
    return {each.name.decode(errors="replace"): plain_value(each) for each in fields_of(document)}


def plain_value(field: Field) -> Any:
    value = field.value
    match field.kind:
        case Kind.STRING | Kind.SYMBOL | Kind.CODE:
            return string_bytes(value).decode(errors="replace")
        case Kind.INT32 | Kind.INT64:
            return integer(value)
        case Kind.DOUBLE:
            (number,) = struct.unpack("<d", value)
            return number if math.isfinite(number) else str(number)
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
            time = datetime(1970, 1, 1) + timedelta(milliseconds=integer(value))
            return time.isoformat(timespec="milliseconds") + "Z"
        case Kind.DECIMAL:
            return str(Decimal128.from_bid(value))
        case Kind.BINARY if value[4] == 4 and len(value) == 21:
            return str(uuid.UUID(bytes=value[5:]))
        case Kind.BINARY:
            return base64.b64encode(value[5:]).decode()
    raise ValueError(f"no plain form for BSON type {field.kind}")


def key_of(identifier: Field) -> str:
    return str(plain_value(identifier))
