"""Reads the sinks back. Each gives documents by key, in a form in which equality is exact."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.identity import key_of
from harness.plain_json import plain_document
from harness.raw_bson import document_of, fields_of, id_of, integer
from harness.server import Collection

Contents = dict[Any, Any]


class Copy(Protocol):
    def read(self) -> Contents:
        """A target that does not exist is empty."""

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        """What read() gives if the copy has exactly these documents."""


def split_batches(batches: Iterable[Any]) -> Iterator[bytes]:
    """The documents of a raw-batch cursor."""
    for batch in batches:
        offset = 0
        while offset < len(batch):
            size = integer(batch[offset : offset + 4])
            yield batch[offset : offset + size]
            offset += size


@dataclass(frozen=True)
class MongoCopy:
    """With `soft_deletes`, documents that are marked as deleted count as absent."""

    collection: Collection
    soft_deletes: bool = False

    def __str__(self) -> str:
        return f"MongoDB {self.collection.full_name}"

    def read(self) -> Contents:
        live = {"deleted_at": {"$exists": False}} if self.soft_deletes else {}
        return self.would_hold(split_batches(self.collection.find_raw_batches(live)))

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        return {document_of([id_of(document)]): _id_first(document) for document in documents}


def _id_first(document: bytes) -> bytes:
    """As the server stores it, wherever a pipeline has put `_id`."""
    if document[5:9] == b"_id\0":
        return document
    return document_of(sorted(fields_of(document), key=lambda field: field.name != b"_id"))


@dataclass(frozen=True)
class SqliteCopy:
    """With `soft_deletes`, rows that are marked as deleted count as absent."""

    path: Path
    table: str
    soft_deletes: bool = False

    def __str__(self) -> str:
        return f"SQLite {self.table}"

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", 30, uri=True)) as database:
            return database.execute(sql, parameters).fetchall()

    def rows(self) -> list[tuple[str, str]]:
        """Keys and JSON texts, as stored."""
        if not self._has_table(self.table):
            return []
        quoted = self.table.replace('"', '""')
        live = "WHERE deleted_at IS NULL" if self.soft_deletes else ""
        return self.query(f'SELECT id, doc FROM "{quoted}" {live}')

    def read(self) -> Contents:
        return {key: _exact(json.loads(text)) for key, text in self.rows()}

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        bare_type = self._bare_key_type()
        return {key_of(id_of(each), bare_type): _exact(plain_document(each)) for each in documents}

    def _bare_key_type(self) -> str:
        """Which type of `_id` goes without a tag depends on which arrived first."""
        recorded = "SELECT key_type FROM _leafcutter_marks WHERE target = ?"
        marks = self.query(recorded, [self.table]) if self._has_table("_leafcutter_marks") else []
        return str(marks[0][0]) if marks else ""

    def _has_table(self, name: str) -> bool:
        listed = "SELECT 1 FROM sqlite_schema WHERE name = ?"
        return self.path.exists() and bool(self.query(listed, [name]))


def _exact(value: Any) -> str:
    """Text again, because to Python `1 == 1.0 == True`, and the order of fields is nothing."""
    return json.dumps(value)
