"""A consumer group of workers, as the broker sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from harness.kafka import Kafka
from harness.waiting import wait_for

Offsets = dict[tuple[str, int], int]
_PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class ConsumerGroup:
    """It reads the topics whose names start with `prefix`."""

    kafka: Kafka
    name: str
    prefix: str

    def ends(self) -> Offsets:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        answers = self.kafka.admin.list_offsets(dict.fromkeys(self._parts(), latest))
        return {(at.topic, at.partition): end.result(60).offset for at, end in answers.items()}

    def offsets(self) -> Offsets:
        """Negative where there is none."""
        found = self._onlooker.committed(self._parts(), timeout=60)
        return {(part.topic, part.partition): part.offset for part in found}

    def shares(self) -> list[int]:
        """How many partitions each member has. Nothing during a rebalance."""
        group = self.kafka.admin.describe_consumer_groups([self.name])[self.name].result(60)
        if group.state != ConsumerGroupState.STABLE:
            return []
        return sorted(len(member.assignment.topic_partitions) for member in group.members)

    def wait_for_members(self, count: int) -> None:
        what = f"group {self.name} to settle with {count} members"
        wait_for(lambda: len(self.shares()) == count, what, _PATIENCE_SECONDS, (KafkaException,))

    def wait_until_caught_up(self) -> None:
        what = f"group {self.name} to commit all that its topics have"
        wait_for(lambda: self.ends() == self.offsets(), what, _PATIENCE_SECONDS, (KafkaException,))

    def wait_for_progress(self) -> None:
        """Until the topics have something that is not committed, and then until that is."""

        def news() -> Offsets | None:
            return ends if self.offsets() != (ends := self.ends()) else None

        ends = wait_for(news, "new records", _PATIENCE_SECONDS, (KafkaException,))
        wait_for(
            lambda: all(offset >= ends[part] for part, offset in self.offsets().items()),
            f"group {self.name} to commit {ends}",
            _PATIENCE_SECONDS,
            (KafkaException,),
        )

    def _parts(self) -> list[Any]:
        return [
            TopicPartition(topic, number)
            for topic, count in self.kafka.topics().items()
            if topic.startswith(self.prefix)
            for number in range(count)
        ]

    @cached_property
    def _onlooker(self) -> Any:
        # The admin client crashes if it asks for offsets while the coordinator starts.
        settings = {"group.id": self.name, "enable.auto.commit": False}
        return Consumer(self.kafka.client_settings(settings))
