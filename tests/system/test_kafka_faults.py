"""A reader of committed records sees each change once, whatever breaks."""

import json
import random
import signal
import struct

import pytest

from harness.history import History
from harness.kafka import Kafka
from harness.naive_rules import Rules
from harness.traffic import RandomWriter
from harness.waiting import wait_for
from support.kinds.topics import KafkaSink
from support.mirror import Mirror

EVENTS = {"format": "event", "json": "plain"}
END_TRANSACTION = 26
PRODUCE = 0


def is_request(api_key):
    return lambda command: command["bytes"][4:6] == struct.pack(">h", api_key)


def assert_each_once(history, sink):
    """Stamps order the partitions among themselves, and must rise within each."""
    messages = sink.messages("users")
    stamps = {}
    for message in messages:
        stamps.setdefault(message.partition(), []).append(dict(message.headers())["stamp"])
    assert all(each == sorted(set(each)) for each in stamps.values())
    messages.sort(key=lambda each: dict(each.headers())["stamp"])
    meta = {"meta": {"document": "exact"}}
    history.read()
    assert history.assert_logged(json.loads(each.value()) | meta for each in messages) > 0


def insert_and_count(db, sink, keys):
    db.users.insert_many({"_id": key} for key in keys)
    wait_for(
        lambda: len(sink.messages("users")) >= db.users.count_documents({}), "the inserts", 120
    )


@pytest.fixture
def history(mirror, db, sink):
    db.create_collection("users")
    sink.make_stallable()
    mirror.set_up(sink=EVENTS)
    # A document that is inserted during the copy may come both ways.
    mirror.run_once()
    return History(db, {"users": Rules()})


@pytest.mark.sinks("kafka")
def test_kills_under_live_writes_repeat_nothing(mirror, db, sink, history):
    chance = random.Random(36)
    mirror.set_up(sink=EVENTS | {"batch": {"documents": 7}})
    writer = RandomWriter([db.users], seed=36)
    writer.populate(20)
    with writer:
        for _ in range(4):
            worker = mirror.start()
            goal = writer.counts.total() + chance.randrange(20, 80)
            wait_for(lambda goal=goal: writer.counts.total() >= goal, "writes", interval=0.005)
            worker.kill()
    mirror.run_once()
    assert_each_once(history, sink)


@pytest.mark.sinks("kafka")
def test_a_lost_reply_to_a_record_or_a_commit_repeats_nothing(mirror, db, sink, history):
    proxy = sink.kafka.proxy
    mirror.start()
    insert_and_count(db, sink, [0])
    for key, request in ((1, PRODUCE), (2, END_TRANSACTION)):
        captured = proxy.capture(is_request(request))
        db.users.insert_one({"_id": key})
        captured.deliver()
        proxy.cut()
        insert_and_count(db, sink, [key + 10])
    assert_each_once(history, sink)


@pytest.mark.sinks("kafka")
def test_a_transaction_that_expires_is_made_up_for_once(mirror, db, sink, history):
    mirror.set_up(sink=EVENTS | {"properties": {"transaction.timeout.ms": 2000}})
    worker = mirror.start()
    insert_and_count(db, sink, [0])
    is_record = is_request(PRODUCE)
    proxy = sink.kafka.proxy
    proxy.hold_replies(lambda sent: is_record(sent) and b"fullDocument" in sent["bytes"])
    try:
        db.users.insert_many({"_id": key} for key in range(1, 10))
        worker.wait_for_log("starting over")
    finally:
        proxy.resume()
    insert_and_count(db, sink, [10])
    assert_each_once(history, sink)


@pytest.mark.sinks("kafka")
def test_a_commit_that_arrives_after_the_restart_is_refused(mirror, db, sink, history):
    worker = mirror.start()
    insert_and_count(db, sink, [0])
    worker.send_signal(signal.SIGSTOP)
    db.users.insert_one({"_id": 1})
    late = sink.kafka.proxy.capture(is_request(END_TRANSACTION))
    worker.send_signal(signal.SIGCONT)
    late.wait()
    worker.kill()

    mirror.run_once()
    late.deliver()
    assert_each_once(history, sink)


@pytest.mark.sinks("kafka")
def test_a_kill_before_the_checkpoint_of_a_batch_with_a_reject_repeats_nothing(mirror, db, sink):
    db.create_collection("users")
    sink.make_stallable()
    mirror.set_up(sink={"properties": {"message.max.bytes": 5000}})
    mirror.run_once()
    worker = mirror.start()
    insert_and_count(db, sink, [0])
    is_checkpoint = is_request(PRODUCE)
    checkpoint = sink.kafka.proxy.capture(
        lambda command: (
            "parked" in worker.log
            and is_checkpoint(command)
            and b"_leafcutter-checkpoint" in command["bytes"]
        )
    )
    with db.client.start_session() as session, session.start_transaction():
        db.users.insert_many([{"_id": 1}, {"_id": 2, "text": "x" * 9000}], session=session)
    checkpoint.wait()
    worker.kill()

    mirror.command("run", "--once").expect(3)
    assert sorted(json.loads(each.value())["_id"] for each in sink.messages("users")) == [0, 1]


def test_a_broker_that_is_away_for_longer_than_a_message_lives_leaves_no_gap(source, db, tmp_path):
    db.create_collection("users")
    history = History(db, {"users": Rules()})
    with Kafka(tmp_path / "kafka") as kafka:
        sink = KafkaSink(kafka, "away")
        with Mirror(tmp_path / "run", source.uri(), db, sink) as mirror:
            mirror.set_up(sink=EVENTS | {"properties": {"transaction.timeout.ms": 2000}})
            mirror.run_once()
            worker = mirror.start()
            writer = RandomWriter([db.users], seed=5)
            writer.populate(20)
            with writer:
                wait_for(lambda: sink.messages("users"), "the first messages")
                kafka.kill()
                worker.wait_for_log("sink copy: unhealthy", 120)
            kafka.start()
            db.users.insert_one({"_id": "last"})

            def has_arrived():
                assert worker.running, worker.log
                return any(b'"last"' in each.key() for each in sink.messages("users"))

            wait_for(has_arrived, "the last insert", 180)
            assert_each_once(history, sink)
