"""BSON taken apart without decoding, so that types, order and repeated names survive."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    DOUBLE = 0x01
    STRING = 0x02
    DOCUMENT = 0x03
    ARRAY = 0x04
    BINARY = 0x05
    UNDEFINED = 0x06
    OBJECT_ID = 0x07
    BOOLEAN = 0x08
    DATE = 0x09
    NULL = 0x0A
    REGEX = 0x0B
    DB_POINTER = 0x0C
    CODE = 0x0D
    SYMBOL = 0x0E
    CODE_WITH_SCOPE = 0x0F
    INT32 = 0x10
    TIMESTAMP = 0x11
    INT64 = 0x12
    DECIMAL = 0x13
    MAX_KEY = 0x7F
    MIN_KEY = 0xFF


class Field(NamedTuple):
    kind: int
    name: bytes
    value: bytes


_FIXED_SIZES: dict[int, int] = {
    **dict.fromkeys((Kind.UNDEFINED, Kind.NULL, Kind.MIN_KEY, Kind.MAX_KEY), 0),
    **dict.fromkeys((Kind.DOUBLE, Kind.DATE, Kind.TIMESTAMP, Kind.INT64), 8),
    Kind.BOOLEAN: 1,
    Kind.INT32: 4,
    Kind.OBJECT_ID: 12,
    Kind.DECIMAL: 16,
}
_BYTES_BEYOND_LENGTH: dict[int, int] = {
    **dict.fromkeys((Kind.DOCUMENT, Kind.ARRAY, Kind.CODE_WITH_SCOPE), 0),
    **dict.fromkeys((Kind.STRING, Kind.CODE, Kind.SYMBOL), 4),
    Kind.BINARY: 5,
    Kind.DB_POINTER: 16,
}


def fields_of(document: bytes) -> list[Field]:
    fields = []
    offset = 4
    while kind := document[offset]:
        start = document.index(0, offset + 1) + 1
        end = start + _value_size(kind, document, start)
        fields.append(Field(kind, document[offset + 1 : start - 1], document[start:end]))
        offset = end
    return fields


def document_of(fields: Iterable[Field]) -> bytes:
    body = b"".join(bytes([kind]) + name + b"\0" + value for kind, name, value in fields)
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def array_of(elements: Iterable[Field]) -> bytes:
    return document_of(each._replace(name=b"%d" % n) for n, each in enumerate(elements))


def id_of(document: bytes) -> Field:
    return next(field for field in fields_of(document) if field.name == b"_id")


def string_field(name: bytes, text: bytes) -> Field:
    return Field(Kind.STRING, name, struct.pack("<i", len(text) + 1) + text + b"\0")


def string_bytes(value: bytes) -> bytes:
    return value[4:-1]


def integer(value: bytes) -> int:
    return int.from_bytes(value, "little", signed=True)


def _value_size(kind: int, document: bytes, start: int) -> int:
    if kind in _FIXED_SIZES:
        return _FIXED_SIZES[kind]
    if kind == Kind.REGEX:
        return document.index(0, document.index(0, start) + 1) + 1 - start
    return integer(document[start : start + 4]) + _BYTES_BEYOND_LENGTH[kind]
