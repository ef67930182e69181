"""The Kafka sink, as a `read_committed` consumer sees it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import bson
from bson import json_util
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from chaos.logs import Log, assert_none_repeated
from chaos.shop import COLLECTIONS
from harness.history import History
from harness.kafka import Kafka
from harness.plain_json import plain_document
from harness.server import Document

PARTITIONS = 3


class Topics(Log):
    name = "kafka"

    def __init__(self, broker: Kafka, consumer: Any) -> None:
        # Compaction would take away the changes that are to be counted.
        config = {"min.compaction.lag.ms": 10**10}
        super().__init__(
            {
                "type": "kafka",
                "brokers": broker.proxy.address,
                "json": "canonical",
                "tombstones": True,
                "new_topics": {"partitions": PARTITIONS, "config": config},
            }
        )
        self.broker = broker
        self.proxy = broker.proxy
        self._consumer = consumer
        self._unread = {f"shop.{name}" for name in COLLECTIONS}
        self._events: list[Document] = []
        self._texts: list[bytes] = []

    def events(self) -> list[Document]:
        """In order within each partition. A tombstone is a delete without a time."""
        if self._unread:
            self._take_up_new_topics()
        while messages := self._consumer.consume(1000, 0):
            for message in messages:
                if message.error():
                    raise KafkaException(message.error())
                self._events.append(_event_of(message))
                self._texts.append(repr([message.key(), message.headers()]).encode())
                self._texts.append(message.value() or b"")
        return self._events

    def check(self, history: History) -> int:
        # A tombstone has no id, and each copy of a document has the same.
        assert_none_repeated([event for event in self.events() if "_data" in event.get("_id", ())])
        return history.assert_logged(self._events, by_key=True)

    def holds(self, text: str) -> bool:
        self.events()
        return any(text.encode() in each for each in self._texts)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.broker.kill()
        yield
        self.broker.start()

    def _take_up_new_topics(self) -> None:
        for topic in self._unread & set(self.broker.topics()):
            self._consumer.incremental_assign(
                [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)]
            )
            self._unread.remove(topic)


def _event_of(message: Any) -> Document:
    if message.value() is None:
        namespace = {"coll": message.topic().removeprefix("shop.")}
        return {"operationType": "delete", "ns": namespace, "documentKey": _plain(message.key())}
    meta = {"document": dict(message.headers())["document"].decode()}
    return _plain(message.value()) | {"meta": meta}


def _plain(canonical_json: bytes) -> Document:
    return plain_document(bson.encode(json_util.loads(canonical_json)))


@contextmanager
def running_topics(folder: Path) -> Iterator[Topics]:
    settings = {
        "group.id": "chaos",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
        "auto.offset.reset": "error",
        "fetch.wait.max.ms": 50,
        "fetch.error.backoff.ms": 50,
    }
    with Kafka(folder) as broker, closing(Consumer(broker.client_settings(settings))) as consumer:
        yield Topics(broker, consumer)
