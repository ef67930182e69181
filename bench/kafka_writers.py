"""Leafcutter and the two connectors, each writing one backlog to a topic of its own."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bson import Timestamp
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from bench.testbed import TIMEOUT_SECONDS
from harness.connect import DEBEZIUM, MONGODB_CONNECTOR, PLAIN_JSON, Connect
from harness.kafka import Kafka
from harness.leafcutter import Leafcutter
from harness.process import Process
from harness.replica_set import ReplicaSet
from harness.waiting import wait_for

PARTITIONS = 6
COMPRESSION = "lz4"
_EVENTS_PER_READ = 5000
_PRODUCER = {
    "acks": "all",
    "enable.idempotence": "true",
    "compression.type": COMPRESSION,
    "linger.ms": 50,
    "batch.size": 512 * 1024,
    "buffer.memory": 64 * 2**20,
    "max.request.size": 4 * 2**20,
}
_numbers = itertools.count()


@dataclass(frozen=True)
class Bed:
    folder: Path
    source: ReplicaSet
    kafka: Kafka


class Writer(ABC):
    """Of shop.orders. `prepare` comes before the backlog, and `drain` after it."""

    def __init__(self, bed: Bed, name: str) -> None:
        self.name = name
        self._bed = bed
        self._prefix = f"run{next(_numbers)}"
        self.topic = f"{self._prefix}.shop.orders"

    def prepare(self) -> None:
        config = {"message.timestamp.type": "LogAppendTime"}
        self._bed.kafka.create_topic(self.topic, PARTITIONS, config)

    @abstractmethod
    def drain(self, changes: int) -> tuple[Process, float]:
        """Returns the process that did it, and the CPU time that it took."""

    def discard(self) -> None:
        self._bed.kafka.delete_topic(self.topic)


class OwnWriter(Writer):
    def __init__(self, bed: Bed, form: str) -> None:
        super().__init__(bed, f"Leafcutter, {form}")
        sink = {
            "type": "kafka",
            "brokers": bed.kafka.address,
            "target": self.topic,
            "adopt": True,
            "format": form,
            "properties": {"compression.type": COMPRESSION},
        }
        config = {
            "name": self._prefix,
            "source": {"uri": bed.source.uri(), "start": "now"},
            "collections": ["shop.orders"],
            "sinks": {"kafka": sink},
        }
        self._leafcutter = Leafcutter(bed.folder / self._prefix, config)

    def prepare(self) -> None:
        super().prepare()
        self._leafcutter.run_once()

    def drain(self, changes: int) -> tuple[Process, float]:
        process = self._leafcutter.run_once(TIMEOUT_SECONDS).process
        return process, process.cpu_seconds


class ConnectorWriter(Writer):
    def __init__(self, bed: Bed, plugin: str, connect: Connect) -> None:
        super().__init__(bed, "Debezium" if plugin == DEBEZIUM else "MongoDB connector")
        self._plugin = plugin
        self._connect = connect

    def prepare(self) -> None:
        super().prepare()
        now = self._bed.source.now()
        self._start_at = Timestamp(now.time, now.inc + 1)

    def drain(self, changes: int) -> tuple[Process, float]:
        def is_done() -> bool:
            self._connect.check(self._prefix)
            return self._written() >= changes

        process = self._connect.process
        before = process.cpu_seconds
        self._connect.create(self._prefix, self._config())
        # Seldom, since asking costs CPU. The broker's clock gives the time.
        wait_for(is_done, f"{self.name} to finish", TIMEOUT_SECONDS, interval=0.25)
        return process, process.cpu_seconds - before

    def discard(self) -> None:
        self._connect.stop_connector(self._prefix)
        self._connect.delete(self._prefix)
        super().discard()

    def _written(self) -> int:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        parts = {TopicPartition(self.topic, at): latest for at in range(PARTITIONS)}
        return sum(
            end.result().offset for end in self._bed.kafka.admin.list_offsets(parts).values()
        )

    def _config(self) -> dict[str, Any]:
        uri, start = self._bed.source.uri(), self._start_at
        own: dict[str, dict[str, Any]] = {
            MONGODB_CONNECTOR: {
                "connection.uri": uri,
                "database": "shop",
                "collection": "orders",
                "change.stream.full.document": "updateLookup",
                "startup.mode": "timestamp",
                "startup.mode.timestamp.start.at.operation.time": (
                    f'{{"$timestamp": {{"t": {start.time}, "i": {start.inc}}}}}'
                ),
                "batch.size": _EVENTS_PER_READ,
                "poll.max.batch.size": _EVENTS_PER_READ,
                "poll.await.time.ms": 50,
            },
            DEBEZIUM: {
                **PLAIN_JSON,
                "mongodb.connection.string": uri,
                "capture.scope": "collection",
                "capture.target": "shop.orders",
                "snapshot.mode": "no_data",
                "capture.start.op.time": start.time << 32 | start.inc,
                "max.batch.size": _EVENTS_PER_READ,
                "max.queue.size": 4 * _EVENTS_PER_READ,
                "poll.interval.ms": 10,
                "extended.headers.enabled": "false",
            },
        }
        return {
            "connector.class": self._plugin,
            "topic.prefix": self._prefix,
            **own[self._plugin],
            **{f"producer.override.{name}": value for name, value in _PRODUCER.items()},
        }
