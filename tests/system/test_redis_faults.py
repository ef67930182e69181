"""Redis forgets, evicts, refuses and answers late, and the copy converges all the same."""

import signal

import pytest

from harness import oracle
from harness.redis_copy import MARKS
from harness.redis_server import RedisServer
from harness.traffic import SECRET
from harness.waiting import wait_for
from support.copying import LITTLE_MEMORY, fill
from support.kinds.redis_cache import RedisSink

while_running_or_not = pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])


@pytest.fixture
def sink(tmp_path_factory):
    """On a server of its own, which keeps only what is saved."""
    with RedisServer(tmp_path_factory.mktemp("redis"), durable=False) as server:
        own = RedisSink(server)
        yield own
        own.close()


def change(db):
    db.users.update_many({}, {"$inc": {"n": 1}})
    db.users.delete_one({})


@while_running_or_not
def test_a_restart_from_an_old_snapshot_is_replayed_without_a_copy(mirror, db, sink, running):
    fill(db.users)
    mirror.start().wait_for_log("copied")
    sink.client.save()
    change(db)
    mirror.wait_until_equal("users")
    if not running:
        assert mirror.worker.terminate() == 0

    sink.server.restart()
    if running:
        db.users.insert_one({"_id": 10})
    else:
        mirror.start()

    mirror.wait_until_equal("users")
    assert ("lost writes" in mirror.logs) == running
    assert mirror.logs.count("copying") == 1
    assert "resync" not in mirror.logs


def test_a_restart_from_nothing_is_noticed_without_a_change_and_copied(mirror, db, sink, source):
    fill(db.users)
    mirror.start().wait_for_log("copied")
    sink.server.restart()
    source.now()
    mirror.wait_until_equal("users")


def test_a_lost_checkpoint_beside_a_mark_is_resynced(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    sink.client.delete(f"_leafcutter:sink:{db.name}:copy", "users:1")
    mirror.run_once()
    mirror.assert_equal("users")


def holds_a_stale_value(request):
    return b"stale" in request["bytes"] and request["bytes"].endswith(b"EXEC\r\n")


@pytest.mark.parametrize("overtaker", ["its retry", "the next run"])
def test_a_batch_that_arrives_late_undoes_nothing(mirror, db, sink, overtaker):
    fill(db.users)
    late = sink.proxy(timeout_ms=1000).capture(holds_a_stale_value)
    mirror.set_up()
    mirror.start().wait_for_log("copied")
    db.users.update_one({"_id": 1}, {"$set": {"version": "stale"}})
    late.wait()
    if overtaker == "the next run":
        mirror.worker.kill()
        mirror.start()
    db.users.delete_one({"_id": 1})
    mirror.wait_until_equal("users")

    assert late.deliver()["bytes"].endswith(b"*-1\r\n")
    mirror.assert_equal("users")


def test_a_batch_whose_answer_is_lost_is_not_taken_for_a_loss(mirror, db, sink):
    fill(db.users)
    proxy = sink.proxy()
    mirror.set_up()
    mirror.start().wait_for_log("copied")
    proxy.hold_replies(holds_a_stale_value)
    db.users.update_one({"_id": 1}, {"$set": {"version": "stale"}})
    mirror.wait_until_equal("users")
    proxy.cut()
    proxy.resume()

    change(db)
    mirror.wait_until_equal("users")
    assert "starting over" not in mirror.logs


@pytest.mark.parametrize(
    ("code", "setting", "bad", "good"),
    [("OOM", "maxmemory", 1, 0), ("NOREPLICAS", "min-replicas-to-write", 1, 0)],
    ids=["full", "no replicas"],
)
def test_a_server_that_refuses_writes_is_waited_for(mirror, db, sink, code, setting, bad, good):
    fill(db.users)
    worker = mirror.start()
    worker.wait_for_log("copied")
    sink.client.config_set(setting, bad)
    db.users.update_many({}, {"$set": {"note": SECRET}})
    worker.wait_for_log(code)
    sink.client.config_set(setting, good)

    mirror.wait_until_equal("users")
    assert SECRET not in worker.log


def test_a_replica_is_waited_for_until_it_is_promoted(mirror, db, sink, tmp_path_factory):
    fill(db.users)
    with RedisServer(tmp_path_factory.mktemp("primary"), durable=False) as primary:
        sink.client.replicaof(*primary.address.split(":"))
        worker = mirror.spawn("run")
        worker.wait_for_log("READONLY")
        sink.client.replicaof("NO", "ONE")
    oracle.wait_until_equal(db.users, sink.copy("users"), worker=worker)


def test_a_value_that_is_too_large_for_the_server_is_parked(mirror, db, sink):
    fill(db.users)
    db.users.update_one({"_id": 4}, {"$set": {"pad": "x" * 9_000_000}})
    sink.client.config_set("proto-max-bulk-len", "1mb")
    assert "proto-max-bulk-len" in mirror.command("run", "--once").expect(3).stderr
    assert set(sink.documents("users")) == set(range(10)) - {4}

    sink.client.config_set("proto-max-bulk-len", "512mb")
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users")


def let_evict(sink, policy, room):
    sink.client.config_set("maxmemory-policy", policy)
    sink.client.config_set("maxmemory", sink.client.info("memory")["used_memory"] + room)


def evict_all_but_the_documents(sink):
    """Evicts everything, and puts the documents back as if they had been spared."""
    names = sink.copy("users").names()
    documents = dict(zip(names, sink.client.mget(names), strict=True))
    sink.client.config_set("maxmemory-policy", "allkeys-lru")
    sink.client.config_set("maxmemory", 1)
    wait_for(lambda: sink.client.dbsize() == 0, "the eviction")
    sink.client.config_set("maxmemory", "1gb")
    sink.client.mset(documents)


def test_an_evicted_mark_is_put_back_while_running(mirror, db, sink):
    fill(db.users)
    worker = mirror.start()
    worker.wait_for_log("copied")
    worker.send_signal(signal.SIGSTOP)
    evict_all_but_the_documents(sink)
    worker.send_signal(signal.SIGCONT)

    change(db)
    mirror.wait_until_equal("users")
    assert worker.terminate() == 0
    mirror.run_once()
    assert mirror.logs.count("copying") == 1
    assert "resync" not in mirror.logs


def test_a_mark_that_was_evicted_while_stopped_leads_to_a_resync(mirror, db, sink):
    db.users.insert_one({"_id": "first"})
    mirror.run_once()
    fill(db.users)
    mirror.run_once()
    evict_all_but_the_documents(sink)
    mirror.command("verify").expect(0)
    db.users.delete_one({"_id": 1})

    assert "evicted its mark" in mirror.run_once().stderr
    mirror.assert_equal("users")
    assert sink.client.exists("users:first")


def test_eviction_is_no_excuse_to_take_other_data(mirror, db, sink):
    fill(db.users)
    sink.put("users", {"_id": 1})
    evict_all_but_the_documents(sink)
    assert "other data" in mirror.command("run").expect(1).stderr


@pytest.mark.parametrize("memory", [LITTLE_MEMORY, "64MiB"], ids=["small batches", "too large"])
def test_a_copy_far_larger_than_the_cache_comes_to_an_end(mirror, db, sink, memory):
    fill(db.users, range(8000), pad="x" * 1000)
    let_evict(sink, "allkeys-random", 1_000_000)
    mirror.set_up(memory=memory)

    assert "starting over" not in mirror.run_once().stderr
    assert 0 < len(sink.documents("users")) < 2000
    mirror.command("verify").expect(0)


def test_a_policy_that_evicts_only_expiring_keys_excuses_no_missing_one(mirror, db, sink):
    fill(db.users)
    let_evict(sink, "volatile-lru", 10**9)
    mirror.run_once()
    sink.remove("users", 1)
    mirror.command("verify").expect(3)
    assert sink.client.exists(MARKS)
