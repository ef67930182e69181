"""A sink that is made to lag, beside one that must not notice."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness import oracle
from harness.process import Process
from harness.waiting import wait_for
from support.copying import LITTLE_MEMORY, fill, resyncs_in
from support.mirror import Entries, Mirror
from support.sinks import Sink, SqliteSink

FLOOD_DOCUMENTS = 80
_PADDING = "x" * 50_000
_DOCUMENTS_AT_FIRST = 10


class Laggard:
    """Gives `mirror` little memory, and a second sink named "steady". Both copy `users`."""

    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.users = mirror.db.users
        self.steady = SqliteSink(mirror.folder / "steady.db")
        self._next_key = _DOCUMENTS_AT_FIRST
        fill(self.users, range(_DOCUMENTS_AT_FIRST))
        self.set_up()

    def set_up(self, more_sinks: Entries | None = None, **keys: Any) -> None:
        sinks = {"steady": self.steady.settings(), **(more_sinks or {})}
        self.mirror.set_up(more_sinks=sinks, memory=LITTLE_MEMORY, **keys)

    def start_in_step(self) -> Process:
        worker = self.mirror.start()
        self.wait_until_equal(self.steady, self.mirror.sink)
        return worker

    def flood(self) -> None:
        """Inserts four times as much as `memory` holds, and changes old and new documents."""
        first, self._next_key = self._next_key, self._next_key + FLOOD_DOCUMENTS
        fill(self.users, range(first, self._next_key), padding=_PADDING)
        self.users.delete_many({"_id": {"$in": [first - 1, first + 1]}})
        self.users.update_many({"_id": {"$in": [0, first]}}, {"$inc": {"n": 1}})

    def wait_until_equal(self, *sinks: Sink) -> None:
        for sink in sinks:
            oracle.wait_until_equal(self.users, sink.copy("users"), worker=self.mirror.worker)

    def assert_catches_up_and_rejoins(self, *more_sinks: Sink) -> None:
        """Without a resync; afterwards all follow new changes through one stream."""
        sinks = (self.mirror.sink, self.steady, *more_sinks)
        self.wait_until_equal(*sinks)
        wait_for(self._has_rejoined, "the sinks to be in step again")
        wait_for(lambda: len(self._streams()) == 1, "one change stream to be left")
        self.users.update_one({"_id": 0}, {"$inc": {"n": 1}})
        self.wait_until_equal(*sinks)
        assert not resyncs_in(self.mirror.logs)

    @contextmanager
    def at_most_two_streams(self) -> Iterator[None]:
        counts = []
        is_over = threading.Event()

        def watch() -> None:
            while not is_over.wait(0.02):
                # One listing is no snapshot: it can hold a stream and its successor.
                counts.append(len(self._streams() & self._streams()))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            is_over.set()
            watcher.join()
        assert max(counts) in (1, 2)

    def _has_rejoined(self) -> bool:
        since_it_left = re.split("falls behind|resumed", self.mirror.worker.log)[-1]
        return "caught up, and in step with" in since_it_left

    def _streams(self) -> set[int]:
        database = self.mirror.db
        is_stream = {"cursor.originatingCommand.pipeline.0.$changeStream": {"$exists": True}}
        listed = [{"$currentOp": {"idleCursors": True}}, {"$match": is_stream}]
        return {
            each["cursor"]["cursorId"]
            for each in database.client.admin.aggregate(listed)
            if database.name in str(each["cursor"]["originatingCommand"])
        }
