"""What the Redis sink holds, in both modes."""

import json
from pathlib import Path

import pytest

from harness import oracle
from harness.redis_copy import MARKS
from harness.traffic import SECRET
from harness.waiting import wait_for
from support.copying import fill, resyncs_in
from support.odd_values import OBJECT_ID, UUID

pytestmark = pytest.mark.sinks("redis")

HOUR_MS = 3_600_000


def test_a_document_is_plain_json_under_its_natural_key_and_nothing_else_is_there(mirror, db, sink):
    keys = {"a": (OBJECT_ID, OBJECT_ID), "b": ("x:y", "x:y"), "c": (5.0, 5)}
    for name, (key, _) in keys.items():
        db[name].insert_one({"_id": key, "n": 1})
    mirror.set_up(sink={"target": "{db}.{collection}"})
    mirror.run_once()

    assert {name.decode() for name in sink.client.keys("*")} == {
        *(f"{db.name}.{name}:{text}" for name, (_, text) in keys.items()),
        MARKS,
        f"_leafcutter:sink:{db.name}:copy",
    }
    assert sink.client.get(f"{db.name}.b:x:y") == b'{"_id":"x:y","n":1}'
    assert {sink.client.pttl(name) for name in sink.client.keys("*")} == {-1}


def test_a_batch_of_more_keys_than_one_command_takes_arrives_and_leaves(mirror, db):
    fill(db.users, range(2500))
    mirror.run_once()
    mirror.assert_equal("users")
    db.users.drop()
    mirror.run_once()
    mirror.assert_equal("users")


def test_glob_characters_in_a_target_reach_no_other_keys(mirror, db, sink):
    theirs = [b"users:1", b"u:1", b"a:1", b"ab:1"]
    sink.client.mset(dict.fromkeys(theirs, "theirs"))
    names = ["u*", "?", "[a]", "a\\b"]
    for name in names:
        fill(db[name])
    mirror.run_once()
    mirror.command("resync").expect(0)

    mirror.assert_equal(*names)
    assert sink.client.mget(theirs) == [b"theirs"] * len(theirs)


@pytest.mark.parametrize(("first", "second"), [("a", "a:b"), ("a:b", "a")])
def test_a_target_inside_another_is_refused_even_with_adopt(mirror, db, sink, first, second):
    db["a"].insert_one({"_id": "b:1"})
    db["a:b"].insert_one({"_id": 1})
    assert "would share keys" in mirror.command("run").expect(1).stderr
    assert sink.client.keys("*") == []

    mirror.set_up({first: {}})
    mirror.run_once()
    mirror.set_up({second: {}}, sink={"adopt": True}, name="rival")
    assert "would share keys" in mirror.command("run").expect(1).stderr
    oracle.assert_equal(db[first], sink.copy(first))


@pytest.mark.parametrize("deletes", ["hard", "soft"])
def test_adopt_clears_away_keys_and_values_that_are_no_documents(mirror, db, sink, deletes):
    fill(db.users)
    sink.client.mset({b"users:\xff\0": "x", "users:007": "x", "users:": "", "users:99": "[1]"})
    sink.client.hset("users:1", "a", "b")
    sink.client.rpush("users:98", "a")
    mirror.set_up(sink={"adopt": True, "deletes": deletes})
    mirror.run_once()

    mirror.assert_equal("users")
    assert len(sink.copy("users").names()) == 10


def test_verify_finds_and_repairs_a_value_of_another_type(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    sink.remove("users", 1)
    sink.client.hset("users:1", "a", "b")

    (found,) = mirror.command("verify", "--json").expect(3).json()["differences"]
    assert (found["id"], found["kind"]) == (1, "different")
    mirror.command("verify", "--repair").expect(0)
    mirror.assert_equal("users")


def test_soft_deletes_of_more_than_fits_in_memory_at_once_are_all_marked(mirror, db, sink):
    fill(db.users, range(4), pad="x" * 5_000_000)
    mirror.set_up(sink={"deletes": "soft"})
    mirror.run_once()
    db.users.delete_many({})
    mirror.run_once()
    assert [*map(list, sink.documents("users").values())] == [["_id", "n", "pad", "deleted_at"]] * 4


def test_a_ttl_is_set_kept_by_a_soft_delete_and_changed_by_a_resync(mirror, db, sink):
    fill(db.users)
    mirror.set_up(sink={"ttl": "1h", "deletes": "soft"})
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    mirror.run_once()
    assert "deleted_at" in sink.documents("users")[1]
    assert all(HOUR_MS / 2 < sink.client.pttl(f"users:{n}") <= HOUR_MS for n in range(10))

    mirror.set_up(sink={"deletes": "soft"})
    assert resyncs_in(mirror.run_once().stderr) == {("copy", "users"): "its ttl has changed"}
    assert sink.client.pttl("users:2") == -1


def test_verify_allows_for_expiry_but_not_for_a_stale_value(mirror, db, sink):
    fill(db.users)
    mirror.set_up(sink={"ttl": "1ms"})
    mirror.run_once()
    wait_for(lambda: not sink.documents("users"), "the keys to expire")
    mirror.command("verify").expect(0)
    assert "copying" not in mirror.run_once().stderr

    sink.put("users", {"_id": 1})
    sink.put("users", {"_id": 99})
    found = mirror.command("verify", "--json").expect(3).json()["differences"]
    assert {each["id"]: each["kind"] for each in found} == {1: "different", 99: "extra"}


@pytest.mark.parametrize("part", ["mark", "checkpoint"])
def test_a_newer_format_is_refused(mirror, db, sink, part):
    fill(db.users)
    mirror.run_once()
    if part == "mark":
        sink.client.hset(MARKS, "users", '{"format":2}')
    else:
        sink.client.hset(f"_leafcutter:sink:{db.name}:copy", "format", 2)
    mirror.set_up(sink={"adopt": True})
    assert "run the newer version" in mirror.command("run").expect(1).stderr


def test_invalidate_removes_just_the_keys_that_change_and_writes_nothing(mirror, db, sink):
    texts = {1: "1", "ada": "ada", "$int:5": "$int:5", OBJECT_ID: str(OBJECT_ID)}
    texts[UUID] = str(UUID.as_uuid())
    db.users.insert_many({"_id": key} for key in [*texts, "same", "deleted", "replaced"])
    cached = {f"users:{text}".encode() for text in [*texts.values(), "deleted", "replaced", "new"]}
    spared = {b"users:same", b"users:unknown", b"orders:1"}
    sink.client.mset(dict.fromkeys(cached | spared, "the application's"))
    mirror.set_up(sink={"mode": "invalidate"})
    mirror.run_once()
    assert set(sink.client.keys("*")) == cached | spared

    db.users.update_many({"_id": {"$in": list(texts)}}, {"$set": {"n": 1}})
    db.users.delete_one({"_id": "deleted"})
    db.users.replace_one({"_id": "replaced"}, {"n": 1})
    db.users.insert_one({"_id": "new"})
    mirror.run_once()
    mirror.command("verify").expect(0)
    assert set(sink.client.keys("*")) == spared


def test_an_invalidation_that_was_not_answered_is_sent_after_a_kill(mirror, db, sink):
    fill(db.users)
    sink.client.set("users:1", "stale")
    removal = sink.proxy().capture(lambda request: b"users:1" in request["bytes"])
    mirror.set_up(sink={"mode": "invalidate"})
    worker = mirror.start()
    db.users.delete_one({"_id": 1})
    removal.wait()
    worker.kill()

    mirror.run_once()
    assert sink.client.keys("*") == []


def test_the_example_fills_one_cache_and_clears_the_other(leafcutter, source, db, sink):
    example = Path(__file__).parents[2] / "examples" / "cache.yaml"
    leafcutter.configure(example.read_text().replace("shop.", f"{db.name}."))
    leafcutter.environment |= {"MONGODB_URI": source.uri(), "REDIS_URL": sink.url}
    db.products.insert_one({"_id": OBJECT_ID, "name": "Lamp", "cost": SECRET})
    fill(db.customers)
    sink.client.mset({"customer:1": "cached", "customer:2": "cached"})
    leafcutter.run_once()
    db.customers.update_one({"_id": 1}, {"$set": {"tier": "gold"}})
    leafcutter.run_once()

    product = f"product:{OBJECT_ID}"
    assert json.loads(sink.client.get(product)) == {"_id": str(OBJECT_ID), "name": "Lamp"}
    assert sink.client.pttl(product) > 23 * HOUR_MS
    assert sink.client.keys("customer:*") == [b"customer:2"]
    leafcutter.command("verify").expect(0)
