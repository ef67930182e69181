"""When two values are the same, and the keys that follow, as docs/json.md defines them."""

import math
import struct
from decimal import Context, Decimal

from bson import Decimal128

from harness.plain_json import is_uuid, plain_value
from harness.raw_bson import Field, Kind, document_of, fields_of, integer, string_bytes

_TAGS = ("$bson:", "$oid:", "$string:", "$int:", "$uuid:")


def canonical_bytes(field: Field) -> bytes:
    """The type byte and the encoding of one fixed choice among the values that equal it."""
    kind, _, value = _canonical(field)
    return bytes([kind]) + value


def key_of(identifier: Field, bare_type: str) -> str:
    """`bare_type`, such as "oid", is the one that the target stores without a tag."""
    identifier = _canonical(identifier)
    key_type = _key_type(identifier)
    if key_type == "bson":
        return f"$bson:{canonical_bytes(identifier).hex()}"
    text = str(plain_value(identifier))
    return text if key_type == bare_type and not text.startswith(_TAGS) else f"${key_type}:{text}"


def _key_type(identifier: Field) -> str:
    if identifier.kind == Kind.STRING:
        text = string_bytes(identifier.value)
        is_clean = b"\0" not in text and text.decode(errors="ignore").encode() == text
        return "string" if is_clean else "bson"
    if is_uuid(identifier):
        return "uuid"
    names: dict[int, str] = {Kind.OBJECT_ID: "oid", Kind.INT64: "int"}
    return names.get(identifier.kind, "bson")


def _canonical(field: Field) -> Field:
    match field.kind:
        case Kind.INT32:
            return _number(field.name, Decimal(integer(field.value)))
        case Kind.DOUBLE:
            return _number(field.name, Decimal(struct.unpack("<d", field.value)[0]))
        case Kind.DECIMAL:
            return _number(field.name, Decimal128.from_bid(field.value).to_decimal())
        case Kind.SYMBOL:
            return field._replace(kind=Kind.STRING)
        case Kind.DOCUMENT | Kind.ARRAY:
            return field._replace(value=document_of(map(_canonical, fields_of(field.value))))
    return field


def _number(name: bytes, number: Decimal) -> Field:
    if number.is_nan():
        return Field(Kind.DOUBLE, name, struct.pack("<d", math.nan))
    if -(2**63) <= number < 2**63 and number == int(number):
        return Field(Kind.INT64, name, struct.pack("<q", int(number)))
    if Decimal(float(number)) == number:
        return Field(Kind.DOUBLE, name, struct.pack("<d", float(number)))
    return Field(Kind.DECIMAL, name, Decimal128(number.normalize(Context(prec=34))).bid)
