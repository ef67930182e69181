"""The Kafka sink, with compacted topics of documents."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from bson.json_util import CANONICAL_JSON_OPTIONS, dumps

from harness.certificates import Certificates
from harness.kafka import Kafka
from harness.server import Document
from harness.topic_copy import TopicCopy
from support.kind import Kind
from support.needs import REFUSALS, SWEPT_LOGS
from support.sinks import Sink

LOGIN = ("leafcutter", "KAFKA-PASSWORD")


@contextmanager
def shared_kafka() -> Iterator[Kafka]:
    """Its `secure_address` wants LOGIN, and TLS under the authority in `folder`/tls/ca.crt."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Kafka(folder, login=LOGIN, certificates=Certificates(folder / "tls")) as kafka:
            yield kafka


class KafkaSink(Sink):
    """The topics whose names start with `prefix`."""

    def __init__(self, kafka: Kafka, prefix: str) -> None:
        self.kafka = kafka
        self.prefix = prefix
        self.brokers = kafka.address

    def topic(self, target: str) -> str:
        return f"{self.prefix}.{target}"

    def settings(self, target: str = "{collection}") -> Document:
        return {
            "type": "kafka",
            "brokers": self.brokers,
            "target": self.topic(target),
            "format": "document",
            "json": "plain",
            "new_topics": {"partitions": 3, "config": {"max.message.bytes": 40_000_000}},
        }

    def messages(self, target: str) -> list[Any]:
        return self.kafka.read(self.topic(target))

    def copy(self, target: str, soft_deletes: bool = False) -> TopicCopy:
        return TopicCopy(self.kafka, self.topic(target))

    def documents(self, target: str) -> dict[Any, Document]:
        return {document["_id"]: document for document in self.copy(target).documents()}

    def put(self, target: str, document: Document) -> None:
        if target not in self.targets():
            self.kafka.create_topic(self.topic(target), 3, {"cleanup.policy": "compact"})
        self._produce(target, document["_id"], json.dumps(document))

    def remove(self, target: str, key: int) -> None:
        self._produce(target, key, None)

    def _produce(self, target: str, key: Any, value: str | None) -> None:
        producer = self.kafka.producer()
        text = json.dumps({"_id": key}, separators=(",", ":"))
        # A key in plain JSON does not tell its `_id`.
        headers = {"id": dumps(key, json_options=CANONICAL_JSON_OPTIONS)}
        producer.produce(self.topic(target), value, text, headers=headers)
        assert producer.flush(60) == 0

    def targets(self) -> set[str]:
        start = self.topic("")
        return {name[len(start) :] for name in self.kafka.topics() if name.startswith(start)}

    def drop(self, target: str) -> None:
        self.kafka.delete_topic(self.topic(target))

    def wipe(self) -> None:
        for target in self.targets():
            self.drop(target)

    def make_stallable(self) -> None:
        self.brokers = self.kafka.proxy.address

    def stalled(self) -> AbstractContextManager[None]:
        return self.kafka.proxy.losing_requests()

    def places_holding(self, text: str) -> list[str]:
        names = [*map(self.topic, self.targets()), "_leafcutter-marks"]
        return [
            f"{each.topic()} at {each.offset()}"
            for each in self.kafka.read(*names, isolation="read_uncommitted")
            if text in repr((each.key(), each.value(), each.headers()))
        ]

    def close(self) -> None:
        self.wipe()


NOT_FOR = {
    **REFUSALS,
    **SWEPT_LOGS,
    "it cannot be made to park a document": [
        "test_reject_whose_document_was_deleted_in_the_gap_is_cleared"
    ],
    "a log goes on from its own checkpoint": ["test_lost_state_resyncs_the_marked_targets"],
    "verify skips a log": [
        "test_verify.py",
        "test_verify_passes_an_equal_copy_and_names_each_difference",
    ],
    "a topic marks nothing as deleted": [
        "test_a_soft_delete_marks_the_last_version_until_the_key_returns",
        "test_a_field_named_deleted_at_is_not_taken_for_a_soft_delete",
        "test_a_soft_delete_before_the_lookup_leaves_no_empty_row",
        "test_each_removal_obeys_the_policy_and_a_return_is_followed",
        "test_removal_and_return_while_stopped_obey_the_policy",
        "test_scratch_collection_under_a_pattern_gets_no_target_and_leaks_nothing",
        "test_sweep_obeys_deletes",
    ],
}

SLOW = [
    "test_batches.py",
    "test_broken_state.py",
    "test_checkpoints.py",
    "test_deletes.py",
    "test_drops.py",
    "test_interrupted_copy.py",
    "test_lost_history.py",
    "test_mirroring.py",
    "test_odd_documents.py",
    "test_renames.py",
    "test_resync_by_itself.py",
    "test_resync_command.py",
    "test_rules.py",
    "test_stalls.py",
    "test_a_killed_copy_resumes_instead_of_starting_again",
    "test_ids_of_every_type_survive_a_kill_after_each_chunk",
    "test_repeated_kills_under_live_writes_lose_nothing",
]


def _make(fixture, name):
    return KafkaSink(fixture("shared")(shared_kafka), name)


KINDS = {"kafka": Kind(_make, NOT_FOR, SLOW)}
