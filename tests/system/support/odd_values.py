"""Values that are legal in BSON, and that programs get wrong."""

import math
import struct
import uuid
from datetime import datetime

import bson
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, MaxKey, MinKey, ObjectId, Timestamp
from bson.raw_bson import RawBSONDocument

from harness.raw_bson import Field, Kind, document_of, fields_of, string_field

OBJECT_ID = ObjectId("65a1b2c3d4e5f60718293a4b")
UUID = Binary.from_uuid(uuid.UUID("00112233-4455-6677-8899-aabbccddeeff"))

IDS_OF_EVERY_TYPE = [
    *(MinKey(), None, math.nan, -math.inf, -1, 2.5, Int64(2**53 + 1), Decimal128("1E+400")),
    *("", "text", {}, {"a": 1}, b"bytes", UUID, OBJECT_ID, False, True),
    *(datetime(2026, 1, 31), Timestamp(1, 1), Code("x"), MaxKey()),
]

IDS_THAT_LOOK_ALIKE = [
    *(5, "5", "$int:5", "$string:5", 5.5, "", " ", "a\0b", "a\0c", "a", "A"),
    *("x" * 600, "x" * 599 + "y", OBJECT_ID, str(OBJECT_ID), UUID, str(UUID.as_uuid())),
    *({"a": 1, "b": 2}, {"b": 2, "a": 1}, Int64(2**53), Int64(2**53 + 1), True, "true", 1),
    *(None, "null", Binary(b"ab", 0), Binary(b"ab", 128)),
]

EXTREMES = {
    "nan": math.nan,
    "infinity": math.inf,
    "minus infinity": -math.inf,
    "minus zero": -0.0,
    "beyond a double": Int64(2**53 + 1),
    "decimal": Decimal128("1234567890123456789012345678901.234"),
    "year 0": DatetimeMS(-62_167_219_200_000),
    "year 12000": DatetimeMS(316_516_204_800_000),
    "first date": DatetimeMS(-(2**63)),
    "last date": DatetimeMS(2**63 - 1),
    "zero timestamp": [Timestamp(0, 0)],
}


def fields(**values: object) -> list[Field]:
    return fields_of(bson.encode(values))


def raw(*parts: Field) -> RawBSONDocument:
    return RawBSONDocument(document_of(parts))


EVERY_TYPE = [
    *fields(double=1.0, string="é", document={"a": 1}, array=[1, [2]], oid=OBJECT_ID, yes=True),
    *fields(binary=b"ab", old_binary=Binary(b"ab", 2), uuid=UUID, own_binary=Binary(b"ab", 128)),
    *fields(date=datetime(2026, 1, 31), null=None, regex=bson.Regex("^a", "i"), code=Code("x")),
    *fields(scoped=Code("x", {"x": 1}), int32=1, int64=Int64(1), timestamp=Timestamp(1, 2)),
    *fields(decimal=Decimal128("10.750"), low=MinKey(), high=MaxKey()),
    Field(Kind.UNDEFINED, b"undefined", b""),
    string_field(b"symbol", b"s")._replace(kind=Kind.SYMBOL),
    Field(Kind.DB_POINTER, b"pointer", string_field(b"", b"users").value + OBJECT_ID.binary),
    Field(Kind.DOUBLE, b"nan with a payload", struct.pack("<Q", 0x7FF8_0000_0000_0123)),
]
