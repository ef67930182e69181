"""What `init --import` will not translate, and will not print."""

import pytest
import yaml

from harness.leafcutter import Leafcutter
from support.importing import (
    BARE_KEY,
    CDC_DEBEZIUM,
    COPY,
    PLAIN_DEBEZIUM,
    SECRET,
    SHOP,
    STATUS_CHANGES,
    Config,
    match,
    pipeline,
    remarks,
    run_import,
    topic_map,
    transform,
)


@pytest.mark.parametrize(
    ("key", "config"),
    [
        *(
            ("pipeline", {**SHOP, **stages})
            for stages in (
                match({"ns.coll": {"$ne": "secrets"}}),
                match({"ns.coll": {"$regex": "^a[0-9]+$"}}),
                match({"ns.coll": {"$regex": "^a", "$ne": "ab"}}),
                match({"ns.coll": "a*"}),
                match({"$or": [{"ns.coll": "a"}, {"fullDocument.public": True}]}),
                match({"$expr": {"$eq": ["$fullDocument.a", 1]}}),
                match({"fullDocumentBeforeChange.a": 1}),
                {**COPY, **match(STATUS_CHANGES)},
                pipeline({"$unset": "fullDocument.a"}, {"$match": {"fullDocument.a": 1}}),
                pipeline({"$set": {"fullDocument.card": "****"}}),
                pipeline({"$project": {"fullDocument.card": {"$literal": 1}}}),
                pipeline({"$project": {"documentKey": 1, "ns": 1}}),
                pipeline({"$project": {"fullDocument._id": 0}}),
                pipeline({"$unset": "fullDocument"}),
            )
        ),
        ("collation", {**SHOP, **match({"fullDocument.a": "b"}), "collation": '{"locale": "en"}'}),
        ("collection", {**SHOP, "collection": "a*"}),
        ("copy.existing.pipeline", {**SHOP, **COPY, "copy.existing.pipeline": '[{"$limit": 1}]'}),
        ("copy.existing.namespace.regex", {**SHOP, **COPY, "copy.existing.namespace.regex": "a$"}),
        (
            "output.schema.value",
            {**SHOP, "output.format.value": "schema", "output.schema.value": 1},
        ),
        ("value.converter", {**SHOP, "value.converter": "com.example.MaskingStringConverter"}),
        ("output.json.formatter", {**SHOP, "output.json.formatter": "com.example.Masking"}),
        (
            "field.exclude.list",
            {**CDC_DEBEZIUM, "database.include.list": "shop", "field.exclude.list": "Shop.a.b"},
        ),
        ("topic.mapper", {**SHOP, "topic.mapper": "com.example.Mapper"}),
        ("topic.namespace.map", {**SHOP, **topic_map({"shop.payroll": "private"})}),
        ("topic.namespace.map", {**SHOP, **topic_map({"*": "all"})}),
        ("transforms.t.type", {**SHOP, **transform("MaskField$Value")}),
        ("collection.exclude.list", {**CDC_DEBEZIUM, "collection.exclude.list": "shop.payroll"}),
        ("collection.include.list", {**CDC_DEBEZIUM, "collection.include.list": "shop\\.a\\d"}),
    ],
)
def test_a_restriction_without_an_equivalent_gives_a_file_that_does_not_run(
    leafcutter: Leafcutter, key: str, config: Config
) -> None:
    outcome = run_import(leafcutter, config).expect(2)
    assert key in outcome.stderr
    assert remarks(outcome.stdout, "NOT TRANSLATED") == [key]
    leafcutter.environment |= {
        "MONGODB_URI": "mongodb://127.0.0.1:1",
        "KAFKA_BROKERS": "127.0.0.1:1",
    }
    assert "untranslated" in leafcutter.command("run").expect(2).stderr


@pytest.mark.parametrize(
    ("key", "config"),
    [
        ("value.converter", {**SHOP, "value.converter": "io.confluent.connect.avro.AvroConverter"}),
        ("key.converter", {**SHOP, "key.converter": PLAIN_DEBEZIUM["key.converter"]}),
        ("output.format.value", {**SHOP, "output.format.value": "bson"}),
        ("output.schema.key", {**SHOP, **BARE_KEY, "transforms": ""}),
        ("change.stream.document.key.as.key", {**SHOP, "change.stream.document.key.as.key": False}),
        ("transforms.t.type", {**SHOP, **transform("InsertField$Value")}),
        ("value.converter", {**CDC_DEBEZIUM, "value.converter.schemas.enable": None}),
    ],
)
def test_topics_are_not_adopted_if_consumers_would_see_other_bytes(leafcutter, key, config) -> None:
    outcome = run_import(leafcutter, config).expect(0)
    assert key in outcome.stderr
    assert remarks(outcome.stdout, "OTHER BYTES") == [key]
    assert "adopt" not in yaml.safe_load(outcome.stdout)["sinks"]["kafka"]


def test_logins_become_variables_and_no_secret_is_printed(leafcutter: Leafcutter) -> None:
    producer = {
        "bootstrap.servers": f"{SECRET}:9092",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.jaas.config": f'ScramLoginModule required username="a" password="{SECRET}";',
        "compression.type": "zstd",
        **dict.fromkeys(
            ["ssl.truststore.password", "ssl.keystore.key", "ssl.key.password"], SECRET
        ),
    }
    config = {
        **SHOP,
        **{f"producer.override.{key}": value for key, value in producer.items()},
        **dict.fromkeys(["connection.ssl.keystorePassword", "topic.creation.default.x"], SECRET),
        "stray": {"password": SECRET},
        f"password={SECRET}": "",
        f"mongodb://app:{SECRET}@db": "",
    }
    outcome = run_import(leafcutter, config).expect(0)
    assert SECRET not in outcome.stdout + outcome.stderr
    assert yaml.safe_load(outcome.stdout)["sinks"]["kafka"]["properties"] == {
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "${KAFKA_USERNAME}",
        "sasl.password": "${KAFKA_PASSWORD}",
        "ssl.ca.location": "${KAFKA_CA_FILE}",
        "ssl.certificate.location": "${KAFKA_CERT_FILE}",
        "ssl.key.location": "${KAFKA_KEY_FILE}",
        "ssl.key.password": "${KAFKA_KEY_PASSWORD}",
        "compression.type": "zstd",
    }


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        (b"", "connector.json:1: not valid JSON"),
        (f'{{\n"connection.uri": "{SECRET}\n}}'.encode(), "connector.json:2: not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 2**21, "larger than 1MiB"),
        (b"[]", "not the configuration of one connector"),
        ({}, "connector.class is missing"),
        ({"connector.class": "com.mongodb.kafka.connect.MongoSinkConnector"}, "not a source"),
        ({**SHOP, "batch.size": SECRET}, "batch.size must be a whole number"),
        ({**SHOP, "startup.mode": SECRET}, "startup.mode must be one of latest"),
        ({**SHOP, "database": [SECRET]}, "database must be a string"),
        ({**SHOP, "database": "admin"}, "cannot be mirrored"),
        ({**SHOP, "database": f"${{file:{SECRET}:db}}"}, "config provider"),
        ({**SHOP, "database": "", "collection": "orders"}, "without database"),
        ({**SHOP, "topic.prefix": "{db}"}, "topic.prefix cannot be part"),
        ({**SHOP, "pipeline": f'[{{"{SECRET}"]'}, "pipeline is not a JSON array"),
        ({**SHOP, **match({"fullDocument.a": {"$ne": "${env:PRIVATE}"}})}, "config provider"),
        ({**SHOP, "pipeline": "[1]"}, "not an object with one key"),
        ({**SHOP, **match({"ns.db": "other"})}, "let no change"),
        ({**SHOP, "transforms": "a"}, "transforms.a.type is missing"),
        (PLAIN_DEBEZIUM, "topic.prefix is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_without_its_values(leafcutter, config, complaint: str) -> None:
    outcome = run_import(leafcutter, config).expect(2)
    assert complaint in outcome.stderr
    assert SECRET not in outcome.stderr
    assert not outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "needs --import"),
        ((f"mongodb://app:{SECRET}@127.0.0.1:1",), "cannot write a file by sampling"),
        (("--import", "absent.json"), "cannot read absent.json"),
        (("--import", f'{{"connection.uri": "{SECRET}"}}'), "cannot read the file"),
        (("--import", "."), "cannot read ."),
    ],
)
def test_init_says_what_it_needs(leafcutter: Leafcutter, arguments, complaint: str) -> None:
    outcome = leafcutter.command("init", *arguments).expect(2)
    assert complaint in outcome.stderr
    assert SECRET not in outcome.stderr
