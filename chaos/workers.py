"""Workers that carry the Kafka sink's topics on into indexes of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from chaos.shop import MEMORY
from chaos.sinks import Search
from chaos.supervision import check_alive, terminate
from chaos.topics import Topics
from harness.leafcutter import Leafcutter
from harness.process import Process

USUAL_COUNT = 2
MOST = 4


class Workers(Search):
    name = "workers"

    def __init__(self, leafcutter: Leafcutter, topics: Topics, search: Search) -> None:
        super().__init__(search.server, search.proxy, prefix="relayed")
        self.leafcutter = leafcutter
        self.needs = (topics, search)
        self.processes: list[Process] = []
        source = {
            "type": "kafka",
            "brokers": topics.proxy.address,
            "topics": ["shop.*"],
            "group": "workers",
            "properties": {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200},
        }
        leafcutter.configure(
            {"source": source, "sinks": {"search": self.settings}, "memory": MEMORY}
        )

    def add(self, count: int = 1) -> None:
        """Does not wait, so that the next fault may strike a rebalance."""
        self.processes += [self.leafcutter.spawn("run") for _ in range(count)]

    def take_one(self, random: Random) -> Process:
        self.check_alive()
        return self.processes.pop(random.randrange(len(self.processes)))

    def check_alive(self) -> None:
        for process in self.processes:
            check_alive(process)

    def terminate(self) -> None:
        while self.processes:
            terminate(self.processes.pop())

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.check_alive()
        while self.processes:
            self.processes.pop().kill()
        yield
        self.add(USUAL_COUNT)
