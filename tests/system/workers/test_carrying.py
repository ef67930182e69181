"""From MongoDB through Kafka and a worker into each sink."""

import math
from contextlib import closing
from pathlib import Path

import pytest

from harness import oracle
from harness.naive_rules import Rules
from harness.traffic import RULES, SECRET, RandomWriter
from support.copying import fill, resyncs_in
from support.kinds.search import SearchSink
from support.odd_values import (
    EVERY_TYPE,
    EXTREMES,
    IDS_OF_EVERY_TYPE,
    IDS_THAT_LOOK_ALIKE,
    fields,
    raw,
)
from workers.fleet import MIRRORS, every_case

FORMATS = {"event": {}, "document": {"key": "id"}, "debezium": {}}


@pytest.mark.sinks(*MIRRORS, "jsonl", "kafka", *every_case("webhook", "bigquery"))
def test_a_worker_follows_live_writes_and_goes_on_where_it_stopped(fleet, db):
    writer = RandomWriter([db.users, db.orders], seed=1)
    writer.populate(100)
    fleet.set_up_capture(RULES)
    fleet.capture.run_once()
    capture = fleet.capture.start()
    worker = fleet.start()
    writer.write(150)
    fleet.wait_until_equal("users", "orders")

    assert worker.terminate() == 0
    writer.write(150)
    assert capture.terminate() == 0
    fleet.worker = None
    fleet.carry()

    fleet.assert_equal("users", "orders")
    assert not resyncs_in(fleet.logs)
    assert not fleet.leaks(SECRET)


@pytest.mark.sinks("mongodb")
@pytest.mark.parametrize("form", FORMATS)
def test_every_type_and_id_arrives_exactly_in_each_format(fleet, db, form):
    # JSON has one NaN.
    every_type = [field for field in EVERY_TYPE if field.name != b"nan with a payload"]
    fleet.set_up_capture(format=form, **FORMATS[form])
    db.things.insert_one(raw(*fields(_id=1), *every_type, *fields(**EXTREMES)))
    for name, ids in (("every", IDS_OF_EVERY_TYPE), ("alike", IDS_THAT_LOOK_ALIKE)):
        db[name].insert_many({"_id": each, "n": n} for n, each in enumerate(ids))
    fleet.carry()
    fleet.assert_equal("things", "every", "alike")

    db.things.insert_one(raw(*fields(_id=2), *every_type))
    db.things.update_one({"_id": 1}, {"$set": {"more": -math.inf}})
    for name in ("every", "alike"):
        db[name].delete_many({"n": {"$mod": [2, 0]}})
        db[name].update_many({}, {"$inc": {"n": 100}})
    fleet.carry()

    fleet.assert_equal("things", "every", "alike")


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("form", ["legacy", *every_case("relaxed")])
def test_a_json_sink_also_takes_the_forms_that_blur_only_number_types(fleet, db, form):
    fleet.set_up_capture(json=form)
    writer = RandomWriter([db.users], seed=2)
    writer.populate(20)
    fleet.capture.run_once()
    writer.write(60)

    fleet.carry()

    fleet.assert_equal("users")


@pytest.mark.sinks("mongodb")
def test_a_document_of_almost_16_mib_arrives(fleet, db):
    config = {"max.message.bytes": 20_000_000}
    fleet.set_up_capture(new_topics={"partitions": 2, "config": config})
    fill(db.files)
    db.files.insert_one({"_id": 10, "content": "x" * (16 * 2**20 - 1000)})

    fleet.carry()

    fleet.assert_equal("files")


@pytest.mark.sinks("sqlite", *every_case("mongodb", "search", "redis", "bigquery"))
def test_own_rules_apply_and_changed_ones_reach_every_document(fleet, db):
    writer = RandomWriter([db.users], seed=3)
    writer.populate(50)
    fleet.set_up({"users": RULES | {"rename": {"note": "remark"}}})
    fleet.capture.run_once()
    writer.write(100)
    fleet.carry()
    fleet.assert_equal("users")
    assert not fleet.leaks(SECRET)

    fleet.set_up({"users": RULES | {"exclude": [*RULES["exclude"], "score"]}})
    log = fleet.run_once().stderr

    assert "rules" in resyncs_in(log)["copy", "users"]
    fleet.assert_equal("users")
    assert not fleet.leaks(SECRET)


@pytest.mark.sinks("mongodb", "bigquery", *every_case("sqlite", "search"))
def test_a_soft_delete_marks_the_last_version_until_the_key_returns(fleet, db, sink):
    fleet.set_up(sink={"deletes": "soft"})
    fill(db.users)
    fleet.capture.run_once()
    db.users.update_one({"_id": 1}, {"$set": {"n": 100}})
    fleet.capture.run_once()
    db.users.delete_many({"_id": {"$in": [1, 2]}})
    fleet.carry()
    marked = {
        key: each["n"] for key, each in sink.documents("users").items() if "deleted_at" in each
    }
    assert marked == {1: 100, 2: 2}

    fill(db.users, [2])
    fleet.carry()

    fleet.assert_equal("users")
    assert "deleted_at" in sink.documents("users")[1]


@pytest.mark.sinks("mongodb")
def test_offsets_stay_while_their_sink_is_down_and_another_sink_goes_on(fleet, db, sink, make_sink):
    second = make_sink("sqlite")
    sink.make_stallable()
    fleet.set_up(more_sinks={"second": second.settings()})
    fill(db.users)
    fleet.capture.run_once()
    worker = fleet.start()
    fleet.group.wait_until_caught_up()
    before = fleet.group.offsets()

    with sink.stalled():
        db.users.update_many({}, {"$inc": {"n": 1}})
        fleet.capture.run_once()
        oracle.wait_until_equal(db.users, second.copy("users"), worker=worker)
        fleet.group_of("second").wait_until_caught_up()
        moved = {part for part, offset in fleet.group.offsets().items() if offset != before[part]}
        assert not moved

    fleet.wait_until_equal("users")
    fleet.group.wait_until_caught_up()


@pytest.mark.sinks("sqlite")
def test_a_new_collection_is_taken_up_while_workers_run(fleet, db):
    fill(db.users)
    fleet.capture.start()
    fleet.start()
    fleet.wait_until_equal("users")

    fill(db.orders)

    fleet.wait_until_equal("orders")


@pytest.mark.sinks("search")
def test_the_example_runs(fleet, db, sink, kafka):
    example = Path(__file__).parents[3] / "examples" / "worker.yaml"
    fleet.configure(example.read_text().replace("shop.", f"{db.name}."))
    fleet.environment |= {"KAFKA_BROKERS": kafka.address, "SEARCH_URL": sink.server.url}
    RandomWriter([db.customers, db.orders], seed=4).populate(20)

    with closing(SearchSink(sink.server, db.name)) as indexes:
        fleet.carry()

        oracle.assert_equal(
            db.customers, indexes.copy("customers"), Rules(exclude=["address.street"])
        )
        oracle.assert_equal(db.orders, indexes.copy("orders"))
