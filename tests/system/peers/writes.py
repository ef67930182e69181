"""Writes that show every form of key and value, and whose messages do not depend on timing.

No document changes again after an update, so a lookup finds the same whenever it runs.
"""

import math
from datetime import datetime

from bson import Binary, Code, DatetimeMS, Decimal128, Int64, ObjectId, Regex, Timestamp
from pymongo.database import Database

from harness.raw_bson import Field
from harness.server import Document
from support.odd_values import EVERY_TYPE, EXTREMES, IDS_OF_EVERY_TYPE, fields, raw

LAST_ID = "the-last-write"
LAST_COPIED = ("the-last-order", "1" * 24)

TEXTS = [
    *('quote " backslash \\ slash /', "\b\f\n\r\t\x01\x1f\x7f", "é ß Ж 漢 ب", "e\u0301 ʰ \u0903"),
    *("\u0080\u00a0\u00ad\u200b\u2028\u2029\ufeff\ufffd\ue000", "😀 €™ ½ Ⅷ “q” ‿"),
]
DOUBLES = [
    *(0.1, 1.0, 20.21, 100.0, 9999999.0, 1e7, 12345678.9, 1e-3, 9.99e-4, 1e21, 1e23, 2e-3),
    *(-1.5e-10, 5e-324, 1.7976931348623157e308, 2.0**63, 1 / 3, math.inf),
]
DATES = [
    DatetimeMS(milliseconds)
    for milliseconds in (0, -1, 1, 120, 1577863627100, -(10**12), 253402300799999, 253402300800000)
]
DECIMALS = [Decimal128(text) for text in ("1.50", "-0", "1E-7", "NaN", "-Infinity", "0.000001")]
IDS = [
    *IDS_OF_EVERY_TYPE,
    *TEXTS,
    *DATES[:5],
    *(7, Int64(8), 9.0, 1e10, 1.25e-5, math.inf, Decimal128("10.5"), "x" * 600),
    *(Binary(b"ab", 0xAB), Binary(bytes(range(16)), 3)),
    {"b": Int64(2), "a": [1.0, ObjectId("0" * 24)]},
    {"at": datetime(2026, 1, 31), "in": {"x": None}},
]


def _collection_for(key: object) -> str:
    """Keeps types of number apart: with tombstones, their keys deliberately take the first's."""
    if isinstance(key, dict):
        return f"ids_of_{len(key)}_fields"
    return f"ids_{type(key).__name__}" if type(key) in (int, Int64, float, Decimal128) else "ids"


def odd_documents(first_id: int) -> list[list[Field]]:
    bodies = [
        *([field] for field in EVERY_TYPE),
        *(fields(**{name: value}) for name, value in EXTREMES.items()),
        fields(texts=TEXTS, names=dict.fromkeys(TEXTS, 1), nul="a\0b"),
        fields(doubles=DOUBLES),
        fields(dates=DATES),
        fields(decimals=DECIMALS),
        fields(integers=[0, -(2**31), 2**31, Int64(-(2**63)), Int64(2**63 - 1)]),
        fields(empty=[{}, [], "", b""], nested={"a": [{"b": [[1, 2], {"c": None}]}]}, meta=1),
        fields(regexes=[Regex('a/"\\d', "imsx"), Regex("")], high=Timestamp(2**32 - 1, 2**31)),
        fields(binaries=[Binary(b"\xfb\xff", 0xAB), Binary(bytes(16), 3)], code=Code("é\n")),
    ]
    return [[*fields(_id=first_id + at), *body] for at, body in enumerate(bodies)]


def before_the_start(db: Database[Document]) -> None:
    db.create_collection("orders", changeStreamPreAndPostImages={"enabled": True})
    db.orders.insert_many([raw(*document) for document in odd_documents(1000)])
    db.orders.insert_many({"_id": at, "list": [1, 2, 3], "a": {"b": 1}} for at in range(100, 110))
    db.orders.insert_one({"_id": LAST_COPIED[0]})
    db.ids.insert_one({"_id": ObjectId(LAST_COPIED[1])})


def after_the_start(db: Database[Document]) -> None:
    for key in IDS:
        db[_collection_for(key)].insert_one({"_id": key})
        db[_collection_for(key)].delete_one({"_id": key})
    orders = db.orders
    orders.insert_many([raw(*document) for document in odd_documents(2000)])
    for at, document in enumerate(odd_documents(0)):
        orders.insert_one({"_id": 3000 + at})
        orders.update_one({"_id": 3000 + at}, {"$set": raw(*document[1:])})
    orders.update_one({"_id": 100}, {"$set": {"a.b": 2, "status": "paid"}})
    orders.update_one({"_id": 101}, {"$unset": {"a": 1, "list": 1}})
    orders.update_one({"_id": 102}, {"$push": {"list": 4}})
    orders.insert_one({"_id": 200, "list": ["x" * 50] * 9})
    orders.update_one({"_id": 200}, [{"$set": {"list": {"$slice": ["$list", 7]}}}])
    orders.replace_one({"_id": 103}, {"status": "paid"})
    orders.delete_one({"_id": 104})
    with db.client.start_session() as session, session.start_transaction():
        orders.insert_one({"_id": 201, "status": "paid"}, session=session)
        orders.update_one({"_id": 105}, {"$inc": {"n": Int64(1)}}, session=session)
        orders.delete_one({"_id": 106}, session=session)
    orders.insert_one({"_id": LAST_ID, "status": "paid"})
