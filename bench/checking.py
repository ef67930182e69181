"""Compares millions of documents exactly, in seconds: both sides are digested in `_id` order."""

import hashlib
import itertools
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from bench.workload import DISTINCT_BODIES, EXCLUDED, without_excluded
from harness.copies import MongoCopy, SqliteCopy, split_batches
from harness.folded_log import FoldedLog, whole_lines
from harness.naive_rules import Rules
from harness.oracle import assert_equal
from harness.plain_json import plain_document
from harness.redis_copy import RedisCopy
from harness.search_copy import SearchCopy
from harness.server import Collection

# Where a document's first field, an ObjectId named _id, has its value.
_ID_START, _ID_END = 9, 21
_KEYS_PER_READ = 1000
_compact = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class LogFile:
    path: Path


@dataclass(frozen=True)
class Texts:
    by_key: dict[str, str] = field(repr=False)


Copy = MongoCopy | SqliteCopy | SearchCopy | RedisCopy | LogFile | Texts


class Expectation:
    """What every copy of `source`, which must not change any more, is to hold."""

    def __init__(self, source: Collection) -> None:
        self._source = source

    def check(self, copy: Copy) -> None:
        if isinstance(copy, MongoCopy):
            is_equal = self._as_bson == _digest(copy.collection.find_raw_batches().sort("_id"))
        else:
            is_equal = self._as_json == _digest(_stored_rows(copy))
        if is_equal:
            return
        if isinstance(copy, Texts):
            raise AssertionError(f"the rows received differ from {self._source.full_name}")
        readable = (
            FoldedLog(lambda: whole_lines(copy.path), self._source.name)
            if isinstance(copy, LogFile)
            else copy
        )
        assert_equal(self._source, readable, Rules(exclude=EXCLUDED))
        raise AssertionError(f"{copy} has the right documents, but not the right digest")

    @cached_property
    def _as_bson(self) -> bytes:
        return _digest(without_excluded(self._source))

    @cached_property
    def _as_json(self) -> bytes:
        return _digest(itertools.starmap(_row, plain_bodies(self._source)))


def plain_bodies(source: Collection) -> Iterator[tuple[str, str]]:
    """Each key, and the plain JSON of its document without `_id` and the excluded fields."""
    for document in split_batches(without_excluded(source)):
        yield document[_ID_START:_ID_END].hex(), _expected_body(document[_ID_END:])


def _digest(pieces: Iterable[Any]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _row(key: str, body: str) -> bytes:
    return f'{key} {{"_id":"{key}" {body}'.encode()


def _stored_rows(copy: SqliteCopy | SearchCopy | RedisCopy | LogFile | Texts) -> Iterator[bytes]:
    if isinstance(copy, SearchCopy):
        yield from sorted(_row(hit["_id"], _compact(hit["_source"])) for hit in _hits(copy))
        return
    for key, text in _stored_texts(copy):
        first_field, _, body = text.partition(",")
        yield f"{key} {first_field} {_stored_body(body)}".encode()


def _hits(copy: SearchCopy) -> Iterator[Any]:
    """In smaller pages than the oracle's, which for large documents would fill the heap."""
    call = copy.server.call
    call("POST", f"/{copy.target}/_refresh")
    query = {"size": _KEYS_PER_READ, "sort": ["_doc"]}
    page = call("POST", f"/{copy.target}/_search?scroll=5m", query)
    while hits := page["hits"]["hits"]:
        yield from hits
        page = call("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]})
    call("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})


def _stored_texts(copy: SqliteCopy | RedisCopy | LogFile | Texts) -> Iterator[tuple[str, str]]:
    match copy:
        case SqliteCopy():
            with closing(sqlite3.connect(copy.path)) as database:
                yield from database.execute(f'SELECT id, doc FROM "{copy.table}" ORDER BY id')
        case RedisCopy():
            for names in itertools.batched(sorted(copy.names()), _KEYS_PER_READ):
                for name, value in zip(names, copy.client.mget(names), strict=True):
                    yield name.decode().removeprefix(f"{copy.target}:"), value.decode()
        case LogFile():
            with copy.path.open() as lines:
                yield from sorted(dict(map(_logged_text, lines)).items())
        case Texts():
            yield from sorted(copy.by_key.items())


def _logged_text(line: str) -> tuple[str, str]:
    """Cut out, since to parse each line would take longer than the benchmark."""
    text = line.partition('"fullDocument":')[2].partition(',"ns":')[0]
    return line.partition('"documentKey":{"_id":"')[2].partition('"')[0], text


# Apart from their _id most documents are repeats, so each body is converted once.
@lru_cache(2 * DISTINCT_BODIES)
def _expected_body(fields: bytes) -> str:
    return _compact(plain_document(bytes(4) + fields))


@lru_cache(2 * DISTINCT_BODIES)
def _stored_body(fields: str) -> str:
    return _compact(json.loads("{" + fields))
