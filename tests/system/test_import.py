"""`init --import`. tests/system/peers compares imported files with the connectors themselves."""

import json
from collections.abc import Callable
from random import Random
from typing import Any

import pytest
import yaml
from bson import ObjectId

from harness.leafcutter import Leafcutter
from support.importing import (
    BARE_KEY,
    CDC_DEBEZIUM,
    COPY,
    DOCUMENTS,
    SHOP,
    STATUS_CHANGES,
    TOMBSTONES,
    Config,
    formatter,
    match,
    pipeline,
    remarks,
    run_import,
    topic_map,
)
from support.kinds.topics import shared_kafka

COMMON = {
    **SHOP,
    **BARE_KEY,
    **formatter("Simplified"),
    **pipeline({"$match": {"operationType": {"$in": ["insert", "update", "replace"]}}}),
    "topic.prefix": "cdc",
    "batch.size": "500",
    "poll.max.batch.size": 2000,
    "poll.await.time.ms": "100",
    "tasks.max": "1",
    "publish.everything": "true",
}


@pytest.fixture
def imported(leafcutter: Leafcutter) -> Callable[[Config], Any]:
    """The file, with its first sink also under `sink`."""

    def load(config: Config) -> Any:
        file = yaml.safe_load(run_import(leafcutter, config).expect(0).stdout)
        return {**file, "sink": file["sinks"]["kafka"]}

    return load


def test_a_common_configuration_gives_its_equivalent_and_names_the_rest(leafcutter) -> None:
    text = b"\xef\xbb\xbf" + json.dumps({"name": "shop source", "config": COMMON}).encode()
    outcome = run_import(leafcutter, text).expect(0)
    assert yaml.safe_load(outcome.stdout) == {
        "name": "shop-source",
        "source": {"uri": "${MONGODB_URI}", "start": "now", "batch": 500},
        "collections": {"shop.*": {}},
        "sinks": {
            "kafka": {
                "type": "kafka",
                "brokers": "${KAFKA_BROKERS}",
                "target": "cdc.{db}.{collection}",
                "adopt": True,
                "format": "event",
                "json": "simplified",
                "key": "id",
                "tombstones": False,
                "operations": ["insert", "update", "replace"],
                "on_drop": "keep",
                "batch": {"documents": 2000},
            }
        },
    }
    assert remarks(outcome.stdout, "No equivalent") == ["poll.await.time.ms", "tasks.max"]
    assert remarks(outcome.stdout, "Stray keys") == ["publish.everything"]


def test_the_printed_file_runs_as_it_is_and_sends_what_the_connector_would(
    leafcutter: Leafcutter, source, db, shared
) -> None:
    kafka = shared(shared_kafka)
    wanted = '${HOME}: "a"\n\u2028 #é'
    stages = pipeline({"$match": {"fullDocument.tag": wanted}}, {"$unset": "fullDocument.pin"})
    run_import(leafcutter, {**COMMON, **stages, "name": db.name, "database": db.name}).expect(0)
    leafcutter.environment |= {"MONGODB_URI": source.uri(), "KAFKA_BROKERS": kafka.address}
    db.orders.insert_one({"tag": wanted, "pin": 1, "note": "before the start"})
    leafcutter.run_once()
    sent, other = ObjectId(), ObjectId()
    db.orders.insert_many([{"_id": sent, "tag": wanted, "pin": 1}, {"_id": other, "tag": "x"}])
    db.orders.update_one({"_id": other}, {"$set": {"pin": 2}})
    db.orders.delete_many({})
    leafcutter.run_once()
    (message,) = kafka.read(f"cdc.{db.name}.orders")
    assert message.key().decode() == str(sent)
    assert json.loads(message.value())["fullDocument"] == {"_id": str(sent), "tag": wanted}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (formatter("Default"), {"json": "legacy"}),
        (formatter("Extended"), {"json": "canonical"}),
        (DOCUMENTS, {"format": "document", "tombstones": False, "deletes": "ignore"}),
        (TOMBSTONES, {"tombstones": True, "deletes": None, "on_drop": "keep"}),
        ({"publish.full.document.only.tombstone.on.delete": True}, {"tombstones": False}),
        ({"change.stream.full.document.before.change": "whenAvailable"}, {"images": True}),
        ({"change.stream.full.document.before.change": "REQUIRED"}, {"images": "required"}),
        ({"change.stream.full.document": "whenAvailable"}, {"images": None}),
        ({"errors.tolerance": "none"}, {"on_reject": "stop"}),
        ({"errors.tolerance": "none", "mongo.errors.tolerance": "all"}, {"on_reject": "park"}),
        (
            {"topic.prefix": "a", "topic.suffix": "z", "topic.separator": "-"},
            {"target": "a-{db}-{collection}-z"},
        ),
        (topic_map({"shop": "store", "other.x": "y"}), {"target": "store.{collection}"}),
        (topic_map({"/shop\\..*": "{db}_v2{sep_coll}"}), {"target": "{db}_v2.{collection}"}),
        ({"collection": "orders", **topic_map({"*": "all"})}, {"target": "all"}),
        (match({"operationType": {"$nin": ["delete"]}}), {"on_drop": None}),
        (
            match({"$or": [{"operationType": "insert"}, {"operationType": "delete"}]}),
            {"operations": ["insert", "delete"]},
        ),
        (match({"fullDocument.a": 1}), {"deletes": "ignore"}),
        (match({"fullDocument.a": {"$ne": 1}}), {"deletes": None}),
        (match({"fullDocument.a": {"$not": {"$gt": 1}}}), {"deletes": None}),
        (match({"$nor": [{"fullDocument.a": 1}]}), {"deletes": None}),
        (match({"$nor": [{"fullDocument.a": None}]}), {"deletes": "ignore"}),
        (match({"$or": [{"operationType": "delete"}, {"fullDocument.a": 1}]}), {"deletes": None}),
        (
            {**match({"fullDocument.a": 1}), "change.stream.full.document": ""},
            {"operations": ["insert", "replace", "delete"]},
        ),
        (
            {
                "topic.creation.default.partitions": "12",
                "topic.creation.default.replication.factor": -1,
                "topic.creation.default.retention.ms": 1000,
            },
            {"new_topics": {"partitions": 12, "config": {"retention.ms": "1000"}}},
        ),
    ],
)
def test_a_setting_becomes_keys_of_the_sink(imported, settings: Config, expected: Config) -> None:
    sink = imported({**SHOP, **settings})["sink"]
    assert {key: sink.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"database": ""}, {"*.*": {}}),
        ({"collection": " orders "}, {"shop.orders": {}}),
        (match({"ns.coll": {"$in": ["a", "b"]}}), {"shop.a": {}, "shop.b": {}}),
        (match({"ns.coll": {"$regex": "^(a|log_.*)$"}}), {"shop.a": {}, "shop.log_*": {}}),
        ({"pipeline": "[{$match: {'ns.coll': /^log\\.x/}}]"}, {"shop.log.x*": {}}),
        (
            {
                "database": "",
                **match(
                    {"$or": [{"ns": {"db": "a", "coll": "b"}}, {"ns.db": "c", "ns.coll": "d"}]}
                ),
            },
            {"a.b": {}, "c.d": {}},
        ),
        (
            match({"$and": [{"fullDocument.n": {"$gt": 1.5}}, {"fullDocument.n": {"$ne": "2"}}]}),
            {"shop.*": {"where": {"$and": [{"n": {"$gt": 1.5}}, {"n": {"$ne": "2"}}]}}},
        ),
        (
            pipeline({"$unset": "fullDocument.a.b"}, {"$project": {"fullDocument": {"c": 0}}}),
            {"shop.*": {"exclude": ["a.b", "c"]}},
        ),
        (
            {"pipeline": [{"$project": {"ns": 1, "fullDocument.a": True, "fullDocument._id": 1}}]},
            {"shop.*": {"include": ["a", "_id"]}},
        ),
    ],
)
def test_scope_and_pipeline_become_collections_with_rules(imported, settings, expected) -> None:
    assert imported({**SHOP, **settings})["collections"] == expected


def test_a_match_on_update_descriptions_stays_one(imported) -> None:
    query = {"$or": [{"operationType": "insert"}, STATUS_CHANGES]}
    source = imported({**SHOP, **COPY, **match(query)})["source"]
    assert (source["match"], source["start"]) == (query, "copy")


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"copy.existing": True}, "copy"),
        ({"copy.existing": True, "startup.mode": "latest"}, "now"),
        ({**COPY, "startup.mode.copy.existing.namespace.regex": "shop.*"}, "copy"),
        ({**COPY, **match({"operationType": "update"})}, "now"),
        *(
            (
                {"startup.mode": "timestamp", "startup.mode.timestamp.start.at.operation.time": t},
                "2026-01-31T00:00:00Z",
            )
            for t in ("2026-01-31T00:00:00Z", 1769817600, '{"$timestamp":{"t":1769817600,"i":3}}')
        ),
    ],
)
def test_it_starts_where_the_connector_would(imported, settings: Config, start: str) -> None:
    assert imported({**SHOP, **settings})["source"]["start"] == start


def test_collections_that_the_map_names_get_a_sink_for_each_target(imported) -> None:
    settings = {**match({"ns.coll": {"$in": ["a", "b", "c"]}}), **topic_map({"shop.b": "bees"})}
    sinks = imported({**SHOP, **settings})["sinks"].values()
    assert [(sink["target"], sink["collections"]) for sink in sinks] == [
        ("{db}.{collection}", ["shop.a", "shop.c"]),
        ("bees", ["shop.b"]),
    ]


def test_debeziums_lists_and_modes_are_translated(imported) -> None:
    file = imported(
        {
            **CDC_DEBEZIUM,
            "collection.include.list": "shop\\.orders, crm[.].*",
            "field.exclude.list": "*.orders.card.pin,crm.users.password",
            "skipped.operations": "u,t",
        }
    )
    assert file["source"]["start"] == "copy"
    assert file["collections"] == {
        "shop.orders": {"exclude": ["card.pin"]},
        "crm.*": {},
        "crm.orders": {"exclude": ["card.pin"]},
        "crm.users": {"exclude": ["password"]},
    }
    sink = file["sink"]
    assert (sink["format"], sink["tombstones"]) == ("debezium", True)
    assert (sink["target"], sink["operations"]) == ("cdc.{db}.{collection}", ["insert", "delete"])


def test_users_text_stays_text(imported) -> None:
    random = Random(1)
    pieces = [*"\n\r\t\"'\\#:-{}[]&*!|>%$ é😀\x85\x01", "${HOME}", "null", "007", "sinks: x"]
    texts = ["".join(random.choices(pieces, k=random.randint(1, 5))) for _ in range(200)]
    strays = dict.fromkeys([*texts, "a\u2028b"], 1)
    file = imported({**SHOP, **match({"fullDocument.a": {"$in": texts}}), **strays})
    assert file.keys() == {"source", "collections", "sinks", "sink"}
    # The loader reads $${ as ${.
    escaped = [text.replace("${", "$${") for text in texts]
    assert file["collections"]["shop.*"]["where"] == {"a": {"$in": escaped}}
