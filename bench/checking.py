"""Compares millions of documents exactly, in seconds: both sides are digested in `_id` order."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property, lru_cache
from typing import Any

from bench.workload import DISTINCT_BODIES, EXCLUDED, without_excluded
from harness.copies import MongoCopy, SqliteCopy, split_batches
from harness.naive_rules import Rules
from harness.oracle import assert_equal
from harness.plain_json import plain_document
from harness.server import Collection

# Where a document's first field, an ObjectId named _id, has its value.
_ID_START, _ID_END = 9, 21


class Expectation:
    """What every copy of `source`, which must not change any more, is to hold."""

    def __init__(self, source: Collection) -> None:
        self._source = source

    def check(self, copy: MongoCopy | SqliteCopy) -> None:
        if isinstance(copy, MongoCopy):
            is_equal = self._as_bson == _digest(copy.collection.find_raw_batches().sort("_id"))
        else:
            is_equal = self._as_json == _digest(_stored_rows(copy))
        if not is_equal:
            assert_equal(self._source, copy, Rules(exclude=EXCLUDED))
            raise AssertionError(f"{copy} has the right documents, but not the right digest")

    @cached_property
    def _as_bson(self) -> bytes:
        return _digest(without_excluded(self._source))

    @cached_property
    def _as_json(self) -> bytes:
        return _digest(map(_expected_row, split_batches(without_excluded(self._source))))


def _digest(pieces: Iterable[Any]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _expected_row(document: bytes) -> bytes:
    key = document[_ID_START:_ID_END].hex()
    return f'{key} {{"_id":"{key}" {_expected_body(document[_ID_END:])}'.encode()


def _stored_rows(copy: SqliteCopy) -> Iterator[bytes]:
    with closing(sqlite3.connect(copy.path)) as database:
        for key, text in database.execute(f'SELECT id, doc FROM "{copy.table}" ORDER BY id'):
            first_field, _, body = text.partition(",")
            yield f"{key} {first_field} {_stored_body(body)}".encode()


# Apart from their _id most documents are repeats, so each body is converted once.
@lru_cache(2 * DISTINCT_BODIES)
def _expected_body(fields: bytes) -> str:
    return json.dumps(plain_document(bytes(4) + fields))


@lru_cache(2 * DISTINCT_BODIES)
def _stored_body(fields: str) -> str:
    return json.dumps(json.loads("{" + fields))
