"""Topics, partitions, limits and marks."""

import json
from pathlib import Path

import pytest

from harness.topic_copy import latest_values
from harness.traffic import SECRET
from harness.waiting import wait_for
from support.kinds.topics import shared_kafka
from support.mirror import Mirror

pytestmark = pytest.mark.sinks("kafka")

EVENTS = {"format": "event", "json": "legacy"}
DEFAULT_TOPICS = {"new_topics": {}}


def javas_partitions(sink, keys, count):
    """Where librdkafka's imitation of Java's producer puts them."""
    topic = sink.topic(f"reference{count}")
    sink.kafka.create_topic(topic, count)
    producer = sink.kafka.producer()
    for key in keys:
        producer.produce(topic, b"", key)
    assert producer.flush(60) == 0
    return partitions_of(sink.kafka.read(topic))


def partitions_of(messages):
    return {(each.key(), each.partition()) for each in messages}


def wait_for_messages(sink, target, count):
    return wait_for(
        lambda: len(found := sink.messages(target)) >= count and found, f"{count} messages"
    )


def test_the_changes_of_a_document_have_one_key_and_javas_partition_in_order(mirror, db, sink):
    db.create_collection("users")
    mirror.set_up(sink=EVENTS)
    mirror.start()
    db.users.insert_many({"_id": n} for n in range(30))
    db.users.update_many({}, {"$set": {"seen": True}})
    db.users.delete_many({})

    messages = wait_for_messages(sink, "users", 90)
    by_key = {}
    for message in messages:
        by_key.setdefault(message.key(), []).append(json.loads(message.value())["operationType"])
    assert by_key == {b'{"_id": %d}' % n: ["insert", "update", "delete"] for n in range(30)}
    assert partitions_of(messages) == javas_partitions(sink, by_key, 3)
    assert sink.kafka.topic_config(sink.topic("users"))["cleanup.policy"] == "delete"


def test_added_partitions_are_used_only_where_no_tombstone_would_miss_its_key(mirror, db, sink):
    db.users.insert_many({"_id": n} for n in range(30))
    mirror.set_up(more_sinks={"events": sink.settings("events") | EVENTS})
    worker = mirror.start()
    before = wait_for_messages(sink, "users", 30)
    wait_for_messages(sink, "events", 30)
    for target in ("users", "events"):
        sink.kafka.add_partitions(sink.topic(target), 7)

    def is_noticed():
        db.users.update_many({}, {"$inc": {"n": 1}})
        has_spread = any(each.partition() >= 3 for each in sink.messages("events"))
        return has_spread and "keys stay on the first 3" in worker.log

    wait_for(is_noticed, "both sinks to see the partitions")
    assert worker.terminate() == 0
    db.users.delete_many({})
    mirror.run_once()
    assert partitions_of(sink.messages("users")) == partitions_of(before)
    assert sink.documents("users") == {}
    deletes = [each for each in sink.messages("events") if b'"delete"' in each.value()]
    assert partitions_of(deletes) == javas_partitions(sink, [each.key() for each in deletes], 7)


def test_a_message_that_is_too_large_is_parked_with_the_limit_until_that_is_raised(
    mirror, db, sink
):
    db.users.insert_many({"_id": n, "text": SECRET * (200_000 if n == 2 else 1)} for n in range(5))
    mirror.set_up(sink=DEFAULT_TOPICS)
    mirror.command("run", "--once").expect(3)
    (reject,) = mirror.command("rejects", "list", "--json").expect(0).json()
    assert reject["id"] == 2
    assert f"max.message.bytes of topic {sink.topic('users')} is 1048588" in reject["reason"]
    assert SECRET not in mirror.logs
    assert len(sink.messages("users")) == 4

    sink.kafka.configure_topic(sink.topic("users"), "max.message.bytes", 10_000_000)
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users")
    assert len(sink.messages("users")) == 5


def test_stopping_at_a_large_message_repeats_nothing_once_it_fits(mirror, db, sink):
    db.users.insert_many({"_id": n, "text": "x" * (9000 if n == 2 else 1)} for n in range(5))
    mirror.set_up(sink={"on_reject": "stop", "properties": {"message.max.bytes": 5000}})
    assert "message.max.bytes in properties is 5000" in mirror.command("run").expect(1).stderr
    mirror.set_up()
    mirror.run_once()
    mirror.assert_equal("users")
    assert len(sink.messages("users")) == 5


def test_batches_fit_a_topic_with_a_low_limit_and_no_size_gets_past_the_check(mirror, db, sink):
    db.users.insert_many({"_id": n, "text": "x" * n} for n in range(3700, 4100))
    db.users.insert_many({"_id": n} for n in range(500))
    mirror.set_up(sink={"new_topics": {"config": {"max.message.bytes": 4096}}})
    assert "starting over" not in mirror.command("run", "--once").expect(3).stderr
    parked = {each["id"] for each in mirror.command("rejects", "list", "--json").json()}
    assert parked == set(range(min(parked), 4100))
    assert min(parked) > 3800
    assert set(sink.documents("users")) == {*range(500), *range(3700, min(parked))}


def test_a_drop_and_a_resync_leave_a_tombstone_for_each_key_that_is_gone(mirror, db, sink):
    db.users.insert_many({"_id": n} for n in range(20))
    mirror.start()
    mirror.wait_until_equal("users")
    assert sink.kafka.topic_config(sink.topic("users"))["cleanup.policy"] == "compact"

    sink.put("users", {"_id": 99})
    mirror.command("resync").expect(0)
    mirror.wait_until_equal("users")
    (notice,) = sink.kafka.read(f"_leafcutter-resyncs.{db.name}.copy")
    assert b"users" in notice.value()

    db.users.drop()
    wait_for(lambda: not latest_values(sink.messages("users")), "tombstones")
    buried = [each.key() for each in sink.messages("users") if each.value() is None]
    keys = [b'{"_id":%d}' % n for n in (*range(20), 99)]
    # The drop itself is keyed by its resume token.
    assert sorted(key for key in buried if b"_data" not in key) == sorted(keys)


def test_a_topic_with_tombstones_keeps_its_form(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    mirror.run_once()
    for key, value in {"json": "canonical", "key": "id", "tombstones": False}.items():
        mirror.set_up(sink={key: value, "adopt": True})
        assert f'written with another "{key}"' in mirror.command("run").expect(1).stderr
    assert len(sink.messages("users")) == 1


def test_collections_may_share_a_topic_without_tombstones(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    mirror.set_up(sink=sink.settings("all") | EVENTS)
    mirror.start()
    wait_for_messages(sink, "all", 1)
    db.orders.insert_one({"_id": 1})
    events = [json.loads(each.value()) for each in wait_for_messages(sink, "all", 2)]
    assert [each["ns"]["coll"] for each in events] == ["users", "orders"]
    assert "resync" not in mirror.logs


def test_what_a_topics_name_cannot_hold_becomes_an_underscore(mirror, db, sink):
    db["größe/alt 1"].insert_one({"_id": 1})
    mirror.run_once()
    assert sink.targets() == {"gr__e_alt_1"}

    db["gr._e.alt_1"].insert_one({"_id": 1})
    assert "would both be written" in mirror.command("run").expect(2).stderr


def test_a_topic_that_is_deleted_or_replaced_under_writes_is_filled_again(mirror, db, sink):
    db.users.insert_many({"_id": n} for n in range(10))
    mirror.set_up(sink={"adopt": True})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    for times, is_replaced in enumerate((False, True), 1):
        sink.drop("users")
        if is_replaced:
            sink.kafka.create_topic(sink.topic("users"), 3, {"cleanup.policy": "compact"})

        def is_noticed(times=times):
            db.users.update_one({"_id": 0}, {"$inc": {"n": 1}})
            return worker.log.count("was deleted") == times

        wait_for(is_noticed, "the sink to start over")
        mirror.wait_until_equal("users")


def test_adopting_a_connectors_topic_keeps_its_keys_and_buries_what_is_gone(mirror, db, sink):
    topic = sink.topic("users")
    sink.kafka.create_topic(topic, 5, {"cleanup.policy": "compact"})
    producer = sink.kafka.producer()
    for key in range(10):
        producer.produce(topic, f'{{"_id": {key}}}', f'{{"_id": {key}}}')
    assert producer.flush(60) == 0
    db.users.insert_many({"_id": key, "n": 1} for key in range(5))

    mirror.set_up(sink={"json": "legacy", "adopt": True})
    mirror.run_once()
    mirror.assert_equal("users")


def test_a_pipeline_whose_topic_is_adopted_does_not_take_it_back(
    mirror, db, sink, source, tmp_path
):
    db.users.insert_one({"_id": 1})
    mirror.set_up(sink={"adopt": True})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    with Mirror(tmp_path / "rival", source.uri(), db, sink) as rival:
        rival.set_up(sink={"adopt": True}, name="rival")
        rival.run_once()

    def has_stopped():
        db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
        return not worker.running

    wait_for(has_stopped, "the first pipeline to stop")
    assert 'pipeline "rival" has adopted' in worker.log


def test_what_a_newer_version_has_stored_is_refused(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    mirror.run_once()
    key = f"mark/{sink.topic('users')}/".encode()
    (mark,) = (each for each in sink.kafka.read("_leafcutter-marks") if each.key().startswith(key))
    producer = sink.kafka.producer()
    newer = json.loads(mark.value()) | {"version": 2}
    producer.produce(mark.topic(), json.dumps(newer), mark.key())
    assert producer.flush(60) == 0
    assert "newer Leafcutter" in mirror.command("run").expect(1).stderr


def test_a_lost_state_repeats_nothing(mirror, db, sink):
    db.users.insert_many({"_id": n} for n in range(5))
    mirror.run_once()
    mirror.delete_state()
    db.users.insert_one({"_id": 5})
    mirror.run_once()
    assert len(sink.messages("users")) == 6


def test_partitions_agree_on_keys_and_fence_the_whole_run_that_they_replace(
    mirror, db, sink, source, tmp_path
):
    db.users.insert_many({"_id": key} for n in range(20) for key in (n, str(n)))
    settings = {"key": "id"}
    mirror.set_up(sink=settings)
    halves = [mirror.spawn("run", "--partition", f"{n}/2") for n in (1, 2)]
    mirror.wait_until_equal("users")
    assert len(sink.messages("users")) == 40

    with Mirror(tmp_path / "whole", source.uri(), db, sink) as whole:
        whole.set_up(sink=settings)
        whole.start()
        db.users.delete_many({"_id": {"$type": "string"}})
        assert [half.wait() for half in halves] == [1, 1]
        assert all("superseded" in half.log for half in halves)
        whole.wait_until_equal("users")


def test_the_example_runs(leafcutter, source_server, shared, sink_kind):
    kafka = shared(shared_kafka)
    shop = source_server.client.shop
    shop.customers.insert_one({"_id": 1, "passwordHash": SECRET})
    shop.orders.insert_one({"_id": 2})
    leafcutter.configure((Path(__file__).parents[2] / "examples/kafka.yaml").read_text())
    leafcutter.environment |= {"MONGODB_URI": source_server.uri(), "KAFKA_BROKERS": kafka.address}
    try:
        leafcutter.run_once()
    finally:
        source_server.client.drop_database("shop")
    (event,) = kafka.read("events.shop.customers")
    assert json.loads(event.value())["fullDocument"] == {"_id": 1}
    assert [each.value() for each in kafka.read("shop.orders")] == [b'{"_id": {"$numberInt": "2"}}']
