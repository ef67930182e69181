"""Leafcutter as the benchmarks run it."""

import shutil
from collections.abc import Mapping
from dataclasses import replace

from bench import workload
from bench.checking import Copy, Expectation, LogFile
from bench.testbed import (
    JSON_LINES,
    MONGODB,
    OPENSEARCH,
    REDIS,
    SQLITE,
    TIMEOUT_SECONDS,
    Measurement,
    Meter,
    Testbed,
)
from harness.copies import MongoCopy, SqliteCopy
from harness.leafcutter import Leafcutter
from harness.redis_copy import RedisCopy
from harness.search_copy import SearchCopy
from harness.server import Collection, Document

# The default, but an index that does not name it stops refreshing 30 s after its last search.
_INDEX_SETTINGS = {"refresh_interval": "1s"}


class Pipeline:
    """With default settings and two fields excluded, into targets of its own.

    `keys` are added to the sinks that they name.
    """

    def __init__(
        self,
        bed: Testbed,
        *sinks: str,
        collections: str = "shop.orders",
        keys: Mapping[str, Document] | None = None,
    ) -> None:
        self.name = f"Leafcutter into {' + '.join(sinks)}"
        self.sinks = sinks
        self._bed = bed
        self._place = bed.new_place()
        self._redis_database = bed.workers
        self.redis = bed.redis.client(self._redis_database)
        self.log_path = self._place / "changes.jsonl"
        entries = [self._entry(sink) | (keys or {}).get(sink, {}) for sink in sinks]
        config = {
            "name": self._place.name,
            "source": {"uri": bed.source.uri()},
            "collections": {collections: {"exclude": workload.EXCLUDED}},
            "sinks": {entry["type"]: entry for entry in entries},
        }
        self.leafcutter = Leafcutter(self._place, config)

    def target(self, collection: str = "orders") -> str:
        return f"{self._place.name}.{collection}"

    def in_target(self, collection: str = "orders") -> Collection:
        return self._bed.target.client[self._place.name][collection]

    def prepare(self) -> None:
        self.leafcutter.run_once(TIMEOUT_SECONDS)

    def drain(self) -> Measurement:
        return self.measure("run", "--once")

    def measure(self, *command: str) -> Measurement:
        """From the start of the process to its exit."""
        meter = Meter(self._bed, *self.sinks)
        outcome = self.leafcutter.command(*command, timeout=TIMEOUT_SECONDS).expect(0)
        return meter.read(outcome.process)

    def check(self, expectation: Expectation, collection: str = "orders") -> None:
        for sink in self.sinks:
            expectation.check(self._copy(sink, collection))

    def discard(self) -> None:
        self._bed.target.client.drop_database(self._place.name)
        self.redis.flushdb()
        if OPENSEARCH in self.sinks:
            self._bed.search.drop(self.target("*"))
        shutil.rmtree(self._place)

    def _entry(self, sink: str) -> Document:
        target = {"target": self.target("{collection}")}
        if sink == OPENSEARCH:
            url = self._bed.search.url
            return {"type": "elasticsearch", "url": url, "settings": _INDEX_SETTINGS} | target
        return {
            MONGODB: {"type": "mongodb", "uri": self._bed.target.uri()} | target,
            SQLITE: {"type": "sqlite", "path": "copy.db"},
            REDIS: {"type": "redis", "url": self._bed.redis.url(self._redis_database)} | target,
            JSON_LINES: {"type": "jsonl", "path": self.log_path.name},
        }[sink]

    def _copy(self, sink: str, collection: str) -> Copy:
        if sink == OPENSEARCH:
            return SearchCopy(self._bed.search, self.target(collection))
        copies: dict[str, Copy] = {
            MONGODB: MongoCopy(self.in_target(collection)),
            SQLITE: SqliteCopy(self._place / "copy.db", collection),
            REDIS: RedisCopy(self.redis, self.target(collection)),
            JSON_LINES: LogFile(self.log_path),
        }
        return copies[sink]


class StartedPipeline(Pipeline):
    """Timed less a run that has nothing to do, for baselines that start no process."""

    def prepare(self) -> None:
        super().prepare()
        self._start_up_seconds = super().drain().seconds

    def drain(self) -> Measurement:
        whole = super().drain()
        seconds = whole.seconds - self._start_up_seconds
        return replace(whole, seconds=seconds, start_up_seconds=self._start_up_seconds)
