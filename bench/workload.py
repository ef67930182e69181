"""Documents of about 1 kB, and backlogs of changes to them."""

import itertools
import struct
import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache
from random import Random
from typing import Any

import bson
from bson import Decimal128, Int64, ObjectId
from bson.raw_bson import RawBSONDocument
from pymongo import UpdateOne

from harness.server import Collection, Document

EXCLUDED = ["email", "passwordHash"]
# Far more than fit in one of the server's compressed blocks, so repeats make nothing cheaper.
DISTINCT_BODIES = 2000
ZIPF_EXPONENT = 1.1
ATTACHMENT = "attachment"
_WRITES_PER_COMMAND = 10_000
_MIXED_RUN = 100
_STATUSES = ("placed", "paid", "packed", "shipped", "returned")
_EPOCH = datetime(2025, 1, 1)


def insert(collection: Collection, count: int, first: int = 0, attachment_bytes: int = 0) -> None:
    """Documents with rising ObjectIds, as an application would make them."""
    bodies = _bodies(attachment_bytes)
    numbers = range(first, first + count)
    insert_raw(collection, (_with_id(number, bodies[number % len(bodies)]) for number in numbers))


def insert_raw(collection: Collection, documents: Iterable[bytes]) -> None:
    for batch in itertools.batched(documents, _WRITES_PER_COMMAND):
        collection.insert_many(map(RawBSONDocument, batch), ordered=False)


def without_excluded(collection: Collection) -> Iterable[Any]:
    """Raw batches, in `_id` order."""
    return collection.find_raw_batches({}, dict.fromkeys(EXCLUDED, 0)).sort("_id")


def update_hot_keys(collection: Collection, count: int) -> None:
    """The hot keys are scattered over the collection, which has `count` documents."""
    random = Random(1)
    weights = [rank**-ZIPF_EXPONENT for rank in range(1, count + 1)]
    _update(collection, random.choices(random.sample(range(count), count), weights, k=count))


def update_uniformly(collection: Collection, count: int) -> None:
    _update(collection, Random(1).choices(range(count), k=count))


class Mixture:
    """Half inserts, and half updates of any document so far. It begins with `documents`."""

    def __init__(self, collection: Collection, documents: int) -> None:
        insert(collection, documents)
        self.documents = documents
        self._collection = collection
        self._random = Random(1)

    def write(self, changes: int) -> None:
        for done in range(0, changes // 2, _MIXED_RUN):
            count = min(_MIXED_RUN, changes // 2 - done)
            _update(self._collection, self._random.choices(range(self.documents), k=count))
            insert(self._collection, count, first=self.documents)
            self.documents += count


def ticks(per_second: int) -> Iterator[int]:
    """Keeps to its schedule, so one late tick does not lower the rate."""
    started_at = time.monotonic()
    for tick in itertools.count():
        time.sleep(max(0, started_at + tick / per_second - time.monotonic()))
        yield tick


def id_of(number: int) -> ObjectId:
    return ObjectId(_id_bytes(number))


def _update(collection: Collection, numbers: Iterable[int]) -> None:
    def change(step: int, number: int) -> UpdateOne:
        fields = {"status": _STATUSES[step % 5], "updatedAt": _EPOCH + timedelta(seconds=step)}
        update = {"$set": fields, "$inc": {"revision": 1}}
        return UpdateOne({"_id": id_of(number)}, update)

    for changes in itertools.batched(enumerate(numbers), _WRITES_PER_COMMAND):
        collection.bulk_write([change(*each) for each in changes])


def _id_bytes(number: int) -> bytes:
    return struct.pack(">IQ", 1_750_000_000 + number // 1000, number)


def _with_id(number: int, body: bytes) -> bytes:
    fields = b"\x07_id\0" + _id_bytes(number) + body
    return struct.pack("<i", len(fields) + 4) + fields


@cache
def _bodies(attachment_bytes: int) -> list[bytes]:
    """Encoded once: Python would otherwise take longer than the servers."""
    random = Random(1)
    words = [
        "".join(random.choices("etaoinshrdlucmfw", k=random.randint(3, 9))) for _ in range(999)
    ]
    orders = [_order(random, words) for _ in range(DISTINCT_BODIES)]
    if attachment_bytes:
        for order in orders:
            order[ATTACHMENT] = random.randbytes(attachment_bytes // 2).hex()
    return [bson.encode(order)[4:] for order in orders]


def _order(random: Random, words: list[str]) -> Document:
    """Made so that the baseline's copy is exact too.

    The fields are in the alphabetical order in which `$set` adds them, and no number changes its
    type on the way through JavaScript.
    """

    def text(length: int) -> str:
        return " ".join(random.choices(words, k=length))

    created_at = _EPOCH + timedelta(milliseconds=random.randrange(10**10))
    return {
        "address": {
            "street": f"{random.randint(1, 999)} {text(2)}",
            "city": text(1),
            "postcode": f"{random.randrange(10**5):05}",
            "location": [random.uniform(-180, 180), random.uniform(-90, 90)],
        },
        "createdAt": created_at,
        "customerId": ObjectId(random.randbytes(12)),
        "email": f"customer{random.randrange(10**6)}@example.com",
        "gift": random.random() < 0.1,
        "items": [
            {
                "sku": f"SKU-{random.randrange(10**6):06}",
                "title": text(4),
                "quantity": random.randint(1, 5),
                "price": random.randint(1, 200) + 0.99,
            }
            for _ in range(random.randint(2, 5))
        ],
        "note": text(random.randint(15, 35)),
        "passwordHash": random.randbytes(30).hex(),
        "revision": 0,
        "status": random.choice(_STATUSES),
        "tags": random.sample(words, 3),
        "total": Decimal128(f"{random.randrange(2000)}.{random.randrange(100):02}"),
        "trace": Int64(random.randrange(2**60, 2**63)),
        "updatedAt": created_at,
    }
