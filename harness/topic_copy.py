"""A topic with tombstones, as a reader who keeps the last record of each key would hold it."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness.copies import Contents
from harness.kafka import Kafka
from harness.plain_json import plain_document
from harness.server import Document


def latest_values(messages: Iterable[Any]) -> dict[tuple[int, bytes], bytes]:
    """By partition and key, so that a key which has moved shows twice."""
    latest = {(each.partition(), each.key()): each.value() for each in messages}
    return {place: value for place, value in latest.items() if value is not None}


@dataclass(frozen=True)
class TopicCopy:
    """For `format: document` and `json: plain`."""

    kafka: Kafka
    topic: str

    def __str__(self) -> str:
        return f"the topic {self.topic}"

    def documents(self) -> list[Document]:
        return [json.loads(value) for value in latest_values(self.kafka.read(self.topic)).values()]

    def read(self) -> Contents:
        return _by_id(self.documents())

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        return _by_id(map(plain_document, documents))


def _by_id(documents: Iterable[Document]) -> Contents:
    """Plain JSON spells some distinct `_id`s alike, so those are numbered."""
    seen: Counter[str] = Counter()
    contents = {}
    for key, text in sorted((json.dumps(each["_id"]), json.dumps(each)) for each in documents):
        seen[key] += 1
        contents[key if seen[key] == 1 else f"{key} #{seen[key]}"] = text
    return contents
