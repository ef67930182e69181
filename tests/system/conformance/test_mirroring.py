"""The first copy, following changes, and `verify`."""

import pytest

from harness.traffic import RandomWriter
from harness.waiting import wait_for


def test_run_once_copies_what_exists_and_later_what_has_changed(mirror, db):
    writer = RandomWriter([db.users, db.orders], seed=1)
    writer.populate(300)
    mirror.run_once()
    mirror.assert_equal("users", "orders")

    writer.write(150)
    assert "copying" not in mirror.run_once().stderr
    mirror.assert_equal("users", "orders")


def test_run_once_ends_while_writes_go_on(mirror, db):
    db.users.insert_one({"_id": 0})
    writer = RandomWriter([db.orders], seed=2)
    writer.populate(20)
    with writer:
        mirror.run_once()
    mirror.assert_equal("users")


def test_the_copy_follows_random_writes(mirror, db):
    writer = RandomWriter([db.users, db.orders], seed=3)
    writer.populate(50)
    mirror.start()
    for _ in range(3):
        writer.write(100)
        mirror.wait_until_equal("users", "orders")


def test_a_pattern_takes_in_new_collections_and_no_others(mirror, db, sink):
    db.events_old.insert_one({"_id": 0})
    mirror.set_up({"events_*": {}})
    worker = mirror.start()
    db.users.insert_one({"_id": 1})
    db.events_new.insert_one({"_id": 2})
    mirror.wait_until_equal("events_old", "events_new")

    worker.kill()
    db.events_while_stopped.insert_one({"_id": 3})
    mirror.start()
    mirror.wait_until_equal("events_while_stopped")
    assert sink.documents("users") == {}


def test_a_named_collection_may_come_into_being_later(mirror, db):
    mirror.set_up({"users": {}})
    mirror.start()
    db.users.insert_one({"_id": 1})
    mirror.wait_until_equal("users")


def test_removed_data_leaves_the_copy(mirror, db):
    user = {"_id": 1, "a": 1, "b": {"c": 2, "d": 3}, "list": [1, 2, 3, 4], "rest": "x"}
    db.users.insert_one(user)
    mirror.start()
    mirror.wait_until_equal("users")
    for update in (
        {"$unset": {"a": ""}},
        {"$unset": {"b.c": ""}},
        [{"$set": {"list": {"$slice": ["$list", 2]}}}],
    ):
        db.users.update_one({"_id": 1}, update)
        mirror.wait_until_equal("users")
    db.users.replace_one({"_id": 1}, {"small": True})
    mirror.wait_until_equal("users")


def test_clustered_capped_and_case_insensitive_collections_are_mirrored(mirror, db):
    db.create_collection("clustered", clusteredIndex={"key": {"_id": 1}, "unique": True})
    db.create_collection("capped", capped=True, size=2**20, max=50)
    db.create_collection("caseless", collation={"locale": "en", "strength": 2})
    names = ("clustered", "capped", "caseless")
    for name in names:
        # Large enough for several chunks, whose bounds must follow the collection's own order.
        db[name].insert_many({"_id": f"{'aB'[n % 2]}{n}", "pad": "x" * 9000} for n in range(50))
    mirror.set_up(memory="1MiB")
    mirror.start()
    mirror.wait_until_equal(*names)

    for name in names:
        db[name].insert_many([{"_id": "new"}, {"_id": 7}])
        db[name].update_one({"_id": "B9"}, {"$set": {"pad": "y" * 9000}})
    mirror.wait_until_equal(*names)


def make_view_and_time_series(db):
    db.users.insert_one({"_id": 1})
    db.create_collection("view", viewOn="users", pipeline=[])
    db.create_collection("series", timeseries={"timeField": "at"})
    db.series.insert_one({"at": db.client.admin.command("hello")["localTime"]})


def test_a_pattern_skips_views_and_time_series_with_a_notice(mirror, db, sink):
    make_view_and_time_series(db)
    worker = mirror.start()
    db.series.insert_one({"at": db.client.admin.command("hello")["localTime"]})
    db.users.insert_one({"_id": 2})
    mirror.wait_until_equal("users")
    for name in ("view", "series"):
        assert f"skipping {db.name}.{name}" in worker.log
        assert sink.documents(name) == {}


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("name", ["view", "series"])
def test_a_view_or_a_time_series_is_refused_by_name(mirror, db, name):
    make_view_and_time_series(db)
    mirror.set_up({name: {}})
    assert f"{name} is a view or a time series" in mirror.command("run").expect(2).stderr


def test_verify_passes_an_equal_copy_and_names_each_difference(mirror, db, sink):
    db.users.insert_many({"_id": n, "name": "Ada", "password": "x"} for n in range(20))
    mirror.set_up({"users": {"exclude": ["password"]}})
    mirror.start()
    wait_for(lambda: len(sink.documents("users")) == 20, "the copy")
    assert "equal" in mirror.command("verify").expect(0).stdout

    sink.remove("users", 3)
    sink.put("users", {"_id": 4, "name": "Bob"})
    sink.put("users", {"_id": 99})
    found = mirror.command("verify", "--json").expect(3).json()["differences"]
    assert sorted((each["id"], each["kind"]) for each in found) == [
        (3, "missing"),
        (4, "different"),
        (99, "extra"),
    ]
