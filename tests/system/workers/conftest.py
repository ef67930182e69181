from collections.abc import Iterator

import pytest

from harness.kafka import Kafka
from support.kinds.topics import shared_kafka
from workers.fleet import Fleet


@pytest.fixture
def kafka(shared) -> Kafka:
    return shared(shared_kafka)


@pytest.fixture
def fleet(tmp_path, source, db, sink, kafka) -> Iterator[Fleet]:
    with Fleet(tmp_path, source.uri(), db, sink, kafka) as made:
        yield made
    made.remove_topics()
