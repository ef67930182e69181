"""The source's own account of its changes, against which a log is judged event by event."""

import json
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from bson import CodecOptions, Timestamp
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database

from harness.naive_rules import Rules
from harness.plain_json import plain_document
from harness.server import Document

_OPERATIONS = ("insert", "update", "replace", "delete")
_CHARACTERS_SHOWN = 1500


class _Change(NamedTuple):
    time: Timestamp
    collection: str
    key: Any
    operation: str
    images: str  # Before and after, as JSON.


def cluster_time(database: Database[Document]) -> Timestamp:
    """No earlier than any write that has been acknowledged."""
    time: Timestamp = database.command("ping")["$clusterTime"]["clusterTime"]
    return time


class History:
    """The changes from now on to the collections in `rules`, whose `_id`s are numbers or text.

    It cannot apply `where` or `pipeline`. Call read() before the oplog forgets.
    """

    def __init__(self, database: Database[Document], rules: Mapping[str, Rules]) -> None:
        self._database = database
        self._rules = rules
        self._changes: list[_Change] = []
        self._start = self._end = cluster_time(database)

    def read(self, until: Timestamp | None = None) -> None:
        """Up to now, by default. It may be repeated after an error."""
        until = until or cluster_time(self._database)
        wanted = {"ns.coll": {"$in": list(self._rules)}, "operationType": {"$in": _OPERATIONS}}
        changes = []
        with self._database.with_options(CodecOptions(RawBSONDocument)).watch(
            [{"$match": wanted}],
            "whenAvailable",
            full_document_before_change="whenAvailable",
            start_at_operation_time=Timestamp(self._end.time, self._end.inc + 1),
            max_await_time_ms=10,
        ) as stream:
            while self._end < until:
                event = stream.try_next()
                if event and event["clusterTime"] <= until:
                    changes.append(self._change_of(event))
                elif _time_of(stream.resume_token) >= until:
                    self._changes += changes
                    self._end = until

    @property
    def count(self) -> int:
        return len(self._changes)

    def assert_logged(
        self, events: Iterable[Document], images: bool = False, by_key: bool = False
    ) -> int:
        """The log holds each change that was read once, and in order. Returns their number.

        With `by_key`, only the changes of one document need be in order.
        """
        logged = [
            change
            for change in map(_change_in_log, filter(_is_the_servers, events))
            if change.collection in self._rules and self._start < change.time <= self._end
        ]
        changes = self._changes
        if by_key:
            changes, logged = (sorted(each, key=_document_of) for each in (changes, logged))
        compared = slice(None if images else -1)
        for at, (expected, found) in enumerate(zip_longest(changes, logged, fillvalue=())):
            if expected[compared] != found[compared]:
                raise AssertionError(
                    f"the log has {len(logged)} changes and the source {len(self._changes)}; "
                    f"they part at number {at}:"
                    f"\n  expected {str(expected[compared])[:_CHARACTERS_SHOWN]}"
                    f"\n  found    {str(found[compared])[:_CHARACTERS_SHOWN]}"
                )
        return len(logged)

    def _change_of(self, event: Any) -> _Change:
        name = event["ns"]["coll"]
        images = [
            plain_document(self._rules[name].apply(bytes(image.raw))) if image else None
            for image in (event.get("fullDocumentBeforeChange"), event.get("fullDocument"))
        ]
        key = event["documentKey"]["_id"]
        return _Change(event["clusterTime"], name, key, event["operationType"], json.dumps(images))


def _document_of(change: _Change) -> tuple[str, str]:
    return change.collection, repr(change.key)


def _is_the_servers(event: Document) -> bool:
    """Not a copy, a notice, or the present state of a document that may have changed shards."""
    is_follow_up = event["operationType"] == "replace" and event["meta"]["document"] == "lookup"
    return event["operationType"] in _OPERATIONS and "clusterTime" in event and not is_follow_up


def _change_in_log(event: Document) -> _Change:
    return _Change(
        Timestamp(event["clusterTime"]["t"], event["clusterTime"]["i"]),
        event["ns"]["coll"],
        event["documentKey"]["_id"],
        event["operationType"],
        json.dumps([event.get("fullDocumentBeforeChange"), event.get("fullDocument")]),
    )


def _time_of(token: Any) -> Timestamp:
    """A resume token starts with a byte for the type, and then the time."""
    return Timestamp(int(token["_data"][2:10], 16), int(token["_data"][10:18], 16))
