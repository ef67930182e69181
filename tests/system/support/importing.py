"""Configurations for Kafka Connect, and `init --import` on them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from harness.connect import DEBEZIUM, MONGODB_CONNECTOR, PLAIN_JSON, STRING_CONVERTER
from harness.leafcutter import Leafcutter, Outcome

Config = Mapping[str, Any]

CONNECTOR = {
    "connector.class": MONGODB_CONNECTOR,
    "key.converter": STRING_CONVERTER,
    "value.converter": STRING_CONVERTER,
    "change.stream.full.document": "updateLookup",
}
PLAIN_DEBEZIUM = {"connector.class": DEBEZIUM, **PLAIN_JSON}
BARE_KEY = {
    "output.format.key": "schema",
    "output.schema.key": json.dumps(
        {"type": "record", "name": "key", "fields": [{"name": "documentKey._id", "type": "string"}]}
    ),
    "transforms": "id",
    "transforms.id.type": "org.apache.kafka.connect.transforms.ExtractField$Key",
    "transforms.id.field": "documentKey._id",
}
DOCUMENTS = {"publish.full.document.only": "true"}
TOMBSTONES = {**DOCUMENTS, "publish.full.document.only.tombstone.on.delete": "true"}


def formatter(name: str) -> Config:
    return {"output.json.formatter": f"com.mongodb.kafka.connect.source.json.formatter.{name}Json"}


def pipeline(*stages: object) -> Config:
    return {"pipeline": json.dumps(stages)}


def run_import(leafcutter: Leafcutter, config: Config | bytes) -> Outcome:
    """What it prints becomes the program's file."""
    text = config if isinstance(config, bytes) else json.dumps(config).encode()
    (leafcutter.folder / "connector.json").write_bytes(text)
    outcome = leafcutter.command("init", "--import", "connector.json")
    leafcutter.configure(outcome.stdout)
    return outcome


SECRET = "hunter2-secret"
SHOP = {**CONNECTOR, "connection.uri": f"mongodb://app:{SECRET}@db", "database": "shop"}
CDC_DEBEZIUM = {**PLAIN_DEBEZIUM, "topic.prefix": "cdc"}
COPY = {"startup.mode": "copy_existing"}
STATUS_CHANGES = {"updateDescription.updatedFields.status": {"$exists": True}}


def match(query: object) -> Config:
    return pipeline({"$match": query})


def topic_map(names: Config) -> Config:
    return {"topic.namespace.map": json.dumps(names)}


def transform(name: str) -> Config:
    return {"transforms": "t", "transforms.t.type": f"org.apache.kafka.connect.transforms.{name}"}


def remarks(text: str, heading: str) -> list[str]:
    """The keys that the comments name under a heading."""
    section = text.partition(f"\n# {heading}")[2].partition("\n#\n")[0]
    return re.findall(r"^#   ([^:\n]+)", section, re.MULTILINE)
