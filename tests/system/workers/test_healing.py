"""Workers prove and mend their copy from the topic alone."""

import itertools

import pytest
from confluent_kafka.cimpl import NewPartitions

from harness.waiting import wait_for
from support.copying import fill, resyncs_in
from workers.fleet import PARTITIONS, every_case

while_running_or_not = pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])


@pytest.fixture
def carried(fleet, db):
    fill(db.users, range(30))
    fleet.carry()


def tamper(sink):
    sink.remove("users", 1)
    sink.put("users", {"_id": 2, "n": -1})
    sink.put("users", {"_id": 99, "n": 99})


@pytest.mark.sinks("mongodb", *every_case("sqlite", "search", "redis", "bigquery"))
def test_a_worker_that_missed_tombstones_keeps_no_deleted_document(fleet, db, kafka):
    hasty = {"delete.retention.ms": 200, "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    fleet.set_up_capture(new_topics={"partitions": 1, "config": hasty})
    fill(db.users)
    fleet.carry()
    db.users.delete_many({"_id": {"$lt": 5}})
    fleet.capture.start()
    versions = itertools.count()

    def has_forgotten_the_deletes():
        # The broker compacts only segments that later records have closed.
        db.users.update_one({"_id": 9}, {"$set": {"n": next(versions)}})
        return len({each.key() for each in kafka.read(fleet.topic("users"))}) == 5

    wait_for(has_forgotten_the_deletes, "the broker to compact", 180, interval=0.2)
    log = fleet.start().log

    fleet.wait_until_equal("users")
    assert "tombstones" in resyncs_in(log)["copy", "users"]


@pytest.mark.sinks("mongodb", *every_case("sqlite", "search", "redis", "bigquery"))
def test_a_drop_at_the_source_empties_the_copy(fleet, db, sink, carried):
    db.users.drop()
    fill(db.users, [5, 100], reborn=True)

    fleet.carry()

    fleet.assert_equal("users")
    assert set(sink.documents("users")) == {5, 100}


@pytest.mark.sinks("mongodb", *every_case("sqlite", "search", "redis", "bigquery"))
def test_a_dropped_target_is_filled_again_by_all_its_workers(fleet, db, sink, carried):
    fleet.start_several(2)
    fleet.wait_until_following(2)

    sink.drop("users")
    fill(db.users, range(30, 60))
    fleet.capture.run_once()

    fleet.wait_until_equal("users")


@pytest.mark.sinks("mongodb", *every_case("sqlite", "search", "bigquery"))
@while_running_or_not
def test_verify_names_each_difference_and_repair_mends_it(fleet, sink, carried, running):
    if running:
        fleet.start()
    fleet.command("verify").expect(0)
    tamper(sink)

    found = fleet.command("verify", "--json").expect(3).json()["differences"]
    fleet.command("verify", "--repair").expect(0)

    kinds = {each["id"]: each["kind"] for each in found}
    assert kinds == {1: "missing", 2: "different", 99: "extra"}
    fleet.assert_equal("users")


@pytest.mark.sinks("sqlite", *every_case("mongodb", "search", "redis", "bigquery"))
@while_running_or_not
def test_resync_rebuilds_every_share_from_the_topic(fleet, sink, carried, running):
    if running:
        fleet.start_several(2)
    tamper(sink)

    fleet.command("resync").expect(0)

    fleet.wait_until_equal("users", timeout=60 if running else 0)


@pytest.mark.sinks("sqlite")
def test_a_paused_sink_gets_nothing_until_it_is_resumed(fleet, db, sink, make_sink):
    second = make_sink("mongodb")
    fleet.set_up(more_sinks={"second": second.settings()})
    fill(db.users)
    fleet.capture.run_once()
    fleet.start()
    fleet.wait_until_equal("users")

    fleet.command("pause", "copy").expect(0)
    fleet.worker.wait_for_log("sink copy: paused")
    fill(db.users, range(10, 20))
    fleet.capture.run_once()
    wait_for(lambda: len(second.documents("users")) == 20, "the other sink to go on")
    assert len(sink.documents("users")) == 10
    fleet.command("resume", "copy").expect(0)

    fleet.wait_until_equal("users")


@pytest.mark.sinks("sqlite")
def test_a_topic_that_is_made_again_is_read_from_its_start(fleet, db, kafka, carried):
    fleet.start()

    kafka.delete_topic(fleet.topic("users"))
    db.users.delete_many({"_id": {"$lt": 10}})
    # So many that the old offsets exist in the new topic too.
    fill(db.users, range(30, 300))
    fleet.capture.run_once()

    fleet.wait_until_equal("users")


@pytest.mark.sinks("sqlite")
def test_a_topic_that_gains_partitions_is_followed(fleet, db, kafka, carried):
    fleet.start()
    topic, more = fleet.topic("users"), PARTITIONS + 1

    kafka.admin.create_partitions([NewPartitions(topic, more)])[topic].result(60)
    wait_for(lambda: fleet.group.shares() == [more], "the worker to get the new partition")
    db.users.update_many({}, {"$inc": {"n": 1}})
    fill(db.users, range(30, 100))
    fleet.capture.run_once()

    fleet.wait_until_equal("users")


@pytest.mark.sinks("webhook")
def test_a_sink_that_inherits_another_sinks_group_is_sent_everything(fleet, db, sink, make_sink):
    fill(db.users)
    fleet.carry()
    sent = len(sink.events())

    heir = make_sink("webhook")
    fleet.set_up(sinks={"heir": heir.settings()})
    fleet.run_once()

    kinds = [event["operationType"] for event in heir.events()]
    assert kinds == ["resync"] + ["insert"] * sent
