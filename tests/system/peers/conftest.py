from collections.abc import Iterator

import pytest

from harness.connect import Connect
from harness.kafka import Kafka
from harness.replica_set import ReplicaSet
from peers.bed import Bed


@pytest.fixture(scope="session")
def bed(tmp_path_factory: pytest.TempPathFactory, source_server: ReplicaSet) -> Iterator[Bed]:
    folder = tmp_path_factory.mktemp("peers")
    with Kafka(folder / "kafka") as kafka, Connect(kafka.address) as connect:
        yield Bed(folder, source_server, kafka, connect)
