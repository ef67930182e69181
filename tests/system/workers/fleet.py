"""One database, captured into Kafka, and workers that carry it on into one sink."""

import os
from pathlib import Path
from typing import Any

from pymongo.database import Database

from harness.consumer_group import ConsumerGroup
from harness.kafka import Kafka
from harness.leafcutter import STARTED, Leafcutter
from harness.naive_rules import Rules
from harness.process import Process
from harness.server import Document
from harness.traffic import HASH_KEY
from harness.waiting import wait_for
from support.mirror import Entries, Mirror
from support.sinks import Sink

PARTITIONS = 6
MIRRORS = ("mongodb", "sqlite", "search", "redis")
# For tests that wait for the group to give up on a worker.
SHORT_SESSIONS = {"properties": {"session.timeout.ms": 2500, "heartbeat.interval.ms": 100}}


def every_case(*cases: str) -> tuple[str, ...]:
    """Those that run only with EVERY_CASE=1."""
    return cases if os.environ.get("EVERY_CASE") else ()


class Fleet(Mirror):
    """Its own file and commands are the workers', who share one state file."""

    def __init__(
        self, folder: Path, source_uri: str, db: Database[Document], sink: Sink, kafka: Kafka
    ) -> None:
        self.kafka = kafka
        self.group = ConsumerGroup(kafka, db.name, f"{db.name}.")
        super().__init__(folder, source_uri, db, sink)
        self.capture = self._cleanup.enter_context(
            Leafcutter(folder / "capture", environment=self.environment)
        )
        self.set_up_capture()

    def set_up_capture(self, rules: Document | None = None, **sink: Any) -> None:
        """`rules` are for every collection."""
        self._capture_rules = Rules(**(rules or {}), hash_key=HASH_KEY)
        settings = {
            "type": "kafka",
            "brokers": self.kafka.address,
            "json": "canonical",
            "tombstones": True,
            "new_topics": {"partitions": PARTITIONS},
        }
        self.capture.configure(
            {
                "name": f"{self.db.name}-capture",
                "source": {"uri": "${SOURCE_URI}"},
                "collections": self.qualified({"*": rules or {}}),
                "hash_key": HASH_KEY,
                "sinks": {"topics": settings | sink},
            }
        )

    def set_up(
        self,
        collections: Entries | None = None,
        *,
        sink: Document | None = None,
        source: Document | None = None,
        more_sinks: Entries | None = None,
        **top_level: Any,
    ) -> None:
        self._collections = collections or {}
        self._soft_deletes = (sink or {}).get("deletes") == "soft"
        kafka = {
            "type": "kafka",
            "brokers": self.kafka.address,
            "topics": [self.topic("*")],
            "group": self.group.name,
        }
        rules = (
            {"collections": self.qualified(collections), "hash_key": HASH_KEY}
            if collections
            else {}
        )
        sinks = {"copy": self.sink.settings() | (sink or {}), **(more_sinks or {})}
        self.configure(
            {"name": self.db.name, "source": kafka | (source or {}), "sinks": sinks}
            | rules
            | top_level
        )

    def rules(self, collection: str) -> list[Rules]:
        return [self._capture_rules, *super().rules(collection)]

    def topic(self, collection: str) -> str:
        return f"{self.db.name}.{collection}"

    def carry(self) -> None:
        """Runs the capture to its end, and then one worker."""
        self.capture.run_once()
        self.run_once()

    def start_several(self, count: int) -> list[Process]:
        """Returns once each has its partitions."""
        workers = [self.spawn("run") for _ in range(count)]
        self.worker = workers[0]
        self.group.wait_for_members(count)
        return workers

    def wait_until_following(self, count: int) -> None:
        """Until so many of the processes that are running have begun."""
        wait_for(
            lambda: sum(STARTED in each.log for each in self._processes if each.running) >= count,
            f"{count} workers to follow changes",
        )

    def group_of(self, sink: str) -> ConsumerGroup:
        """For a sink other than the first."""
        return ConsumerGroup(self.kafka, f"{self.group.name}.{sink}", self.group.prefix)

    def parked(self) -> list[Document]:
        return self.command("rejects", "list", "--json").expect(0).json()

    def remove_topics(self) -> None:
        if ours := [name for name in self.kafka.topics() if name.startswith(self.topic(""))]:
            for deletion in self.kafka.admin.delete_topics(ours).values():
                deletion.result(60)
