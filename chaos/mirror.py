"""The pipeline under test: Leafcutter, the writes that it must carry, and the checks on both."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymongo.errors import PyMongoError

from chaos.logs import AuditFile, Log, Webhook
from chaos.shop import COLLECTIONS, MEMORY, Shop, persist, rules_of
from chaos.sinks import Cache, Mongo, Search, Sink, Sqlite, running_cache
from chaos.supervision import PATIENCE_SECONDS, check_alive, terminate
from chaos.topics import Topics, running_topics
from chaos.warehouse import Warehouse, running_warehouse
from chaos.workers import USUAL_COUNT, Workers
from harness.copies import Copy
from harness.deployment import Deployment
from harness.history import History
from harness.leafcutter import RESYNC_BEGUN, Leafcutter
from harness.leaks import collections_holding, files_holding
from harness.opensearch import OpenSearch
from harness.oracle import expected_documents, wait_until_equal
from harness.proxy import ByteProxy
from harness.receiver import Receiver
from harness.traffic import HASH_KEY, SECRET
from harness.waiting import wait_for


class Mirror:
    """One process that feeds a sink of every type, and the workers behind its Kafka sink.

    It reaches the source by `source_uri`.
    """

    def __init__(
        self,
        leafcutter: Leafcutter,
        shop: Shop,
        source_uri: str,
        servers: tuple[Mongo, Search, Cache, Webhook, Topics, Warehouse],
        workers: Workers,
    ) -> None:
        self.leafcutter = leafcutter
        self.shop = shop
        self.mongo, self.search, self.cache, self.webhook, self.topics, self.warehouse = servers
        self.workers = workers
        self.sqlite = Sqlite(leafcutter.folder / "copy.db")
        self.audit = AuditFile(leafcutter)
        self.sinks: list[Sink] = [*servers, self.sqlite, self.audit]
        self.secrets = [SECRET, *(sink.password for sink in self.sinks if sink.password)]
        self.comparisons = 0
        self.slowest_delivery_seconds = 0.0
        self._history: History | None = None
        self._logged_changes = [0]  # For each history.
        self._resync_causes: list[str] = []
        leafcutter.environment["SOURCE_URI"] = source_uri
        for sink in self.sinks:
            leafcutter.environment |= sink.environment
        leafcutter.configure(
            {
                "source": {"uri": "${SOURCE_URI}"},
                "collections": {f"shop.{name}": rules for name, rules in COLLECTIONS.items()},
                "hash_key": HASH_KEY,
                "sinks": {sink.name: sink.settings for sink in self.sinks},
                "memory": MEMORY,
            }
        )

    @property
    def logged_changes(self) -> int:
        """How many the logs were compared with, one by one."""
        return sum(self._logged_changes)

    def start(self) -> None:
        """Does not wait, so that the next fault may strike while it starts."""
        self.process = self.leafcutter.spawn("run")

    def kill(self) -> None:
        self.check_alive()
        self.process.kill()

    def terminate(self) -> None:
        terminate(self.process)

    def check_alive(self) -> None:
        check_alive(self.process)
        self.workers.check_alive()

    def allow_resync(self, sink: str = r"\S+", cause: str = "") -> None:
        self._resync_causes.append(f"sink {sink}: {RESYNC_BEGUN} .*{cause}")

    def allow_gap(self) -> None:
        """The oplog has rolled over, so the logs are whole only from the next delivery on."""
        self.allow_resync(cause="oplog")
        self._history = None
        self._logged_changes.append(0)

    def wait_for_delivery(self, but: Sink | None = None) -> float:
        """Returns once a new write has reached every sink, with the seconds that it took."""
        key, written_at = self.shop.write_beacon()
        started_at = time.monotonic()
        for sink in self._all(but):
            self._wait_for_beacon(sink, key)
        seconds = time.monotonic() - started_at
        self.slowest_delivery_seconds = max(self.slowest_delivery_seconds, seconds)
        if history := self._history:
            persist(lambda: history.read(written_at))
        elif not but:
            self._history = self.shop.history_from_now()
        return seconds

    def compare(self, but: Sink | None = None) -> None:
        """Pauses the writes until every sink equals the source, and checks the logs' changes."""
        self.shop.writer.stop()
        self.wait_for_delivery(but)
        for name in COLLECTIONS:
            takers = [sink for sink in self._all(but) if name in sink.collections]
            self._wait_until_equal(name, [sink.copy(name) for sink in takers])
        for sink in self._all(but):
            if isinstance(sink, Log) and self._history:
                self._logged_changes[-1] = sink.check(self._history)
        self._check_resyncs()
        self.comparisons += 1
        self.shop.writer.start()

    def search_for_secrets(self) -> None:
        """In every sink, the state, the logs, and the MongoDB target's oplog."""
        if not collections_holding(SECRET, self.shop.database):
            raise AssertionError("the search misses the secret in the source, so proves nothing")
        for secret in self.secrets:
            places = [
                *files_holding(secret, self.leafcutter.folder),
                *(sink.name for sink in self._all() if sink.holds(secret)),
            ]
            if places:
                raise AssertionError(f'"{secret}" is in {", ".join(map(str, places))}')

    def _all(self, but: Sink | None = None) -> list[Sink]:
        return [sink for sink in (*self.sinks, self.workers) if but not in (sink, *sink.needs)]

    def _wait_for_beacon(self, sink: Sink, key: int) -> None:
        def arrived() -> bool:
            self.check_alive()
            return sink.has_beacon(key)

        wait_for(arrived, f"a write to reach {sink.name}", PATIENCE_SECONDS, (PyMongoError,))

    def _wait_until_equal(self, name: str, copies: list[Copy]) -> None:
        source, rules = self.shop.database[name], rules_of(name)
        # The naive rules are slow, so they are applied once for all the copies that are ready.
        expected = expected_documents(source, rules)
        for copy in copies:
            if copy.would_hold(expected) != copy.read():
                wait_until_equal(source, copy, rules, timeout=PATIENCE_SECONDS, worker=self.process)

    def _check_resyncs(self) -> None:
        """One that nothing called for could have mended a loss before a comparison saw it."""
        for line in self.leafcutter.logs.splitlines():
            is_called_for = any(re.search(cause, line) for cause in self._resync_causes)
            if RESYNC_BEGUN in line and not is_called_for:
                raise AssertionError(f"a resync without cause: {line}")
        for line in self.workers.leafcutter.logs.splitlines():
            if RESYNC_BEGUN in line:
                raise AssertionError(f"a worker's resync without cause: {line}")


@contextmanager
def running_mirror(
    folder: Path, seed: int, source: Deployment, source_uri: str, mongo: Mongo, search: OpenSearch
) -> Iterator[Mirror]:
    """With the writes under way, and Leafcutter starting."""
    with (
        running_cache(folder / "redis") as cache,
        ByteProxy(search) as search_proxy,
        Receiver() as receiver,
        tempfile.TemporaryDirectory(prefix="leafcutter-kafka-") as broker_folder,
        running_topics(Path(broker_folder)) as topics,
        running_warehouse() as warehouse,
        Leafcutter(folder) as leafcutter,
        Leafcutter(folder / "workers") as workers_program,
    ):
        shop = Shop(source, seed)
        indexes = Search(search, search_proxy)
        servers = mongo, indexes, cache, Webhook(receiver), topics, warehouse
        workers = Workers(workers_program, topics, indexes)
        mirror = Mirror(leafcutter, shop, source_uri, servers, workers)
        mirror.secrets += [source.login[1]] if source.login else []
        shop.populate()
        with shop.writer:
            mirror.start()
            workers.add(USUAL_COUNT)
            yield mirror
