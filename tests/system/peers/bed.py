"""Runs one configuration in Kafka Connect, or imported in Leafcutter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.connect import DEBEZIUM, Connect
from harness.kafka import Kafka
from harness.leafcutter import Leafcutter
from harness.replica_set import ReplicaSet
from harness.waiting import wait_for
from support.importing import Config, run_import

PARTITIONS = 5
_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Bed:
    folder: Path
    source: ReplicaSet
    kafka: Kafka
    connect: Connect

    def start_connector(self, name: str, database: str, config: Config) -> None:
        """Its topics start with `name`."""
        self.connect.create(name, self._complete(name, database, config))

    def wait_until_streaming(self, name: str) -> None:
        reading = {"appName": name, "op": "getmore", "cursor.tailable": True}

        def is_streaming() -> bool:
            self.connect.check(name)
            found = self.source.client.admin.aggregate([{"$currentOp": {}}, {"$match": reading}])
            return bool(list(found))

        wait_for(is_streaming, f"{name} to read the stream", _TIMEOUT_SECONDS, interval=0.3)

    def wait_for_key(self, name: str, text: str) -> None:
        def has_arrived() -> bool:
            self.connect.check(name)
            return any(text.encode() in message.key() for message in self.messages(name))

        wait_for(has_arrived, f"{text} from {name}", _TIMEOUT_SECONDS, interval=0.5)

    def imported(self, name: str, database: str, config: Config) -> Leafcutter:
        variables = {"MONGODB_URI": self.source.uri(), "KAFKA_BROKERS": self.kafka.address}
        leafcutter = Leafcutter(self.folder / name, environment=variables)
        whole = {"name": name, "config": self._complete(name, database, config)}
        assert not run_import(leafcutter, whole).expect(0).stderr
        return leafcutter

    def messages(self, name: str) -> list[Any]:
        return self.kafka.read(*(t for t in self.kafka.topics() if t.startswith(f"{name}.")))

    def _complete(self, name: str, database: str, config: Config) -> Config:
        uri = self.source.uri(appName=name)
        own = (
            {"mongodb.connection.string": uri, "database.include.list": database}
            if config["connector.class"] == DEBEZIUM
            else {"connection.uri": uri, "database": database, "poll.await.time.ms": 500}
        )
        return {
            "topic.prefix": name,
            "topic.creation.default.partitions": PARTITIONS,
            "topic.creation.default.replication.factor": 1,
            **own,
            **config,
        }
