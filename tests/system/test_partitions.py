"""Processes that each mirror a share of the `_id`s into the same targets."""

import re
from itertools import takewhile

import pytest
from bson import Decimal128, Int64, ObjectId

from harness.leafcutter import STARTED
from harness.sharded_cluster import ShardedCluster
from harness.traffic import RULES, SECRET, RandomWriter
from harness.waiting import wait_for
from support.commands import opens_stream, reads_chunk
from support.copying import fill
from support.mirror import Mirror
from support.odd_values import IDS_OF_EVERY_TYPE
from support.partitions import EVERY_CASE, run_partitions_once, share_of, start_partitions

MIRRORS = ("mongodb", "sqlite", "redis", "search")

# The server's own hash would part the pairs with a fraction.
EQUAL_IDS = [
    *((n, Decimal128(f"{n}.00")) for n in range(-10, -5)),
    *((float(n), Int64(n)) for n in range(-20, -15)),
    *((n + 0.75, Decimal128(f"{n}.75")) for n in range(5)),
    *(({"a": {"b": Decimal128(f"{n}.75")}}, {"a": {"b": n + 0.75}}) for n in range(5)),
]


@pytest.mark.sinks(*MIRRORS, *(["standalone", "kafka", "bigquery"] if EVERY_CASE else []))
def test_partitions_converge_on_ids_of_every_type_under_writes_and_kills(mirror, db):
    writer = RandomWriter([db.users], seed=1, pause_seconds=0.01)
    writer.populate(200)
    db.odd.insert_many({"_id": key} for key in [*IDS_OF_EVERY_TYPE, *(old for old, _ in EQUAL_IDS)])
    mirror.set_up({"users": RULES, "odd": {}})

    with writer:
        for k, process in enumerate(start_partitions(mirror, 3)[:2], start=1):
            process.kill()
            mirror.worker = mirror.spawn("run", "--partition", f"{k}/3")
        db.odd.update_many({}, {"$set": {"seen": True}})
        for old, new in EQUAL_IDS:
            db.odd.delete_one({"_id": old})
            db.odd.insert_one({"_id": new, "is_new": True})
        mirror.worker.wait_for_log(STARTED)

    mirror.wait_until_equal("users", "odd")
    totals = mirror.command("verify", "--json").expect(0).json()["collections"]
    for total, name in zip(totals, ("odd", "users"), strict=True):
        assert total["skipped"] or total["documents"] == db[name].count_documents({})
    assert not mirror.leaks(SECRET)


@pytest.mark.sinks(*MIRRORS)
def test_resync_and_drop_in_one_partition_leave_the_other_share_alone(mirror, db, sink):
    keys, strays = range(40), range(100, 120)
    fill(db.users, keys)
    first, second = start_partitions(mirror, 2)
    mirror.wait_until_equal("users")
    for key in strays:
        sink.put("users", {"_id": key})
    others = share_of(db.users, [*keys, *strays], 2, 2)

    mirror.command("resync", "--partition", "1/2").expect(0)
    first.wait_for_log("it was asked for")
    mirror.command("verify", "--partition", "1/2").expect(0)
    assert set(sink.documents("users")) == {*keys, *others}
    assert "resync" not in second.log

    assert second.terminate() == 0
    db.users.drop()
    first.wait_for_log("it was dropped")
    mirror.command("verify", "--partition", "1/2").expect(0)
    assert set(sink.documents("users")) == others
    mirror.command("run", "--once", "--partition", "2/2").expect(0)
    assert not sink.documents("users")


@pytest.mark.sinks("sqlite")
def test_commands_go_through_every_partition_running_or_not(mirror, db, sink):
    fill(db.users, range(20))
    running, stopped = start_partitions(mirror, 2)
    mirror.wait_until_equal("users")
    sink.refuse_bad_documents("users")
    fill(db.users, range(20, 30), bad=True)

    def rejects(*options):
        return {each["id"] for each in mirror.command("rejects", "list", "--json", *options).json()}

    wait_for(lambda: rejects() == set(range(20, 30)), "the rejects of both")
    assert rejects("--partition", "2/2") == share_of(db.users, range(20, 30), 2, 2)
    assert stopped.terminate() == 0
    sink.accept_all_documents("users")
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users")

    for key in range(10):
        sink.remove("users", key)
    sink.execute("INSERT INTO users (id, doc) VALUES ('no key of ours', '{}')")
    (total,) = mirror.command("verify", "--json").expect(3).json()["collections"]
    assert (total["missing"], total["extra"]) == (10, 1)
    mirror.command("verify", "--repair").expect(0)
    mirror.assert_equal("users")

    mirror.command("pause").expect(0)
    fill(db.users, range(30, 40))
    mirror.command("run", "--once", "--partition", "2/2").expect(0)
    assert len(sink.documents("users")) == 30
    mirror.command("resume").expect(0)
    mirror.command("resync").expect(0)
    running.wait_for_log("it was asked for")
    mirror.wait_until_equal("users")
    assert running.terminate() == 0


@pytest.mark.sinks("sqlite")
def test_server_sends_a_partition_only_its_even_share(mirror, db, sink, source_proxy):
    one_second = [ObjectId(f"65a1b2c3d4e5f60718{n:06x}") for n in range(2000)]
    db.users.insert_many({"_id": key} for key in one_second)
    fill(db.orders, range(2000))
    mirror.set_up({"users": {}, "orders": {}})
    commands = source_proxy.record()
    mirror.command("run", "--once", "--partition", "2/4").expect(0)

    assert set(sink.documents("orders")) == share_of(db.users, range(2000), 2, 4)
    assert all(440 < len(sink.documents(name)) < 560 for name in ("users", "orders"))
    chunk = next(each for each in commands if reads_chunk(each) and "skip" not in each)
    query = {"$expr": chunk["filter"]["$expr"]}
    assert db.orders.count_documents(query) == len(sink.documents("orders"))

    pipeline = next(filter(opens_stream, commands))["pipeline"]
    with db.watch(pipeline[1:]) as stream:
        fill(db.orders, range(2000, 2040))
        db.orders.drop()
        inserts = takewhile(lambda event: event["operationType"] != "drop", stream)
        sent = {event["documentKey"]["_id"] for event in inserts}
    assert sent == share_of(db.users, range(2000, 2040), 2, 4)
    # Both filters are applied to the oplog itself, before an event is made of an entry.
    explained = db.command("aggregate", 1, pipeline=pipeline, explain=True)
    on_oplog = str(explained["stages"][0]["$cursor"]["queryPlanner"]["parsedQuery"])
    assert "orders" in on_oplog
    assert "$toHashedIndexKey" in on_oplog


@pytest.mark.sinks("sqlite")
def test_copy_crosses_long_stretches_without_a_key_of_its_own(mirror, db, sink, source_proxy):
    ours = share_of(db.users, range(9000), 1, 2)
    kept = {min(ours), max(ours)}
    fill(db.users, [key for key in range(9000) if key not in ours or key in kept])
    commands = source_proxy.record()

    mirror.command("run", "--once", "--partition", "1/2").expect(0)

    assert set(sink.documents("users")) == kept
    assert any("max" in each for each in filter(reads_chunk, commands))


@pytest.mark.sinks("jsonl")
def test_event_too_large_for_a_reply_reaches_its_partition_alone(mirror, db, sink):
    db.users.insert_one({"_id": 1, "text": "a"})
    run_partitions_once(mirror, 2)
    db.users.update_one({"_id": 1}, {"$set": {"text": "b" * (16 * 2**20 - 100)}})

    run_partitions_once(mirror, 2)

    logs = [path.read_text() for path in sink.path.parent.glob("copy*.?of2.jsonl")]
    assert sorted(text.count('"operationType":"update"') for text in logs) == [0, 1]


@pytest.mark.sinks("mongodb")
def test_ids_that_a_collation_takes_for_equal_survive_in_any_order_of_partitions(mirror, db):
    db.create_collection("users", collation={"locale": "en", "strength": 2})
    run_partitions_once(mirror, 2)
    names = [f"user{n}" for n in range(20)]
    db.users.insert_many({"_id": name} for name in names)
    mirror.command("run", "--once", "--partition", "1/2").expect(0)
    db.users.delete_many({})
    db.users.insert_many({"_id": name.upper()} for name in names)

    for share in ("2/2", "1/2"):
        mirror.command("run", "--once", "--partition", share).expect(0)

    mirror.assert_equal("users")


@pytest.mark.parametrize("text", ["0/2", "3/2", "2", "1/", "a/b", "-1/2", "1/65", "1/2/3", ""])
def test_bad_partition_is_refused(leafcutter, text):
    assert re.search(
        "k/N.*at most 64", leafcutter.command("run", "--partition", text).expect(2).stderr
    )


if EVERY_CASE:

    def test_partitions_mirror_a_sharded_source_through_moves(tmp_path, make_sink):
        with ShardedCluster() as cluster:
            db = cluster.client.shop
            cluster.shard_collection("shop.users", "region", split_at=[10])
            db.users.insert_many({"_id": n, "region": n % 20} for n in range(3000))
            with Mirror(tmp_path, cluster.uri(), db, make_sink("sqlite")) as mirror:
                start_partitions(mirror, 2)
                for key in range(10):
                    db.users.update_one({"_id": key, "region": key}, {"$set": {"region": 15}})
                cluster.move_chunk("shop.users", {"region": 10}, cluster.shards[0])
                db.users.delete_many({"region": 3})

                mirror.wait_until_equal("users")
                mirror.command("verify").expect(0)
