"""A consumer group of workers, as the broker sees it."""

from dataclasses import dataclass
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec

from harness.kafka import Kafka
from harness.waiting import wait_for

Offsets = dict[tuple[str, int], int]


def end_offsets(kafka: Kafka, prefix: str) -> Offsets:
    """Of the topics whose names start with `prefix`."""
    wanted: Any = {
        TopicPartition(topic, number): OffsetSpec.latest()  # type: ignore[no-untyped-call]
        for topic, count in kafka.topics().items()
        if topic.startswith(prefix)
        for number in range(count)
    }
    answers = kafka.admin.list_offsets(wanted) if wanted else {}
    return {(part.topic, part.partition): each.result(60).offset for part, each in answers.items()}


@dataclass(frozen=True)
class ConsumerGroup:
    kafka: Kafka
    name: str

    def offsets(self) -> Offsets:
        request = [ConsumerGroupTopicPartitions(self.name)]
        answer = self.kafka.admin.list_consumer_group_offsets(request)[self.name].result(60)
        return {(part.topic, part.partition): part.offset for part in answer.topic_partitions}

    def shares(self) -> list[int]:
        """How many partitions each member has. Nothing during a rebalance."""
        group = self.kafka.admin.describe_consumer_groups([self.name])[self.name].result(60)
        if group.state != ConsumerGroupState.STABLE:
            return []
        return sorted(len(member.assignment.topic_partitions) for member in group.members)

    def wait_for_members(self, count: int, timeout: float = 120) -> None:
        what = f"group {self.name} to settle with {count} members"
        wait_for(lambda: len(self.shares()) == count, what, timeout, (KafkaException,))

    def wait_until_caught_up(self, prefix: str, timeout: float = 120) -> None:
        """With the topics whose names start with `prefix`."""
        wait_for(
            lambda: end_offsets(self.kafka, prefix).items() <= self.offsets().items(),
            f"group {self.name} to commit all that its topics have",
            timeout,
            (KafkaException,),
        )

    def wait_until_past(self, ends: Offsets, timeout: float = 180) -> None:
        def is_past() -> bool:
            offsets = self.offsets()
            return all(offsets.get(part, -1) >= end for part, end in ends.items())

        wait_for(is_past, f"group {self.name} to commit {ends}", timeout, (KafkaException,))
